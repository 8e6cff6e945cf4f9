package icebergexport

import (
	"context"
	"errors"
	"strings"
	"time"

	"maintd/host/internal/base/retry"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store"
)

// Sync publishes what the export lacks: commits that were killed or that publish nothing, a rollback, and changes
// of tags. It leaves a fresh commit to its writer. A failure is only logged, since the next job tries again.
// It does nothing until the handle has read a schema that turns the export on.
func Sync(ctx context.Context, b *meta.Branch) {
	if !b.IsKnownToExport() || ctx.Err() != nil {
		return
	}
	if err := sync(ctx, b); err != nil && !errors.Is(err, meta.ErrLostRace) && ctx.Err() == nil {
		b.Log.Warn("the table's Iceberg metadata may be behind", "table", b.Location(), "error", err)
	}
}

func sync(ctx context.Context, b *meta.Branch) error {
	current, err := b.LatestSchema(ctx)
	if err != nil {
		return err
	}
	if meta.RefuseIcebergExport(current.Options) != nil {
		return nil // The job says so, if it matters to it.
	}
	e, err := Open(b, current)
	if e == nil {
		return err
	}
	defer e.Close()
	if err := b.Authorize(ctx); err != nil {
		return err
	}
	head, err := e.latest(ctx)
	if err != nil {
		return err
	}
	if head.SchemaID > current.ID {
		return meta.ErrLostRace
	}
	h, err := e.settle(ctx, head, false)
	if h == nil || err != nil {
		return err
	}
	return e.syncTags(ctx, head, h)
}

// settle returns the head's version once readers are led to it, or nil if there is no version at all. If the
// head's writer may still be publishing, it either waits or fails with meta.ErrLostRace.
//
// A Java writer fails if the version or the manifests that it builds on vanish, and moves the hint blindly.
// So we neither commit nor clean up before it has moved the hint. Export.expire allows for its own clean-up.
func (e *Export) settle(ctx context.Context, head *meta.Snapshot, waits bool) (*history, error) {
	for {
		h, err := e.readIfAnnounced(ctx, head)
		if h != nil || err != nil {
			e.patience.renew()
			return h, err
		}
		if err := e.checkHead(ctx, head); err != nil {
			return nil, err
		}
		if !e.patience.lastsFor(head) {
			return e.catchUp(ctx, head)
		}
		if !waits {
			return nil, meta.ErrLostRace
		}
		if err := e.patience.pause(ctx); err != nil {
			return nil, err
		}
	}
}

// readIfAnnounced returns nil unless the head has been published, and all pointers name its version.
func (e *Export) readIfAnnounced(ctx context.Context, head *meta.Snapshot) (*history, error) {
	if hint, err := e.readHint(ctx); err != nil || hint != head.ID {
		return nil, err
	}
	if e.metastore != nil {
		if isThere, err := e.metastore.isAt(ctx, e.dir, head.ID); err != nil || !isThere {
			return nil, err
		}
	}
	// Readers look beyond the hint, where a rollback can have left versions.
	if _, err := e.store().Stat(ctx, e.inDir(versionName(head.ID+1))); !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	h, err := e.readVersion(ctx, head.ID)
	if err != nil || !h.endsAt(head) {
		return nil, meta.IgnoreNotFound(err)
	}
	return h, nil
}

// catchUp publishes the head in place of its writer.
func (e *Export) catchUp(ctx context.Context, head *meta.Snapshot) (*history, error) {
	newest, err := e.readNewest(ctx)
	// A version beyond the head is a rollback's only if the head has stayed.
	if headErr := e.checkHead(ctx, head); headErr != nil {
		return nil, headErr
	}
	if newest == nil || err != nil {
		return nil, err
	}
	if newest.endsAt(head) {
		return newest, e.announce(ctx, head)
	}
	e.branch.Log.Info("publishing a snapshot that Iceberg readers lack",
		"table", e.branch.Location(), "snapshot", head.ID, "published", newest.version)
	d, err := e.draft(ctx, newest, head, head)
	if err != nil {
		return nil, err
	}
	if err := d.publish(ctx); err != nil {
		return nil, err
	}
	return e.readVersion(ctx, head.ID)
}

// writerPatience is how long after its commit a writer may take to publish. Some never do: Java's
// manifest compaction, the writers in other languages, and jobs that started before the option was set.
const writerPatience = 15 * time.Second

var polls = retry.Policy{First: 2 * time.Millisecond, Growth: 1.5, Longest: 250 * time.Millisecond}

// patience bounds the wait of one commit, even behind a writer that keeps committing and never publishes.
type patience struct {
	since   time.Time // zero if we are not waiting
	pauses  int
	isSpent bool
}

func (p *patience) renew() { p.since, p.pauses = time.Time{}, 0 }

// lastsFor is false for a commit of maintd's, which copes with another process publishing it.
func (p *patience) lastsFor(head *meta.Snapshot) bool {
	p.isSpent = p.isSpent || !p.since.IsZero() && time.Since(p.since) > writerPatience
	isOurs := strings.HasPrefix(head.CommitUser, meta.CommitUserPrefix)
	return !p.isSpent && !isOurs && time.Since(head.Time()) < writerPatience
}

func (p *patience) pause(ctx context.Context) error {
	if p.since.IsZero() {
		p.since = time.Now()
	}
	p.pauses++
	return retry.Sleep(ctx, polls.Pause(p.pauses))
}
