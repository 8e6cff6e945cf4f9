package job

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"maintd/host/internal/fault"
	"maintd/host/internal/schema"
	"maintd/host/internal/table"
	"maintd/host/internal/text"
)

// AnalyzeRequest says which statistics to publish.
type AnalyzeRequest struct {
	Branch string
	// Columns names top-level columns. Nil is all that can have statistics, and
	// empty is none.
	Columns []string
}

// AnalyzePlan is an analysis that has read only metadata so far.
type AnalyzePlan struct {
	target   Target
	analysis table.Analysis
	reading  *table.Reading // nil if no rows are needed
	// refusal is why the rows that are needed cannot be read.
	refusal error
	skipped Skips
}

// Bytes is how much input the analysis will read.
func (p *AnalyzePlan) Bytes() (bytes int64) {
	if p.reading != nil {
		for _, unit := range p.reading.Units {
			bytes += totalSize(unit.Files)
		}
	}
	return bytes
}

// PlanAnalysis finds out which statistics the branch's head lacks.
func (r *Runner) PlanAnalysis(ctx context.Context, target Target, request AnalyzeRequest) (plan *AnalyzePlan, err error) {
	analyzer, ok := target.Table.(table.Analyzer)
	if !ok {
		return nil, fault.Unsupportedf("%s is a kind of table that holds no statistics", target.Name)
	}
	plan = &AnalyzePlan{target: target}
	plan.analysis, err = analyzer.Analysis(ctx, request.Branch, func(columns schema.Schema) (chosen schema.Schema, err error) {
		chosen, plan.skipped, err = chooseColumns(columns, request.Columns)
		return chosen, err
	})
	if err != nil {
		return nil, err
	}
	if plan.reading, err = plan.analysis.Reading(ctx); fault.ClassOf(err) == fault.Unsupported {
		plan.reading, plan.refusal = nil, err
	} else if err != nil {
		return nil, err
	}
	return plan, nil
}

func chooseColumns(columns schema.Schema, wanted []string) (chosen schema.Schema, skipped Skips, err error) {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	for _, name := range wanted {
		if slices.Contains(names, name) {
			continue
		}
		if nearest := text.Nearest(name, names); nearest != "" {
			return nil, nil, fault.Usagef("the table has no top-level column %q; did you mean %q?", name, nearest)
		}
		return nil, nil, fault.Usagef("the table has no top-level column %q; it has %q", name, names[:min(len(names), 20)])
	}
	for _, column := range columns {
		if wanted != nil && !slices.Contains(wanted, column.Name) {
			continue
		}
		if column.Type.Kind.IsPrimitive() {
			chosen = append(chosen, column)
			continue
		}
		reason := fmt.Sprintf("column %q has the type %s, which has no statistics", column.Name, column.Type)
		if wanted != nil {
			return nil, nil, fault.Usagef("%s; leave it out", reason)
		}
		skipped = append(skipped, Skip{Code: "column_type", Reason: reason, Files: []string{}})
	}
	return chosen, skipped, nil
}

// AnalyzeResult is what an analysis published.
type AnalyzeResult struct {
	Table              string  `json:"table"`
	AnalyzedSnapshotID *string `json:"analyzed_snapshot_id"`
	// Files is empty if nothing was published.
	Files                 []string         `json:"files"`
	SnapshotIDs           []string         `json:"snapshot_ids"`
	RowsRead              int64            `json:"rows_read"`
	MergedRecordCount     *int64           `json:"merged_record_count"`
	MergedRecordSize      *int64           `json:"merged_record_size"`
	Columns               []AnalyzedColumn `json:"columns"`
	Partitions            int              `json:"partitions"`
	IncrementalColumns    bool             `json:"incremental_columns"`
	IncrementalPartitions bool             `json:"incremental_partitions"`
	Skipped               Skips            `json:"skipped"`
	DurationMs            int64            `json:"duration_ms"`
}

// AnalyzedColumn is the published figures of one column.
type AnalyzedColumn struct {
	Name          string  `json:"name"`
	DistinctCount int64   `json:"distinct_count"`
	NullCount     *int64  `json:"null_count"`
	Min           *string `json:"min"`
	Max           *string `json:"max"`
	AverageLength *int64  `json:"average_length"`
	MaxLength     *int64  `json:"max_length"`
}

// Analyze carries out a plan. It calls progress, from several goroutines, with
// each further amount of input that is done.
//
// If the rows cannot be read but something else was published, it returns the
// result too.
func (r *Runner) Analyze(ctx context.Context, plan *AnalyzePlan, progress func(inputBytes int64)) (*AnalyzeResult, error) {
	started, engine, refusal := time.Now(), r.engine(plan.target.Table.Store()), plan.refusal
	var rows *table.Summaries
	if plan.reading != nil {
		var err error
		if rows, err = r.summarizeRows(ctx, engine, plan.reading, progress); fault.ClassOf(err) == fault.Unsupported {
			refusal = err
		} else if err != nil {
			return nil, err
		}
	}
	published, err := plan.analysis.Publish(ctx, engine, rows, r.origin())
	if err != nil {
		return nil, err
	}
	if refusal != nil && len(published.Files) == 0 {
		return nil, fault.Unsupportedf("the table's rows cannot be analysed, since analyze reads them as compaction does: %w", refusal)
	}
	result, duration := plan.result(published, rows), time.Since(started)
	result.DurationMs = duration.Milliseconds()
	r.Log.Info("analysis finished", "table", result.Table, "duration", duration.Round(time.Millisecond),
		"rows_read", result.RowsRead, "columns", len(result.Columns), "partitions", result.Partitions)
	if refusal != nil {
		err = fault.Errorf(fault.Partial, "partly done: published the partition statistics, but the rows cannot be read: %w", refusal)
	}
	return result, err
}

func (p *AnalyzePlan) result(published table.Published, rows *table.Summaries) *AnalyzeResult {
	result := &AnalyzeResult{
		Table: p.target.Name, Files: append([]string{}, published.Files...), SnapshotIDs: []string{},
		MergedRecordCount: published.Rows, MergedRecordSize: published.Bytes, Columns: []AnalyzedColumn{}, Partitions: published.Partitions,
		IncrementalColumns: published.IncrementalColumns, IncrementalPartitions: published.IncrementalPartitions,
		Skipped: append(Skips{}, p.skipped...),
	}
	if rows != nil {
		result.RowsRead = rows.Rows
	}
	if published.SnapshotID != nil {
		result.SnapshotIDs = []string{strconv.FormatInt(*published.SnapshotID, 10)}
	}
	for _, c := range published.Columns {
		column := AnalyzedColumn{Name: c.Field.Name, DistinctCount: c.Distinct, NullCount: c.Nulls, AverageLength: c.AverageLength, MaxLength: c.MaxLength}
		if c.Min != nil {
			column.Min, column.Max = new(schema.Format(c.Field.Type, c.Min)), new(schema.Format(c.Field.Type, c.Max))
		}
		result.Columns = append(result.Columns, column)
	}
	skips := published.Skipped
	if snapshot := p.analysis.Snapshot(); snapshot == nil {
		skips = append(skips, table.Skip{Code: "no_snapshot", Reason: "nothing has been committed to the table"})
	} else if result.AnalyzedSnapshotID = new(strconv.FormatInt(snapshot.ID, 10)); len(published.Files) == 0 {
		skips = append(skips, table.Skip{Code: "up_to_date", Reason: "the newest snapshot lacks none of the statistics asked for"})
	}
	for _, skip := range skips {
		result.Skipped = append(result.Skipped, Skip{Code: skip.Code, Reason: skip.Reason, Files: []string{}})
	}
	return result
}
