package paimon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/client/httpapi"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
)

const (
	changelogPrefix = "changelog-"
	// inventoryAttempts bounds how often references may move while they are read.
	inventoryAttempts = 5
)

// holdings is all that keeps files alive on one branch.
type holdings struct {
	*branch
	current *tableschema.Schema
	// snapshots and changelogs, the long-lived ones, ascend by id.
	snapshots, changelogs []*snapshot
	tags                  []tag
	// head is the catalog's word, or nil. Its file may be unwritten, or not the newest.
	head *snapshot
	// unsettled is set for a branch that is half made or half dropped.
	unsettled bool

	listedSnapshots, listedTags []store.Entry
}

func (b *branch) changelogDir() string { return store.Join(b.dir, "changelog") }

func (b *branch) changelogLocation(id int64) string {
	return store.Join(b.changelogDir(), changelogPrefix+strconv.FormatInt(id, 10))
}

// inventory reads the holdings of every branch, main's first. A reference that moves
// between folders, as in a fast-forward or a renaming, could be missed in both, so
// the folders are listed again afterwards.
func (t *paimonTable) inventory(ctx context.Context, onDamage damageHandler) ([]*holdings, error) {
	for range t.attempts(ctx, inventoryAttempts, 0) {
		branches, err := t.branches(ctx)
		if err != nil {
			return nil, err
		}
		all := make([]*holdings, len(branches))
		for i, b := range branches {
			if all[i], err = b.holdings(ctx, all[0], onDamage); err != nil {
				return nil, err
			}
		}
		if still, err := t.heldStill(ctx, all); still || err != nil {
			return all, err
		}
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return nil, fault.Conflictf("the table's snapshots, tags or branches were replaced %d times while they were being read; run the job again", inventoryAttempts)
}

// holdings reads snapshots first, since one may be tagged, or copied to a
// changelog, just before it expires.
func (b *branch) holdings(ctx context.Context, main *holdings, onDamage damageHandler) (h *holdings, err error) {
	if err := b.refuseNestedBranch(ctx); err != nil {
		return nil, err
	}
	h = &holdings{branch: b}
	if b.catalogKeepsHead() {
		h.head, err = b.latest(ctx)
		if h.unsettled = main != nil && isUnknownToCatalog(err); err != nil && !h.unsettled {
			return nil, err
		}
	}
	if h.listedSnapshots, h.snapshots, err = b.readNumbered(ctx, b.snapshotDir(), snapshotPrefix, onDamage); err != nil {
		return nil, err
	}
	// A head that is older than every file has expired since the catalog was asked, or the
	// files were written behind the catalog's back.
	if h.head != nil && len(h.snapshots) > 0 && h.head.ID < h.snapshots[0].ID {
		if h.head, err = b.latest(ctx); err != nil {
			return nil, err
		}
	}
	if _, h.changelogs, err = b.readNumbered(ctx, b.changelogDir(), changelogPrefix, onDamage); err != nil {
		return nil, err
	}
	if h.listedTags, err = b.listNamed(ctx, "tag"); err != nil {
		return nil, err
	}
	if h.tags, err = b.readTags(ctx, h.listedTags, onDamage); err != nil {
		return nil, err
	}
	return h, h.readSchema(ctx, main)
}

func isUnknownToCatalog(err error) bool { return httpapi.HasStatus(err, http.StatusNotFound) }

func (h *holdings) readSchema(ctx context.Context, main *holdings) (err error) {
	if main != nil && !h.unsettled {
		found, err := hasSchema(ctx, h.store, h.dir)
		if err != nil {
			return err
		}
		h.unsettled = !found
	}
	if h.unsettled {
		h.current = main.current
		return nil
	}
	if h.current, err = h.latestSchema(ctx); err != nil {
		return err
	}
	return refuseCleaning(h.current)
}

// listNumbered is listIDs with the files' sizes and times.
func (t *paimonTable) listNumbered(ctx context.Context, dir, prefix string) ([]store.Entry, error) {
	entries, err := listFiles(ctx, t.store, dir, prefix)
	entries = slices.DeleteFunc(entries, func(e store.Entry) bool {
		_, ok := parseID(strings.TrimPrefix(e.Name, prefix))
		return !ok
	})
	slices.SortFunc(entries, byNumber)
	return entries, err
}

func byNumber(a, b store.Entry) int {
	return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
}

func (t *paimonTable) readNumbered(ctx context.Context, dir, prefix string, onDamage damageHandler) ([]store.Entry, []*snapshot, error) {
	entries, err := t.listNumbered(ctx, dir, prefix)
	if err != nil {
		return nil, nil, err
	}
	read, err := t.readSnapshots(ctx, dir, entries, onDamage)
	for i, s := range read {
		if err == nil && s != nil && entries[i].Name != prefix+strconv.FormatInt(s.ID, 10) {
			read[i], err = nil, onDamage(&damagedError{location: store.Join(dir, entries[i].Name), cause: fmt.Errorf("it holds snapshot %d", s.ID)})
		}
	}
	return entries, slices.DeleteFunc(read, func(s *snapshot) bool { return s == nil }), err
}

// heldStill allows for new commits, and for the expiry of all but the newest snapshot.
func (t *paimonTable) heldStill(ctx context.Context, all []*holdings) (bool, error) {
	for _, h := range all {
		snapshots, snapshotsErr := t.listNumbered(ctx, h.snapshotDir(), snapshotPrefix)
		tags, tagsErr := listFiles(ctx, t.store, store.Join(h.dir, "tag"), tagPrefix)
		if err := errors.Join(snapshotsErr, tagsErr); err != nil {
			return false, err
		}
		if !slices.EqualFunc(tags, h.listedTags, sameFile) || !continues(snapshots, h.listedSnapshots) {
			return false, nil
		}
	}
	branches, err := t.branches(ctx)
	return slices.EqualFunc(branches, all, func(b *branch, h *holdings) bool { return b.dir == h.dir }), err
}

// continues reports whether a later listing begins with the end of an earlier one.
func continues(later, earlier []store.Entry) bool {
	if len(later) == 0 || len(earlier) == 0 {
		return len(later) == len(earlier)
	}
	start, found := slices.BinarySearchFunc(earlier, later[0], byNumber)
	shared := earlier[start:]
	return found && len(shared) <= len(later) && slices.EqualFunc(shared, later[:len(shared)], sameFile)
}

func sameFile(a, b store.Entry) bool {
	return a.Name == b.Name && a.Size == b.Size && a.Modified.Equal(b.Modified)
}

// refuseCleaning refuses a table whose files cannot all be found.
func refuseCleaning(s *tableschema.Schema) error {
	if s.Version > tableschema.Version {
		return fault.Unsupportedf("schema version %d is not supported; this maintd knows versions up to %d", s.Version, tableschema.Version)
	}
	return cmp.Or(refuseTableType(s), refuseOuterDataDir(s.Options))
}

var (
	keysThatNameFiles = []string{"baseManifestList", "deltaManifestList", "changelogManifestList", "indexManifest"}
	mayNameAFile      = regexp.MustCompile(`(?i)manifest|file|path|list|index`)
)

// refuseHiddenReferences refuses a snapshot from a Paimon that has more kinds of file.
func refuseHiddenReferences(s *snapshot) error {
	if s.Version > snapshotVersion {
		return fault.Unsupportedf("snapshot version %d is not supported; this maintd knows versions up to %d", s.Version, snapshotVersion)
	}
	var keys map[string]any
	_ = json.Unmarshal(s.file, &keys) // it has been parsed before
	for key, value := range keys {
		switch value.(type) {
		case string, []any, map[string]any:
			if !slices.Contains(keysThatNameFiles, key) && mayNameAFile.MatchString(key) {
				return fault.Unsupportedf("snapshot %d has the key %q, which may name files that maintd does not know; a newer maintd may", s.ID, key)
			}
		}
	}
	return nil
}
