// Package parallel does the same work for many items, a limited number at a time.
package parallel

import (
	"cmp"
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Range calls do for 0 to n-1, at most limit at a time, and waits for the calls.
//
// The first error cancels the context of the other calls, no more are started, and that
// error is returned. Otherwise the result is ctx.Err(), so nil means that all the work is done.
func Range(ctx context.Context, limit, n int, do func(ctx context.Context, i int) error) error {
	group, running := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range min(max(limit, 1), n) {
		group.Go(func() error {
			for {
				i := int(taken.Add(1)) - 1
				if i >= n || running.Err() != nil {
					return nil
				}
				if err := do(running, i); err != nil {
					return err
				}
			}
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// Each is Range over items.
func Each[T any](ctx context.Context, limit int, items []T, do func(context.Context, T) error) error {
	return Range(ctx, limit, len(items), func(ctx context.Context, i int) error { return do(ctx, items[i]) })
}

// Map is Each with results, in the order of the items. After an error there are none.
func Map[In, Out any](ctx context.Context, limit int, items []In, do func(context.Context, In) (Out, error)) ([]Out, error) {
	results := make([]Out, len(items))
	err := Range(ctx, limit, len(items), func(ctx context.Context, i int) (err error) {
		results[i], err = do(ctx, items[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}
