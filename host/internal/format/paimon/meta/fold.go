package meta

import (
	"context"
	"slices"
	"sync"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/table"
)

// manifestReader decodes one manifest.
type manifestReader func(context.Context, manifest.Meta, func(*manifest.Entry) error) error

// FoldLive visits every ADD of a manifest set, one at a time and in no order,
// with whether a scan would find it live. It keeps only the deleted identities
// in memory, and returns them.
func FoldLive(ctx context.Context, read manifestReader, manifests []manifest.Meta,
	visit func(manifestIndex int, entry *manifest.Entry, live bool),
) (map[manifest.Identity]bool, error) {
	var mu sync.Mutex
	deleted := map[manifest.Identity]bool{}
	err := parallel.Range(ctx, ParallelReads, len(manifests), func(ctx context.Context, i int) error {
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
	return deleted, parallel.Range(ctx, ParallelReads, len(manifests), func(ctx context.Context, i int) error {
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

// EachLive is FoldLive for a caller that wants only the live files.
func (t *Table) EachLive(ctx context.Context, manifests []manifest.Meta, visit func(*manifest.Entry)) error {
	_, err := FoldLive(ctx, t.ReadEntries, manifests, func(_ int, entry *manifest.Entry, live bool) {
		if live {
			visit(entry)
		}
	})
	return err
}

// foldEach reads manifests in parallel, and folds the entries of each into a value of its own.
func foldEach[T any](ctx context.Context, read manifestReader, manifests []manifest.Meta, fold func(*T, *manifest.Entry)) ([]T, error) {
	return parallel.Map(ctx, ParallelReads, manifests, func(ctx context.Context, m manifest.Meta) (folded T, err error) {
		err = read(ctx, m, func(entry *manifest.Entry) error {
			fold(&folded, entry)
			return nil
		})
		return folded, err
	})
}

// FoldUnread adds to known, by name, the folds of those manifests that it lacks. A manifest
// never changes, so a commit reads each once however many attempts it takes.
func FoldUnread[T any](ctx context.Context, read manifestReader, manifests []manifest.Meta, known map[string]T,
	fold func(*T, *manifest.Entry),
) error {
	unread := slices.DeleteFunc(slices.Clone(manifests), func(m manifest.Meta) bool {
		_, isKnown := known[m.Name]
		return isKnown
	})
	folds, err := foldEach(ctx, read, unread, fold)
	for i, folded := range folds {
		known[unread[i].Name] = folded
	}
	return err
}

// EachSelected visits the wanted entries in order. It reads as many manifests together as fit in memory.
func EachSelected(ctx context.Context, read manifestReader, manifests []manifest.Meta,
	wanted func(*manifest.Entry) bool, visit func(*manifest.Entry) error,
) error {
	const entriesInBatch = 50_000
	for batch := range BatchesBy(manifests, entriesInBatch, func(m manifest.Meta) int64 { return m.Added + m.Deleted }) {
		selected, err := foldEach(ctx, read, batch, func(entries *[]*manifest.Entry, entry *manifest.Entry) {
			if wanted(entry) {
				*entries = append(*entries, entry)
			}
		})
		if err != nil {
			return err
		}
		for _, entry := range slices.Concat(selected...) {
			if err := visit(entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// NetFiles is the number of live files if each DELETE cancels one ADD. The list
// alone gives it, which makes it a check on totals that came from deltas.
func NetFiles(manifests []manifest.Meta) (files int64) {
	for _, meta := range manifests {
		files += meta.Added - meta.Deleted
	}
	return files
}

// DeltaTotals is what a snapshot's delta adds up to.
type DeltaTotals struct {
	table.Amount
	rows    int64
	isEmpty bool
}

// ReadDeltaTotals reads a snapshot's delta manifests.
func (t *Table) ReadDeltaTotals(ctx context.Context, delta []manifest.Meta, visit func(*manifest.Entry)) (DeltaTotals, error) {
	sum := DeltaTotals{isEmpty: len(delta) == 0}
	for _, meta := range delta {
		err := t.ReadEntries(ctx, meta, func(entry *manifest.Entry) error {
			amount := SignedAmount(entry)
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

// LeadsFrom reports whether the delta is all that lies between two snapshots. It
// is not where a repair replaced the manifest list, which Java commits as an
// OVERWRITE with an empty delta.
func (s DeltaTotals) LeadsFrom(parent, child *Snapshot) bool {
	if child.ID != parent.ID+1 || s.isEmpty && child.CommitKind == KindOverwrite {
		return false
	}
	return parent.TotalRecordCount != nil && child.TotalRecordCount != nil && *parent.TotalRecordCount+s.rows == *child.TotalRecordCount
}

// LeadsFromFiles is LeadsFrom for a caller that follows only data files. Java commits a DELETE that changes
// nothing but vectors as an OVERWRITE with an empty delta too. A repair keeps the index manifest, and
// reassign_row_id moves the next row id.
func (s DeltaTotals) LeadsFromFiles(parent, child *Snapshot) bool {
	if child.IndexManifest != parent.IndexManifest && OrUnknown(child.NextRowID) == OrUnknown(parent.NextRowID) {
		s.isEmpty = false
	}
	return s.LeadsFrom(parent, child)
}

// SignedAmount is what an entry adds to the totals, which is negative for a DELETE.
func SignedAmount(entry *manifest.Entry) table.Amount {
	if entry.Kind == manifest.Delete {
		return table.Amount{Files: -1, Bytes: -entry.File.Size}
	}
	return table.Amount{Files: 1, Bytes: entry.File.Size}
}
