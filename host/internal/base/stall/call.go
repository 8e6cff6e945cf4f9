package stall

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"
)

// position is how far a call has got.
type position struct {
	// bytes is the most that any attempt at the current step has moved. To move
	// the same bytes again is no progress.
	bytes int64
	// silence is how long earlier attempts have waited there.
	silence time.Duration
}

// Call is one operation on a service, of any number of requests. It is safe for
// concurrent use. A nil Call does nothing.
type Call struct {
	guard        *guard
	name         string
	limit        time.Duration
	cancel       context.CancelCauseFunc
	resumeCaller func()

	mu sync.Mutex
	position
	since   time.Time // when the clock last started
	timer   *time.Timer
	pauses  int
	ended   bool
	stalled bool
	// carries is unset for the call that made the guard give up: it gets one more try.
	carries bool
}

type callKey struct{}

// Current returns the innermost call of a context, or nil.
func Current(ctx context.Context) *Call {
	c, _ := ctx.Value(callKey{}).(*Call)
	return c
}

// Begin starts the clock of a call, which must End. If the call stalls, its context
// and the job's are cancelled. The name appears in errors, and is the same for each
// repetition of the call.
func Begin(ctx context.Context, name string) (context.Context, *Call) {
	g := guardOf(ctx)
	if g == nil {
		return ctx, nil
	}
	// A call within a call, such as one for credentials, is timed by itself.
	c := &Call{guard: g, name: name, limit: g.limits.Stall, resumeCaller: Current(ctx).Pause(), carries: true}
	g.mu.Lock()
	c.position = g.unanswered[name]
	if g.reason != nil {
		c.limit = min(c.limit, graceTimeout)
	}
	g.mu.Unlock()
	ctx, c.cancel = context.WithCancelCause(ctx)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.since = time.Now()
	c.timer = time.AfterFunc(c.limit-c.silence, c.check)
	return context.WithValue(ctx, callKey{}, c), c
}

// Do runs a function as one call.
func Do(ctx context.Context, name string, call func(context.Context) error) (err error) {
	ctx, c := Begin(ctx, name)
	defer func() { c.End(err) }()
	return call(ctx)
}

// check runs when the call may have stalled. Progress only moves c.since, as that is
// cheaper than to set a timer for each few bytes.
func (c *Call) check() {
	c.mu.Lock()
	defer c.mu.Unlock()
	left := c.limit - c.silence - time.Since(c.since)
	switch {
	case c.ended:
	case c.pauses > 0:
		c.timer.Reset(c.limit)
	case left > 0:
		c.timer.Reset(left)
	default:
		reason := fmt.Errorf("%w after %v without progress in %s; check the service and the network, or raise limits.stall_timeout",
			ErrGaveUp, c.limit, c.name)
		c.stalled = true
		c.carries = !c.guard.giveUp(reason)
		c.cancel(reason)
	}
}

// End stops the clock, and is told how the call ended. Later calls do nothing.
func (c *Call) End(err error) {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ended {
		return
	}
	c.ended = true
	c.timer.Stop()
	c.cancel(nil)
	c.resumeCaller()

	c.guard.mu.Lock()
	defer c.guard.mu.Unlock()
	if err != nil && c.carries && (c.stalled || isTimeout(err)) {
		c.guard.unanswered[c.name] = position{c.bytes, c.silence + time.Since(c.since)}
	} else {
		delete(c.guard.unanswered, c.name)
	}
}

// Pause stops the clock while the call waits for something other than its service.
// The clock starts afresh on resume.
func (c *Call) Pause() (resume func()) {
	if c == nil {
		return func() {}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pauses++
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.pauses--
		c.since = time.Now()
	}
}

// StepDone notes that a part of the call is done for good, such as a page of a listing.
func (c *Call) StepDone() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.position, c.since = position{}, time.Now()
}

// Track returns the body of a request or of a reply, whose bytes count as progress.
func (c *Call) Track(body io.ReadCloser) io.ReadCloser {
	if c == nil {
		return body
	}
	return &trackedBody{ReadCloser: body, call: c}
}

type trackedBody struct {
	io.ReadCloser
	call  *Call
	bytes int64
}

func (b *trackedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.bytes += int64(n)
	c := b.call
	c.mu.Lock()
	defer c.mu.Unlock()
	if b.bytes > c.bytes {
		c.position, c.since = position{bytes: b.bytes}, time.Now()
	}
	return n, err
}

// isTimeout tells a service that was silent from one that refused.
func isTimeout(err error) bool {
	var timeout interface{ Timeout() bool }
	return errors.Is(err, context.DeadlineExceeded) || errors.As(err, &timeout) && timeout.Timeout()
}
