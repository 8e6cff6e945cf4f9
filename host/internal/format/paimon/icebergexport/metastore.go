package icebergexport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/client/hive"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
)

const pointerKey = "metadata_location"

// metastore has the Iceberg tables that Paimon's writers register for the export, one in each database.
// We only move their pointers. The writers create the tables, and keep their columns up to date.
type metastore struct {
	client    *hive.Client
	databases []string
	table     string
}

func openMetastore(b *meta.Branch, options tableschema.Options) (*metastore, error) {
	client, err := hive.New(meta.IcebergMetastoreURI(options), options, b.Log)
	if err != nil {
		return nil, fault.Unsupportedf("the table's metadata.iceberg.uri cannot be used: %w", err)
	}
	// Catalogs name a table's folder after it.
	database := strings.TrimSuffix(path.Base(store.Parent(b.Location())), meta.DatabaseSuffix)
	return &metastore{
		client:    client,
		databases: strings.Split(cmp.Or(options.Text("metadata.iceberg.database", ""), database), ";"),
		table:     cmp.Or(options.Text("metadata.iceberg.table", ""), path.Base(b.Location())),
	}, nil
}

// eachTable visits the tables with the version that each points at. It fails if one of them is not the export's:
// the writers may then use another name, whose pointer would be left at a version that we delete.
func (m *metastore) eachTable(ctx context.Context, dir string, visit func(*hive.Table, int64) error) error {
	for _, database := range m.databases {
		database = strings.TrimSpace(database)
		record, err := m.client.Table(ctx, database, m.table)
		if err != nil {
			return err
		}
		var pointer string
		if record != nil {
			pointer = record.Parameters[pointerKey]
		}
		version, isVersion := parseVersionName(path.Base(pointer))
		if !isVersion || store.Canonical(store.Parent(pointer)) != store.Canonical(dir) {
			return fault.Unsupportedf("the Hive Metastore has no table %s.%s that points into %s; commit once with a "+
				"Paimon writer, which registers it, or name it with "+
				"metadata.iceberg.database and metadata.iceberg.table",
				database, m.table, dir)
		}
		if err := visit(record, version); err != nil {
			return fmt.Errorf("updating %s.%s in the Hive Metastore: %w", database, m.table, err)
		}
	}
	return nil
}

// isAt reports whether all tables point at a version.
func (m *metastore) isAt(ctx context.Context, dir string, wanted int64) (bool, error) {
	isThere := true
	err := m.eachTable(ctx, dir, func(_ *hive.Table, version int64) error {
		isThere = isThere && version == wanted
		return nil
	})
	return isThere, err
}

// pointAt swaps each pointer only if it is still the one that mayLeave has judged.
func (m *metastore) pointAt(ctx context.Context, dir string, wanted int64, mayLeave func(int64) (bool, error),
) (err error) {
	for range publishAttempts {
		err = m.eachTable(ctx, dir, func(record *hive.Table, version int64) error {
			if moves, err := mayLeave(version); !moves {
				return err
			}
			previous := record.Parameters[pointerKey]
			record.Parameters[pointerKey] = store.Join(store.Parent(previous), versionName(wanted))
			record.Parameters["previous_metadata_location"] = previous
			return m.client.Alter(ctx, record, pointerKey, previous)
		})
		if !errors.Is(err, hive.ErrModified) {
			break
		}
	}
	return err
}
