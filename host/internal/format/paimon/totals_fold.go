package paimon

import (
	"context"
	"errors"
	"sync"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/base/retry"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// manifestReader decodes one manifest.
type manifestReader func(context.Context, manifest.Meta, func(*manifest.Entry) error) error

// foldLive visits every ADD of a manifest set, one at a time and in no order,
// with whether a scan would find it live. It keeps only the deleted identities
// in memory, and returns them.
func foldLive(ctx context.Context, read manifestReader, manifests []manifest.Meta,
	visit func(manifestIndex int, entry *manifest.Entry, live bool),
) (map[manifest.Identity]bool, error) {
	var mu sync.Mutex
	deleted := map[manifest.Identity]bool{}
	err := parallel.Range(ctx, parallelReads, len(manifests), func(ctx context.Context, i int) error {
		if manifests[i].Deleted == 0 {
			return nil
		}
		return read(ctx, manifests[i], func(entry *manifest.Entry) error {
			if entry.Kind == manifest.Delete {
				mu.Lock()
				defer mu.Unlock()
				deleted[entry.Identity()] = true
			}
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	return deleted, parallel.Range(ctx, parallelReads, len(manifests), func(ctx context.Context, i int) error {
		if manifests[i].Added == 0 && manifests[i].Deleted > 0 {
			return nil
		}
		return read(ctx, manifests[i], func(entry *manifest.Entry) error {
			if entry.Kind == manifest.Add {
				live := len(deleted) == 0 || !deleted[entry.Identity()]
				mu.Lock()
				defer mu.Unlock()
				visit(i, entry, live)
			}
			return nil
		})
	})
}

// netFiles is the number of live files if each DELETE cancels one ADD. The list
// alone gives it, which makes it a check on totals that came from deltas.
func netFiles(manifests []manifest.Meta) (files int64) {
	for _, meta := range manifests {
		files += meta.Added - meta.Deleted
	}
	return files
}

// step is what a snapshot's delta adds up to.
type step struct {
	table.Amount
	rows    int64
	isEmpty bool
}

// readStep reads a snapshot's delta manifests.
func (t *paimonTable) readStep(ctx context.Context, delta []manifest.Meta, visit func(*manifest.Entry)) (step, error) {
	sum := step{isEmpty: len(delta) == 0}
	for _, meta := range delta {
		err := t.readEntries(ctx, meta, func(entry *manifest.Entry) error {
			amount := signedAmount(entry)
			sum.Amount, sum.rows = sum.Plus(amount), sum.rows+amount.Files*entry.File.Rows
			visit(entry)
			return nil
		})
		if err != nil {
			return sum, err
		}
	}
	return sum, nil
}

// leadsFrom reports whether the step is all that lies between two snapshots. It
// is not where a repair replaced the manifest list, which Java commits as an
// OVERWRITE with an empty delta.
func (s step) leadsFrom(parent, child *snapshot) bool {
	if child.ID != parent.ID+1 || s.isEmpty && child.CommitKind == kindOverwrite {
		return false
	}
	return parent.TotalRecordCount != nil && child.TotalRecordCount != nil && *parent.TotalRecordCount+s.rows == *child.TotalRecordCount
}

// againIfExpired reads the head again if an expiry removed one of its files meanwhile.
func againIfExpired[T any](ctx context.Context, read func() (T, error)) (result T, err error) {
	for range (retry.Policy{Limit: scanAttempts}).Attempts(ctx) {
		if result, err = read(); !errors.Is(err, store.ErrNotFound) {
			break
		}
	}
	return result, err
}
