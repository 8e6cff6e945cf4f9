// Package tablelock is what the locks of catalogs have in common: how one is
// waited for, and what its holder can do.
package tablelock

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/retry"
)

// ErrLost means that a lock expired, or that someone removed it.
var ErrLost = errors.New("the table's lock was lost")

// Held is a lock that was granted. Its methods ignore cancellation.
type Held interface {
	// Check fails unless the lock is still held: with ErrLost if it is known not to be.
	Check(ctx context.Context) error
	// Release gives up this lock, never one that has taken its place.
	Release(ctx context.Context) error
}

var polls = retry.Policy{First: 10 * time.Millisecond, Growth: 1.5, Longest: time.Second, Jitter: 0.5}

// quietWait is how long a wait is not worth a word.
const quietWait = time.Second

// Wait calls try until it succeeds or fails. After the timeout it gives up with a conflict.
func Wait(ctx context.Context, log *slog.Logger, name string, timeout time.Duration, try func() (bool, error)) error {
	start, told := time.Now(), log == nil
	for range polls.Attempts(ctx) {
		if ctx.Err() != nil {
			break
		}
		if granted, err := try(); granted || err != nil {
			return err
		}
		waited := time.Since(start)
		if waited >= timeout {
			return fault.Conflictf("someone else held the lock on %s for all of %v; run the job again once it is free", name, timeout)
		}
		if waited >= quietWait && !told {
			log.Warn("waiting for the table's lock", "lock", name, "timeout", timeout)
			told = true
		}
	}
	return context.Cause(ctx)
}

// Release releases a lock. A failure does not change what was done under it, so it is only logged.
func Release(ctx context.Context, log *slog.Logger, lock Held) {
	if err := lock.Release(ctx); err != nil && log != nil {
		log.Warn("could not release the table's lock, so writers wait until it expires", "error", err)
	}
}
