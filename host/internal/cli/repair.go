package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"maintd/host/internal/job"
	"maintd/host/internal/text"
)

func (a *app) repairCommand() *cobra.Command {
	var request job.RepairRequest
	var command *cobra.Command
	command = a.tableCommand("repair", "Reconcile a format table's registered partitions with its directories", func(ctx context.Context, reference string) error {
		asked := map[string]string{}
		for flag, option := range repairOptionOf {
			if command.Flags().Changed(flag) {
				asked[option] = command.Flag(flag).Value.String()
			}
		}
		if _, err := job.ParseRepairOptions(asked); err != nil {
			return err
		}
		runner, resolved, target, err := a.openTable(ctx, reference)
		if err != nil {
			return err
		}
		options := map[string]string{}
		maps.Copy(options, a.config.RuleFor(resolved.Name).Options["repair"])
		maps.Copy(options, asked)
		if request.Options, err = job.ParseRepairOptions(options); err != nil {
			return err
		}
		result, err := runner.Repair(ctx, target, request)
		return report(a, result, err, (*page).repaired)
	})
	command.Example = `  maintd repair own.logs.clicks --mode sync --dry-run
  maintd repair own.logs.clicks --collect-statistics`
	flags := command.Flags()
	flags.String("mode", "", "`MODE` add registers new directories, drop unregisters partitions without one, sync does both (default the rule's, else add)")
	flags.Bool("collect-statistics", false, "also set each partition's file count, size and last creation time")
	flags.String("parallelism", "", "measure `N` partitions at a time (default "+job.OptionParallelism+", else 8)")
	flags.BoolVar(&request.DryRun, "dry-run", false, "show what would change, and change nothing")
	return command
}

func (p *page) repaired(result *job.RepairResult) {
	added, dropped, reported := "added", "dropped", "updated"
	if result.DryRun {
		added, dropped, reported = "would add", "would drop", "would update"
	}
	if result.Changed() {
		p.line("%s: %s %s, %s %d", result.Table, added, text.Count(len(result.Added), "partition"), dropped, len(result.Dropped))
	} else {
		p.line("%s: nothing to repair", result.Table)
	}
	for _, partition := range result.Added {
		p.line("+ %s", partitionLabel(partition))
	}
	for _, partition := range result.Dropped {
		p.line("- %s", partitionLabel(partition))
	}
	if len(result.Measured) > 0 {
		p.line("measured %s, and %s the figures of %d", text.Count(len(result.Measured), "partition"), reported, result.Reported)
	}
	p.skippedLocations(result.Skipped)
}

func (p *page) measured(result *job.RepairResult) {
	p.line("%s: measured %s, and updated the figures of %d", result.Table, text.Count(len(result.Measured), "partition"), result.Reported)
	if len(result.Measured) > 0 {
		p.line("")
		p.directoryFigures(result.Measured)
	}
	p.skippedLocations(result.Skipped)
}

func (p *page) directoryFigures(partitions []job.DirectoryFigures) {
	header, rows := []any{"partition", "rows", "files", "size", "last file"}, make([][]any, len(partitions))
	for i, f := range partitions {
		size, created := "unknown", "unknown"
		if f.Bytes.IsKnown() {
			size = text.Size(int64(f.Bytes))
		}
		if f.LastCreated != nil {
			created = f.LastCreated.Format(time.RFC3339)
		}
		rows[i] = []any{partitionLabel(f.Partition), f.Rows.String(), f.Files.String(), size, created}
	}
	alignRight(header, rows, 1, 2, 3)
	p.table(header, rows)
}

// skippedLocations names the first few under each reason. The JSON result has all.
func (p *page) skippedLocations(skipped job.Skips) {
	const most = 10
	for _, skip := range skipped {
		p.line("")
		p.line("%s", skip.Reason)
		for _, location := range skip.Files[:min(len(skip.Files), most)] {
			p.line("  %s", location)
		}
		if len(skip.Files) > most {
			p.line("  and %d more", len(skip.Files)-most)
		}
	}
}

func partitionLabel(values map[string]*string) string {
	pairs := make([]string, 0, len(values))
	for _, key := range slices.Sorted(maps.Keys(values)) {
		pairs = append(pairs, key+"="+*cmp.Or(values[key], new("null")))
	}
	return cmp.Or(strings.Join(pairs, ","), "(unpartitioned)")
}
