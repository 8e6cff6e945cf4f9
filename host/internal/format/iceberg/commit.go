package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/google/uuid"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/iceberg/catalog"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
)

const defaultManifestSize = 8 << 20

// operation is the content of a snapshot.
type operation interface {
	// apply checks for conflicts, and returns the manifests that follow the
	// parent's. It is called again for each attempt.
	apply(ctx context.Context, a *attempt) ([]*manifest.File, error)
	summary() summary
}

// commit is the attempts to publish one snapshot. They share its id, so that
// it lands at most once and can be recognised.
type commit struct {
	table      *handle
	reader     *manifest.Reader
	planned    *meta.Table
	branch     string
	snapshotID int64
	prefix     string // of its files' names

	mutex   sync.Mutex
	written []string
	// kept holds the files of the attempts that landed, or may have.
	kept map[string]bool
	// doubted is the parent of the first attempt that may have landed, or nil.
	doubted *meta.Snapshot
}

// attempt is one try, on top of one version of the table.
type attempt struct {
	*commit
	base   *meta.Table
	layout *meta.Layout
	parent *meta.Snapshot // nil on an empty branch
	list   *manifest.List // the parent's
	// uses names the files, other than manifests, that were written for the commit
	// and that this attempt refers to.
	uses []string
}

// commit publishes an operation that was planned on the given metadata. Its
// errors are those of table.Compaction's Commit.
func (h *handle) commit(ctx context.Context, reader *manifest.Reader, planned *meta.Table, branch string, op operation) (int64, error) {
	if err := h.authorizeCommit(ctx, planned); err != nil {
		return 0, err
	}
	c := &commit{
		table: h, reader: reader, planned: planned, branch: branch,
		snapshotID: 1 + rand.Int64N(math.MaxInt64), prefix: uuid.NewString(), kept: map[string]bool{},
	}
	err := h.persist(ctx, c.inDoubt, func(ctx context.Context, n int) error { return c.try(ctx, op, n) })
	var unused []string
	for _, location := range c.written {
		if !c.kept[location] {
			unused = append(unused, location)
		}
	}
	leftover := rewrite.Remove(ctx, h.store, unused)
	switch {
	case err == nil && leftover != nil:
		h.log.Warn("could not remove the files of a lost commit attempt", "table", h.Location(), "error", leftover)
		return c.snapshotID, nil
	case err == nil:
		return c.snapshotID, nil
	case c.inDoubt():
		return 0, fault.Unknownf("snapshot %d may or may not have been committed, so its files stay: %w", c.snapshotID, errors.Join(err, leftover))
	default:
		return 0, errors.Join(err, leftover)
	}
}

func (c *commit) inDoubt() bool { return len(c.kept) > 0 }

func (c *commit) try(ctx context.Context, op operation, n int) error {
	base, err := c.table.pointer.Load(ctx)
	if err != nil {
		return err
	}
	if landed := base.Snapshot(c.snapshotID); landed != nil {
		if !c.kept[landed.ManifestList] { // the catalog was wrong to report a defeat
			for _, location := range c.written {
				c.kept[location] = true
			}
		}
		return c.table.pointer.Settle(ctx, base)
	}
	if c.doubted != nil && !base.DescendsFrom(base.Head(c.branch), c.doubted.ID) {
		return fault.Conflictf("the history of branch %q does not reach back to snapshot %d, so it cannot show what followed that", c.branch, c.doubted.ID)
	}
	a, err := c.begin(ctx, base)
	if err != nil {
		return err
	}
	// One that counts its totals afresh answers for the parent itself.
	if op.summary().holds == nil {
		if err := c.table.verifyHead(ctx, base, a.parent, a.list); err != nil {
			return err
		}
	}
	manifests, err := op.apply(ctx, a)
	if err != nil {
		return err
	}
	snapshot := a.snapshot(op.summary())
	list, err := a.list.Next(base.FormatVersion, snapshot, manifests)
	if err != nil {
		return err
	}
	if snapshot.ManifestList, err = a.save(ctx, fmt.Sprintf("snap-%d-%d-%s.avro", c.snapshotID, n, c.prefix), list); err != nil {
		return err
	}
	err = c.table.pointer.Commit(ctx, base, meta.Change{Snapshot: snapshot, Branch: c.branch})
	if err == nil || errors.Is(err, catalog.ErrUncertain) {
		c.doubted = cmp.Or(c.doubted, a.parent)
		c.kept[snapshot.ManifestList] = true
		for _, m := range manifests {
			c.kept[m.Location] = true
		}
		for _, location := range a.uses {
			c.kept[location] = true
		}
	}
	return err
}

func (c *commit) begin(ctx context.Context, base *meta.Table) (a *attempt, err error) {
	a = &attempt{commit: c, base: base, parent: base.Head(c.branch)}
	switch {
	case c.planned.UUID != "" && base.UUID != c.planned.UUID:
		return nil, fault.Conflictf("the table was dropped and another was created in its place")
	case base.FormatVersion != c.planned.FormatVersion:
		return nil, fault.Conflictf("the table was upgraded to format version %d meanwhile", base.FormatVersion)
	case a.parent != nil && base.Refs[c.branch].Type != "branch":
		return nil, fault.Conflictf("%q is no longer a branch", c.branch)
	}
	if a.layout, err = base.Layout(); err != nil {
		return nil, err
	}
	a.list, err = c.reader.List(ctx, a.parent)
	return a, err
}

func (a *attempt) snapshot(s summary) *meta.Snapshot {
	// Readers refuse a history that runs backwards, whoever's clock is wrong.
	snapshot := &meta.Snapshot{
		ID: a.snapshotID, TimestampMs: max(time.Now().UnixMilli(), a.base.LastUpdatedMs+1),
		Summary: s.following(a.parent), SchemaID: &a.layout.Schema.ID,
	}
	if a.parent != nil {
		snapshot.ParentID = &a.parent.ID
	}
	if a.base.FormatVersion > 1 {
		snapshot.SequenceNumber = a.base.LastSequenceNumber + 1
	}
	if a.base.FormatVersion > 2 {
		snapshot.FirstRowID = new(a.base.NextRowID)
	}
	return snapshot
}

// save writes a metadata file, which is removed again unless it is committed.
// Without a name it is the next manifest. It is safe for concurrent use.
func (a *attempt) save(ctx context.Context, name string, data []byte) (string, error) {
	a.mutex.Lock()
	if name == "" {
		name = fmt.Sprintf("%s-m%d.avro", a.prefix, len(a.written))
	}
	location := store.Join(a.table.pointer.MetadataDir(a.base), name)
	a.written = append(a.written, location)
	a.mutex.Unlock()
	return location, a.table.store.Write(ctx, location, data)
}

// own has a file removed again unless an attempt that uses it is committed. It is
// safe for concurrent use.
func (c *commit) own(location string) string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.written = append(c.written, location)
	return location
}

func (a *attempt) manifestSize() int64 {
	if size, err := a.base.Properties.Int("commit.manifest.target-size-bytes", defaultManifestSize); err == nil && size > 0 {
		return min(size, manifest.MaxBytes/2)
	}
	return defaultManifestSize
}

func (a *attempt) manifestWriter(ctx context.Context) *manifest.Writer {
	return &manifest.Writer{
		Version: a.base.FormatVersion, SnapshotID: a.snapshotID, Layout: a.layout, TargetSize: a.manifestSize(),
		Save: func(data []byte) (string, error) { return a.save(ctx, "", data) },
	}
}

// addFiles writes the manifests of new files.
func (a *attempt) addFiles(ctx context.Context, files []manifest.DataFile, sequence int64) ([]*manifest.File, error) {
	w := a.manifestWriter(ctx)
	for _, f := range files {
		if err := w.Add(f, sequence); err != nil {
			return nil, err
		}
	}
	return w.Close()
}
