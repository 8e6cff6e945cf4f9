package paimon

import (
	"errors"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/tableschema"
)

// A tracked row's id and sequence number come from its file's entry until the
// row moves. From then on they are stored, in these columns.
const (
	rowIDField       = 2147483642
	rowSequenceField = 2147483646
)

var (
	trackingColumns = schema.Schema{
		{ID: rowIDField, Name: "_ROW_ID", Type: schema.Type{Kind: schema.Int64}},
		{ID: rowSequenceField, Name: "_SEQUENCE_NUMBER", Type: schema.Type{Kind: schema.Int64}},
	}
	trackingNames = storedNames(trackingColumns)
)

func named(name string) func(schema.Field) bool {
	return func(f schema.Field) bool { return f.Name == name }
}

// withTrackingColumns is the schema of a file of rows that have moved.
func withTrackingColumns(s *tableschema.Schema) *tableschema.Schema {
	tracked := *s
	tracked.Columns = slices.Concat(s.Columns, trackingColumns)
	return &tracked
}

// track makes an input yield the tracking columns as a reader sees them.
func track(input *rewrite.Input, file *liveFile) {
	input.Names = slices.Concat(input.Names, trackingNames)
	input.Fill = map[int]rewrite.Fill{rowSequenceField: {Base: file.MaxSequence}}
	if file.firstRowID != nil {
		input.Fill[rowIDField] = rewrite.Fill{Base: *file.firstRowID, PlusPosition: true}
	}
}

// recordTracking describes an output that stores the tracking columns.
func (w dataWriter) recordTracking(file *manifest.DataFile, output rewrite.Output) (err error) {
	sequences := output.Columns[rowSequenceField]
	least, hasLeast := sequences.Lower.(int64)
	most, hasMost := sequences.Upper.(int64)
	if !hasLeast || !hasMost {
		return errors.New("its rows have no sequence numbers")
	}
	columns := w.schema.Columns
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	file.MinSequence, file.MaxSequence, file.WriteColumns = least, most, &names
	if file.ValueStatsColumns == nil {
		return nil
	}
	// pypaimon fails on a list of statistics that names a tracking column.
	stats := w.stats
	stats.columns = columns[:len(columns)-len(trackingColumns)]
	if file.ValueStats, file.ValueStatsColumns, err = stats.encode(output); file.ValueStatsColumns == nil {
		file.ValueStatsColumns = new(names[:len(stats.columns)])
	}
	return err
}
