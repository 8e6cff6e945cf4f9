package stall

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"maintd/host/internal/base/fault"
)

var limits = Limits{Stall: 3 * time.Minute, Outage: 5 * time.Minute}

// guarded runs a job on a fake clock, and returns how long it took.
func guarded(t *testing.T, job func(context.Context) error) (took time.Duration, err error) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		err = Guard(t.Context(), limits, slog.New(slog.DiscardHandler), job)
		took = time.Since(start)
	})
	return took, err
}

func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func wantGaveUp(t *testing.T, err error, setting string, took, want time.Duration) {
	t.Helper()
	if !errors.Is(err, ErrGaveUp) || !strings.Contains(err.Error(), setting) || took != want {
		t.Errorf("got %v after %v; want an error that names %s after %v", err, took, setting, want)
	}
}

// slowBody gives a byte each minute.
type slowBody struct {
	ctx   context.Context
	bytes int
}

func (b *slowBody) Close() error { return nil }

func (b *slowBody) Read([]byte) (int, error) {
	if b.bytes == 0 {
		return 0, io.EOF
	}
	select {
	case <-b.ctx.Done():
		return 0, b.ctx.Err()
	case <-time.After(time.Minute):
		b.bytes--
		return 1, nil
	}
}

func download(ctx context.Context, bytes int) error {
	_, err := io.Copy(io.Discard, Current(ctx).Track(&slowBody{ctx, bytes}))
	return err
}

func TestOneStalledCallEndsTheWholeJob(t *testing.T) {
	took, err := guarded(t, func(ctx context.Context) error {
		go func() { _ = Do(ctx, "read", hang) }()
		return hang(ctx)
	})
	wantGaveUp(t, err, "limits.stall_timeout", took, limits.Stall)
}

func TestAJobThatWorksOrWaitsItsTurnNeverStalls(t *testing.T) {
	for name, job := range map[string]func(context.Context) error{
		"between calls": func(ctx context.Context) error {
			_ = Do(ctx, "read", func(context.Context) error { return nil })
			time.Sleep(time.Hour)
			return ctx.Err()
		},
		"in a slow transfer": func(ctx context.Context) error {
			return Do(ctx, "read", func(ctx context.Context) error { return download(ctx, 60) })
		},
		"in a call of many steps": func(ctx context.Context) error {
			return Do(ctx, "list", func(ctx context.Context) error {
				for range 10 {
					_ = download(ctx, 2)
					Current(ctx).StepDone()
				}
				return ctx.Err()
			})
		},
		"in a pause": func(ctx context.Context) error {
			return Do(ctx, "read", func(ctx context.Context) error {
				resume := Current(ctx).Pause()
				time.Sleep(time.Hour)
				resume()
				return download(ctx, 1)
			})
		},
		"in a call within a call": func(ctx context.Context) error {
			return Do(ctx, "outer", func(ctx context.Context) error {
				return Do(ctx, "inner", func(ctx context.Context) error { return download(ctx, 60) })
			})
		},
	} {
		if _, err := guarded(t, job); err != nil {
			t.Errorf("%s: got %v, want no error", name, err)
		}
	}
}

func TestTheSameBytesAgainAreNoProgress(t *testing.T) {
	took, err := guarded(t, func(ctx context.Context) error {
		return Do(ctx, "read", func(ctx context.Context) error {
			for ctx.Err() == nil {
				_ = download(ctx, 2)
			}
			return ctx.Err()
		})
	})
	wantGaveUp(t, err, "limits.stall_timeout", took, 2*time.Minute+limits.Stall)
}

func TestAClientsOwnTimeoutDoesNotHideAStall(t *testing.T) {
	took, err := guarded(t, func(ctx context.Context) error {
		for ctx.Err() == nil {
			_ = Do(ctx, "load", func(context.Context) error { return nil })
			_ = Do(ctx, "commit", func(ctx context.Context) error {
				ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
				defer cancel()
				return hang(ctx)
			})
		}
		return ctx.Err()
	})
	wantGaveUp(t, err, "limits.stall_timeout", took, limits.Stall)
}

func TestSettlingAStalledCommitIsBriefAndKeepsTheOutcomeUnknown(t *testing.T) {
	took, err := guarded(t, func(ctx context.Context) (err error) {
		for range 8 {
			err = Do(context.WithoutCancel(ctx), "commit", hang)
		}
		return fault.Unknownf("it may have landed: %w", err)
	})
	wantGaveUp(t, err, "limits.stall_timeout", took, limits.Stall+graceTimeout)
	if class := fault.ClassOf(err); class != fault.Unknown {
		t.Errorf("got the class %s, want commit_unknown", class.Code())
	}
}

// outageFor is a call to a service that is back after the given time.
func outageFor(ctx context.Context, duration time.Duration) error {
	back := time.Now().Add(duration)
	return Do(ctx, "read", func(ctx context.Context) error {
		return Retry(ctx, func() error {
			if time.Now().Before(back) {
				return Unavailable(errors.New("503"))
			}
			return ctx.Err()
		})
	})
}

func TestAnOutageIsWaitedForOnlyWithWorkAtStake(t *testing.T) {
	took, err := guarded(t, func(ctx context.Context) error { return outageFor(ctx, time.Second) })
	if !IsOutage(err) || took != 0 {
		t.Errorf("with nothing at stake: got %v after %v, want the outage at once", err, took)
	}
	_, err = guarded(t, func(ctx context.Context) error {
		WorkAtStake(ctx)
		return outageFor(ctx, limits.Outage-time.Second)
	})
	if err != nil {
		t.Errorf("with work at stake: got %v, want no error", err)
	}
}

func TestACallThatMustNotComeLateWaitsForNoOutage(t *testing.T) {
	took, err := guarded(t, func(ctx context.Context) error {
		WorkAtStake(ctx)
		return outageFor(WithoutWaiting(ctx), time.Second)
	})
	if !IsOutage(err) || took != 0 {
		t.Errorf("got %v after %v, want the outage at once", err, took)
	}
}

func TestALongOutageIsWaitedForOnce(t *testing.T) {
	took, err := guarded(t, func(ctx context.Context) error {
		WorkAtStake(ctx)
		return errors.Join(outageFor(ctx, time.Hour), outageFor(context.WithoutCancel(ctx), time.Hour))
	})
	wantGaveUp(t, err, "limits.outage_timeout", took, limits.Outage)
}

func TestACancellationEndsTheWaitOfACommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		start := time.Now()
		err := Guard(ctx, limits, slog.New(slog.DiscardHandler), func(ctx context.Context) error {
			WorkAtStake(ctx)
			return outageFor(context.WithoutCancel(ctx), time.Hour)
		})
		if took := time.Since(start); !IsOutage(err) || took != time.Minute {
			t.Errorf("got %v after %v, want the outage after 1m", err, took)
		}
	})
}
