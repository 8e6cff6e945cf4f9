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
	analysis table.Analysis
	reading  *table.Reading // nil if no rows are needed
	// refusal is why the rows that are needed cannot be read.
	refusal error
	skipped job.Skips
}

// Bytes is how much input the analysis will read.
func (p *Plan) Bytes() (bytes int64) {
	if p.reading != nil {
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
	plan = &Plan{target: target}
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
	return plan, nil
}

func chooseColumns(columns schema.Schema, wanted []string) (chosen schema.Schema, skipped job.Skips, err error) {
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	wanted = slices.Clone(wanted)
	for i, name := range wanted {
		if !slices.Contains(names, name) {
			wanted[i] = strings.TrimSpace(name) // as in "a, b"
		}
		if slices.Contains(names, wanted[i]) {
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
		skipped = append(skipped, job.Skip{Code: "column_type", Reason: reason, Files: []string{}})
	}
	return chosen, skipped, nil
}

// Execute carries out a plan. It calls progress, from several goroutines, with
// each further amount of input that is done.
//
// If the rows cannot be read but something else was published, it returns the
// result too.
func Execute(ctx context.Context, run *job.Run, plan *Plan, progress func(inputBytes int64)) (*Result, error) {
	started, engine, refusal := time.Now(), run.Engine(plan.target.Table.Store()), plan.refusal
	var rows *table.Summaries
	if plan.reading != nil {
		var err error
		if rows, err = summarizeRows(ctx, engine, plan.reading, progress); fault.ClassOf(err) == fault.Unsupported {
			refusal = err
		} else if err != nil {
			return nil, err
		}
	}
	published, err := plan.analysis.Publish(ctx, engine, rows, run.Origin())
	if err != nil {
		return nil, err
	}
	if refusal != nil && len(published.Files) == 0 {
		return nil, fault.Unsupportedf("the table's rows cannot be analysed, since analyze reads them as compaction does: %w", refusal)
	}
	result, duration := plan.result(published, rows), time.Since(started)
	result.DurationMs = duration.Milliseconds()
	run.Log.Info("analysis finished", "table", result.Table, "duration", duration.Round(time.Millisecond),
		"rows_read", result.RowsRead, "columns", len(result.Columns), "partitions", result.Partitions)
	if refusal != nil {
		err = fault.Errorf(fault.Partial, "partly done: published the partition statistics, but the rows cannot be read: %w", refusal)
	}
	return result, err
}
