package daemon

import (
	"context"
	"testing"
	"time"

	"maintd/host/internal/table"
)

func TestACommitGetsANewTableLookedAtBeforeTheNextRound(t *testing.T) {
	f := newFixture(t, "paimon")
	f.add("old", 1)
	d := f.start()
	ctx, cancel := context.WithCancel(t.Context())
	stopped := make(chan struct{})
	go func() { d.rounds.repeat(ctx); close(stopped) }()
	defer func() { cancel(); <-stopped }()
	eventually(t, "the first round ended", func() bool { return d.Status().Catalogs[0].LastRound != nil })

	f.add("new", 6)
	d.Committed("lake", table.Identifier{Database: "db", Table: "new"})
	eventually(t, "the table was due", func() bool { return d.Status().WaitingJobs == 1 })
	expect(t, "jobs", d.work(), "new done")

	began, before := time.Now(), d.Status().Totals.PolicyCalls
	for range 30 {
		f.add("old", 1)
		d.Committed("lake", table.Identifier{Database: "db", Table: "old"})
	}
	eventually(t, "the last commit was seen", func() bool { return *d.shown("old").Files == 31 })
	if calls, most := d.Status().Totals.PolicyCalls-before, int64(time.Since(began)/commitPause)+2; calls > most {
		t.Errorf("30 commits caused %d calls of the policy, want at most %d", calls, most)
	}
}

func TestACommitToATableThatNoRuleMatchesIsIgnored(t *testing.T) {
	f := newFixture(t, "paimon")
	f.configure("enabled = false")
	f.add("t", 6)
	d := f.start()
	d.Committed("lake", table.Identifier{Database: "db", Table: "t"})
	d.Committed("other", table.Identifier{Database: "db", Table: "t"})
	expect(t, "tables to check", len(d.rounds.takeCommitted(t.Context())), 0)
}
