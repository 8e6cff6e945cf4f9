package compact

import (
	"errors"
	"slices"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/format/paimon/tableschema"
)

var trackingNames = meta.StoredNames(scan.TrackingColumns)

// withTrackingColumns is the schema of a file of rows that have moved.
func withTrackingColumns(s *tableschema.Schema) *tableschema.Schema {
	tracked := *s
	tracked.Columns = slices.Concat(s.Columns, scan.TrackingColumns)
	return &tracked
}

// track makes an input yield the tracking columns as a reader sees them.
func track(input *rewrite.Input, file *scan.LiveFile) {
	input.Names = slices.Concat(input.Names, trackingNames)
	input.Fill = map[int]rewrite.Fill{scan.RowSequenceField: {Base: file.MaxSequence}}
	if file.FirstRowID != nil {
		input.Fill[scan.RowIDField] = rewrite.Fill{Base: *file.FirstRowID, PlusPosition: true}
	}
}

// recordTracking describes an output that stores the tracking columns.
func (w DataWriter) recordTracking(file *manifest.DataFile, output rewrite.Output) (err error) {
	sequences := output.Columns[scan.RowSequenceField]
	least, hasLeast := sequences.Lower.(int64)
	most, hasMost := sequences.Upper.(int64)
	if !hasLeast || !hasMost {
		return errors.New("its rows have no sequence numbers")
	}
	columns := w.Schema.Columns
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
	stats.columns = columns[:len(columns)-len(scan.TrackingColumns)]
	file.ValueStats, file.ValueStatsColumns, err = stats.encode(output)
	if file.ValueStatsColumns == nil {
		file.ValueStatsColumns = new(names[:len(stats.columns)])
	}
	return err
}
