package paimon

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/stall"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// change is what one snapshot does to a table.
type change interface {
	// kind is the snapshot's commitKind.
	kind() string
	// check fails if the change does not apply to the base. It runs on every
	// attempt, and returns errAlreadyApplied if the base has the change.
	check(ctx context.Context, base *base) error
	// entries emits the delta, deletes first, after the first check that passes.
	entries(ctx context.Context, base *base, emit func(*manifest.Entry) error) error
}

// amender is a change that sets more of a snapshot than its delta.
type amender interface {
	// amend runs in every attempt, on a snapshot that has inherited its parent's
	// fields. What it writes through files is removed if the attempt is lost. If
	// it replaces the base's manifests, it sets the totals too.
	amend(ctx context.Context, base *base, files *metadataFiles, next *snapshot) error
}

// repairer is a change to a damaged table. It verifies the parent's manifest lists itself.
type repairer interface{ repairs() }

// errAlreadyApplied ends a commit without an error, and without a new snapshot.
var errAlreadyApplied = errors.New("the table has this change already")

// base is the head of a branch, as one attempt found it.
type base struct {
	snapshot  *snapshot // nil before the first commit
	schema    *tableschema.Schema
	manifests []manifest.Meta
}

// committer takes one change through its attempts.
type committer struct {
	*branch
	change change
	origin table.Origin
	// user is ours alone: a writer that recovers looks for its own snapshots by it.
	user  string
	files *metadataFiles
	delta *delta // nil until it is written
	// exposed is set once someone may have seen a snapshot of ours.
	exposed bool
	// published tells a commit of ours from finding the change already applied.
	published bool
}

// commit publishes a change on the branch's head, and returns the snapshot's id.
// Unless it fails with fault.Unknown, a failure leaves nothing behind.
func (b *branch) commit(ctx context.Context, change change, origin table.Origin) (int64, error) {
	return b.newCommitter(change, origin).run(ctx)
}

func (b *branch) newCommitter(change change, origin table.Origin) *committer {
	return &committer{branch: b, change: change, origin: origin, user: commitUserPrefix + uuid.NewString(), files: newMetadataFiles(b.paimonTable)}
}

func (c *committer) run(ctx context.Context) (int64, error) {
	if err := c.authorizeCommit(ctx); err != nil {
		return 0, err
	}
	stall.WorkAtStake(ctx)
	id, err := c.retryUntilPublished(ctx)
	switch {
	case err == nil && (c.published || c.exposed):
		return id, nil
	case err == nil:
		if err := c.files.removeSince(ctx, 0); err != nil {
			c.log.Warn("the manifests of a lost commit attempt are left over", "error", err)
		}
		return id, nil
	case c.exposed:
		return 0, fault.Unknownf("the commit may have landed, so its files are kept; look for the commit user %s in %s: %w", c.user, c.snapshotDir(), err)
	default:
		return 0, errors.Join(err, c.files.removeSince(ctx, 0))
	}
}

// errLostRace asks for another attempt.
var errLostRace = errors.New("another commit came first")

func (c *committer) retryUntilPublished(ctx context.Context) (int64, error) {
	var outage stall.Outage
	for attempt := range c.attempts(ctx, c.retry.Limit, 0) {
		id, err := c.attempt(ctx)
		// Wait out an outage, such as one of the catalog that keeps the lock. Once a
		// snapshot of ours may be visible, only its publisher may try again.
		if !c.exposed && outage.Wait(ctx, err) {
			attempt.Pause = 0
			continue
		}
		if !errors.Is(err, errLostRace) {
			return id, err
		}
		c.log.Debug("retrying a commit that lost a race", "table", c.location, "attempt", attempt.Number)
	}
	if err := context.Cause(ctx); err != nil {
		return 0, err
	}
	return 0, fault.Conflictf("other commits came first %d times in a row; run the job again when the table is quieter", c.retry.Limit)
}

func (c *committer) attempt(ctx context.Context) (int64, error) {
	parent, err := c.publisher.head(ctx, c.branch)
	if err != nil {
		return 0, err
	}
	base, err := c.prepare(ctx, parent)
	if errors.Is(err, errAlreadyApplied) {
		return markOf(parent).ID, nil
	} else if err != nil {
		return 0, c.lostIfExpired(ctx, parent, err)
	}
	mark := c.files.count()
	next, err := c.buildSnapshot(ctx, base)
	if err != nil {
		return 0, c.lostIfExpired(ctx, parent, err)
	}
	if err := ctx.Err(); err != nil {
		return 0, context.Cause(ctx)
	}
	switch outcome, err := c.publisher.publish(ctx, c.branch, proposal{parent, next, base.schema, c.delta.partitions}); outcome {
	case published:
		c.published = true
		return next.ID, nil
	case rejected:
		if removeErr := c.files.removeSince(ctx, mark); removeErr != nil {
			c.log.Warn("a manifest list is left over", "error", removeErr)
		}
		return 0, err
	default:
		c.exposed = true
		return 0, err
	}
}

// prepare checks the change against the parent, and writes the delta once.
func (c *committer) prepare(ctx context.Context, parent *snapshot) (*base, error) {
	current, err := c.latestSchema(ctx)
	if err != nil {
		return nil, err
	}
	if err := refuseCommit(current, parent); err != nil {
		return nil, err
	}
	base := &base{snapshot: parent, schema: current}
	if base.manifests, err = c.manifests(ctx, parent); err != nil {
		return nil, err
	}
	// After a commit, a manifest list that is cut short would look like a writer's miscount.
	if _, repairs := c.change.(repairer); parent != nil && !parent.recordsListSizes() && !repairs {
		if err := c.newVerifier().headLists(ctx, parent); err != nil {
			return nil, err
		}
	}
	if err := c.change.check(ctx, base); err != nil {
		return nil, err
	}
	if c.delta == nil {
		mark := c.files.count()
		if c.delta, err = c.files.writeDelta(ctx, c.change, base); err != nil {
			return nil, errors.Join(fmt.Errorf("writing manifests: %w", err), c.files.removeSince(ctx, mark))
		}
	}
	return base, nil
}

// lostIfExpired excuses a missing file if the parent has gone too.
func (c *committer) lostIfExpired(ctx context.Context, parent *snapshot, err error) error {
	if parent == nil || !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if latest, latestErr := c.latest(ctx); latestErr == nil && latest != nil && !latest.sameAs(parent) {
		return errLostRace
	}
	return err
}
