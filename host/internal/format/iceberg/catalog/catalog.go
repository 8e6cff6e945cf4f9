// Package catalog knows which metadata of an Iceberg table is current, and
// replaces it atomically. Each type of catalog is a file of its own.
package catalog

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

func uncertain(cause error) error { return fmt.Errorf("%w: %w", commit.ErrUncertain, cause) }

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
	meta.Catalog
	commit.Catalog
}

// Entry adds to a Pointer the questions whose answers depend on the type of its catalog.
type Entry struct{ Pointer }

// serverPointer is the part that is the same in all catalogs that keep their record outside the folder.
type serverPointer struct{ location string }

func (p serverPointer) Location() string                               { return p.location }
func (serverPointer) MetadataDir(current *meta.Table) string           { return current.MetadataDir() }
func (serverPointer) CheckWritable(context.Context, *meta.Table) error { return nil }
func (serverPointer) Settle(context.Context, *meta.Table) error        { return nil }

// StoreOf returns the store for a table's files. A catalog may hand out
// credentials table by table.
func StoreOf(settings table.CatalogSettings, pointer Pointer) store.Store {
	if own, ok := pointer.(interface{ Store() store.Store }); ok {
		return own.Store()
	}
	return settings.Store
}

// CheckCurrent is CheckWritable for a job that deletes files and commits nothing.
func (e Entry) CheckCurrent(ctx context.Context, current *meta.Table) error {
	if f, ok := e.Pointer.(*folder); ok {
		return f.checkCurrent(ctx, current)
	}
	return e.CheckWritable(ctx, current)
}

// IsDoubtful reports whether a folder's metadata shows by itself that it is a catalog's, or a copy.
func (e Entry) IsDoubtful(current *meta.Table) bool {
	f, ok := e.Pointer.(*folder)
	return ok && (meta.FolderVersion(current.File) < 0 || store.Canonical(current.Location) != store.Canonical(f.location))
}

// Rebases reports whether the catalog edits the metadata itself, and so may apply a
// change on top of commits that its author has not seen.
func (e Entry) Rebases() bool {
	_, isREST := e.Pointer.(*restPointer)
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

// soleOwner is the result of Identify, given the tables found at a location.
func soleOwner(settings table.CatalogSettings, found []table.Identifier, location string) (table.Identifier, bool, error) {
	switch len(found) {
	case 0:
		return table.Identifier{}, false, nil
	case 1:
		return found[0], true, nil
	default:
		return table.Identifier{}, false, fault.Usagef("tables %q of catalog %q share the folder %s; name one of them",
			found, settings.Name, location)
	}
}
