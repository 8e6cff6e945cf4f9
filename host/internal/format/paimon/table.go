package paimon

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// paimonTable is a handle on a table's folder.
type paimonTable struct {
	location  string
	store     store.Store
	log       *slog.Logger
	publisher publisher
	retry     retryPolicy
	// authorized is set once no catalog was found to claim the folder.
	authorized atomic.Bool
}

func newTable(settings table.CatalogSettings, location string) *paimonTable {
	log := settings.Log
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	return &paimonTable{
		location: location, store: settings.Store, log: log, retry: defaultRetry,
		publisher: filePublisher{allowUnlocked: settings.AllowUnlockedCommits},
	}
}

func (t *paimonTable) Format() string     { return "paimon" }
func (t *paimonTable) Location() string   { return t.location }
func (t *paimonTable) Store() store.Store { return t.store }

func (t *paimonTable) Snapshots(ctx context.Context, branchName string, since time.Time) ([]table.Snapshot, error) {
	b, err := t.openBranch(ctx, branchName)
	if err != nil {
		return nil, err
	}
	ids, err := listIDs(ctx, t.store, b.snapshotDir(), snapshotPrefix)
	if err != nil {
		return nil, err
	}
	// Going back from the newest reads little more than was asked for.
	slices.Reverse(ids)
	var history []table.Snapshot
	for batch := range slices.Chunk(ids, 4*parallelReads) {
		read := make([]*snapshot, len(batch))
		err := inParallel(ctx, len(batch), func(ctx context.Context, i int) (err error) {
			if read[i], err = b.snapshot(ctx, batch[i]); errors.Is(err, store.ErrNotFound) {
				return nil // expired or rolled back since the listing
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		before := len(history)
		for _, s := range read {
			if s != nil && !s.time().Before(since) {
				history = append(history, s.summary())
			}
		}
		if oldest := read[len(read)-1]; len(history) == before && oldest != nil {
			break
		}
	}
	slices.Reverse(history)
	return history, nil
}

func (t *paimonTable) openBranch(ctx context.Context, name string) (*branch, error) {
	if name == "" || name == "main" {
		return &branch{t, t.location}, nil
	}
	if !isPlainName(name) {
		return nil, fault.Usagef("%q is not the name of a branch", name)
	}
	b := &branch{t, store.Join(t.location, "branch", "branch-"+name)}
	if found, err := Format.Recognizes(ctx, t.store, b.dir); err != nil {
		return nil, err
	} else if !found {
		return nil, fault.Usagef("the table at %s has no branch %q", t.location, name)
	}
	return b, nil
}
