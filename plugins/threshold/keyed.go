package threshold

import (
	"fmt"
	"strconv"

	"maintd/abi"
)

const (
	// The writers have stopped once they have missed this many commits, and at least shortestStopMs has passed.
	missedCommits  = 3
	shortestStopMs = 60_000
	// never is an interval that does not pass.
	never = "876000h"
)

// keyedNeed is needOf for a partition of a primary-key table.
func (p *policy) keyedNeed(f abi.Figures) need {
	n := firstDue(f, p.scheduledFullMerge, p.fullMerge, p.optimization, p.lastRunMerge, p.sizeMerge, p.level0Merge, p.runMerge)
	if n.isDue && p.isLookup() && f.Level0 != nil {
		n.isUrgent = true
	}
	return n
}

func (p *policy) isLookup() bool { return p.keyed.lookupCommits != unset }

// writersHaveStopped ends a wait for further commits.
func (p *policy) writersHaveStopped() bool {
	writers := p.req.Writers
	if writers == nil {
		return true
	}
	return p.passed(writers.LastCommitMs + min(max(shortestStopMs, missedCommits*writers.GapMs), p.coldAfterMs))
}

// wholeBuckets is a full compaction of a partition.
func wholeBuckets(f abi.Figures, why string) need {
	return need{isDue: true, full: true, why: why, saved: (*f.SortedRuns - 1) * max(1, f.Buckets), bytes: value(f.Bytes)}
}

// newestRuns leaves the choice of runs to the planner, which has tiers of its own.
func (p *policy) newestRuns(f abi.Figures, why string) need {
	options := map[string]string{optSortedRuns: strconv.FormatInt(p.sortedRuns, 10)}
	if p.isLookup() || p.keyed.forceUpLevel0 {
		options[optForceUpLevel0] = "true"
	} else {
		options[plannerMergeAtTrigger] = "true"
	}
	if p.keyed.totalSize != unset {
		options[optTotalSize] = strconv.FormatInt(p.keyed.totalSize, 10)
	}
	if p.keyed.incrementalSize != unset {
		options[optIncrementalSize] = strconv.FormatInt(p.keyed.incrementalSize, 10)
	}
	if p.keyed.optimizeEveryMs != unset {
		// The planner would go by the files' times, which are in an unknown time zone.
		options[optOptimizeEvery] = never
	}
	small := total(p.smallTiers(f)) // The newer runs are the small files, near enough.
	return need{isDue: true, why: why, saved: max(*f.SortedRuns, small.files) - 1, bytes: small.bytes, options: options}
}

// scheduledFullMerge follows the writers, as Flink's own full compactions do.
func (p *policy) scheduledFullMerge(f abi.Figures) need {
	written, commits, intervalMs := f.BelowTop, p.keyed.fullCommits, p.keyed.fullIntervalMs
	var why string
	switch {
	case written == nil || commits == unset && intervalMs == unset:
		return need{}
	case commits != unset && written.Commits >= commits:
		why = countCommits(written) + " since the last full compaction"
	case commits == unset && p.passed(written.SinceMs+intervalMs):
		why = "a commit has waited " + span(intervalMs) + " for a full compaction"
	case p.writersHaveStopped():
		why = countCommits(written) + " since the last full compaction, and the writing has stopped"
	default:
		return need{why: "the next full compaction waits for further commits, or until the writing stops"}
	}
	n := wholeBuckets(f, why)
	n.isUrgent = p.keyed.fullMakesChangelog
	return n
}

func (p *policy) optimization(f abi.Figures) need {
	if f.Unmerged == nil || p.keyed.optimizeEveryMs == unset {
		return need{}
	}
	if last := f.Unmerged.LastFullMs; last > 0 && !p.passed(last+p.keyed.optimizeEveryMs) {
		return need{}
	}
	return wholeBuckets(f, "a bucket has had no full compaction within "+optOptimizeEvery)
}

// lastRunMerge rewrites whole buckets, so it is only for those that are small.
func (p *policy) lastRunMerge(f abi.Figures) need {
	runs := *f.SortedRuns
	n := wholeBuckets(f, fmt.Sprintf("%d sorted runs in a bucket, and the writing has stopped", runs))
	if runs < 2 || !p.isCheap(n) || !p.isIdle(f, p.coldAfterMs) {
		return need{}
	}
	return n
}

// sizeMerge is not full, as the planner applies the thresholds to each bucket.
func (p *policy) sizeMerge(f abi.Figures) need {
	switch {
	case f.Unmerged == nil:
	case p.keyed.totalSize != unset && f.Unmerged.LeastBytes < p.keyed.totalSize:
		return p.newestRuns(f, "a bucket with several sorted runs is smaller than "+optTotalSize)
	case p.keyed.incrementalSize != unset && f.Unmerged.MostBytesBelowTop > p.keyed.incrementalSize:
		return p.newestRuns(f, "a bucket's lower levels exceed "+optIncrementalSize)
	}
	return need{}
}

func (p *policy) level0Merge(f abi.Figures) need {
	switch {
	case f.Level0 == nil:
		return need{}
	case !p.isLookup() && !p.keyed.forceUpLevel0:
		return need{}
	case !p.isLookup() || f.Level0.Commits >= p.keyed.lookupCommits:
		return p.newestRuns(f, "level 0 has waited for "+countCommits(f.Level0))
	case p.writersHaveStopped():
		return p.newestRuns(f, "level 0 has files, and the writing has stopped")
	}
	return need{why: fmt.Sprintf("level 0 waits for %d commits, or until the writing stops", p.keyed.lookupCommits)}
}

func (p *policy) runMerge(f abi.Figures) need {
	enough := p.sortedRuns
	if f.Level0 == nil && (p.isLookup() || p.keyed.forceUpLevel0) {
		enough++ // Emptying level 0 can fill every other level. The next write has some of them merged.
	}
	if *f.SortedRuns < enough {
		return need{}
	}
	return p.newestRuns(f, fmt.Sprintf("%d sorted runs in a bucket", *f.SortedRuns))
}

func countCommits(writes *abi.PendingWrites) string {
	if writes.Commits == 1 {
		return "1 commit"
	}
	return fmt.Sprintf("%d commits", writes.Commits)
}
