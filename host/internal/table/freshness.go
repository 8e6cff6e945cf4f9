package table

import "time"

// RunFigures say how far the writes to a primary-key partition have come on their way to the top level.
type RunFigures struct {
	// Level0 is the writes that are still at level 0, and BelowTop all that have not reached the top level.
	Level0, BelowTop PendingWrites
	// Unmerged is nil unless some bucket has several sorted runs.
	Unmerged *UnmergedBuckets
}

// PendingWrites are writes that wait for a compaction. The zero value stands for none.
type PendingWrites struct {
	// Since is when the oldest was committed.
	Since time.Time
	// Commits counts the writers' commits to the table from that one on.
	Commits int64
}

// Exist reports whether there are any.
func (w PendingWrites) Exist() bool { return w.Commits > 0 }

// UnmergedBuckets has the extremes among the buckets that have several sorted runs.
type UnmergedBuckets struct {
	LeastBytes, MostBytesBelowTop int64
	// LastFull is the earliest time at which a top level was last written. It is zero if one is empty.
	LastFull time.Time
}

// WriterPace is how the writers have lately committed.
type WriterPace struct {
	Last time.Time
	// Gap is the usual time between two commits, or zero if that is unknown.
	Gap time.Duration
}

// CompactionSchedule is what a table's own options say about when it is compacted.
type CompactionSchedule struct {
	// HidesLevel0 and HidesBelowTop say which writes batch readers or changelog readers cannot see yet.
	HidesLevel0, HidesBelowTop bool
	// WriteOnly says that the writers leave compaction to others. If not, they follow the schedule
	// themselves, and let at most WaitCommits commits and WaitTime pass.
	WriteOnly   bool
	WaitCommits int64
	WaitTime    time.Duration
}

// InvisibleSince is when the oldest write to a partition was committed that some reader cannot see yet.
// It is zero if there is none.
func (t *Tally) InvisibleSince(p *PartitionTally) time.Time {
	switch {
	case t.Schedule == nil || p.Runs == nil:
	case t.Schedule.HidesBelowTop:
		return p.Runs.BelowTop.Since
	case t.Schedule.HidesLevel0:
		return p.Runs.Level0.Since
	}
	return time.Time{}
}

// OldestInvisible is the earliest InvisibleSince of all partitions.
func (t *Tally) OldestInvisible() (oldest time.Time) {
	for i := range t.Partitions {
		if since := t.InvisibleSince(&t.Partitions[i]); !since.IsZero() && (oldest.IsZero() || since.Before(oldest)) {
			oldest = since
		}
	}
	return oldest
}
