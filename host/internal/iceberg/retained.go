package iceberg

import (
	"context"
	"time"
)

// Retained implements table.Retainer.
func (h *handle) Retained(ctx context.Context, branch string) (count int, oldest time.Time, err error) {
	history, err := h.Snapshots(ctx, branch, time.Time{})
	if len(history) > 0 {
		oldest = history[0].Time
	}
	return len(history), oldest, err
}
