// Package joblist is the one list of jobs. Commands, rules, HTTP routes and the reference are made from it.
package joblist

import (
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/job/analyze"
	"maintd/host/internal/job/cleanup"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/job/formattable"
	"maintd/host/internal/job/inspect"
)

// All returns every job.
func All() []*job.Definition {
	return []*job.Definition{
		compact.Job,
		compact.ManifestsJob,
		analyze.Job,
		formattable.RepairJob,
		cleanup.ExpireJob,
		cleanup.OrphansJob,
		cleanup.ExpirePartitionsJob,
		cleanup.TagsJob,
		cleanup.CheckJob,
		inspect.Job,
		compact.PlanJob,
		inspect.SnapshotsJob,
		inspect.PartitionsJob,
		cleanup.RestoreJob,
		cleanup.EmptyTrashJob,
		formattable.LoadJob,
		formattable.SplitsJob,
	}
}

// OfKind returns the jobs of one kind.
func OfKind(kind job.Kind) []*job.Definition {
	return slices.DeleteFunc(All(), func(d *job.Definition) bool { return d.Kind != kind })
}

// Names returns the names of some jobs.
func Names(definitions []*job.Definition) []string {
	names := make([]string, len(definitions))
	for i, d := range definitions {
		names[i] = d.Name
	}
	return names
}

// Find returns the job of a kind and a name.
func Find(kind job.Kind, name string) (*job.Definition, error) {
	definitions := OfKind(kind)
	names := Names(definitions)
	if i := slices.Index(names, name); i >= 0 {
		return definitions[i], nil
	}
	return nil, fault.Usagef("%.100q is not a job; the nearest is %q, and they are %s", name, text.Nearest(name, names), strings.Join(names, ", "))
}
