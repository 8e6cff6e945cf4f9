package job_test

import (
	"database/sql"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/service/catalogs"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

func (f *fixture) newestMetadata() string {
	return slices.Max(must(filepath.Glob(filepath.Join(f.dir, "metadata", "v?.metadata.json"))))
}

// throughCatalog has the jobs find an Iceberg table by name, and returns a function that
// gives the name to another table.
func (f *fixture) throughCatalog() (giveNameTo func(metadata string)) {
	ctx, file := f.t.Context(), filepath.Join(f.t.TempDir(), "catalog.db")
	db := must(sql.Open("sqlite", file))
	must(db.ExecContext(ctx, `CREATE TABLE iceberg_tables (catalog_name, table_namespace, table_name, metadata_location, previous_metadata_location);
		INSERT INTO iceberg_tables VALUES ('lake', 'db', 't', ?, NULL)`, f.newestMetadata()))
	c := must(catalogs.Formats()["iceberg"].OpenCatalog(ctx, table.CatalogSettings{
		Name: "lake", Type: "sql", URI: "sqlite:" + file, Store: f.faults, Log: slog.New(slog.DiscardHandler),
	}))
	f.t.Cleanup(func() { _, _ = c.Close(), db.Close() })
	f.target.Table = must(c.Load(ctx, table.Identifier{Database: "db", Table: "t"}))
	return func(metadata string) {
		must(db.ExecContext(ctx, `UPDATE iceberg_tables SET metadata_location = ?`, metadata))
	}
}

func TestTablesThatSwapNamesDuringOrphansKeepTheirFiles(t *testing.T) {
	f, other := newFixture(t, "iceberg"), newFixture(t, "iceberg")
	f.add("a", 2, tiny)
	other.add("a", 1, tiny)
	files, giveNameTo := f.filesOnDisk(), f.throughCatalog()
	f.backdate(files...)
	f.faults.Before(1, storetest.List, "/data", func(storetest.Call) error {
		giveNameTo(other.newestMetadata())
		return nil
	})
	_, err := f.sweepOrphans()
	f.expectPresent(true, files...)
	f.failsWith(err, fault.Conflict, "another table")
}

func TestARunIsNotFinishedByTheNextTableOfItsNameAndFolder(t *testing.T) {
	f := newFixture(t, "iceberg")
	empty := must(os.ReadFile(f.newestMetadata()))
	f.churn()
	giveNameTo := f.throughCatalog()
	f.faults.FailAt(1, storetest.Write, ".metadata.json")
	if _, err := f.expireToOne("trash-grace", "0"); err == nil || len(f.trashRuns()) != 1 {
		t.Fatalf("got %v and %+v; want a run that never committed", err, f.trashRuns())
	}

	// The table is renamed, which leaves it in its folder, and another is created.
	files, next := f.tableFiles(), filepath.Join(f.dir, "metadata", "00000-11111111-1111-1111-1111-111111111111.metadata.json")
	empty = regexp.MustCompile(`("table-uuid":\s*")[^"]+`).ReplaceAll(empty, []byte("${1}22222222-2222-2222-2222-222222222222"))
	f.ok(os.WriteFile(next, empty, 0o666))
	giveNameTo(next)
	for range 2 {
		must(f.expireToOne())
	}
	f.expectPresent(true, files...)
	if runs := f.trashRuns(); len(runs) != 1 || runs[0].State != "unfinished" {
		t.Errorf("got %+v; want the run left to its own table", runs)
	}
}
