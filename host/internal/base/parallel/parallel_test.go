package parallel

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheLimitIsUsedAndKept(t *testing.T) {
	for limit, want := range map[int]time.Duration{0: 6 * time.Second, 1: 6 * time.Second, 3: 2 * time.Second, 100: time.Second} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			err := Each(t.Context(), limit, make([]int, 6), func(context.Context, int) error {
				time.Sleep(time.Second)
				return nil
			})
			if took := time.Since(start); err != nil || took != want {
				t.Errorf("limit %d: six calls of a second took %v, want %v; error %v", limit, took, want, err)
			}
		})
	}
}

func TestMapKeepsTheOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, err := Map(t.Context(), 3, []int{3, 2, 1}, func(_ context.Context, n int) (int, error) {
			time.Sleep(time.Duration(n) * time.Second)
			return 10 * n, nil
		})
		if want := []int{30, 20, 10}; err != nil || !slices.Equal(got, want) {
			t.Errorf("got %v and %v, want %v", got, err, want)
		}
	})
}

func TestTheFirstErrorCancelsAndAwaitsTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		want := errors.New("the first")
		var ended atomic.Int64
		err := Range(t.Context(), 3, 100, func(ctx context.Context, i int) error {
			defer ended.Add(1)
			if i == 2 {
				time.Sleep(time.Second)
				return want
			}
			<-ctx.Done()
			time.Sleep(time.Second)
			return ctx.Err()
		})
		if !errors.Is(err, want) || ended.Load() != 3 {
			t.Errorf("got %v after %d calls, want %v after 3", err, ended.Load(), want)
		}
	})
}

func TestWorkThatWasCutShortIsNoSuccess(t *testing.T) {
	own := errors.New("the call's own error")
	for returned, want := range map[error]error{nil: context.Canceled, own: own} {
		ctx, cancel := context.WithCancel(t.Context())
		calls := 0
		results, err := Map(ctx, 1, make([]int, 5), func(context.Context, int) (int, error) {
			calls++
			cancel()
			return 1, returned
		})
		if !errors.Is(err, want) || results != nil || calls != 1 {
			t.Errorf("got %v and %v after %d calls, want only %v after 1", results, err, calls, want)
		}
	}
}
