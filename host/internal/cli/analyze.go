package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"

	"maintd/host/internal/api"
	"maintd/host/internal/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/table"
	"maintd/host/internal/text"
)

func (a *app) analyzeCommand() *cobra.Command {
	var (
		request     job.AnalyzeRequest
		noColumns   bool
		memoryLimit *string
		command     *cobra.Command
	)
	command = a.tableCommand("analyze", "Publish statistics for query planners", func(ctx context.Context, reference string) error {
		// An empty value, as from an unset shell variable, is never "all columns".
		if command.Flags().Changed("columns") && len(request.Columns) == 0 {
			return fault.Usagef("--columns is empty; name some columns, or use --no-columns")
		}
		for i, name := range request.Columns {
			request.Columns[i] = strings.TrimSpace(name)
		}
		if noColumns {
			request.Columns = []string{}
		}
		if a.server != "" {
			return followJob(ctx, a, api.Request{Branch: request.Branch, Columns: request.Columns}, api.Analyze, reference, memoryLimit, (*page).analyzedRemotely)
		}
		return a.analyze(ctx, reference, request, memoryLimit)
	})
	command.Example = `  maintd analyze lake.shop.orders
  maintd analyze lake.shop.orders --columns customer_id,status`
	flags := command.Flags()
	flags.StringSliceVar(&request.Columns, "columns", nil, "only these top-level `COLUMNS` (default all of a primitive type)")
	flags.BoolVar(&noColumns, "no-columns", false, "only the row count and size (Paimon), or the partition statistics (Iceberg)")
	flags.StringVar(&request.Branch, "branch", "", "the branch's `NAME` (default the rule's, else main)")
	optional(flags, &memoryLimit, "memory-limit", "`SIZE` of the memory for reading rows (default limits.memory)")
	command.MarkFlagsMutuallyExclusive("columns", "no-columns")
	return command
}

func (a *app) analyze(ctx context.Context, reference string, request job.AnalyzeRequest, memoryLimit *string) error {
	runner, err := a.newRunner(memoryLimit)
	if err != nil {
		return err
	}
	resolved, err := a.setup.Catalogs.Resolve(ctx, reference)
	if err != nil {
		return err
	}
	target, rule := resolved.Target(), a.config.RuleFor(resolved.Name)
	if _, ok := target.Table.(table.Directory); ok {
		if len(request.Columns) > 0 || request.Branch != "" {
			return fault.Usagef("a format table has no column statistics and no branches; leave out --columns and --branch")
		}
		options, err := job.ParseRepairOptions(rule.Options["repair"])
		if err != nil {
			return err
		}
		result, err := runner.AnalyzeDirectory(ctx, target, job.RepairRequest{Options: options})
		return report(a, result, err, (*page).measured)
	}
	request.Branch = cmp.Or(request.Branch, rule.Branch)
	result, err := a.analyzeRows(ctx, runner, target, request)
	return report(a, result, err, (*page).analyzed)
}

func (a *app) analyzeRows(ctx context.Context, runner *job.Runner, target job.Target, request job.AnalyzeRequest) (*job.AnalyzeResult, error) {
	plan, err := runner.PlanAnalysis(ctx, target, request)
	if err != nil {
		return nil, err
	}
	if plan.Bytes() > 0 {
		defer holdHeap(runner.Budget.Limit())()
	}
	advance, done := a.progressBar("analysing", plan.Bytes())
	defer done()
	return runner.Analyze(ctx, plan, advance)
}

// analyzedRemotely shows a daemon's result, whose shape depends on the kind of table.
func (p *page) analyzedRemotely(result *json.RawMessage) {
	var directory job.RepairResult
	var rows job.AnalyzeResult
	if json.Unmarshal(*result, &directory) == nil && directory.Measured != nil {
		p.measured(&directory)
	} else if err := json.Unmarshal(*result, &rows); err != nil {
		p.line("the daemon's result cannot be shown (%v); try --json", err)
	} else {
		p.analyzed(&rows)
	}
}

func (p *page) analyzed(result *job.AnalyzeResult) {
	if len(result.Files) == 0 {
		p.line("%s: nothing to publish", result.Table)
	} else {
		p.line("%s: published the statistics of snapshot %s, after reading %s", result.Table, *result.AnalyzedSnapshotID, text.Count(result.RowsRead, "row"))
	}
	if result.MergedRecordCount != nil {
		p.line("the table has %s, in about %s", text.Count(*result.MergedRecordCount, "row"), text.Size(*result.MergedRecordSize))
	}
	if result.Partitions > 0 {
		p.line("the partition statistics cover %s", text.Count(result.Partitions, "partition"))
	}
	for _, skip := range result.Skipped {
		p.line("%s", skip.Reason)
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
		if rows[i] = []any{c.Name, c.DistinctCount}; c.NullCount != nil {
			none := new("")
			rows[i] = append(rows[i], *c.NullCount, *cmp.Or(c.Min, none), *cmp.Or(c.Max, none), *c.AverageLength, *c.MaxLength)
		}
	}
	p.line("")
	p.table(header, rows)
}
