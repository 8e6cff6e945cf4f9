package daemon

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"maintd/abi"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/job/assess"
	"maintd/host/internal/job/cleanup"
	"maintd/host/internal/job/joblist"
	"maintd/host/internal/job/state"
	"maintd/host/internal/plugin/strategy"
	"maintd/host/internal/service/api"
	"maintd/host/internal/service/config"
	"maintd/host/internal/table"
)

const (
	memoVersion = 1
	// checking is the name under which a failure to look at a table is kept. It is no job's.
	checking       = "assess"
	recentJobs     = 10
	longestBackoff = time.Hour
)

// watched is a table that the rules match. The daemon's lock guards it.
type watched struct {
	name, catalog string
	id            table.Identifier
	rule          config.Rule
	memo
	due     []*dueJob
	inCheck bool
	// resting is set between two jobs of a backlog.
	resting     bool
	lastChecked time.Time
	// handle was opened by generation, and is of no use under another.
	handle     table.Handle
	generation *generation
}

// memo is what is kept of a table across restarts.
type memo struct {
	Version int `json:"version"`
	// The verdicts stand while the fingerprint and the table's head stay the same, until Wake.
	Fingerprint string        `json:"basis"`
	Token       string        `json:"token"`
	Wake        time.Time     `json:"wake,omitzero"`
	Verdicts    []api.Verdict `json:"verdicts"`

	Files       *int64             `json:"files"`
	Bytes       *int64             `json:"bytes"`
	LastSuccess time.Time          `json:"last_success,omitzero"`
	Recent      []abi.PastJob      `json:"recent,omitempty"`
	Backoffs    map[string]backoff `json:"setbacks,omitempty"` // by job
	// NothingToDoAt has, by job, the Token of the table on which it found nothing to do.
	// The map is replaced and never changed, as a check may be reading it.
	NothingToDoAt map[string]string `json:"fruitless,omitempty"`
}

// backoff delays the next run of one job, or the next check, on a table.
type backoff struct {
	Failures int    `json:"failures"` // in a row; zero if it only waits for another compactor
	Why      string `json:"why"`
	// A restart tries again at once.
	Until time.Time `json:"-"`
}

// dueJob is a job that the policy wants.
type dueJob struct {
	api.Verdict
	definition *job.Definition
	policy     *job.PluginRef
	partitions job.ChosenPartitions // nil for all
	columns    []string             // nil for all
	since      time.Time
	// token is that of the table which the policy saw.
	token string
	// turns is how many more jobs a backlog may take. Each saves a file, so only a
	// writer that outruns them uses it up; `run` must end even then.
	turns int64
}

func (m *memo) isWoken() bool { return !m.Wake.IsZero() && !time.Now().Before(m.Wake) }

func (w *watched) restore(saved []byte) {
	if json.Unmarshal(saved, &w.memo) != nil || w.Version != memoVersion {
		w.memo = memo{}
	}
	if slices.ContainsFunc(w.Verdicts, func(v api.Verdict) bool { return v.Due }) {
		w.Token = "" // what the jobs need to run is not kept
	}
}

func (w *watched) encode() []byte {
	w.Version = memoVersion
	saved, _ := json.Marshal(w.memo) // nil, which restore takes for nothing
	return saved
}

// follow applies a rule. If that could change a verdict, the table is judged
// afresh; either way a reload is a reason to try a failed job again.
func (w *watched) follow(rule config.Rule, fingerprint string) {
	w.handle, w.generation = nil, nil
	w.rule = rule
	if w.Fingerprint != fingerprint {
		w.Fingerprint, w.Token, w.Verdicts, w.due, w.NothingToDoAt = fingerprint, "", nil, nil, nil
		w.Recent = slices.DeleteFunc(slices.Clone(w.Recent), func(j abi.PastJob) bool { return j.Outcome == string(api.NothingToDo) })
	}
	for job, s := range w.Backoffs {
		s.Until = time.Time{}
		w.Backoffs[job] = s
	}
}

// setVerdicts keeps a job's place in the queue if it was due before.
func (w *watched) setVerdicts(a *assessment, now time.Time) {
	for _, next := range a.due {
		w.noteNothingToDo(next.Job, "")
		next.since = now
		if i := slices.IndexFunc(w.due, func(d *dueJob) bool { return d.Job == next.Job }); i >= 0 {
			next.since = w.due[i].since
		}
	}
	w.Token, w.Wake, w.Verdicts, w.due, w.Files, w.Bytes = a.token, a.wake, a.verdicts, a.due, a.files, a.bytes
	maps.DeleteFunc(w.Backoffs, func(name string, _ backoff) bool {
		if name == cleanup.CheckJob.Name && slices.Contains(w.rule.Jobs, name) {
			return false // damage stands until a check passes, whatever the policy wants
		}
		return !slices.ContainsFunc(w.due, func(d *dueJob) bool { return d.Job == name })
	})
}

// noteNothingToDo forgets the job if token is empty.
func (w *watched) noteNothingToDo(job, token string) {
	if w.NothingToDoAt[job] == token {
		return
	}
	next := map[string]string{}
	maps.Copy(next, w.NothingToDoAt)
	next[job] = token
	if token == "" {
		delete(next, job)
	}
	w.NothingToDoAt = next
}

func (w *watched) setBackoff(job string, s backoff) {
	if w.Backoffs == nil {
		w.Backoffs = map[string]backoff{}
	}
	w.Backoffs[job] = s
}

// noteFailure doubles the wait with each failure in a row.
func (w *watched) noteFailure(job string, err error, interval time.Duration) {
	failures := w.Backoffs[job].Failures + 1
	wait := min(min(interval, longestBackoff)<<min(failures-1, 20), longestBackoff)
	w.setBackoff(job, backoff{Failures: failures, Why: err.Error(), Until: time.Now().Add(wait)})
}

// worstBackoff returns the failure that has been repeated most.
func (w *watched) worstBackoff() (job string, worst backoff) {
	for _, name := range slices.Sorted(maps.Keys(w.Backoffs)) {
		if s := w.Backoffs[name]; s.Failures > worst.Failures {
			job, worst = name, s
		}
	}
	return job, worst
}

// forget must be called with the lock held.
func (d *Daemon) forget(w *watched) {
	delete(d.tables, w.name)
	delete(d.withDueJobs, w)
}

// assessment is a policy's answer about one table.
type assessment struct {
	token        string
	wake         time.Time
	files, bytes *int64
	verdicts     []api.Verdict
	due          []*dueJob
}

// assess brings a table's figures up to date and asks its policy.
func (g *generation) assess(ctx context.Context, w *watched, batch *state.Batch) (*assessment, error) {
	policy, err := g.Plugins.Policy(ctx, w.rule.Policy, w.rule.Options[strategy.DefaultPolicy])
	if err != nil {
		return nil, err
	}
	target, err := g.targetFileSize(ctx, w)
	if err != nil {
		return nil, err
	}
	jobs := make([]*job.Definition, len(w.rule.Jobs))
	for i, name := range w.rule.Jobs {
		jobs[i], _ = joblist.Find(job.Scheduled, name) // checked when the rule was read
	}
	answer, err := assess.Ask(ctx, &job.Run{Executor: g.executor, Target: job.Target{Name: w.name, Table: w.handle}}, assess.Request{
		Policy: policy, Options: w.rule.Options[policy.Own.Section()],
		Branch: w.rule.Branch, Jobs: jobs, Recent: w.Recent, TargetFileSize: target, Batch: batch,
	})
	if err != nil {
		return nil, err
	}
	a := &assessment{token: answer.Token}
	var seen string // a job that finds nothing to do stays off the table until this changes
	if !answer.Unmeasured {
		a.files, a.bytes, seen = new(answer.Total.Files), new(answer.Total.Bytes), answer.Token
	}
	if answer.WakeAtMs > 0 {
		a.wake = time.UnixMilli(answer.WakeAtMs)
	}
	for _, definition := range jobs {
		name := definition.Name
		verdict := api.Verdict{Job: name, Reason: "the policy gave no answer"}
		if i := slices.IndexFunc(answer.NotDue, func(j abi.NotDueJob) bool { return j.Job == name }); i >= 0 {
			verdict.Reason = answer.NotDue[i].Reason
		}
		if i := slices.IndexFunc(answer.Due, func(j abi.DueJob) bool { return j.Job == name }); i >= 0 {
			due := answer.Due[i]
			if token, tried := w.NothingToDoAt[name]; tried && token == a.token && !w.isWoken() {
				verdict.Reason = due.Reason + "; but the job found nothing to do, and the table has not changed since"
				a.verdicts = append(a.verdicts, verdict)
				continue
			}
			verdict.Due, verdict.Priority, verdict.Reason = true, due.Priority, due.Reason
			a.due = append(a.due, &dueJob{
				Verdict: verdict, definition: definition, policy: job.RefTo(policy.AnsweredFor(name)),
				partitions: answer.PartitionsOf(due), columns: answer.ColumnsOf(due),
				token: seen, turns: answer.Total.Files + answer.Total.DeleteFiles,
			})
		}
		a.verdicts = append(a.verdicts, verdict)
	}
	return a, nil
}

// targetFileSize returns the size that the rule sets for the table's planner, or
// zero. A policy that went by another would take finished files for small ones.
func (g *generation) targetFileSize(ctx context.Context, w *watched) (int64, error) {
	const option = "target-file-size-bytes"
	if !slices.ContainsFunc(slices.Collect(maps.Values(w.rule.Options)), func(options map[string]string) bool { return options[option] != "" }) {
		return 0, nil // finding the planner can cost a request
	}
	planner, err := job.ChoosePlanner(ctx, g.Plugins, w.rule.Planner, w.handle, w.rule.Branch)
	if err != nil {
		return 0, err
	}
	size, _ := text.ParseSize(w.rule.Options[planner.Section()][option]) // zero if this planner has none
	return size, nil
}
