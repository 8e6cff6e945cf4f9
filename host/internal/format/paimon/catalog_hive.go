package paimon

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/client/hive"
	"maintd/host/internal/format/client/tablelock"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// hiveCatalog is Java's HiveCatalog: the metastore knows each table's folder, and holds its lock.
type hiveCatalog struct {
	settings catalogSettings
	client   *hive.Client
	locks    lockOptions
	names    atomic.Pointer[folderNames]
}

func openHiveCatalog(settings catalogSettings) (table.Catalog, error) {
	locks, err := readLockOptions(settings.Properties, "hive")
	if err != nil {
		return nil, err
	}
	client, err := hive.New(settings.URI, settings.Properties, settings.Log)
	if err != nil {
		return nil, err
	}
	return &hiveCatalog{settings: settings, client: client, locks: locks}, nil
}

func (c *hiveCatalog) Close() error { return c.client.Close() }

// locationParameter has the folder of a table or a partition under location-in-properties.
const locationParameter = "paimon_location"

// hiveLocation returns a table's folder, or "" unless it is a Paimon table.
func hiveLocation(t *hive.Table) string {
	if t == nil || t.Sd == nil || t.Sd.InputFormat != "org.apache.paimon.hive.mapred.PaimonInputFormat" ||
		t.Sd.OutputFormat != "org.apache.paimon.hive.mapred.PaimonOutputFormat" {
		return ""
	}
	// With location-in-properties, the descriptor's location is one that the metastore made up.
	return cmp.Or(t.Parameters[locationParameter], t.Sd.Location)
}

func (c *hiveCatalog) list(ctx context.Context, wanted table.Namespaces, keep func(location string) bool) ([]table.Identifier, error) {
	var ids []table.Identifier
	err := c.client.EachTable(ctx, wanted, func(t *hive.Table) {
		if location := hiveLocation(t); location != "" && keep(location) {
			ids = append(ids, table.Identifier{Database: t.DbName, Table: t.TableName})
		}
	})
	return ids, err
}

func (c *hiveCatalog) Tables(ctx context.Context, wanted table.Namespaces) ([]table.Identifier, error) {
	return c.list(ctx, wanted, func(string) bool { return true })
}

func (c *hiveCatalog) Identify(ctx context.Context, location string) (table.Identifier, bool, error) {
	folder := store.Canonical(location)
	found, err := c.list(ctx, table.AllNamespaces, func(other string) bool { return store.Canonical(other) == folder })
	if len(found) > 1 {
		err = fault.Usagef("tables %q of catalog %q share the folder %s; name the one that its writers use",
			found, c.settings.Name, location)
	}
	if err != nil || len(found) == 0 {
		return table.Identifier{}, false, err
	}
	return found[0], true, nil
}

func (c *hiveCatalog) Load(ctx context.Context, id table.Identifier) (table.Handle, error) {
	record, err := c.client.Table(ctx, id.Database, id.Table)
	if err != nil {
		return nil, err
	}
	location := hiveLocation(record)
	if location == "" {
		return nil, notInCatalog(c.settings, id)
	}
	// The metastore finds a name in any case, but may not lock it so.
	id = table.Identifier{Database: record.DbName, Table: record.TableName}
	settings := c.settings
	settings.metastore = hivePartitions{client: c.client, id: id, location: location}
	return c.locks.openTable(ctx, settings, id, location, lockedPublisher{
		lock: func(ctx context.Context, objects ...string) (tablelock.Held, error) {
			return c.client.Lock(ctx, c.locks.timeout, id.Database, objects...)
		},
		refuseSecondName: c.refuseSecondName,
	})
}

// folderNamesLifetime keeps a daemon from listing the metastore for each commit.
const folderNamesLifetime = 10 * time.Minute

// folderNames has the names that a metastore gives each folder.
type folderNames struct {
	at       time.Time
	byFolder map[string][]table.Identifier
}

// refuseSecondName refuses a folder that the metastore has under two names. Its lock goes
// by the name, so ours would not hold back a writer that uses the other.
func (c *hiveCatalog) refuseSecondName(ctx context.Context, location string) error {
	known := c.names.Load()
	if known == nil || time.Since(known.at) > folderNamesLifetime {
		known = &folderNames{at: time.Now(), byFolder: map[string][]table.Identifier{}}
		_, err := table.Denials(c.client.EachTable(ctx, table.AllNamespaces, func(t *hive.Table) {
			if location := hiveLocation(t); location != "" {
				folder := store.Canonical(location)
				known.byFolder[folder] = append(known.byFolder[folder], table.Identifier{Database: t.DbName, Table: t.TableName})
			}
		}))
		if err != nil {
			return err
		}
		c.names.Store(known)
	}
	if names := known.byFolder[store.Canonical(location)]; len(names) > 1 {
		return fault.Unsupportedf("the metastore has %s as %q, and each name has a lock of its own, so a writer could overwrite our commit; "+
			"keep one name, and take the others out of the metastore without their files", location, names)
	}
	return nil
}
