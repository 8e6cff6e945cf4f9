package paimon

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// expiryWaits is how often a root that lacks a file is looked at again. Java's
// expiry removes a snapshot's own file last; the waits come to about a second.
const expiryWaits = 12

func (t *paimonTable) Reach(ctx context.Context, visit table.Visitor) error {
	all, err := t.inventory(ctx, failOnDamage)
	if err != nil {
		return err
	}
	return t.reach(ctx, rootsOf(all), visit)
}

func (t *paimonTable) reach(ctx context.Context, roots []*root, visit table.Visitor) error {
	var first *gap
	w := &walk{table: t, roots: roots}
	w.visit = func(file reached) error { return visit(file.Reference) }
	w.onGap = func(g gap) error {
		if first == nil {
			first = &g
		}
		return first.cause
	}
	if err := w.run(ctx); first == nil || !errors.Is(err, store.ErrNotFound) {
		return err
	}
	standing, err := t.standing(ctx, first.roots)
	switch {
	case err != nil:
		return err
	case len(standing) == 0:
		return fault.Conflictf("the table was expired or rolled back while it was being read; run the job again: %w", first.cause)
	}
	r := standing[len(standing)-1]
	return fmt.Errorf("%s needs a %s that is missing; %s: %w", r.describe(), first.Kind, r.remedy(), first.cause)
}

func (r *root) describe() string {
	if r.location == "" {
		return fmt.Sprintf("snapshot %d", r.ID)
	}
	return r.location
}

func (r *root) remedy() string {
	newer := slices.IndexFunc(r.on.snapshots, func(s *snapshot) bool { return s.ID > r.ID })
	if r.kind != fileSnapshot || newer < 0 {
		return "`maintd check` lists the damage"
	}
	return fmt.Sprintf("if another engine's expiry stopped half-way, `maintd expire --retain-last %d --older-than 0` finishes it", len(r.on.snapshots)-newer)
}

// standing returns the roots that are still stored as they were read, once an
// expiry that is under way has had a moment to finish.
func (t *paimonTable) standing(ctx context.Context, roots []*root) ([]*root, error) {
	roots = slices.Clone(roots)
	for range t.attempts(ctx, expiryWaits+1, 2) {
		// Roots expire in order, so the last one is worth waiting for.
		stands, err := t.stands(ctx, roots[len(roots)-1])
		if err != nil {
			return nil, err
		}
		if !stands {
			break
		}
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	err := parallel.Range(ctx, parallelReads, len(roots), func(ctx context.Context, i int) error {
		stands, err := t.stands(ctx, roots[i])
		if !stands {
			roots[i] = nil
		}
		return err
	})
	return slices.DeleteFunc(roots, func(r *root) bool { return r == nil }), err
}

func (t *paimonTable) stands(ctx context.Context, r *root) (bool, error) {
	if r.location == "" {
		head, err := r.on.latest(ctx)
		return head != nil && head.isCopyOf(r.snapshot), err
	}
	stored, err := t.snapshotAt(ctx, r.location)
	return err == nil && stored.isCopyOf(r.snapshot), ignoreNotFound(err)
}

// leftBy visits what some roots need and the sparing ones among them do not. It
// passes over metadata that is missing or damaged, so it may visit too little.
func (t *paimonTable) leftBy(ctx context.Context, roots []*root, visit table.Visitor) error {
	w := &walk{table: t, roots: roots}
	w.visit = func(file reached) error {
		if file.Kind == fileSchemaVersion || isRootFile(file.Kind) {
			return nil
		}
		return visit(file.Reference)
	}
	w.onGap = func(g gap) error {
		if errors.Is(g.cause, store.ErrNotFound) || !isPlainName(g.Location[len(t.manifestLocation("")):]) {
			return nil
		}
		return visit(g.Reference)
	}
	return w.run(ctx)
}

func isRootFile(kind table.FileKind) bool {
	return kind == fileSnapshot || kind == fileTag || kind == fileLongChangelog
}

// reachOfTags visits the files that deleting some of a branch's tags may free.
func (t *paimonTable) reachOfTags(ctx context.Context, b *branch, tags []tag, visit table.Visitor) error {
	current, err := b.latestSchema(ctx)
	if err != nil {
		return err
	}
	h := &holdings{branch: b, current: current}
	var roots []*root
	for _, tag := range tags {
		roots = append(roots, h.tagRoot(tag))
	}
	return t.leftBy(ctx, roots, visit)
}
