package job

import (
	"context"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/job/state"
	"maintd/host/internal/table"
)

// InspectJob defines inspect.
var InspectJob = Define(Definition{
	Name: "inspect", Kind: Query, Section: compactJob, Summary: "Show a table's health, its file sizes and what is due",
}, runInspection)

// InspectOptions steer an inspection.
type InspectOptions struct {
	PlannerOptions
	NoPlan bool `option:"no-plan" rule:"-" help:"show the figures only, which takes no scan once the table has been tallied"`
}

func runInspection(ctx context.Context, run *Run, options InspectOptions) (*Health, error) {
	if !options.NoPlan {
		request, err := options.Request(ctx, run.Order, run.Plugins, Selection{})
		if err != nil {
			return nil, err
		}
		return Inspect(ctx, run, request)
	}
	if run.Order.Options.IsRequested(PlannerOption) || run.Order.Planner.Options.AnyRequested() {
		return nil, fault.Usagef("--no-plan does not go with --planner or -o; leave one of them out")
	}
	return Measure(ctx, run.State, run.Target, options.Branch)
}

// Health describes a table's files, and what compaction would make of them.
type Health struct {
	ReadOnly
	Table         string     `json:"table"`
	Format        string     `json:"format"`
	FormatVersion int        `json:"format_version"`
	Location      string     `json:"location"`
	SnapshotID    *string    `json:"snapshot_id"`
	SnapshotTime  *time.Time `json:"snapshot_time"`
	PartitionKeys []string   `json:"partition_keys"`

	Partitions int `json:"num_partitions"`
	// Files, Bytes and Rows are of data files; rows are counted before deletes
	// and merging.
	Files           int64     `json:"num_files"`
	Bytes           int64     `json:"total_file_size_in_bytes"`
	Rows            Figure    `json:"record_count"`
	DeleteFiles     int64     `json:"num_delete_files"`
	DeletedRows     Figure    `json:"deleted_record_count"`
	EqualityDeletes Figure    `json:"equality_delete_record_count"`
	SortedRuns      Figure    `json:"sorted_runs"` // in the bucket that has most
	Manifests       int       `json:"num_manifests"`
	TargetFileSize  int64     `json:"target_file_size"`
	Histogram       []SizeBin `json:"size_histogram"`

	// Due and Refused are null if planning was skipped.
	Due      []Due    `json:"due"`
	Refused  []Due    `json:"refused"`
	Warnings []string `json:"warnings"`
}

// SizeBin counts the files from the previous bin's limit up to this one's.
type SizeBin struct {
	Below *int64 `json:"below"` // null in the last bin
	Files int64  `json:"files"`
	Bytes int64  `json:"bytes"`
}

// Due is a job, and why it should run or cannot.
type Due struct {
	Job    string `json:"job"`
	Reason string `json:"reason"`
}

// Measure returns a table's figures alone, and so leaves it unknown what is due.
func Measure(ctx context.Context, memory *state.State, target Target, branch string) (*Health, error) {
	tally, err := Tally(ctx, memory, target.Table, branch)
	if err != nil {
		return nil, err
	}
	return healthOf(target, tally), nil
}

// Inspect measures a table by its tally. Only if that leaves room for a
// compaction does it scan the table and plan one. It writes nothing to the table.
func Inspect(ctx context.Context, run *Run, request CompactRequest) (*Health, error) {
	tally, err := Tally(ctx, run.State, run.Target.Table, request.Branch)
	if err != nil {
		return nil, err
	}
	health := healthOf(run.Target, tally)
	health.Due, health.Refused = []Due{}, []Due{}
	// Only the bundled planners' defaults are known to leave a tidy table alone.
	if request.Planner.SHA256() == "" && len(request.PlannerOptions) == 0 && isTidy(tally) {
		return health, nil
	}
	plan, err := PlanCompaction(ctx, run, request)
	switch {
	case fault.ClassOf(err) == fault.Unsupported:
		health.Refused = append(health.Refused, Due{"compact", err.Error()})
		return health, nil
	case err != nil:
		return nil, err
	case len(plan.Groups) > 0:
		health.Due = append(health.Due, Due{"compact", plan.Summary()})
	}
	health.Warnings = plan.Warnings
	return health, nil
}

// isTidy reports whether the figures alone rule out files to merge or split, and
// deletes to apply.
func isTidy(tally *table.Tally) bool {
	target := tally.Info.TargetFileSize
	for i := range tally.Partitions {
		p := &tally.Partitions[i]
		if p.DeleteFiles > 0 || p.Partition.Spec.ID != tally.Info.Spec.ID || p.SortedRuns() > 1 {
			return false
		}
		for place := range p.Levels {
			if place.Level == 0 {
				return false
			}
		}
		for bin, amount := range p.Histogram {
			mayBeSmall := bin == 0 || table.SizeLimits[bin-1] < target
			mayBeLarge := amount.Bytes > target && (amount.Files == 1 || bin == len(table.SizeLimits) || table.SizeLimits[bin] > target)
			if amount.Files > 0 && p.Levels == nil && (mayBeSmall && p.Files > 1 || mayBeLarge) {
				return false
			}
		}
	}
	return true
}

func healthOf(target Target, tally *table.Tally) *Health {
	info, total := tally.Info, tally.Total()
	health := &Health{
		Table: target.Name, Format: target.Table.Format(), FormatVersion: info.Version, Location: target.Table.Location(),
		SnapshotID: snapshotID(info.Snapshot), PartitionKeys: []string{}, Warnings: []string{},
		Files: total.Files, Bytes: total.Bytes, Rows: Figure(total.Rows),
		DeleteFiles: total.DeleteFiles, DeletedRows: Figure(total.DeletedRows), EqualityDeletes: Figure(total.EqualityDeletes),
		Manifests: info.Manifests, TargetFileSize: info.TargetFileSize,
	}
	if info.Snapshot != nil {
		health.SnapshotTime = new(info.Snapshot.Time.UTC())
	}
	for _, field := range info.Spec.Fields {
		health.PartitionKeys = append(health.PartitionKeys, field.Name)
	}
	for i, amount := range total.Histogram {
		health.Histogram = append(health.Histogram, SizeBin{Files: amount.Files, Bytes: amount.Bytes})
		if i < len(table.SizeLimits) {
			health.Histogram[i].Below = new(table.SizeLimits[i])
		}
	}
	runs := int64(table.Unknown)
	for i := range tally.Partitions {
		if p := &tally.Partitions[i]; p.Files > 0 {
			health.Partitions++
			runs = max(runs, p.SortedRuns())
		}
	}
	health.SortedRuns = Figure(runs)
	return health
}
