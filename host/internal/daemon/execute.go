package daemon

import (
	"context"
	"errors"
	"time"

	"maintd/host/internal/api"
	"maintd/host/internal/pace"
	"maintd/host/internal/work"
)

var (
	errCancelled = errors.New("cancelled by a user")
	errStopping  = errors.New("the daemon is stopping")
)

// run is one job. The daemon's lock guards its api.Job and cancel.
type run struct {
	api.Job
	order work.Order
	due   *dueJob // nil if a user asked

	generation *generation
	cancel     context.CancelCauseFunc // nil while queued
}

// outcome is how a job ended.
type outcome struct {
	work.Outcome
	err error
}

func (d *Daemon) execute(ctx context.Context, r *run) {
	defer d.release(r.generation)
	defer r.cancel(nil)
	d.update(r, func(j *api.Job) { j.State, j.Started = api.Running, new(time.Now()) })
	d.record(r)
	d.log.Info("job started", "id", r.ID, "job", r.Job.Job, "table", r.Table, "reason", r.Reason)

	var done outcome
	done.err = guarded(func() error {
		return d.guardJob(d.paced(ctx, r.order.Catalog), r, func(ctx context.Context) error {
			j, err := work.Open(ctx, r.generation.Setup, d.runnerFor(r), r.order)
			if err == nil {
				done.Outcome, err = d.carryOut(ctx, r, j)
			}
			return err
		})
	})
	if done.err != nil && ctx.Err() != nil && !done.Changed && isPlain(done.err) {
		done.err = errors.Join(context.Cause(ctx), done.err)
	}
	d.finish(r, done)
}

func (d *Daemon) paced(ctx context.Context, catalog string) context.Context {
	d.mu.Lock()
	defer d.mu.Unlock()
	if status := d.catalogs[catalog]; status != nil {
		return pace.With(ctx, status.meter)
	}
	return ctx
}

func (d *Daemon) update(r *run, change func(*api.Job)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change(&r.Job)
}

// carryOut hands a job to the cluster, or does it here, with the state to list its outputs in.
func (d *Daemon) carryOut(ctx context.Context, r *run, j *work.Job) (work.Outcome, error) {
	if cluster := r.generation.cluster; cluster != nil {
		return cluster.Run(ctx, j, watcher{d, r})
	}
	j.Journal = checkedJournal{d.history.Journal(r.ID, d.owner, j.Branch()), j.Table.Store()}
	return j.Run(ctx, watcher{d, r})
}

// watcher shows a running job's progress.
type watcher struct {
	daemon *Daemon
	run    *run
}

func (w watcher) Planned(planned work.Planned) {
	w.daemon.update(w.run, func(j *api.Job) { j.Planner, j.Shadow, j.BytesTotal = planned.Planner, planned.Shadow, planned.Bytes })
	w.daemon.record(w.run)
	w.daemon.wake() // what it does not need of bytes_per_hour is free again
}

func (w watcher) Progress(bytes int64) {
	w.daemon.update(w.run, func(j *api.Job) { j.BytesDone += bytes })
}
