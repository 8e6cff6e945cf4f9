// Package commit publishes a snapshot, or another change to the metadata. It tries again after a lost
// race, and finds out whether an unconfirmed attempt has landed.
package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// Catalog replaces the current metadata of a table atomically.
type Catalog interface {
	// CheckWritable refuses a table that cannot be committed to safely.
	CheckWritable(ctx context.Context, current *meta.Table) error
	// Commit applies a change if base is still current. See ErrStale.
	Commit(ctx context.Context, base *meta.Table, change meta.Change) error
	// Settle makes sure that loaded metadata cannot be replaced any more, or
	// fails with ErrStale. It finishes a commit that was not confirmed.
	Settle(ctx context.Context, current *meta.Table) error
}

// Entry is a Catalog that knows its type.
type Entry interface {
	Catalog
	// Rebases reports whether the catalog edits the metadata itself.
	Rebases() bool
}

// The failures of a commit after which it may be tried again. After any other,
// nothing was committed.
var (
	// ErrStale means that nothing was committed, as someone else came first.
	ErrStale = errors.New("another writer committed first")
	// ErrUncertain means that the commit may have landed, or may yet.
	ErrUncertain = errors.New("the commit was not confirmed")
)

// Committer publishes changes to a table.
type Committer struct {
	source  *meta.Source
	scanner *scan.Scanner
	catalog Entry
	// writable is the metadata that CheckWritable last accepted.
	writable atomic.Pointer[meta.Table]
}

// New returns the Committer of one table.
func New(source *meta.Source, scanner *scan.Scanner, catalog Entry) *Committer {
	return &Committer{source: source, scanner: scanner, catalog: catalog}
}

const (
	defaultManifestSize = 8 << 20
	// KeptManifestBytes is a manifest.Reader's Keep that spares a commit's attempts from fetching a manifest twice.
	KeptManifestBytes = 64 << 20
)

// ErrNothingToDo is how an Operation says that it would change nothing.
var ErrNothingToDo = table.ErrNoChange

// Operation is the content of a snapshot.
type Operation interface {
	// Apply checks for conflicts, and returns the manifests that follow the
	// parent's. It is called again for each attempt.
	Apply(ctx context.Context, a *Attempt) ([]*manifest.File, error)
	Summary() Summary
}

// transaction is the attempts to publish one snapshot. They share its id, so that
// it lands at most once and can be recognised.
type transaction struct {
	committer  *Committer
	Reader     *manifest.Reader
	planned    *meta.Table
	Branch     string
	snapshotID int64
	prefix     string // of its files' names

	mutex   sync.Mutex
	written []string
	// borrowed are the caller's files, which only a commit that lands without them removes.
	borrowed []string
	// kept holds the files of the attempts that landed, or may have.
	kept map[string]bool
	// doubtfulParent is the parent of the first attempt that may have landed, or nil.
	doubtfulParent *meta.Snapshot
	// correctsTotals is nil until an attempt has met a wrong figure.
	correctsTotals *bool
}

// Attempt is one try, on top of one version of the table.
type Attempt struct {
	*transaction
	Base   *meta.Table
	Layout *meta.Layout
	Parent *meta.Snapshot // nil on an empty branch
	List   *manifest.List // the parent's
	// Uses names the files, other than manifests, that were written for the commit
	// and that this attempt refers to.
	Uses []string
}

// Commit publishes an operation that was planned on the given metadata. Its
// errors are those of table.Compaction's Commit.
func (cm *Committer) Commit(ctx context.Context, reader *manifest.Reader, planned *meta.Table, branch string, op Operation) (int64, error) {
	if err := cm.CheckWritable(ctx, planned); err != nil {
		return 0, err
	}
	t := &transaction{
		committer: cm, Reader: reader, planned: planned, Branch: branch,
		snapshotID: 1 + rand.Int64N(math.MaxInt64), prefix: uuid.NewString(), kept: map[string]bool{},
	}
	err := cm.retryCommit(ctx, t.inDoubt, func(ctx context.Context, n int) error { return t.try(ctx, op, n) })
	if err == nil {
		t.written = append(t.written, t.borrowed...)
	}
	unused := slices.DeleteFunc(t.written, func(location string) bool { return t.kept[location] })
	leftover := rewrite.Remove(ctx, cm.source.Store(), unused)
	switch {
	case err == nil && leftover != nil:
		cm.source.Log.Warn("could not remove the files of a lost commit attempt", "table", cm.source.Location(), "error", leftover)
		return t.snapshotID, nil
	case err == nil:
		return t.snapshotID, nil
	case t.inDoubt():
		return 0, fault.Unknownf("snapshot %d may or may not have been committed, so its files stay: %w",
			t.snapshotID, errors.Join(err, leftover))
	default:
		return 0, errors.Join(err, leftover)
	}
}

func (t *transaction) inDoubt() bool { return len(t.kept) > 0 }

func (t *transaction) try(ctx context.Context, op Operation, n int) error {
	base, err := t.committer.source.Load(ctx)
	if err != nil {
		return err
	}
	if landed := base.Snapshot(t.snapshotID); landed != nil {
		if !t.kept[landed.ManifestList] { // the catalog was wrong to report a lost race
			for _, location := range slices.Concat(t.written, t.borrowed) {
				t.kept[location] = true
			}
		}
		return t.committer.catalog.Settle(ctx, base)
	}
	if t.doubtfulParent != nil && !base.DescendsFrom(base.Head(t.Branch), t.doubtfulParent.ID) {
		return fault.Conflictf("the history of branch %q does not reach back to snapshot %d, so it cannot show what followed that",
			t.Branch, t.doubtfulParent.ID)
	}
	a, err := t.begin(ctx, base)
	if err != nil {
		return err
	}
	// An operation that recounts its totals has verified the parent itself.
	if op.Summary().Live == nil {
		if err := t.committer.scanner.VerifyHead(ctx, base, a.Parent, a.List); err != nil {
			return err
		}
	}
	manifests, err := op.Apply(ctx, a)
	if err != nil {
		return err
	}
	snapshot := a.snapshot(op.Summary())
	if manifests, err = a.correctFigures(ctx, snapshot, manifests); err != nil {
		return err
	}
	list, err := a.List.Next(base.FormatVersion, snapshot, manifests)
	if err != nil {
		return err
	}
	if snapshot.ManifestList, err = a.save(ctx, fmt.Sprintf("snap-%d-%d-%s.avro", t.snapshotID, n, t.prefix), list); err != nil {
		return err
	}
	err = t.committer.publish(ctx, base, meta.Change{Snapshot: snapshot, Branch: t.Branch})
	if err == nil || errors.Is(err, ErrUncertain) {
		t.doubtfulParent = cmp.Or(t.doubtfulParent, a.Parent)
		t.kept[snapshot.ManifestList] = true
		for _, m := range manifests {
			t.kept[m.Location] = true
		}
		for _, location := range a.Uses {
			t.kept[location] = true
		}
	}
	return err
}

func (t *transaction) begin(ctx context.Context, base *meta.Table) (a *Attempt, err error) {
	a = &Attempt{transaction: t, Base: base, Parent: base.Head(t.Branch)}
	switch {
	case t.planned.UUID != "" && base.UUID != t.planned.UUID:
		return nil, fault.Conflictf("the table was dropped and another was created in its place")
	case base.FormatVersion != t.planned.FormatVersion:
		return nil, fault.Conflictf("the table was upgraded to format version %d meanwhile", base.FormatVersion)
	case a.Parent != nil && base.Refs[t.Branch].Type != "branch":
		return nil, fault.Conflictf("%q is no longer a branch", t.Branch)
	}
	if a.Layout, err = base.Layout(); err != nil {
		return nil, err
	}
	a.List, err = t.Reader.List(ctx, a.Parent)
	return a, err
}

func (a *Attempt) snapshot(s Summary) *meta.Snapshot {
	// Readers refuse a history that runs backwards, whoever's clock is wrong.
	snapshot := &meta.Snapshot{
		ID: a.snapshotID, TimestampMs: max(time.Now().UnixMilli(), a.Base.LastUpdatedMs+1),
		Summary: s.encode(a.Parent), SchemaID: &a.Layout.Schema.ID,
	}
	if a.Parent != nil {
		snapshot.ParentID = &a.Parent.ID
		a.Base.PassOnRival(a.Parent, snapshot)
	}
	if a.Base.FormatVersion > 1 {
		snapshot.SequenceNumber = a.Base.LastSequenceNumber + 1
	}
	if a.Base.FormatVersion > 2 {
		snapshot.FirstRowID = new(a.Base.NextRowID)
	}
	return snapshot
}

// save writes a metadata file, which is removed again unless it is committed.
// Without a name it is the next manifest. It is safe for concurrent use.
func (a *Attempt) save(ctx context.Context, name string, data []byte) (string, error) {
	a.mutex.Lock()
	if name == "" {
		name = fmt.Sprintf("%s-m%d.avro", a.prefix, len(a.written))
	}
	location := store.Join(a.committer.source.MetadataDir(a.Base), name)
	a.written = append(a.written, location)
	a.mutex.Unlock()
	return location, a.committer.source.Store().Write(ctx, location, data)
}

// Track notes a new file, which is removed again unless a committed attempt has it in Uses. It is safe
// for concurrent use.
func (t *transaction) Track(location string) string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.written = append(t.written, location)
	return location
}

// Borrow is Track for a file that the caller has written, and will want again if the commit fails.
func (t *transaction) Borrow(location string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if !slices.Contains(t.borrowed, location) {
		t.borrowed = append(t.borrowed, location)
	}
}

// ManifestSize is the size that the table wants its manifests to have.
func (a *Attempt) ManifestSize() int64 {
	if size, err := a.Base.Properties.Int("commit.manifest.target-size-bytes", defaultManifestSize); err == nil && size > 0 {
		return min(size, manifest.MaxBytes/2)
	}
	return defaultManifestSize
}

// ManifestWriter returns a writer whose manifests are removed again unless they are committed.
func (a *Attempt) ManifestWriter(ctx context.Context) *manifest.Writer {
	return &manifest.Writer{
		Version: a.Base.FormatVersion, SnapshotID: a.snapshotID, Layout: a.Layout, TargetSize: a.ManifestSize(),
		Save: func(data []byte) (string, error) { return a.save(ctx, "", data) },
	}
}

// AddFiles writes the manifests of new files.
func (a *Attempt) AddFiles(ctx context.Context, files []manifest.DataFile, sequence int64) ([]*manifest.File, error) {
	w := a.ManifestWriter(ctx)
	for _, f := range files {
		if err := w.Add(f, sequence); err != nil {
			return nil, err
		}
	}
	return w.Close()
}
