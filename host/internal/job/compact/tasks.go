package compact

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/job"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// groupRun is a group on its way from the plan to a commit. Its parts land
// together or not at all.
type groupRun struct {
	outcomes []partOutcome // one for each task

	// The committer's lock guards the rest.
	parts          []table.Rewritten // to commit
	left           int               // parts that are still running
	failure        error             // of the first part that failed
	futile         []string          // outputs that were taken out of parts
	mayBeCommitted bool
}

func (run *groupRun) pieces() (pieces []table.Rewritten) {
	for _, outcome := range run.outcomes {
		pieces = append(pieces, outcome.pieces...)
	}
	return pieces
}

// execute runs the tasks and hands each to the committer. Whatever happens, it
// then removes every output that no snapshot can refer to.
func execute(ctx context.Context, r *job.Run, plan *Plan, commits *committer, progress func(int64)) error {
	files := &outputStore{Store: plan.table.Store(), journal: plan.request.Journal}
	engine := r.Engine(files)
	if judge, ok := plan.compaction.(table.RowJudge); ok {
		judge.ReadWith(engine)
	}
	running, taskCtx := errgroup.WithContext(ctx)
	running.SetLimit(cmp.Or(plan.request.Options.Concurrency, r.Threads))
	runs := make([]*groupRun, len(plan.Groups))
	for i, group := range plan.Groups {
		run := &groupRun{outcomes: make([]partOutcome, len(group.tasks)), left: len(group.tasks)}
		runs[i] = run
		copy(run.outcomes, group.taken)
		for j, part := range group.tasks {
			running.Go(func() (err error) {
				if taskCtx.Err() != nil {
					return taskCtx.Err()
				}
				if err = group.failure; err == nil && group.taken == nil {
					run.outcomes[j], err = rewritePart(taskCtx, engine, plan.compaction, part, progress)
				}
				if err == nil {
					err = plan.confirmMissing(taskCtx, run.outcomes[j].bad)
				}
				return commits.partDone(taskCtx, run, err)
			})
		}
	}
	err := running.Wait()
	if commits.stopped != nil {
		// A commit's outcome matters more than the failure of a task beside it.
		err = commits.stopped
	} else if err == nil {
		err = commits.finish(ctx)
	}

	unused := files.leftovers
	for _, run := range runs {
		pieces := run.pieces()
		for _, piece := range pieces {
			rewrite.Release(piece.Outputs)
		}
		if run.mayBeCommitted {
			unused = append(unused, run.futile...)
		} else {
			unused = appendOutputs(unused, pieces...)
		}
	}
	return errors.Join(err, rewrite.Remove(ctx, files.Store, unused))
}

func (p *Plan) confirmMissing(ctx context.Context, found []job.BadFile) error {
	if len(found) == 0 {
		return nil
	}
	planned := p.compaction.Baseline()
	return job.ConfirmMissing(ctx, p.table, planned.Branch, planned.SnapshotID, found)
}

func appendOutputs(locations []string, parts ...table.Rewritten) []string {
	for _, part := range parts {
		for _, output := range part.Outputs {
			locations = append(locations, output.Locations()...)
		}
	}
	return locations
}

// outputStore is the store of a job's tasks. It tells the journal of each new
// file, and notes those that a failed task could not take back: only the first
// task's error is reported, and every such file must be named.
type outputStore struct {
	store.Store
	journal job.Journal

	mu        sync.Mutex
	leftovers []string
}

func (s *outputStore) Create(ctx context.Context, location string) (store.Writer, error) {
	if s.journal != nil {
		s.journal.Creating(ctx, location)
	}
	return s.Store.Create(ctx, location)
}

func (s *outputStore) Delete(ctx context.Context, location string) error {
	err := s.Store.Delete(ctx, location)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.leftovers = append(s.leftovers, location)
	}
	return err
}
