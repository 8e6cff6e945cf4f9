package paimon

import (
	"context"

	"golang.org/x/sync/errgroup"
)

// parallelReads hides an object store's latency, and bounds how many
// manifests are in memory.
const parallelReads = 16

func inParallel(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for i := 0; i < n && groupCtx.Err() == nil; i++ {
		group.Go(func() error { return do(groupCtx, i) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
