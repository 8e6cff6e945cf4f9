package pace

import (
	"context"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"maintd/host/internal/base/stall"
)

func TestWaitingForATurnIsNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		meter := NewMeter()
		meter.Limit(1)
		limits := stall.Limits{Stall: time.Second / 2}
		err := stall.Guard(With(t.Context(), meter), limits, slog.New(slog.DiscardHandler), func(ctx context.Context) error {
			return stall.Do(ctx, "move", func(ctx context.Context) error {
				for range 5 {
					Request(ctx)
				}
				return ctx.Err()
			})
		})
		if err != nil {
			t.Errorf("got %v, want no error", err)
		}
	})
}
