package meta

import (
	"context"
	"errors"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/store"
)

// maxFollowed is how many snapshots are worth following; beyond, a scan is cheaper.
const maxFollowed = 2000

// SnapshotsSince returns the snapshots from a marked one to a later head, with both. It returns nil after a
// rollback or a gap, for another table of the same name, and if they are too many.
func (b *Branch) SnapshotsSince(ctx context.Context, mark HeadMark, head *Snapshot) ([]*Snapshot, error) {
	if mark.ID == 0 || head == nil || head.ID <= mark.ID || head.ID-mark.ID > maxFollowed {
		return nil, nil
	}
	behind := int(head.ID - mark.ID)
	line := make([]*Snapshot, behind+1)
	err := parallel.Range(ctx, ParallelReads, behind, func(ctx context.Context, i int) (err error) {
		line[i], err = b.ReadSnapshot(ctx, mark.ID+int64(i))
		return err
	})
	if err != nil || MarkOf(line[0]) != mark {
		return nil, IgnoreNotFound(err)
	}
	// A rollback removes the head first. So if the head is unchanged, these are its ancestors.
	if line[behind], err = b.ReadSnapshot(ctx, head.ID); err != nil || MarkOf(line[behind]) != MarkOf(head) {
		return nil, IgnoreNotFound(err)
	}
	return line, nil
}

// ReadableSnapshots is SnapshotsByID for a caller that can do without a damaged or denied snapshot, which is nil.
func (b *Branch) ReadableSnapshots(ctx context.Context, ids []int64) ([]*Snapshot, error) {
	return parallel.Map(ctx, ParallelReads, ids, func(ctx context.Context, id int64) (*Snapshot, error) {
		s, err := b.SnapshotAt(ctx, b.SnapshotLocation(id))
		_, isDamaged := errors.AsType[*DamagedError](err)
		if isDamaged || errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrDenied) {
			return nil, nil
		}
		return s, err
	})
}
