package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"maintd/host/internal/catalogs"
	"maintd/host/internal/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

// branchCommand is a command on one branch of one table. The flag beats the table's rule.
func (a *app) branchCommand(name, short string, do func(ctx context.Context, target job.Target, branch string) error) *cobra.Command {
	var branch string
	command := a.tableCommand(name, short, func(ctx context.Context, reference string) error {
		resolved, err := a.setup.Catalogs.Resolve(ctx, reference)
		if err != nil {
			return err
		}
		if _, isDirectory := resolved.Table.(table.Directory); isDirectory && branch != "" {
			return fault.Usagef("a format table has no branches; leave out --branch")
		}
		return do(ctx, resolved.Target(), cmp.Or(branch, a.config.RuleFor(resolved.Name).Branch))
	})
	command.Flags().StringVar(&branch, "branch", "", "the branch's `NAME` (default the rule's, else main)")
	return command
}

// openTable returns a runner with the configured limits, and the table that a user named.
func (a *app) openTable(ctx context.Context, reference string) (*job.Runner, catalogs.Resolved, job.Target, error) {
	runner, err := a.newRunner(nil)
	if err != nil {
		return nil, catalogs.Resolved{}, job.Target{}, err
	}
	resolved, err := a.setup.Catalogs.Resolve(ctx, reference)
	return runner, resolved, resolved.Target(), err
}
