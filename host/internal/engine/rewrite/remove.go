package rewrite

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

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
	var group errgroup.Group
	group.SetLimit(removeParallelism)
	for i, location := range locations {
		group.Go(func() error {
			if err := files.Delete(ctx, location); err != nil {
				failures[i] = fmt.Errorf("could not remove the unused file %s, which is safe to delete: %w", location, err)
			} else {
				giveUp.Reset(removeTimeout)
			}
			return nil
		})
	}
	_ = group.Wait() // failures holds the errors
	return errors.Join(failures...)
}
