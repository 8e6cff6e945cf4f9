package iceberg

import (
	"database/sql"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

var sampleID = table.Identifier{Database: "db", Table: "t"}

func (f *fixture) openCatalog(settings table.CatalogSettings) (table.Catalog, error) {
	settings.Store = f.faulty
	c, err := Format.OpenCatalog(f.Context(), settings)
	if err == nil {
		f.Cleanup(func() { f.check(c.Close()) })
	}
	return c, err
}

// register moves the table into a SQL catalog of the older schema version.
func (f *fixture) register() (*sql.DB, table.CatalogSettings) {
	file := filepath.Join(f.TempDir(), "the catalog.db")
	db := must(sql.Open("sqlite", file))
	f.Cleanup(func() { f.check(db.Close()) })
	must(db.ExecContext(f.Context(), `CREATE TABLE iceberg_tables (catalog_name, table_namespace, table_name, metadata_location, previous_metadata_location);
		INSERT INTO iceberg_tables VALUES ('lake', 'db', 't', ?, NULL)`, f.metadata().File))
	settings := table.CatalogSettings{Name: "lake", Type: "sql", URI: "sqlite:" + file}
	f.handle = must(must(f.openCatalog(settings)).Load(f.Context(), sampleID)).(table.Table)
	return db, settings
}

func TestCatalogsListLoadAndIdentify(t *testing.T) {
	f := newFixture(t, nil)
	db, settings := f.register()
	must(db.ExecContext(t.Context(), `ALTER TABLE iceberg_tables ADD COLUMN iceberg_type;
		INSERT INTO iceberg_tables VALUES ('lake', 'db', 'view', '/v', NULL, 'VIEW'), ('other', 'db', 'u', '/u', NULL, 'TABLE')`))
	for _, settings := range []table.CatalogSettings{settings, {Name: "lake", Type: "filesystem", Warehouse: filepath.Join(f.dir, "../..")}} {
		c := must(f.openCatalog(settings))
		if ids := must(c.Tables(t.Context(), table.AllNamespaces)); !slices.Equal(ids, []table.Identifier{sampleID}) {
			t.Errorf("%s lists %v", settings.Type, ids)
		}
		for location, want := range map[string]bool{"file://" + f.dir + "/": true, f.dir + "x": false, filepath.Dir(f.dir): false} {
			if id, ok, err := c.Identify(t.Context(), location); err != nil || ok != want || ok && id != sampleID {
				t.Errorf("%s identifies %s as %v, %v, %v", settings.Type, location, id, ok, err)
			}
		}
		for _, name := range []string{"view", "../db/t", "' OR ''='"} {
			_, err := c.Load(t.Context(), table.Identifier{Database: "db", Table: name})
			f.refused(err, fault.Usage, "has no table")
		}
	}
}

func TestASQLCatalogIsNeverCreated(t *testing.T) {
	f := newFixture(t, nil)
	file := filepath.Join(t.TempDir(), "new.db")
	settings := table.CatalogSettings{Name: "lake", Type: "sql", URI: "jdbc:sqlite:" + file}
	_, err := f.openCatalog(settings)
	f.refused(err, fault.Usage, "there is no SQLite database")
	f.check(os.WriteFile(file, nil, 0o600))
	_, err = f.openCatalog(settings)
	f.refused(err, fault.Failed, "iceberg_tables")
	if size := must(os.Stat(file)).Size(); size != 0 {
		t.Errorf("the database has %d bytes", size)
	}
}

func TestBadCatalogSettingsAreNamed(t *testing.T) {
	f := newFixture(t, nil)
	_, settings := f.register()
	settings.Name = "mine"
	_, err := f.openCatalog(settings)
	f.refused(err, fault.Usage, `only under ["lake"]`)
	_, err = f.openCatalog(table.CatalogSettings{Type: "nessie"})
	f.refused(err, fault.Unsupported, `"nessie"`)
	_, err = f.openCatalog(table.CatalogSettings{Type: "sql", URI: "postgres://u:se cret@127.0.0.1:port/db"})
	f.refused(err, fault.Usage, "uri")
	if strings.Contains(err.Error(), "cret") {
		t.Errorf("the password shows: %v", err)
	}
}

func TestASQLCommitSwapsOnlyTheMetadataThatItRead(t *testing.T) {
	f := newFixture(t, nil)
	db, _ := f.register()
	p, rival := f.prepare(), filepath.Join(f.dir, "metadata", "v4.metadata.json")
	f.faulty.Before(1, storetest.Write, ".metadata.json", func(storetest.Call) error {
		f.append("c")
		_, err := db.ExecContext(t.Context(), "UPDATE iceberg_tables SET metadata_location = ?", rival)
		return err
	})
	f.check(f.commit(p))
	f.expect(4)
	var previous string
	f.check(db.QueryRowContext(t.Context(), "SELECT previous_metadata_location FROM iceberg_tables").Scan(&previous))
	if ours := must(filepath.Glob(f.dir + "/metadata/00000-*")); previous != rival || len(ours) != 1 {
		t.Errorf("the previous metadata is %s, and ours are %v", previous, ours)
	}
}

func TestOneFaultInASQLCommitEitherCommitsOnceOrLeavesNothing(t *testing.T) {
	sweep(t, func(t *testing.T) *fixture {
		f := newFixture(t, nil)
		f.register()
		return f
	})
}

func TestAFolderIsReadPastAStaleOrMissingHint(t *testing.T) {
	f := newFixture(t, map[string]string{"write.metadata.compression-codec": "gzip"})
	hint := filepath.Join(f.dir, "metadata", "version-hint.text")
	for _, content := range []string{"1\n", "99", "junk"} {
		f.check(os.WriteFile(hint, []byte(content), 0o600))
		f.expect(4)
	}
	f.check(os.Remove(hint))
	f.refused(f.commit(f.prepare()), fault.Unsupported, "version-hint.text")
}

func TestAFolderThatACatalogTookOverIsNotWritten(t *testing.T) {
	f := newFixture(t, nil)
	byFolder := f.handle
	f.register()
	f.check(f.commit(f.prepare()))
	later := time.Now().Add(time.Second)
	f.check(os.Chtimes(f.metadata().File, later, later))
	f.handle = byFolder
	f.refused(f.commit(f.prepare()), fault.Unsupported, "taken the table over")
}

func TestAGapInTheVersionsStopsACommit(t *testing.T) {
	f := newFixture(t, nil)
	f.check(os.WriteFile(filepath.Join(f.dir, "metadata", "v9.metadata.json"), f.metadata().Stored, 0o600))
	f.refused(f.commit(f.prepare()), fault.Failed, "v9.metadata.json")
}
