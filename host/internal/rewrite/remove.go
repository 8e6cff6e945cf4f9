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
	removeTimeout     = time.Minute // for each file
	removeParallelism = 16
)

// Remove deletes files that were never committed, even if ctx is cancelled. It
// tries every one, and its error names those that remain.
func Remove(ctx context.Context, files store.Store, locations []string) error {
	failures := make([]error, len(locations))
	var group errgroup.Group
	group.SetLimit(removeParallelism)
	for i, location := range locations {
		group.Go(func() error {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), removeTimeout)
			defer cancel()
			if err := files.Delete(ctx, location); err != nil {
				failures[i] = fmt.Errorf("could not remove the unused file %s, which is safe to delete: %w", location, err)
			}
			return nil
		})
	}
	_ = group.Wait() // failures holds the errors
	return errors.Join(failures...)
}
