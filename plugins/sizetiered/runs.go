package sizetiered

import (
	"slices"

	"maintd/abi"
)

// run is a file at level 0, or all files of a higher level.
type run struct {
	level     int
	size      int64
	createdMs int64 // of its newest file
	end       int   // the index after its last file
}

// pick is the newest runs of a bucket, and the level that they go to.
type pick struct {
	count, level int
	reason       string
}

// bucket is a primary-key unit as runs, newest first.
type bucket struct {
	*settings
	runs     []run
	maxLevel int
}

func (p *planner) planBucket(unit abi.Unit) {
	b := bucket{settings: &p.settings, runs: p.runsOf(unit), maxLevel: unit.MaxLevel}
	files := slices.AppendSeq(make([]int, 0, unit.Count), unit.Files())
	var chosen pick
	switch {
	case len(files) == 0:
		return
	case p.rewriteAll:
		chosen = b.whole(optRewriteAll + " is set")
	case !p.full:
		chosen = b.settle()
	case len(b.runs) > 1 || b.runs[0].level < b.maxLevel || p.mayShed(files):
		chosen = b.whole("full compaction")
	}
	if chosen.count == 0 {
		p.fewRuns = append(p.fewRuns, files...)
		return
	}
	taken := b.runs[chosen.count-1].end - unit.First
	if taken < len(files) && (p.wholeBuckets == "always" || p.wholeBuckets == "retractions" && p.mayRetract(files[:taken])) {
		chosen, taken = b.whole(chosen.reason+"; "+optWholeBuckets+" takes the rest"), len(files)
	}
	p.addGroup(files[:taken:taken], chosen.level, chosen.reason)
	p.olderRuns = append(p.olderRuns, files[taken:]...)
}

func (p *planner) runsOf(unit abi.Unit) []run {
	var runs []run
	for file := unit.First; file < unit.First+unit.Count; file++ {
		level, _ := p.files.Level.At(file)
		if level == 0 || len(runs) == 0 || runs[len(runs)-1].level != int(level) {
			runs = append(runs, run{level: int(level)})
		}
		created, _ := p.files.CreatedMs.At(file)
		last := &runs[len(runs)-1]
		last.size, last.createdMs, last.end = last.size+p.files.Size[file], max(last.createdMs, created), file+1
	}
	return runs
}

// mayShed reports whether a rewrite of a lone top level could drop records. The host finds the files that have any.
func (p *planner) mayShed(files []int) bool {
	return p.expiresRecords || p.mayRetract(files) || slices.ContainsFunc(files, func(file int) bool {
		vectors, _ := p.files.DeleteFiles.At(file)
		deleted, _ := p.files.DeletedRows.At(file)
		return vectors > 0 || deleted > 0
	})
}

func (p *planner) mayRetract(files []int) bool {
	return slices.ContainsFunc(files, func(file int) bool {
		retractions, known := p.files.RetractionRows.At(file)
		return retractions > 0 || !known
	})
}

// settle picks again on what a pick would leave, until nothing more is due. A
// Paimon writer gets there in several compactions; this takes one.
func (b bucket) settle() pick {
	var settled pick
	for {
		next := b.pick()
		if next.count == 0 {
			return settled
		}
		merged := run{level: next.level, size: b.size(next.count), createdMs: b.nowMs}
		b.runs = append([]run{merged}, b.runs[next.count:]...)
		if settled.count > 0 {
			next.count, next.reason = settled.count+next.count-1, settled.reason
		}
		settled = next
		if len(b.runs) == 1 {
			return settled
		}
	}
}

// pick applies the rules of Paimon's universal compaction, in their order.
func (b bucket) pick() pick {
	runs := len(b.runs)
	if reason := b.earlyFullReason(); reason != "" {
		return b.whole(reason)
	}
	if int64(runs) >= b.trigger {
		if float64(b.size(runs-1))*100 > float64(b.amplification)*float64(b.runs[runs-1].size) {
			return b.whole("the newer runs exceed " + optAmplification + " of the oldest")
		}
		if count := b.grow(1, false); count > 1 {
			return b.place(count, "the newest runs are of similar size")
		}
	}
	if int64(runs) > b.trigger {
		return b.place(b.grow(runs-int(b.trigger)+1, true), "there are more runs than "+optTrigger)
	}
	if b.forceUpLevel0 && b.runs[0].level == 0 {
		count := 1
		for count < runs && b.runs[count].level == 0 {
			count++
		}
		return b.place(b.grow(count, true), optForceUpLevel0+" is set")
	}
	if b.mergeAtTrigger && int64(runs) == b.trigger && runs > 1 {
		return b.place(b.grow(2, true), "the runs reach "+optTrigger)
	}
	return pick{}
}

func (b bucket) earlyFullReason() string {
	if len(b.runs) == 1 {
		return ""
	}
	total, top := b.size(len(b.runs)), b.runs[len(b.runs)-1]
	if top.level != b.maxLevel {
		top = run{}
	}
	switch {
	case b.intervalMs != unset && b.nowMs-top.createdMs > b.intervalMs:
		return optInterval + " has passed"
	case b.totalSize != unset && total < b.totalSize:
		return "the bucket is smaller than " + optTotalSize
	case b.incrementalSize != unset && total-top.size > b.incrementalSize:
		return "the lower levels exceed " + optIncrementalSize
	}
	return ""
}

// grow adds runs that are no larger than those before them together. Once a
// merge is certain, it adds those at levels 0 and 1 whatever their size.
func (b bucket) grow(count int, certain bool) int {
	for size := b.size(count); count < len(b.runs); count++ {
		next := b.runs[count]
		if float64(size)*(100+float64(b.sizeRatio))/100 < float64(next.size) && (!certain || next.level > 1) {
			break
		}
		size, certain = size+next.size, true
	}
	return count
}

// place puts the output just above the first run that is left out. grow has
// taken levels 0 and 1, so that is never level 0.
func (b bucket) place(count int, reason string) pick {
	if count == len(b.runs) {
		return b.whole(reason)
	}
	return pick{count, b.runs[count].level - 1, reason}
}

func (b bucket) whole(reason string) pick { return pick{len(b.runs), b.maxLevel, reason} }

func (b bucket) size(count int) int64 {
	var size int64
	for _, r := range b.runs[:count] {
		size += r.size
	}
	return size
}
