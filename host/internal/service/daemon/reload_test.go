package daemon

import (
	"context"
	"os"
	"syscall"
	"testing"

	"maintd/host/internal/job"
	"maintd/host/internal/service/api"
	"maintd/host/internal/store/storetest"
)

// serve runs the daemon by itself. Its interval is long, so only a reload starts a round.
func (d *driven) serve(t *testing.T) (hangUp, drain func()) {
	ctx, cancel := context.WithCancelCause(t.Context())
	hangups, ended := make(chan os.Signal, 1), make(chan struct{})
	go func() {
		defer close(ended)
		d.Serve(ctx, hangups)
	}()
	drain = func() {
		cancel(ErrDrain)
		<-ended
	}
	t.Cleanup(drain)
	return func() { hangups <- syscall.SIGHUP }, drain
}

func TestARunningJobFinishesOnItsOwnGenerationWhichIsThenClosed(t *testing.T) {
	f := newFixture(t, "iceberg")
	f.configure(`options.threshold.quiet-for = "0s"`)
	f.add("t", 5)
	d := f.start()
	first := d.current
	hangUp, drain := d.serve(t)
	t.Cleanup(func() { expect(t, "users of the old generation", first.users.Load(), 0) })
	defer drain()
	eventually(t, "the first job ends", func() bool { return d.Status().Totals.FilesAdded == 1 })
	reached, open := f.gate(storetest.Create, ".parquet")
	defer open()
	f.add("t", 5)
	j := must(d.Trigger(t.Context(), job.Request{Table: "lake.db.t", Job: "compact"}))
	<-reached

	f.configure("nonsense = 1")
	hangUp()
	eventually(t, "the broken file is reported", func() bool { return d.Status().ReloadError != nil })
	f.configure("enabled = false")
	eventually(t, "the changed file is loaded", func() bool { return len(d.Tables()) == 0 })
	expect(t, "the error", d.Status().ReloadError, nil)
	open()
	drain()
	expect(t, "the job", must(d.Job(t.Context(), j.ID)).State, api.Done)
	expect(t, "files", len(f.live("t")), 1)
}

func TestATableThatHangsDoesNotBlockAReload(t *testing.T) {
	f := newFixture(t, "paimon")
	f.configure("jobs = []")
	f.add("hung", 5)
	f.add("t", 5)
	d := f.start()
	hangUp, _ := d.serve(t)
	eventually(t, "the first round ends", func() bool { return d.Status().Catalogs[0].LastRound != nil })
	reached, _ := f.gate(storetest.Any, "/hung/snapshot")
	hangUp()
	<-reached
	f.configure(`options.threshold.quiet-for = "0s"`)
	eventually(t, "the new rule is followed", func() bool { return d.Status().Totals.FilesAdded == 1 })
	expect(t, "files", len(f.live("t")), 1)
}
