package yield

import (
	"fmt"
	"slices"
	"time"

	"maintd/host/internal/base/text"
	"maintd/host/internal/table"
)

const (
	// writerPatience is how long a writer that may compact gets to show that it does.
	writerPatience = time.Minute
	// rivalPatience is how long a streaming job that has compacted gets to do so again.
	rivalPatience = 10 * time.Minute
	// Both grow by this many of the writer's usual gaps, as a compaction is committed with a later checkpoint.
	spareCheckpoints = 3
	longestPatience  = 24 * time.Hour
)

// Compactors tells which writes another engine is about to compact, in a table whose options make every
// compactor act at the same moment. Paimon assumes one compactor, so its job would fail over if we came first.
type Compactors struct {
	// Reason says who is waited for. It is empty if nobody is.
	Reason   string
	patience time.Duration
	// rivalAt is when another streaming job last compacted, or zero.
	rivalAt time.Time
	// writersAbstain is set if the writers are known to leave compaction to others.
	writersAbstain bool
}

// CompactorsOf judges by the latest commits, which are newest first.
func CompactorsOf(history []table.Commit, schedule table.CompactionSchedule, pace table.WriterPace) Compactors {
	gaps := float64(schedule.WaitCommits+spareCheckpoints) * float64(pace.Gap)
	slack := time.Duration(min(gaps+float64(schedule.WaitTime), float64(longestPatience)))
	c := Compactors{patience: writerPatience + slack, writersAbstain: schedule.WriteOnly || writerLeavesItToUs(history)}
	if i := slices.IndexFunc(history, func(commit table.Commit) bool { return commit.Compactor == table.StreamingRival }); i >= 0 {
		c.patience, c.rivalAt = rivalPatience+slack, timeOf(history[i])
		c.Reason = fmt.Sprintf("another compactor is at work: commit user %s made snapshot %d",
			text.Printable(history[i].User), history[i].ID)
	} else if !c.writersAbstain {
		c.Reason = "the table is not write-only, so its writer may be about to compact"
	}
	return c
}

// writerLeavesItToUs reports whether the latest writer is a streaming job that has never compacted, and has
// been waited for before. A job can be write-only by an option of its own, which the table does not show.
func writerLeavesItToUs(history []table.Commit) bool {
	latest := latestWrite(history)
	ours := slices.IndexFunc(history, func(c table.Commit) bool { return c.Compactor == table.OurCompactor })
	if latest < 0 || ours < 0 || history[latest].Kind != table.Streamed {
		return false
	}
	byWriter := func(c table.Commit) bool { return c.User == history[latest].User }
	compacts := func(c table.Commit) bool { return byWriter(c) && c.Compactor != table.NoCompactor }
	return slices.ContainsFunc(history[ours:], byWriter) && !slices.ContainsFunc(history, compacts)
}

// NoRivalAfter reports whether the history has every commit after a known one, and no other engine
// has compacted in any.
func NoRivalAfter(known table.Commit, history []table.Commit) bool {
	at := slices.Index(history, known)
	isWhole := at >= 0 && history[0].ID-known.ID == int64(at)
	return isWhole && !slices.ContainsFunc(history[:at], func(c table.Commit) bool {
		return c.Compactor == table.BatchRival || c.Compactor == table.StreamingRival
	})
}

// BatchJobsHaveEnded is for a caller that has chosen the moment. A batch job compacts before it ends, or never.
func (c *Compactors) BatchJobsHaveEnded(history []table.Commit) {
	if latest := latestWrite(history); latest >= 0 && isBatch(history[latest]) {
		c.writersAbstain = true
	}
}

func latestWrite(history []table.Commit) int {
	return slices.IndexFunc(history, func(c table.Commit) bool { return c.Kind != table.Maintenance })
}

// LeftLyingAt is from when on a partition is ours to compact. It takes the times of the oldest write
// there that waits for the compaction, and of the newest.
func (c Compactors) LeftLyingAt(oldest, newest time.Time) (at time.Time) {
	if !c.writersAbstain {
		at = oldest.Add(c.patience)
	}
	if c.rivalAt.IsZero() {
		return at
	}
	// Either the rival has stopped, or it has turned to other partitions.
	deserted := slices.MinFunc([]time.Time{c.rivalAt, newest}, time.Time.Compare).Add(c.patience)
	return slices.MaxFunc([]time.Time{at, deserted}, time.Time.Compare)
}
