// Package analyze publishes statistics for query planners.
package analyze

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/base/text"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/job"
	"maintd/host/internal/job/formattable"
	"maintd/host/internal/table"
)

// Job defines analyze.
var Job = job.Define(job.Definition{
	Name: "analyze", ReadsData: true, Commits: true, ResultFor: analysisResultFor,
	Summary: "Publish statistics for query planners",
	Example: `  maintd analyze lake.shop.orders
  maintd analyze lake.shop.orders --columns customer_id,status`,
}, runAnalysis)

// Options say which statistics to publish.
type Options struct {
	job.OnBranch
	// Columns is nil for all that can have statistics, and empty for none.
	Columns   []string `option:"columns" rule:"-" value:"COLUMNS" unset:"all of a primitive type" help:"only these top-level columns"`
	NoColumns bool     `option:"no-columns" rule:"-" help:"only the row count and size (Paimon), or the partition statistics (Iceberg)"`
	// Parallelism is shared with repair, which measures partitions too.
	Parallelism int `option:"format-table.statistics.parallelism" flag:"-" rule:"options.repair.format-table.statistics.parallelism" property:"true" default:"8" max:"1000" help:"partitions of a format table to measure at a time"`
	job.WithMemoryLimit
	job.WithDryRun
}

// Validate implements option.Validator, and brings the columns into one form.
func (o *Options) Validate() error {
	if o.NoColumns && o.Columns != nil {
		return fault.Usagef("give --columns or --no-columns, not both")
	} else if o.NoColumns {
		o.Columns = []string{}
	}
	return nil
}

func runAnalysis(ctx context.Context, run *job.Run, options Options) (job.Result, error) {
	if _, isFormatTable := run.Target.Table.(table.FormatTable); isFormatTable {
		if len(options.Columns) > 0 {
			return nil, fault.Usagef("a format table has no column statistics; leave out --columns")
		}
		return formattable.Analyze(ctx, run, options.Parallelism, options.DryRun)
	}
	plan, err := MakePlan(ctx, run, options)
	if err != nil {
		return nil, err
	}
	if options.DryRun {
		run.Outcome.Bytes = plan.Bytes()
		return plan.preview(), nil
	}
	return Execute(ctx, run, plan, run.StartReading("analysing", plan.Bytes()))
}

// Plan is an analysis that has read only metadata so far.
type Plan struct {
	target   job.Target
	table    table.Table
	analysis table.Analysis
	reading  *table.Reading // nil if no rows are needed
	branch   string
	// refusal is why no rows can be read, and gaps are the files that are known to be in the way.
	refusal error
	gaps    gaps
	skipped job.Skips
}

func (p *Plan) readsRows() bool { return p.reading != nil && len(p.gaps.leave(p.reading.Columns)) > 0 }

// Bytes is how much input the analysis will read.
func (p *Plan) Bytes() (bytes int64) {
	if p.readsRows() {
		for _, unit := range p.reading.Units {
			bytes += job.TotalSize(unit.Files)
		}
	}
	return bytes
}

// MakePlan finds out which statistics the branch's head lacks.
func MakePlan(ctx context.Context, run *job.Run, options Options) (plan *Plan, err error) {
	target := run.Target
	t, ok := target.Table.(table.Table)
	if !ok {
		return nil, fault.Unsupportedf("%s is a kind of table that holds no statistics", target.Name)
	}
	plan = &Plan{target: target, table: t, branch: options.Branch}
	plan.analysis, err = t.Analysis(ctx, options.Branch, func(columns schema.Schema) (chosen schema.Schema, err error) {
		chosen, plan.skipped, err = chooseColumns(columns, options.Columns)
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
	if plan.reading != nil {
		plan.gaps = knownGaps(plan.reading, run.Order.BadFiles)
	}
	return plan, nil
}

func chooseColumns(columns schema.Schema, wanted []string) (chosen schema.Schema, skipped job.Skips, err error) {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	wanted, exists := slices.Clone(wanted), schema.SetOf(names)
	for i, name := range wanted {
		if !exists[name] {
			wanted[i] = strings.TrimSpace(name) // as in "a, b"
		}
		if exists[wanted[i]] {
			continue
		}
		if nearest := text.Nearest(name, names); nearest != "" {
			return nil, nil, fault.Usagef("the table has no top-level column %q; did you mean %q?", name, nearest)
		}
		return nil, nil, fault.Usagef("the table has no top-level column %q; it has %q", name, names[:min(len(names), 20)])
	}
	isWanted := schema.SetOf(wanted)
	for _, column := range columns {
		if wanted != nil && !isWanted[column.Name] {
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
		skipped = append(skipped, job.Skip{Code: "column_type", Reason: reason, Files: []string{}})
	}
	return chosen, skipped, nil
}

// Execute carries out a plan. It calls progress, from several goroutines, with
// each further amount of input that is done.
//
// If some rows cannot be read, it publishes what it can, and returns the result with an error.
func Execute(ctx context.Context, run *job.Run, plan *Plan, progress func(inputBytes int64)) (*Result, error) {
	started, engine := time.Now(), run.Engine(plan.target.Table.Store())
	rows, err := plan.readRows(ctx, run, engine, progress)
	if err != nil {
		return nil, err
	}
	published, err := plan.analysis.Publish(ctx, engine, rows, run.Origin())
	if err != nil {
		return nil, err
	}
	if plan.refusal != nil && len(published.Files) == 0 {
		return nil, fault.Unsupportedf("the table's rows cannot be analysed, since analyze reads them as compaction does: %w", plan.refusal)
	}
	result, duration := plan.result(published, rows), time.Since(started)
	result.DurationMs = duration.Milliseconds()
	run.Log.Info("analysis finished", "table", result.Table, "duration", duration.Round(time.Millisecond),
		"rows_read", result.RowsRead, "columns", len(result.Columns), "partitions", result.Partitions)
	switch {
	case plan.refusal != nil:
		return result, fault.Errorf(fault.Partial, "partly done: published the partition statistics, but the rows cannot be read: %w", plan.refusal)
	case len(plan.gaps) == 0 || run.IsScheduled(): // The daemon shows the table as blocked.
		return result, nil
	case result.Changed():
		return result, fault.Errorf(fault.Partial, "partly done: published the other statistics, but %w", plan.gaps.asError(plan.reading))
	default:
		return result, plan.gaps.asError(plan.reading)
	}
}

// readRows adds the gaps that it meets to the plan's. It returns nil if they leave no column.
func (p *Plan) readRows(ctx context.Context, run *job.Run, engine *rewrite.Engine, progress func(int64)) (*table.Summaries, error) {
	if !p.readsRows() {
		return nil, nil
	}
	rows, found, err := summarizeRows(ctx, engine, p.reading, p.gaps.leave(p.reading.Columns), progress)
	if fault.ClassOf(err) == fault.Unsupported {
		p.refusal = err
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	bad := make([]job.BadFile, len(found))
	for i, g := range found {
		bad[i] = g.BadFile
	}
	if err := job.ConfirmMissing(ctx, p.table, p.branch, p.analysis.Snapshot().ID, bad); err != nil {
		return nil, err
	}
	run.Outcome.BadFiles, p.gaps = bad, append(p.gaps, found...)
	if !p.readsRows() {
		return nil, nil
	}
	for i, column := range p.reading.Columns {
		if p.gaps.hide(column) {
			rows.Columns[i] = nil
		}
	}
	return rows, nil
}
