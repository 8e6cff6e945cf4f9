package rewrite

import (
	"context"
	"errors"
	"fmt"
	"time"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/store"
)

const (
	// removeTimeout is how long Remove goes on while no file goes.
	removeTimeout     = time.Minute
	removeParallelism = 16
)

// Remove deletes files that were never committed, even if ctx is cancelled. It
// tries every one unless the store has stopped working, and its error names those that remain.
func Remove(ctx context.Context, files store.Store, locations []string) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	giveUp := time.AfterFunc(removeTimeout, cancel)
	defer giveUp.Stop()
	failures := make([]error, len(locations))
	// Every file is tried or named, so the loop itself must not stop when the deletes give up.
	_ = parallel.Range(context.WithoutCancel(ctx), removeParallelism, len(locations), func(_ context.Context, i int) error {
		if err := files.Delete(ctx, locations[i]); err != nil {
			failures[i] = fmt.Errorf("could not remove the unused file %s, which is safe to delete: %w", locations[i], err)
		} else {
			giveUp.Reset(removeTimeout)
		}
		return nil
	})
	return errors.Join(failures...)
}
