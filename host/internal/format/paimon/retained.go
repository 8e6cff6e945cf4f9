package paimon

import (
	"context"
	"time"

	"maintd/host/internal/table"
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

// StatedRetention implements table.Retainer.
func (t *paimonTable) StatedRetention(ctx context.Context) (table.StatedRetention, error) {
	main, err := t.openBranch(ctx, "")
	if err != nil {
		return table.StatedRetention{}, err
	}
	current, err := main.latestSchema(ctx)
	if err != nil {
		return table.StatedRetention{}, err
	}
	_, err = readRetention(current.Options, current.Options, table.Retention{})
	return statedRetention(current.Options), err
}
