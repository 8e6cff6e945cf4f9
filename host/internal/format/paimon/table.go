package paimon

import (
	"cmp"
	"context"
	"iter"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/retry"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// paimonTable is a handle on a table's folder.
type paimonTable struct {
	location  string
	store     store.Store
	log       *slog.Logger
	publisher publisher
	// retry is for commits. Its pauses serve the other loops too.
	retry       retry.Policy
	totalsCache *ledger
	// authorized is set once no catalog was found to claim the folder.
	authorized atomic.Bool
}

// newHandle returns a handle on the table at location. It reads nothing.
func newHandle(settings table.CatalogSettings, location string, publisher publisher, cache *ledger) *paimonTable {
	return &paimonTable{
		location: location, store: settings.Store, log: cmp.Or(settings.Log, slog.New(slog.DiscardHandler)),
		publisher: publisher, totalsCache: cache,
		// More patient than Java's writers are, since we give way to them.
		retry: retry.Policy{Limit: 300, First: 10 * time.Millisecond, Growth: 2, Longest: time.Second, Jitter: 1},
	}
}

// attempts is a loop of at most limit attempts, or without a limit for 0. Its pauses
// double every second attempt, and start as long as if skip attempts had been made.
func (t *paimonTable) attempts(ctx context.Context, limit, skip int) iter.Seq[*retry.Attempt] {
	return func(yield func(*retry.Attempt) bool) {
		for attempt := range (retry.Policy{Limit: limit}).Attempts(ctx) {
			attempt.Pause = t.retry.Pause((skip + attempt.Number + 1) / 2)
			if !yield(attempt) {
				return
			}
		}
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
		read, err := b.snapshotsByID(ctx, batch)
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
		return t.main(), nil
	}
	if !isPlainName(name) {
		return nil, fault.Usagef("%q is not the name of a branch", name)
	}
	b := &branch{t, store.Join(t.location, "branch", "branch-"+name)}
	if found, err := hasSchema(ctx, t.store, b.dir); err != nil {
		return nil, err
	} else if !found {
		return nil, fault.Usagef("the table at %s has no branch %q", t.location, name)
	}
	return b, nil
}

// main returns the branch that every table has.
func (t *paimonTable) main() *branch { return &branch{t, t.location} }
