package cli

import (
	"context"

	"github.com/spf13/cobra"

	"maintd/host/internal/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/recording"
	"maintd/host/internal/text"
	"maintd/host/internal/web"
)

func (a *app) planCommand() *cobra.Command {
	var flags compactFlags
	var record *string
	command := a.tableCommand("plan", "Show what compact would do, and why not the rest", func(ctx context.Context, reference string) error {
		if flags.Table = reference; a.server != "" {
			if record != nil {
				return fault.Usagef("--record saves a request made here; leave out --server")
			}
			if flags.memoryLimit != nil {
				return fault.Usagef("--memory-limit does not go with --server; the daemon's jobs share its limits.memory")
			}
			return ask(ctx, a, flags.Request, (*web.Client).Plan, (*page).plan)
		}
		c, err := a.prepare(ctx, reference, &flags)
		if err != nil {
			return err
		}
		if record != nil {
			c.request.Planner = recording.To(*record, c.request.Planner)
		}
		plan, err := c.runner.PlanCompaction(ctx, c.target, c.request)
		if err != nil {
			return err
		}
		return a.print(plan, func(p *page) { p.plan(plan) })
	})
	flags.register(command)
	optional(command.Flags(), &record, "record", "save the planner's request in this `FILE`, for plugin test --replay")
	return command
}

func (p *page) plan(plan *job.Plan) {
	const mostRows = 100
	if len(plan.Groups) == 0 {
		p.line("%s: nothing to compact", plan.Table)
	} else {
		var rows [][]any
		for _, g := range plan.Groups[:min(len(plan.Groups), mostRows)] {
			rows = append(rows, []any{g.Index, g.Place, len(g.Files), text.Size(g.Bytes), g.ExpectedOutputFiles, g.Reason})
		}
		p.line("%s: %s", plan.Table, plan.Summary())
		p.line("")
		p.table([]any{"group", "partition", "files", "size", "outputs", "reason"}, rows)
		if more := len(plan.Groups) - len(rows); more > 0 {
			p.line("and %d more; --json lists them all", more)
		}
	}
	p.skips(plan.Skipped)
}
