package daemon

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"maintd/host/internal/base/option"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/service/api"
)

// oldestFirstTurn gives every n-th start to the job that has waited longest, so
// that no priority, on whatever scale, can starve another.
const oldestFirstTurn = 4

// schedule is the jobs that wait and those that run. The daemon's lock guards it.
type schedule struct {
	// withDueJobs has every table on which a job is due, and perhaps others.
	withDueJobs map[*watched]bool
	// queued are the jobs that users asked for, oldest first.
	queued []*run
	// busy has each table's one job.
	busy    map[string]*run
	running sync.WaitGroup
	starts  int
	// stalled has, by catalog, when a job last failed for making no progress.
	stalled map[string]time.Time
	// rests counts the tables that are resting.
	rests    int
	spending spending
	// recent are the newest jobs, oldest first; they show even without a state.
	recent []*run
}

// dispatch starts jobs while there is room. It reports whether any job runs, or
// is to go on after a rest.
func (d *Daemon) dispatch(ctx context.Context) (working bool) {
	d.refreshPauses() // another process may have paused a table a moment ago
	d.mu.Lock()
	defer d.mu.Unlock()
	for ctx.Err() == nil && len(d.busy) < d.current.maxJobs() {
		r := d.next(time.Now())
		if r == nil {
			break
		}
		d.busy[r.Table], r.generation = r, d.current
		d.current.users.Add(1)
		var jobCtx context.Context
		jobCtx, r.cancel = context.WithCancelCause(d.jobsCtx)
		d.running.Go(func() { d.execute(jobCtx, r) })
	}
	return len(d.busy) > 0 || d.rests > 0
}

// rest keeps the policies' jobs off a table for a moment, so that commits back to
// back do not starve a slow writer. It must be called with the lock held.
func (d *Daemon) rest(w *watched, pause time.Duration) {
	w.resting = true
	d.rests++
	time.AfterFunc(pause, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		w.resting = false
		d.rests--
		d.wake()
	})
}

func (d *Daemon) next(now time.Time) *run {
	full := d.fullCatalogs()
	free := func(catalog, name string) bool {
		return !full[catalog] && d.busy[name] == nil && (d.tables[name] == nil || !d.tables[name].inCheck)
	}
	if i := slices.IndexFunc(d.queued, func(r *run) bool { return free(r.catalog, r.Table) }); i >= 0 {
		r := d.queued[i]
		d.queued = slices.Delete(d.queued, i, i+1)
		return r
	}
	best := d.bestCandidate(now, free)
	if best.table == nil {
		return nil
	}
	d.starts++
	return d.runFor(best, now)
}

// bestCandidate returns the zero value if no due job can start.
func (d *Daemon) bestCandidate(now time.Time, free func(catalog, name string) bool) (best candidate) {
	order := byPriority
	if d.starts%oldestFirstTurn == oldestFirstTurn-1 {
		order = byWaitingTime
	}
	consider := func(c candidate) {
		if (best.table == nil || order(c, best) < 0) && free(c.table.catalog, c.table.name) && !c.table.resting {
			best = c
		}
	}
	// A limited budget goes strictly by priority, even if the best table is being looked at or rests.
	isLimited, full := d.current.Config.Limits.BytesPerHour > 0, d.fullCatalogs()
	var bestReader candidate
	for _, c := range d.candidates() {
		switch {
		case d.holdReason(c, now) != "":
		case !isLimited || !c.definition.ReadsData:
			consider(c)
		case d.busy[c.table.name] == nil && !full[c.table.catalog] && (bestReader.table == nil || byPriority(c, bestReader) < 0):
			bestReader = c
		}
	}
	if bestReader.table != nil && d.mayReadData(now) {
		consider(bestReader)
	}
	return best
}

func (d *Daemon) runFor(c candidate, now time.Time) *run {
	request := job.Request{Flags: map[string]string{}}
	request.Schedule = job.Schedule{Policy: c.policy, Partitions: c.partitions, Advice: c.advice, Yield: c.terms}
	if c.columns != nil {
		request.Flags["columns"] = option.JoinList(c.columns)
	}
	if c.definition.ReadsData {
		request.MaxBytes = c.table.rule.MaxJobBytes
		if left, limited := d.bytesLeft(now); limited && (request.MaxBytes == 0 || left < request.MaxBytes) {
			request.MaxBytes = max(1, left)
		}
	}
	return &run{
		Job:        api.Job{Table: c.table.name, Job: c.Job, Policy: c.policy, Reason: c.Reason, Queued: now},
		definition: c.definition, request: request, catalog: c.table.catalog, id: c.table.id, due: c.dueJob,
	}
}

// candidate is one due job on one table.
type candidate struct {
	table *watched
	*dueJob
}

func (d *Daemon) candidates() []candidate {
	var all []candidate
	for w := range d.withDueJobs {
		if len(w.due) == 0 {
			delete(d.withDueJobs, w)
		}
		for _, due := range w.due {
			all = append(all, candidate{w, due})
		}
	}
	return all
}

func byPriority(a, b candidate) int {
	return cmp.Or(cmp.Compare(b.Priority, a.Priority), byWaitingTime(a, b))
}

func byWaitingTime(a, b candidate) int {
	return cmp.Or(a.since.Compare(b.since), strings.Compare(a.table.name, b.table.name), strings.Compare(a.Job, b.Job))
}

// deliberateHold says why a table is left alone for the sake of its users or its writers.
func (d *Daemon) deliberateHold(c candidate, now time.Time) string {
	if why := d.pauses.reason(c.table.name); why != "" {
		return why
	}
	if until := d.pauses.cancelled[c.table.name].Add(cancelPause); now.Before(until) {
		return "a user cancelled a job, so the table is left alone until " + until.UTC().Format(time.RFC3339)
	}
	if window := c.table.rule.Window; !window.Open(now) {
		return "outside the window " + window.String()
	}
	if c.wait.Holds(now.Sub(c.since)) {
		return c.wait.Reason
	}
	return ""
}

// holdReason says what keeps a due job from starting, other than a lack of room.
func (d *Daemon) holdReason(c candidate, now time.Time) string {
	if why := d.deliberateHold(c, now); why != "" {
		return why
	}
	if s := c.table.Backoffs[c.Job]; now.Before(s.Until) {
		return s.Why
	}
	if c.isFutile {
		return "its last run skipped all of it: " + c.Blocked
	}
	if left, limited := d.bytesLeft(now); limited && left <= 0 && c.definition.ReadsData {
		return fmt.Sprintf("the jobs of the last hour have read bytes_per_hour (%s)", text.Size(d.current.Config.Limits.BytesPerHour))
	}
	return ""
}
