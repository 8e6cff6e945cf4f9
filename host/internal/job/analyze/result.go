package analyze

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"maintd/host/internal/base/page"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/job/formattable"
	"maintd/host/internal/table"
)

// Result is what an analysis published.
type Result struct {
	Table              string  `json:"table"`
	AnalyzedSnapshotID *string `json:"analyzed_snapshot_id"`
	// Files is empty if nothing was published.
	Files                 []string  `json:"files"`
	SnapshotIDs           []string  `json:"snapshot_ids"`
	RowsRead              int64     `json:"rows_read"`
	MergedRecordCount     *int64    `json:"merged_record_count"`
	MergedRecordSize      *int64    `json:"merged_record_size"`
	Columns               []Column  `json:"columns"`
	Partitions            int       `json:"partitions"`
	IncrementalColumns    bool      `json:"incremental_columns"`
	IncrementalPartitions bool      `json:"incremental_partitions"`
	Skipped               job.Skips `json:"skipped"`
	// Uncovered is nil if all rows were read.
	Uncovered  *Uncovered `json:"uncovered,omitempty"`
	DurationMs int64      `json:"duration_ms"`
}

// Column is the published figures of one column.
type Column struct {
	Name          string  `json:"name"`
	DistinctCount int64   `json:"distinct_count"`
	NullCount     *int64  `json:"null_count"`
	Min           *string `json:"min"`
	Max           *string `json:"max"`
	AverageLength *int64  `json:"average_length"`
	MaxLength     *int64  `json:"max_length"`
}

func (p *Plan) skips() job.Skips { return append(append(job.Skips{}, p.skipped...), p.gaps.skips()...) }

func (p *Plan) result(published table.Published, rows *table.Summaries) *Result {
	result := &Result{
		Table: p.target.Name, Files: append([]string{}, published.Files...), SnapshotIDs: []string{},
		MergedRecordCount: published.Rows, MergedRecordSize: published.Bytes, Columns: []Column{}, Partitions: published.Partitions,
		IncrementalColumns: published.IncrementalColumns, IncrementalPartitions: published.IncrementalPartitions,
		Skipped: p.skips(), Uncovered: p.gaps.uncovered(p.reading),
	}
	if rows != nil {
		result.RowsRead = rows.Rows
	}
	if published.SnapshotID != nil {
		result.SnapshotIDs = []string{strconv.FormatInt(*published.SnapshotID, 10)}
	}
	for _, c := range published.Columns {
		column := Column{Name: c.Field.Name, DistinctCount: c.Distinct, NullCount: c.Nulls, AverageLength: c.AverageLength, MaxLength: c.MaxLength}
		if c.Min != nil {
			column.Min, column.Max = new(schema.Format(c.Field.Type, c.Min)), new(schema.Format(c.Field.Type, c.Max))
		}
		result.Columns = append(result.Columns, column)
	}
	skips := published.Skipped
	result.AnalyzedSnapshotID = job.SnapshotID(p.analysis.Snapshot())
	if result.AnalyzedSnapshotID == nil {
		skips = append(skips, table.Skip{Code: "no_snapshot", Reason: "nothing has been committed to the table"})
	} else if len(published.Files) == 0 && len(p.gaps) == 0 {
		skips = append(skips, table.Skip{Code: "up_to_date", Reason: "the newest snapshot lacks none of the statistics asked for"})
	}
	for _, skip := range skips {
		result.Skipped = append(result.Skipped, job.Skip{Code: skip.Code, Reason: skip.Reason, Files: []string{}})
	}
	return result
}

// Changed implements job.Result.
func (result *Result) Changed() bool { return len(result.Files) > 0 }

// Idle implements job.Idler.
func (result *Result) Idle() string {
	if result.Uncovered != nil {
		first := result.Skipped[slices.IndexFunc(result.Skipped, hasFiles)]
		return fmt.Sprintf("%s: %s: %s", result.Uncovered, first.Files[0], first.Reason)
	}
	return strings.Join(slices.Compact(result.Skipped.Reasons()), "; ")
}

func hasFiles(skip job.Skip) bool { return len(skip.Files) > 0 }

// IsBlocked implements job.Blockable.
func (result *Result) IsBlocked() bool { return result.Uncovered != nil }

// Describe implements job.Result.
func (result *Result) Describe(p *page.Page) {
	if len(result.Files) == 0 {
		p.Line("%s: nothing to publish", result.Table)
	} else {
		p.Line("%s: published the statistics of snapshot %s, after reading %s", result.Table, *result.AnalyzedSnapshotID, text.Count(result.RowsRead, "row"))
	}
	if result.MergedRecordCount != nil {
		p.Line("the table has %s, in about %s", text.Count(*result.MergedRecordCount, "row"), text.Size(*result.MergedRecordSize))
	}
	if result.Partitions > 0 {
		p.Line("the partition statistics cover %s", text.Count(result.Partitions, "partition"))
	}
	if result.Uncovered != nil {
		p.Line("%s", result.Uncovered)
	}
	for _, skip := range result.Skipped {
		if hasFiles(skip) {
			job.Skips{skip}.ListFiles(p)
		} else {
			p.Line("%s", skip.Reason)
		}
	}
	if len(result.Columns) == 0 {
		return
	}
	header := []any{"column", "distinct"}
	if result.Columns[0].NullCount != nil {
		header = append(header, "nulls", "min", "max", "average length", "max length")
	}
	rows := make([][]any, len(result.Columns))
	for i, c := range result.Columns {
		rows[i] = []any{c.Name, c.DistinctCount}
		if c.NullCount != nil {
			none := new("")
			rows[i] = append(rows[i], *c.NullCount, *cmp.Or(c.Min, none), *cmp.Or(c.Max, none), *c.AverageLength, *c.MaxLength)
		}
	}
	p.Line("")
	p.Table(header, rows)
}

// Preview is the result of a dry run.
type Preview struct {
	job.ReadOnly
	Table      string    `json:"table"`
	DryRun     bool      `json:"dry_run"`
	SnapshotID *string   `json:"analyzed_snapshot_id"`
	Bytes      int64     `json:"bytes_to_read"`
	Skipped    job.Skips `json:"skipped"`
}

func (p *Plan) preview() *Preview {
	preview := &Preview{
		Table: p.target.Name, DryRun: true, SnapshotID: job.SnapshotID(p.analysis.Snapshot()), Bytes: p.Bytes(), Skipped: p.skips(),
	}
	if p.refusal != nil {
		preview.Skipped.Note(table.Skip{Code: "unreadable_rows", Reason: "the rows cannot be read: " + p.refusal.Error()})
	}
	return preview
}

// Describe implements job.Result.
func (preview *Preview) Describe(p *page.Page) {
	p.Line("%s: would read %s of data files, and publish the statistics that are missing", preview.Table, text.Size(preview.Bytes))
	preview.Skipped.ListFiles(p)
}

func analysisResultFor(keys map[string]json.RawMessage) job.Result {
	switch {
	case keys["measured"] != nil:
		return &formattable.Measurement{}
	case keys["bytes_to_read"] != nil:
		return &Preview{}
	}
	return &Result{}
}
