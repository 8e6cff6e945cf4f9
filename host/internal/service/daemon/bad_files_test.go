package daemon

import (
	"os"
	"slices"
	"testing"
	"time"

	"maintd/host/internal/service/api"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

// reviewNow ends the wait for the next look at a table's bad files.
func (d *driven) reviewNow(name string) {
	d.mu.Lock()
	w := d.tables["lake.db."+name]
	w.review.next, w.Recheck = time.Time{}, time.Now()
	d.mu.Unlock()
	d.round()
}

func (f *fixture) hasRead(location string) bool {
	return slices.ContainsFunc(f.takeCalls(), func(call storetest.Call) bool {
		return call.Location == location && call.Op != storetest.Stat
	})
}

func TestABadFileIsReadOnceAndBlocksTheTableUntilItIsMended(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("t", 6)
		bad := f.live("t")[2]
		whole := must(os.ReadFile(store.LocalPath(bad)))
		check(os.WriteFile(store.LocalPath(bad), whole[:20], 0o666))
		d := f.start()
		expect(t, "jobs", d.cycle(), "t done")
		expect(t, "the file was read", f.hasRead(bad), true)
		d.stop()

		d = f.start()
		f.add("t", 5)
		expect(t, "jobs after a restart and a commit", d.cycle(), "t done")
		d.reviewNow("t")
		expect(t, "the file was read again", f.hasRead(bad), false)
		expect(t, "files", len(f.live("t")), 2)
		shown := d.shown("t")
		expect(t, "state", shown.State, api.Blocked)
		expectText(t, "why", shown.Why, bad)
		expectText(t, "next step", shown.NextStep, "maintd check lake.db.t --deep")

		check(os.WriteFile(store.LocalPath(bad), whole, 0o666))
		d.reviewNow("t")
		expect(t, "state once it is mended", d.shown("t").State, api.Healthy)
		f.add("t", 5)
		expect(t, "jobs at last", d.cycle(), "t done")
		expect(t, "files at last", len(f.live("t")), 1)
	})
}

func TestABadFileIsForgottenWhenItLeavesTheTable(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("t", 6)
		check(os.Remove(store.LocalPath(f.live("t")[0])))
		d := f.start()
		expect(t, "jobs", d.cycle(), "t done")
		d.reviewNow("t")
		expectText(t, "next step", d.shown("t").NextStep, "--drop-missing")

		must(f.open("t").DropMissing(t.Context(), table.DropOptions{}))
		d.reviewNow("t")
		expect(t, "state", d.shown("t").State, api.Healthy)
	})
}

func TestAGroupThatLacksMemoryIsSetAsideUntilARestart(t *testing.T) {
	f := newFixture(t, "iceberg")
	f.configure(`options.compact.memory-limit = "64KiB"`)
	f.add("t", 6)
	d := f.start()
	expect(t, "jobs", d.cycle(), "t failed")
	d.mu.Lock()
	w := d.tables["lake.db.t"]
	w.setBackoff("compact", backoff{})
	d.mu.Unlock()
	expect(t, "jobs after the wait", d.cycle(), "t nothing_to_do")
	d.round()
	expect(t, "state", d.shown("t").State, api.Blocked)
	expectText(t, "why", d.shown("t").Why, "memory")
	d.stop()

	f.configure()
	expect(t, "jobs with more memory", f.start().cycle(), "t done")
}
