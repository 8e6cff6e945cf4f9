package daemon

import (
	"context"
	"testing"

	"maintd/host/internal/base/stall"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/store/storetest"
)

var otherCatalog = []string{`catalogs.pond.format = "paimon"`, `catalogs.pond.warehouse = "."`}

// runningAtOnce returns how many jobs start on three due tables of one catalog.
func runningAtOnce(f *fixture, prepare func(*driven)) int {
	for _, name := range []string{"a", "b", "c"} {
		f.add(name, 5)
	}
	d := f.start()
	d.round()
	prepare(d)
	_, open := f.gate(storetest.Create, ".parquet")
	d.dispatch(f.Context())
	running := d.Status().RunningJobs
	open()
	d.work()
	for _, name := range []string{"a", "b", "c"} {
		if files := len(f.live(name)); files != 1 {
			f.Errorf("%s has %d files, want 1", name, files)
		}
	}
	return running
}

func TestACatalogByItselfTakesEverySlot(t *testing.T) {
	expect(t, "running", runningAtOnce(newFixture(t, "paimon"), func(*driven) {}), 2)
}

func TestACatalogLeavesASlotToTheOthers(t *testing.T) {
	f := newFixture(t, "paimon")
	f.configure(otherCatalog...)
	expect(t, "running", runningAtOnce(f, func(*driven) {}), 1)
}

func TestAfterAStallACatalogRunsOneTaskAtATime(t *testing.T) {
	f := newFixture(t, "paimon")
	f.configure(otherCatalog...)
	running := runningAtOnce(f, func(d *driven) {
		d.current.Config.Limits.Threads = 4
		stalled := &run{generation: d.current, definition: compact.Job, catalog: "lake"}
		_ = d.guardJob(t.Context(), stalled, func(context.Context) error { return stall.ErrGaveUp })
		expect(t, "its threads", d.executorFor(stalled).Threads, 1)
		other := &run{generation: d.current, catalog: "pond"}
		expect(t, "another catalog's threads", d.executorFor(other).Threads, 2)
	})
	expect(t, "running", running, 1)
}
