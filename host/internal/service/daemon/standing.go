package daemon

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/job/assess"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/service/api"
)

const (
	// blockRetry is when a blocked job tries again though its work looks the same.
	blockRetry = time.Hour
	// growingLooks is at how many looks in a row a backlog must have grown to count as growing.
	growingLooks = 4
)

// block is a job that was due, and skipped all of its work.
type block struct {
	Why string `json:"why"`
	// The job does not run again until the work's fingerprint changes, or until Retry.
	Fingerprint string    `json:"fingerprint"`
	Retry       time.Time `json:"retry"`
	// Overdue is set under erasureKey, in the place of a fingerprint.
	Overdue *assess.Overdue `json:"overdue,omitempty"`
}

// noteBlock forgets the job's block if b is nil. The map is replaced, as a check may be reading it.
func (w *watched) noteBlock(job string, b *block) {
	if _, wasBlocked := w.Blocks[job]; b == nil && !wasBlocked {
		return
	}
	next := map[string]block{}
	maps.Copy(next, w.Blocks)
	delete(next, job)
	var why string
	if b != nil {
		next[job], why = *b, b.Why
	}
	if erasure, isBlocked := next[erasureKey]; isBlocked && jobOfKey(job) == compact.Name {
		why = erasure.Why
	}
	w.Blocks, w.Verdicts = next, slices.Clone(w.Verdicts)
	for i := range w.Verdicts {
		if w.Verdicts[i].Job == jobOfKey(job) {
			w.Verdicts[i].Blocked = why
		}
	}
}

func (m *memo) isUnsupported() bool {
	return slices.ContainsFunc(m.Verdicts, func(v api.Verdict) bool { return len(v.Unsupported) > 0 })
}

func (w *watched) dueCompaction() *dueJob {
	if i := slices.IndexFunc(w.due, func(due *dueJob) bool { return due.Job == compact.Name }); i >= 0 {
		return w.due[i]
	}
	return nil
}

// noteBacklog keeps the sizes of the backlog since it last shrank. One that grows while the
// table is left alone on purpose says nothing about the daemon.
func (d *Daemon) noteBacklog(w *watched, now time.Time) {
	due := w.dueCompaction()
	if due == nil || d.deliberateHold(candidate{w, due}, now) != "" {
		w.backlogs = nil
		return
	}
	switch last := len(w.backlogs) - 1; {
	case last < 0 || due.backlog < w.backlogs[last]:
		w.backlogs = []int64{due.backlog}
	case due.backlog == w.backlogs[last]:
	case last < growingLooks:
		w.backlogs = append(w.backlogs, due.backlog)
	default:
		w.backlogs[last] = due.backlog
	}
}

// isBehind asks for a tenth of growth too, since a steady backlog also varies.
func (w *watched) isBehind() bool {
	return len(w.backlogs) > growingLooks && w.backlogs[growingLooks]-w.backlogs[0] > w.backlogs[0]/10
}

// standing is a state that needs a user, with its cause and the remedy.
type standing struct {
	state         api.TableState
	why, nextStep string
}

// standingOf returns the zero value for a table that the daemon can look after by itself.
func (d *Daemon) standingOf(w *watched, now time.Time) standing {
	var reasons []string
	for _, verdict := range w.Verdicts {
		for _, reason := range verdict.Unsupported {
			if !slices.Contains(reasons, reason) {
				reasons = append(reasons, reason)
			}
		}
	}
	if len(reasons) > 0 {
		return standing{api.Unsupported, strings.Join(reasons, "; "),
			"Keep this table's Spark or Flink maintenance running, or turn these features off. " +
				"To stop this report, give the table a rule with enabled = false, or with only the jobs that work."}
	}
	if len(w.BadFiles) > 0 {
		return w.badFileStanding()
	}
	if b, isBlocked := w.Blocks[erasureKey]; isBlocked {
		return blockedStanding(w.name, compact.Name, b.Why)
	}
	if jobs := slices.Sorted(maps.Keys(w.Blocks)); len(jobs) > 0 {
		return blockedStanding(w.name, jobOfKey(jobs[0]), w.Blocks[jobs[0]].Why)
	}
	if !w.isBehind() {
		return standing{}
	}
	nextStep := "Raise limits.threads or limits.memory, add workers, or have the writers commit less often."
	if left, isLimited := d.bytesLeft(now); isLimited && left <= 0 {
		nextStep = "Raise limits.bytes_per_hour, which is used up."
	}
	why := fmt.Sprintf("the files that wait for compaction have grown from %d to %d", w.backlogs[0], w.backlogs[growingLooks])
	return standing{api.Behind, why, nextStep}
}

func blockedStanding(table, job, why string) standing {
	return standing{api.Blocked, fmt.Sprintf("%s is due, but skips all of it: %s", job, why),
		fmt.Sprintf("Run `maintd %s %s --dry-run --json` to see what is skipped. Remove the cause, or have Spark or Flink rewrite those files once.", job, table)}
}
