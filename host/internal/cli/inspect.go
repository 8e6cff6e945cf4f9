package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"maintd/host/internal/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/text"
	"maintd/host/internal/web"
)

func (a *app) inspectCommand() *cobra.Command {
	var flags compactFlags
	var skipPlan bool
	command := a.tableCommand("inspect", "Show a table's health, its file sizes and what is due", func(ctx context.Context, reference string) error {
		if skipPlan && (a.server != "" || flags.Planner != "" || len(flags.Options) > 0) {
			return fault.Usagef("--no-plan does not go with --server, --planner or -o; leave one of them out")
		}
		if flags.Table = reference; a.server != "" {
			return ask(ctx, a, flags.Request, (*web.Client).Inspect, (*page).health)
		}
		c, err := a.prepare(ctx, reference, &flags)
		if err != nil {
			return err
		}
		health, err := c.runner.InspectWith(ctx, c.target, c.request, job.InspectOptions{State: a.openState(), SkipPlan: skipPlan})
		if err != nil {
			return err
		}
		return a.print(health, func(p *page) { p.health(health) })
	})
	flags.registerPlanner(command)
	command.Flags().BoolVar(&skipPlan, "no-plan", false, "show the figures only, which takes no scan once the table has been tallied")
	return command
}

func (p *page) health(h *job.Health) {
	snapshot, partitions := "none yet", "unpartitioned"
	if h.SnapshotID != nil {
		snapshot = *h.SnapshotID + ", committed " + h.SnapshotTime.Format(time.RFC3339)
	}
	if len(h.PartitionKeys) > 0 {
		partitions = fmt.Sprintf("%d, by %s", h.Partitions, strings.Join(h.PartitionKeys, ", "))
	}
	rows := "unknown rows"
	if h.Rows.IsKnown() {
		rows = text.Count(int64(h.Rows), "row")
	}
	facts := [][]any{
		{"Table", h.Table},
		{"Format", fmt.Sprintf("%s, version %d", h.Format, h.FormatVersion)},
		{"Location", h.Location},
		{"Snapshot", snapshot},
		{"Partitions", partitions},
		{"Data files", fmt.Sprintf("%d, holding %s in %s", h.Files, rows, text.Size(h.Bytes))},
		{"Delete files", h.DeleteFiles},
		{"Manifests", h.Manifests},
		{"Target size", text.Size(h.TargetFileSize)},
	}
	if h.SortedRuns.IsKnown() {
		facts = append(facts, []any{"Sorted runs", fmt.Sprintf("%d, in the bucket that has most", h.SortedRuns)})
	}
	p.table(nil, facts)
	p.histogram(h.Histogram, h.Files)
	if h.Due == nil {
		return
	}
	p.line("")
	for _, due := range h.Due {
		p.line("Due: %s: %s", due.Job, due.Reason)
	}
	for _, refused := range h.Refused {
		p.line("Cannot %s: %s", refused.Job, refused.Reason)
	}
	if len(h.Due)+len(h.Refused) == 0 {
		p.line("Nothing is due.")
	}
}

// histogram prints the bins from the first that has a file to the last.
func (p *page) histogram(bins []job.SizeBin, files int64) {
	const barWidth = 30
	first := slices.IndexFunc(bins, func(bin job.SizeBin) bool { return bin.Files > 0 })
	if first < 0 {
		return
	}
	var rows [][]any
	for i, left := first, files; left > 0; i++ {
		bin := bins[i]
		var label string
		if bin.Below != nil {
			label = "under " + text.Size(*bin.Below)
		} else {
			label = text.Size(*bins[i-1].Below) + " and over"
		}
		rows = append(rows, []any{label, bin.Files, text.Size(bin.Bytes), strings.Repeat("█", int((bin.Files*barWidth+files-1)/files))})
		left -= bin.Files
	}
	p.line("")
	p.table([]any{"file size", "files", "total", ""}, rows)
}
