package cleanup

import (
	"context"
	"errors"
	"sync"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/store"
)

// finder looks for files. It remembers those that it has found by a hash, in a fraction
// of the memory that their paths would take.
type finder struct {
	store store.Store
	mutex sync.Mutex
	found map[xxh3.Uint128]struct{}
}

func newFinder(st store.Store) *finder {
	return &finder{store: st, found: map[xxh3.Uint128]struct{}{}}
}

// missing returns those of the files that do not exist.
func (f *finder) missing(ctx context.Context, locations []string) (map[string]bool, error) {
	var unknown []string
	for _, location := range locations {
		if _, ok := f.found[xxh3.HashString128(location)]; !ok {
			unknown = append(unknown, location)
		}
	}
	missing := map[string]bool{}
	return missing, parallel.Each(ctx, scan.ParallelReads, unknown, func(ctx context.Context, location string) error {
		_, err := f.store.Stat(ctx, location)
		f.mutex.Lock()
		defer f.mutex.Unlock()
		switch {
		case err == nil:
			f.found[xxh3.HashString128(location)] = struct{}{}
		case errors.Is(err, store.ErrNotFound):
			missing[location] = true
		default:
			return err
		}
		return nil
	})
}
