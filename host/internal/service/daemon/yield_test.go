package daemon

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"maintd/host/internal/service/api"
	"maintd/host/internal/store/storetest"
)

func (f *fixture) serving() *driven {
	d := f.start()
	d.waitsForQuiet = true
	return d
}

func (f *fixture) setPaimonOptions(name string, options map[string]string) {
	location := filepath.Join(f.location(name), "schema", "schema-0")
	var schema map[string]any
	check(json.Unmarshal(must(os.ReadFile(location)), &schema))
	for key, value := range options {
		schema["options"].(map[string]any)[key] = value
	}
	check(os.WriteFile(location, must(json.Marshal(schema)), 0o600))
}

// branchPaimon makes a branch at the table's head, as create_branch does from a tag.
func (f *fixture) branchPaimon(name string) (dir string) {
	dir = filepath.Join(f.location(name), "branch", "branch-audit")
	for _, file := range []string{"schema/schema-0", fmt.Sprint("snapshot/snapshot-", f.snapshots(name))} {
		check(os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o700))
		check(os.WriteFile(filepath.Join(dir, file), must(os.ReadFile(filepath.Join(f.location(name), file))), 0o600))
	}
	return dir
}

func TestServeWaitsForQuietAndRunDoesNot(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("t", 6)
		d := f.serving()
		expect(t, "jobs of serve", d.cycle(), "")
		expect(t, "state", d.shown("t").State, api.Held)
		expectText(t, "why", d.shown("t").Why, "quiet for 15 minutes")
		d.stop()
		expect(t, "jobs of run", f.start().cycle(), "t done")
	})
}

func TestServeCompactsOnceTheTableIsQuiet(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.configure(`options.threshold.quiet-for = "300ms"`)
		f.add("t", 6)
		d := f.serving()
		eventually(t, "the table is compacted", func() bool { return d.cycle() == "t done" })
	})
}

func TestALongRunOfAppendsIsCompactedAtOnce(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		d := f.serving()
		var first int
		for commit := 1; commit <= 30 && first == 0; commit++ {
			f.add("t", 1)
			if d.discover(); d.work() == "t done" {
				first = commit
			}
		}
		expect(t, "the commit after which it is compacted", first, 20)
	})
}

func TestANewBranchHoldsTheTableUntilItIsDropped(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("t", 6)
	branch := f.branchPaimon("t")
	d := f.start()
	expect(t, "jobs", d.cycle(), "")
	expectText(t, "why", d.shown("t").Why, `branch "audit" can still be fast-forwarded`)
	check(os.RemoveAll(branch))
	expect(t, "jobs without the branch", d.cycle(), "t done")
}

func TestABranchThatAppearsDuringTheRewriteStopsTheCommit(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("t", 6)
	d := f.start()
	branch := sync.OnceFunc(func() { f.branchPaimon("t") })
	f.before(storetest.Any, ".parquet", func() error { branch(); return nil })
	expect(t, "jobs", d.cycle(), "t conflict")
	expect(t, "snapshots", f.snapshots("t"), 1)
	var stored int
	check(filepath.WalkDir(f.location("t"), func(path string, _ os.DirEntry, err error) error {
		if strings.HasSuffix(path, ".parquet") {
			stored++
		}
		return err
	}))
	expect(t, "data files on disk", stored, 6)
}

func TestALaterCompactionReadsOnlyNewSnapshotsToFindARival(t *testing.T) {
	f := newFixture(t, "paimon")
	f.configure(`options.threshold.quiet-for = "1ms"`, `jobs = ["compact"]`)
	d := f.serving()
	compactAfterAWrite := func(want string) {
		f.add("t", 5)
		d.rounds.discovered = time.Time{}
		eventually(t, "the job ends as "+want, func() bool { return d.cycle() == "t "+want })
	}
	compactAfterAWrite("done")
	compactAfterAWrite("done")
	f.takeCalls()
	compactAfterAWrite("done")
	for _, call := range f.takeCalls() {
		if strings.HasSuffix(call.Location, "/snapshot-1") {
			t.Errorf("the first snapshot was read again: %v", call)
		}
	}

	f.editSnapshot("t", 6, func(s map[string]any) { s["commitUser"] = "flink" })
	compactAfterAWrite("nothing_to_do")
	expectText(t, "why", d.shown("t").Why, "commit user flink")
}

func TestARivalIsFoundAfterAReloadHasEndedTheWaitForQuiet(t *testing.T) {
	f := newFixture(t, "paimon")
	f.configure(`options.threshold.quiet-for = "1ms"`, `jobs = ["compact"]`)
	f.add("t", 5)
	d := f.serving()
	eventually(t, "the table is compacted", func() bool { return d.cycle() == "t done" })

	f.configure(`options.threshold.quiet-for = "0s"`, `jobs = ["compact"]`)
	d.reload()
	f.add("t", 5)
	expect(t, "jobs after the reload", d.cycle(), "t done")

	f.editSnapshot("t", 4, func(s map[string]any) { s["commitUser"] = "flink" })
	f.add("t", 5)
	expect(t, "jobs beside a rival", d.cycle(), "t nothing_to_do")
	expectText(t, "why", d.shown("t").Why, "commit user flink")
}
