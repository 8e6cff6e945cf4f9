// Package cleanup removes what a table no longer needs, brings it back from the trash,
// and finds damage.
package cleanup

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"slices"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/page"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/job/reach"
	"maintd/host/internal/job/trash"
	"maintd/host/internal/store"
	"maintd/host/internal/store/cache"
	"maintd/host/internal/table"
)

const (
	expireJob  = "expire"
	orphansJob = "orphans"

	// maxListed bounds the files that a result names.
	maxListed = 10_000
)

// Removal is a file that a clean-up takes, and why.
type Removal struct {
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	Reason string `json:"reason"`
}

// Cleanup is what the results of expire and orphans share. In a dry run the figures say
// what would go.
type Cleanup struct {
	Table  string `json:"table"`
	DryRun bool   `json:"dry_run"`
	// RunID is nil if there was nothing to do, and in a dry run.
	RunID *string `json:"run_id"`
	// PurgeAfter is nil if the run left nothing to restore.
	PurgeAfter   *time.Time `json:"purge_after"`
	FilesDeleted int        `json:"files_deleted"`
	BytesDeleted int64      `json:"bytes_deleted"`
	// Files holds the first 10,000 of those that the run set out to remove.
	Files []Removal `json:"files"`
	// Resumed are interrupted runs that this one finished, and whose files it counts.
	Resumed    []string    `json:"resumed_runs"`
	Skipped    job.Skips   `json:"skipped"`
	Purged     PurgeResult `json:"purged"`
	DurationMs int64       `json:"duration_ms"`
	// WhyIdle is set if the job found nothing to do, apart from the work on earlier runs.
	WhyIdle string `json:"idle_reason,omitempty"`

	all iter.Seq[Removal]
}

// Changed reports whether anything was, or would be, removed.
func (c *Cleanup) Changed() bool {
	return c.RunID != nil || c.FilesDeleted+len(c.Resumed)+c.Purged.Runs > 0
}

// FileLister is a result whose dry run lists every file that would go.
type FileLister interface {
	job.Result
	IsDryRun() bool
	AllFiles() iter.Seq[Removal]
}

// IsDryRun implements FileLister.
func (c *Cleanup) IsDryRun() bool { return c.DryRun }

// AllFiles is Files without its limit, in the process that ran the job.
func (c *Cleanup) AllFiles() iter.Seq[Removal] {
	if c.all == nil {
		return slices.Values(c.Files)
	}
	return c.all
}

// cleaner is one clean-up job on one table.
type cleaner struct {
	job.Target
	cleanable   table.Cleanable
	orphanScope table.OrphanScope
	roots       *reach.Roots
	trash       *trash.Trash
	options     RemovalOptions
	startBar    job.Bar
	log         *slog.Logger
	started     time.Time
	result      *Cleanup
	damaged     map[string]bool // runs that have been reported
	verified    bool
	sharing
}

func cleanable(target job.Target, jobName string) (table.Cleanable, error) {
	if t, ok := target.Table.(table.Table); ok {
		return t, nil
	}
	return nil, refuseFormatTable(target, jobName)
}

func refuseFormatTable(target job.Target, jobName string) error {
	return fault.Unsupportedf("%s is a format table: it has no snapshots to say which files are live, so %s does not apply", target.Name, jobName)
}

// withCache has a job read each metadata file only once, and keep it in the state for the next job.
func withCache(ctx context.Context, run *job.Run) (_ context.Context, save func()) {
	t := run.Target.Table
	cached, files := cache.Open(ctx, run.State.Facts(t.Format(), t.Location()))
	return cached, func() { files.Save(ctx) }
}

func newCleanup(target job.Target, dryRun bool) Cleanup {
	return Cleanup{Table: target.Name, DryRun: dryRun, Files: []Removal{}, Resumed: []string{}, Skipped: job.Skips{}}
}

func newCleaner(ctx context.Context, run *job.Run, jobName string, options RemovalOptions, result *Cleanup) (*cleaner, error) {
	target := run.Target
	*result = newCleanup(target, options.DryRun)
	c := &cleaner{
		Target: target, options: options, startBar: run.StartBar, log: run.Log.With("table", target.Name),
		started: time.Now(), result: result, damaged: map[string]bool{},
	}
	var err error
	if c.cleanable, err = cleanable(target, jobName); err != nil {
		return nil, err
	} else if c.orphanScope, err = c.cleanable.OrphanScope(ctx); err != nil {
		return nil, err
	}
	c.roots = reach.NewRoots(c.orphanScope.Roots())
	c.trash = trash.Open(target.Table.Store(), c.roots, options.Parallelism)
	return c, nil
}

// around finishes interrupted runs before a job's own work, and purges after it.
func (c *cleaner) around(ctx context.Context, work func() error) error {
	defer func() { c.result.DurationMs = time.Since(c.started).Milliseconds() }()
	entries, err := c.trash.Entries(ctx)
	if err != nil {
		return err
	}
	if err = c.resume(ctx, entries); err == nil {
		err = work()
	}
	if err == nil {
		err = c.purge(ctx, entries)
	} else if errors.Is(err, store.ErrNoSpace) {
		// What is due would otherwise fill the disk for ever.
		err = errors.Join(c.explainFullDisk(err), c.purge(ctx, entries))
	}
	if err != nil && !c.result.DryRun && c.result.Changed() && fault.ClassOf(err) != fault.Unknown {
		return fault.Errorf(fault.Partial, "the clean-up stopped part of the way; run it again to finish: %w", err)
	}
	return err
}

func (c *cleaner) begin(ctx context.Context, jobName string, files *trash.List, undo []byte) (*trash.Run, error) {
	run, err := c.trash.Begin(ctx, trash.Plan{
		Job: jobName, Table: c.Name, Files: files, Undo: undo,
		NoTrash: !c.options.Trash, Placement: c.options.TrashIn, Grace: c.options.TrashGrace,
	})
	return run, c.explainRefusedRecord(err)
}

// finish ends the job's own run.
func (c *cleaner) finish(ctx context.Context, run *trash.Run) error {
	if err := run.Finish(ctx); err != nil {
		return err
	}
	if !run.NoTrash {
		c.result.PurgeAfter = &run.PurgeAfter
	}
	c.log.Info("cleaned up", "job", run.Job, "run", run.ID, "snapshots", run.Snapshots, "files", c.result.FilesDeleted, "bytes", c.result.BytesDeleted)
	return nil
}

// list puts planned files in the result.
func (c *cleaner) list(reason func(trash.File) string, lists ...*trash.List) {
	roots := c.roots
	c.result.all = func(yield func(Removal) bool) {
		for _, list := range lists {
			for file := range list.All() {
				if !yield(Removal{roots.Location(file.Place), file.Size, reason(file)}) {
					return
				}
			}
		}
	}
	c.result.Files = []Removal{}
	for removal := range c.result.all {
		c.result.Files = append(c.result.Files, removal)
		if len(c.result.Files) == maxListed {
			break
		}
	}
	if c.result.DryRun {
		for _, list := range lists {
			c.result.FilesDeleted, c.result.BytesDeleted = c.result.FilesDeleted+list.Files, c.result.BytesDeleted+list.Bytes
		}
	}
}

var (
	skipDoubtful = table.Skip{Code: "doubtful_match", Reason: "the table refers to a file of this name under another path, which may be a spelling of this one"}
	skipOutside  = table.Skip{Code: "outside_table", Reason: "these are not within the table's own folders, so others may use them; delete them by hand if not"}
	skipLink     = table.Skip{Code: "symbolic_link", Reason: "symbolic links are neither followed nor removed"}
	skipDamaged  = table.Skip{Code: "damaged_record", Reason: "these runs are left in the trash, as their records are damaged or from a later maintd"}
	skipRescued  = table.Skip{Code: "became_reachable", Reason: "the table came to refer to these after they were removed, so they were put back"}
)

// describeTrash prints what follows the first line of an expiry or a sweep.
func (c *Cleanup) describeTrash(p *page.Page) {
	if unlisted := c.FilesDeleted - len(c.Files); c.DryRun && c.all == nil && unlisted > 0 {
		p.Line("%s not listed; the command lists them all if it runs without --server", text.Count(unlisted, "file"))
	}
	finished, purged := "finished", "purged"
	if c.DryRun {
		finished, purged = "would finish", "would purge"
	}
	for _, id := range c.Resumed {
		p.Line("%s the interrupted run %s", finished, id)
	}
	if c.PurgeAfter != nil {
		p.Line("in the trash until %s; to undo: maintd restore %s --run %s", c.PurgeAfter.Format(time.RFC3339), c.Table, *c.RunID)
	}
	if c.Purged.Runs > 0 {
		p.Line("%s %s from the trash: %s (%s)", purged, text.Count(c.Purged.Runs, "earlier run"), text.Count(c.Purged.Files, "file"), text.Size(c.Purged.Bytes))
	}
	isSaid := func(skip job.Skip) bool { return skip.Reason == c.WhyIdle && len(skip.Files) == 0 }
	slices.DeleteFunc(slices.Clone(c.Skipped), isSaid).ListFiles(p)
}

// defaultCleanupParallelism is for the jobs that have no option for it.
const defaultCleanupParallelism = 16

// RemovalOptions are what the jobs that remove files share.
type RemovalOptions struct {
	job.WithDryRun
	Trash       bool            `option:"trash" flag:"no-trash" default:"true" help:"keep the removed files in the trash, so that they can be restored"`
	TrashGrace  time.Duration   `option:"trash-grace" default:"3d" help:"how long the trash keeps the files"`
	TrashIn     trash.Placement `option:"trash-in" default:"table" value:"FOLDER" choices:"table,data" help:"keep the trash in the table's folder, or in its data/"`
	Parallelism int             `option:"parallelism" default:"16" max:"512" help:"storage requests at a time"`
}
