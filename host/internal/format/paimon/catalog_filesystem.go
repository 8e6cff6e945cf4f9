package paimon

import (
	"context"
	"errors"
	"path"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// filesystemCatalog keeps each table at <warehouse>/<database>.db/<table>.
type filesystemCatalog struct {
	settings catalogSettings
}

func openFilesystemCatalog(settings catalogSettings) (table.Catalog, error) {
	if settings.Warehouse == "" {
		return nil, fault.Usagef("the filesystem catalog %q needs a warehouse", settings.Name)
	}
	return filesystemCatalog{settings}, nil
}

func (c filesystemCatalog) location(id table.Identifier) string {
	return store.Join(c.settings.Warehouse, id.Database+meta.DatabaseSuffix, id.Table)
}

func (c filesystemCatalog) Tables(ctx context.Context, wanted table.Namespaces) ([]table.Identifier, error) {
	folders, denials, err := c.folders(ctx, wanted)
	if err != nil {
		return nil, err
	}
	isTable, denied := make([]bool, len(folders)), make([]error, len(folders))
	err = parallel.Range(ctx, meta.ParallelReads, len(folders), func(ctx context.Context, i int) (err error) {
		isTable[i], err = meta.HasSchema(ctx, c.settings.Store, c.location(folders[i]))
		if errors.Is(err, store.ErrDenied) {
			denied[i] = err
			return nil
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	var tables []table.Identifier
	for i, id := range folders {
		if denied[i] != nil {
			denials = append(denials, table.Denial{Name: id.String(), Err: denied[i]})
		} else if isTable[i] {
			tables = append(tables, id)
		}
	}
	return tables, table.Partial(denials)
}

// folders lists every folder of the wanted databases that could be a table.
func (c filesystemCatalog) folders(ctx context.Context, wanted table.Namespaces) (folders []table.Identifier, denials []table.Denial, err error) {
	databases, err := store.ListWarehouse(ctx, c.settings.Store, c.settings.Warehouse)
	if err != nil {
		return nil, nil, err
	}
	for _, database := range databases {
		name, isDatabase := strings.CutSuffix(database.Name, meta.DatabaseSuffix)
		if !isDatabase || !database.IsDir || !wanted(name) {
			continue
		}
		children, err := c.settings.Store.List(ctx, store.Join(c.settings.Warehouse, database.Name))
		if errors.Is(err, store.ErrDenied) {
			denials = append(denials, table.Denial{Name: name, Err: err})
		} else if err != nil {
			return nil, nil, err
		}
		for _, child := range children {
			if child.IsDir {
				folders = append(folders, table.Identifier{Database: name, Table: child.Name})
			}
		}
	}
	return folders, denials, nil
}

func (c filesystemCatalog) Load(ctx context.Context, id table.Identifier) (table.Handle, error) {
	if !meta.IsPlainName(id.Database) || !meta.IsPlainName(id.Table) {
		return nil, fault.Usagef("%q is not the name of a Paimon table; write database.table", id.String())
	}
	return openFolder(ctx, c.settings, c.location(id))
}

func (c filesystemCatalog) Identify(ctx context.Context, location string) (table.Identifier, bool, error) {
	folder := store.Canonical(location)
	database, inDatabase := strings.CutSuffix(path.Base(path.Dir(folder)), meta.DatabaseSuffix)
	if !inDatabase || store.Parent(store.Parent(folder)) != strings.TrimSuffix(store.Canonical(c.settings.Warehouse), "/") {
		return table.Identifier{}, false, nil
	}
	id := table.Identifier{Database: database, Table: path.Base(folder)}
	found, err := meta.HasSchema(ctx, c.settings.Store, c.location(id))
	return id, found, err
}

func (filesystemCatalog) Close() error { return nil }
