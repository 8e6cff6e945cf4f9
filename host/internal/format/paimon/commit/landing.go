package commit

import (
	"context"
	"os"
	"time"

	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store"
)

const landingPoll = 100 * time.Microsecond

// watchLanding calls p.Landed as soon as writers can see the snapshot on local disk. The write that
// creates it returns only after syncing the folder, which can take longer than a whole commit of Java's.
// Once stop has returned, the call is over or will not be made.
func watchLanding(ctx context.Context, b *meta.Branch, p meta.Proposal) (stop func()) {
	if p.Landed == nil || !store.IsLocal(b.Dir) {
		return func() {}
	}
	stopped, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		path := store.LocalPath(b.SnapshotLocation(p.Next.ID))
		for _, err := os.Stat(path); err != nil; _, err = os.Stat(path) {
			select {
			case <-stopped:
				return
			case <-time.After(landingPoll):
			}
		}
		if stored, err := finalSnapshot(ctx, b, p.Next.ID); err == nil && stored.SameAs(p.Next) {
			p.Landed(ctx)
		}
	}()
	return func() {
		close(stopped)
		<-done
	}
}
