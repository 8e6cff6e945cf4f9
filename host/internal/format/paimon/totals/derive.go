package totals

import (
	"context"
	"errors"
	"slices"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// historyEntry is a snapshot, and what deriving its totals takes.
type historyEntry struct {
	snapshot *meta.Snapshot // nil if it has gone since the listing
	delta    meta.DeltaTotals
	netFiles int64
}

func (c Counter) DerivedSnapshots(ctx context.Context, branchName string) ([]table.Snapshot, error) {
	b, err := c.Table.OpenBranch(ctx, branchName)
	if err != nil {
		return nil, err
	}
	return meta.RetryIfExpired(ctx, func() ([]table.Snapshot, error) { return deriveHistory(ctx, b) })
}

// deriveHistory carries totals forward through the deltas. It folds a whole
// manifest set only for the oldest snapshot, and where a delta does not add up.
func deriveHistory(ctx context.Context, b *meta.Branch) ([]table.Snapshot, error) {
	ids, err := b.SnapshotIDs(ctx)
	if err != nil {
		return nil, err
	}
	var (
		history []table.Snapshot
		parent  *meta.Snapshot // nil unless totals can be carried on from it
		totals  table.Amount
	)
	for batch := range slices.Chunk(ids, 4*meta.ParallelReads) {
		lines, err := parallel.Map(ctx, meta.ParallelReads, batch, func(ctx context.Context, id int64) (historyEntry, error) {
			return readHistoryEntry(ctx, b, id)
		})
		if err != nil {
			return nil, err
		}
		for _, line := range lines {
			s := line.snapshot
			if s == nil {
				continue
			}
			recorded, isRecorded := s.Totals()
			switch carried := totals.Plus(line.delta.Amount); {
			case isRecorded:
				totals = recorded
			case parent != nil && line.delta.LeadsFrom(parent, s) && carried.Files == line.netFiles:
				totals = carried
			default:
				if totals, err = foldTotals(ctx, b, s); err != nil {
					return nil, err
				}
			}
			parent = s
			if !isRecorded && totals.Files != line.netFiles {
				parent = nil
			}
			summary := s.Summary()
			summary.Files, summary.Bytes = totals.Files, totals.Bytes
			history = append(history, summary)
		}
	}
	return history, nil
}

func readHistoryEntry(ctx context.Context, b *meta.Branch, id int64) (line historyEntry, err error) {
	if line.snapshot, err = b.ReadSnapshot(ctx, id); err != nil {
		return line, meta.IgnoreNotFound(err)
	}
	if _, isRecorded := line.snapshot.Totals(); isRecorded {
		return line, nil
	}
	base, delta, err := b.ReadManifestLists(ctx, line.snapshot)
	if err == nil {
		line.netFiles = meta.NetFiles(base) + meta.NetFiles(delta)
		line.delta, err = b.ReadDeltaTotals(ctx, delta, func(*manifest.Entry) {})
	}
	if errors.Is(err, store.ErrNotFound) {
		if _, again := b.ReadSnapshot(ctx, id); errors.Is(again, store.ErrNotFound) {
			return historyEntry{}, nil
		}
	}
	return line, err
}

func foldTotals(ctx context.Context, b *meta.Branch, s *meta.Snapshot) (totals table.Amount, err error) {
	manifests, err := b.ReadManifests(ctx, s)
	if err != nil {
		return totals, err
	}
	err = b.EachLive(ctx, manifests, func(entry *manifest.Entry) { totals = totals.Plus(meta.SignedAmount(entry)) })
	return totals, err
}
