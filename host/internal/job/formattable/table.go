// Package formattable works on tables that are plain directories of files: it
// finds their partitions, measures them, reconciles them with a catalog, and
// plans their reading.
package formattable

import (
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/text"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// Table is a format table.
type Table struct {
	table.Layout
	Store    store.Store
	Location string
	Options  map[string]string
	// Registry is nil if partitions are discovered from the file system.
	Registry table.PartitionRegistry
}

// Open refuses any other kind of table, in the name of the job.
func Open(t table.Handle, job string) (*Table, error) {
	d, ok := t.(table.FormatTable)
	if !ok {
		return nil, fault.Unsupportedf("%s works only on Paimon format tables (type=format-table) of a REST or managed catalog", job)
	}
	return &Table{Layout: d.Layout(), Store: d.Store(), Location: d.Location(), Options: d.Options(), Registry: d.Registry()}, nil
}

// Bool reads a table option.
func (t *Table) Bool(key string, fallback bool) (bool, error) {
	return option(t, key, fallback, func(s string) (bool, error) { return text.ParseBool(strings.ToLower(s)) })
}

func option[T any](t *Table, key string, fallback T, parse func(string) (T, error)) (T, error) {
	value, ok := t.Options[key]
	if !ok {
		return fallback, nil
	}
	parsed, err := parse(strings.TrimSpace(value))
	if err != nil {
		return fallback, fault.Usagef("the table's option %s is %q, which is not valid; set it to a value such as %v", key, value, fallback)
	}
	return parsed, nil
}
