package job

import (
	"context"
	"fmt"
	"time"

	"maintd/host/internal/table"
)

// restoreHold says why a scheduled expiry must wait, or returns nil. It would take again,
// within minutes, the snapshots that a user has just brought back.
func (c *cleaner) restoreHold(ctx context.Context) (*table.Skip, error) {
	runs, _, err := c.trash.Runs(ctx)
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		if run.Job == expireJob && !run.Restored.IsZero() && !run.IsNeighbours() && run.PurgeAfter.After(time.Now()) {
			reason := fmt.Sprintf("run %s was restored, so scheduled expiry waits until %s; `maintd expire` does not wait", run.ID, run.PurgeAfter.Format(time.RFC3339))
			return &table.Skip{Code: "recently_restored", Reason: reason}, nil
		}
	}
	return nil, nil
}
