package scan

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"sort"
	"strings"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/table"
)

// Under data evolution, blob and vector columns have dedicated files. Each covers some rows of one
// row range, and readers join it with the range's ordinary files by row id. maintd never rewrites
// them, so they are in no unit. They only limit what may be done with the ordinary files.

var skipMovedColumn = &table.Skip{
	Code:   "column_storage",
	Reason: "a blob or vector column of these rows is not stored where the table's options now say",
}

// setDedicatedAside moves the dedicated files to s.Dedicated, and returns the others.
func (s *Scan) setDedicatedAside(files []*LiveFile) (ordinary []*LiveFile) {
	for _, file := range files {
		if manifest.IsDedicated(file.Name()) {
			s.Dedicated = append(s.Dedicated, file)
		} else {
			ordinary = append(ordinary, file)
		}
	}
	return ordinary
}

func (s *Scan) dedicatedByBucket() map[meta.BucketKey][]*LiveFile {
	files := map[meta.BucketKey][]*LiveFile{}
	for _, file := range s.Dedicated {
		files[file.Bucket.BucketKey] = append(files[file.Bucket.BucketKey], file)
	}
	return files
}

// attachDedicated gives each of a bucket's ranges the dedicated files that overlap it.
func attachDedicated(ranges []*RowRange, dedicated []*LiveFile) {
	for _, file := range dedicated {
		if !HasRowRange(file.FirstRowID, file.Rows) {
			continue
		}
		first, end := *file.FirstRowID, *file.FirstRowID+file.Rows
		i := sort.Search(len(ranges), func(i int) bool { return ranges[i].End() > first })
		for ; i < len(ranges) && ranges[i].First < end; i++ {
			ranges[i].dedicated = append(ranges[i].dedicated, file)
		}
	}
}

// storageSkipReason spares a range whose rewrite would lose a column. The output has exactly the
// columns that are ordinary now, and readers prefer it to a dedicated file even where it is null.
func (s *Scan) storageSkipReason(r *RowRange) *table.Skip {
	current := s.Schemas.Current
	for _, column := range current.Dedicated {
		if slices.ContainsFunc(r.Files, func(file *LiveFile) bool { return file.holds(column.ID) }) {
			return skipMovedColumn
		}
	}
	for _, file := range r.dedicated {
		if *file.FirstRowID < r.First || *file.FirstRowID+file.Rows > r.End() {
			return skipMisaligned
		}
		for _, column := range current.Columns {
			if file.holds(column.ID) && !current.IsDedicated(column.ID) {
				return skipMovedColumn
			}
		}
	}
	return nil
}

// HasSameDedicatedColumns reports whether readers could join the two ranges' dedicated files with
// one ordinary file. They read the files of a series one after the other, and fail unless those
// cover all of the ordinary file's rows.
func (r *RowRange) HasSameDedicatedColumns(other *RowRange) bool {
	return maps.Equal(r.dedicatedSeries(), other.dedicatedSeries())
}

// series is what some dedicated files must have in common to be read as one.
type series struct {
	fieldIDs, names, format string
	// schemaID is 0 for blob files, which may differ in it.
	schemaID int64
}

func (r *RowRange) dedicatedSeries() map[series]bool {
	all := map[series]bool{}
	for _, file := range r.dedicated {
		var ids []int
		var names []string
		for _, column := range file.Schema.Columns {
			if file.holds(column.ID) {
				ids, names = append(ids, column.ID), append(names, column.Name)
			}
		}
		key := series{fieldIDs: fmt.Sprint(ids), names: strings.Join(names, ","), format: path.Ext(file.Name())}
		if !manifest.IsBlobFile(file.Name()) {
			key.schemaID = file.Schema.ID
		}
		all[key] = true
	}
	return all
}
