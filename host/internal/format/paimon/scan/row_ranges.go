package scan

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/table"
)

// RowRange is the files of a data-evolution table that hold the same rows. Readers
// join them by position, and take each column from the newest file that has it.
type RowRange struct {
	First, Rows int64
	// Files are oldest first. The first one carries the range's deletion vector.
	Files []*LiveFile
	// dedicated are the blob and vector files of these rows. A worker's ranges lack them.
	dedicated []*LiveFile
}

var (
	skipMisaligned = &table.Skip{Code: "row_range", Reason: "files overlap in row ids without covering the same ones"}
	skipTied       = &table.Skip{Code: "row_range", Reason: "two files of one row range have the same column and the same sequence number"}
)

func HasRowRange(first *int64, rows int64) bool {
	return first != nil && *first >= 0 && rows > 0 && rows <= math.MaxInt64-*first
}

func (r *RowRange) End() int64 { return r.First + r.Rows }

// holds reports whether a file has a column of the table's.
func (f *LiveFile) holds(fieldID int) bool {
	name, existed := f.Schema.ColumnNames[fieldID]
	return existed && (f.writeColumns == nil || slices.Contains(*f.writeColumns, name))
}

// Supplier returns the file that readers take a column from. If none has the
// column, any file reads as null, or as the partition's value.
func (r *RowRange) Supplier(fieldID int) *LiveFile {
	for _, file := range slices.Backward(r.Files[1:]) {
		if file.holds(fieldID) {
			return file
		}
	}
	return r.Files[0]
}

// HasReplacedValues reports whether a file has a column that readers take from a newer one.
func (r *RowRange) HasReplacedValues() bool {
	for i, file := range r.Files {
		for _, column := range file.Schema.Columns {
			holdsColumn := func(f *LiveFile) bool { return f.holds(column.ID) }
			if holdsColumn(file) && slices.ContainsFunc(r.Files[i+1:], holdsColumn) {
				return true
			}
		}
	}
	return false
}

// LeastSize is a low estimate of the range as one file.
func (r *RowRange) LeastSize() (size int64) {
	for _, file := range r.Files {
		size = max(size, file.Size)
	}
	return size
}

// arrangeRowRanges orders each unit by row id, and makes the files of a range
// alike in all that selects files, so that they are chosen together.
func (s *Scan) arrangeRowRanges(statsFor []int) {
	dedicated := s.dedicatedByBucket()
	for i := range s.units {
		unit := &s.units[i]
		unit.Order = table.Ordered
		slices.SortFunc(unit.Files, func(a, b *table.File) int {
			return cmp.Or(cmp.Compare(meta.OrUnknown(LiveFileOf(a).FirstRowID), meta.OrUnknown(LiveFileOf(b).FirstRowID)),
				cmp.Compare(a.MaxSequence, b.MaxSequence), cmp.Compare(LiveFileOf(a).Name(), LiveFileOf(b).Name()))
		})
		ranges := rangesOf(unit.Files)
		attachDedicated(ranges, dedicated[LiveFileOf(unit.Files[0]).Bucket.BucketKey])
		for _, r := range ranges {
			r.Files[0].SkipReason = cmp.Or(r.Files[0].SkipReason, s.storageSkipReason(r))
			r.shareStats(statsFor)
			for _, file := range r.Files[1:] {
				file.SharesRows = true
			}
		}
	}
	// As in Java, a range of so many files is merged whatever their sizes.
	options, _ := ReadCompactionOptions(s.Schemas.Current)
	s.info.PlannerDefaults["delete-file-threshold"] = strconv.Itoa(max(options.minFiles-1, 1))
}

// rangesOf gathers files that overlap, given them in the order of their row ids.
func rangesOf(files []*table.File) (ranges []*RowRange) {
	var open *RowRange
	for _, f := range files {
		file := LiveFileOf(f)
		if !HasRowRange(file.FirstRowID, file.Rows) {
			continue
		}
		if open == nil || *file.FirstRowID >= open.End() {
			open = &RowRange{First: *file.FirstRowID}
			ranges = append(ranges, open)
		}
		open.Rows = max(open.Rows, *file.FirstRowID+file.Rows-open.First)
		open.Files, file.RowRange = append(open.Files, file), open
	}
	return ranges
}

func (r *RowRange) shareStats(statsFor []int) {
	if len(r.Files) == 1 {
		return
	}
	var stats map[int]schema.Stats
	skip := r.skipReason()
	if len(statsFor) > 0 && skip == nil {
		stats = make(map[int]schema.Stats, len(statsFor))
		for _, id := range statsFor {
			stats[id] = r.Supplier(id).StatsOf(id)
		}
	}
	for _, file := range r.Files {
		// To a planner, the files laid over a range are its delete files: they replace
		// values, cost every reader a merge, and go away in a rewrite.
		file.Stats, file.SkipReason, file.DeleteFiles = stats, skip, len(r.Files)-1
	}
}

func (r *RowRange) skipReason() *table.Skip {
	for _, file := range r.Files {
		if file.SkipReason != nil {
			return file.SkipReason
		}
	}
	for i, file := range r.Files {
		if *file.FirstRowID != r.First || file.Rows != r.Rows {
			return skipMisaligned
		}
		for _, older := range slices.Backward(r.Files[:i]) {
			if older.MaxSequence != file.MaxSequence {
				break
			}
			if slices.ContainsFunc(file.Schema.Columns, func(c schema.Field) bool { return file.holds(c.ID) && older.holds(c.ID) }) {
				return skipTied
			}
		}
	}
	return nil
}
