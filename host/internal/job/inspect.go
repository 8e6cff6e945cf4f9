package job

import (
	"context"
	"time"

	"maintd/host/internal/fault"
	"maintd/host/internal/state"
	"maintd/host/internal/table"
)

// Health describes a table's files, and what compaction would make of them.
type Health struct {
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

// InspectOptions steer an inspection.
type InspectOptions struct {
	// State, if set, keeps the tally from one run to the next.
	State *state.State
	// SkipPlan leaves it unknown what is due, and so never needs a scan.
	SkipPlan bool
}

// Inspect is InspectWith no options.
func (r *Runner) Inspect(ctx context.Context, target Target, request CompactRequest) (*Health, error) {
	return r.InspectWith(ctx, target, request, InspectOptions{})
}

// InspectWith measures a table by its tally. Only if that leaves room for a
// compaction does it scan the table and plan one. It writes nothing to the table.
func (r *Runner) InspectWith(ctx context.Context, target Target, request CompactRequest, options InspectOptions) (*Health, error) {
	tally, err := Tally(ctx, options.State, target.Table, request.Branch)
	if err != nil {
		return nil, err
	}
	health := measure(target, tally)
	if options.SkipPlan {
		return health, nil
	}
	health.Due, health.Refused = []Due{}, []Due{}
	// Only the bundled planners' defaults are known to leave a tidy table alone.
	if request.Planner.SHA256() == "" && len(request.PlannerOptions) == 0 && isTidy(tally) {
		return health, nil
	}
	plan, err := r.PlanCompaction(ctx, target, request)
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

func measure(target Target, tally *table.Tally) *Health {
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
