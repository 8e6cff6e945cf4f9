package assess

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"maintd/abi"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/job"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/table"
)

// PartitionsOf returns the partitions of a due job, or nil for all.
func (a *Assessment) PartitionsOf(due abi.DueJob) job.ChosenPartitions {
	return a.partitionsAt(due.Partitions)
}

func (a *Assessment) partitionsAt(indexes []int) job.ChosenPartitions {
	if len(indexes) == 0 {
		return nil
	}
	chosen := job.ChosenPartitions{}
	for _, i := range indexes {
		chosen[job.PartitionKey(a.offered[i].Partition)] = true
	}
	return chosen
}

// AdviceOf returns how the policy wants a due job planned, or nil if it is no compaction.
func (a *Assessment) AdviceOf(due abi.DueJob) *job.Advice {
	if due.Job != compact.Name {
		return nil
	}
	advice := &job.Advice{Planner: due.Planner, Subsets: []job.Subset{{Options: due.Options, Full: due.Full}}}
	advice.RepairOnly = a.isRepair(due)
	for _, subset := range due.Subsets {
		advice.Subsets = append(advice.Subsets, job.Subset{Partitions: a.partitionsAt(subset.Partitions), Options: subset.Options, Full: subset.Full})
	}
	return advice
}

// ColumnsOf returns the top-level columns of a due job, or nil for all.
func (a *Assessment) ColumnsOf(due abi.DueJob) []string {
	if len(due.Columns) == 0 {
		return nil
	}
	names, isDue := []string{}, schema.SetOf(due.Columns)
	for _, column := range a.Tally.Info.Schema {
		if isDue[column.ID] {
			names = append(names, column.Name)
		}
	}
	return names
}

func (a *Assessment) figuresOf(due abi.DueJob) table.Figures {
	if len(due.Partitions) == 0 {
		return a.Total
	}
	var sum table.Figures
	for _, i := range due.Partitions {
		sum.Add(&a.offered[i].Figures)
	}
	return sum
}

// BacklogOf counts the files that a due compaction has to deal with: the excess delete files of its
// partitions, and their data files beyond those that the bytes call for.
func (a *Assessment) BacklogOf(due abi.DueJob) int64 {
	figures := a.figuresOf(due)
	needed := max(1, int64(len(due.Partitions)), figures.Bytes/max(1, a.TargetFileSize))
	backlog := max(0, figures.Files-needed)
	if len(due.Partitions) == 0 {
		return backlog + excessDeleteFiles(&table.PartitionTally{Figures: a.Total, Deletes: a.Tally.Deletes})
	}
	for _, i := range due.Partitions {
		backlog += excessDeleteFiles(&a.offered[i])
	}
	return backlog
}

// FingerprintOf stands for the work that is due. Commits to other partitions leave it the same.
func (a *Assessment) FingerprintOf(due abi.DueJob) string {
	if due.Job != compact.Name {
		return a.Token
	}
	figures := a.figuresOf(due)
	return hashOf(figures.Files, figures.Bytes, figures.DeleteFiles, figures.DeletedRows, a.PartitionsOf(due), a.AdviceOf(due), a.Definition())
}

func hashOf(values ...any) string {
	encoded, _ := json.Marshal(values) // They are plain data.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:12])
}
