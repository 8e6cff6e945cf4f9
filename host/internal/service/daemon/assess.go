package daemon

import (
	"context"
	"maps"
	"slices"
	"time"

	"maintd/abi"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/job/assess"
	"maintd/host/internal/job/joblist"
	"maintd/host/internal/job/state"
	"maintd/host/internal/plugin/strategy"
	"maintd/host/internal/service/api"
)

// assessment is a policy's answer about one table.
type assessment struct {
	token        string
	wake         time.Time
	files, bytes *int64
	verdicts     []api.Verdict
	due          []*dueJob
}

// assess brings a table's figures up to date and asks its policy.
func (g *generation) assess(ctx context.Context, w *watched, batch *state.Batch) (*assessment, error) {
	policy, err := g.Plugins.Policy(ctx, w.rule.Policy, w.rule.Options[strategy.DefaultPolicy])
	if err != nil {
		return nil, err
	}
	target, err := g.targetFileSize(ctx, w)
	if err != nil {
		return nil, err
	}
	jobs := make([]*job.Definition, len(w.rule.Jobs))
	for i, name := range w.rule.Jobs {
		jobs[i], _ = joblist.Find(job.Scheduled, name) // checked when the rule was read
	}
	answer, err := assess.Ask(ctx, &job.Run{Executor: g.executor, Target: job.Target{Name: w.name, Table: w.handle}}, assess.Request{
		Policy: policy, Options: w.rule.Options[policy.Own.Section()],
		Branch: w.rule.Branch, Jobs: jobs, Recent: w.Recent, TargetFileSize: target, Batch: batch,
	})
	if err != nil {
		return nil, err
	}
	a := &assessment{token: answer.Token}
	var seen string // a job that finds nothing to do stays off the table until this changes
	if !answer.Unmeasured {
		a.files, a.bytes, seen = new(answer.Total.Files), new(answer.Total.Bytes), answer.Token
	}
	if answer.WakeAtMs > 0 {
		a.wake = time.UnixMilli(answer.WakeAtMs)
	}
	for _, definition := range jobs {
		name := definition.Name
		verdict := api.Verdict{Job: name, Reason: "the policy gave no answer"}
		if i := slices.IndexFunc(answer.NotDue, func(j abi.NotDueJob) bool { return j.Job == name }); i >= 0 {
			verdict.Reason = answer.NotDue[i].Reason
		}
		if i := slices.IndexFunc(answer.Due, func(j abi.DueJob) bool { return j.Job == name }); i >= 0 {
			due := answer.Due[i]
			if token, tried := w.NothingToDoAt[name]; tried && token == a.token && !w.isWoken() {
				verdict.Reason = due.Reason + "; but the job found nothing to do, and the table has not changed since"
				a.verdicts = append(a.verdicts, verdict)
				continue
			}
			verdict.Due, verdict.Priority, verdict.Reason = true, due.Priority, due.Reason
			a.due = append(a.due, &dueJob{
				Verdict: verdict, definition: definition, policy: job.RefTo(policy.AnsweredFor(name)),
				partitions: answer.PartitionsOf(due), columns: answer.ColumnsOf(due),
				token: seen, turns: answer.Total.Files + answer.Total.DeleteFiles,
			})
		}
		a.verdicts = append(a.verdicts, verdict)
	}
	return a, nil
}

// targetFileSize returns the size that the rule sets for the table's planner, or
// zero. A policy that went by another would take finished files for small ones.
func (g *generation) targetFileSize(ctx context.Context, w *watched) (int64, error) {
	const option = "target-file-size-bytes"
	if !slices.ContainsFunc(slices.Collect(maps.Values(w.rule.Options)), func(options map[string]string) bool { return options[option] != "" }) {
		return 0, nil // finding the planner can cost a request
	}
	planner, err := job.ChoosePlanner(ctx, g.Plugins, w.rule.Planner, w.handle, w.rule.Branch)
	if err != nil {
		return 0, err
	}
	size, _ := text.ParseSize(w.rule.Options[planner.Section()][option]) // zero if this planner has none
	return size, nil
}
