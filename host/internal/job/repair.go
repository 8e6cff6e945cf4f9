package job

import (
	"context"
	"fmt"
	"time"

	"maintd/host/internal/formattable"
	"maintd/host/internal/table"
)

// RepairRequest says how to reconcile a format table's partitions.
type RepairRequest struct {
	Options RepairOptions
	DryRun  bool
}

// RepairResult is what a repair, or the analysis of a format table, told the catalog.
type RepairResult struct {
	Table   string               `json:"table"`
	DryRun  bool                 `json:"dry_run"`
	Added   []map[string]*string `json:"added"`
	Dropped []map[string]*string `json:"dropped"`
	// Measured is every partition that was. Reported counts those with new figures.
	Measured   []DirectoryFigures `json:"measured"`
	Reported   int                `json:"reported"`
	Skipped    Skips              `json:"skipped"`
	DurationMs int64              `json:"duration_ms"`
}

// Changed reports whether the catalog was, or would be, told anything.
func (r *RepairResult) Changed() bool { return len(r.Added)+len(r.Dropped)+r.Reported > 0 }

// DirectoryFigures describes one partition of a format table.
type DirectoryFigures struct {
	Partition   map[string]*string `json:"partition"`
	Rows        Figure             `json:"record_count"`
	Files       Figure             `json:"file_count"`
	Bytes       Figure             `json:"file_size_in_bytes"`
	LastCreated *time.Time         `json:"last_file_creation_time"`
	Location    string             `json:"location"`
}

func directoryFigures(t *formattable.Table, p formattable.Partition, f table.PartitionFigures) DirectoryFigures {
	figures := DirectoryFigures{Partition: t.Values(p.Spec), Rows: Figure(f.Rows), Files: Figure(f.Files), Bytes: Figure(f.Bytes), Location: p.Directory}
	if !f.LastCreated.IsZero() {
		figures.LastCreated = &f.LastCreated
	}
	return figures
}

// Repair reconciles the registered partitions with the directories. It deletes no file of the table.
func (r *Runner) Repair(ctx context.Context, target Target, request RepairRequest) (*RepairResult, error) {
	return r.reconcile(ctx, "repair", target, request, (*formattable.Table).PlanRepair)
}

// AnalyzeDirectory sets the figures of a format table's registered partitions, with
// exact row counts. Of the options it takes the parallelism.
func (r *Runner) AnalyzeDirectory(ctx context.Context, target Target, request RepairRequest) (*RepairResult, error) {
	var format string
	result, err := r.reconcile(ctx, "analyze", target, request, func(t *formattable.Table, ctx context.Context, options formattable.RepairOptions) (*formattable.Changes, error) {
		format = t.FileFormat
		return t.PlanAnalysis(ctx, options.Parallelism)
	})
	if err == nil && format != "parquet" {
		reason := fmt.Sprintf("rows are counted only in Parquet files, and the table's file.format is %s", format)
		result.Skipped = append(result.Skipped, Skip{Code: "file_format", Reason: reason, Files: []string{}})
	}
	return result, err
}

func (r *Runner) reconcile(ctx context.Context, name string, target Target, request RepairRequest,
	plan func(*formattable.Table, context.Context, formattable.RepairOptions) (*formattable.Changes, error),
) (*RepairResult, error) {
	started := time.Now()
	t, err := formattable.Open(target.Table, name)
	if err != nil {
		return nil, err
	} else if err := t.NeedRegistry(name); err != nil {
		return nil, err
	}
	options, err := request.Options.on(t)
	if err != nil {
		return nil, err
	}
	changes, err := plan(t, ctx, options)
	if err == nil && !request.DryRun {
		err = t.Apply(ctx, changes)
	}
	if err != nil {
		return nil, err
	}
	if !request.DryRun {
		r.purgeOverwrites(ctx, target, t)
	}
	result := repairResult(t, changes)
	result.Table, result.DryRun, result.DurationMs = target.Name, request.DryRun, time.Since(started).Milliseconds()
	if result.Changed() && !request.DryRun {
		r.Log.Info("partitions updated", "job", name, "table", target.Name, "added", len(result.Added), "dropped", len(result.Dropped), "reported", result.Reported)
	}
	return result, nil
}

func repairResult(t *formattable.Table, c *formattable.Changes) *RepairResult {
	values := func(partitions []formattable.Partition) []map[string]*string {
		all := make([]map[string]*string, len(partitions))
		for i, p := range partitions {
			all[i] = t.Values(p.Spec)
		}
		return all
	}
	result := &RepairResult{Added: values(c.Add), Dropped: values(c.Drop), Measured: []DirectoryFigures{}, Reported: len(c.Report), Skipped: Skips{}}
	skip := func(code, reason string, partitions []formattable.Partition) {
		for _, p := range partitions {
			result.Skipped.add(table.Skip{Code: code, Reason: reason}, &table.File{Location: p.Directory})
		}
	}
	skip("custom_location", "a partition with a location of its own is neither measured nor dropped", c.Custom)
	skip("changed_meanwhile", "a writer changed the partition's entry meanwhile; the next run looks again", c.Overtaken)
	skip("directory_name", "readers do not find a directory whose name is not escaped as Paimon escapes it; rename it", c.Misspelled)
	for _, m := range c.Measured {
		result.Measured = append(result.Measured, directoryFigures(t, m.Partition, m.Found))
		for _, file := range m.Unreadable {
			reason := "the partition's rows are unknown, as a file cannot be read: " + file.Err.Error()
			result.Skipped.add(table.Skip{Code: "unreadable_footer", Reason: reason}, &table.File{Location: file.Location})
		}
	}
	return result
}

// DirectoryList is a format table's partitions.
type DirectoryList struct {
	Table      string             `json:"table"`
	Partitions []DirectoryFigures `json:"partitions"`
}

// DirectoryPartitions lists a format table's partitions with the catalog's figures,
// which are unknown for those discovered from the file system.
func DirectoryPartitions(ctx context.Context, target Target) (*DirectoryList, error) {
	t, err := formattable.Open(target.Table, "partitions")
	if err != nil {
		return nil, err
	}
	var partitions []formattable.Partition
	if t.Registry != nil {
		partitions, err = t.Registered(ctx)
	} else {
		partitions, err = t.Discover(ctx, t.Store, t.Location, 1)
	}
	if err != nil {
		return nil, err
	}
	list := &DirectoryList{Table: target.Name, Partitions: make([]DirectoryFigures, len(partitions))}
	for i, p := range partitions {
		list.Partitions[i] = directoryFigures(t, p, p.Figures)
	}
	return list, nil
}
