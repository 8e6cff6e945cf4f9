// Package pace counts and limits the requests that are made on behalf of one
// catalog. The meter travels in the context, so it also reaches the stores that a
// catalog opens with credentials of its own.
package pace

import (
	"context"
	"sync/atomic"

	"golang.org/x/time/rate"

	"maintd/host/internal/base/retry"
	"maintd/host/internal/base/stall"
)

// Meter is safe for concurrent use.
type Meter struct {
	limiter  *rate.Limiter
	requests atomic.Int64
}

// NewMeter returns a meter with no limit.
func NewMeter() *Meter { return &Meter{limiter: rate.NewLimiter(rate.Inf, 1)} }

// Limit sets the requests allowed each second; zero lifts the limit.
func (m *Meter) Limit(perSecond int) {
	if perSecond == 0 {
		m.limiter.SetLimit(rate.Inf)
		return
	}
	m.limiter.SetLimit(rate.Limit(perSecond))
	m.limiter.SetBurst(max(1, perSecond/10))
}

// Requests returns how many have been made.
func (m *Meter) Requests() int64 { return m.requests.Load() }

type meterKey struct{}

// With returns a context whose requests go through the meter.
func With(ctx context.Context, m *Meter) context.Context {
	return context.WithValue(ctx, meterKey{}, m)
}

// Request counts one request and waits for its turn. It returns early if ctx
// ends, which the request itself then reports.
func Request(ctx context.Context) {
	m, ok := ctx.Value(meterKey{}).(*Meter)
	if !ok {
		return
	}
	m.requests.Add(1)
	turn := m.limiter.Reserve()
	if delay := turn.Delay(); delay > 0 {
		defer stall.Current(ctx).Pause()()
		if retry.Sleep(ctx, delay) != nil {
			turn.Cancel()
		}
	}
}
