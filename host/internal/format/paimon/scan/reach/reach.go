// Package reach finds the files that a Paimon table needs. It takes an inventory of
// every branch's snapshots, tags and changelogs, and walks from those roots.
package reach

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// Walker visits all the files that a table needs.
type Walker struct{ Table *meta.Table }

// ExpiryWaits is how often a root that lacks a file is looked at again. Java's
// expiry removes a snapshot's own file last; the waits come to about a second.
const ExpiryWaits = 12

func (w Walker) Reach(ctx context.Context, visit table.Visitor) error {
	all, err := Inventory(ctx, w.Table, meta.FailOnDamage)
	if err != nil {
		return err
	}
	if err := w.Table.RefreshManifests(ctx); err != nil {
		return err
	}
	return VisitNeeded(ctx, w.Table, RootsOf(all), visit)
}

// VisitNeeded visits the files that some roots need, and fails if required metadata is missing or
// damaged.
func VisitNeeded(ctx context.Context, t *meta.Table, roots []*Root, visit table.Visitor) error {
	var first *Gap
	w := &Walk{Table: t, Roots: roots}
	w.Visit = func(file Reached) error { return visit(file.Reference) }
	w.OnGap = func(g Gap) error {
		if first == nil {
			first = &g
		}
		return first.Cause
	}
	if err := w.Run(ctx); first == nil || !errors.Is(err, store.ErrNotFound) {
		return err
	}
	stored, err := StoredRoots(ctx, t, first.Roots)
	switch {
	case err != nil:
		return err
	case len(stored) == 0:
		return fault.Conflictf("the table was expired or rolled back while it was being read; run the job again: %w", first.Cause)
	}
	r := stored[len(stored)-1]
	return fmt.Errorf("%s needs a %s that is missing; %s: %w", r.Describe(), first.Kind, r.remedy(), first.Cause)
}

func (r *Root) Describe() string {
	if r.Location == "" {
		return fmt.Sprintf("snapshot %d", r.ID)
	}
	return r.Location
}

func (r *Root) remedy() string {
	newer := slices.IndexFunc(r.Branch.Snapshots, func(s *meta.Snapshot) bool { return s.ID > r.ID })
	if r.kind != meta.FileSnapshot || newer < 0 {
		return "`maintd check` lists the damage"
	}
	return fmt.Sprintf("if another engine's expiry stopped half-way, `maintd expire --retain-last %d --older-than 0` finishes it", len(r.Branch.Snapshots)-newer)
}

// StoredRoots returns the roots that are still stored as they were read, once an
// expiry that is under way has had a moment to finish.
func StoredRoots(ctx context.Context, t *meta.Table, roots []*Root) ([]*Root, error) {
	roots = slices.Clone(roots)
	for range t.Attempts(ctx, ExpiryWaits+1, 2) {
		// Roots expire in order, so the last one is worth waiting for.
		isStillStored, err := isStored(ctx, t, roots[len(roots)-1])
		if err != nil {
			return nil, err
		}
		if !isStillStored {
			break
		}
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	err := parallel.Range(ctx, meta.ParallelReads, len(roots), func(ctx context.Context, i int) error {
		isStillStored, err := isStored(ctx, t, roots[i])
		if !isStillStored {
			roots[i] = nil
		}
		return err
	})
	return slices.DeleteFunc(roots, func(r *Root) bool { return r == nil }), err
}

func isStored(ctx context.Context, t *meta.Table, r *Root) (bool, error) {
	if r.Location == "" {
		head, err := r.Branch.Latest(ctx)
		return head != nil && head.IsCopyOf(r.Snapshot), err
	}
	stored, err := t.SnapshotAt(ctx, r.Location)
	return err == nil && stored.IsCopyOf(r.Snapshot), meta.IgnoreNotFound(err)
}

// VisitFreed visits the files that some roots need, except those that the excluding roots among them
// need. It passes over metadata that is missing or damaged, so it may visit too little.
func VisitFreed(ctx context.Context, t *meta.Table, roots []*Root, visit table.Visitor) error {
	w := &Walk{Table: t, Roots: roots}
	w.Visit = func(file Reached) error {
		if file.Kind == meta.FileSchemaVersion || isRootFile(file.Kind) {
			return nil
		}
		return visit(file.Reference)
	}
	w.OnGap = func(g Gap) error {
		if errors.Is(g.Cause, store.ErrNotFound) || !meta.IsPlainName(g.Location[len(t.ManifestLocation("")):]) {
			return nil
		}
		return visit(g.Reference)
	}
	return w.Run(ctx)
}

func isRootFile(kind table.FileKind) bool {
	return kind == meta.FileSnapshot || kind == meta.FileTag || kind == meta.FileLongChangelog
}

var errFound = errors.New("found")

// FirstMissing names a file that some roots require and storage lacks, if there is one.
func FirstMissing(ctx context.Context, t *meta.Table, roots []*Root) (missing string, err error) {
	const statsInBatch = 1024
	var batch []string
	flush := func() error {
		lost, err := t.MissingFiles(ctx, batch)
		batch = batch[:0]
		if err == nil && len(lost) > 0 {
			missing, err = lost[0], errFound
		}
		return err
	}
	w := &Walk{Table: t, Roots: roots}
	w.OnGap = func(g Gap) error {
		missing = g.Location
		return errFound
	}
	w.Visit = func(file Reached) error {
		if file.Need == Required {
			batch = append(batch, file.Location)
		}
		if len(batch) < statsInBatch {
			return nil
		}
		return flush()
	}
	if err = w.Run(ctx); err == nil {
		err = flush()
	}
	if errors.Is(err, errFound) {
		return missing, nil
	}
	return "", err
}
