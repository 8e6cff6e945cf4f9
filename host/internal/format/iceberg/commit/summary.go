package commit

import (
	"maps"
	"strconv"
	"strings"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// Summary is what an operation changes.
type Summary struct {
	Operation      string
	Origin         table.Origin
	added, removed fileTotals
	partitions     map[string]bool
	deletes        map[string]int64 // figures about delete files, by their keys
	// Live, if set, counts every live file as added. The totals then come from it,
	// and not from the parent.
	Live *Summary
	// OverlapsChecked records that no earlier rewrite by another engine awaits a repair,
	// except the UnreadableRewrites, which could be checked only in part.
	OverlapsChecked    bool
	UnreadableRewrites []*meta.Snapshot
	// isPartial says that the sizes and partitions of some removed files are unknown.
	isPartial bool
	// uncounted has the kinds of rows, such as "records", of which some file has no count.
	uncounted map[string]bool
}

type fileTotals struct{ files, rows, bytes int64 }

// AddFile counts a new data file.
func (s *Summary) AddFile(partition *table.Partition, rows, bytes int64) {
	s.countFile(&s.added, partition, rows, bytes)
}

// RemoveFile counts a data file that leaves the table.
func (s *Summary) RemoveFile(partition *table.Partition, rows, bytes int64) {
	s.countFile(&s.removed, partition, rows, bytes)
}

// RemoveManifest counts the data files of a manifest that cannot be read.
func (s *Summary) RemoveManifest(m *manifest.File) {
	s.removed.files += max(m.LiveFiles, 0)
	s.removed.rows += m.LiveRows()
	s.isPartial = true
}

// AddDelete counts a new delete file or vector.
func (s *Summary) AddDelete(d *scan.DeleteFile) { s.countDelete("added", d) }

// RemoveDelete counts a delete file or vector that leaves the table.
func (s *Summary) RemoveDelete(d *scan.DeleteFile) { s.countDelete("removed", d) }

// DeleteChanges is how often AddDelete and RemoveDelete were called.
func (s *Summary) DeleteChanges() table.DeleteChanges {
	return table.DeleteChanges{Added: int(s.deletes["added-delete-files"]), Removed: int(s.deletes["removed-delete-files"])}
}

func (s *Summary) countFile(totals *fileTotals, partition *table.Partition, rows, bytes int64) {
	s.touch(partition)
	s.noteRows("records", rows)
	*totals = fileTotals{totals.files + 1, totals.rows + rows, totals.bytes + bytes}
}

func (s *Summary) noteRows(kind string, rows int64) {
	if rows >= 0 {
		return
	}
	if s.uncounted == nil {
		s.uncounted = map[string]bool{}
	}
	s.uncounted[kind] = true
}

func (s *Summary) touch(partition *table.Partition) {
	if s.partitions == nil {
		s.partitions = map[string]bool{}
	}
	s.partitions[manifest.PartitionKey(partition)] = true
}

// countDelete takes the verb "added" or "removed". A vector's size is its blob's.
func (s *Summary) countDelete(verb string, d *scan.DeleteFile) {
	files, rows, bytes := "position-delete-files", "position-deletes", d.Size
	if d.IsEquality {
		files, rows = "equality-delete-files", "equality-deletes"
	} else if d.IsVector {
		files, bytes = "dvs", d.Blob.Size
	}
	s.touch(d.Partition)
	s.noteRows(rows, d.Rows)
	if s.deletes == nil {
		s.deletes = map[string]int64{}
	}
	s.deletes[verb+"-delete-files"]++
	s.deletes[verb+"-"+files]++
	s.deletes[verb+"-"+rows] += d.Rows
	s.deletes[verb+"-files-size"] += bytes
}

// Clone returns a copy that can be added to without changing s.
func (s *Summary) Clone() Summary {
	clone := *s
	clone.partitions, clone.deletes, clone.uncounted = maps.Clone(s.partitions), maps.Clone(s.deletes), maps.Clone(s.uncounted)
	return clone
}

// encode returns the summary of a child of parent, which may be nil. A total that the parent lacks is
// unknown, and is left out.
func (s *Summary) encode(parent *meta.Snapshot) map[string]string {
	out := map[string]string{
		"operation": s.Operation, "engine-name": "maintd", "changed-partition-count": strconv.Itoa(len(s.partitions)),
	}
	for key, value := range map[string]string{
		"engine-version": s.Origin.Version, "maintd.planner": s.Origin.Planner, "maintd.planner-hash": s.Origin.PlannerHash,
		"maintd.policy": s.Origin.Policy, "maintd.policy-hash": s.Origin.PolicyHash,
	} {
		if value != "" {
			out[key] = value
		}
	}
	if s.OverlapsChecked {
		out[meta.OverlapsChecked] = "true"
	}
	if len(s.UnreadableRewrites) > 0 {
		var ids []string
		for _, rewrite := range s.UnreadableRewrites {
			ids = append(ids, strconv.FormatInt(rewrite.ID, 10))
		}
		out[meta.OverlapsUnreadable] = strings.Join(ids, ",")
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
	for kind := range s.uncounted {
		maps.DeleteFunc(out, func(key, _ string) bool { return strings.HasSuffix(key, "-"+kind) })
	}
	if s.Live != nil {
		maps.Copy(out, s.Live.totals())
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
			before = parent.Total(key)
		}
		if before != table.Unknown && before+change >= 0 && !s.uncounted[strings.TrimPrefix(key, "total-")] {
			out[key] = strconv.FormatInt(before+change, 10)
		}
	}
	return out
}

// totals returns those of a table that holds just what s adds.
func (s *Summary) totals() map[string]string {
	totals := s.encode(nil)
	maps.DeleteFunc(totals, func(key, _ string) bool { return !strings.HasPrefix(key, "total-") })
	return totals
}
