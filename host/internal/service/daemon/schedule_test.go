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

	"maintd/host/internal/job"
	"maintd/host/internal/service/api"
	"maintd/host/internal/store/storetest"
)

func (f *fixture) editSnapshot(name string, id int, edit func(map[string]any)) {
	path := filepath.Join(f.location(name), "snapshot", fmt.Sprint("snapshot-", id))
	decoder := json.NewDecoder(strings.NewReader(string(must(os.ReadFile(path)))))
	decoder.UseNumber()
	var snapshot map[string]any
	check(decoder.Decode(&snapshot))
	edit(snapshot)
	check(os.WriteFile(path, must(json.MarshalIndent(snapshot, "", "  ")), 0o600))
}

func TestTheHighestPriorityGoesFirstAndEveryFourthStartToTheOldest(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("low", 5)
	d := f.start()
	d.round()
	f.add("high", 9)
	f.add("middle", 7)
	d.discover()
	f.add("low", 1) // a new verdict must not cost it its place
	d.round()
	var order []string
	for range 5 { // nothing runs, so all stay due
		order = append(order, d.nextAt(time.Now()))
	}
	expect(t, "order", strings.Join(order, " "), "high high high low high")

	must(d.Trigger(t.Context(), job.Request{Table: "lake.db.middle", Job: "compact"}))
	expect(t, "after a user asked", d.nextAt(time.Now()), "middle")
}

func TestATableHasOneJobAtATime(t *testing.T) {
	f := newFixture(t, "iceberg")
	f.configure(`jobs = ["compact", "analyze"]`)
	f.add("t", 5)
	d := f.start()
	d.round()
	reached, open := f.gate(storetest.Create, ".parquet")
	d.dispatch(t.Context())
	<-reached
	must(d.Trigger(t.Context(), job.Request{Table: "lake.db.t", Job: "compact"}))
	d.dispatch(t.Context())
	status := d.Status()
	expect(t, "running", status.RunningJobs, 1)
	expect(t, "waiting", status.WaitingJobs, 2)
	open()
	d.work()
	expect(t, "jobs", len(must(d.Jobs(t.Context(), api.JobFilter{}))), 3)
	expect(t, "files", len(f.live("t")), 1)
}

func TestAJobWaitsForItsWindow(t *testing.T) {
	f := newFixture(t, "paimon")
	f.configure(`window = "22:00-06:00"`)
	f.add("t", 5)
	d := f.start()
	d.round()
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	expect(t, "at noon", d.nextAt(noon), "")
	expect(t, "at midnight", d.nextAt(noon.Add(12*time.Hour)), "t")
}

func TestBytesPerHourHoldsAcrossTablesAndRestarts(t *testing.T) {
	f := newFixture(t, "paimon")
	f.configure("limits.bytes_per_hour = 100")
	f.add("a", 6)
	f.add("b", 5)
	d := f.start()
	expect(t, "jobs", d.cycle(), "a done")
	expect(t, "files after the least that gains", len(f.live("a")), 5)
	d.stop()

	d = f.start()
	expect(t, "jobs after a restart", d.cycle(), "")
	expect(t, "why", strings.Contains(d.shown("b").Why, "bytes_per_hour"), true)
	expect(t, "a job starts an hour later", d.nextAt(time.Now().Add(time.Hour)) != "", true)
}

func TestRequestsPerSecondSlowsACatalogDown(t *testing.T) {
	f := newFixture(t, "paimon")
	f.configure("catalogs.lake.requests_per_second = 19")
	f.add("t", 1)
	d, started := f.start(), time.Now()
	d.round()
	requests := len(f.takeCalls())
	if took := time.Since(started); requests < 5 || took < time.Duration(requests-1)*time.Second/20 {
		t.Errorf("%d requests took only %v", requests, took)
	}
}

func TestRunWorksOffABacklogInSeveralCommits(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("t", 12)
		size := must(os.Stat(strings.TrimPrefix(f.live("t")[0], "file:"))).Size()
		f.configure(fmt.Sprint("max_job_bytes = ", 4*size+size/2), "options.binpack.min-input-files = 2")
		expect(t, "a dry run's jobs", len(f.start().RunOnce(t.Context(), true).Jobs), 0)
		expect(t, "snapshots after it", f.snapshots("t"), 1)

		round := f.start().RunOnce(t.Context(), false)
		for _, j := range round.Jobs {
			if j.State != api.Done || j.BytesTotal > 4*size+size/2 {
				t.Errorf("%+v", j)
			}
		}
		expect(t, "several jobs", len(round.Jobs) >= 4, true)
		expect(t, "files", len(f.live("t")), 1)
	})
}

func TestRunEndsBesideAWriterThatOutrunsIt(t *testing.T) {
	f := newFixture(t, "paimon")
	f.configure("max_job_bytes = 1")
	f.add("t", 5)
	f.before(storetest.Create, ".parquet", func() error {
		if f.rows["t"] < 40 {
			f.add("t", 2)
		}
		return nil
	})
	expect(t, "jobs", len(f.start().RunOnce(t.Context(), false).Jobs), 6)
}

func TestAFailingTableBacksOffAndHoldsUpNoOther(t *testing.T) {
	f := newFixture(t, "iceberg")
	f.add("bad", 9)
	f.add("good", 5)
	f.before(storetest.Create, "/bad/", func() error { return storetest.ErrInjected })
	d := f.start()
	expect(t, "jobs", d.cycle(), "bad failed, good done")
	expect(t, "jobs of the next round", d.cycle(), "")
	retryNow := func() {
		w := d.tables["lake.db.bad"]
		w.setBackoff("compact", backoff{Failures: w.Backoffs["compact"].Failures})
	}
	retryNow()
	started := time.Now()
	expect(t, "jobs once the wait is over", d.cycle(), "bad failed")
	shown := d.shown("bad")
	if shown.State != api.Failing || shown.FailuresInARow != 2 || !strings.Contains(shown.Why, "injected") || shown.RetryAt.Sub(started) < 2*time.Minute {
		t.Errorf("%+v", shown)
	}

	f.before(storetest.Any, "", nil)
	retryNow()
	expect(t, "jobs once it is mended", d.cycle(), "bad done")
	expect(t, "failures", d.shown("bad").FailuresInARow, 0)
}

func TestATableThatCannotBeReadIsLeftAloneForAWhile(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("bad", 5)
	f.add("good", 5)
	f.before(storetest.Read, "/bad/snapshot/", func() error { return storetest.ErrInjected })
	d := f.start()
	expect(t, "jobs", d.cycle(), "good done")
	d.round()
	expect(t, "failed checks", d.Status().Totals.FailedChecks, 1)
	expect(t, "state", d.shown("bad").State, api.Failing)
}

func TestTheDaemonStandsBackFromARivalCompactor(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("t", 5)
	d := f.start()
	expect(t, "jobs", d.cycle(), "t done")
	f.editSnapshot("t", 2, func(s map[string]any) { s["commitUser"] = "flink" })
	f.add("t", 5)
	expect(t, "jobs beside the rival", d.cycle(), "t nothing_to_do")
	expect(t, "jobs of the next round", d.cycle(), "")
	expect(t, "snapshots", f.snapshots("t"), 3)
	if shown := d.shown("t"); shown.State != api.Held || !strings.Contains(shown.Why, "commit user flink") {
		t.Errorf("%+v", shown)
	}
	expect(t, "later", d.nextAt(time.Now().Add(rivalPause)), "t")
}

func TestAPauseSurvivesARestart(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("a", 5)
	f.add("b", 5)
	d := f.start()
	must(d.Pause(t.Context(), "lake.db.a"))
	d.stop()
	d = f.start()
	expect(t, "jobs", d.cycle(), "b done")
	expect(t, "state", d.shown("a").State, api.Paused)
	must(d.Resume(t.Context(), "*"))
	expect(t, "jobs after resuming", d.work(), "a done")
}

func TestOfTwoDaemonsOnOneTableOneLosesAndCleansUp(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("t", 5)
		reached, open := f.gate(storetest.Create, ".parquet")
		var both sync.WaitGroup
		results := make([]string, 2)
		for i := range results {
			d := f.start()
			d.settle(t.Context())
			both.Go(func() { results[i] = d.cycle() })
			<-reached
		}
		open()
		both.Wait()
		expect(t, "jobs", min(results[0], results[1])+", "+max(results[0], results[1]), "t conflict, t done")
		expect(t, "files", len(f.live("t")), 1)
		expect(t, "files on disk", len(must(filepath.Glob(f.location("t")+"/*/*.parquet"))), 6)
	})
}
