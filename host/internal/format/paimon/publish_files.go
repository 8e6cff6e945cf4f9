package paimon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/stall"
	"maintd/host/internal/store"
)

const (
	// settleTimeout bounds the time from the last look at the parent to the verdict.
	settleTimeout = 2 * time.Minute
	// settleAttempts bounds how often storage is asked about one snapshot.
	settleAttempts = 8
)

// filePublisher publishes by creating the snapshot's file, with no lock.
type filePublisher struct {
	allowUnlocked bool
	// whyUnlocked is set if the catalog is of a type that can have a lock.
	whyUnlocked string
}

func (p filePublisher) checkSafe(_ context.Context, b *branch) error {
	if store.IsLocal(b.dir) || p.allowUnlocked {
		return nil
	}
	return fault.Unsupportedf("on an object store a Paimon writer can overwrite a concurrent commit, and %s; "+
		"if nothing writes to %s while maintd does, set allow_unlocked_commits = true for its catalog",
		cmp.Or(p.whyUnlocked, "a filesystem catalog has no lock to share"), b.location)
}

func (filePublisher) latest(ctx context.Context, b *branch) (*snapshot, error) {
	id, err := b.latestID(ctx)
	if err != nil || id == 0 {
		return nil, err
	}
	return b.snapshot(ctx, id)
}

func (filePublisher) head(ctx context.Context, b *branch) (*snapshot, error) {
	id, err := b.latestID(ctx)
	if err != nil || id == 0 {
		return nil, err
	}
	s, err := b.finalSnapshot(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, errLostRace // to an expiry or a rollback
	}
	return s, err
}

// finalSnapshot reads a snapshot that has been seen to exist, once no writer
// can replace it.
func (b *branch) finalSnapshot(ctx context.Context, id int64) (*snapshot, error) {
	if store.IsLocal(b.dir) {
		if err := fence(ctx, b, id); err != nil {
			return nil, err
		}
	}
	return b.snapshot(ctx, id)
}

func (filePublisher) publish(ctx context.Context, b *branch, p proposal) (outcome, error) {
	parent, next := p.parent, p.next
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	// The id is also free if it has expired, or if the parent was rolled back.
	switch stands, err := b.stillStands(ctx, parent); {
	case errors.Is(err, context.DeadlineExceeded):
		return rejected, stall.Unavailable(err) // The next attempt waits for the store without the lock.
	case err != nil:
		return rejected, err
	case !stands:
		return rejected, errLostRace
	}
	if result, err := b.createSnapshot(ctx, next); result != published {
		return result, err
	}
	if err := b.confirmParent(ctx, parent); err != nil {
		return uncertain, fmt.Errorf("%s was written, but %w", b.snapshotLocation(next.ID), err)
	}
	ctx = stall.WithoutWaiting(ctx) // A late hint would replace a newer one.
	if err := b.writeHint(ctx, b.snapshotDir(), latestHint, next.ID); err != nil {
		b.log.Warn("the commit stands, but the LATEST hint is stale, which costs readers a listing", "error", err)
	}
	return published, nil
}

// stillStands reports whether a snapshot is stored as it was read or, given nil,
// whether the branch still has none.
func (b *branch) stillStands(ctx context.Context, s *snapshot) (bool, error) {
	if s == nil {
		id, err := b.latestID(ctx)
		return id == 0, err
	}
	stored, err := b.snapshot(ctx, s.ID)
	return err == nil && stored.sameAs(s), ignoreNotFound(err)
}

// confirmParent closes the gap between the last look at the parent and the write.
func (b *branch) confirmParent(ctx context.Context, parent *snapshot) (err error) {
	if parent == nil {
		return nil
	}
	for range b.attempts(ctx, settleAttempts, 0) {
		var unchanged bool
		unchanged, err = b.stillStands(ctx, parent)
		if unchanged {
			return nil
		}
		if err == nil {
			return errors.New("its parent was expired or rolled back at the same moment")
		}
	}
	return fmt.Errorf("its parent could not be read again: %w", err)
}

// createSnapshot writes the snapshot's file and reads back whose it is. After a
// write of unknown outcome it sends the same bytes again, since only a file that
// exists keeps a delayed write from landing.
func (b *branch) createSnapshot(ctx context.Context, next *snapshot) (outcome, error) {
	var exists, mayHaveLanded bool
	var err error
	for range b.attempts(ctx, settleAttempts, 1) {
		if !exists {
			err = b.store.WriteIfAbsent(ctx, b.snapshotLocation(next.ID), next.file)
			if errors.Is(err, fs.ErrPermission) && !mayHaveLanded && store.IsLocal(b.dir) {
				return rejected, err
			}
			mayHaveLanded = mayHaveLanded || !errors.Is(err, store.ErrExists)
			if exists = err == nil || errors.Is(err, store.ErrExists); !exists {
				continue
			}
		}
		// Even after ErrExists: a client that retries can lose to its own request.
		var stored *snapshot
		switch stored, err = b.finalSnapshot(ctx, next.ID); {
		case err == nil && stored.sameAs(next):
			return published, nil
		case err != nil && !errors.Is(err, store.ErrNotFound):
			continue
		case mayHaveLanded || err != nil:
			return uncertain, errLostRace // someone may have built on ours before it was replaced, or expired
		default:
			return rejected, errLostRace
		}
	}
	return uncertain, err
}
