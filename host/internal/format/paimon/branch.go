package paimon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
)

const (
	schemaPrefix   = "schema-"
	snapshotPrefix = "snapshot-"
	latestHint     = "LATEST"
	maxHintBytes   = 1 << 10
)

// branch is a line of schemas and snapshots. Manifests and data files belong to
// the table, and are shared by its branches.
type branch struct {
	*paimonTable
	dir string
}

// name is empty for main.
func (b *branch) name() string {
	if name, ok := strings.CutPrefix(b.dir, store.Join(b.location, "branch", "branch-")); ok {
		return name
	}
	return ""
}

func (b *branch) snapshotDir() string { return store.Join(b.dir, "snapshot") }

func (b *branch) snapshotLocation(id int64) string {
	return store.Join(b.snapshotDir(), snapshotPrefix+strconv.FormatInt(id, 10))
}

func (b *branch) schemaLocation(id int64) string {
	return store.Join(b.dir, "schema", schemaPrefix+strconv.FormatInt(id, 10))
}

// snapshot is never cached: after a rollback an id names another snapshot.
func (b *branch) snapshot(ctx context.Context, id int64) (*snapshot, error) {
	data, err := b.store.Read(ctx, b.snapshotLocation(id), maxSnapshotBytes)
	if err != nil {
		return nil, err
	}
	s, err := parseSnapshot(data, id)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", b.snapshotLocation(id), err)
	}
	return s, nil
}

// snapshotsByID reads listed snapshots. One that has expired or been rolled back since the listing is nil.
func (b *branch) snapshotsByID(ctx context.Context, ids []int64) ([]*snapshot, error) {
	return parallel.Map(ctx, parallelReads, ids, func(ctx context.Context, id int64) (*snapshot, error) {
		s, err := b.snapshot(ctx, id)
		return s, ignoreNotFound(err)
	})
}

// latestID is 0 if there is no snapshot.
func (b *branch) latestID(ctx context.Context) (int64, error) {
	if id, trusted, err := b.hintedID(ctx); trusted || err != nil {
		return id, err
	}
	ids, err := listIDs(ctx, b.store, b.snapshotDir(), snapshotPrefix)
	if err != nil || len(ids) == 0 {
		return 0, err
	}
	return ids[len(ids)-1], nil
}

// hintedID trusts the LATEST file if it names a snapshot that has no successor.
func (b *branch) hintedID(ctx context.Context) (id int64, trusted bool, err error) {
	hint, err := b.store.Read(ctx, store.Join(b.snapshotDir(), latestHint), maxHintBytes)
	if err != nil {
		return 0, false, ignoreNotFound(err)
	}
	id, ok := parseID(strings.TrimSpace(string(hint)))
	if !ok {
		return 0, false, nil // writers overwrite it in place
	}
	// In this order, since expiry removes the oldest first.
	if _, err := b.store.Stat(ctx, b.snapshotLocation(id+1)); !errors.Is(err, store.ErrNotFound) {
		return 0, false, err
	}
	_, err = b.store.Stat(ctx, b.snapshotLocation(id))
	return id, err == nil, ignoreNotFound(err)
}

func (b *branch) schema(ctx context.Context, id int64) (*tableschema.Schema, error) {
	data, err := b.store.Read(ctx, b.schemaLocation(id), tableschema.MaxFileBytes)
	if err != nil {
		return nil, err
	}
	s, err := tableschema.Parse(data)
	if err == nil && s.ID != id {
		err = fmt.Errorf("it holds schema %d", s.ID)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", b.schemaLocation(id), err)
	}
	return s, nil
}

// latest returns the branch's newest snapshot, or nil if it has none.
func (b *branch) latest(ctx context.Context) (*snapshot, error) { return b.publisher.latest(ctx, b) }

// headAndSchema returns a nil head if there is no snapshot.
func (b *branch) headAndSchema(ctx context.Context) (*snapshot, *tableschema.Schema, error) {
	head, err := b.latest(ctx)
	if err != nil {
		return nil, nil, err
	}
	current, err := b.latestSchema(ctx)
	return head, current, err
}

// latestSchema can be ahead of the latest snapshot. Read after a snapshot, it
// is never behind it.
func (b *branch) latestSchema(ctx context.Context) (*tableschema.Schema, error) {
	if keeper, ok := b.publisher.(schemaKeeper); ok {
		return keeper.latestSchema(ctx, b)
	}
	ids, err := listIDs(ctx, b.store, store.Join(b.dir, "schema"), schemaPrefix)
	if err != nil {
		return nil, err
	}
	if len(ids) == 0 {
		return nil, fmt.Errorf("%s has no schema; was the table dropped?", b.dir)
	}
	return b.schema(ctx, ids[len(ids)-1])
}

// listIDs returns the numbers of the files called <prefix><number>, ascending.
func listIDs(ctx context.Context, st store.Store, dir, prefix string) ([]int64, error) {
	entries, err := st.List(ctx, dir)
	if err != nil {
		return nil, err
	}
	var ids []int64
	for _, entry := range entries {
		number, hasPrefix := strings.CutPrefix(entry.Name, prefix)
		if id, ok := parseID(number); hasPrefix && ok && !entry.IsDir {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, nil
}

func parseID(s string) (int64, bool) {
	id, err := strconv.ParseUint(s, 10, 62)
	return int64(id), err == nil && strconv.FormatUint(id, 10) == s
}

func ignoreNotFound(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}

// hasSchema reports whether a folder is that of a table or a branch.
func hasSchema(ctx context.Context, st store.Store, dir string) (bool, error) {
	ids, err := listIDs(ctx, st, store.Join(dir, "schema"), schemaPrefix)
	return len(ids) > 0, err
}
