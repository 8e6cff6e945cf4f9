package threshold

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"maintd/abi"
)

const mib = 1 << 20

// mostSubsets leaves room for one more, since the host takes 64 beside the job's own options.
const mostSubsets = 64

// need is why one partition is due, and what merging it would save and cost.
// If it is not due, why may say what it waits for.
type need struct {
	isDue        bool
	why          string
	saved, bytes int64
	// below is the size under which files are merged.
	below int64
	// options and full make the planner act on that reason.
	options map[string]string
	full    bool
	// isUrgent is set if readers wait for the merge.
	isUrgent bool
}

// compact names the partitions that need it. Its priority is the files saved for
// each MiB rewritten.
func (p *policy) compact() (abi.DueJob, bool) {
	var answer abi.DueJob
	var total, largest need
	var subsets []abi.Subset
	var waiting string
	p.tablePilesUp = p.deletesPileUp()
	for i, partition := range p.req.Partitions {
		n := p.withErasure(partition.Figures, p.needOf(partition.Figures))
		if len(subsets) >= mostSubsets && !slices.ContainsFunc(subsets, n.isPlannedAs) {
			n = p.withErasure(partition.Figures, need{}) // The rest is left to the next job.
		}
		if !n.isDue {
			if n.why != "" {
				waiting = n.why
			}
			continue
		}
		answer.Partitions = append(answer.Partitions, i)
		if n.isUrgent {
			answer.Urgent = append(answer.Urgent, i)
		}
		subsets = addToSubset(subsets, i, n)
		total.saved += n.saved
		total.bytes += n.bytes
		if !largest.isDue || n.isUrgent && !largest.isUrgent || n.isUrgent == largest.isUrgent && n.saved > largest.saved {
			largest = n
		}
	}
	switch {
	case len(answer.Partitions) > 1:
		answer.Reason = fmt.Sprintf("%d partitions need it; the neediest has %s", len(answer.Partitions), largest.why)
	case len(answer.Partitions) == 1:
		answer.Reason = largest.why
	case p.isOverdue(p.req.Totals):
		return p.overdueElsewhere(), true
	case waiting != "":
		return abi.DueJob{Reason: waiting}, false
	case p.req.Totals.SortedRuns != nil:
		return because("no bucket has %d sorted runs", p.sortedRuns), false
	default:
		return because("no partition has %d small files of similar size, or many deletes", p.hotFiles), false
	}
	answer.Options, answer.Full, answer.Subsets = subsets[0].Options, subsets[0].Full, subsets[1:]
	answer.Priority = float64(total.saved) / max(1, float64(total.bytes)/mib)
	return answer, true
}

func (n *need) isPlannedAs(s abi.Subset) bool {
	return s.Full == n.full && maps.Equal(s.Options, n.options)
}

// addToSubset puts a partition with those that are planned in the same way.
func addToSubset(subsets []abi.Subset, partition int, n need) []abi.Subset {
	i := slices.IndexFunc(subsets, n.isPlannedAs)
	if i < 0 {
		return append(subsets, abi.Subset{Partitions: []int{partition}, Options: n.options, Full: n.full})
	}
	subsets[i].Partitions = append(subsets[i].Partitions, partition)
	return subsets
}

// needOf tries the most thorough kind of merge first.
func (p *policy) needOf(f abi.Figures) need {
	if f.SortedRuns != nil {
		return p.keyedNeed(f)
	}
	if f.Deletes != nil {
		return firstDue(f, p.fullMerge, p.tieredNeed)
	}
	return firstDue(f, p.fullMerge, p.deletes, p.lastMerge, p.tierMerge)
}

func firstDue(f abi.Figures, kinds ...func(abi.Figures) need) need {
	var waiting need
	for _, kind := range kinds {
		n := kind(f)
		if n.isDue {
			return n
		}
		if waiting.why == "" {
			waiting = n
		}
	}
	return waiting
}

// isIdle takes a partition whose last write has left the history for an old one.
func (p *policy) isIdle(f abi.Figures, forMs int64) bool {
	return f.LastWriteMs == nil || p.passed(*f.LastWriteMs+forMs)
}

func (p *policy) isCheap(n need) bool { return n.bytes/max(1, n.saved) <= p.bytesPerFile }

// fullMerge is for a rule that asks for full compactions, always or of idle partitions.
func (p *policy) fullMerge(f abi.Figures) need {
	if !p.req.Full && p.fullAfterMs == 0 {
		return need{}
	}
	n := need{full: true, bytes: value(f.Bytes)}
	if f.SortedRuns != nil {
		n.saved, n.why = *f.SortedRuns-1, fmt.Sprintf("%d sorted runs in a bucket", *f.SortedRuns)
	} else if deleteFiles := p.appliedDeleteFiles(f); deleteFiles > 0 {
		n.saved, n.why = deleteFiles, fmt.Sprintf("%d delete files", deleteFiles)
		n.options = map[string]string{removeDanglingDeletes: "true"}
		if f.Deletes != nil {
			n.options[compactDeletes] = "1" // Global equality deletes also apply to partitions that are not due.
		}
	} else {
		small := p.merge(f, p.smallTiers(f), 2)
		n.saved, n.bytes, n.why = small.saved, small.bytes, small.why
	}
	if n.saved < 1 || !p.req.Full && !p.isIdle(f, p.fullAfterMs) {
		return need{}
	}
	n.isDue, n.why = true, n.why+", and the rule asks for a full compaction"
	return n
}

// deletes is for a partition whose deletes go only with a rewrite.
// It has every file that has deletes rewritten, and the small files merged with them.
func (p *policy) deletes(f abi.Figures) need {
	deleteFiles, deleted, rows := value(f.DeleteFiles), value(f.DeletedRows), value(f.Rows)
	n := need{isDue: true, saved: max(1, deleteFiles+total(p.smallTiers(f)).files), bytes: value(f.Bytes)}
	switch {
	case deleted > 0 && float64(deleted) >= p.deleteRatio*float64(rows):
		n.why = fmt.Sprintf("%d of %d rows deleted", deleted, rows)
	case deleteFiles < p.deleteFiles:
		return need{}
	case p.deletesAtAnyCost || p.isCheap(n):
		n.why = fmt.Sprintf("%d delete files", deleteFiles)
	default:
		return need{why: fmt.Sprintf("%d delete files are not worth %d MiB of rewriting until more come", deleteFiles, n.bytes/mib)}
	}
	n.options = p.mergeOptions(p.smallSize, p.hotFiles)
	n.options[plannerDeleteFiles] = "1"
	n.options[removeDanglingDeletes] = "true"
	return n
}

// mergeOptions make a planner merge the files below a size, if it finds so many. binpack and
// sizetiered each have their own name for that size.
func (p *policy) mergeOptions(below, files int64) map[string]string {
	options := map[string]string{
		plannerMinFileSize: strconv.FormatInt(below, 10),
		plannerMergeBelow:  strconv.FormatInt(below, 10),
		optMinInputFiles:   strconv.FormatInt(files, 10),
	}
	if p.deleteRatio > 0 { // Planners refuse zero.
		options[optDeleteRatio] = strconv.FormatFloat(p.deleteRatio, 'g', -1, 64)
	}
	return options
}
