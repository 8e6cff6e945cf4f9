package paimon

import (
	"context"
	"path"
	"strings"

	"maintd/host/internal/fault"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

const databaseSuffix = ".db"

// filesystemCatalog keeps each table at <warehouse>/<database>.db/<table>.
type filesystemCatalog struct {
	settings table.CatalogSettings
}

func openFilesystemCatalog(settings table.CatalogSettings) (table.Catalog, error) {
	if settings.Warehouse == "" {
		return nil, fault.Usagef("the filesystem catalog %q needs a warehouse", settings.Name)
	}
	return filesystemCatalog{settings}, nil
}

func (c filesystemCatalog) location(id table.Identifier) string {
	return store.Join(c.settings.Warehouse, id.Database+databaseSuffix, id.Table)
}

func (c filesystemCatalog) Tables(ctx context.Context) ([]table.Identifier, error) {
	folders, err := c.folders(ctx)
	if err != nil {
		return nil, err
	}
	isTable := make([]bool, len(folders))
	err = inParallel(ctx, len(folders), func(ctx context.Context, i int) (err error) {
		isTable[i], err = Format.Recognizes(ctx, c.settings.Store, c.location(folders[i]))
		return err
	})
	if err != nil {
		return nil, err
	}
	var tables []table.Identifier
	for i, id := range folders {
		if isTable[i] {
			tables = append(tables, id)
		}
	}
	return tables, nil
}

// folders lists every folder that could be a table.
func (c filesystemCatalog) folders(ctx context.Context) ([]table.Identifier, error) {
	databases, err := c.settings.Store.List(ctx, c.settings.Warehouse)
	if err != nil {
		return nil, err
	}
	var folders []table.Identifier
	for _, database := range databases {
		name, isDatabase := strings.CutSuffix(database.Name, databaseSuffix)
		if !isDatabase || !database.IsDir {
			continue
		}
		children, err := c.settings.Store.List(ctx, store.Join(c.settings.Warehouse, database.Name))
		if err != nil {
			return nil, err
		}
		for _, child := range children {
			if child.IsDir {
				folders = append(folders, table.Identifier{Database: name, Table: child.Name})
			}
		}
	}
	return folders, nil
}

func (c filesystemCatalog) Load(ctx context.Context, id table.Identifier) (table.Table, error) {
	if !isPlainName(id.Database) || !isPlainName(id.Table) {
		return nil, fault.Usagef("%q is not the name of a Paimon table; write database.table", id.String())
	}
	return Format.OpenFolder(ctx, c.settings, c.location(id))
}

func (c filesystemCatalog) Identify(ctx context.Context, location string) (table.Identifier, bool, error) {
	folder := store.Canonical(location)
	database, inDatabase := strings.CutSuffix(path.Base(path.Dir(folder)), databaseSuffix)
	if !inDatabase || store.Parent(store.Parent(folder)) != strings.TrimSuffix(store.Canonical(c.settings.Warehouse), "/") {
		return table.Identifier{}, false, nil
	}
	id := table.Identifier{Database: database, Table: path.Base(folder)}
	found, err := Format.Recognizes(ctx, c.settings.Store, c.location(id))
	return id, found, err
}

func (filesystemCatalog) Close() error { return nil }

// isPlainName reports whether name is one element of a path.
func isPlainName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/\x00")
}
