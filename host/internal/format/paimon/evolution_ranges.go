package paimon

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/table"
)

// rowRange is the files of a data-evolution table that hold the same rows. Readers
// join them by position, and take each column from the newest file that has it.
type rowRange struct {
	first, rows int64
	// files are oldest first. The first one carries the range's deletion vector.
	files []*liveFile
}

var (
	skipMisaligned = &table.Skip{Code: "row_range", Reason: "files overlap in row ids without covering the same ones"}
	skipTied       = &table.Skip{Code: "row_range", Reason: "two files of one row range have the same column and the same sequence number"}
)

func hasRowRange(first *int64, rows int64) bool {
	return first != nil && *first >= 0 && rows > 0 && rows <= math.MaxInt64-*first
}

func (r *rowRange) end() int64 { return r.first + r.rows }

// holds reports whether a file has a column of the table's.
func (f *liveFile) holds(fieldID int) bool {
	name, existed := f.schema.columnNames[fieldID]
	return existed && (f.writeColumns == nil || slices.Contains(*f.writeColumns, name))
}

// supplier returns the file that readers take a column from. If none has the
// column, any file reads as null, or as the partition's value.
func (r *rowRange) supplier(fieldID int) *liveFile {
	for _, file := range slices.Backward(r.files[1:]) {
		if file.holds(fieldID) {
			return file
		}
	}
	return r.files[0]
}

// leastSize is a low estimate of the range as one file.
func (r *rowRange) leastSize() (size int64) {
	for _, file := range r.files {
		size = max(size, file.Size)
	}
	return size
}

// arrangeRowRanges orders each unit by row id, and makes the files of a range
// alike in all that selects files, so that they are chosen together.
func (s *scan) arrangeRowRanges(statsFor []int) {
	for i := range s.units {
		unit := &s.units[i]
		unit.Order = table.Ordered
		slices.SortFunc(unit.Files, func(a, b *table.File) int {
			return cmp.Or(cmp.Compare(orUnknown(liveFileOf(a).firstRowID), orUnknown(liveFileOf(b).firstRowID)),
				cmp.Compare(a.MaxSequence, b.MaxSequence), cmp.Compare(liveFileOf(a).name(), liveFileOf(b).name()))
		})
		for _, r := range rangesOf(unit.Files) {
			r.equalize(statsFor)
		}
	}
	// As in Java, a range of so many files is merged whatever their sizes.
	options, _ := readCompactionOptions(s.schemas.current)
	s.info.PlannerDefaults["delete-file-threshold"] = strconv.Itoa(max(options.minFiles-1, 1))
}

// rangesOf gathers files that overlap, given them in the order of their row ids.
func rangesOf(files []*table.File) (ranges []*rowRange) {
	var open *rowRange
	for _, f := range files {
		file := liveFileOf(f)
		if !hasRowRange(file.firstRowID, file.Rows) {
			continue
		}
		if open == nil || *file.firstRowID >= open.end() {
			open = &rowRange{first: *file.firstRowID}
			ranges = append(ranges, open)
		}
		open.rows = max(open.rows, *file.firstRowID+file.Rows-open.first)
		open.files, file.rowRange = append(open.files, file), open
	}
	return ranges
}

func (r *rowRange) equalize(statsFor []int) {
	if len(r.files) == 1 {
		return
	}
	var stats map[int]schema.Stats
	withheld := r.whyWithheld()
	if len(statsFor) > 0 && withheld == nil {
		stats = make(map[int]schema.Stats, len(statsFor))
		for _, id := range statsFor {
			stats[id] = r.supplier(id).StatsOf(id)
		}
	}
	for _, file := range r.files {
		// To a planner, the files laid over a range are its delete files: they replace
		// values, cost every reader a merge, and go away in a rewrite.
		file.Stats, file.SkipReason, file.DeleteFiles = stats, withheld, len(r.files)-1
	}
}

func (r *rowRange) whyWithheld() *table.Skip {
	for _, file := range r.files {
		if file.SkipReason != nil {
			return file.SkipReason
		}
	}
	for i, file := range r.files {
		if *file.firstRowID != r.first || file.Rows != r.rows {
			return skipMisaligned
		}
		for _, older := range slices.Backward(r.files[:i]) {
			if older.MaxSequence != file.MaxSequence {
				break
			}
			if slices.ContainsFunc(file.schema.Columns, func(c schema.Field) bool { return file.holds(c.ID) && older.holds(c.ID) }) {
				return skipTied
			}
		}
	}
	return nil
}
