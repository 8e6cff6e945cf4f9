package paimon

import (
	"slices"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

// appendMode is the options that say what the rows of an append table's files mean.
type appendMode struct {
	vectors, tracking, evolution bool
}

func modeOf(s *tableschema.Schema) appendMode {
	return appendMode{
		vectors:   s.Options.Bool("deletion-vectors.enabled", false),
		tracking:  s.Options.Bool("row-tracking.enabled", false),
		evolution: s.Options.Bool("data-evolution.enabled", false),
	}
}

var (
	skipRowTracking = &table.Skip{Code: "row_tracking", Reason: "the file has row ids, or only some of the table's columns, and the table's options do not say so"}
	skipNoRowIDs    = &table.Skip{Code: "row_range", Reason: "the file covers no range of row ids"}
	skipPartColumns = &table.Skip{Code: "nested_field", Reason: "the file holds parts of a nested column, or columns that its schema lacks"}
)

// withholds says why a file's row ids or columns do not fit the mode, or returns nil.
func (m appendMode) withholds(file *manifest.DataFile, written *fileSchema) *table.Skip {
	switch {
	case !m.tracking && (file.FirstRowID != nil || file.WriteColumns != nil):
		return skipRowTracking
	case m.evolution && !hasRowRange(file.FirstRowID, file.Rows):
		return skipNoRowIDs
	case file.WriteColumns == nil:
		return nil
	}
	held := 0
	for _, name := range *file.WriteColumns {
		switch {
		case slices.ContainsFunc(written.Columns, named(name)):
			held++
		case !slices.ContainsFunc(trackingColumns, named(name)):
			return skipPartColumns
		}
	}
	if !m.evolution && held != len(written.Columns) {
		return skipRowTracking
	}
	return nil
}
