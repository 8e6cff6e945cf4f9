package commit

import (
	"context"
	"errors"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/retry"
	"maintd/host/internal/base/stall"
	"maintd/host/internal/format/iceberg/meta"
)

// The pauses between attempts stay short: against a busy writer, what wins is
// to try often, and to reuse all but the manifest list.
const (
	maxAttempts   = 1000
	commitTimeout = 30 * time.Minute
	firstPause    = 4 * time.Millisecond
	longestPause  = 500 * time.Millisecond
	// maxFailuresInDoubt is how many further failures are tolerated while an outcome is unknown.
	maxFailuresInDoubt = 8
	SettleTimeout      = 5 * time.Minute
)

// retryCommit makes attempts, numbered from 1, until one succeeds or fails for good. Once
// an attempt may have landed it outlasts a cancellation, so as to learn the outcome.
func (cm *Committer) retryCommit(ctx context.Context, inDoubt func() bool, try func(ctx context.Context, n int) error) error {
	settling, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout+SettleTimeout)
	defer cancel()
	stall.WorkAtStake(ctx)
	var outage stall.Outage
	backoff := retry.Policy{First: firstPause, Growth: 1.5, Longest: longestPause, Jitter: 1}
	start := time.Now()
	var pauses, failuresInDoubt int
	// The loop pauses by itself, since its context changes once an outcome is in doubt.
	for n := 1; ; n++ {
		err := try(ctx, n)
		waited := outage.Wait(ctx, err)
		switch {
		case err == nil:
			return nil
		case waited: // The next attempt first looks whether this one has landed.
			if inDoubt() {
				ctx = settling
			}
			continue
		case errors.Is(err, ErrStale):
		case !inDoubt() || fault.ClassOf(err) == fault.Conflict || failuresInDoubt == maxFailuresInDoubt:
			return err
		default:
			ctx = settling
			failuresInDoubt++
		}
		if n == maxAttempts || time.Since(start) > commitTimeout {
			return fault.Conflictf("gave up after %d attempts to commit: %w", n, err)
		}
		cm.source.Log.Debug("trying the commit again", "table", cm.source.Location(), "attempt", n, "cause", err)
		pauses++
		if retry.Sleep(ctx, backoff.Pause(pauses)) != nil {
			return ctx.Err()
		}
	}
}

// UpdateMetadata commits a change that adds no snapshot. decide is given fresh metadata for each
// attempt, and returns nil if there is nothing left to do: that is how an unconfirmed commit is
// recognised. inDoubt reports that the change may have landed in spite of the error.
func (cm *Committer) UpdateMetadata(ctx context.Context, planned *meta.Table,
	decide func(base *meta.Table) (*meta.Change, error),
) (inDoubt bool, err error) {
	if err := cm.CheckWritable(ctx, planned); err != nil {
		return false, err
	}
	err = cm.retryCommit(ctx, func() bool { return inDoubt }, func(ctx context.Context, _ int) error {
		base, err := cm.source.Load(ctx)
		if err != nil {
			return err
		}
		if planned.UUID != "" && base.UUID != planned.UUID {
			return fault.Conflictf("the table was dropped and another was created in its place")
		}
		change, err := decide(base)
		switch {
		case err != nil:
			return err
		case change == nil:
			return cm.catalog.Settle(ctx, base)
		}
		err = cm.publish(ctx, base, *change)
		inDoubt = inDoubt || errors.Is(err, ErrUncertain)
		return err
	})
	return inDoubt && err != nil, err
}
