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
	longestBackOff = time.Hour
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
	// The verdicts stand while the basis and the table's head stay the same, until Wake.
	Basis    string        `json:"basis"`
	Token    string        `json:"token"`
	Wake     time.Time     `json:"wake,omitzero"`
	Verdicts []api.Verdict `json:"verdicts"`

	Files       *int64             `json:"files"`
	Bytes       *int64             `json:"bytes"`
	LastSuccess time.Time          `json:"last_success,omitzero"`
	Recent      []abi.PastJob      `json:"recent,omitempty"`
	Setbacks    map[string]setback `json:"setbacks,omitempty"` // by job
	// Fruitless has, by job, the Token of the table on which it found nothing to do.
	// The map is replaced and never changed, as a check may be reading it.
	Fruitless map[string]string `json:"fruitless,omitempty"`
}

// setback keeps one job, or the checks, off a table for a while.
type setback struct {
	Failures int    `json:"failures"` // in a row; none if the daemon only stands back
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
func (w *watched) follow(rule config.Rule, basis string) {
	w.handle, w.generation = nil, nil
	if w.rule = rule; w.Basis != basis {
		w.Basis, w.Token, w.Verdicts, w.due, w.Fruitless = basis, "", nil, nil, nil
		w.Recent = slices.DeleteFunc(slices.Clone(w.Recent), func(j abi.PastJob) bool { return j.Outcome == string(api.NothingToDo) })
	}
	for job, s := range w.Setbacks {
		s.Until = time.Time{}
		w.Setbacks[job] = s
	}
}

// setVerdicts keeps a job's place in the queue if it was due before.
func (w *watched) setVerdicts(a *assessment, now time.Time) {
	for _, next := range a.due {
		w.noteFruitless(next.Job, "")
		next.since = now
		if i := slices.IndexFunc(w.due, func(d *dueJob) bool { return d.Job == next.Job }); i >= 0 {
			next.since = w.due[i].since
		}
	}
	w.Token, w.Wake, w.Verdicts, w.due, w.Files, w.Bytes = a.token, a.wake, a.verdicts, a.due, a.files, a.bytes
	maps.DeleteFunc(w.Setbacks, func(name string, _ setback) bool {
		if name == cleanup.CheckJob.Name && slices.Contains(w.rule.Jobs, name) {
			return false // damage stands until a check passes, whatever the policy wants
		}
		return !slices.ContainsFunc(w.due, func(d *dueJob) bool { return d.Job == name })
	})
}

// noteFruitless forgets the job if token is empty.
func (w *watched) noteFruitless(job, token string) {
	if w.Fruitless[job] == token {
		return
	}
	next := map[string]string{}
	maps.Copy(next, w.Fruitless)
	if next[job] = token; token == "" {
		delete(next, job)
	}
	w.Fruitless = next
}

func (w *watched) holdBack(job string, s setback) {
	if w.Setbacks == nil {
		w.Setbacks = map[string]setback{}
	}
	w.Setbacks[job] = s
}

// backOff doubles the wait with each failure in a row.
func (w *watched) backOff(job string, err error, interval time.Duration) {
	failures := w.Setbacks[job].Failures + 1
	wait := min(min(interval, longestBackOff)<<min(failures-1, 20), longestBackOff)
	w.holdBack(job, setback{Failures: failures, Why: err.Error(), Until: time.Now().Add(wait)})
}

// worstSetback returns the failure that has been repeated most.
func (w *watched) worstSetback() (job string, worst setback) {
	for _, name := range slices.Sorted(maps.Keys(w.Setbacks)) {
		if s := w.Setbacks[name]; s.Failures > worst.Failures {
			job, worst = name, s
		}
	}
	return job, worst
}

// forget must be called with the lock held.
func (d *Daemon) forget(w *watched) {
	delete(d.tables, w.name)
	delete(d.needy, w)
}
