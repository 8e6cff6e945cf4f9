package budget_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"

	"maintd/host/internal/base/budget"
)

func reserve(t *testing.T, b *budget.Budget, bytes int64) *budget.Reservation {
	t.Helper()
	r, err := b.Reserve(t.Context(), bytes)
	if err != nil {
		t.Error(err)
	}
	return r
}

func TestTasksWaitTheirTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budget.New(100)
		first := reserve(t, b, 60)
		go reserve(t, b, 70)
		synctest.Wait()
		go reserve(t, b, 10)
		if synctest.Wait(); b.Used() != 60 {
			t.Errorf("a small task overtook a large one: %d in use", b.Used())
		}
		first.Release()
		first.Release()
		if synctest.Wait(); b.Used() != 80 {
			t.Errorf("%d in use, want 80", b.Used())
		}
	})
}

func TestAnUrgentTaskOvertakesThoseThatWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budget.New(100)
		first := reserve(t, b, 60)
		go reserve(t, b, 70)
		synctest.Wait()
		if _, err := b.Reserve(budget.Urgent(t.Context()), 10); err != nil || b.Used() != 70 {
			t.Errorf("got %v, with %d in use; want 70", err, b.Used())
		}
		first.Release()
	})
}

func TestACancelledTaskLeavesTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budget.New(100)
		reserve(t, b, 60)
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			if _, err := b.Reserve(ctx, 70); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
		}()
		synctest.Wait()
		go reserve(t, b, 10)
		synctest.Wait()
		cancel()
		if synctest.Wait(); b.Used() != 70 {
			t.Errorf("%d in use, want 70", b.Used())
		}
	})
}

func TestOneOfTwoGrowingTasksGivesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := budget.New(100)
		first, second := reserve(t, b, 40), reserve(t, b, 40)
		grown := make(chan error)
		go func() { grown <- first.GrowTo(t.Context(), 90) }()
		synctest.Wait()
		if err := second.GrowTo(t.Context(), 90); !errors.Is(err, budget.ErrContended) {
			t.Errorf("got %v", err)
		}
		second.Release()
		if err := <-grown; err != nil || b.Used() != 90 {
			t.Errorf("got %v with %d in use", err, b.Used())
		}
	})
}

func TestAnAmountThatSufficesIsRoundedUp(t *testing.T) {
	message := (&budget.TooLargeError{Limit: 64 << 20, Enough: 100<<20 + 1}).Error()
	if !strings.Contains(message, "needs 101 MiB of memory") {
		t.Errorf("got %q, want a need of 101 MiB", message)
	}
}

// The request that was refused is not stated, since later ones may be larger.
func TestWhatCanNeverFitNamesLimitAndRemedy(t *testing.T) {
	b := budget.New(64 << 20)
	_, err := b.Reserve(t.Context(), 100<<20)
	for _, err := range []error{err, reserve(t, b, 1).GrowTo(t.Context(), 100<<20)} {
		for _, phrase := range []string{"a larger amount of memory", "64 MiB", "--memory-limit", "limits.memory"} {
			if err == nil || !strings.Contains(err.Error(), phrase) {
				t.Errorf("got %v, want %q in it", err, phrase)
			}
		}
	}
}
