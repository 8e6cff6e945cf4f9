package iceberg

import (
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

var dialect = rewrite.Dialect{RootName: "table"}

// output is how a table wants new data files written and recorded.
type output struct {
	metadata *meta.Table
	columns  schema.Schema // under their stored names
	settings rewrite.WriterSettings
	metrics  *metricsConfig
}

func newOutput(t *meta.Table, layout *meta.Layout) (o *output, err error) {
	o = &output{metadata: t, columns: storedNames(withoutUnknown(layout.Schema.Fields))}
	if o.settings, err = writerSettings(t.Properties, layout.Schema); err != nil {
		return nil, err
	}
	if o.metrics, err = newMetricsConfig(t.Properties, layout); err != nil {
		return nil, err
	}
	return o, rewrite.CheckSettings(withoutUnknown(layout.Schema.Fields), o.settings)
}

// withoutUnknown leaves out the fields of type unknown, which are always null and
// which no file stores.
func withoutUnknown(fields []schema.Field) []schema.Field {
	var stored []schema.Field
	for _, f := range fields {
		if f.Type.Kind != schema.Opaque || f.Type.Name != "unknown" {
			f.Type.Fields = withoutUnknown(f.Type.Fields)
			stored = append(stored, f)
		}
	}
	return stored
}

// storedNames also keeps siblings apart whose names Java would spell alike.
func storedNames(fields []schema.Field) []schema.Field {
	stored, taken := slices.Clone(fields), map[string]bool{}
	for i := range stored {
		f := &stored[i]
		for f.Name = meta.StoredName(f.Name); taken[f.Name]; {
			f.Name += "_"
		}
		taken[f.Name], f.Type.Fields = true, storedNames(f.Type.Fields)
	}
	return stored
}

// task returns a task, without inputs, that writes into one partition.
func (o *output) task(names *fileNames, partition *table.Partition, sizes rewrite.Sizes) rewrite.Task {
	return rewrite.Task{Schema: o.columns, Dialect: dialect, Writer: o.settings, Sizes: sizes, Locate: names.in(partition)}
}

func (o *output) dataFile(partition *table.Partition, written rewrite.Output) manifest.DataFile {
	return manifest.DataFile{
		Location: written.Location, Partition: partition, Rows: written.Rows, Size: written.Size,
		SplitOffsets: written.RowGroupOffsets, Metrics: o.metrics.of(written),
	}
}
