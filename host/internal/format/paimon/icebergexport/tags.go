package icebergexport

import (
	"context"
	"maps"
	"math"
	"slices"

	"maintd/host/internal/base/stall"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store"
)

// ref is an Iceberg tag.
type ref struct {
	SnapshotID  int64  `json:"snapshot-id"`
	Type        string `json:"type"`
	MaxRefAgeMs int64  `json:"max-ref-age-ms"`
}

// tagCache has the table's tags, for as long as their listing stays the same.
type tagCache struct {
	files []store.Entry
	tags  []meta.Tag
}

// refsFor mirrors the tags whose snapshots the history has. Any other would make it unreadable.
func (e *Export) refsFor(ctx context.Context, h *history) (map[string]ref, error) {
	files, err := meta.ListFiles(ctx, e.store(), store.Join(e.branch.Dir, "tag"), meta.TagPrefix)
	if err != nil {
		return nil, err
	}
	if !slices.EqualFunc(files, e.tags.files, meta.SameFile) {
		passOver := func(*meta.DamagedError) error { return nil } // `maintd check` reports it.
		tags, err := e.branch.ReadListedTags(ctx, files, passOver)
		if err != nil {
			return nil, err
		}
		e.tags = tagCache{files, tags}
	}
	isListed := map[int64]bool{}
	for _, s := range h.Snapshots {
		isListed[s.ID] = true
	}
	refs := map[string]ref{}
	for _, tag := range e.tags.tags {
		if isListed[tag.ID] && tag.Name != "main" { // In Iceberg that name is the branch's.
			refs[tag.Name] = ref{SnapshotID: tag.ID, Type: "tag", MaxRefAgeMs: math.MaxInt64}
		}
	}
	return refs, nil
}

// syncTags overwrites the head's version if its tags are out of date, as Java does: versions are
// numbered by snapshot, so a tag cannot have one of its own.
func (e *Export) syncTags(ctx context.Context, head *meta.Snapshot, h *history) error {
	refs, err := e.refsFor(ctx, h)
	if err != nil || maps.Equal(refs, h.Refs) {
		return err
	}
	stored, err := e.readVersion(ctx, head.ID)
	if err != nil || !stored.endsAt(head) {
		return meta.IgnoreNotFound(err)
	}
	if stored.Refs, err = e.refsFor(ctx, stored); err != nil {
		return err
	}
	encoded, err := stored.encode()
	if err != nil {
		return err
	}
	if err := e.checkHead(ctx, head); err != nil {
		return err
	}
	return e.store().Write(stall.WithoutWaiting(ctx), e.inDir(versionName(head.ID)), encoded)
}
