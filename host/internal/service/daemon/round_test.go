package daemon

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/job"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/service/api"
	"maintd/host/internal/store/storetest"
)

func isManifest(call storetest.Call) bool {
	name := filepath.Base(call.Location)
	return strings.HasPrefix(name, "manifest-") || strings.HasSuffix(name, ".avro")
}

func isManifestList(call storetest.Call) bool {
	name := filepath.Base(call.Location)
	return strings.HasPrefix(name, "manifest-list-") || strings.HasPrefix(name, "snap-")
}

func TestAnUnchangedTableCostsTwoSmallRequestsAndNoPolicyCall(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("t", 1)
		f.add("t", 1)
		d := f.start()
		d.round()
		before := d.Status()
		f.takeCalls()
		d.round()
		after, calls := d.Status(), f.takeCalls()
		requests := after.Catalogs[0].Requests - before.Catalogs[0].Requests
		if requests < 1 || requests > 2 || int(requests) != len(calls) || slices.ContainsFunc(calls, func(c storetest.Call) bool {
			return isManifest(c) || c.Op == storetest.List
		}) {
			t.Errorf("%d requests: %v", requests, calls)
		}
		expect(t, "policy calls", after.Totals.PolicyCalls, 1)

		d.stop()
		d = f.start()
		d.round()
		expect(t, "policy calls after a restart", d.Status().Totals.PolicyCalls, 0)
		expect(t, "a manifest was read after a restart", slices.ContainsFunc(f.takeCalls(), isManifest), false)
		expect(t, "files", *d.shown("t").Files, 2)
	})
}

func TestAChangedTableCostsItsNewManifestsOnly(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		for range 3 {
			f.add("t", 1)
		}
		d := f.start()
		d.round()
		old := f.takeCalls()
		f.add("t", 1)
		d.round()
		read := slices.DeleteFunc(f.takeCalls(), func(c storetest.Call) bool { return !isManifest(c) || isManifestList(c) })
		if len(read) != 1 || slices.Contains(old, read[0]) {
			t.Errorf("it read %v", read)
		}
		expect(t, "files", *d.shown("t").Files, 4)
		expect(t, "policy calls", d.Status().Totals.PolicyCalls, 2)
	})
}

func TestAPolicyIsWokenOnceWhenItsTimeHasCome(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("t", 1)
	d := f.start()
	d.round()
	for i, wake := range []time.Duration{time.Hour, -time.Second} {
		d.tables["lake.db.t"].Wake = time.Now().Add(wake)
		d.round()
		d.round()
		expect(t, "policy calls", int(d.Status().Totals.PolicyCalls), i+1)
	}
}

func TestNewTablesAreFoundAndDroppedOnesForgotten(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.configure("[[rules]]", `tables = "lake.db.off"`, "enabled = false")
		f.add("old", 5)
		d := f.start()
		d.round()
		check(os.RemoveAll(f.location("old")))
		f.add("new", 5)
		f.add("off", 5)
		d.discover()
		expect(t, "jobs", d.work(), "new done")
		expect(t, "tables", len(d.Tables()), 1)

		f.before(storetest.List, "", func() error { return storetest.ErrInjected })
		d.discover()
		expect(t, "tables after a failed listing", len(d.Tables()), 1)
		expect(t, "the failure shows", d.Status().Catalogs[0].Error != nil, true)
	})
}

func TestThePolicyWaitsForTheThresholdThatTheRuleGivesThePlanner(t *testing.T) {
	f := newFixture(t, "iceberg")
	f.configure("options.binpack.min-input-files = 31")
	f.add("t", 30)
	d := f.start()
	expect(t, "below it", d.cycle()+d.cycle(), "")
	expect(t, "policy calls", d.Status().Totals.PolicyCalls, 1)
	f.add("t", 1)
	expect(t, "at it", d.cycle(), "t done")
}

func TestTheDaemonNeverCommitsJustToSeedTotals(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("t", 1)
	f.editSnapshot("t", 1, func(s map[string]any) {
		delete(s, "numFiles")
		delete(s, "totalFileSizeInBytes")
	})
	d := f.start()
	expect(t, "jobs", d.cycle(), "")
	w := d.tables["lake.db.t"]
	w.due, d.withDueJobs[w] = []*dueJob{{Verdict: api.Verdict{Job: "compact-manifests", Due: true}, definition: compact.ManifestsJob, policy: &job.PluginRef{}}}, true
	expect(t, "a policy's job", d.work(), "t nothing_to_do")
	expect(t, "snapshots", f.snapshots("t"), 1)

	must(d.Trigger(t.Context(), job.Request{Table: "lake.db.t", Job: "compact-manifests"}))
	expect(t, "a user's job", d.work(), "t done")
}

func TestThePolicyGoesByTheTargetSizeThatTheRuleGivesThePlanner(t *testing.T) {
	f := newFixture(t, "iceberg")
	f.add("t", 5)
	for option, want := range map[string]api.TableState{"binpack": api.Healthy, "sizetiered": api.Due} {
		f.configure("options."+option+".target-file-size-bytes = 102400", "options.threshold.small-file-ratio = 0.001")
		d := f.start()
		d.round()
		expect(t, "with a small target for "+option, d.shown("t").State, want)
	}
}
