package icebergexport

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/google/uuid"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store"
)

// Draft is a version of the metadata that readers cannot see yet. Its manifests are written.
// Publish and Discard do nothing on a nil Draft.
type Draft struct {
	*Export
	// head is the Paimon snapshot that the version is for.
	head    *meta.Snapshot
	history *history
	encoded []byte
	// staged, if set, is a file with the encoded version.
	staged string
	// expired are the snapshots that the version drops.
	expired []snapshot
	// replaces is set if a rollback may have left another version under the same number.
	replaces bool

	id        string
	describer *describer
	written   []string

	// isWritten is set once readers can find a version for head. It can be that of another process.
	isWritten bool
	// mayBeVisible is set once they may have found ours. From then on its manifests stay.
	mayBeVisible bool
}

// Prepare drafts the version for next, whose manifests are written, and which is about to be committed.
// It first sees to it that the parent is published. It returns nil if no writer has started the export,
// and fails with meta.ErrLostRace if the parent is no longer the head. e may be nil.
func (e *Export) Prepare(ctx context.Context, parent, next *meta.Snapshot) (*Draft, error) {
	if e == nil || parent == nil {
		return nil, nil
	}
	base, err := e.settle(ctx, parent, true)
	if meta.IsLoss(err) {
		// The parent is damaged, and this commit may be the repair.
		if err := e.checkHead(ctx, parent); err != nil {
			return nil, e.explain(err)
		}
		base, err = e.readNewest(ctx)
	}
	if err != nil {
		return nil, e.explain(err)
	}
	if base == nil {
		e.branch.Log.Warn("Iceberg readers will not see this commit: a Paimon writer must commit first, "+
			"to start the table's Iceberg metadata", "table", e.branch.Location(), "folder", e.dir)
		return nil, nil
	}
	draft, err := e.draft(ctx, base, parent, next)
	if err != nil {
		return nil, e.explain(err)
	}
	if err := draft.stage(ctx); err != nil {
		draft.Discard(ctx)
		return nil, e.explain(err)
	}
	return draft, nil
}

// stage syncs the version to local disk under another name, so that publishing it takes only a link.
func (d *Draft) stage(ctx context.Context) error {
	if !store.IsLocal(d.dir) {
		return nil
	}
	d.staged = d.inDir("." + d.id + ".tmp")
	return d.store().Write(ctx, d.staged, d.encoded)
}

// draft continues base up to target. head is the table's head, which is target or its parent.
func (e *Export) draft(ctx context.Context, base *history, head, target *meta.Snapshot) (*Draft, error) {
	d := &Draft{Export: e, head: target, id: uuid.NewString(), describer: e.newDescriber(base.Location)}
	d.replaces = base.version >= target.ID
	err := d.build(ctx, *base, head)
	if unusable, ok := errors.AsType[*unusableError](err); ok {
		d.Discard(ctx)
		if err := e.checkHead(ctx, head); err != nil {
			return nil, err // A writer's expiry took the file.
		}
		e.branch.Log.Warn("the table's Iceberg history cannot be continued, and starts again from this snapshot",
			"table", e.branch.Location(), "snapshot", target.ID, "error", unusable)
		fresh := *base
		fresh.Snapshots = nil
		err = d.build(ctx, fresh, head)
	}
	if err != nil {
		d.Discard(ctx)
		return nil, err
	}
	return d, nil
}

// maxReplayed bounds how many unpublished snapshots are added one by one. A longer gap is crossed in one step.
const maxReplayed = 100

func (d *Draft) build(ctx context.Context, h history, head *meta.Snapshot) error {
	d.history = &h
	known := len(h.Snapshots)
	parent, err := d.dropRolledBack(ctx, head)
	if err != nil {
		return err
	}
	if err := d.updateSchemas(ctx, &h, len(h.Snapshots) < known); err != nil {
		return err
	}
	// Only a head that is sound can be published by itself. Otherwise target goes straight on from the history.
	for parent != nil && head == d.head && parent.ID+1 < head.ID && head.ID-parent.ID <= maxReplayed {
		missed, err := d.branch.ReadSnapshot(ctx, parent.ID+1)
		if err == nil {
			err = d.addSnapshot(ctx, parent, missed)
		}
		if meta.IsLoss(err) {
			break
		} else if err != nil {
			return err
		}
		parent = missed
	}
	if last := h.last(); last == nil || last.ID < d.head.ID {
		if err := d.addSnapshot(ctx, parent, d.head); err != nil {
			return err
		}
	}
	h.version, h.CurrentSnapshotID, h.LastSequenceNumber = d.head.ID, d.head.ID, d.head.ID
	d.expired = d.expire(&h, time.Now())
	if h.Refs, err = d.refsFor(ctx, &h); err != nil {
		return err
	}
	d.encoded, err = h.encode()
	return err
}

func (h *history) encode() ([]byte, error) {
	h.LastUpdatedMs = max(time.Now().UnixMilli(), h.last().TimestampMs)
	return json.MarshalIndent(h, "", "  ")
}

// dropRolledBack takes the snapshots out of the history that are no longer the table's. It returns
// the Paimon snapshot of the last that stays, or nil if there is none or it has expired.
func (d *Draft) dropRolledBack(ctx context.Context, head *meta.Snapshot) (*meta.Snapshot, error) {
	h := d.history
	defer func() { h.Snapshots = slices.Clip(h.Snapshots) }()
	for ; h.last() != nil; h.Snapshots = h.Snapshots[:len(h.Snapshots)-1] {
		last, original := h.last(), head
		if last.ID < head.ID {
			var err error
			if original, err = d.branch.ReadSnapshot(ctx, last.ID); err != nil {
				return nil, meta.IgnoreNotFound(err)
			}
		}
		if last.mirrors(original) {
			return original, nil
		}
	}
	return nil, nil
}

// writeFile returns the location by which the metadata names the file.
func (d *Draft) writeFile(ctx context.Context, name string, data []byte) (string, error) {
	d.written = append(d.written, d.inDir(name)) // A write that fails may still land.
	return store.Join(d.dirOf(d.history.Location), name), d.store().Write(ctx, d.inDir(name), data)
}

func (d *Draft) manifestHeader(content int64) (map[string]string, error) {
	h := d.history
	current := slices.IndexFunc(h.Schemas, func(s icebergSchema) bool { return s.ID == h.CurrentSchemaID })
	schema, err := json.Marshal(h.Schemas[current])
	return map[string]string{
		"format-version": strconv.Itoa(d.formatVersion), "content": [...]string{"data", "deletes"}[content],
		"schema": string(schema), "schema-id": strconv.FormatInt(h.CurrentSchemaID, 10),
		"partition-spec": string(h.PartitionSpecs[0].Fields), "partition-spec-id": "0",
	}, err
}

// Discard removes the draft's files, but for manifests that a version may name.
func (d *Draft) Discard(ctx context.Context) {
	if d == nil {
		return
	}
	var unused []string
	if !d.mayBeVisible {
		unused = d.written
	}
	if d.staged != "" {
		unused = append(unused, d.staged)
	}
	d.written, d.staged = nil, ""
	if err := rewrite.Remove(ctx, d.store(), unused); err != nil {
		d.branch.Log.Warn("unused Iceberg metadata is left over", "folder", d.dir, "error", err)
	}
}
