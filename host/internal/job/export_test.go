package job

import "context"

// PurgeTrash is the last step of a clean-up, by itself.
func PurgeTrash(ctx context.Context, run *Run) (*PurgeResult, error) {
	var result Cleanup
	c, err := newCleaner(ctx, run, "purging", RemovalOptions{Parallelism: defaultCleanupParallelism}, &result)
	if err != nil {
		return nil, err
	}
	entries, err := c.trash.Entries(ctx)
	if err == nil {
		err = c.purge(ctx, entries)
	}
	return &result.Purged, err
}
