package formattable

import (
	"context"
	"log/slog"
	"time"

	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

// RepairJob defines repair.
var RepairJob = job.Define(job.Definition{
	Name: "repair", WhyNot: needsRegistry,
	Summary: "Reconcile a format table's registered partitions with its directories",
	Example: `  maintd repair own.logs.clicks --mode sync --dry-run
  maintd repair own.logs.clicks --collect-statistics`,
}, Repair)

// RepairOptions say how to reconcile a format table's partitions. Those that a table can set have Paimon's names.
type RepairOptions struct {
	Mode            string `option:"mode" default:"add" choices:"add,drop,sync" value:"MODE" help:"add registers new directories, drop unregisters partitions without one, sync does both"`
	Measure         bool   `option:"format-table.repair.collect-statistics" flag:"collect-statistics" property:"true" help:"also set each partition's file count, size and last creation time"`
	Parallelism     int    `option:"format-table.statistics.parallelism" flag:"parallelism" property:"true" default:"8" max:"1000" help:"partitions to measure at a time"`
	ListParallelism int    `option:"format-table.scan.list-parallelism" flag:"list-parallelism" property:"true" default:"64" max:"1000" help:"folders to list at a time"`
	job.WithDryRun
}

func needsRegistry(t table.Handle) string {
	directory, isFormatTable := t.(table.FormatTable)
	switch {
	case !isFormatTable:
		return "it applies only to format tables"
	case directory.Registry() == nil:
		return "the catalog does not keep this table's partitions"
	}
	return ""
}

// RepairResult is what a repair, or the analysis of a format table, told the catalog.
type RepairResult struct {
	Table   string               `json:"table"`
	DryRun  bool                 `json:"dry_run"`
	Added   []map[string]*string `json:"added"`
	Dropped []map[string]*string `json:"dropped"`
	// Measured is every partition that was. Reported counts those with new figures.
	Measured   []PartitionFigures `json:"measured"`
	Reported   int                `json:"reported"`
	Skipped    job.Skips          `json:"skipped"`
	DurationMs int64              `json:"duration_ms"`
}

// Changed reports whether the catalog was, or would be, told anything.
func (r *RepairResult) Changed() bool { return len(r.Added)+len(r.Dropped)+r.Reported > 0 }

// PartitionFigures describes one partition of a format table.
type PartitionFigures struct {
	Partition   map[string]*string `json:"partition"`
	Rows        job.Figure         `json:"record_count"`
	Files       job.Figure         `json:"file_count"`
	Bytes       job.Figure         `json:"file_size_in_bytes"`
	LastCreated *time.Time         `json:"last_file_creation_time"`
	Location    string             `json:"location"`
}

func partitionFigures(t *Table, p Partition, f table.PartitionFigures) PartitionFigures {
	figures := PartitionFigures{Partition: t.Values(p.Spec), Rows: job.Figure(f.Rows), Files: job.Figure(f.Files), Bytes: job.Figure(f.Bytes), Location: p.Directory}
	if !f.LastCreated.IsZero() {
		figures.LastCreated = &f.LastCreated
	}
	return figures
}

// Repair reconciles the registered partitions with the directories. It deletes no file of the table.
func Repair(ctx context.Context, run *job.Run, o RepairOptions) (*RepairResult, error) {
	return reconcile(ctx, run, "repair", o.DryRun, func(t *Table) (*Changes, error) {
		return t.PlanRepair(ctx, RepairScope{
			Add: o.Mode != "drop", Drop: o.Mode != "add", Measure: o.Measure, Parallelism: o.Parallelism, ListParallelism: o.ListParallelism,
		})
	})
}

// Measurement is the result of analyze on a format table.
type Measurement struct{ RepairResult }

// Analyze sets the figures of a format table's registered partitions, with exact row counts.
func Analyze(ctx context.Context, run *job.Run, parallelism int, dryRun bool) (*Measurement, error) {
	var format string
	result, err := reconcile(ctx, run, "analyze", dryRun, func(t *Table) (*Changes, error) {
		format = t.FileFormat
		return t.PlanAnalysis(ctx, parallelism)
	})
	if err != nil {
		return nil, err
	}
	if format != "parquet" {
		result.Skipped.Note(table.Skip{Code: "file_format", Reason: "rows are counted only in Parquet files, and the table's file.format is " + format})
	}
	return &Measurement{*result}, nil
}

func reconcile(ctx context.Context, run *job.Run, name string, dryRun bool, plan func(*Table) (*Changes, error)) (*RepairResult, error) {
	started, target := time.Now(), run.Target
	t, err := Open(target.Table, name)
	if err != nil {
		return nil, err
	} else if err := t.NeedRegistry(name); err != nil {
		return nil, err
	}
	changes, err := plan(t)
	if err == nil && !dryRun {
		err = t.Apply(ctx, changes)
	}
	if err != nil {
		return nil, err
	}
	if !dryRun {
		purgeOverwrites(ctx, run.Log, target, t)
	}
	result := repairResult(t, changes)
	result.Table, result.DryRun, result.DurationMs = target.Name, dryRun, time.Since(started).Milliseconds()
	if result.Changed() && !dryRun {
		run.Log.Info("partitions updated", "job", name, "table", target.Name, "added", len(result.Added), "dropped", len(result.Dropped), "reported", result.Reported)
	}
	return result, nil
}

func repairResult(t *Table, c *Changes) *RepairResult {
	values := func(partitions []Partition) []map[string]*string {
		all := make([]map[string]*string, len(partitions))
		for i, p := range partitions {
			all[i] = t.Values(p.Spec)
		}
		return all
	}
	result := &RepairResult{Added: values(c.Add), Dropped: values(c.Drop), Measured: []PartitionFigures{}, Reported: len(c.Report), Skipped: job.Skips{}}
	skip := func(code, reason string, partitions []Partition) {
		for _, p := range partitions {
			result.Skipped.Add(table.Skip{Code: code, Reason: reason}, &table.File{Location: p.Directory})
		}
	}
	skip("custom_location", "a partition with a location of its own is neither measured nor dropped", c.Custom)
	skip("changed_meanwhile", "a writer changed the partition's entry meanwhile; the next run looks again", c.Overtaken)
	skip("directory_name", "readers do not find a directory whose name is not escaped as Paimon escapes it; rename it", c.Misspelled)
	for _, m := range c.Measured {
		result.Measured = append(result.Measured, partitionFigures(t, m.Partition, m.Found))
		for _, file := range m.Unreadable {
			reason := "the partition's rows are unknown, as a file cannot be read: " + file.Err.Error()
			result.Skipped.Add(table.Skip{Code: "unreadable_footer", Reason: reason}, &table.File{Location: file.Location})
		}
	}
	return result
}

// PartitionList is a format table's partitions.
type PartitionList struct {
	job.ReadOnly
	Table      string             `json:"table"`
	Partitions []PartitionFigures `json:"partitions"`
}

// ListPartitions lists a format table's partitions with the catalog's figures,
// which are unknown for those discovered from the file system.
func ListPartitions(ctx context.Context, target job.Target) (*PartitionList, error) {
	t, err := Open(target.Table, "partitions")
	if err != nil {
		return nil, err
	}
	var partitions []Partition
	if t.Registry != nil {
		partitions, err = t.Registered(ctx)
	} else {
		partitions, err = t.Discover(ctx, t.Store, t.Location, 1)
	}
	if err != nil {
		return nil, err
	}
	list := &PartitionList{Table: target.Name, Partitions: make([]PartitionFigures, len(partitions))}
	for i, p := range partitions {
		list.Partitions[i] = partitionFigures(t, p, p.Figures)
	}
	return list, nil
}

// purgeOverwrites keeps the trash of a table that is seldom loaded from staying for ever.
func purgeOverwrites(ctx context.Context, log *slog.Logger, target job.Target, t *Table) {
	purged, err := t.PurgeTrash(ctx, PurgeOptions{})
	if err != nil {
		log.Warn("the trash was not purged", "table", target.Name, "error", err)
	} else if len(purged.Runs) > 0 {
		log.Info("purged the trash", "table", target.Name, "runs", len(purged.Runs), "files", purged.Files, "bytes", purged.Bytes)
	}
}
