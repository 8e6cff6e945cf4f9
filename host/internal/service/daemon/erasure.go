package daemon

import (
	"cmp"
	"slices"
	"time"

	"maintd/host/internal/job/assess"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/service/api"
)

// An erasure that cannot be done has a block of its own, which no commit lifts. Until its Retry the policy is
// not told the dates of those deletes. So it schedules the other needs of their partitions as it would without them.

const (
	erasureSuffix = " (erasure)"
	erasureKey    = compact.Name + erasureSuffix
)

// heldErasure returns the deletes that no job should try to erase yet, or nil.
func (w *watched) heldErasure(now time.Time) *assess.Overdue {
	if b := w.Blocks[erasureKey]; now.Before(b.Retry) {
		return b.Overdue
	}
	return nil
}

// noteUnerased blocks an erasure once its job has done all that it can.
func (w *watched) noteUnerased(r *run, done outcome, now time.Time) {
	why := done.Unerased
	if done.Blocked {
		why = cmp.Or(why, done.Idle)
	}
	if r.due == nil || r.due.overdue == nil || why == "" || done.err != nil || done.Backlog {
		return
	}
	b := block{Why: why, Retry: now.Add(blockRetry), Overdue: r.due.overdue.In(r.request.Partitions)}
	if held := w.heldErasure(now); held != nil {
		b.Overdue.Add(held)
		b.Retry = w.Blocks[erasureKey].Retry
	}
	w.noteBlock(erasureKey, &b)
}

// reviewErasure keeps the block while its deletes are there, and they are hidden or the policy still wants them erased.
func (a *assessment) reviewErasure(w *watched, answer *assess.Assessment, wasHidden bool) {
	b := w.Blocks[erasureKey]
	if wasHidden {
		a.recheckBy(cmp.Or(b.Retry, time.Now())) // The block has gone if a bad file has been repaired.
	}
	isWanted := slices.ContainsFunc(a.due, func(due *dueJob) bool { return due.overdue != nil })
	a.isErasureBlocked = b.Overdue.IsLeftIn(answer.Total) && (wasHidden || isWanted)
	i := slices.IndexFunc(a.verdicts, func(v api.Verdict) bool { return v.Job == compact.Name })
	if !a.isErasureBlocked || i < 0 {
		return
	}
	verdict := &a.verdicts[i]
	verdict.Blocked = b.Why
	if !verdict.Due {
		verdict.Due, verdict.Reason = true, "deletes are past the erasure deadline"
	}
}
