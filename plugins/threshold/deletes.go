package threshold

import (
	"fmt"
	"slices"
	"strconv"

	"maintd/abi"
)

// The deletes of a table count together, and not only by partition, while that stays affordable:
const (
	// while they lie in at most this many partitions,
	mostPartitionsTogether = 20
	// and those have at most this many times max-bytes-per-file-saved for each delete file.
	keyReadRatio = 64
)

// removable counts the delete files that a compaction of deletes would save.
func removable(d *abi.DeleteFigures) int64 { return d.EqualityFiles + d.SurplusFiles }

// deletesPileUp reports whether the partitions together have enough delete files. A stream that
// writes to several in each commit would otherwise leave that many in each.
func (p *policy) deletesPileUp() bool {
	var partitions, files, bytes int64
	for _, f := range p.req.Partitions {
		// One that is due by itself does not count. Its deletes may be stuck, and would keep all others due.
		if f.Deletes != nil && removable(f.Deletes) > 0 && removable(f.Deletes) < p.tiered.pileSize && !p.isIdle(f.Figures, p.coldAfterMs) {
			partitions++
			files += removable(f.Deletes)
			bytes += value(f.Bytes)
		}
	}
	// Wait for half as many again, unless two more commits to each partition could double the pile.
	pile := p.tiered.pileSize
	isEnough := 2*files >= 3*pile || files >= pile && 2*partitions > pile
	return isEnough && partitions <= mostPartitionsTogether && bytes/files <= keyReadRatio*p.bytesPerFile
}

// tieredNeed is for a partition whose deletes can be compacted apart from its data. One job
// serves all the tiers that are due.
func (p *policy) tieredNeed(f abi.Figures) need {
	compaction := p.deleteCompaction(f)
	deleted, many := p.deletedFiles(f), p.manyDeletesOnAFile(f)
	others := []need{deleted, many, compaction, p.danglingDeletes(f)}
	others = slices.DeleteFunc(others, func(n need) bool { return !n.isDue })
	merge := firstDue(f, p.lastMerge, p.tierMerge)
	if len(others) == 0 && !merge.isDue {
		return firstWaiting(compaction, merge)
	}
	if len(others) == 0 && p.mergeWaitsForDeletes(f) {
		return need{why: merge.why + " wait for the next compaction of deletes"}
	}

	n := merge
	if !merge.isDue {
		n = need{isDue: true, options: p.mergeOptions(0, p.hotFiles)}
	}
	if !merge.isDue && !deleted.isDue && !many.isDue { // A planner would also split every oversized file.
		n.options = map[string]string{usePlanner: "false"}
	}
	for _, other := range others {
		n.join(other)
	}
	if p.compactsAlongside(f) {
		n.options[compactDeletes] = "1"
	} else if n.options[compactDeletes] == "" && p.tiered.isPileChosen {
		// The job's own default must not come before the rule's number.
		n.options[compactDeletes] = strconv.FormatInt(p.tiered.pileSize, 10)
	}
	return n
}

func firstWaiting(first, second need) need {
	if first.why != "" {
		return first
	}
	return second
}

// join adds another reason for the same job.
func (n *need) join(other need) {
	if n.why != "" {
		n.why += "; "
	}
	n.why += other.why
	n.saved += other.saved
	n.bytes += other.bytes
	for name, text := range other.options {
		n.options[name] = text
	}
}

// mergeWaitsForDeletes holds a merge back until twice the usual number of files, if a compaction
// of deletes is on its way. Each commit writes the table's whole metadata, which can outweigh both.
func (p *policy) mergeWaitsForDeletes(f abi.Figures) bool {
	if f.Deletes.EqualityFiles == 0 || !p.tiered.mergesWait || p.isIdle(f, p.coldAfterMs) {
		return false
	}
	small := total(p.smallTiers(f))
	return small.bytes < p.smallSize && !p.withHotFiles(2*p.hotFiles).tierMerge(f).isDue
}

func (p *policy) withHotFiles(files int64) *policy {
	other := *p
	other.hotFiles = files
	return &other
}

// compactsAlongside reports whether a job that runs anyway should take the deletes, which are half
// way to being due. That saves them a commit of their own.
func (p *policy) compactsAlongside(f abi.Figures) bool {
	return !p.tiered.isPileChosen && 2*removable(f.Deletes) >= p.tiered.pileSize
}

// deleteCompaction leaves each data file with one position delete file or vector.
func (p *policy) deleteCompaction(f abi.Figures) need {
	files := removable(f.Deletes)
	n := need{isDue: true, saved: files, why: describeRemovable(f.Deletes), options: map[string]string{compactDeletes: "1"}}
	n.bytes = value(f.Bytes) / keyReadRatio
	switch byRule := p.tiered.compactsFrom; {
	case files == 0:
		return need{}
	case byRule == 0:
		return need{why: fmt.Sprintf("%s stay, as the rule sets %s to 0", n.why, compactDeletes)}
	case files < byRule:
		return need{why: fmt.Sprintf("%s are fewer than the rule's %s", n.why, compactDeletes)}
	case files >= p.tiered.pileSize:
	case p.tablePilesUp && p.tiered.rewritesFrom == 0:
		n.why += ", and other partitions have more"
	case f.Deletes.SurplusFiles > 0 && p.isMuchDeleted(f):
		// Only then does it show which files those rows are in.
		n.why += fmt.Sprintf(", and %d of %d rows deleted", value(f.DeletedRows), value(f.Rows))
	case p.isIdle(f, p.coldAfterMs):
		n.why += ", and the writing has stopped"
	default:
		return need{why: fmt.Sprintf("%s wait until there are %d, or the writing stops", n.why, p.tiered.pileSize)}
	}
	return n
}

func describeRemovable(d *abi.DeleteFigures) string {
	switch {
	case d.SurplusFiles == 0:
		return fmt.Sprintf("%d equality delete files", d.EqualityFiles)
	case d.EqualityFiles == 0:
		return fmt.Sprintf("%d surplus position delete files", d.SurplusFiles)
	}
	return fmt.Sprintf("%d equality and %d surplus position delete files", d.EqualityFiles, d.SurplusFiles)
}

func (p *policy) isMuchDeleted(f abi.Figures) bool {
	deleted := value(f.DeletedRows)
	return deleted > 0 && float64(deleted) >= p.deleteRatio*float64(value(f.Rows))
}

// deletedFiles rewrites the files of which enough is deleted. A small one waits for its merge if the
// partition has far larger files, or if a compaction of deletes is on its way.
func (p *policy) deletedFiles(f abi.Figures) need {
	var largest int64
	for _, bin := range f.Histogram {
		largest = max(largest, averageSize(bin))
	}
	shares := f.Deletes.MostDeleted
	for i, share := range slices.Backward(shares[:min(len(shares), len(f.Histogram))]) {
		size := averageSize(f.Histogram[i])
		canWait := size < p.smallSize && (size*dwarfRatio < largest || f.Deletes.EqualityFiles > 0)
		if share == 0 || share < p.deleteRatio || canWait && !p.isIdle(f, p.coldAfterMs) {
			continue
		}
		n := need{isDue: true, saved: 1, bytes: size, why: fmt.Sprintf("a file with %.0f%% of its rows deleted", 100*share)}
		if p.isMuchDeleted(f) {
			n.why = fmt.Sprintf("%d of %d rows deleted", value(f.DeletedRows), value(f.Rows))
		}
		if p.deleteRatio == 0 { // Planners refuse zero.
			n.options = map[string]string{plannerDeleteFiles: "1"}
		}
		return n
	}
	return need{}
}

// dwarfRatio is how many times larger than a file the partition's largest must be for it to count as tiny.
const dwarfRatio = 16

func averageSize(bin abi.SizeBin) int64 { return bin.Bytes / max(1, bin.Files) }

// manyDeletesOnAFile is for a rule that gives the planner a delete-file-threshold. The figures only
// show that a file may have so many. If none has, compacting the deletes ends the doubt.
func (p *policy) manyDeletesOnAFile(f abi.Figures) need {
	most := removable(f.Deletes)
	if slices.ContainsFunc(f.Deletes.MostDeleted, func(share float64) bool { return share > 0 }) {
		most++
	}
	if p.tiered.rewritesFrom == 0 || most < p.tiered.rewritesFrom {
		return need{}
	}
	return need{
		isDue: true, saved: most, bytes: value(f.Bytes), why: fmt.Sprintf("%d delete files", most),
		options: map[string]string{compactDeletes: "1"},
	}
}

// danglingDeletes needs no option, as every compaction drops them.
func (p *policy) danglingDeletes(f abi.Figures) need {
	files := f.Deletes.DanglingFiles
	if files == 0 || p.tiered.keepsDangling {
		return need{}
	}
	return need{isDue: true, saved: files, why: fmt.Sprintf("%d dangling delete files", files)}
}

// appliedDeleteFiles counts those that a full compaction removes.
func (p *policy) appliedDeleteFiles(f abi.Figures) int64 {
	if f.Deletes != nil && p.tiered.keepsDangling {
		return value(f.DeleteFiles) - f.Deletes.DanglingFiles
	}
	return value(f.DeleteFiles)
}
