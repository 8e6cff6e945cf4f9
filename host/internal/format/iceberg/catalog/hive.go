package catalog

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/client/hive"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

const hiveMetadataKey = "metadata_location"

// hiveCatalog is Java's HiveCatalog: a table's record in the metastore names its metadata file.
type hiveCatalog struct {
	settings    table.CatalogSettings
	client      *hive.Client
	lockTimeout time.Duration
	// maxParameter limits the length of the parameters that only inform. 0 leaves them out.
	maxParameter int
	// locks is the default for tables without engine.hive.lock-enabled.
	locks bool
}

func openHive(_ context.Context, settings table.CatalogSettings) (Catalog, error) {
	property := func(key string) string { return cmp.Or(settings.Properties[key], settings.Properties["hadoop."+key]) }
	number := func(key, fallback string) (int, error) {
		n, err := strconv.ParseInt(cmp.Or(property(key), fallback), 10, 32)
		if err != nil || n < 0 {
			return 0, fault.Usagef("%s is %q; give a whole number", key, property(key))
		}
		return int(n), nil
	}
	timeout, timeoutErr := number("iceberg.hive.lock-timeout-ms", "180000")
	maxParameter, sizeErr := number("iceberg.hive.table-property-max-size", "32672")
	client, err := hive.New(settings.URI, settings.Properties, Logger(settings))
	if err := cmp.Or(err, timeoutErr, sizeErr); err != nil {
		return nil, err
	}
	return &hiveCatalog{
		settings: settings, client: client, lockTimeout: time.Duration(timeout) * time.Millisecond, maxParameter: maxParameter,
		locks: !strings.EqualFold(property("iceberg.engine.hive.lock-enabled"), "false"),
	}, nil
}

func (c *hiveCatalog) Close() error { return c.client.Close() }

func isIcebergInHive(t *hive.Table) bool {
	return t != nil && strings.EqualFold(t.Parameters["table_type"], "iceberg") && t.Parameters[hiveMetadataKey] != ""
}

func (c *hiveCatalog) list(ctx context.Context, wanted table.Namespaces, keep func(*hive.Table) bool) ([]table.Identifier, error) {
	var ids []table.Identifier
	err := c.client.EachTable(ctx, wanted, func(t *hive.Table) {
		if isIcebergInHive(t) && keep(t) {
			ids = append(ids, table.Identifier{Database: t.DbName, Table: t.TableName})
		}
	})
	return ids, err
}

func (c *hiveCatalog) Tables(ctx context.Context, wanted table.Namespaces) ([]table.Identifier, error) {
	return c.list(ctx, wanted, func(*hive.Table) bool { return true })
}

func (c *hiveCatalog) Identify(ctx context.Context, location string) (table.Identifier, bool, error) {
	location = store.Canonical(location)
	found, err := c.list(ctx, table.AllNamespaces, func(t *hive.Table) bool {
		return t.Sd != nil && store.Canonical(t.Sd.Location) == location
	})
	if err != nil {
		return table.Identifier{}, false, err
	}
	return soleOwner(c.settings, found, location)
}

func (c *hiveCatalog) record(ctx context.Context, id table.Identifier) (*hive.Table, error) {
	t, err := c.client.Table(ctx, id.Database, id.Table)
	if err == nil && !isIcebergInHive(t) {
		return nil, noSuchTable(c.settings, id)
	}
	return t, err
}

func (c *hiveCatalog) Open(ctx context.Context, id table.Identifier) (Pointer, error) {
	record, err := c.record(ctx, id)
	if err != nil {
		return nil, err
	}
	current, err := meta.Read(ctx, c.settings.Store, record.Parameters[hiveMetadataKey])
	if err != nil {
		return nil, err
	}
	// The metastore finds a name in any case, but may not lock it so.
	id = table.Identifier{Database: record.DbName, Table: record.TableName}
	return &hivePointer{serverPointer: serverPointer{current.Location}, catalog: c, id: id}, nil
}

type hivePointer struct {
	serverPointer
	catalog *hiveCatalog
	id      table.Identifier
}

func (p *hivePointer) currentFile(ctx context.Context) (string, error) {
	record, err := p.catalog.record(ctx, p.id)
	if err != nil {
		return "", err
	}
	return record.Parameters[hiveMetadataKey], nil
}

func (p *hivePointer) Load(ctx context.Context) (*meta.Table, error) {
	file, err := p.currentFile(ctx)
	if err != nil {
		return nil, err
	}
	return meta.Read(ctx, p.catalog.settings.Store, file)
}

func (p *hivePointer) CheckWritable(ctx context.Context, _ *meta.Table) error {
	record, err := p.catalog.record(ctx, p.id)
	if err != nil {
		return err
	}
	// The metastore's word counts here, and it keeps a hash of such a table's metadata.
	if _, encrypted := record.Parameters["encryption.key-id"]; encrypted {
		return fault.Unsupportedf("encrypted tables are not supported, and the metastore gives %s an encryption.key-id", p.id)
	}
	return nil
}
