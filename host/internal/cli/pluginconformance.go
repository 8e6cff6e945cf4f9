package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"maintd/abi"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/page"
	"maintd/host/internal/base/text"
	"maintd/host/internal/plugin/recording"
	"maintd/host/internal/plugin/strategy"
	"maintd/host/internal/plugindev/conformance"
)

type pluginTestFlags struct {
	options                         []string
	replay, record, timeout, memory *string
}

func (a *app) pluginTestCommand() *cobra.Command {
	var f pluginTestFlags
	command := &cobra.Command{
		Use:   "test NAME|FILE.wasm",
		Short: "Run the conformance suite on a plugin, or one recorded request",
		Args:  cobra.ExactArgs(1),
		RunE:  a.runConfigured(func(ctx context.Context, args []string) error { return a.testPlugin(ctx, args[0], f) }),
	}
	flags := command.Flags()
	flags.StringArrayVarP(&f.options, "option", "o", nil, "an option of the plugin, as `key=value`; repeatable")
	optional(flags, &f.replay, "replay", "run the request in this `FILE` instead, and show the answer")
	optional(flags, &f.record, "record", "save the request at which the first check fails in this `FILE`")
	optional(flags, &f.timeout, "timeout", "`DURATION` that one call may take (default the plugin's timeout)")
	optional(flags, &f.memory, "memory", "`SIZE` of the memory that one call may take (default the plugin's memory)")
	command.MarkFlagsMutuallyExclusive("replay", "record")
	return command
}

func (f pluginTestFlags) applyLimits(spec *strategy.Spec) (err error) {
	if f.timeout != nil {
		if spec.Timeout, err = text.ParseDuration(*f.timeout); err != nil || spec.Timeout == 0 {
			return fault.Usagef("--timeout is %.100q but must be a duration above zero, such as 5s", *f.timeout)
		}
	}
	if f.memory != nil {
		if spec.Memory, err = text.ParseSize(*f.memory); err != nil || spec.Memory == 0 {
			return fault.Usagef("--memory is %.100q but must be a size above zero, such as 64MiB", *f.memory)
		}
	}
	return nil
}

func (a *app) testPlugin(ctx context.Context, name string, f pluginTestFlags) error {
	options := map[string]string{}
	for _, flag := range f.options {
		key, value, ok := strings.Cut(flag, "=")
		if !ok {
			return fault.Usagef("-o %s: write key=value", flag)
		}
		options[strings.TrimSpace(key)] = value
	}
	spec := a.setup.Plugins.Spec(name)
	if err := f.applyLimits(&spec); err != nil {
		return err
	}
	plugin, err := strategy.Open(ctx, spec)
	if err != nil {
		return err
	}
	a.closers = append(a.closers, plugin)
	if f.replay != nil {
		return a.replay(ctx, plugin, *f.replay, options)
	}
	result, err := conformance.Run(ctx, plugin, options)
	switch {
	case err != nil:
		return err
	case result.Passed:
	case f.record == nil:
		err = fmt.Errorf("%s fails the conformance suite; --record FILE saves the request at fault", plugin.Name())
	default:
		if err = result.FirstFailure.Save(*f.record); err == nil {
			err = fmt.Errorf("%s fails the conformance suite; --replay %s runs the request at fault", plugin.Name(), *f.record)
		} else {
			err = errors.Join(fmt.Errorf("%s fails the conformance suite", plugin.Name()), err)
		}
	}
	return a.report(result, conformancePage{result}, err)
}

type conformancePage struct{ *conformance.Report }

func (result conformancePage) Describe(p *page.Page) {
	var rows [][]any
	for _, check := range result.Checks {
		rows = append(rows, []any{check.Name, strings.Replace(check.Status, conformance.Failed, "FAILED", 1), check.Detail})
	}
	p.Table([]any{"check", "result", "detail"}, rows)
}

func (a *app) replay(ctx context.Context, plugin *strategy.Plugin, path string, options map[string]string) error {
	recorded, err := recording.Load(path)
	if err != nil {
		return err
	}
	answer, err := conformance.Replay(ctx, plugin, recorded, options)
	if err != nil {
		return err
	}
	return a.print(answer, func(p *page.Page) {
		if answer.Plan != nil {
			describePlan(p, recorded.Plan, answer.Plan)
		} else {
			describeVerdicts(p, answer.Stats)
		}
	})
}

func describePlan(p *page.Page, request *abi.PlanRequest, plan *abi.Plan) {
	const mostRows = 100
	p.Line("%s from %s", text.Count(len(plan.Groups), "group"), text.Count(request.Files.Len(), "file"))
	var rows [][]any
	add := func(what string, files []int, reason string) {
		var bytes int64
		for _, file := range files {
			bytes += request.Files.Size[file]
		}
		rows = append(rows, []any{what, len(files), text.Size(bytes), reason})
	}
	for _, group := range plan.Groups {
		what := fmt.Sprintf("group %d, in unit %d", group.Index, group.Unit)
		if group.DeletesOnly {
			what += ", deletes only"
		}
		add(what, group.Files, group.Reason)
	}
	for _, skip := range plan.Skipped {
		add(skip.Code, skip.Files, skip.Reason)
	}
	if len(rows) > 0 {
		p.Line("")
		p.Table([]any{"", "files", "size", "reason"}, rows[:min(len(rows), mostRows)])
	}
	if len(rows) > mostRows {
		p.Line("and %d more; --json lists them all", len(rows)-mostRows)
	}
}

func describeVerdicts(p *page.Page, reply *abi.StatsReply) {
	p.Line("%s due", text.Count(len(reply.Due), "job"))
	for _, due := range reply.Due {
		p.Line("%s is due, at priority %g: %s", due.Job, due.Priority, due.Reason)
	}
	for _, notDue := range reply.NotDue {
		p.Line("%s is not due: %s", notDue.Job, notDue.Reason)
	}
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
