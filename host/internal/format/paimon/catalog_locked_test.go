package paimon

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	hms "github.com/beltran/gohive/hive_metastore"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/client/hive/hivetest"
	"maintd/host/internal/format/client/sqldb"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

// through reopens the table through a catalog, which must know it and no other.
func (f *fixture) through(settings table.CatalogSettings) {
	settings.Store, settings.Warehouse = f.faults, filepath.Join(f.dir, "../..")
	c, want := must(Format.OpenCatalog(f.Context(), settings)), table.Identifier{Database: "db", Table: "t"}
	f.Cleanup(func() { must(0, c.Close()) })
	if ids := must(c.Tables(f.Context(), table.AllNamespaces)); !slices.Equal(ids, []table.Identifier{want}) {
		f.Errorf("the tables are %v", ids)
	}
	if id, found, err := c.Identify(f.Context(), "file://"+f.dir); id != want || !found || err != nil {
		f.Errorf("the folder is %v, %v, %v", id, found, err)
	}
	for _, name := range []string{"other", "../db.db/t", "' OR ''='"} {
		if _, err := c.Load(f.Context(), table.Identifier{Database: "db", Table: name}); fault.ClassOf(err) != fault.Usage {
			f.Errorf("loading %q: %v", name, err)
		}
	}
	f.table = must(c.Load(f.Context(), want)).(*Table)
}

func (f *fixture) throughHive(properties map[string]string) *hivetest.Server {
	server := hivetest.Start(f)
	const formats = "org.apache.paimon.hive.mapred.Paimon"
	server.Put("t", &hms.StorageDescriptor{InputFormat: formats + "InputFormat", OutputFormat: formats + "OutputFormat", Location: "/made/up"},
		map[string]string{"paimon_location": "file:" + f.dir})
	server.Put("other", &hms.StorageDescriptor{Location: f.dir}, nil)
	f.through(table.CatalogSettings{Type: "hive", URI: server.URI, Properties: properties})
	return server
}

func (f *fixture) wantUnsafeOnObjectStores(reason string) {
	remote := newTable(catalogSettings{}, "s3://lake/db.db/t", f.table.Publisher)
	if err := remote.Publisher.CheckSafe(f.Context(), must(remote.OpenBranch(f.Context(), ""))); fault.ClassOf(err) != fault.Unsupported || !strings.Contains(err.Error(), reason) {
		f.Errorf("got %v, want a refusal about %q", err, reason)
	}
}

func TestASQLiteCatalogIsOnlyRead(t *testing.T) {
	f, file := newFixture(t, nil, 1, 2), filepath.Join(t.TempDir(), "catalog.db")
	must(0, os.WriteFile(file, nil, 0o600))
	db := must(sqldb.Open("sqlite:"+file, nil))
	must(db.Change(t.Context(), `CREATE TABLE paimon_tables (catalog_key, database_name, table_name);
		CREATE TABLE paimon_distributed_locks (lock_id, acquired_at, expire_time_seconds);
		INSERT INTO paimon_tables VALUES ('mine', 'db', 't'), ('theirs', 'db', 'other')`))
	must(0, db.Close())
	before := must(os.ReadFile(file))

	settings := table.CatalogSettings{Type: "sql", URI: "jdbc:sqlite:" + file, Warehouse: f.dir}
	if _, err := Format.OpenCatalog(t.Context(), settings); fault.ClassOf(err) != fault.Usage || !strings.Contains(err.Error(), `["mine" "theirs"]`) {
		t.Errorf("under the default key: %v", err)
	}
	settings.Properties = map[string]string{"catalog-key": "mine"}
	f.through(settings)
	must(f.rewrite(2).commit())
	f.wantIDs(1, 2)
	f.wantUnsafeOnObjectStores("SQLite")
	if !slices.Equal(before, must(os.ReadFile(file))) {
		t.Error("the database changed")
	}
}

func TestWritersThatShareNoLockMakeObjectStoresUnsafe(t *testing.T) {
	for key, value := range map[string]string{"lock.enabled": "false", "lock.type": "zookeeper"} {
		f := newFixture(t, nil)
		f.throughHive(map[string]string{key: value})
		f.wantUnsafeOnObjectStores(key)
	}
}

func TestASecondNameHasAnotherLockAndSoMakesObjectStoresUnsafe(t *testing.T) {
	f := newFixture(t, nil)
	server := f.throughHive(nil)
	const formats = "org.apache.paimon.hive.mapred.Paimon"
	for name, location := range map[string]string{"first": "s3://lake/db.db/t", "second": "s3a://lake/db.db/t/"} {
		server.Put(name, &hms.StorageDescriptor{InputFormat: formats + "InputFormat", OutputFormat: formats + "OutputFormat", Location: location}, nil)
	}
	f.wantUnsafeOnObjectStores("each name has a lock of its own")

	alone := openForTest(nil, "s3://lake/db.db/alone")
	must(0, f.table.Publisher.CheckSafe(f.Context(), alone.Main()))
}

func TestUnderTheLockTheFenceStays(t *testing.T) {
	f := newFixture(t, nil, 1, 2)
	server, rival := f.throughHive(nil), f.path("snapshot/.snapshot-3.rival.tmp")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	locks := 0
	f.faults.Before(1, storetest.WriteIfAbsent, "snapshot-3", func(storetest.Call) error {
		locks = server.Locks()
		cancel()
		return os.WriteFile(rival, nil, 0o600)
	})
	p := f.rewrite(2)
	must(p.compaction.Commit(ctx, p.rewritten, table.Origin{}))
	if _, err := os.Stat(rival); locks != 1 || server.Locks() != 0 || !errors.Is(err, os.ErrNotExist) {
		t.Errorf("%d locks while publishing, %d after; the rival's file: %v", locks, server.Locks(), err)
	}
}

func TestACommitThatGetsNoLockLeavesNothing(t *testing.T) {
	f := newFixture(t, nil, 1, 2)
	f.throughHive(map[string]string{"lock-acquire-timeout": "1 ms"})
	held := must(f.table.Publisher.(lockedPublisher).lock(t.Context(), "t"))
	f.rewrite(2).wantRefused(fault.Conflict, "held the lock on db.t")
	must(0, held.Release(t.Context()))
}
