package paimon

import (
	"context"
	"errors"
	"slices"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// historyLine is a snapshot, and what deriving its totals takes.
type historyLine struct {
	snapshot *snapshot // nil if it has gone since the listing
	step     step
	netFiles int64
}

func (t *paimonTable) DerivedSnapshots(ctx context.Context, branchName string) ([]table.Snapshot, error) {
	b, err := t.openBranch(ctx, branchName)
	if err != nil {
		return nil, err
	}
	return againIfExpired(ctx, func() ([]table.Snapshot, error) { return b.deriveHistory(ctx) })
}

// deriveHistory carries totals forward through the deltas. It folds a whole
// manifest set only for the oldest snapshot, and where a delta does not add up.
func (b *branch) deriveHistory(ctx context.Context) ([]table.Snapshot, error) {
	ids, err := listIDs(ctx, b.store, b.snapshotDir(), snapshotPrefix)
	if err != nil {
		return nil, err
	}
	var (
		history []table.Snapshot
		parent  *snapshot // nil unless totals can be carried on from it
		totals  table.Amount
	)
	for batch := range slices.Chunk(ids, 4*parallelReads) {
		lines, err := parallel.Map(ctx, parallelReads, batch, func(ctx context.Context, id int64) (historyLine, error) {
			return b.readHistoryLine(ctx, id)
		})
		if err != nil {
			return nil, err
		}
		for _, line := range lines {
			s := line.snapshot
			if s == nil {
				continue
			}
			recorded, isRecorded := s.totals()
			switch carried := totals.Plus(line.step.Amount); {
			case isRecorded:
				totals = recorded
			case parent != nil && line.step.leadsFrom(parent, s) && carried.Files == line.netFiles:
				totals = carried
			default:
				if totals, err = b.foldTotals(ctx, s); err != nil {
					return nil, err
				}
			}
			if parent = s; !isRecorded && totals.Files != line.netFiles {
				parent = nil
			}
			summary := s.summary()
			summary.Files, summary.Bytes = totals.Files, totals.Bytes
			history = append(history, summary)
		}
	}
	return history, nil
}

func (b *branch) readHistoryLine(ctx context.Context, id int64) (line historyLine, err error) {
	if line.snapshot, err = b.snapshot(ctx, id); err != nil {
		return line, ignoreNotFound(err)
	}
	if _, isRecorded := line.snapshot.totals(); isRecorded {
		return line, nil
	}
	base, delta, err := b.manifestLists(ctx, line.snapshot)
	if err == nil {
		line.netFiles = netFiles(base) + netFiles(delta)
		line.step, err = b.readStep(ctx, delta, func(*manifest.Entry) {})
	}
	if errors.Is(err, store.ErrNotFound) {
		if _, again := b.snapshot(ctx, id); errors.Is(again, store.ErrNotFound) {
			return historyLine{}, nil
		}
	}
	return line, err
}

func (b *branch) foldTotals(ctx context.Context, s *snapshot) (totals table.Amount, err error) {
	manifests, err := b.manifests(ctx, s)
	if err != nil {
		return totals, err
	}
	_, err = foldLive(ctx, b.readEntries, manifests, func(_ int, entry *manifest.Entry, live bool) {
		if live {
			totals = totals.Plus(signedAmount(entry))
		}
	})
	return totals, err
}
