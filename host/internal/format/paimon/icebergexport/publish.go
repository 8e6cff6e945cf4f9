package icebergexport

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"time"

	"maintd/host/internal/base/stall"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store"
)

const (
	// publishTimeout bounds the work after a commit, which a cancellation does not stop.
	publishTimeout = 2 * time.Minute
	// publishAttempts bounds the writes of one version, and how often the pointers follow other writers.
	publishAttempts = 4
)

// WriteEarly is for the moment at which the Paimon snapshot exists. It writes only the version, which
// the next writer needs. Publish must follow, and tries again if this has failed.
func (d *Draft) WriteEarly(ctx context.Context) {
	_ = d.write(stall.WithoutWaiting(ctx))
}

// Publish is for a snapshot that has been committed. It returns no error, since the commit stands whatever happens.
func (d *Draft) Publish(ctx context.Context) {
	if d == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), publishTimeout)
	defer cancel()
	if err := d.publish(ctx); err != nil && !errors.Is(err, meta.ErrLostRace) {
		d.branch.Log.Warn("the commit stands, but Iceberg readers may not see it until the next job on the table",
			"table", d.branch.Location(), "snapshot", d.head.ID, "error", err)
	}
}

// publish fails with meta.ErrLostRace if a later commit has taken over.
func (d *Draft) publish(ctx context.Context) (err error) {
	defer d.Discard(ctx)
	for range d.branch.Attempts(ctx, publishAttempts, 1) {
		if err = d.write(ctx); err == nil || errors.Is(err, meta.ErrLostRace) {
			break
		}
	}
	if err != nil {
		return err
	}
	if err := d.announce(ctx, d.head); err != nil {
		return err
	}
	if !d.mayBeVisible {
		return nil // The version's author removes what it has expired.
	}
	if err := d.syncTags(ctx, d.head, d.history); err != nil {
		return err
	}
	return d.removeExpired(ctx)
}

func (d *Draft) write(ctx context.Context) error {
	if d.isWritten {
		return nil
	}
	location := d.inDir(versionName(d.head.ID))
	err := d.create(ctx, location)
	if !errors.Is(err, store.ErrExists) {
		d.isWritten, d.mayBeVisible = err == nil, true
		return err
	}
	stored, err := d.readVersion(ctx, d.head.ID)
	if err != nil {
		d.mayBeVisible = true // A client that retries can lose to its own request.
		return err
	}
	if stored.endsAt(d.head) && !d.replaces {
		d.isWritten = true
		d.mayBeVisible = d.mayBeVisible || stored.last().ManifestList == d.history.last().ManifestList
		return nil
	}
	// The version is from before a rollback. Only the head may replace it.
	if err := d.checkHead(ctx, d.head); err != nil {
		return err
	}
	err = d.store().Write(stall.WithoutWaiting(ctx), location, d.encoded)
	d.isWritten, d.mayBeVisible = err == nil, true
	return err
}

func (d *Draft) create(ctx context.Context, location string) error {
	if d.staged != "" {
		return d.store().CopyIfAbsent(ctx, d.staged, location)
	}
	return d.store().WriteIfAbsent(ctx, location, d.encoded)
}

// checkHead fails with meta.ErrLostRace unless s is the table's latest snapshot.
func (e *Export) checkHead(ctx context.Context, s *meta.Snapshot) error {
	head, err := e.latest(ctx)
	if err == nil && (head.ID != s.ID || identityOf(head) != identityOf(s)) {
		return meta.ErrLostRace
	}
	return err
}

func (e *Export) latest(ctx context.Context) (*meta.Snapshot, error) {
	head, err := meta.RetryIfExpired(ctx, func() (*meta.Snapshot, error) { return e.branch.Latest(ctx) })
	if head == nil && err == nil {
		return nil, meta.ErrLostRace // The table has been dropped and made again.
	}
	return head, err
}

// announce leads readers to the head's version, and only then removes the versions that are obsolete.
func (e *Export) announce(ctx context.Context, head *meta.Snapshot) error {
	ctx = stall.WithoutWaiting(ctx) // A late pointer would replace a newer one.
	if err := e.checkHead(ctx, head); err != nil {
		return err
	}
	if err := e.pointAt(ctx, head.ID); err != nil {
		return err
	}
	versions, err := e.listVersions(ctx)
	if err != nil {
		return err
	}
	// A writer commits before it publishes. So a version beyond the head, read after the listing, was rolled back.
	if err := e.checkHead(ctx, head); errors.Is(err, meta.ErrLostRace) {
		return e.followWriters(ctx, head.ID)
	} else if err != nil {
		return err
	}
	var old []string
	for _, version := range slices.Backward(versions) {
		location := e.inDir(versionName(version))
		if version > head.ID {
			if err := e.checkHead(ctx, head); err != nil {
				return err
			}
			if err := e.store().Delete(ctx, location); err != nil {
				return err
			}
		} else if e.deletesVersions && version < head.ID-e.previousVersions {
			old = append(old, location)
		}
	}
	return rewrite.Remove(ctx, e.store(), old)
}

// followWriters is for when a commit came while we moved the pointers. The hint cannot be swapped conditionally,
// so ours may have landed after that writer's. Then it names a version which that writer deletes.
func (e *Export) followWriters(ctx context.Context, pointedAt int64) error {
	for range publishAttempts {
		versions, err := e.listVersions(ctx)
		if err != nil {
			return err
		}
		head, err := e.latest(ctx)
		if err != nil {
			return err
		}
		versions = slices.DeleteFunc(versions, func(v int64) bool { return v <= pointedAt || v > head.ID })
		if len(versions) == 0 {
			break
		}
		pointedAt = slices.Max(versions)
		if err := e.pointAt(ctx, pointedAt); err != nil {
			return err
		}
	}
	return nil
}

// pointAt moves the hint and the metastore's tables to a version.
func (e *Export) pointAt(ctx context.Context, version int64) error {
	// A pointer moves back only from a version whose snapshot has been rolled back.
	mayLeave := func(current int64) (bool, error) {
		if current <= version {
			return current < version, nil
		}
		head, err := e.latest(ctx)
		return err == nil && current > head.ID, err
	}
	hint, err := e.readHint(ctx)
	if err != nil {
		return err
	}
	if moves, err := mayLeave(hint); err != nil {
		return err
	} else if moves {
		if err := e.store().Write(ctx, e.inDir(hintName), strconv.AppendInt(nil, version, 10)); err != nil {
			return err
		}
	}
	if e.metastore == nil {
		return nil
	}
	return e.metastore.pointAt(ctx, e.dir, version, mayLeave)
}

// removeExpired deletes the lists of the expired snapshots, and the manifests that only they name. A manifest
// never comes back once a snapshot has dropped it, so the oldest retained list tells which are needed.
func (d *Draft) removeExpired(ctx context.Context) error {
	if len(d.expired) == 0 {
		return nil
	}
	retained, err := d.readList(ctx, d.history.Snapshots[0].ManifestList)
	if _, isGone := errors.AsType[*unusableError](err); isGone {
		return nil // A later commit has expired it too.
	} else if err != nil {
		return err
	}
	judged := map[string]bool{}
	for _, m := range retained {
		judged[path.Base(m.path)] = true
	}
	for _, s := range d.expired {
		list, err := d.readList(ctx, s.ManifestList)
		if _, isGone := errors.AsType[*unusableError](err); err != nil && !isGone {
			return err
		}
		var unneeded []string
		for _, m := range list {
			if name := path.Base(m.path); !judged[name] {
				judged[name] = true
				unneeded = append(unneeded, d.inDir(name))
			}
		}
		if err := rewrite.Remove(ctx, d.store(), append(unneeded, d.inDir(s.ManifestList))); err != nil {
			return fmt.Errorf("removing the manifests of the expired Iceberg snapshot %d: %w", s.ID, err)
		}
	}
	return nil
}
