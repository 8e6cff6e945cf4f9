// Package retry counts attempts and pauses between them.
//
// It never sees an error. The loop's body decides what is safe to repeat and what to
// report, so a commit whose outcome is unknown cannot be repeated or hidden by accident.
package retry

import (
	"cmp"
	"context"
	"iter"
	"math"
	"math/rand/v2"
	"time"
)

// Policy says how often to try, and how long to pause in between.
type Policy struct {
	Limit   int           // the most attempts; 0 sets no limit
	First   time.Duration // the pause after the first attempt; 0 means no pauses
	Growth  float64       // each pause is this many times the one before; 0 means 1
	Longest time.Duration // where the growth ends; 0 means an hour
	Jitter  float64       // up to this share of each pause is left out at random
}

// Attempt is one pass through a loop.
type Attempt struct {
	Number int           // from 1
	Last   bool          // the policy allows no other
	Pause  time.Duration // what follows this attempt; the loop's body may change it
}

// Attempts is for a loop that returns or breaks when it is done. There is always a first
// attempt. The loop ends by itself after the last one, or if ctx ends before a pause is over.
// Where there is no pause, it is for the next attempt to notice that ctx has ended.
func (p Policy) Attempts(ctx context.Context) iter.Seq[*Attempt] {
	return func(yield func(*Attempt) bool) {
		for n := 1; ; n++ {
			attempt := Attempt{Number: n, Last: n == p.Limit, Pause: p.Pause(n)}
			if !yield(&attempt) || attempt.Last {
				return
			}
			if attempt.Pause > 0 && Sleep(ctx, attempt.Pause) != nil {
				return
			}
		}
	}
}

// Pause returns how long to wait after the attempt of the given number.
func (p Policy) Pause(number int) time.Duration {
	pause := float64(p.First) * math.Pow(max(p.Growth, 1), float64(number-1))
	pause = min(pause, float64(cmp.Or(p.Longest, time.Hour)))
	return time.Duration(pause * (1 - p.Jitter*rand.Float64()))
}

// Sleep waits for d. If ctx ends first, or has ended, it returns the cause.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}
