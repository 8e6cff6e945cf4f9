package store

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"sync"
	"time"

	"maintd/host/internal/base/retry"
	"maintd/host/internal/base/stall"
)

const (
	firstGap   = 4 * time.Millisecond
	longestGap = 250 * time.Millisecond
	// shortestGap is where recovery ends, and requests go unpaced again.
	shortestGap = 100 * time.Microsecond
	// settleTime is how long refusals are still put down to the rate before the last widening.
	settleTime = 200 * time.Millisecond
	// halfLife is how soon the gap halves while requests are accepted.
	halfLife = time.Second
	// longestRetryAfter bounds the hold that one reply puts on all other requests.
	longestRetryAfter = 5 * time.Second
)

// throttle spaces out the requests to a bucket that has asked for fewer. An SDK pauses only
// the request that was refused, while the others go on at the rate that caused it.
type throttle struct {
	// turn is held by the request that is next. The others take the gap as it is when their turn comes.
	turn chan struct{}

	mu  sync.Mutex
	gap time.Duration
	// next is the earliest time for another request.
	next time.Time
	// widened is when the gap last grew, and answered when the last reply came.
	widened, answered time.Time
}

// throttled returns send with a throttle of its own.
func throttled(send func(*http.Request) (*http.Response, error)) func(*http.Request) (*http.Response, error) {
	t := &throttle{turn: make(chan struct{}, 1)}
	return func(request *http.Request) (*http.Response, error) {
		t.wait(request.Context())
		response, err := send(request)
		if err == nil {
			t.note(response)
		}
		return response, err
	}
}

// wait returns early if ctx ends, which the request itself then reports.
func (t *throttle) wait(ctx context.Context) {
	if t.reserve() <= 0 {
		return
	}
	defer stall.Current(ctx).Pause()()
	select {
	case t.turn <- struct{}{}:
		defer func() { <-t.turn }()
	case <-ctx.Done():
		return
	}
	for {
		delay := t.reserve()
		if delay <= 0 || retry.Sleep(ctx, delay) != nil {
			return
		}
	}
}

// reserve lets a request go now, or returns how long it is until one may.
func (t *throttle) reserve() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	delay := t.next.Sub(now)
	if delay <= 0 {
		t.next = now.Add(t.gap)
	}
	return delay
}

func (t *throttle) note(response *http.Response) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	elapsed := now.Sub(t.answered)
	t.answered = now
	if response.StatusCode != http.StatusServiceUnavailable && response.StatusCode != http.StatusTooManyRequests {
		t.gap = time.Duration(float64(t.gap) * math.Exp2(-elapsed.Seconds()/halfLife.Seconds()))
		if t.gap < shortestGap {
			t.gap = 0
		}
		return
	}
	if now.Sub(t.widened) >= settleTime {
		t.gap = min(max(2*t.gap, firstGap), longestGap)
		t.widened = now
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16)
	until := now.Add(min(time.Duration(seconds)*time.Second, longestRetryAfter))
	if until.After(t.next) {
		t.next = until
	}
}
