package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

const maxNamespaceDepth = 16

// filesystem is Java's HadoopCatalog: a folder for each level of a namespace,
// and one for each table.
type filesystem struct{ settings table.CatalogSettings }

func openFilesystem(_ context.Context, settings table.CatalogSettings) (Catalog, error) {
	if settings.Warehouse == "" {
		return nil, fault.Usagef("catalog %q needs a warehouse", settings.Name)
	}
	return filesystem{settings}, nil
}

func (filesystem) Close() error { return nil }

func (c filesystem) Tables(ctx context.Context, wanted table.Namespaces) ([]table.Identifier, error) {
	entries, err := store.ListWarehouse(ctx, c.settings.Store, c.settings.Warehouse)
	if err != nil {
		return nil, err
	}
	w := warehouseWalk{settings: c.settings, wanted: wanted}
	if err := w.children(ctx, nil, entries); err != nil {
		return nil, err
	}
	return w.tables, table.Partial(w.denials)
}

// warehouseWalk is one search for tables. Only a look inside tells a table's folder from a namespace's.
type warehouseWalk struct {
	settings table.CatalogSettings
	wanted   table.Namespaces
	tables   []table.Identifier
	denials  []table.Denial
}

func (w *warehouseWalk) children(ctx context.Context, parent []string, entries []store.Entry) error {
	for _, entry := range entries {
		if !entry.IsDir || strings.HasPrefix(entry.Name, ".") {
			continue
		}
		levels := append(slices.Clone(parent), entry.Name)
		err := w.visit(ctx, levels)
		if errors.Is(err, store.ErrDenied) {
			w.denials = append(w.denials, table.Denial{Name: strings.Join(levels, "."), Err: err})
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (w *warehouseWalk) visit(ctx context.Context, levels []string) error {
	dir := store.Join(w.settings.Warehouse, levels...)
	if len(levels) > 1 {
		if isTable, err := IsTable(ctx, w.settings.Store, dir); err != nil {
			return err
		} else if isTable {
			w.tables = append(w.tables, identifier(levels))
			return nil
		}
	}
	if !w.wanted(strings.Join(levels, ".")) {
		return nil
	}
	if len(levels) > maxNamespaceDepth {
		return fmt.Errorf("%s lies more than %d folders below the warehouse; check the catalog's warehouse", dir, maxNamespaceDepth)
	}
	entries, err := w.settings.Store.List(ctx, dir)
	if err != nil {
		return err
	}
	return w.children(ctx, levels, entries)
}

func identifier(levels []string) table.Identifier {
	last := len(levels) - 1
	return table.Identifier{Database: strings.Join(levels[:last], "."), Table: levels[last]}
}

func (c filesystem) Open(ctx context.Context, id table.Identifier) (Pointer, error) {
	for _, levels := range [][]string{append(strings.Split(id.Database, "."), id.Table), {id.Database, id.Table}} {
		if slices.ContainsFunc(levels, func(s string) bool { return s == "" || s == "." || s == ".." || strings.Contains(s, "/") }) {
			break
		}
		location := store.Join(c.settings.Warehouse, levels...)
		if isTable, err := IsTable(ctx, c.settings.Store, location); err != nil {
			return nil, err
		} else if isTable {
			f := newFolder(c.settings, location)
			f.isInWarehouse = true
			return f, nil
		}
	}
	return nil, noSuchTable(c.settings, id)
}

func (c filesystem) Identify(ctx context.Context, location string) (table.Identifier, bool, error) {
	below, ok := strings.CutPrefix(store.Canonical(location), store.Canonical(c.settings.Warehouse)+"/")
	if !ok || !strings.Contains(below, "/") {
		return table.Identifier{}, false, nil
	}
	isTable, err := IsTable(ctx, c.settings.Store, location)
	return identifier(strings.Split(below, "/")), isTable, err
}
