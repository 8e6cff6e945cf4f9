package reach

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/client/httpapi"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
)

// inventoryAttempts bounds how often references may move while they are read.
const inventoryAttempts = 5

// BranchRefs is everything on one branch that keeps files alive: snapshots, changelogs and tags.
type BranchRefs struct {
	*meta.Branch
	Schema *tableschema.Schema
	// Snapshots and Changelogs, the long-lived ones, ascend by id.
	Snapshots, Changelogs []*meta.Snapshot
	Tags                  []meta.Tag
	// Head is the latest snapshot according to the catalog, or nil if the folder decides. Its file may
	// not be written yet, or may not be the newest.
	Head *meta.Snapshot
	// InTransition is set for a branch that is half made or half dropped.
	InTransition bool

	ListedSnapshots, listedTags []store.Entry
}

// Inventory reads the references of every branch, main's first. A reference that moves between
// folders, as in a fast-forward or a renaming, could be missed in both, so the folders are listed
// again afterwards.
func Inventory(ctx context.Context, t *meta.Table, onDamage meta.DamageHandler) ([]*BranchRefs, error) {
	for range t.Attempts(ctx, inventoryAttempts, 0) {
		branches, err := t.Branches(ctx)
		if err != nil {
			return nil, err
		}
		all := make([]*BranchRefs, len(branches))
		for i, b := range branches {
			if all[i], err = readBranchRefs(ctx, b, all[0], onDamage); err != nil {
				return nil, err
			}
		}
		if still, err := refsUnchanged(ctx, t, all); still || err != nil {
			return all, err
		}
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return nil, fault.Conflictf("the table's snapshots, tags or branches were replaced %d times while they were being read; run the job again", inventoryAttempts)
}

// readBranchRefs reads snapshots first, since one may be tagged, or copied to a
// changelog, just before it expires.
func readBranchRefs(ctx context.Context, b *meta.Branch, main *BranchRefs, onDamage meta.DamageHandler) (h *BranchRefs, err error) {
	if err := b.RefuseNestedBranch(ctx); err != nil {
		return nil, err
	}
	h = &BranchRefs{Branch: b}
	if b.CatalogKeepsHead() {
		h.Head, err = b.Latest(ctx)
		h.InTransition = main != nil && IsUnknownToCatalog(err)
		if err != nil && !h.InTransition {
			return nil, err
		}
	}
	if h.ListedSnapshots, h.Snapshots, err = readNumbered(ctx, b.Table, b.SnapshotDir(), meta.SnapshotPrefix, onDamage); err != nil {
		return nil, err
	}
	// A head that is older than every file has expired since the catalog was asked, or the
	// files were written behind the catalog's back.
	if h.Head != nil && len(h.Snapshots) > 0 && h.Head.ID < h.Snapshots[0].ID {
		if h.Head, err = b.Latest(ctx); err != nil {
			return nil, err
		}
	}
	if _, h.Changelogs, err = readNumbered(ctx, b.Table, b.ChangelogDir(), meta.ChangelogPrefix, onDamage); err != nil {
		return nil, err
	}
	if h.listedTags, err = b.ListNamed(ctx, "tag"); err != nil {
		return nil, err
	}
	if h.Tags, err = b.ReadListedTags(ctx, h.listedTags, onDamage); err != nil {
		return nil, err
	}
	return h, h.LoadSchema(ctx, main)
}

func IsUnknownToCatalog(err error) bool { return httpapi.HasStatus(err, http.StatusNotFound) }

// LoadSchema sets Schema. A branch in transition gets main's, and main is nil for main itself.
func (h *BranchRefs) LoadSchema(ctx context.Context, main *BranchRefs) (err error) {
	if main != nil && !h.InTransition {
		found, err := meta.HasSchema(ctx, h.Store(), h.Dir)
		if err != nil {
			return err
		}
		h.InTransition = !found
	}
	if h.InTransition {
		h.Schema = main.Schema
		return nil
	}
	if h.Schema, err = h.LatestSchema(ctx); err != nil {
		return err
	}
	return meta.RefuseCleaning(h.Schema)
}

func readNumbered(ctx context.Context, t *meta.Table, dir, prefix string, onDamage meta.DamageHandler) ([]store.Entry, []*meta.Snapshot, error) {
	entries, err := meta.ListNumbered(ctx, t.Store(), dir, prefix)
	if err != nil {
		return nil, nil, err
	}
	read, err := t.ReadSnapshots(ctx, dir, entries, onDamage)
	for i, s := range read {
		if err == nil && s != nil && entries[i].Name != prefix+strconv.FormatInt(s.ID, 10) {
			read[i], err = nil, onDamage(&meta.DamagedError{
				Location: store.Join(dir, entries[i].Name), Cause: fmt.Errorf("it holds snapshot %d", s.ID),
			})
		}
	}
	return entries, slices.DeleteFunc(read, func(s *meta.Snapshot) bool { return s == nil }), err
}

// refsUnchanged allows for new commits, and for the expiry of all but the newest snapshot.
func refsUnchanged(ctx context.Context, t *meta.Table, all []*BranchRefs) (bool, error) {
	for _, h := range all {
		snapshots, snapshotsErr := meta.ListNumbered(ctx, t.Store(), h.SnapshotDir(), meta.SnapshotPrefix)
		tags, tagsErr := meta.ListFiles(ctx, t.Store(), store.Join(h.Dir, "tag"), meta.TagPrefix)
		if err := errors.Join(snapshotsErr, tagsErr); err != nil {
			return false, err
		}
		if !slices.EqualFunc(tags, h.listedTags, meta.SameFile) || !continues(snapshots, h.ListedSnapshots) {
			return false, nil
		}
	}
	branches, err := t.Branches(ctx)
	return slices.EqualFunc(branches, all, func(b *meta.Branch, h *BranchRefs) bool { return b.Dir == h.Dir }), err
}

// continues reports whether a later listing begins with the end of an earlier one.
func continues(later, earlier []store.Entry) bool {
	if len(later) == 0 || len(earlier) == 0 {
		return len(later) == len(earlier)
	}
	start, found := slices.BinarySearchFunc(earlier, later[0], meta.ByNumber)
	shared := earlier[start:]
	return found && len(shared) <= len(later) && slices.EqualFunc(shared, later[:len(shared)], meta.SameFile)
}

// Newest is the branch's head, or nil.
func (h *BranchRefs) Newest() *meta.Snapshot {
	if h.Head != nil || len(h.Snapshots) == 0 {
		return h.Head
	}
	return h.Snapshots[len(h.Snapshots)-1]
}
