// Package catalog knows which metadata of an Iceberg table is current, and
// replaces it atomically. Each type of catalog is a file of its own.
package catalog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// The failures of a commit after which it may be tried again. After any other,
// nothing was committed.
var (
	// ErrStale means that nothing was committed, as someone else came first.
	ErrStale = errors.New("another writer committed first")
	// ErrUncertain means that the commit may have landed, or may yet.
	ErrUncertain = errors.New("the commit was not confirmed")
)

func uncertain(cause error) error { return fmt.Errorf("%w: %w", ErrUncertain, cause) }

// Catalog finds tables.
type Catalog interface {
	// Tables is as in table.Catalog.
	Tables(ctx context.Context, wanted table.Namespaces) ([]table.Identifier, error)
	// Open fails with a usage error if there is no such table.
	Open(ctx context.Context, id table.Identifier) (Pointer, error)
	Identify(ctx context.Context, location string) (table.Identifier, bool, error)
	io.Closer
}

// Pointer is a catalog's record of one table.
type Pointer interface {
	// Location is the table's folder.
	Location() string
	// Load reads the current metadata.
	Load(ctx context.Context) (*meta.Table, error)
	// CheckWritable refuses a table that cannot be committed to safely.
	CheckWritable(ctx context.Context, current *meta.Table) error
	// MetadataDir is where new manifests go.
	MetadataDir(current *meta.Table) string
	// Commit applies a change if base is still current. See ErrStale.
	Commit(ctx context.Context, base *meta.Table, change meta.Change) error
	// Settle makes sure that loaded metadata cannot be replaced any more, or
	// fails with ErrStale. It finishes a commit that was not confirmed.
	Settle(ctx context.Context, current *meta.Table) error
}

// StoreOf returns the store for a table's files. A catalog may hand out
// credentials table by table.
func StoreOf(settings table.CatalogSettings, pointer Pointer) store.Store {
	if own, ok := pointer.(interface{ Store() store.Store }); ok {
		return own.Store()
	}
	return settings.Store
}

// CheckCurrent is CheckWritable for a job that deletes files and commits nothing.
func CheckCurrent(ctx context.Context, pointer Pointer, current *meta.Table) error {
	if f, ok := pointer.(*folder); ok {
		return f.checkCurrent(ctx, current)
	}
	return pointer.CheckWritable(ctx, current)
}

// Rebases reports whether the catalog edits the metadata itself, and so may apply a
// change on top of commits that its author has not seen.
func Rebases(pointer Pointer) bool {
	_, isREST := pointer.(*restPointer)
	return isREST
}

var types = map[string]func(context.Context, table.CatalogSettings) (Catalog, error){
	"filesystem": openFilesystem,
	"glue":       openGlue,
	"hive":       openHive,
	"rest":       openREST,
	"sql":        openSQL,
}

// Open connects to a catalog.
func Open(ctx context.Context, settings table.CatalogSettings) (Catalog, error) {
	open, ok := types[settings.Type]
	if !ok {
		return nil, fault.Unsupportedf("Iceberg catalogs of type %q are not supported; the types are %s",
			settings.Type, strings.Join(slices.Sorted(maps.Keys(types)), ", "))
	}
	return open(ctx, settings)
}

// Logger returns the settings' logger, or one that says nothing.
func Logger(settings table.CatalogSettings) *slog.Logger {
	if settings.Log == nil {
		return slog.New(slog.DiscardHandler)
	}
	return settings.Log
}

func noSuchTable(settings table.CatalogSettings, id table.Identifier) error {
	return fault.Usagef("catalog %q has no table %q; `maintd tables` lists those it has", settings.Name, id.String())
}

// metadataDir is the folder that the table's properties ask for.
func metadataDir(t *meta.Table) string {
	return t.Properties.Get("write.metadata.path", store.Join(t.Location, "metadata"))
}

// soleOwner is the result of Identify, given the tables found at a location.
func soleOwner(settings table.CatalogSettings, found []table.Identifier, location string) (table.Identifier, bool, error) {
	switch len(found) {
	case 0:
		return table.Identifier{}, false, nil
	case 1:
		return found[0], true, nil
	default:
		return table.Identifier{}, false, fault.Usagef("tables %q of catalog %q share the folder %s; name one of them", found, settings.Name, location)
	}
}
