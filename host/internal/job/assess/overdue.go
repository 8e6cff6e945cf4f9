package assess

import (
	"maps"
	"time"

	"maintd/abi"
	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

// Overdue stands for the deletes that a compaction is to erase: those made up to a time.
type Overdue struct {
	Table      time.Time            `json:"table"`
	Partitions map[string]time.Time `json:"partitions,omitempty"` // by job.PartitionKey
}

// OverdueOf returns nil for a job without an erasure deadline.
func (a *Assessment) OverdueOf(due abi.DueJob) *Overdue {
	within, err := a.AdviceOf(due).EraseWithin(a.PartitionsOf(due))
	if within == nil || err != nil { // The job reports the error.
		return nil
	}
	overdue := &Overdue{Table: time.Now().Add(-*within), Partitions: map[string]time.Time{}}
	for _, i := range a.indexesOf(due) {
		if p := &a.offered[i]; hasDeleteBy(p.Figures, overdue.Table) {
			overdue.Partitions[job.PartitionKey(p.Partition)] = overdue.Table
		}
	}
	return overdue
}

// In returns a copy for a job that was given only some partitions. Nil stands for all.
func (o *Overdue) In(partitions job.ChosenPartitions) *Overdue {
	part := &Overdue{Table: o.Table, Partitions: map[string]time.Time{}}
	maps.Copy(part.Partitions, o.Partitions)
	maps.DeleteFunc(part.Partitions, func(key string, _ time.Time) bool { return partitions != nil && !partitions[key] })
	return part
}

// Add takes in the partitions of an earlier job.
func (o *Overdue) Add(earlier *Overdue) {
	for key, deadline := range earlier.Partitions {
		if _, isKnown := o.Partitions[key]; !isKnown {
			o.Partitions[key] = deadline
		}
	}
}

// IsLeftIn reports whether a table still has such a delete. It is false for nil.
func (o *Overdue) IsLeftIn(total table.Figures) bool { return o != nil && hasDeleteBy(total, o.Table) }

func (o *Overdue) isLeftInPartition(p *table.PartitionTally) bool {
	return o != nil && hasDeleteBy(p.Figures, o.Partitions[job.PartitionKey(p.Partition)])
}

func hasDeleteBy(f table.Figures, deadline time.Time) bool {
	return !f.OldestDelete.IsZero() && !f.OldestDelete.After(deadline)
}
