// Package tablelock is what the locks of catalogs have in common: how one is
// waited for, and what its holder can do.
package tablelock

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"maintd/host/internal/base/fault"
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

const (
	firstPause   = 10 * time.Millisecond
	longestPause = time.Second
	// quietWait is how long a wait is not worth a word.
	quietWait = time.Second
)

// Wait calls try until it succeeds or fails. After the timeout it gives up with a conflict.
func Wait(ctx context.Context, log *slog.Logger, name string, timeout time.Duration, try func() (bool, error)) error {
	start, told := time.Now(), log == nil
	for pause := firstPause; ; pause = min(pause*3/2, longestPause) {
		if ctx.Err() != nil {
			return context.Cause(ctx)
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
		select {
		case <-ctx.Done():
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
	}
}

// Release releases a lock. A failure does not change what was done under it, so it is only logged.
func Release(ctx context.Context, log *slog.Logger, lock Held) {
	if err := lock.Release(ctx); err != nil && log != nil {
		log.Warn("could not release the table's lock, so writers wait until it expires", "error", err)
	}
}
