package cli

import (
	"context"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"maintd/host/internal/api"
	"maintd/host/internal/budget"
	"maintd/host/internal/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/text"
)

// compactFlags are the flags that plan and compact share.
type compactFlags struct {
	api.Request
	memoryLimit *string
	// sortAt is how many arguments came before --sort.
	sortAt int
}

func (f *compactFlags) register(command *cobra.Command) {
	flags := command.Flags()
	f.registerPlanner(command)
	optional(flags, &f.Partitions, "partitions", "only these partitions, whole or partial: `k=v,k=v;k=v`")
	optional(flags, &f.Where, "where", "only files that can hold rows matching `EXPR`")
	flags.BoolVar(&f.CaseSensitive, "case-sensitive", false, "match the column names in --where exactly")
	optional(flags, &f.Snapshot, "snapshot", "plan on the snapshot with this `ID`; the commit still goes on the head")
	optional(flags, &f.memoryLimit, "memory-limit", "`SIZE` of the memory for all rewrites together (default limits.memory)")
	optional(flags, &f.ZOrder, "zorder", "write rows in the z-order of these `COLUMNS`")
	flags.Func("sort", "write rows in the table's order, or by `COLUMNS` such as 'a, b desc nulls last'", func(value string) error {
		if f.Sort, f.SortByTable, f.sortAt = &value, value == tableOrder, flags.NArg(); f.SortByTable {
			f.Sort = nil
		}
		return nil
	})
	flags.Lookup("sort").NoOptDefVal = tableOrder
	command.MarkFlagsMutuallyExclusive("sort", "zorder")
	f.acceptSortValue(command)
	flags.BoolVar(&f.Full, "full", false, "merge all that can be merged, whatever the thresholds")
}

// tableOrder is what a bare --sort stands for.
const tableOrder = "<table's order>"

// acceptSortValue lets `--sort a,b` work like `--sort=a,b`. A flag whose value is
// optional leaves that value among the arguments.
func (f *compactFlags) acceptSortValue(command *cobra.Command) {
	check, run := command.Args, command.RunE
	var rest []string
	command.Args = func(command *cobra.Command, args []string) error {
		if rest = args; len(args) == 2 && f.sortAt < 2 && f.SortByTable {
			f.Sort, f.SortByTable, rest = &args[f.sortAt], false, []string{args[1-f.sortAt]}
		}
		return check(command, rest)
	}
	command.RunE = func(command *cobra.Command, _ []string) error { return run(command, rest) }
}

func (f *compactFlags) registerPlanner(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.Planner, "planner", "", "a planner's `NAME`, or a .wasm file (default the rule's, else sizetiered for a primary-key table and binpack for others)")
	flags.StringArrayVarP(&f.Options, "option", "o", nil, "an option of the planner or the job, as `[name:]key=value`; repeatable")
	flags.StringVar(&f.Branch, "branch", "", "the branch's `NAME` (default the rule's, else main)")
	_ = command.MarkFlagFilename("planner", "wasm")
}

// optional adds a flag that may be given once.
func optional(flags *pflag.FlagSet, target **string, name, usage string) {
	flags.Func(name, usage, func(value string) error {
		if *target != nil {
			return fault.Usagef("the flag is given twice; join the two into one")
		}
		*target = &value
		return nil
	})
}

func (a *app) newRunner(memoryLimit *string) (*job.Runner, error) {
	memory := a.config.Limits.Memory
	if memoryLimit != nil {
		var err error
		if memory, err = text.ParseSize(*memoryLimit); err != nil {
			return nil, fault.Usagef("--memory-limit: %w", err)
		} else if memory == 0 {
			return nil, fault.Usagef("--memory-limit must be more than zero")
		}
	}
	limits := a.config.Limits
	return &job.Runner{
		Budget: budget.New(memory), Threads: limits.Threads, SpillDir: limits.SpillDir, SpillSize: limits.SpillSize,
		Log: a.log, Version: version,
	}, nil
}

// compaction is everything that a run on one table needs.
type compaction struct {
	runner  *job.Runner
	target  job.Target
	request job.CompactRequest
}

// prepare opens a table and its planner. A flag beats the table's rule.
func (a *app) prepare(ctx context.Context, reference string, flags *compactFlags) (c compaction, err error) {
	if c.runner, err = a.newRunner(flags.memoryLimit); err != nil {
		return c, err
	}
	resolved, err := a.setup.Catalogs.Resolve(ctx, reference)
	if err != nil {
		return c, err
	}
	c.target = resolved.Target()
	c.request, err = a.setup.Compaction(ctx, resolved, flags.Request)
	return c, err
}
