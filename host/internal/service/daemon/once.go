package daemon

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"maintd/host/internal/job"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/service/api"
)

// Round is what one round did, or would do.
type Round struct {
	Tables int `json:"tables"`
	// Due is in the order of priority.
	Due []DueJob `json:"due"`
	// Jobs is empty in a dry run.
	Jobs []api.Job `json:"jobs"`
	// Failures are the catalogs and tables that could not be looked at or planned.
	Failures []Failure `json:"failures"`
}

// DueJob is a job that a policy wants.
type DueJob struct {
	Table    string  `json:"table"`
	Job      string  `json:"job"`
	Priority float64 `json:"priority"`
	Reason   string  `json:"reason"`
	// Held says what keeps it from starting.
	Held *string `json:"held"`
	// Plan is set for a compaction in a dry run.
	Plan *compact.Plan `json:"plan,omitempty"`
	// Preview is the result of the job's own dry run, with its lists of files cut short.
	Preview json.RawMessage `json:"preview,omitempty"`
}

// Failure is a catalog or a table, and what went wrong.
type Failure struct {
	Name  string `json:"name"`
	Error string `json:"error"`
}

// RunOnce looks at every table and runs each job that is due, once; a backlog
// that max_job_bytes cuts up is worked off. A dry run only plans.
func (d *Daemon) RunOnce(ctx context.Context, dry bool) *Round {
	if !dry {
		d.settle(ctx)
	}
	g := d.acquire()
	defer d.release(g)
	var catalogs sync.WaitGroup
	for _, name := range g.Catalogs.Names() {
		catalogs.Go(func() {
			r := d.newRounds(g, name)
			r.dryRun = dry
			r.start(ctx)
			r.unfinished.Wait()
		})
	}
	catalogs.Wait()

	d.refreshPauses()
	round, runs := d.summarize()
	defer d.noteUnreadablePauses(round)
	if dry {
		for i, r := range runs {
			err := d.guardLook(ctx, g, r.Table, func(ctx context.Context) error { return d.preview(ctx, g, r, &round.Due[i]) })
			if err != nil {
				round.Failures = append(round.Failures, Failure{r.Table, err.Error()})
			}
		}
		return round
	}
	d.ended = func(j api.Job) { round.Jobs = append(round.Jobs, j) }
	for d.dispatch(ctx) && ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-d.changed:
		}
	}
	d.drain(context.Cause(ctx))
	return round
}

// noteUnreadablePauses fails a round that could not tell which tables it may work on.
func (d *Daemon) noteUnreadablePauses(round *Round) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.pauses.unreadable; err != nil {
		round.Failures = append(round.Failures, Failure{"state_dir", "every table counts as paused: " + err.Error()})
	}
}

func (d *Daemon) summarize() (*Round, []*run) {
	d.mu.Lock()
	defer d.mu.Unlock()
	round := &Round{Tables: len(d.tables), Due: []DueJob{}, Jobs: []api.Job{}, Failures: []Failure{}}
	for _, name := range slices.Sorted(maps.Keys(d.catalogs)) {
		if err := d.catalogs[name].err; err != nil {
			round.Failures = append(round.Failures, Failure{name, err.Error()})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.tables)) {
		if s, failed := d.tables[name].Backoffs[checking]; failed {
			round.Failures = append(round.Failures, Failure{name, s.Why})
		}
	}
	var runs []*run
	now := time.Now()
	for _, c := range slices.SortedFunc(slices.Values(d.candidates()), byPriority) {
		due := DueJob{Table: c.table.name, Job: c.Job, Priority: c.Priority, Reason: c.Reason}
		if why := d.holdReason(c, now); why != "" {
			due.Held = &why
		}
		round.Due, runs = append(round.Due, due), append(runs, d.runFor(c, now))
	}
	return round, runs
}

// preview adds the result of a due job's dry run, if the job has one.
func (d *Daemon) preview(ctx context.Context, g *generation, r *run, due *DueJob) error {
	dryRun, hasDryRun := r.definition.Options.Find(job.DryRunOption)
	if !hasDryRun || dryRun.Local || due.Held != nil || ctx.Err() != nil {
		return nil
	}
	ctx = d.paced(ctx, r.catalog)
	r.request.Flags[dryRun.Flag] = "true"
	prepared, err := g.prepare(ctx, g.executor, r)
	if err != nil {
		return err
	}
	result, err := prepared.Execute(ctx)
	if plan, ok := result.(*compact.Plan); ok {
		due.Plan = plan.Detached()
	} else if rival := prepared.Outcome.Rival; rival != "" {
		due.Held = &rival
	} else {
		due.Preview = abridged(prepared.OutcomeOf(result).Result, func(key string) bool { return key == "files" })
	}
	return err
}
