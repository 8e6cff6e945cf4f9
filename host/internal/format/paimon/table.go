package paimon

import (
	"context"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/analyze"
	"maintd/host/internal/format/paimon/cleanup"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/compact"
	"maintd/host/internal/format/paimon/icebergexport"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan/reach"
	"maintd/host/internal/format/paimon/totals"
	"maintd/host/internal/table"
)

// Table is a Paimon table, composed of the parts that the subpackages implement.
type Table struct {
	*meta.Table
	reach.Walker
	totals.Counter
	compact.Compactor
	analyze.Analyzer
	cleanup.Cleaner
}

// catalogSettings is what the tables of one catalog share.
type catalogSettings struct {
	table.CatalogSettings
	totalsCache *meta.ManifestTotalsCache
	// metastore is set in the copy that opens one table of a Hive catalog.
	metastore meta.Metastore
}

func newCatalogSettings(settings table.CatalogSettings) catalogSettings {
	return catalogSettings{CatalogSettings: settings, totalsCache: meta.NewManifestTotalsCache(meta.MaxCachedEntries)}
}

// unlockedPublisher commits as in a filesystem catalog.
func (s catalogSettings) unlockedPublisher() commit.FilePublisher {
	return commit.FilePublisher{AllowUnlocked: s.AllowUnlockedCommits}
}

func newTable(settings catalogSettings, location string, publisher meta.Publisher) *Table {
	t := meta.NewTable(settings.CatalogSettings, location, publisher, settings.totalsCache)
	t.Metastore = settings.metastore
	return &Table{
		t, reach.Walker{Table: t}, totals.Counter{Table: t},
		compact.Compactor{Table: t}, analyze.NewAnalyzer(t), cleanup.Cleaner{Table: t},
	}
}

// SyncMirror implements table.Mirrored.
func (t *Table) SyncMirror(ctx context.Context) { icebergexport.Sync(ctx, t.Main()) }

func openFolder(ctx context.Context, settings catalogSettings, location string) (table.Table, error) {
	if found, err := meta.HasSchema(ctx, settings.Store, location); err != nil {
		return nil, err
	} else if !found {
		return nil, fault.Usagef("there is no Paimon table at %s: it has no schema/schema-N file", location)
	}
	return newTable(settings, location, settings.unlockedPublisher()), nil
}
