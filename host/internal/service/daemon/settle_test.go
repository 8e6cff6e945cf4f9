package daemon

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/service/api"
	"maintd/host/internal/store/storetest"
)

// crash leaves the state as a process does that died with these outputs listed.
func (f *fixture) crash(began time.Time, outputs ...string) {
	d := f.start()
	id := d.history.AddJob(f.Context(), api.Job{Table: "lake.db.t", State: api.Running, Queued: began}, d.owner, 0)
	for _, output := range outputs {
		d.history.Journal(id, d.owner, "").Creating(f.Context(), output)
	}
	// A second link keeps the very file, which a clean end removes.
	lock := must(filepath.Glob(f.stateDir() + "/owner-*"))[0]
	check(os.Link(lock, lock+".kept"))
	d.stop()
	check(os.Rename(lock+".kept", lock))
}

func (f *fixture) stray() string {
	path := filepath.Join(f.location("t"), "stray.parquet")
	check(os.WriteFile(path, nil, 0o600))
	return path
}

func exists(path string) bool {
	_, err := os.Stat(strings.TrimPrefix(path, "file:"))
	return err == nil
}

func TestSettlingRemovesListedOutputs(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("t", 2)
		output := f.stray()
		f.crash(time.Now(), output)
		f.before(storetest.Read, "", func() error { return storetest.ErrInjected })
		d := f.start()
		d.settle(t.Context())
		expect(t, "state", must(d.Job(t.Context(), 1)).State, api.Interrupted)
		expect(t, "the output stays while the table cannot be read", exists(output), true)

		f.before(storetest.Any, "", nil)
		f.start().settle(t.Context())
		expect(t, "the output stays after that", exists(output), false)
		expect(t, "files", len(f.live("t")), 2)
	})
}

func TestSettlingKeepsCommittedFilesThatAreStillListed(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("t", 5)
		began, d := time.Now(), f.start()
		expect(t, "jobs", d.cycle(), "t done")
		committed := f.live("t")[0]
		f.add("t", 5)
		expect(t, "jobs", d.cycle(), "t done")
		d.stop()
		for _, output := range []string{committed, f.live("t")[0]} {
			changelog := f.stray()
			f.crash(began, output, changelog)
			f.start().settle(t.Context())
			expect(t, "the file and its sibling stay", exists(output) && exists(changelog), true)
		}
	})
}

func TestSettlingKeepsAllIfTheHistoryDoesNotReachBackToTheJob(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("t", 1)
	output := f.stray()
	f.crash(time.Now().Add(-time.Hour), output)
	f.start().settle(t.Context())
	expect(t, "the output stays", exists(output), true)
}

func TestAJobWhoseOutputHasGoneDoesNotCommit(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("t", 5)
	f.before(storetest.Stat, ".parquet", func() error {
		calls := f.takeCalls()
		return os.Remove(calls[len(calls)-1].Location)
	})
	expect(t, "jobs", f.start().cycle(), "t failed")
	expect(t, "files", len(f.live("t")), 5)
}

func TestLosingTheStateCostsOnlyARescan(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("t", 5)
		d := f.start()
		f.before(storetest.WriterClose, ".parquet", func() error { return os.RemoveAll(f.stateDir()) })
		expect(t, "a job that loses it midway", d.cycle(), "t done")
		d.stop()

		check(os.RemoveAll(f.stateDir()))
		check(os.WriteFile(f.stateDir(), nil, 0o600))
		f.before(storetest.Any, "", nil)
		f.add("t", 5)
		d = f.start()
		expect(t, "a job with no state at all", d.cycle(), "t done")
		expect(t, "its record", must(d.Job(t.Context(), 1)).FilesRemoved, 6)
		expect(t, "files", len(f.live("t")), 1)
	})
}
