package work

import (
	"context"

	"maintd/host/internal/api"
	"maintd/host/internal/catalogs"
	"maintd/host/internal/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/setup"
	"maintd/host/internal/table"
)

// kind is one of the jobs that can be ordered.
type kind struct {
	check func(context.Context, *setup.Setup, catalogs.Resolved, api.Request) error
	run   func(context.Context, *Job, Watcher, *Outcome) error
	// previews is set if run heeds Job.dry.
	previews bool
}

var kinds = map[string]kind{
	api.Compact:          {check: checkCompaction, run: compact},
	api.CompactManifests: {run: compactManifests},
	api.Analyze:          {run: analyze},
	api.Check:            plain((*setup.Setup).Audit, (*job.Runner).Check, nil),

	api.Repair:  plain((*setup.Setup).Repair, (*job.Runner).Repair, func(r *job.RepairRequest, j *Job) { r.DryRun = j.dry }),
	api.Orphans: plain((*setup.Setup).Orphans, (*job.Runner).Orphans, func(r *job.OrphansRequest, j *Job) { r.DryRun = j.dry }),
	api.Tags:    plain((*setup.Setup).Tags, (*job.Runner).Tags, func(r *job.TagsRequest, j *Job) { r.DryRun = j.dry }),
	api.ExpirePartitions: plain((*setup.Setup).ExpirePartitions, (*job.Runner).ExpirePartitions, func(r *job.PartitionExpiryRequest, j *Job) {
		r.DryRun = j.dry
	}),
	api.Expire: plain((*setup.Setup).Expire, (*job.Runner).Expire, func(r *job.ExpireRequest, j *Job) {
		// A writer's own settings may keep more than the format's defaults, and we cannot see them.
		r.DryRun, r.OnlyIfStated = j.dry, j.Policy != nil
	}),
}

// plain is a job whose request follows from the order's words and the table's rule. One
// that changes the table has complete, which must pass Job.dry on.
func plain[Request, Value any, Result interface {
	*Value
	Changed() bool
}](
	request func(*setup.Setup, catalogs.Resolved, api.Request) (Request, error),
	run func(*job.Runner, context.Context, job.Target, Request) (Result, error),
	complete func(*Request, *Job),
) kind {
	return kind{
		previews: complete != nil,
		check: func(_ context.Context, s *setup.Setup, t catalogs.Resolved, asked api.Request) error {
			_, err := request(s, t, asked)
			return err
		},
		run: func(ctx context.Context, j *Job, _ Watcher, done *Outcome) error {
			asked, err := request(j.setup, j.Table, j.Request)
			if err != nil {
				return err
			}
			if complete != nil {
				complete(&asked, j)
			}
			result, err := run(&j.runner, ctx, j.Target(), asked)
			if result != nil {
				done.note(result, result.Changed())
			}
			return err
		},
	}
}

func checkCompaction(ctx context.Context, s *setup.Setup, t catalogs.Resolved, asked api.Request) error {
	_, err := s.Compaction(ctx, t, asked)
	return err
}

func compactManifests(ctx context.Context, j *Job, _ Watcher, done *Outcome) error {
	// A writer's next commit would drop seeded totals, so only a user gets them.
	result, err := j.runner.CompactManifests(ctx, j.Target(), job.ManifestRequest{Branch: j.Branch(), SeedTotals: j.Policy == nil})
	if result != nil {
		done.note(result, len(result.SnapshotIDs) > 0)
	}
	return err
}

func analyze(ctx context.Context, j *Job, watcher Watcher, done *Outcome) error {
	if _, ok := j.Table.Table.(table.Directory); ok {
		return fault.Unsupportedf("the daemon does not analyse format tables; run `maintd analyze` without --server")
	}
	plan, err := j.runner.PlanAnalysis(ctx, j.Target(), job.AnalyzeRequest{Branch: j.Branch(), Columns: j.Columns})
	if err != nil {
		return err
	}
	done.Bytes = plan.Bytes()
	watcher.Planned(done.Planned)
	result, err := j.runner.Analyze(ctx, plan, watcher.Progress)
	if result != nil {
		done.note(result, len(result.Files) > 0)
	}
	return err
}
