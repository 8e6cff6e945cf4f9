package paimon

import (
	"context"
	"time"
)

// Retained implements table.Retainer.
func (t *paimonTable) Retained(ctx context.Context, branchName string) (count int, oldest time.Time, err error) {
	b, err := t.openBranch(ctx, branchName)
	if err != nil {
		return 0, oldest, err
	}
	ids, err := listIDs(ctx, t.store, b.snapshotDir(), snapshotPrefix)
	if err != nil || len(ids) == 0 {
		return 0, oldest, err
	}
	first, err := b.snapshot(ctx, ids[0])
	if err != nil {
		return len(ids), oldest, ignoreNotFound(err) // expired since the listing
	}
	return len(ids), first.time(), nil
}
