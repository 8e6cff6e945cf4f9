package daemon

import (
	"context"
	"slices"
	"time"

	"maintd/abi"
	"maintd/host/internal/job"
	"maintd/host/internal/job/assess"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/job/joblist"
	"maintd/host/internal/service/api"
	"maintd/host/internal/table"
)

// supportRecheck is how often an unsupported table is judged afresh. A change of a Paimon
// table's options makes no snapshot, so a round would not notice it.
const supportRecheck = 10 * time.Minute

// assessment is a policy's answer about one table.
type assessment struct {
	token, definition string
	wake, recheck     time.Time
	files, bytes      *int64
	verdicts          []api.Verdict
	due               []*dueJob
	commits           []table.Commit
}

// assess brings a table's figures up to date, asks its policy, and looks for what stands in the way.
func (r *rounds) assess(ctx context.Context, w *watched) (*assessment, error) {
	jobs := make([]*job.Definition, len(w.rule.Jobs))
	for i, name := range w.rule.Jobs {
		jobs[i], _ = joblist.Find(job.Scheduled, name) // checked when the rule was read
	}
	request, policy, err := assess.RequestFor(ctx, r.g.Plugins, w.handle, r.g.Config.SettingsFor(w.name), jobs)
	if err != nil {
		return nil, err
	}
	request.Recent, request.Batch = w.Recent, r.batch
	answer, err := assess.Ask(ctx, &job.Run{Executor: r.g.executor, Target: job.Target{Name: w.name, Table: w.handle}}, request)
	if err != nil {
		return nil, err
	}
	if answer.Definition() != w.Definition || w.isUnsupported() || answer.WantsACommit() {
		if err := answer.CheckSupport(ctx); err != nil {
			return nil, err
		}
	}
	if err := answer.CheckWriters(ctx, w.commits, r.waitsForQuiet); err != nil {
		return nil, err
	}

	a := newAssessment(answer)
	for _, definition := range jobs {
		name := definition.Name
		verdict := api.Verdict{Job: name, Reason: "the policy gave no answer", Unsupported: answer.Unsupported[name]}
		if i := slices.IndexFunc(answer.NotDue, func(j abi.NotDueJob) bool { return j.Job == name }); i >= 0 {
			verdict.Reason = answer.NotDue[i].Reason
		}
		if i := slices.IndexFunc(answer.Due, func(j abi.DueJob) bool { return j.Job == name }); i >= 0 {
			due := newDueJob(definition, answer, answer.Due[i])
			due.policy = job.RefTo(policy.AnsweredFor(name))
			verdict = a.addDue(w, due)
		}
		a.verdicts = append(a.verdicts, verdict)
	}
	return a, nil
}

func newAssessment(answer *assess.Assessment) *assessment {
	a := &assessment{token: answer.Token, definition: answer.Definition(), commits: answer.Terms.History}
	if !answer.Unmeasured {
		a.files, a.bytes = new(answer.Total.Files), new(answer.Total.Bytes)
	}
	if answer.WakeAtMs > 0 {
		a.wake = time.UnixMilli(answer.WakeAtMs)
	}
	if len(answer.Unsupported) > 0 {
		a.recheckBy(time.Now().Add(supportRecheck))
	}
	if wait := answer.Wait; wait != nil && wait.ForBranch {
		a.recheckBy(time.Now())
	} else if wait != nil {
		a.recheckBy(wait.Until)
	}
	return a
}

func (a *assessment) recheckBy(at time.Time) {
	if a.recheck.IsZero() || at.Before(a.recheck) {
		a.recheck = at
	}
}

func newDueJob(definition *job.Definition, answer *assess.Assessment, due abi.DueJob) *dueJob {
	d := &dueJob{
		Verdict:    api.Verdict{Job: due.Job, Due: true, Priority: due.Priority, Reason: due.Reason},
		definition: definition, partitions: answer.PartitionsOf(due), columns: answer.ColumnsOf(due), advice: answer.AdviceOf(due),
		turns: answer.Total.Files + answer.Total.DeleteFiles,
	}
	if !answer.Unmeasured {
		d.fingerprint = answer.FingerprintOf(due)
	}
	if definition.Commits {
		d.terms, d.wait = answer.Terms, answer.Wait
	}
	if due.Job == compact.Name {
		d.backlog = answer.BacklogOf(due)
	}
	return d
}

// addDue keeps a job from trying the same work again that it has just failed to do, and returns its verdict.
func (a *assessment) addDue(w *watched, due *dueJob) api.Verdict {
	if block, isBlocked := w.Blocks[due.Job]; isBlocked {
		due.Blocked = block.Why
		due.isFutile = block.Fingerprint == due.fingerprint && time.Now().Before(block.Retry) && !w.isWoken()
		if due.isFutile {
			a.recheckBy(block.Retry)
		}
	} else if seen, tried := w.NothingToDoAt[due.Job]; tried && seen == due.fingerprint && !w.isWoken() {
		return api.Verdict{Job: due.Job, Reason: due.Reason + "; but the job found nothing to do, and the table has not changed since"}
	}
	a.due = append(a.due, due)
	return due.Verdict
}
