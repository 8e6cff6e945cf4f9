package work

import (
	"context"
	"time"

	"maintd/host/internal/job"
	"maintd/host/internal/store"
)

// PlanCompaction notes in done what it finds. It returns no plan if the job stands
// back from another compactor.
func (j *Job) PlanCompaction(ctx context.Context, done *Outcome) (*job.Plan, error) {
	request, err := j.setup.Compaction(ctx, j.Table, j.Request)
	if err != nil {
		return nil, err
	}
	done.Planner = RefTo(request.Planner)
	if request.Shadow, err = j.setup.Shadow(ctx, j.Table.Name); err != nil {
		return nil, err
	}
	if request.Journal, request.MaxBytes = j.Journal, j.MaxBytes; j.Chosen != nil {
		request.Partitions = j.Chosen
	}
	plan, err := j.runner.PlanCompaction(ctx, j.Target(), request)
	if err != nil {
		return nil, err
	}
	if done.Shadow = plan.Shadow; plan.Rival && j.Policy != nil {
		done.Rival = "standing back, since " + plan.Warnings[0]
		return nil, nil
	}
	done.Bytes = plan.Bytes()
	return plan, nil
}

// Compact carries a plan out, and notes the result in done.
func (j *Job) Compact(ctx context.Context, plan *job.Plan, progress func(int64), done *Outcome) error {
	result, err := j.runner.Compact(ctx, plan, progress)
	if result != nil {
		done.note(result, len(result.SnapshotIDs) > 0)
		done.FilesRemoved, done.FilesAdded, done.BytesWritten = int64(result.FilesRemoved), int64(result.FilesAdded), result.BytesAdded
		done.Backlog, done.Rest = plan.Backlog, restFor(j.Table.Location())
	}
	return err
}

func compact(ctx context.Context, j *Job, watcher Watcher, done *Outcome) error {
	plan, err := j.PlanCompaction(ctx, done)
	if plan == nil {
		return err
	}
	watcher.Planned(done.Planned)
	return j.Compact(ctx, plan, watcher.Progress, done)
}

// restFor is about as long as a writer needs for one attempt to commit.
func restFor(location string) time.Duration {
	if store.IsLocal(location) {
		return 50 * time.Millisecond
	}
	return 2 * time.Second
}
