package iceberg

import (
	"maintd/host/internal/format/iceberg/analyze"
	"maintd/host/internal/format/iceberg/catalog"
	"maintd/host/internal/format/iceberg/cleanup"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/compact"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/format/iceberg/totals"
	"maintd/host/internal/table"
)

// Table is an Iceberg table. Each of its parts implements some of table.Table.
type Table struct {
	*meta.Source
	*totals.Counter
	*compact.Compactor
	*analyze.Analyzer
	*cleanup.Cleaner

	scanner   *scan.Scanner
	committer *commit.Committer
}

var _ table.Table = (*Table)(nil)

func newTable(settings table.CatalogSettings, pointer catalog.Pointer) *Table {
	entry := &catalog.Entry{Pointer: pointer}
	source := meta.NewSource(entry, catalog.StoreOf(settings, pointer), catalog.Logger(settings))
	scanner := scan.New(source)
	committer := commit.New(source, scanner, entry)
	compactor := compact.New(source, scanner, committer)
	return &Table{
		Source:    source,
		Counter:   totals.New(source, scanner, entry),
		Compactor: compactor,
		Analyzer:  analyze.New(source, scanner, committer, compactor),
		Cleaner:   cleanup.New(source, scanner, committer, entry),
		scanner:   scanner,
		committer: committer,
	}
}
