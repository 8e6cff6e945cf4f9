package job

import (
	"context"
	"fmt"
	"slices"
	"time"

	"maintd/host/internal/table"
)

// rivalWarnings tells of another engine that has compacted the table lately.
// Such an engine fails when it next compacts a file that we have replaced.
func rivalWarnings(ctx context.Context, t table.Table, request CompactRequest) ([]string, error) {
	if request.Options.RivalWindow == 0 {
		return []string{}, nil
	}
	recent, err := t.Snapshots(ctx, request.Branch, time.Now().Add(-request.Options.RivalWindow))
	if err != nil {
		return nil, fmt.Errorf("looking for another compactor: %w", err)
	}
	for _, snapshot := range slices.Backward(recent) {
		if snapshot.RivalCompactor != "" {
			return []string{fmt.Sprintf(
				"another compactor is at work: commit user %s made snapshot %d %s ago. "+
					"Its job will fail when it compacts a file that maintd has replaced; "+
					"set 'write-only' = 'true' on the table's writers and stop any dedicated compaction job",
				snapshot.RivalCompactor, snapshot.ID, max(0, time.Since(snapshot.Time)).Round(time.Second),
			)}, nil
		}
	}
	return []string{}, nil
}
