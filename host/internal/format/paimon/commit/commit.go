// Package commit adds a snapshot to a Paimon table. A job describes its Change, which
// is checked against the head and retried until the table's publisher accepts it.
package commit

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/stall"
	"maintd/host/internal/format/paimon/icebergexport"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan/verify"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// Change is what one snapshot does to a table.
type Change interface {
	// Kind is the snapshot's commitKind.
	Kind() string
	// Check fails if the change does not apply to the base. It runs on every
	// attempt, and returns ErrAlreadyApplied if the base has the change.
	Check(ctx context.Context, base *Base) error
	// Entries emits the delta, deletes first, after the first check that passes.
	Entries(ctx context.Context, base *Base, emit func(*manifest.Entry) error) error
}

// Amender is a change that sets more of a snapshot than its delta.
type Amender interface {
	// Amend runs in every attempt, on a snapshot that has inherited its parent's
	// fields. What it writes through files is removed if the attempt is lost. If
	// it replaces the base's manifests, it sets the totals too.
	Amend(ctx context.Context, base *Base, files *MetadataFiles, next *meta.Snapshot) error
}

// Stager is a change with files that all its attempts share. A writer that commits often
// would win every race against attempts that wrote them anew.
type Stager interface {
	// Stage runs once, after the first check that passes.
	Stage(ctx context.Context, base *Base, files *MetadataFiles) error
}

// Repairer is a change to a damaged table. It verifies the parent's manifest lists itself.
type Repairer interface{ Repairs() }

// ErrAlreadyApplied ends a commit without an error, and without a new snapshot.
var ErrAlreadyApplied = errors.New("the table has this change already")

// Base is the head of a branch, as one attempt found it.
type Base struct {
	Snapshot  *meta.Snapshot // nil before the first commit
	Schema    *tableschema.Schema
	Manifests []manifest.Meta
}

// Deleter returns a function that emits the DELETE of a file, given its ADD.
func (b *Base) Deleter(emit func(*manifest.Entry) error) func(*manifest.Entry) error {
	dropStats := b.Schema.Options.Bool("manifest.delete-file-drop-stats", false)
	return func(entry *manifest.Entry) error {
		entry.Kind = manifest.Delete
		if dropStats {
			entry.File.ValueStats, entry.File.ValueStatsColumns = manifest.EmptyStats(), &[]string{}
		}
		return emit(entry)
	}
}

// EmitAll emits entries in order.
func EmitAll(entries []manifest.Entry, emit func(*manifest.Entry) error) error {
	for i := range entries {
		if err := emit(&entries[i]); err != nil {
			return err
		}
	}
	return nil
}

// Committer takes one change through its attempts.
type Committer struct {
	*meta.Branch
	change Change
	origin table.Origin
	// user is unique to this commit, because a recovering writer finds its own snapshots by the user.
	user  string
	files *MetadataFiles
	delta *Delta // nil until it is written
	// export is nil unless the table has Iceberg readers.
	export *icebergexport.Export
	// MayBeVisible is set once someone may have seen a snapshot of ours. From then on no file is
	// removed.
	MayBeVisible bool
	// Published is false if the commit failed, or found the change already applied.
	Published bool
}

// Run publishes a change on the branch's head, and returns the snapshot's id.
// Unless it fails with fault.Unknown, a failure leaves nothing behind.
func Run(ctx context.Context, b *meta.Branch, change Change, origin table.Origin) (int64, error) {
	return New(b, change, origin).Run(ctx)
}

// New is for a caller that needs to know more of the outcome than Run tells.
func New(b *meta.Branch, change Change, origin table.Origin) *Committer {
	return &Committer{
		Branch: b, change: change, origin: origin, user: meta.CommitUserPrefix + uuid.NewString(), files: NewMetadataFiles(b.Table),
	}
}

func (c *Committer) Run(ctx context.Context) (int64, error) {
	if err := c.AuthorizeCommit(ctx); err != nil {
		return 0, err
	}
	stall.WorkAtStake(ctx)
	defer func() { c.export.Close() }()
	id, err := c.retryUntilPublished(ctx)
	if c.export != nil && c.MayBeVisible && !c.Published {
		icebergexport.Sync(ctx, c.Branch) // An attempt may have landed after all.
	}
	switch {
	case err == nil && (c.Published || c.MayBeVisible):
		return id, nil
	case err == nil:
		if err := c.files.RemoveSince(ctx, 0); err != nil {
			c.Log.Warn("the manifests of a lost commit attempt are left over", "error", err)
		}
		return id, nil
	case c.MayBeVisible:
		return 0, fault.Unknownf("the commit may have landed, so its files are kept; look for the commit user %s in %s: %w",
			c.user, c.SnapshotDir(), err)
	default:
		return 0, errors.Join(err, c.files.RemoveSince(ctx, 0))
	}
}

func (c *Committer) retryUntilPublished(ctx context.Context) (int64, error) {
	var outage stall.Outage
	for attempt := range c.Attempts(ctx, c.Retry.Limit, 0) {
		id, err := c.attempt(ctx)
		// Wait out an outage, such as one of the catalog that keeps the lock. Once a
		// snapshot of ours may be visible, only its publisher may try again.
		if !c.MayBeVisible && outage.Wait(ctx, err) {
			attempt.Pause = 0
			continue
		}
		if !errors.Is(err, meta.ErrLostRace) {
			return id, err
		}
		c.Log.Debug("retrying a commit that lost a race", "table", c.Location(), "attempt", attempt.Number)
	}
	if err := context.Cause(ctx); err != nil {
		return 0, err
	}
	return 0, fault.Conflictf("other commits came first %d times in a row; run the job again when the table is quieter", c.Retry.Limit)
}

func (c *Committer) attempt(ctx context.Context) (int64, error) {
	parent, err := c.Publisher.Head(ctx, c.Branch)
	if err != nil {
		return 0, err
	}
	base, err := c.prepare(ctx, parent)
	if errors.Is(err, ErrAlreadyApplied) {
		return meta.MarkOf(parent).ID, nil
	} else if err != nil {
		return 0, c.lostIfExpired(ctx, parent, err)
	}
	mark := c.files.count()
	next, err := c.buildSnapshot(ctx, base)
	if err != nil {
		return 0, c.lostIfExpired(ctx, parent, err)
	}
	switch outcome, err := c.publish(ctx, base, next); outcome {
	case meta.Published:
		c.Published = true
		return next.ID, nil
	case meta.Rejected:
		if removeErr := c.files.RemoveSince(ctx, mark); removeErr != nil {
			c.Log.Warn("a manifest list is left over", "error", removeErr)
		}
		return 0, err
	default:
		c.MayBeVisible = true
		return 0, err
	}
}

// publish offers a snapshot to the table's publisher. The Iceberg metadata is drafted before that,
// so that hardly any time passes between the snapshot and its version.
func (c *Committer) publish(ctx context.Context, base *Base, next *meta.Snapshot) (meta.Outcome, error) {
	draft, err := c.draftExport(ctx, base, next)
	if err != nil {
		return meta.Rejected, c.lostIfExpired(ctx, base.Snapshot, err)
	}
	defer draft.Discard(ctx)
	if ctx.Err() != nil {
		return meta.Rejected, context.Cause(ctx)
	}
	proposal := meta.Proposal{
		Parent: base.Snapshot, Next: next, Schema: base.Schema, PartitionChanges: c.delta.Partitions,
	}
	if draft != nil {
		proposal.Landed = draft.WriteEarly
	}
	outcome, err := c.Publisher.Publish(ctx, c.Branch, proposal)
	if outcome == meta.Published {
		draft.Publish(ctx)
	}
	return outcome, err
}

// draftExport returns nil for a table without Iceberg readers.
func (c *Committer) draftExport(ctx context.Context, base *Base, next *meta.Snapshot) (*icebergexport.Draft, error) {
	if !c.export.IsFor(base.Schema) {
		var err error
		c.export.Close()
		if c.export, err = icebergexport.Open(c.Branch, base.Schema); err != nil {
			return nil, err
		}
	}
	return c.export.Prepare(ctx, base.Snapshot, next)
}

// prepare checks the change against the parent, and writes the delta once.
func (c *Committer) prepare(ctx context.Context, parent *meta.Snapshot) (*Base, error) {
	current, err := c.LatestSchema(ctx)
	if err != nil {
		return nil, err
	}
	if err := meta.RefuseCommit(current, parent); err != nil {
		return nil, err
	}
	base := &Base{Snapshot: parent, Schema: current}
	if base.Manifests, err = c.ReadManifests(ctx, parent); err != nil {
		return nil, err
	}
	// After a commit, a manifest list that is cut short would look like a writer's miscount.
	if _, repairs := c.change.(Repairer); parent != nil && !parent.RecordsListSizes() && !repairs {
		if err := verify.New(c.Branch).CheckHeadLists(ctx, parent); err != nil {
			return nil, err
		}
	}
	if err := c.change.Check(ctx, base); err != nil {
		return nil, err
	}
	if c.delta == nil {
		mark := c.files.count()
		if c.delta, err = c.stage(ctx, base); err != nil {
			return nil, errors.Join(fmt.Errorf("writing manifests: %w", err), c.files.RemoveSince(ctx, mark))
		}
	}
	return base, nil
}

func (c *Committer) stage(ctx context.Context, base *Base) (*Delta, error) {
	if stager, ok := c.change.(Stager); ok {
		if err := stager.Stage(ctx, base, c.files); err != nil {
			return nil, err
		}
	}
	return c.files.writeDelta(ctx, c.change, base)
}

// lostIfExpired treats a missing file as a lost race if the parent is no longer the head.
func (c *Committer) lostIfExpired(ctx context.Context, parent *meta.Snapshot, err error) error {
	if parent == nil || !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if latest, latestErr := c.Latest(ctx); latestErr == nil && latest != nil && !latest.SameAs(parent) {
		return meta.ErrLostRace
	}
	return err
}
