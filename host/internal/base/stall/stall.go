// Package stall keeps a job from waiting for ever, and from giving up too early.
//
// A job runs under a Guard, and each call to a store, a catalog or a database is a
// Call. Only calls are timed, so a job that computes, or waits for memory or for a
// lock, is never taken for a stalled one. An Outage paces the attempts at a service
// that refuses to work.
//
// The guard travels in the context, so it also reaches the calls that outlive a
// cancellation, such as those that settle a commit. Without a guard, nothing is
// timed and no outage is waited for.
package stall

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// graceTimeout replaces a longer Limits.Stall once the job has been given up, so
// that settling its commit and cleaning up do not take as long again for each call.
const graceTimeout = 30 * time.Second

// LongestOutage is the most that Limits.Outage may be. The time limits of commits allow for it.
const LongestOutage = 30 * time.Minute

// Limits says how long a job waits.
type Limits struct {
	// Stall is how long a call may make no progress.
	Stall time.Duration
	// Outage is how long a job with work at stake waits for a service to come back.
	Outage time.Duration
}

// ErrGaveUp is in the error of a job that ran into one of its Limits.
var ErrGaveUp = errors.New("gave up")

// guard watches one job.
type guard struct {
	limits  Limits
	log     *slog.Logger
	job     context.Context
	cancel  context.CancelCauseFunc
	atStake atomic.Bool

	mu     sync.Mutex
	reason error // why the job was given up, or nil
	// unanswered has the calls that timed out, by name. A repetition goes on from
	// there, or a client's own shorter timeout would hide the stall.
	unanswered map[string]position
	warned     time.Time // of an outage
}

type guardKey struct{}

func guardOf(ctx context.Context) *guard {
	g, _ := ctx.Value(guardKey{}).(*guard)
	return g
}

// Guard runs a job, and cancels it if it runs into a limit. The job then ends as
// after any cancellation, and its error keeps its class.
func Guard(ctx context.Context, limits Limits, log *slog.Logger, job func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	g := &guard{limits: limits, log: log, job: ctx, cancel: cancel, unanswered: map[string]position{}}
	err := job(context.WithValue(ctx, guardKey{}, g))

	g.mu.Lock()
	defer g.mu.Unlock()
	if err == nil || g.reason == nil || errors.Is(err, g.reason) {
		return err
	}
	return fmt.Errorf("%w\n%w", g.reason, err)
}

// WorkAtStake says that from now on the job has something to lose by failing, so
// that it waits for the end of an outage.
func WorkAtStake(ctx context.Context) {
	if g := guardOf(ctx); g != nil {
		g.atStake.Store(true)
	}
}

// giveUp cancels the job, and reports whether this was the first reason to.
func (g *guard) giveUp(reason error) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.reason != nil {
		return false
	}
	g.reason = reason
	clear(g.unanswered)
	g.log.Error("stopping a job that makes no progress", "error", reason)
	g.cancel(reason)
	return true
}
