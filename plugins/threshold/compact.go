package threshold

import (
	"fmt"

	"maintd/abi"
)

const mib = 1 << 20

// need is what compacting one partition would save and cost.
type need struct {
	saved, bytes int64
	why          string
}

// compact names the partitions that need it. Its priority is the files saved for
// each MiB rewritten.
func (p *policy) compact(strictness int64) (abi.DueJob, bool) {
	var answer abi.DueJob
	var total, largest need
	var waiting string
	for i, partition := range p.req.Partitions {
		n, due := p.needOf(partition.Figures, strictness)
		if !due {
			if n.why != "" {
				waiting = n.why
			}
			continue
		}
		answer.Partitions = append(answer.Partitions, i)
		total.saved, total.bytes = total.saved+n.saved, total.bytes+n.bytes
		if n.saved > largest.saved {
			largest = n
		}
	}
	switch {
	case len(answer.Partitions) > 1:
		answer.Reason = fmt.Sprintf("%d partitions need it; the neediest has %s", len(answer.Partitions), largest.why)
	case len(answer.Partitions) == 1:
		answer.Reason = largest.why
	case waiting != "":
		return abi.DueJob{Reason: waiting}, false
	case p.req.Totals.SortedRuns != nil:
		return because("no bucket has %d sorted runs", p.sortedRuns*strictness), false
	default:
		return because("no partition has %d small files, or many deletes", p.smallFiles*strictness), false
	}
	answer.Priority = float64(total.saved) / max(1, float64(total.bytes)/mib)
	return answer, true
}

func (p *policy) needOf(f abi.Figures, strictness int64) (need, bool) {
	small := p.smallOf(f)
	if f.SortedRuns != nil {
		// The newer runs are the small files, near enough.
		runs := *f.SortedRuns
		if runs < p.sortedRuns*strictness {
			return need{}, false
		}
		return need{max(runs, small.Files) - 1, small.Bytes, fmt.Sprintf("%d sorted runs in a bucket", runs)}, true
	}
	deleteFiles, deleted, rows := value(f.DeleteFiles), value(f.DeletedRows), value(f.Rows)
	switch {
	case deleteFiles >= p.deleteFiles*strictness:
		return need{deleteFiles + small.Files, value(f.Bytes), fmt.Sprintf("%d delete files", deleteFiles)}, true
	case deleted > 0 && float64(deleted) >= p.deleteRatio*float64(strictness)*float64(rows):
		return need{max(1, deleteFiles), value(f.Bytes), fmt.Sprintf("%d of %d rows deleted", deleted, rows)}, true
	}
	n := need{small.Files - 1 - small.Bytes/max(1, p.req.TargetFileSize), small.Bytes, fmt.Sprintf("%d small files", small.Files)}
	if small.Files < p.smallFiles*strictness || n.saved < 1 {
		return need{}, false
	}
	// A partition that is still being written would have its large file rewritten
	// for every few new ones.
	if n.bytes/n.saved > p.bytesPerFile && f.LastWriteMs != nil && !p.passed(*f.LastWriteMs+p.coldAfterMs) {
		return need{why: fmt.Sprintf("%s are not worth %d MiB of rewriting until more come, or the writing stops", n.why, n.bytes/mib)}, false
	}
	return n, true
}

// smallOf sums the bins whose files are small on average.
func (p *policy) smallOf(f abi.Figures) abi.SizeBin {
	var small abi.SizeBin
	for _, bin := range f.Histogram {
		if bin.Files > 0 && float64(bin.Bytes/bin.Files) < p.smallRatio*float64(p.req.TargetFileSize) {
			small.Files, small.Bytes = small.Files+bin.Files, small.Bytes+bin.Bytes
		}
	}
	return small
}
