package paimon

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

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

var errAlreadyApplied = errors.New("the table has this change already")

// base is the head of a branch, as one attempt found it.
type base struct {
	snapshot  *snapshot // nil before the first commit
	schema    *tableschema.Schema
	manifests []manifest.Meta
}

// retryPolicy is more patient than Java's writers are, since we give way to them.
type retryPolicy struct {
	attempts         int
	minWait, maxWait time.Duration
}

var defaultRetry = retryPolicy{attempts: 300, minWait: 10 * time.Millisecond, maxWait: time.Second}

// wait sleeps for a random part of a span that grows with each attempt.
func (p retryPolicy) wait(ctx context.Context, attempt int) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(rand.N(min(p.minWait<<min(attempt/2, 20), p.maxWait) + 1)):
		return nil
	}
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
	for attempt := range c.retry.attempts {
		id, err := c.attempt(ctx)
		// Such as of the catalog that keeps the lock. What may have been seen, only its publisher can settle.
		if !c.exposed && outage.Wait(ctx, err) {
			continue
		}
		if !errors.Is(err, errLostRace) {
			return id, err
		}
		c.log.Debug("retrying a commit that lost a race", "table", c.location, "attempt", attempt+1)
		if err := c.retry.wait(ctx, attempt); err != nil {
			return 0, err
		}
	}
	return 0, fault.Conflictf("other commits came first %d times in a row; run the job again when the table is quieter", c.retry.attempts)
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
	// A commit would make a list that is cut short look like a miscount. A salvage sees to that itself.
	if _, salvages := c.change.(*salvage); parent != nil && !parent.recordsListSizes() && !salvages {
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
	if latest, latestErr := c.publisher.latest(ctx, c.branch); latestErr == nil && latest != nil && !latest.sameAs(parent) {
		return errLostRace
	}
	return err
}
