package iceberg

import (
	"context"
	"path/filepath"
	"slices"
	"testing"

	hms "github.com/beltran/gohive/hive_metastore"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/client/hive/hivetest"
	"maintd/host/internal/format/iceberg/catalog"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

const alterTable = "alter_table_with_environment_context"

// registerInHive moves the table into a metastore. The fixture's appender goes on writing vN files.
func (f *fixture) registerInHive() *hivetest.Server {
	server := hivetest.Start(f)
	f.pointHiveAt(server, f.metadata().File)
	server.Put("view", nil, map[string]string{"table_type": "ICEBERG-VIEW", "metadata_location": "/v"})
	c := must(f.openCatalog(table.CatalogSettings{Type: "hive", URI: server.URI}))
	if ids := must(c.Tables(f.Context(), table.AllNamespaces)); !slices.Equal(ids, []table.Identifier{sampleID}) {
		f.Errorf("the tables are %v", ids)
	}
	f.handle = must(c.Load(f.Context(), sampleID)).(table.Table)
	f.appender.(appender).table.wrapPointer(func(p catalog.Pointer) catalog.Pointer { return heedless{p} })
	return server
}

// heedless is the pointer of a writer that does not ask who else keeps the table.
type heedless struct{ catalog.Pointer }

func (heedless) CheckWritable(context.Context, *meta.Table) error { return nil }

func (f *fixture) pointHiveAt(server *hivetest.Server, file string) {
	server.Put("t", &hms.StorageDescriptor{Location: f.dir}, map[string]string{"table_type": "ICEBERG", "metadata_location": file, "team": "ours"})
}

func TestAHiveCommitLandsOnceWhateverGoesWrong(t *testing.T) {
	for name, c := range map[string]struct {
		method string
		fault  func(*fixture, *hivetest.Server) hivetest.Fault
		files  int
	}{
		"a lost reply": {alterTable, func(*fixture, *hivetest.Server) hivetest.Fault { return hivetest.LoseReply }, 3},
		"a lock that expires before the change": {"heartbeat", func(_ *fixture, s *hivetest.Server) hivetest.Fault {
			return func(run func()) bool { s.ExpireLocks(); run(); return true }
		}, 3},
		"a lock that expires during the change": {alterTable, func(_ *fixture, s *hivetest.Server) hivetest.Fault {
			return func(run func()) bool { s.ExpireLocks(); run(); return true }
		}, 3},
		"a writer that had the lock first":  {"lock", appendFirst, 4},
		"a writer that does not take locks": {alterTable, appendFirst, 4},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil)
			server := f.registerInHive()
			server.Once(c.method, c.fault(f, server))
			f.check(f.commit(f.prepare()))
			f.expect(c.files)
			written := must(filepath.Glob(filepath.Join(f.dir, "metadata", "0*.metadata.json")))
			if parameters := server.Parameters("t"); !slices.Equal(written, []string{parameters["metadata_location"]}) || parameters["team"] != "ours" || server.Locks() != 0 {
				t.Errorf("files %v, parameters %v, %d locks", written, parameters, server.Locks())
			}
		})
	}
}

func appendFirst(f *fixture, server *hivetest.Server) hivetest.Fault {
	return func(run func()) bool {
		f.append("c")
		f.pointHiveAt(server, filepath.Join(f.dir, "metadata", "v4.metadata.json"))
		run()
		return true
	}
}

func TestAHiveServerThatTripsOverOurOwnChangeCostsNoFile(t *testing.T) {
	f := newFixture(t, nil)
	server := f.registerInHive()
	server.Once(alterTable, func(run func()) bool {
		f.pointHiveAt(server, must(filepath.Glob(filepath.Join(f.dir, "metadata", "0*.metadata.json")))[0])
		run()
		return true
	})
	f.check(f.commit(f.prepare()))
	f.expect(3)
}

func TestATableThatTheMetastoreCallsEncryptedIsRefused(t *testing.T) {
	f := newFixture(t, nil)
	server := f.registerInHive()
	parameters := server.Parameters("t")
	parameters["encryption.key-id"] = "k"
	server.Put("t", nil, parameters)
	err := f.commit(f.prepare())
	f.refused(err, fault.Unsupported, "encryption.key-id")
}
