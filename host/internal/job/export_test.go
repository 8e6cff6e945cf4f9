package job

import "context"

// PurgeTrash is the last step of a clean-up, by itself.
func (r *Runner) PurgeTrash(ctx context.Context, target Target) (*PurgeResult, error) {
	var result Cleanup
	c, err := r.newCleaner(ctx, target, "purging", removalOptions{parallelism: defaultCleanupParallelism}, &result)
	if err != nil {
		return nil, err
	}
	entries, err := c.trash.Entries(ctx)
	if err == nil {
		err = c.purge(ctx, entries)
	}
	return &result.Purged, err
}
