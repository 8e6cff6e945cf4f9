package cluster

import (
	"cmp"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

// The names that Temporal knows. A change to the workflow's steps needs a new name for it.
const (
	workflowName    = "maintd.job.v1"
	runActivity     = "maintd.run"
	planActivity    = "maintd.plan"
	rewriteActivity = "maintd.rewrite"
	commitActivity  = "maintd.commit"
	tidyActivity    = "maintd.tidy"

	plannedMemo = "planned"
	doneMemo    = "bytes_done"
)

const (
	// maxShares keeps a workflow within Temporal's limits. Beyond it, an activity takes several groups.
	maxShares          = 1000
	defaultConcurrency = 256
	maxAttempts        = 5
	longestActivity    = 7 * 24 * time.Hour
	maxFailureBytes    = 500
)

// jobRef is all that a worker needs to find a job.
type jobRef struct {
	Catalog  string           `json:"catalog"`
	Table    table.Identifier `json:"table"`
	Job      string           `json:"job"` // its name in the exchange
	Order    fileRef          `json:"order"`
	Compacts bool             `json:"compacts"`
	// Patience is how long a worker may be silent.
	Patience time.Duration `json:"patience"`
}

// planned is a compaction's plan, or its outcome if it has no group.
type planned struct {
	Outcome     fileRef     `json:"outcome"`
	Plan        fileRef     `json:"plan"`
	Figures     job.Planned `json:"figures"`
	Groups      int         `json:"groups"`
	Concurrency int         `json:"concurrency"`
	// SparesFailures commits the other groups when one has failed.
	SparesFailures bool `json:"spares_failures"`
}

// share is the groups of one activity, and what became of them.
type share struct {
	From    int      `json:"from"`
	To      int      `json:"to"`
	Result  fileRef  `json:"result,omitzero"`
	Bytes   int64    `json:"bytes,omitzero"`
	Failure *failure `json:"failure,omitzero"`
}

// runJob is the workflow. It returns the job's outcome, in which a failure of the job is recorded.
func runJob(ctx workflow.Context, ref jobRef) (outcome fileRef, err error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		StartToCloseTimeout: longestActivity, HeartbeatTimeout: ref.Patience, RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: maxAttempts},
	})
	// A cancelled job must still learn whether it has committed.
	committing := workflow.WithWaitForCancellation(ctx, true)
	if ref.Compacts {
		outcome, err = shareCompaction(ctx, committing, ref)
	} else {
		err = workflow.ExecuteActivity(committing, runActivity, ref).Get(committing, &outcome)
	}
	lasting, _ := workflow.NewDisconnectedContext(ctx)
	if err := workflow.ExecuteActivity(lasting, tidyActivity, ref, outcome).Get(lasting, nil); err != nil {
		workflow.GetLogger(ctx).Warn("unused files are left, for `maintd orphans`", "error", err)
	}
	return outcome, err
}

func shareCompaction(ctx, committing workflow.Context, ref jobRef) (outcome fileRef, err error) {
	var p planned
	if err := workflow.ExecuteActivity(committing, planActivity, ref).Get(committing, &p); err != nil || p.Groups == 0 {
		return p.Outcome, err
	}
	if err := workflow.UpsertMemo(ctx, map[string]any{plannedMemo: p.Figures}); err != nil {
		return outcome, err
	}
	shares, err := rewriteAll(ctx, ref, p)
	if err == nil {
		err = workflow.ExecuteActivity(committing, commitActivity, ref, p.Plan, shares).Get(committing, &outcome)
	}
	return outcome, err
}

func rewriteAll(ctx workflow.Context, ref jobRef, p planned) (shares []share, err error) {
	ctx, cancel := workflow.WithCancel(ctx)
	defer cancel()
	shares = make([]share, min(p.Groups, maxShares))
	var started, running int
	var done int64
	finished := workflow.NewSelector(ctx)
	for err == nil && (started < len(shares) || running > 0) {
		if started == len(shares) || running == cmp.Or(p.Concurrency, defaultConcurrency) {
			finished.Select(ctx)
			running--
			continue
		}
		next := &shares[started]
		next.From, next.To = started*p.Groups/len(shares), (started+1)*p.Groups/len(shares)
		started, running = started+1, running+1
		finished.AddFuture(workflow.ExecuteActivity(ctx, rewriteActivity, ref, p.Plan, *next), func(f workflow.Future) {
			if err = f.Get(ctx, next); err == nil {
				done += next.Bytes
				err = workflow.UpsertMemo(ctx, map[string]any{doneMemo: done})
			} else if p.SparesFailures && ctx.Err() == nil {
				next.Failure, err = failureOf(err), nil
				next.Failure.Message = next.Failure.Message[:min(len(next.Failure.Message), maxFailureBytes)]
			}
		})
	}
	return shares, err
}
