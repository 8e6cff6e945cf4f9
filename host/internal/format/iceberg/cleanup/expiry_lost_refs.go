package cleanup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
)

// restoreLostRefs repairs what the REST protocol cannot prevent. A ref that is made on a
// snapshot between our last look at the table and the catalog's removal of that snapshot
// is dropped without a word. The metadata log shows it, and it is made again.
func (cl *Cleaner) restoreLostRefs(ctx context.Context, seen *meta.Table, removed map[int64]bool) error {
	ctx, cancel := context.WithTimeout(ctx, commit.SettleTimeout)
	defer cancel()
	last, lost, err := cl.lostRefs(ctx, seen, removed)
	if err != nil || len(lost) == 0 {
		return err
	}
	_, err = cl.committer.UpdateMetadata(ctx, seen, func(base *meta.Table) (*meta.Change, error) {
		addition := copySnapshots(base, last, lost)
		if len(addition.Refs) == 0 {
			return nil, nil
		}
		return &meta.Change{AddSnapshots: addition}, nil
	})
	if err != nil {
		return fmt.Errorf("the catalog dropped %q, which %s still has: %w", lost, last.File, err)
	}
	cl.source.Log.Warn("refs were made on snapshots just as those expired, and now point to copies of them",
		"table", cl.source.Location(), "refs", lost)
	return nil
}

// lostRefs returns the last metadata that had the removed snapshots, if that is newer
// than what we saw, and its new refs that went with them.
func (cl *Cleaner) lostRefs(ctx context.Context, seen *meta.Table, removed map[int64]bool) (last *meta.Table, lost []string, err error) {
	current, err := cl.source.Load(ctx)
	if err != nil {
		return nil, nil, err
	}
	known := namesOf(versionsOf(seen))
	isGone := func(id int64) bool { return removed[id] && current.Snapshot(id) == nil }
	for _, logged := range current.Log {
		if known[path.Base(logged.File)] {
			continue
		}
		between, err := meta.Read(ctx, cl.source.Store(), logged.File)
		if errors.Is(err, store.ErrNotFound) {
			continue // write.metadata.delete-after-commit.enabled
		} else if err != nil {
			return nil, nil, err
		}
		if len(between.SnapshotsWhere(isGone)) == 0 {
			break
		}
		last = between
	}
	if last == nil {
		return nil, nil, nil
	}
	for _, name := range slices.Sorted(maps.Keys(last.Refs)) {
		if id := last.Refs[name].SnapshotID; isGone(id) && seen.Refs[name].SnapshotID != id {
			lost = append(lost, name)
		}
	}
	return last, lost, nil
}

// copySnapshots points the lost refs at new snapshots with the manifest lists of their old ones. The
// catalog takes no old sequence number. With its old id and a new sequence number, a snapshot would be
// the parent of one with a lower number. So a copy has a new id, and no parent.
func copySnapshots(base, last *meta.Table, lost []string) *meta.AddSnapshots {
	addition, ids := &meta.AddSnapshots{Refs: map[string]meta.Ref{}}, map[int64]int64{}
	for _, name := range lost {
		if _, taken := base.Refs[name]; taken {
			continue
		}
		ref, old := last.Refs[name], last.Head(name)
		if ids[old.ID] == 0 {
			s := &meta.Snapshot{
				ID: 1 + rand.Int64N(math.MaxInt64), TimestampMs: max(time.Now().UnixMilli(), base.LastUpdatedMs+1),
				ManifestList: old.ManifestList, Manifests: old.Manifests, SchemaID: old.SchemaID,
				Summary: map[string]string{"operation": "replace", "engine-name": "maintd", "maintd.copy-of": strconv.FormatInt(old.ID, 10)},
			}
			for key, value := range old.Summary {
				if strings.HasPrefix(key, "total-") {
					s.Summary[key] = value
				}
			}
			if base.FormatVersion > 1 {
				s.SequenceNumber = base.LastSequenceNumber + 1 + int64(len(ids))
			}
			if base.FormatVersion > 2 {
				s.FirstRowID, s.AddedRows = new(base.NextRowID), new(int64)
			}
			ids[old.ID] = s.ID
			addition.Snapshots = append(addition.Snapshots, s)
		}
		ref.SnapshotID = ids[old.ID]
		addition.Refs[name] = ref
	}
	return addition
}
