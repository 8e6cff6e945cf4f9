package daemon

import (
	"fmt"
	"testing"

	"maintd/host/internal/store/storetest"
)

func TestTheBudgetWaitsForTheFirstRoundAndGoesToTheBestTable(t *testing.T) {
	f := newFixture(t, "iceberg")
	f.configure("limits.bytes_per_hour = 1")
	for i := range 5 {
		f.add(fmt.Sprint("t", i), 6)
	}
	f.add("best", 12)
	d := f.start()
	reached, open := f.gate(storetest.Any, "best/metadata/snap-")
	d.rounds.start(d.ctx)
	<-reached
	eventually(t, "the other tables are due", func() bool { return d.Status().WaitingJobs == 5 })
	expect(t, "jobs while the best table is being looked at", d.work(), "")
	open()
	d.rounds.unfinished.Wait()
	expect(t, "jobs after the round", d.work(), "best done")
}

func TestADryRunSpendsTheBudgetAsARealOneWould(t *testing.T) {
	f := newFixture(t, "paimon")
	f.configure("limits.bytes_per_hour = 1")
	f.add("good", 6)
	f.add("best", 12)
	dry := f.start().RunOnce(t.Context(), true)
	if len(dry.Due) != 2 || dry.Due[0].Table != "lake.db.best" || dry.Due[0].Plan == nil || dry.Due[1].Held == nil {
		t.Fatalf("got %+v, want a plan for best, and good held", dry.Due)
	}
	expectText(t, "why good is held", *dry.Due[1].Held, "bytes_per_hour")
	expect(t, "jobs of a real round", f.start().cycle(), "best done")
}
