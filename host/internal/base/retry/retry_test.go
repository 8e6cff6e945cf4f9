package retry

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

// startTimes runs a loop on a fake clock, and returns the second at which each attempt began and the loop ended.
func startTimes(t *testing.T, policy Policy, timeout time.Duration, body func(*Attempt)) (seconds []float64) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		start := time.Now()
		for attempt := range policy.Attempts(ctx) {
			seconds = append(seconds, time.Since(start).Seconds())
			if attempt.Number != len(seconds) || attempt.Last != (len(seconds) == policy.Limit) {
				t.Errorf("attempt %d is %+v", len(seconds), *attempt)
			}
			body(attempt)
		}
		seconds = append(seconds, time.Since(start).Seconds())
	})
	return seconds
}

func TestAttempts(t *testing.T) {
	nothing := func(*Attempt) {}
	for name, c := range map[string]struct {
		policy  Policy
		timeout time.Duration
		body    func(*Attempt)
		want    []float64
	}{
		"pauses grow to the longest, and none follows the last attempt": {
			Policy{Limit: 5, First: time.Second, Growth: 2, Longest: 5 * time.Second}, time.Hour, nothing, []float64{0, 1, 3, 7, 12, 12},
		},
		"the context cuts a pause short": {
			Policy{First: 2 * time.Second}, 5 * time.Second, nothing, []float64{0, 2, 4, 5},
		},
		"a context that has ended allows one attempt": {
			Policy{First: time.Nanosecond}, 0, nothing, []float64{0, 0},
		},
		"without pauses the context is left to the body": {
			Policy{Limit: 3}, 0, nothing, []float64{0, 0, 0, 0},
		},
		"the body sets the pause": {
			Policy{Limit: 3, First: time.Minute}, time.Hour,
			func(a *Attempt) { a.Pause = time.Duration(a.Number-1) * time.Second }, []float64{0, 0, 1, 1},
		},
	} {
		if got := startTimes(t, c.policy, c.timeout, c.body); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestJitterSpreadsPausesOverItsShare(t *testing.T) {
	policy := Policy{First: time.Second, Growth: 2, Longest: 4 * time.Second, Jitter: 0.5}
	var pauses []time.Duration
	for range 1000 {
		pauses = append(pauses, policy.Pause(5000)) // far beyond where the growth overflows
	}
	shortest, longest := slices.Min(pauses), slices.Max(pauses)
	if shortest < 2*time.Second || longest > 4*time.Second || longest-shortest < time.Second {
		t.Errorf("pauses run from %v to %v, want 2s to 4s", shortest, longest)
	}
}

func TestSleepReturnsTheCause(t *testing.T) {
	want := errors.New("stalled")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(want)
	if got := Sleep(ctx, time.Hour); !errors.Is(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
