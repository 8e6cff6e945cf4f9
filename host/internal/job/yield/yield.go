// Package yield keeps maintd's commits away from the writers that they would make fail.
//
// A batch MERGE, UPDATE or DELETE fails if its files are replaced while it runs, and it leaves no
// trace until it commits. So the table's history must tell when none is likely to be running
// (rhythm.go). A branch can no longer be fast-forwarded once its target has a new commit.
package yield

import (
	"context"
	"fmt"
	"slices"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/retry"
	"maintd/host/internal/base/text"
	"maintd/host/internal/table"
)

// maxRemembered limits the commits that are kept of one table.
const maxRemembered = 2000

// Terms say how long a job yields. The zero value never does.
type Terms struct {
	// QuietFor is how long batch writers must have left the table alone.
	QuietFor time.Duration `json:"quiet_for"`
	// BranchWait is how long a new branch is waited for.
	BranchWait time.Duration `json:"branch_wait"`
	// History is the commits that earlier calls have read, newest first.
	History []table.Commit `json:"history"`
}

// Wait says why now is no time to commit.
type Wait struct {
	Reason string
	// Until is when to ask again, if the table does not change before.
	Until time.Time
	// ForBranch is set for a wait that a dropped branch ends, with no change to the table's head.
	ForBranch bool
	// patience, unless zero, is how long a job waits to start in a gap between batch jobs.
	patience time.Duration
}

// Holds reports whether a job that has been due for so long must still not start. The daemon's
// rounds can miss every gap. Then the job starts all the same, and AwaitTurn finds the next gap.
func (w *Wait) Holds(dueFor time.Duration) bool {
	return w != nil && (w.patience == 0 || dueFor < w.patience)
}

// Check returns nil if a job may commit now. It brings the history up to date.
func (terms *Terms) Check(ctx context.Context, t table.ActivityReader, branch string) (*Wait, error) {
	return terms.check(ctx, t, branch, false)
}

func (terms *Terms) check(ctx context.Context, t table.ActivityReader, branch string, appendsTrail bool) (*Wait, error) {
	if terms.QuietFor == 0 && terms.BranchWait == 0 {
		return nil, nil
	}
	query := table.ActivityQuery{Branch: branch, WithCommits: terms.QuietFor > 0}
	if terms.BranchWait > 0 {
		query.BranchesSince = time.Now().Add(-terms.BranchWait)
	}
	activity, err := terms.read(ctx, t, query)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	for _, pending := range activity.Pending {
		if pending.Since.Sub(now) > terms.BranchWait {
			continue // Its writer's clock is wrong, and the wait would have no bound.
		}
		until := pending.Since.Add(terms.BranchWait)
		reason := fmt.Sprintf("%s can still be fast-forwarded, and a commit would prevent that; waiting for it until %s",
			text.Printable(pending.Name), until.UTC().Format(time.RFC3339))
		return &Wait{Reason: reason, Until: until, ForBranch: true}, nil
	}
	if terms.QuietFor == 0 {
		return nil, nil
	}
	commits := batchCommits(terms.History)
	if appendsTrail {
		commits = withTrailingAppendsAsChanges(commits, terms.QuietFor/trailingShare)
	}
	return waitForWriters(commits, terms.QuietFor, now), nil
}

// ReadHistory only brings the history up to date.
func (terms *Terms) ReadHistory(ctx context.Context, t table.ActivityReader, branch string) error {
	_, err := terms.read(ctx, t, table.ActivityQuery{Branch: branch, WithCommits: true})
	return err
}

func (terms *Terms) read(ctx context.Context, t table.ActivityReader, query table.ActivityQuery) (table.Activity, error) {
	if len(terms.History) > 0 {
		query.Known = &terms.History[0]
	}
	activity, err := t.Activity(ctx, query)
	if err != nil {
		return activity, fmt.Errorf("looking for writers: %w", err)
	}
	terms.remember(activity.Commits, time.Now())
	return activity, nil
}

// remember keeps the newest commits, and beyond them the batch commits that can still matter.
// It makes a new list, as an order may share the old one.
func (terms *Terms) remember(fresh []table.Commit, now time.Time) {
	if len(fresh) == 0 {
		return
	}
	oldestNeeded := now.Add(-overdueAfter * terms.QuietFor).UnixMilli()
	var kept []table.Commit
	for i, commit := range slices.Concat(fresh, terms.History) {
		if i < len(fresh) {
			// A writer whose clock is ahead must not hold the table back for longer.
			commit.AheadMs = max(0, commit.TimeMs-now.UnixMilli())
		} else if slices.ContainsFunc(fresh, func(c table.Commit) bool { return c.ID == commit.ID }) {
			continue
		}
		if len(kept) >= table.MaxCommits && !isBatch(commit) {
			continue
		}
		kept = append(kept, commit)
		// One commit beyond what is needed shows that the writing has lasted so long.
		if len(kept) == maxRemembered || len(kept) >= table.MaxCommits && commit.TimeMs < oldestNeeded {
			break
		}
	}
	terms.History = kept
}

// AwaitTurn is for a job whose work is done. It returns when the job may commit, or with a conflict
// if that takes too long. The writers may have begun while the job was at work.
func (terms *Terms) AwaitTurn(ctx context.Context, t table.ActivityReader, branch string) error {
	started := time.Now()
	pause := min(max(terms.QuietFor/200, 100*time.Millisecond), 2*time.Second)
	for {
		// Some jobs end with an append, in the same transaction as their change, so that no gap follows
		// the change itself. An append more often begins a job, so this is only the second guess.
		waited := time.Since(started)
		wait, err := terms.check(ctx, t, branch, waited > terms.QuietFor)
		if wait == nil {
			return err
		}
		if wait.ForBranch || waited > longestGap*terms.QuietFor {
			return fault.Conflictf("gave way to a writer: %s", wait.Reason)
		}
		if err := retry.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}
