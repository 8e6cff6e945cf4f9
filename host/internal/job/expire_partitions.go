package job

import (
	"context"
	"strconv"
	"strings"
	"time"

	"maintd/host/internal/fault"
	"maintd/host/internal/paimon/javatime"
	"maintd/host/internal/table"
	"maintd/host/internal/text"
)

// OptionTimeZone names the time zone of a table's writers.
const OptionTimeZone = "time-zone"

// PartitionExpiryOptionDefaults says what holds where nothing sets an option.
var PartitionExpiryOptionDefaults = map[string]string{OptionTimeZone: "GMT-12:00"}

// PartitionExpiryOptions are a rule's or a command's.
type PartitionExpiryOptions struct{ zone *time.Location }

// ParsePartitionExpiryOptions checks options.
func ParsePartitionExpiryOptions(values map[string]string) (o PartitionExpiryOptions, err error) {
	for name, value := range values {
		if name != OptionTimeZone {
			return o, fault.Usagef("expire-partitions has no option %q; it has %q", name, OptionTimeZone)
		}
		if o.zone, err = javatime.ParseZone(value); err != nil {
			return o, fault.Usagef("option %s: %w", name, err)
		}
	}
	return o, nil
}

// PartitionExpiryRequest says whose partitions to expire.
type PartitionExpiryRequest struct {
	Branch  string
	DryRun  bool
	Options PartitionExpiryOptions
}

// PartitionExpiryResult is the partitions that were dropped, or that a dry run would drop.
type PartitionExpiryResult struct {
	Table             string             `json:"table"`
	DryRun            bool               `json:"dry_run"`
	Partitions        []ExpiredPartition `json:"partitions"`
	PartitionsDropped int                `json:"partitions_dropped"`
	FilesRemoved      int64              `json:"files_removed"`
	BytesRemoved      int64              `json:"bytes_removed"`
	SnapshotIDs       []string           `json:"snapshot_ids"` // empty without a commit
	Skipped           []PartitionSkip    `json:"skipped"`
	DurationMs        int64              `json:"duration_ms"`
}

// ExpiredPartition is a partition past its time to live.
type ExpiredPartition struct {
	Partition map[string]*string `json:"partition"`
	Name      string             `json:"name"`
	Rows      int64              `json:"record_count"`
	Files     int64              `json:"file_count"`
	Bytes     int64              `json:"file_size_in_bytes"`
	Reason    string             `json:"reason"`
}

// PartitionSkip is a partition that stays for another reason than its age. Without a
// partition, the reason is the whole table's.
type PartitionSkip struct {
	Code      string             `json:"code"`
	Reason    string             `json:"reason"`
	Partition map[string]*string `json:"partition,omitempty"`
	Name      string             `json:"name,omitempty"`
}

// Changed reports whether anything was committed.
func (r *PartitionExpiryResult) Changed() bool { return len(r.SnapshotIDs) > 0 }

func (r *PartitionExpiryResult) add(dropped []*table.ExpiredPartition) {
	for _, p := range dropped {
		r.Partitions = append(r.Partitions, ExpiredPartition{p.Partition.Map(), p.Partition.String(), p.Rows, p.Files, p.Bytes, p.Reason})
		r.PartitionsDropped++
		r.FilesRemoved += p.Files
		r.BytesRemoved += p.Bytes
	}
}

func (r *PartitionExpiryResult) skip(why table.Skip, partition *table.Partition) {
	skip := PartitionSkip{Code: why.Code, Reason: why.Reason}
	if partition != nil {
		skip.Partition, skip.Name = partition.Map(), partition.String()
	}
	r.Skipped = append(r.Skipped, skip)
}

var skipPartitionChanged = table.Skip{Code: "concurrent_change", Reason: "another commit changed the partition meanwhile; the next run judges it again"}

// ExpirePartitions drops the partitions that are past the table's own time to live. It
// deletes no file. A result can come with an error.
func (r *Runner) ExpirePartitions(ctx context.Context, target Target, request PartitionExpiryRequest) (*PartitionExpiryResult, error) {
	expirer, ok := target.Table.(table.PartitionExpirer)
	if !ok {
		return nil, refuseLifecycle(target, "expire-partitions")
	}
	start := time.Now()
	plan, err := expirer.PlanPartitionExpiry(ctx, table.PartitionExpiryOptions{Branch: request.Branch, Now: start, Zone: request.Options.zone})
	if err != nil {
		return nil, err
	}
	result := &PartitionExpiryResult{
		Table: target.Name, DryRun: request.DryRun,
		Partitions: []ExpiredPartition{}, SnapshotIDs: []string{}, Skipped: []PartitionSkip{},
	}
	for _, spared := range plan.Spared() {
		result.skip(spared.Skip, spared.Partition)
	}
	err = r.dropPartitions(ctx, plan, result)
	result.DurationMs = time.Since(start).Milliseconds()
	if result.Changed() {
		r.Log.Info("partitions expired", "table", target.Name, "partitions", result.PartitionsDropped, "files_removed", result.FilesRemoved)
	} else if err != nil {
		return nil, err
	}
	if err != nil && fault.ClassOf(err) != fault.Unknown {
		err = fault.Errorf(fault.Partial, "partly done: committed %s (%s), but %w",
			text.Count(len(result.SnapshotIDs), "snapshot"), strings.Join(result.SnapshotIDs, ", "), err)
	}
	return result, err
}

func (r *Runner) dropPartitions(ctx context.Context, plan table.PartitionExpiry, result *PartitionExpiryResult) error {
	for _, batch := range plan.Batches() {
		if result.DryRun {
			result.add(batch)
			continue
		}
		done, err := plan.Drop(ctx, batch, r.origin())
		for _, changed := range done.Changed {
			result.skip(skipPartitionChanged, changed.Partition)
		}
		if err != nil {
			return err
		}
		if result.add(done.Dropped); len(done.Dropped) > 0 {
			result.SnapshotIDs = append(result.SnapshotIDs, strconv.FormatInt(done.SnapshotID, 10))
		}
	}
	if len(plan.Batches()) > 0 && result.PartitionsDropped == 0 {
		return fault.Conflictf("another commit changed every expired partition meanwhile, so none was dropped; the next run judges them again")
	}
	return nil
}

func refuseLifecycle(target Target, job string) error {
	return fault.Unsupportedf("%s follows the options of Paimon tables with snapshots, and does not support Iceberg tables or format tables such as %s", job, target.Name)
}
