package job

import (
	"cmp"
	"context"
	"time"

	"maintd/host/internal/base/page"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job/state"
	"maintd/host/internal/table"
)

// PartitionsJob defines partitions.
var PartitionsJob = Define(Definition{
	Name: "partitions", Kind: Local, Summary: "List a table's partitions, with their rows, files and sizes",
}, func(ctx context.Context, run *Run, options OnBranch) (Result, error) {
	if _, isFormatTable := run.Target.Table.(table.FormatTable); isFormatTable {
		return DirectoryPartitions(ctx, run.Target)
	}
	return Partitions(ctx, run.State, run.Target, options.Branch)
})

// PartitionList is the figures of each partition that has files.
type PartitionList struct {
	ReadOnly
	Table      string             `json:"table"`
	SnapshotID *string            `json:"snapshot_id"`
	Partitions []PartitionFigures `json:"partitions"`
}

// PartitionFigures describes one partition. Null is unknown, or does not apply.
type PartitionFigures struct {
	Partition map[string]*string `json:"partition"`
	SpecID    int                `json:"spec_id"`
	// Rows, Files and Bytes are of data files, before deletes and merging.
	Rows            Figure     `json:"record_count"`
	Files           int64      `json:"file_count"`
	Bytes           int64      `json:"file_size_in_bytes"`
	LastCreated     *time.Time `json:"last_file_creation_time"`
	DeleteFiles     int64      `json:"delete_file_count"`
	DeletedRows     Figure     `json:"deleted_record_count"`
	EqualityDeletes Figure     `json:"equality_delete_record_count"`
	SortedRuns      Figure     `json:"sorted_runs"`

	Name string `json:"-"` // for people; empty in an unpartitioned table
}

// Partitions lists a branch's partitions from its tally.
func Partitions(ctx context.Context, memory *state.State, target Target, branch string) (*PartitionList, error) {
	tally, err := Tally(ctx, memory, target.Table, branch)
	if err != nil {
		return nil, err
	}
	list := &PartitionList{Table: target.Name, SnapshotID: snapshotID(tally.Info.Snapshot), Partitions: make([]PartitionFigures, len(tally.Partitions))}
	for i := range tally.Partitions {
		p := &tally.Partitions[i]
		list.Partitions[i] = PartitionFigures{
			Partition: p.Partition.Map(), SpecID: p.Partition.Spec.ID, Name: p.Partition.String(),
			Rows: Figure(p.Rows), Files: p.Files, Bytes: p.Bytes, SortedRuns: Figure(p.SortedRuns()),
			DeleteFiles: p.DeleteFiles, DeletedRows: Figure(p.DeletedRows), EqualityDeletes: Figure(p.EqualityDeletes),
		}
		if !p.LastCreated.IsZero() {
			list.Partitions[i].LastCreated = new(p.LastCreated.UTC())
		}
	}
	return list, nil
}

// Describe implements Result.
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
