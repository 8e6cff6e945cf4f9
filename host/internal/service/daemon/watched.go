package daemon

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"maintd/abi"
	"maintd/host/internal/job"
	"maintd/host/internal/job/cleanup"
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
