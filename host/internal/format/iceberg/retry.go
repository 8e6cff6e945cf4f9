package iceberg

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/stall"
	"maintd/host/internal/format/iceberg/catalog"
	"maintd/host/internal/format/iceberg/meta"
)

// The pauses between attempts stay short: against a busy writer, what wins is
// to try often, and to reuse all but the manifest list.
const (
	maxAttempts    = 1000
	commitPatience = 30 * time.Minute
	firstPause     = 4 * time.Millisecond
	longestPause   = 500 * time.Millisecond
	// maxDoubts limits the failures to be met while an outcome is in doubt.
	maxDoubts   = 8
	settleLimit = 5 * time.Minute
)

// persist makes attempts, numbered from 1, until one succeeds or fails for good. Once
// an attempt may have landed it outlasts a cancellation, so as to learn the outcome.
func (h *handle) persist(ctx context.Context, inDoubt func() bool, try func(ctx context.Context, n int) error) error {
	settling, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitPatience+settleLimit)
	defer cancel()
	stall.WorkAtStake(ctx)
	var outage stall.Outage
	start, pause, doubts := time.Now(), firstPause, 0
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
		case errors.Is(err, catalog.ErrStale):
		case !inDoubt() || fault.ClassOf(err) == fault.Conflict || doubts == maxDoubts:
			return err
		default:
			ctx, doubts = settling, doubts+1
		}
		if n == maxAttempts || time.Since(start) > commitPatience {
			return fault.Conflictf("gave up after %d attempts to commit: %w", n, err)
		}
		h.log.Debug("trying the commit again", "table", h.Location(), "attempt", n, "cause", err)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rand.N(pause)):
		}
		pause = min(pause*3/2, longestPause)
	}
}

// amend commits a change that adds no snapshot. decide is given fresh metadata for each
// attempt, and returns nil if there is nothing left to do: that is how a commit that
// was not confirmed is recognised. If the outcome stays open, so does inDoubt.
func (h *handle) amend(ctx context.Context, planned *meta.Table,
	decide func(context.Context, *meta.Table) (*meta.Change, error),
) (inDoubt bool, err error) {
	if err := h.authorizeCommit(ctx, planned); err != nil {
		return false, err
	}
	err = h.persist(ctx, func() bool { return inDoubt }, func(ctx context.Context, _ int) error {
		base, err := h.pointer.Load(ctx)
		if err != nil {
			return err
		}
		if planned.UUID != "" && base.UUID != planned.UUID {
			return fault.Conflictf("the table was dropped and another was created in its place")
		}
		change, err := decide(ctx, base)
		switch {
		case err != nil:
			return err
		case change == nil:
			return h.pointer.Settle(ctx, base)
		}
		err = h.pointer.Commit(ctx, base, *change)
		inDoubt = inDoubt || errors.Is(err, catalog.ErrUncertain)
		return err
	})
	return inDoubt && err != nil, err
}
