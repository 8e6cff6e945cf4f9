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
	order := byPriority
	if d.starts%oldestFirstTurn == oldestFirstTurn-1 {
		order = byWaitingTime
	}
	var best candidate
	for _, c := range d.candidates() {
		if (best.table == nil || order(c, best) < 0) && free(c.table.catalog, c.table.name) && !c.table.resting && d.holdReason(c, now) == "" {
			best = c
		}
	}
	if best.table == nil {
		return nil
	}
	d.starts++
	return d.runFor(best, now)
}

func (d *Daemon) runFor(c candidate, now time.Time) *run {
	request := job.Request{Flags: map[string]string{}, Schedule: job.Schedule{Policy: c.policy, Partitions: c.partitions}}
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

// holdReason says what keeps a due job from starting, other than a lack of room.
func (d *Daemon) holdReason(c candidate, now time.Time) string {
	if why := d.pauses.reason(c.table.name); why != "" {
		return why
	}
	if until := d.pauses.cancelled[c.table.name].Add(cancelPause); now.Before(until) {
		return "a user cancelled a job, so the table is left alone until " + until.UTC().Format(time.RFC3339)
	}
	if s := c.table.Backoffs[c.Job]; now.Before(s.Until) {
		return s.Why
	}
	if window := c.table.rule.Window; !window.Open(now) {
		return "outside the window " + window.String()
	}
	if left, limited := d.bytesLeft(now); limited && left <= 0 && c.definition.ReadsData {
		return fmt.Sprintf("the jobs of the last hour have read bytes_per_hour (%s)", text.Size(d.current.Config.Limits.BytesPerHour))
	}
	return ""
}

// bytesLeft is what limits.bytes_per_hour still allows. A job that has no plan
// yet counts with all that it may take.
func (d *Daemon) bytesLeft(now time.Time) (left int64, limited bool) {
	left = d.current.Config.Limits.BytesPerHour
	if left == 0 {
		return 0, false
	}
	left -= d.spending.asOf(now)
	for _, r := range d.busy {
		left -= cmp.Or(r.BytesTotal, r.request.MaxBytes)
	}
	return left, true
}

// spent is the input that one job read.
type spent struct {
	at    time.Time
	bytes int64
}

// spending is the input of the jobs of the last hour.
type spending struct {
	jobs  []spent // oldest first
	total int64
}

func (s *spending) add(job spent) {
	s.asOf(job.at)
	if job.bytes > 0 {
		i, _ := slices.BinarySearchFunc(s.jobs, job.at, func(other spent, at time.Time) int { return other.at.Compare(at) })
		s.jobs = slices.Insert(s.jobs, i, job)
		s.total += job.bytes
	}
}

// asOf drops what is an hour old, and returns the sum of the rest.
func (s *spending) asOf(now time.Time) int64 {
	for len(s.jobs) > 0 && now.Sub(s.jobs[0].at) >= time.Hour {
		s.jobs, s.total = s.jobs[1:], s.total-s.jobs[0].bytes
	}
	return s.total
}
