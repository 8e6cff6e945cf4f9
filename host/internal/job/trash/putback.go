package trash

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/store"
)

// PutBack copies wanted files out of the trash, and never over a file. It calls back,
// one at a time, for each that it brought.
func (r *Run) PutBack(ctx context.Context, want func(Item) bool, back func(Item)) error {
	var mu sync.Mutex
	_, err := r.eachPart(ctx, want, func(bin string, items []Item) error {
		held, err := r.held(ctx, bin)
		if err != nil {
			return err
		}
		items = slices.DeleteFunc(items, func(item Item) bool {
			_, isHeld := held[r.trashed(bin, item.Place)]
			return !isHeld
		})
		return parallel.Each(ctx, r.trash.parallelism, items, func(ctx context.Context, item Item) error {
			err := r.trash.files.CopyIfAbsent(ctx, r.trashed(bin, item.Place), item.Location)
			if err == nil {
				mu.Lock()
				defer mu.Unlock()
				back(item)
			} else if !errors.Is(err, store.ErrExists) {
				return err
			}
			return nil
		})
	})
	return err
}

// Inventory visits every file that the run set out to remove, and says if the trash has it.
func (r *Run) Inventory(ctx context.Context, visit func(item Item, isHeld bool)) error {
	_, err := r.eachPart(ctx, func(Item) bool { return true }, func(bin string, items []Item) error {
		held, err := r.held(ctx, bin)
		if err != nil {
			return err
		}
		for _, item := range items {
			_, isHeld := held[r.trashed(bin, item.Place)]
			visit(item, isHeld)
		}
		return nil
	})
	return err
}

// Lost returns the wanted files of the run that are not in their places, up to a
// limit, and counts those that it names outside the table's roots.
func (r *Run) Lost(ctx context.Context, want func(Item) bool, limit int) (lost []string, outside int, err error) {
	var mu sync.Mutex
	outside, err = r.eachPart(ctx, want, func(_ string, items []Item) error {
		return parallel.Each(ctx, r.trash.parallelism, items, func(ctx context.Context, item Item) error {
			_, err := r.trash.files.Stat(ctx, item.Location)
			if !errors.Is(err, store.ErrNotFound) {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			if len(lost) < limit {
				lost = append(lost, item.Location)
			}
			return nil
		})
	})
	return lost, outside, err
}

// PutBackDiscarded is PutBack for one file that the commit removed. It fails with
// store.ErrExists if the file is in place, and store.ErrNotFound if the run lacks it.
func (r *Run) PutBackDiscarded(ctx context.Context, location string) error {
	place, ok := r.trash.roots.Find(location)
	if !ok {
		return fmt.Errorf("run %s names %s, which is not within the table's folders", r.ID, location)
	}
	from := r.trashed(discardedBin, place)
	if store.IsLink(r.folder(place.Root)) || store.IsLink(store.Parent(from)) || store.IsLink(from) {
		return fmt.Errorf("%s leads through a link: %w", from, ErrDamaged)
	}
	return r.trash.files.CopyIfAbsent(ctx, from, r.trash.roots.Location(place))
}
