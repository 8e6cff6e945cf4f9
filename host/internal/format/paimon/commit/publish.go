package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/stall"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store"
)

const (
	// publishTimeout bounds the time from the last read of the parent until the outcome is known.
	publishTimeout = 2 * time.Minute
	// ConfirmAttempts bounds how often storage is asked about one snapshot.
	ConfirmAttempts = 8
)

// FilePublisher publishes by creating the snapshot's file, with no lock.
type FilePublisher struct {
	AllowUnlocked bool
	// WhyUnlocked is set if the catalog is of a type that can have a lock.
	WhyUnlocked string
}

func (p FilePublisher) CheckSafe(_ context.Context, b *meta.Branch) error {
	if store.IsLocal(b.Dir) || p.AllowUnlocked {
		return nil
	}
	return fault.Unsupportedf("on an object store a Paimon writer can overwrite a concurrent commit, and %s; "+
		"if nothing writes to %s while maintd does, set allow_unlocked_commits = true for its catalog",
		cmp.Or(p.WhyUnlocked, "a filesystem catalog has no lock to share"), b.Location())
}

func (FilePublisher) Latest(ctx context.Context, b *meta.Branch) (*meta.Snapshot, error) {
	return b.LatestStored(ctx)
}

func (FilePublisher) Head(ctx context.Context, b *meta.Branch) (*meta.Snapshot, error) {
	id, err := b.LatestID(ctx)
	if err != nil || id == 0 {
		return nil, err
	}
	s, err := finalSnapshot(ctx, b, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, meta.ErrLostRace // to an expiry or a rollback
	}
	return s, err
}

// finalSnapshot reads a snapshot that has been seen to exist, once no writer
// can replace it.
func finalSnapshot(ctx context.Context, b *meta.Branch, id int64) (*meta.Snapshot, error) {
	if store.IsLocal(b.Dir) {
		if err := fence(ctx, b, id); err != nil {
			return nil, err
		}
	}
	return b.ReadSnapshot(ctx, id)
}

func (FilePublisher) Publish(ctx context.Context, b *meta.Branch, p meta.Proposal) (meta.Outcome, error) {
	parent, next := p.Parent, p.Next
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), publishTimeout)
	defer cancel()
	// The id is also free if it has expired, or if the parent was rolled back.
	switch unchanged, err := b.IsUnchanged(ctx, parent); {
	case errors.Is(err, context.DeadlineExceeded):
		return meta.Rejected, stall.Unavailable(err) // The next attempt waits for the store without the lock.
	case err != nil:
		return meta.Rejected, err
	case !unchanged:
		return meta.Rejected, meta.ErrLostRace
	}
	stopWatching := watchLanding(ctx, b, p)
	result, err := createSnapshot(ctx, b, next)
	stopWatching()
	if result != meta.Published {
		return result, err
	}
	if p.Landed != nil {
		p.Landed(ctx)
	}
	if err := confirmParent(ctx, b, parent); err != nil {
		return meta.Uncertain, fmt.Errorf("%s was written, but %w", b.SnapshotLocation(next.ID), err)
	}
	ctx = stall.WithoutWaiting(ctx) // A late hint would replace a newer one.
	if err := b.WriteHint(ctx, b.SnapshotDir(), meta.LatestHint, next.ID); err != nil {
		b.Log.Warn("the commit stands, but the LATEST hint is stale, which costs readers a listing", "error", err)
	}
	return meta.Published, nil
}

// confirmParent closes the gap between the last look at the parent and the write.
func confirmParent(ctx context.Context, b *meta.Branch, parent *meta.Snapshot) (err error) {
	if parent == nil {
		return nil
	}
	for range b.Attempts(ctx, ConfirmAttempts, 0) {
		var unchanged bool
		unchanged, err = b.IsUnchanged(ctx, parent)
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
func createSnapshot(ctx context.Context, b *meta.Branch, next *meta.Snapshot) (meta.Outcome, error) {
	var exists, mayHaveLanded bool
	var err error
	for range b.Attempts(ctx, ConfirmAttempts, 1) {
		if !exists {
			err = b.Store().WriteIfAbsent(ctx, b.SnapshotLocation(next.ID), next.Raw)
			if errors.Is(err, fs.ErrPermission) && !mayHaveLanded && store.IsLocal(b.Dir) {
				return meta.Rejected, err
			}
			mayHaveLanded = mayHaveLanded || !errors.Is(err, store.ErrExists)
			exists = err == nil || errors.Is(err, store.ErrExists)
			if !exists {
				continue
			}
		}
		// Even after ErrExists: a client that retries can lose to its own request.
		var stored *meta.Snapshot
		stored, err = finalSnapshot(ctx, b, next.ID)
		switch {
		case err == nil && stored.SameAs(next):
			return meta.Published, nil
		case err != nil && !errors.Is(err, store.ErrNotFound):
			continue
		case mayHaveLanded || err != nil:
			return meta.Uncertain, meta.ErrLostRace // someone may have built on ours before it was replaced, or expired
		default:
			return meta.Rejected, meta.ErrLostRace
		}
	}
	return meta.Uncertain, err
}

// IsHead looks for a successor first, since expiry removes the oldest first.
func (FilePublisher) IsHead(ctx context.Context, b *meta.Branch, mark meta.HeadMark) (bool, error) {
	if _, err := b.Store().Stat(ctx, b.SnapshotLocation(mark.ID+1)); !errors.Is(err, store.ErrNotFound) {
		return false, err
	}
	s, err := b.ReadSnapshot(ctx, mark.ID)
	return err == nil && meta.MarkOf(s) == mark, meta.IgnoreNotFound(err)
}
