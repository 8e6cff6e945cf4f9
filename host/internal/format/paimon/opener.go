package paimon

import (
	"context"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/table"
)

// catalogSettings is what the tables of one catalog share.
type catalogSettings struct {
	table.CatalogSettings
	totalsCache *ledger
}

func newCatalogSettings(settings table.CatalogSettings) catalogSettings {
	return catalogSettings{settings, newLedger(maxLedgerEntries)}
}

// unlockedPublisher commits as in a filesystem catalog.
func (s catalogSettings) unlockedPublisher() filePublisher {
	return filePublisher{allowUnlocked: s.AllowUnlockedCommits}
}

func newTable(settings catalogSettings, location string, publisher publisher) *paimonTable {
	return newHandle(settings.CatalogSettings, location, publisher, settings.totalsCache)
}

func openFolder(ctx context.Context, settings catalogSettings, location string) (table.Table, error) {
	if found, err := hasSchema(ctx, settings.Store, location); err != nil {
		return nil, err
	} else if !found {
		return nil, fault.Usagef("there is no Paimon table at %s: it has no schema/schema-N file", location)
	}
	return newTable(settings, location, settings.unlockedPublisher()), nil
}
