package meta

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
)

const (
	SchemaPrefix   = "schema-"
	SnapshotPrefix = "snapshot-"
	LatestHint     = "LATEST"
	EarliestHint   = "EARLIEST"
	MaxHintBytes   = 1 << 10
)

// Branch is a line of schemas and snapshots. Manifests and data files belong to
// the table, and are shared by its branches.
type Branch struct {
	*Table
	Dir string
}

// Name is empty for main.
func (b *Branch) Name() string {
	if name, ok := strings.CutPrefix(b.Dir, store.Join(b.location, "branch", "branch-")); ok {
		return name
	}
	return ""
}

func (b *Branch) SnapshotDir() string { return store.Join(b.Dir, "snapshot") }

func (b *Branch) SnapshotLocation(id int64) string {
	return store.Join(b.SnapshotDir(), SnapshotPrefix+strconv.FormatInt(id, 10))
}

func (b *Branch) SchemaLocation(id int64) string {
	return store.Join(b.Dir, "schema", SchemaPrefix+strconv.FormatInt(id, 10))
}

// SnapshotIDs lists the snapshots in the branch's folder, ascending.
func (b *Branch) SnapshotIDs(ctx context.Context) ([]int64, error) {
	return ListIDs(ctx, b.store, b.SnapshotDir(), SnapshotPrefix)
}

// ReadSnapshot is never cached: after a rollback an id names another snapshot.
func (b *Branch) ReadSnapshot(ctx context.Context, id int64) (*Snapshot, error) {
	data, err := b.store.Read(ctx, b.SnapshotLocation(id), MaxSnapshotBytes)
	if err != nil {
		return nil, err
	}
	s, err := parseSnapshot(data, id)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", b.SnapshotLocation(id), err)
	}
	return s, nil
}

// SnapshotsByID reads listed snapshots. One that has expired or been rolled back since the listing is nil.
func (b *Branch) SnapshotsByID(ctx context.Context, ids []int64) ([]*Snapshot, error) {
	return parallel.Map(ctx, ParallelReads, ids, func(ctx context.Context, id int64) (*Snapshot, error) {
		s, err := b.ReadSnapshot(ctx, id)
		return s, IgnoreNotFound(err)
	})
}

// LatestID is 0 if there is no snapshot.
func (b *Branch) LatestID(ctx context.Context) (int64, error) {
	id, err := b.hintedID(ctx)
	if id > 0 {
		if _, err = b.store.Stat(ctx, b.SnapshotLocation(id)); err == nil {
			return id, nil
		}
	}
	if IgnoreNotFound(err) != nil {
		return 0, err
	}
	return b.highestID(ctx)
}

// LatestStored reads the snapshot of LatestID, with one request less. It is nil if there is none.
func (b *Branch) LatestStored(ctx context.Context) (*Snapshot, error) {
	id, err := b.hintedID(ctx)
	if err != nil {
		return nil, err
	}
	if id > 0 {
		if s, err := b.ReadSnapshot(ctx, id); !errors.Is(err, store.ErrNotFound) {
			return s, err
		}
	}
	if id, err = b.highestID(ctx); err != nil || id == 0 {
		return nil, err
	}
	return b.ReadSnapshot(ctx, id)
}

func (b *Branch) highestID(ctx context.Context) (int64, error) {
	ids, err := b.SnapshotIDs(ctx)
	if err != nil || len(ids) == 0 {
		return 0, err
	}
	return ids[len(ids)-1], nil
}

// hintedID returns the id in the LATEST file if that has no successor, or else 0. The caller must
// then find that the snapshot exists: in this order, since expiry removes the oldest first.
func (b *Branch) hintedID(ctx context.Context) (int64, error) {
	hint, err := b.store.Read(ctx, store.Join(b.SnapshotDir(), LatestHint), MaxHintBytes)
	if err != nil {
		return 0, IgnoreNotFound(err)
	}
	id, ok := ParseID(strings.TrimSpace(string(hint)))
	if !ok {
		return 0, nil // writers overwrite it in place
	}
	if _, err := b.store.Stat(ctx, b.SnapshotLocation(id+1)); !errors.Is(err, store.ErrNotFound) {
		return 0, err
	}
	return id, nil
}

func (b *Branch) ReadSchema(ctx context.Context, id int64) (*tableschema.Schema, error) {
	data, err := b.store.Read(ctx, b.SchemaLocation(id), tableschema.MaxFileBytes)
	if err != nil {
		return nil, err
	}
	s, err := tableschema.Parse(data)
	if err == nil && s.ID != id {
		err = fmt.Errorf("it holds schema %d", s.ID)
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", b.SchemaLocation(id), err)
	}
	return s, nil
}

// Latest returns the branch's newest snapshot, or nil if it has none.
func (b *Branch) Latest(ctx context.Context) (*Snapshot, error) { return b.Publisher.Latest(ctx, b) }

// HeadAndSchema returns a nil head if there is no snapshot.
func (b *Branch) HeadAndSchema(ctx context.Context) (*Snapshot, *tableschema.Schema, error) {
	head, err := b.Latest(ctx)
	if err != nil {
		return nil, nil, err
	}
	current, err := b.LatestSchema(ctx)
	return head, current, err
}

// LatestSchema can be ahead of the latest snapshot. Read after a snapshot, it
// is never behind it.
func (b *Branch) LatestSchema(ctx context.Context) (*tableschema.Schema, error) {
	s, err := b.readLatestSchema(ctx)
	if err == nil && b.Dir == b.location {
		b.isExported.Store(IcebergStorage(s.Options) != "")
	}
	return s, err
}

func (b *Branch) readLatestSchema(ctx context.Context) (*tableschema.Schema, error) {
	if keeper, ok := b.Publisher.(schemaSource); ok {
		return keeper.LatestSchema(ctx, b)
	}
	ids, err := ListIDs(ctx, b.store, store.Join(b.Dir, "schema"), SchemaPrefix)
	if err != nil {
		return nil, err
	}
	if len(ids) == 0 {
		return nil, fmt.Errorf("%s has no schema; was the table dropped?", b.Dir)
	}
	return b.ReadSchema(ctx, ids[len(ids)-1])
}

// HasSchema reports whether a folder is that of a table or a branch.
func HasSchema(ctx context.Context, st store.Store, dir string) (bool, error) {
	ids, err := ListIDs(ctx, st, store.Join(dir, "schema"), SchemaPrefix)
	return len(ids) > 0, err
}

func (b *Branch) WriteHint(ctx context.Context, dir, name string, id int64) error {
	return b.store.Write(ctx, store.Join(dir, name), []byte(strconv.FormatInt(id, 10)))
}

const ChangelogPrefix = "changelog-"

func (b *Branch) ChangelogDir() string { return store.Join(b.Dir, "changelog") }

func (b *Branch) ChangelogLocation(id int64) string {
	return store.Join(b.ChangelogDir(), ChangelogPrefix+strconv.FormatInt(id, 10))
}

// IsUnchanged reports whether a snapshot is stored as it was read or, given nil,
// whether the branch still has none.
func (b *Branch) IsUnchanged(ctx context.Context, s *Snapshot) (bool, error) {
	if s == nil {
		id, err := b.LatestID(ctx)
		return id == 0, err
	}
	stored, err := b.ReadSnapshot(ctx, s.ID)
	return err == nil && stored.SameAs(s), IgnoreNotFound(err)
}

const branchPrefix = "branch-"

// Branches returns main, and then every branch that has a folder, by name.
func (t *Table) Branches(ctx context.Context) ([]*Branch, error) {
	entries, err := t.store.List(ctx, store.Join(t.location, "branch"))
	if err != nil {
		return nil, err
	}
	branches := []*Branch{{t, t.location}}
	for _, entry := range entries {
		if entry.IsDir && strings.HasPrefix(entry.Name, branchPrefix) {
			branches = append(branches, &Branch{t, store.Join(t.location, "branch", entry.Name)})
		}
	}
	return branches, nil
}
