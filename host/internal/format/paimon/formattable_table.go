package paimon

import (
	"strings"

	"maintd/host/internal/format/paimon/restapi"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// formatTable is a table with type=format-table, which only its catalog describes.
type formatTable struct {
	store    store.Store
	location string
	schema   restapi.Schema
	registry table.PartitionRegistry
}

func isFormatTable(described restapi.Table) bool {
	return tableschema.Options(described.Schema.Options).Word("type", "table") == "format-table" &&
		described.Schema.Options["file.format"] != ""
}

func newFormatTable(st store.Store, client *restapi.Client, name restapi.Identifier, described restapi.Table) table.FormatTable {
	t := &formatTable{store: st, location: strings.TrimRight(described.Path, "/"), schema: described.Schema}
	managed := tableschema.Options(t.schema.Options).Bool("metastore.partitioned-table", false)
	if managed && !described.IsExternal && len(t.schema.PartitionKeys) > 0 {
		t.registry = restPartitions{client, name}
	}
	return t
}

func (*formatTable) Format() string                      { return "paimon" }
func (t *formatTable) Location() string                  { return t.location }
func (t *formatTable) Store() store.Store                { return t.store }
func (t *formatTable) Options() map[string]string        { return t.schema.Options }
func (t *formatTable) Registry() table.PartitionRegistry { return t.registry }

func (t *formatTable) Layout() table.Layout {
	options := tableschema.Options(t.schema.Options)
	return table.Layout{
		Keys:        t.schema.PartitionKeys,
		ValueOnly:   options.Bool("format-table.partition-path-only-value", false),
		DefaultName: options.Text("partition.default-name", "__DEFAULT_PARTITION__"),
		FileFormat:  options.Word("file.format", "parquet"),
	}
}
