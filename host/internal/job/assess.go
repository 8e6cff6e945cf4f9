package job

import (
	"cmp"
	"context"
	"encoding/hex"
	"hash/crc32"
	"slices"
	"strconv"
	"time"

	"maintd/abi"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/job/state"
	"maintd/host/internal/table"
)

// Policy decides what is due. Its answers are checked already: see strategy.Plugin.
type Policy interface {
	Stats(ctx context.Context, request *abi.StatsRequest) (*abi.StatsReply, error)
}

// AssessRequest says whom to ask about which jobs.
type AssessRequest struct {
	Policy  Policy
	Options map[string]string
	Branch  string
	Jobs    []*Definition
	Recent  []abi.PastJob
	// TargetFileSize, unless zero, replaces the table's own.
	TargetFileSize int64
	// Batch takes the advanced tally.
	Batch *state.Batch
}

// Assessment is a policy's answer, with the figures that it rests on.
type Assessment struct {
	*abi.StatsReply
	// Token is for Moved.
	Token string
	Total table.Figures
	// Unmeasured is set for a format table. It has no Total, and can change while Token does not.
	Unmeasured bool

	offered []table.PartitionTally
	columns schema.Schema
}

// Moved reports whether a branch may have changed since an assessment.
func Moved(ctx context.Context, h table.Handle, branch, token string) (bool, error) {
	if t, ok := h.(table.FormatTable); ok {
		return token != directoryToken(t), nil
	}
	t, err := table.WithSnapshots(h)
	if err != nil {
		return false, err
	}
	return t.Moved(ctx, branch, token)
}

// Assess advances a table's tally and asks a policy what is due.
func Assess(ctx context.Context, run *Run, request AssessRequest) (*Assessment, error) {
	target := run.Target
	if directory, ok := target.Table.(table.FormatTable); ok {
		return assessDirectory(ctx, directory, request)
	}
	t, err := table.WithSnapshots(target.Table)
	if err != nil {
		return nil, err
	}
	jobs, others := applicable(t, request.Jobs)
	tally, err := advanceTally(ctx, run.State, t, request.Branch, request.Batch.SaveTally)
	if err != nil {
		return nil, err
	}
	info := tally.Info
	info.TargetFileSize = cmp.Or(request.TargetFileSize, info.TargetFileSize)
	a := &Assessment{Token: tally.Token, Total: tally.Total(), offered: tally.Partitions, columns: info.Schema}
	question := &abi.StatsRequest{
		Format: t.Format(), Properties: info.Properties, Defaults: info.PlannerDefaults, Options: request.Options,
		Schema: describeColumns(info.Schema), PartitionFields: describeSpec(info.Spec),
		NowMs: time.Now().UnixMilli(), Seed: crc32.ChecksumIEEE([]byte(t.Location())),
		Jobs: jobs, RecentJobs: request.Recent, TargetFileSize: info.TargetFileSize, SizeBounds: table.SizeLimits[:],
		Manifests: new(int64(info.Manifests)),
	}
	if info.Snapshot != nil {
		question.LastCommitMs = new(info.Snapshot.Time.UnixMilli())
	}
	runs := int64(table.Unknown)
	for i := range tally.Partitions {
		runs = max(runs, tally.Partitions[i].SortedRuns())
	}
	question.Totals = describeFigures(a.Total, runs)
	if len(a.offered) > offeredPartitions {
		a.offered = neediest(a.offered, info.TargetFileSize)
	}
	for i := range a.offered {
		p := &a.offered[i]
		question.Partitions = append(question.Partitions, abi.PartitionFigures{
			Partition: currentValues(p.Partition, info.Spec), Figures: describeFigures(p.Figures, p.SortedRuns()),
		})
	}
	if slices.Contains(jobs, "analyze") {
		published, err := t.Statistics(ctx, request.Branch)
		if err != nil {
			return nil, err
		}
		question.Statistics = describeStatistics(published, info.Schema)
	}
	if slices.Contains(jobs, "expire") {
		count, oldest, err := t.Retained(ctx, request.Branch)
		if err != nil {
			return nil, err
		}
		question.Snapshots, question.OldestSnapshotMs = new(int64(count)), ifKnown(oldest.UnixMilli())
	}
	if a.StatsReply, err = request.Policy.Stats(ctx, question); err != nil {
		return nil, err
	}
	a.exposeTinyTarget(jobs, info.TargetFileSize)
	a.NotDue = append(a.NotDue, others...)
	return a, nil
}

// currentValues shows a partition of an older spec as nulls, as a planner sees it.
func currentValues(partition *table.Partition, current *table.Spec) []abi.PartitionValue {
	if partition.Spec.ID != current.ID {
		return make([]abi.PartitionValue, len(current.Fields))
	}
	return partitionValues(partition)
}

func ifKnown(n int64) *int64 {
	if n < 0 {
		return nil
	}
	return &n
}

func describeFigures(f table.Figures, runs int64) abi.Figures {
	described := abi.Figures{
		Files: ifKnown(f.Files), Bytes: ifKnown(f.Bytes), Rows: ifKnown(f.Rows), DeleteFiles: ifKnown(f.DeleteFiles),
		DeletedRows: ifKnown(f.DeletedRows), SortedRuns: ifKnown(runs), LastWriteMs: ifKnown(f.LastCreated.UnixMilli()),
	}
	for _, bin := range f.Histogram {
		described.Histogram = append(described.Histogram, abi.SizeBin(bin))
	}
	return described
}

func describeStatistics(published *table.Statistics, columns schema.Schema) *abi.Statistics {
	if published == nil {
		return nil
	}
	described := &abi.Statistics{
		PublishedMs: published.Published.UnixMilli(), SnapshotsBehind: ifKnown(published.SnapshotsBehind), RowsChanged: ifKnown(published.RowsBehind),
	}
	for _, column := range columns {
		if slices.Contains(published.Columns, column.Name) {
			described.Columns = append(described.Columns, column.ID)
		}
	}
	return described
}

// PartitionsOf returns the partitions of a due job, or nil for all.
func (a *Assessment) PartitionsOf(due abi.DueJob) ChosenPartitions {
	if len(due.Partitions) == 0 {
		return nil
	}
	chosen := ChosenPartitions{}
	for _, i := range due.Partitions {
		chosen[partitionKey(a.offered[i].Partition)] = true
	}
	return chosen
}

// ColumnsOf returns the top-level columns of a due job, or nil for all.
func (a *Assessment) ColumnsOf(due abi.DueJob) []string {
	if len(due.Columns) == 0 {
		return nil
	}
	names := []string{}
	for _, column := range a.columns {
		if slices.Contains(due.Columns, column.ID) {
			names = append(names, column.Name)
		}
	}
	return names
}

// ChosenPartitions is a filter.PartitionSet of those that a policy named. It survives JSON.
type ChosenPartitions map[string]bool

// Check implements filter.PartitionSet.
func (ChosenPartitions) Check(*table.Spec) error { return nil }

// Match implements filter.PartitionSet.
func (c ChosenPartitions) Match(p *table.Partition) bool { return c[partitionKey(p)] }

func partitionKey(p *table.Partition) string {
	return strconv.Itoa(p.Spec.ID) + ":" + hex.EncodeToString(encodeKey(p.Values))
}
