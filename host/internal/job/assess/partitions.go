package assess

import (
	"cmp"
	"fmt"
	"slices"

	"maintd/host/internal/table"
	"maintd/host/internal/table/filter"
)

// offeredPartitions bounds a policy's request, which is JSON. A larger table
// offers its neediest; once they are compacted, others take their place.
const offeredPartitions = 1000

// partitionsToOffer leaves out those that a rule's condition keeps every compaction from.
func partitionsToOffer(tally *table.Tally, where *filter.Where, targetFileSize int64) ([]table.PartitionTally, error) {
	partitions := tally.Partitions
	if where != nil {
		condition, err := where.Bind(tally.Info.Schema)
		if err != nil {
			return nil, fmt.Errorf("options.compact.where: %w", err)
		}
		partitions = slices.DeleteFunc(slices.Clone(partitions), func(p table.PartitionTally) bool {
			return !condition.MightMatchPartition(p.Partition)
		})
	}
	if len(partitions) > offeredPartitions {
		partitions = neediest(partitions, targetFileSize)
	}
	return partitions, nil
}

// needs are the ways in which a partition can call for a compaction. More is needier.
var needs = []func(p *table.PartitionTally, targetFileSize int64) float64{
	excessFiles, smallFiles, deletedShare, deleteFiles, danglingDeletes, commitsAtLevel0, commitsBelowTop,
	deleteAge,
}

// neediest chooses offeredPartitions out of more. The needs take turns to choose, so
// that many partitions with a little of one cannot hide a partition with much of another.
func neediest(partitions []table.PartitionTally, targetFileSize int64) []table.PartitionTally {
	rankings := make([][]int, len(needs))
	for n, need := range needs {
		scores := make([]float64, len(partitions))
		for i := range partitions {
			scores[i] = need(&partitions[i], targetFileSize)
			// The first ranking has every partition, so that the offer always fills up.
			if n == 0 || scores[i] > 0 {
				rankings[n] = append(rankings[n], i)
			}
		}
		slices.SortStableFunc(rankings[n], func(a, b int) int { return cmp.Compare(scores[b], scores[a]) })
	}
	var chosen []table.PartitionTally
	taken := map[int]bool{}
	for rank := 0; len(chosen) < offeredPartitions; rank++ {
		for _, ranking := range rankings {
			if rank < len(ranking) && !taken[ranking[rank]] && len(chosen) < offeredPartitions {
				taken[ranking[rank]] = true
				chosen = append(chosen, partitions[ranking[rank]])
			}
		}
	}
	return chosen
}

// excessFiles counts the files beyond those that the bytes call for, or in a
// primary-key table the sorted runs.
func excessFiles(p *table.PartitionTally, targetFileSize int64) float64 {
	if runs := p.SortedRuns(); runs != table.Unknown {
		return float64(runs)
	}
	return float64(p.Files + excessDeleteFiles(p) - p.Bytes/max(1, targetFileSize))
}

// smallFiles counts those that the default policy would call small. One file far
// above the target size would hide them from excessFiles.
func smallFiles(p *table.PartitionTally, targetFileSize int64) float64 {
	const smallShare = 0.7
	var files int64
	for _, bin := range p.Histogram {
		if bin.Files > 0 && float64(bin.Bytes/bin.Files) < smallShare*float64(targetFileSize) {
			files += bin.Files
		}
	}
	return float64(files)
}

// commitsAtLevel0 is highest where level 0 has waited longest.
func commitsAtLevel0(p *table.PartitionTally, _ int64) float64 {
	return float64(cmp.Or(p.Runs, &table.RunFigures{}).Level0.Commits)
}

func commitsBelowTop(p *table.PartitionTally, _ int64) float64 {
	return float64(cmp.Or(p.Runs, &table.RunFigures{}).BelowTop.Commits)
}

// deletedShare goes by the single files where those are known.
func deletedShare(p *table.PartitionTally, _ int64) float64 {
	if d := p.Deletes; d != nil && d.Surplus == 0 {
		return slices.Max(d.MostDeleted[:])
	} else if d != nil {
		return max(slices.Max(d.MostDeleted[:]), float64(p.DeletedRows)/float64(max(1, p.Rows)))
	}
	return float64(p.DeletedRows) / float64(max(1, p.Rows))
}

func deleteFiles(p *table.PartitionTally, _ int64) float64 { return float64(excessDeleteFiles(p)) }

// excessDeleteFiles leaves out the one that each of Iceberg's data files may keep.
func excessDeleteFiles(p *table.PartitionTally) int64 {
	if d := p.Deletes; d != nil {
		return d.Equality + d.Surplus + d.Dangling
	}
	return p.DeleteFiles
}

func danglingDeletes(p *table.PartitionTally, _ int64) float64 {
	return float64(cmp.Or(p.Deletes, &table.DeleteFigures{}).Dangling)
}

// deleteAge is highest where an erasure deadline comes first.
func deleteAge(p *table.PartitionTally, _ int64) float64 {
	if p.OldestDelete.IsZero() {
		return 0
	}
	return 1 / float64(max(1, p.OldestDelete.UnixMilli()))
}
