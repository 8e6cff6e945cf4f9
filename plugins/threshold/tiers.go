package threshold

import (
	"fmt"
	"slices"

	"maintd/abi"
)

const (
	// Files are of similar size if the largest is at most this many times the smallest,
	similarRatio = 4
	// or if the others together are this many times the largest. So a merge multiplies
	// the size of a row's file, and the row is rewritten only a few times.
	growthRatio = 2
	// A costly last merge takes in a file of at most this many times the others together,
	lastMergeRatio = 10
	// and any file once the partition has been idle for this many times cold-after. A
	// trickle of late rows would otherwise have a large file rewritten for each.
	finishedRatio = 24
)

// tier is the small files in one bin of the histogram.
type tier struct {
	files, bytes int64
	// below is the size that all of them are below.
	below int64
}

func (t tier) average() int64 { return t.bytes / t.files }

func total(tiers []tier) tier {
	var sum tier
	for _, t := range tiers {
		sum = tier{sum.files + t.files, sum.bytes + t.bytes, t.below}
	}
	return sum
}

// smallTiers returns the tiers that have files, smallest first. It counts only files that are
// sure to be small, so that the planner finds whatever makes a partition due.
func (p *policy) smallTiers(f abi.Figures) []tier {
	var tiers []tier
	var lower int64
	for i, bin := range f.Histogram {
		if lower >= p.smallSize {
			break
		}
		t := tier{bin.Files, bin.Bytes, p.smallSize}
		if i < len(p.req.SizeBounds) && p.req.SizeBounds[i] <= p.smallSize {
			t.below = p.req.SizeBounds[i]
		} else {
			// The bin holds larger files too, but its bytes suffice for only so many.
			large := min(bin.Files, (bin.Bytes-bin.Files*lower)/(p.smallSize-lower))
			t.files, t.bytes = bin.Files-large, bin.Bytes-large*p.smallSize
		}
		if t.files > 0 {
			tiers = append(tiers, t)
		}
		lower = t.below
	}
	return tiers
}

// merge is due if some bucket is sure to have so many files in the tiers, and they merge into fewer.
func (p *policy) merge(f abi.Figures, tiers []tier, enough int64) need {
	sum, buckets := total(tiers), max(1, f.Buckets)
	inOneBucket := (sum.files + buckets - 1) / buckets
	if buckets > 1 {
		inOneBucket = max(inOneBucket, f.BucketFiles-(value(f.Files)-sum.files))
	}
	saved := max(inOneBucket-1, sum.files-buckets) - sum.bytes/max(1, p.req.TargetFileSize)
	if inOneBucket < enough || saved < 1 {
		return need{}
	}
	return need{
		isDue: true, why: fmt.Sprintf("%d small files", sum.files), saved: saved, bytes: sum.bytes, below: sum.below,
		options: p.mergeOptions(sum.below, enough),
	}
}

// tierMerge is for a partition that is being written. If its merge would make another one
// due, it does both at once.
func (p *policy) tierMerge(f abi.Figures) need {
	n := p.similarMerge(f)
	for n.isDue {
		next := p.similarMerge(p.afterMerge(f, n))
		if !next.isDue || next.below <= n.below {
			break
		}
		tiers := slices.DeleteFunc(p.smallTiers(f), func(t tier) bool { return t.below > next.below })
		both := p.merge(f, tiers, p.hotFiles)
		if both.below <= n.below {
			break
		}
		n = both
	}
	return n
}

// similarMerge takes the most tiers whose files are of similar size, and worth merging now.
func (p *policy) similarMerge(f abi.Figures) need {
	tiers, buckets := p.smallTiers(f), max(1, f.Buckets)
	var waiting need
	for ; len(tiers) > 0; tiers = tiers[:len(tiers)-1] {
		n, top := p.merge(f, tiers, p.hotFiles), tiers[len(tiers)-1].average()
		isSimilar := top <= similarRatio*tiers[0].average() || growthRatio*top <= n.bytes/buckets-top
		fillsAFile := n.bytes/buckets >= p.smallSize
		switch {
		case !n.isDue || !isSimilar:
		case fillsAFile || p.isCheap(n):
			return n
		default:
			waiting.why = fmt.Sprintf("%s are not worth %d MiB of rewriting until more come, or the writing stops", n.why, n.bytes/mib)
		}
	}
	return waiting
}

// afterMerge foresees a partition's histogram.
func (p *policy) afterMerge(f abi.Figures, n need) abi.Figures {
	f.Histogram = slices.Clone(f.Histogram)
	for i, bound := range p.req.SizeBounds[:min(len(p.req.SizeBounds), len(f.Histogram))] {
		if bound <= n.below {
			f.Histogram[i] = abi.SizeBin{}
		}
	}
	buckets := max(1, f.Buckets)
	lastOutput := n.bytes / buckets % max(1, p.req.TargetFileSize)
	bin, _ := slices.BinarySearch(p.req.SizeBounds, lastOutput+1)
	bin = min(bin, len(f.Histogram)-1)
	f.Histogram[bin].Files += buckets
	f.Histogram[bin].Bytes += buckets * lastOutput
	f.BucketFiles = 0
	return f
}

// lastMerge takes all small files of a partition that is no longer written.
func (p *policy) lastMerge(f abi.Figures) need {
	for tiers := p.smallTiers(f); len(tiers) > 0; tiers = tiers[:len(tiers)-1] {
		n := p.merge(f, tiers, p.coldFiles)
		if !n.isDue || !p.isIdle(f, p.coldAfterMs) {
			break
		}
		top := tiers[len(tiers)-1].average()
		if p.isCheap(n) || top <= lastMergeRatio*(n.bytes-top) || p.isIdle(f, finishedRatio*p.coldAfterMs) {
			n.why += ", and the writing has stopped"
			return n
		}
	}
	return need{}
}
