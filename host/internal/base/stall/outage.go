package stall

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"maintd/host/internal/base/retry"
)

var outagePauses = retry.Policy{First: 250 * time.Millisecond, Growth: 2, Longest: 10 * time.Second, Jitter: 0.5}

// warningInterval keeps many calls that wait side by side from flooding the log.
const warningInterval = 30 * time.Second

// Symptom is an error that knows whether it shows an outage.
type Symptom interface {
	error
	IsOutage() bool
}

// Delayer is an error with which a service said when to try again.
type Delayer interface {
	error
	RetryAfter() time.Duration
}

type unavailable struct{ error }

func (u unavailable) Unwrap() error { return u.error }
func (unavailable) IsOutage() bool  { return true }

// Unavailable marks an error as the sign of an outage.
func Unavailable(err error) error { return unavailable{err} }

// IsOutage reports whether a call failed because its service does not work just now.
// It says nothing about whether the call took effect.
func IsOutage(err error) bool {
	symptom, ok := errors.AsType[Symptom](err)
	return ok && symptom.IsOutage()
}

// IsOutageStatus is IsOutage for the status of an HTTP reply.
func IsOutageStatus(status int) bool {
	switch status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests, http.StatusInternalServerError,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	default:
		return false
	}
}

// IsConnectionFailure reports whether a connection could not be made, broke or timed out.
func IsConnectionFailure(err error) bool {
	_, failed := errors.AsType[*net.OpError](err)
	return failed || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || isTimeout(err)
}

type hastyKey struct{}

// WithoutWaiting returns a context whose calls wait for no outage. It is for a write that
// can be left out, and that could do harm if it came minutes late.
func WithoutWaiting(ctx context.Context) context.Context {
	return context.WithValue(ctx, hastyKey{}, true)
}

// Outage paces the attempts at one thing. Its zero value is ready for use.
type Outage struct {
	began time.Time
	waits int
}

// Wait is told how an attempt ended. If that shows an outage which the job should
// outlast, it waits and returns true: it is time for another attempt. The caller
// must know that one is safe. An outage that lasts too long cancels the job.
func (o *Outage) Wait(ctx context.Context, err error) bool {
	if !IsOutage(err) {
		*o = Outage{}
		return false
	}
	g := guardOf(ctx)
	if g == nil || g.limits.Outage == 0 || !g.atStake.Load() || g.job.Err() != nil || ctx.Err() != nil {
		return false
	}
	if ctx.Value(hastyKey{}) != nil {
		return false
	}
	if o.began.IsZero() {
		o.began = time.Now()
	}
	var asked time.Duration
	if delayer, ok := errors.AsType[Delayer](err); ok {
		asked = delayer.RetryAfter()
	}
	left := g.limits.Outage - time.Since(o.began)
	if left <= max(asked, 0) {
		g.giveUp(fmt.Errorf("%w on an outage that outlasts limits.outage_timeout (%v); run the job again once the service is back",
			ErrGaveUp, g.limits.Outage))
		return false
	}
	g.warnOfOutage(ctx, err, left)
	if !isTimeout(err) {
		defer Current(ctx).Pause()() // A service that refuses is not a silent one.
	}
	o.waits++
	pause := max(asked, min(outagePauses.Pause(o.waits), left))
	select {
	case <-time.After(pause):
		return true
	case <-ctx.Done():
		return false
	case <-g.job.Done(): // Even a call that outlives a cancellation does not wait for this.
		return false
	}
}

// Retry repeats something that is safe to repeat for as long as Outage.Wait says.
func Retry(ctx context.Context, try func() error) error {
	var outage Outage
	for {
		err := try()
		if !outage.Wait(ctx, err) {
			return err
		}
	}
}

func (g *guard) warnOfOutage(ctx context.Context, err error, left time.Duration) {
	if call := Current(ctx); call != nil {
		err = fmt.Errorf("%s: %w", call.name, err)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Since(g.warned) >= warningInterval {
		g.warned = time.Now()
		g.log.Warn("waiting for the end of an outage", "at_most", left.Round(time.Second), "error", err)
	}
}
