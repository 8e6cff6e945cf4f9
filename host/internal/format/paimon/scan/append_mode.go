package scan

import (
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/table"
)

var (
	skipRowTracking = &table.Skip{
		Code: "row_tracking", Reason: "the file has row ids, or only some of the table's columns, and the table's options do not say so",
	}
	skipNoRowIDs    = &table.Skip{Code: "row_range", Reason: "the file covers no range of row ids"}
	skipPartColumns = &table.Skip{Code: "nested_field", Reason: "the file holds parts of a nested column, or columns that its schema lacks"}
)

// modeSkipReason says why a file's row ids or columns do not fit the mode, or returns nil.
func modeSkipReason(m meta.AppendMode, file *manifest.DataFile, written *meta.FileSchema) *table.Skip {
	switch {
	case !m.Tracking && (file.FirstRowID != nil || file.WriteColumns != nil):
		return skipRowTracking
	case m.Evolution && !HasRowRange(file.FirstRowID, file.Rows):
		return skipNoRowIDs
	case file.WriteColumns == nil:
		return nil
	}
	held := 0
	for _, name := range *file.WriteColumns {
		switch {
		case slices.ContainsFunc(written.Columns, named(name)):
			held++
		case !slices.ContainsFunc(TrackingColumns, named(name)):
			return skipPartColumns
		}
	}
	if !m.Evolution && held != len(written.Columns) {
		return skipRowTracking
	}
	return nil
}

// A tracked row's id and sequence number come from its file's entry until the
// row moves. From then on they are stored, in these columns.
const (
	RowIDField       = 2147483642
	RowSequenceField = 2147483646
)

var TrackingColumns = schema.Schema{
	{ID: RowIDField, Name: "_ROW_ID", Type: schema.Type{Kind: schema.Int64}},
	{ID: RowSequenceField, Name: "_SEQUENCE_NUMBER", Type: schema.Type{Kind: schema.Int64}},
}

func named(name string) func(schema.Field) bool {
	return func(f schema.Field) bool { return f.Name == name }
}
