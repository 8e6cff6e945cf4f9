package compact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/text"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

// committer commits groups as they finish. Without partial progress that is
// once, for all of them, and any failure ends the job. With it, a failure costs
// only the groups that it concerns.
type committer struct {
	plan   *Plan
	origin table.Origin
	log    *slog.Logger
	// awaitTurn, if set, is called before each commit.
	awaitTurn func(context.Context) error

	mu            sync.Mutex
	result        *Result
	ready         []*groupRun
	failures      []error
	failedCommits int
	// stopped is set once the job must commit no more.
	stopped error
}

// partDone takes a task's outcome. An error ends the job.
func (c *committer) partDone(ctx context.Context, run *groupRun, err error) error {
	options := c.plan.request.Options
	if err != nil && (!options.PartialProgress || ctx.Err() != nil) {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	run.left, run.failure = run.left-1, cmp.Or(run.failure, err)
	switch {
	case run.left > 0 || c.stopped != nil:
		return c.stopped
	case run.failure != nil:
		c.giveUp(run.failure, 1)
		return nil
	}
	c.ready = append(c.ready, run)
	if perCommit := (len(c.plan.Groups)-1)/options.MaxCommits + 1; options.PartialProgress && len(c.ready) >= perCommit {
		c.stopped = c.commitReady(ctx)
	}
	return c.stopped
}

// finish commits what is left, and reports the groups that were given up.
func (c *committer) finish(ctx context.Context) error {
	if err := c.commitReady(ctx); err != nil || len(c.failures) == 0 {
		return err
	}
	return fmt.Errorf("%s failed: %w", text.Count(c.result.FailedGroups, "group"), summarize(c.failures))
}

func (c *committer) giveUp(cause error, groups int) {
	c.log.Warn("giving up part of the job", "table", c.plan.Table, "groups", groups, "error", cause)
	c.failures = append(c.failures, cause)
	c.result.FailedGroups += groups
}

func (c *committer) commitReady(ctx context.Context) error {
	options := c.plan.request.Options
	batch := c.dropFutile(c.ready)
	c.ready = nil
	for len(batch) > 0 {
		// Giving way ends the job, even with partial progress: its other groups would fare no better.
		if c.awaitTurn != nil {
			if err := c.awaitTurn(ctx); err != nil {
				return err
			}
		}
		culprits, err := c.commit(ctx, batch)
		if rest := c.withoutUnreadable(ctx, batch, err); len(rest) < len(batch) {
			batch = rest
			continue
		}
		if err == nil || !options.PartialProgress || ctx.Err() != nil || fault.ClassOf(err) == fault.Unknown {
			return err
		}
		if len(culprits) > 0 {
			c.giveUp(err, len(culprits))
			batch = slices.DeleteFunc(batch, func(run *groupRun) bool { return culprits[run] })
			continue
		}
		c.giveUp(err, len(batch))
		c.failedCommits++
		if options.MaxFailedCommits != nil && c.failedCommits > *options.MaxFailedCommits {
			return fmt.Errorf("more than partial-progress.max-failed-commits (%d) commits failed: %w", *options.MaxFailedCommits, err)
		}
		break
	}
	return nil
}

// dropFutile takes out the parts whose outputs turned out to gain nothing, or to do harm.
func (c *committer) dropFutile(runs []*groupRun) []*groupRun {
	return slices.DeleteFunc(runs, func(run *groupRun) bool {
		run.parts = run.pieces()
		halted := c.noteSkips(run)
		inflated := c.plan.inflated(run.parts)
		run.parts = slices.DeleteFunc(run.parts, func(done table.Rewritten) bool {
			switch {
			case halted != nil:
				c.result.Skipped.Add(*halted, done.Group.Files...)
			case inflated != nil:
				c.result.Skipped.Add(*inflated, done.Group.Files...)
			case !gained(done):
				c.result.Skipped.Add(noGain, done.Group.Files...)
			default:
				return false
			}
			run.futile = appendOutputs(run.futile, done)
			return true
		})
		return len(run.parts) == 0
	})
}

// noteSkips takes what a group's tasks have left alone. The parts of a primary-key bucket change
// their level together, so there it also returns a reason to leave the other parts.
func (c *committer) noteSkips(run *groupRun) (halted *table.Skip) {
	for _, outcome := range run.outcomes {
		c.result.Skipped = append(c.result.Skipped, outcome.skipped...)
		for _, bad := range outcome.bad {
			c.result.noteBad(bad, c.log)
		}
		if len(outcome.skipped) == 0 || len(run.parts) == 0 || run.parts[0].Group.Unit.Order != table.SortedRuns {
			continue
		}
		halted = &table.Skip{Code: outcome.skipped[0].Code, Reason: outcome.skipped[0].Reason}
		if len(outcome.bad) > 0 {
			halted = new(waitsFor(outcome.bad[0].Location))
		}
	}
	return halted
}

// withoutUnreadable takes out the groups whose commit has failed on a bad file. Paimon's reads
// the deletion vectors that share an index file with those of the inputs, which no task has read.
func (c *committer) withoutUnreadable(ctx context.Context, batch []*groupRun, failure error) []*groupRun {
	culprit := rewrite.Blame(failure)
	if culprit == nil || fault.ClassOf(failure) == fault.Unknown || fault.ClassOf(failure) == fault.Conflict {
		return batch
	}
	return slices.DeleteFunc(slices.Clone(batch), func(run *groupRun) bool {
		var inputs []*table.File
		for _, done := range run.parts {
			inputs = append(inputs, done.Group.Files...)
		}
		unit := run.parts[0].Group.Unit
		found, err := job.Victims(ctx, c.plan.table.Store(), c.plan.compaction, unit.Files, culprit)
		bad := byLocation(found)
		isAffected := unit.Order == table.SortedRuns || slices.ContainsFunc(inputs, func(f *table.File) bool { return bad[f.Location] != nil })
		if len(found) == 0 || !isAffected || cmp.Or(err, c.plan.confirmMissing(ctx, found)) != nil {
			return false
		}
		for _, file := range found {
			c.result.noteBad(file, c.log)
			c.result.Skipped.Add(file.Skip(), &table.File{Location: file.Location})
		}
		if others := slices.DeleteFunc(inputs, func(f *table.File) bool { return bad[f.Location] != nil }); len(others) > 0 {
			c.result.Skipped.Add(waitsFor(culprit.Location), others...)
		}
		return true
	})
}

// commit makes one snapshot. If only some groups stand in its way, it says which.
func (c *committer) commit(ctx context.Context, batch []*groupRun) (culprits map[*groupRun]bool, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var rewritten []table.Rewritten
	var owners []*groupRun
	for _, run := range batch {
		for _, done := range run.parts {
			rewritten, owners = append(rewritten, done), append(owners, run)
		}
	}
	if journal := c.plan.request.Journal; journal != nil {
		if err := journal.Committing(ctx, appendOutputs(nil, rewritten...)); err != nil {
			return nil, fmt.Errorf("noting the commit in the state: %w", err)
		}
	}
	id, err := c.plan.compaction.Commit(ctx, rewritten, c.origin)
	for _, run := range batch {
		run.mayBeCommitted = err == nil || fault.ClassOf(err) == fault.Unknown
	}
	if errors.Is(err, table.ErrNoChange) && fault.ClassOf(err) != fault.Unknown {
		// Their deletes match no further row, and other files still need them.
		for _, done := range rewritten {
			c.result.Skipped.Add(sharedDeletes, done.Group.Files...)
		}
		return nil, nil
	}
	if conflict, ok := errors.AsType[*table.GroupConflict](err); ok && fault.ClassOf(err) == fault.Conflict {
		culprits = map[*groupRun]bool{}
		for _, i := range conflict.Groups {
			culprits[owners[i]] = true
		}
	}
	if err != nil {
		return culprits, err
	}
	c.result.SnapshotIDs = append(c.result.SnapshotIDs, strconv.FormatInt(id, 10))
	for _, done := range rewritten {
		c.result.count(done)
		c.warnOfMissingIndexes(done)
	}
	return nil, nil
}

// warnOfMissingIndexes gives each warning once in a job.
func (c *committer) warnOfMissingIndexes(done table.Rewritten) {
	for _, output := range done.Outputs {
		for _, warning := range output.Index.Warnings {
			if !slices.Contains(c.result.Warnings, warning) {
				c.result.Warnings = append(slices.Clip(c.result.Warnings), warning)
				c.log.Warn(warning, "table", c.plan.Table, "first", output.Location)
			}
		}
	}
}
