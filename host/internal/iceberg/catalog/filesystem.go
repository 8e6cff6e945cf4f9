package catalog

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"maintd/host/internal/fault"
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

func (c filesystem) Tables(ctx context.Context) ([]table.Identifier, error) {
	return c.walk(ctx, nil)
}

func (c filesystem) walk(ctx context.Context, levels []string) ([]table.Identifier, error) {
	dir := store.Join(c.settings.Warehouse, levels...)
	if len(levels) > 1 {
		if isTable, err := IsTable(ctx, c.settings.Store, dir); err != nil {
			return nil, err
		} else if isTable {
			return []table.Identifier{identifier(levels)}, nil
		}
	}
	if len(levels) > maxNamespaceDepth {
		return nil, fmt.Errorf("%s lies more than %d folders below the warehouse; check the catalog's warehouse", dir, maxNamespaceDepth)
	}
	entries, err := c.settings.Store.List(ctx, dir)
	if err != nil {
		return nil, err
	}
	var ids []table.Identifier
	for _, entry := range entries {
		if entry.IsDir && !strings.HasPrefix(entry.Name, ".") {
			below, err := c.walk(ctx, append(slices.Clone(levels), entry.Name))
			if err != nil {
				return nil, err
			}
			ids = append(ids, below...)
		}
	}
	return ids, nil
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
			return OpenFolder(c.settings, location), nil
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
