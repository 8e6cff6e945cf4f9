package daemon

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
)

// databaseDir is the folder of a database in the fixture's warehouse.
func (f *fixture) databaseDir(name string) string {
	return filepath.Join(f.dir, "lake", name+map[string]string{"paimon": ".db"}[f.format])
}

// forbidListing denies the listing of one folder, and not of those in it.
func (f *fixture) forbidListing(dir string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = func(call storetest.Call) error {
		if call.Op == storetest.List && call.Location == dir {
			return store.ErrDenied
		}
		return nil
	}
}

func TestANamespaceThatMayNotBeListedIsSkipped(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("t", 5)
		check(os.MkdirAll(f.databaseDir("closed"), 0o700))
		f.forbidListing(f.databaseDir("closed"))
		d := f.start()
		expect(t, "jobs", d.cycle(), "t done")
		expect(t, "the catalog fails", d.Status().Catalogs[0].Error != nil, false)
		expect(t, "skipped", strings.Join(d.Status().Catalogs[0].SkippedNamespaces, " "), "closed")

		f.forbidListing(f.databaseDir("db"))
		d.discover()
		expect(t, "tables that were known before the denial", len(d.Tables()), 1)
	})
}

func TestATableThatARuleNamesIsFoundWithoutAListing(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.configure("[[rules]]", `tables = ["lake.db.named", "lake.db.absent"]`)
		f.add("named", 5)
		f.add("unnamed", 5)
		f.forbidListing(f.databaseDir("db"))
		d := f.start()
		expect(t, "jobs", d.cycle(), "named done")
		expect(t, "tables", len(d.Tables()), 1)
	})
}

func TestANamespaceThatNoRuleCanMatchIsNotListed(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.configure("[[rules]]", `tables = "lake.other.*"`, "enabled = false")
		f.add("t", 1)
		check(os.MkdirAll(f.databaseDir("other"), 0o700))
		d := f.start()
		d.round()
		expect(t, "tables", len(d.Tables()), 1)
		for _, call := range f.takeCalls() {
			expect(t, "a call to "+call.Location, strings.HasPrefix(call.Location, f.databaseDir("other")), false)
		}
	})
}

func TestACatalogWithoutItsWarehouseFails(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		round := f.start().RunOnce(t.Context(), false)
		if len(round.Failures) != 1 || !strings.Contains(round.Failures[0].Error, "does not exist") {
			t.Fatalf("the failures are %v, want one that says that the warehouse does not exist", round.Failures)
		}
	})
}

func TestAnEmptyWarehouseIsHealthy(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		check(os.Mkdir(filepath.Join(f.dir, "lake"), 0o700))
		expect(t, "failures", len(f.start().RunOnce(t.Context(), false).Failures), 0)
	})
}
