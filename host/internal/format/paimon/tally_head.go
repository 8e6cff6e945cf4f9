package paimon

import (
	"context"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/store"
)

// headMark identifies a snapshot, which its id alone does not: rollbacks and
// re-created tables reuse ids. The zero mark stands for no snapshot.
type headMark struct {
	ID   int64
	Hash uint64
}

const headMarkFormat = "1:%d:%x"

// markOf hashes fields and not the file, which a catalog may spell otherwise.
func markOf(s *snapshot) headMark {
	if s == nil {
		return headMark{}
	}
	return headMark{s.ID, xxh3.HashString(fmt.Sprintln(s.BaseManifestList, s.DeltaManifestList, s.IndexManifest, s.CommitUser, s.TimeMillis))}
}

func (m headMark) String() string { return fmt.Sprintf(headMarkFormat, m.ID, m.Hash) }

// headProber is a publisher with a cheaper test for a new head than latest.
type headProber interface {
	isHead(ctx context.Context, b *branch, mark headMark) (bool, error)
}

func (t *paimonTable) Moved(ctx context.Context, branchName, token string) (bool, error) {
	var mark headMark
	if n, _ := fmt.Sscanf(token, headMarkFormat, &mark.ID, &mark.Hash); n != 2 {
		return true, nil
	}
	// Opening a branch would cost a listing; the tally has shown that it exists.
	b := t.main()
	if branchName != "" && branchName != "main" {
		if !isPlainName(branchName) {
			return true, nil
		}
		b.dir = store.Join(t.location, "branch", "branch-"+branchName)
	}
	if prober, ok := t.publisher.(headProber); ok && mark.ID > 0 {
		isHead, err := prober.isHead(ctx, b, mark)
		return !isHead, err
	}
	head, err := b.latest(ctx)
	return markOf(head) != mark, err
}

// isHead looks for a successor first, since expiry removes the oldest first.
func (filePublisher) isHead(ctx context.Context, b *branch, mark headMark) (bool, error) {
	if _, err := b.store.Stat(ctx, b.snapshotLocation(mark.ID+1)); !errors.Is(err, store.ErrNotFound) {
		return false, err
	}
	s, err := b.snapshot(ctx, mark.ID)
	return err == nil && markOf(s) == mark, ignoreNotFound(err)
}
