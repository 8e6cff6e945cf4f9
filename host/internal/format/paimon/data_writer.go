package paimon

import (
	"path"
	"time"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/binaryrow"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/tableschema"
)

// dataWriter knows how new data files are written and recorded under one schema.
type dataWriter struct {
	schema   *tableschema.Schema
	settings rewrite.WriterSettings
	paths    outputPaths
	stats    statsWriter
}

func newDataWriter(location string, s *tableschema.Schema) (w dataWriter, err error) {
	w.schema = s
	if w.settings, err = writerSettings(s); err != nil {
		return w, err
	}
	if w.paths, err = newOutputPaths(location, s.Options); err != nil {
		return w, err
	}
	w.stats, err = newStatsWriter(s)
	return w, err
}

// task has no inputs yet.
func (w dataWriter) task(bucketDir string, sizes rewrite.Sizes) rewrite.Task {
	return rewrite.Task{
		Schema: w.schema.Columns, Dialect: parquetDialect, Writer: w.settings,
		Sizes: sizes, Locate: w.paths.locator(bucketDir),
	}
}

// appendFile describes an output as a file of an append table. It has no file
// index: an input's would be wrong for it.
func (w dataWriter) appendFile(output rewrite.Output, minSequence int64, source int32) (manifest.DataFile, error) {
	stats, statsColumns, err := w.stats.encode(output)
	return manifest.DataFile{
		Name: path.Base(output.Location), Size: output.Size, Rows: output.Rows,
		MinKey: binaryrow.Empty(), MaxKey: binaryrow.Empty(), KeyStats: manifest.EmptyStats(),
		ValueStats: stats, ValueStatsColumns: statsColumns,
		MinSequence: minSequence, MaxSequence: minSequence + max(output.Rows-1, 0),
		SchemaID: w.schema.ID, Created: new(time.Now()), DeleteRows: new(int64(0)), Source: &source,
		ExternalPath: w.paths.externalPath(output.Location),
	}, err
}
