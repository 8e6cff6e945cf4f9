package assess

import (
	"context"
	"slices"
	"strings"
	"time"

	"maintd/abi"
	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

// CheckSupport finds the jobs that would refuse the table, and takes them out of those that are due.
func (a *Assessment) CheckSupport(ctx context.Context) error {
	t, hasSnapshots := a.table.(table.Table)
	if !hasSnapshots || !slices.ContainsFunc(a.request.Jobs, func(d *job.Definition) bool { return d.Commits }) {
		return nil
	}
	unsupported, err := t.Unsupported(ctx, a.request.Branch)
	if err != nil {
		return err
	}
	a.Unsupported = map[string][]string{}
	for _, definition := range a.request.Jobs {
		reasons := definition.ReasonsToRefuse(unsupported)
		if len(reasons) == 0 {
			continue
		}
		name := definition.Name
		a.Unsupported[name] = reasons
		a.Due = slices.DeleteFunc(a.Due, func(due abi.DueJob) bool { return due.Job == name })
		a.NotDue = slices.DeleteFunc(a.NotDue, func(notDue abi.NotDueJob) bool { return notDue.Job == name })
		a.NotDue = append(a.NotDue, abi.NotDueJob{Job: name, Reason: strings.Join(reasons, "; ")})
	}
	return nil
}

// WantsACommit reports whether a job is due that adds a snapshot.
func (a *Assessment) WantsACommit() bool { return slices.ContainsFunc(a.Due, a.commits) }

func (a *Assessment) commits(due abi.DueJob) bool {
	return !a.Unmeasured && slices.ContainsFunc(a.request.Jobs, func(d *job.Definition) bool { return d.Commits && d.Name == due.Job })
}

func milliseconds(ms *int64) time.Duration {
	if ms == nil {
		return 0
	}
	return time.Duration(*ms) * time.Millisecond
}

// Definition stands for the table's schema and properties, as far as a tally shows them.
func (a *Assessment) Definition() string {
	if a.Unmeasured {
		return ""
	}
	info := a.Tally.Info
	return hashOf(info.Version, info.Properties, info.SchemaID, job.DescribeColumns(info.Schema), job.DescribeSpec(info.Spec))
}
