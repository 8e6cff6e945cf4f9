package inspect

import (
	"cmp"
	"context"
	"time"

	"maintd/host/internal/base/page"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/job/formattable"
	"maintd/host/internal/job/state"
	"maintd/host/internal/table"
)

// PartitionsJob defines partitions.
var PartitionsJob = job.Define(job.Definition{
	Name: "partitions", Kind: job.Local, Summary: "List a table's partitions, with their rows, files and sizes",
}, func(ctx context.Context, run *job.Run, options job.OnBranch) (job.Result, error) {
	if _, isFormatTable := run.Target.Table.(table.FormatTable); isFormatTable {
		return formattable.ListPartitions(ctx, run.Target)
	}
	return Partitions(ctx, run.State, run.Target, options.Branch)
})

// PartitionList is the figures of each partition that has files.
type PartitionList struct {
	job.ReadOnly
	Table      string             `json:"table"`
	SnapshotID *string            `json:"snapshot_id"`
	Partitions []PartitionFigures `json:"partitions"`
}

// PartitionFigures describes one partition. Null is unknown, or does not apply.
type PartitionFigures struct {
	Partition map[string]*string `json:"partition"`
	SpecID    int                `json:"spec_id"`
	// Rows, Files and Bytes are of data files, before deletes and merging.
	Rows            job.Figure `json:"record_count"`
	Files           int64      `json:"file_count"`
	Bytes           int64      `json:"file_size_in_bytes"`
	LastCreated     *time.Time `json:"last_file_creation_time"`
	DeleteFiles     int64      `json:"delete_file_count"`
	DeletedRows     job.Figure `json:"deleted_record_count"`
	EqualityDeletes job.Figure `json:"equality_delete_record_count"`
	SortedRuns      job.Figure `json:"sorted_runs"`
	// Deletes is null outside Iceberg.
	Deletes *Deletes `json:"deletes"`

	Name string `json:"-"` // for people; empty in an unpartitioned table
}

// Partitions lists a branch's partitions from its tally.
func Partitions(ctx context.Context, memory *state.State, target job.Target, branch string) (*PartitionList, error) {
	tally, err := job.Tally(ctx, memory, target.Table, branch)
	if err != nil {
		return nil, err
	}
	list := &PartitionList{Table: target.Name, SnapshotID: job.SnapshotID(tally.Info.Snapshot), Partitions: make([]PartitionFigures, len(tally.Partitions))}
	for i := range tally.Partitions {
		p := &tally.Partitions[i]
		list.Partitions[i] = PartitionFigures{
			Partition: p.Partition.Map(), SpecID: p.Partition.Spec.ID, Name: p.Partition.String(),
			Rows: job.Figure(p.Rows), Files: p.Files, Bytes: p.Bytes, SortedRuns: job.Figure(p.SortedRuns()),
			DeleteFiles: p.DeleteFiles, DeletedRows: job.Figure(p.DeletedRows), EqualityDeletes: job.Figure(p.EqualityDeletes),
		}
		if tally.Deletes != nil {
			list.Partitions[i].Deletes = deletesOf(cmp.Or(p.Deletes, &table.DeleteFigures{}))
		}
		if !p.LastCreated.IsZero() {
			list.Partitions[i].LastCreated = new(p.LastCreated.UTC())
		}
	}
	return list, nil
}

// Describe implements job.Result.
func (list *PartitionList) Describe(p *page.Page) {
	if len(list.Partitions) == 0 {
		p.Line("%s has no files", list.Table)
		return
	}
	header := []any{"partition", "rows", "files", "size", "delete files", "last file"}
	if list.Partitions[0].SortedRuns.IsKnown() {
		header = append(header, "sorted runs")
	}
	var rows [][]any
	for _, f := range list.Partitions {
		created := "unknown"
		if f.LastCreated != nil {
			created = f.LastCreated.Format(time.RFC3339)
		}
		row := []any{cmp.Or(f.Name, "(unpartitioned)"), f.Rows, f.Files, text.Size(f.Bytes), f.DeleteFiles, created}
		if f.SortedRuns.IsKnown() {
			row = append(row, f.SortedRuns)
		}
		rows = append(rows, row)
	}
	page.AlignRight(header, rows, 3)
	p.Table(header, rows)
}
