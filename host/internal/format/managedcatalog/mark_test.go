package managedcatalog

import (
	"os"
	"path/filepath"
	"testing"

	"maintd/host/internal/format/paimon/meta"
)

func (f *fixture) markOf(folder string) meta.CatalogMark {
	f.Helper()
	mark, err := meta.ReadCatalogMark(f.Context(), f.files, folder)
	f.same(err, nil)
	return mark
}

func TestAFolderIsMarkedWhileTheCatalogHasItsTable(t *testing.T) {
	f := newFixture(t, "table")
	f.same(f.markOf(f.table.Path), meta.CatalogMark{Version: 1, Catalog: "own", TableID: f.table.ID})

	f.want(200, "DELETE "+tPath, "")
	f.same(f.markOf(f.table.Path).Released, true)

	f.register(200, "again", f.table.Path)
	f.same(f.markOf(f.table.Path), meta.CatalogMark{Version: 1, Catalog: "own", TableID: f.describe("again").ID})

	f.want(200, "DELETE "+dbPath, "")
	f.same(f.markOf(f.table.Path).Released, true)

	f.want(200, "POST /databases", `{"name": "db"}`)
	f.put(meta.CatalogMarkName, `{"version": 1, "catalog": "another"}`)
	f.register(400, "theirs", f.table.Path)
}

func TestAnUpgradeMarksRegisteredFoldersAndKeepsTheirPendingSteps(t *testing.T) {
	for _, pending := range []string{"", `[{"do":"write","name":"late","text":"x"}]`} {
		t.Run("", func(t *testing.T) {
			f := newFixture(t, "table")
			f.history("a")
			f.want(200, "DELETE "+tPath, "")
			f.register(200, "t", f.table.Path)
			f.same(os.Remove(filepath.Join(f.table.Path, meta.CatalogMarkName)), nil)
			old := f.db.reader(f.Context())
			f.same(old.exec(`DELETE FROM maintd_catalog WHERE version > 1`), nil)
			f.same(old.exec(`UPDATE maintd_tables SET pending = ?`, pending), nil)

			upgraded := f.another()

			f.same(f.markOf(f.table.Path).Released, false)
			f.same(upgraded.head("t").UUID, "a")
			if pending != "" {
				f.same(f.file("late"), "x")
			}
		})
	}
}
