package iceberg

import (
	"maps"
	"strconv"
	"strings"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// summary is what an operation changes.
type summary struct {
	operation      string
	origin         table.Origin
	added, removed fileTotals
	partitions     map[string]bool
	deletes        map[string]int64 // figures about delete files, by their keys
	// holds, if set, counts every live file as added. The totals then come from it,
	// and not from the parent.
	holds *summary
	// isPartial says that the sizes and partitions of some removed files are unknown.
	isPartial bool
}

type fileTotals struct{ files, rows, bytes int64 }

func (s *summary) count(totals *fileTotals, partition *table.Partition, rows, bytes int64) {
	s.touch(partition)
	*totals = fileTotals{totals.files + 1, totals.rows + rows, totals.bytes + bytes}
}

func (s *summary) touch(partition *table.Partition) {
	if s.partitions == nil {
		s.partitions = map[string]bool{}
	}
	s.partitions[manifest.PartitionKey(partition)] = true
}

// countDelete takes the verb "added" or "removed". A vector's size is its blob's.
func (s *summary) countDelete(verb string, d *deleteFile) {
	files, rows, bytes := "position-delete-files", "position-deletes", d.size
	if d.isEquality {
		files, rows = "equality-delete-files", "equality-deletes"
	} else if d.isVector {
		files, bytes = "dvs", d.blob.Size
	}
	if s.touch(d.partition); s.deletes == nil {
		s.deletes = map[string]int64{}
	}
	s.deletes[verb+"-delete-files"]++
	s.deletes[verb+"-"+files]++
	s.deletes[verb+"-"+rows] += d.rows
	s.deletes[verb+"-files-size"] += bytes
}

func (s *summary) clone() summary {
	clone := *s
	clone.partitions, clone.deletes = maps.Clone(s.partitions), maps.Clone(s.deletes)
	return clone
}

// following returns the summary of a child of parent, which may be nil. A total
// that the parent lacks is unknown, and stays out.
func (s *summary) following(parent *meta.Snapshot) map[string]string {
	out := map[string]string{"operation": s.operation, "engine-name": "maintd", "changed-partition-count": strconv.Itoa(len(s.partitions))}
	for key, value := range map[string]string{
		"engine-version": s.origin.Version, "maintd.planner": s.origin.Planner, "maintd.planner-hash": s.origin.PlannerHash,
		"maintd.policy": s.origin.Policy, "maintd.policy-hash": s.origin.PolicyHash,
	} {
		if value != "" {
			out[key] = value
		}
	}
	figures := map[string]int64{
		"added-data-files": s.added.files, "added-records": s.added.rows, "added-files-size": s.added.bytes,
		"deleted-data-files": s.removed.files, "deleted-records": s.removed.rows, "removed-files-size": s.removed.bytes,
	}
	for key, n := range s.deletes {
		figures[key] += n
	}
	for key, n := range figures {
		if n > 0 {
			out[key] = strconv.FormatInt(n, 10)
		}
	}
	if s.isPartial {
		delete(out, "removed-files-size")
		delete(out, "changed-partition-count")
	}
	if s.holds != nil {
		maps.Copy(out, s.holds.totals())
		return out
	}
	net := func(figure string) int64 { return figures["added-"+figure] - figures["removed-"+figure] }
	for key, change := range map[string]int64{
		"total-data-files": s.added.files - s.removed.files, "total-records": s.added.rows - s.removed.rows,
		"total-files-size": net("files-size"), "total-delete-files": net("delete-files"),
		"total-position-deletes": net("position-deletes"), "total-equality-deletes": net("equality-deletes"),
	} {
		var before int64
		if parent != nil {
			before = total(parent, key)
		}
		if before != table.Unknown && before+change >= 0 {
			out[key] = strconv.FormatInt(before+change, 10)
		}
	}
	return out
}

// totals returns those of a table that holds just what s adds.
func (s *summary) totals() map[string]string {
	totals := s.following(nil)
	maps.DeleteFunc(totals, func(key, _ string) bool { return !strings.HasPrefix(key, "total-") })
	return totals
}
