package cleanup

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/javatime"
	"maintd/host/internal/base/page"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

// ExpirePartitionsJob defines expire-partitions.
var ExpirePartitionsJob = job.Define(job.Definition{
	Name: "expire-partitions", Deletes: true, WhyNot: onlyPaimon[table.PartitionExpirer],
	Summary: "Drop a Paimon table's partitions that are past its time to live",
	Example: `  maintd expire-partitions lake.logs.clicks --dry-run
  maintd expire-partitions lake.logs.clicks --time-zone Asia/Shanghai`,
}, ExpirePartitions)

// PartitionExpiryOptions say whose partitions to expire, and by which clock.
type PartitionExpiryOptions struct {
	job.OnBranch
	job.WithDryRun
	TimeZone timeZone `option:"time-zone" value:"ZONE" unset:"GMT-12:00" help:"the writers' time zone; in the default one, a partition expires last"`
}

type timeZone struct{ location *time.Location }

func (z *timeZone) UnmarshalText(name []byte) (err error) {
	z.location, err = javatime.ParseZone(string(name))
	return err
}

// onlyPaimon is the WhyNot of a job that needs a feature of Paimon's.
func onlyPaimon[Feature any](t table.Handle) string {
	if _, ok := t.(Feature); ok {
		return ""
	}
	return cmp.Or(job.NeedsSnapshots(t), "it applies only to Paimon tables")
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
	// These name the partitions that a Hive Metastore has lost and gained.
	MetastoreRemoved []string `json:"metastore_removed,omitempty"`
	MetastoreAdded   []string `json:"metastore_added,omitempty"`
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

// Changed reports whether anything was committed, or changed in a metastore.
func (r *PartitionExpiryResult) Changed() bool {
	return len(r.SnapshotIDs) > 0 || !r.DryRun && r.touchesMetastore()
}

func (r *PartitionExpiryResult) touchesMetastore() bool {
	return len(r.MetastoreRemoved)+len(r.MetastoreAdded) > 0
}

// Idle says why the job found no partition to drop. It is empty if it found one.
func (r *PartitionExpiryResult) Idle() string {
	if r.PartitionsDropped > 0 || r.touchesMetastore() {
		return ""
	}
	var reasons []string
	for _, skip := range r.Skipped {
		if skip.Partition == nil {
			return skip.Reason
		}
		reasons = append(reasons, skip.Name+" stays: "+skip.Reason)
	}
	return cmp.Or(firstOf(reasons), "no partition is past its time to live")
}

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
func ExpirePartitions(ctx context.Context, run *job.Run, options PartitionExpiryOptions) (*PartitionExpiryResult, error) {
	target := run.Target
	expirer, ok := target.Table.(table.PartitionExpirer)
	if !ok {
		return nil, refuseLifecycle(target, "expire-partitions")
	}
	start := time.Now()
	plan, err := expirer.PlanPartitionExpiry(ctx, table.PartitionExpiryOptions{Branch: options.Branch, Now: start, Zone: options.TimeZone.location})
	if err != nil {
		return nil, err
	}
	result := &PartitionExpiryResult{
		Table: target.Name, DryRun: options.DryRun,
		Partitions: []ExpiredPartition{}, SnapshotIDs: []string{}, Skipped: []PartitionSkip{},
	}
	for _, spared := range plan.Spared() {
		result.skip(spared.Skip, spared.Partition)
	}
	err = dropPartitions(ctx, run, plan, result)
	if err == nil {
		err = syncMetastore(ctx, plan, result)
	}
	result.DurationMs = time.Since(start).Milliseconds()
	if result.Changed() {
		run.Log.Info("partitions expired", "table", target.Name, "partitions", result.PartitionsDropped, "files_removed", result.FilesRemoved)
	} else if err != nil {
		return nil, err
	}
	if err != nil && len(result.SnapshotIDs) > 0 && fault.ClassOf(err) != fault.Unknown {
		err = fault.Errorf(fault.Partial, "partly done: committed %s (%s), but %w",
			text.Count(len(result.SnapshotIDs), "snapshot"), strings.Join(result.SnapshotIDs, ", "), err)
	}
	return result, err
}

func dropPartitions(ctx context.Context, run *job.Run, plan table.PartitionExpiry, result *PartitionExpiryResult) error {
	for _, batch := range plan.Batches() {
		if result.DryRun {
			result.add(batch)
			continue
		}
		done, err := plan.Drop(ctx, batch, run.Origin())
		for _, changed := range done.Changed {
			result.skip(skipPartitionChanged, changed.Partition)
		}
		if err != nil {
			return err
		}
		result.add(done.Dropped)
		if len(done.Dropped) > 0 {
			result.SnapshotIDs = append(result.SnapshotIDs, strconv.FormatInt(done.SnapshotID, 10))
		}
	}
	if len(plan.Batches()) > 0 && result.PartitionsDropped == 0 {
		return fault.Conflictf("another commit changed every expired partition meanwhile, so none was dropped; the next run judges them again")
	}
	return nil
}

func syncMetastore(ctx context.Context, plan table.PartitionExpiry, result *PartitionExpiryResult) error {
	changes, err := plan.SyncMetastore(ctx, result.DryRun)
	result.MetastoreRemoved, result.MetastoreAdded = changes.Removed, changes.Added
	if err != nil {
		return fmt.Errorf("the metastore's partitions are not up to date until the next run: %w", err)
	}
	return nil
}

func refuseLifecycle(target job.Target, jobName string) error {
	return fault.Unsupportedf("%s follows the options of Paimon tables with snapshots, and does not support Iceberg tables or format tables such as %s", jobName, target.Name)
}

// Describe implements job.Result.
func (result *PartitionExpiryResult) Describe(p *page.Page) {
	amount := text.Count(result.PartitionsDropped, "partition") + " with " + text.Count(result.FilesRemoved, "file") + " of " + text.Size(result.BytesRemoved)
	switch {
	case result.PartitionsDropped == 0:
		p.Line("%s: no partitions to drop", result.Table)
	case result.DryRun:
		p.Line("%s: would drop %s", result.Table, amount)
	default:
		p.Line("%s: dropped %s, in snapshot %s", result.Table, amount, strings.Join(result.SnapshotIDs, ", "))
		p.Line("their files stay until `maintd expire` removes the snapshots that have them")
	}
	if result.touchesMetastore() {
		format := "removed %s from the metastore, and added %d"
		if result.DryRun {
			format = "would remove %s from the metastore, and add %d"
		}
		p.Line(format, text.Count(len(result.MetastoreRemoved), "partition"), len(result.MetastoreAdded))
	}
	var dropped, skipped [][]any
	for _, partition := range result.Partitions {
		dropped = append(dropped, []any{partition.Name, partition.Files, text.Size(partition.Bytes), partition.Reason})
	}
	if len(dropped) > 0 {
		header := []any{"partition", "files", "size", "reason"}
		page.AlignRight(header, dropped, 2)
		p.Line("")
		p.Table(header, dropped)
	}
	// One line for each code. The JSON result has every partition.
	rowOf := map[string][]any{}
	for _, skip := range result.Skipped {
		if skip.Partition == nil {
			p.Line("%s", skip.Reason)
		} else if row, ok := rowOf[skip.Code]; ok {
			row[0] = row[0].(int) + 1
		} else {
			rowOf[skip.Code] = []any{1, skip.Code, skip.Name, skip.Reason}
			skipped = append(skipped, rowOf[skip.Code])
		}
	}
	if len(skipped) > 0 {
		p.Line("")
		p.Table([]any{"left alone", "code", "such as", "reason"}, skipped)
	}
}
