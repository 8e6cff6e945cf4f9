package job_test

import (
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/job"
	"maintd/host/internal/job/compact"
)

func (f *fixture) advised(advice job.Advice, rules job.Settings) (*compact.Result, job.Order, error) {
	run, err := f.executor.Prepare(f.t.Context(), compact.Job, f.target, job.Request{Schedule: job.Schedule{Advice: &advice}}, rules)
	if err != nil {
		return nil, job.Order{}, err
	}
	result, err := run.Execute(f.t.Context())
	compacted, _ := result.(*compact.Result)
	return compacted, run.Order, err
}

func TestARuleWinsOverThePolicysAdvice(t *testing.T) {
	pairs := job.Advice{Planner: "binpack", Subsets: []job.Subset{{Options: map[string]string{"min-input-files": "2"}}}}
	full := job.Advice{Planner: "sizetiered", Subsets: []job.Subset{{Full: true}}}
	for _, c := range []struct {
		name, key, value string
		advice           job.Advice
		planner          string
		removed          int
	}{
		{"options", "branch", "main", pairs, "binpack", 3},
		{"a planner and full", "branch", "main", full, "sizetiered", 3},
		{"the rule's option", "options.binpack.min-input-files", "4", pairs, "binpack", 0},
		{"the rule's planner, which takes the options", "planner", "sizetiered", pairs, "sizetiered", 3},
		{"the rule's full", "options.compact.full", "false", full, "sizetiered", 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t, "iceberg")
			f.add("a", 3, tiny)
			result, order, err := f.advised(c.advice, job.Settings{c.key: {Value: c.value, Source: "rules[1]"}})
			if err != nil {
				t.Fatal(err)
			}
			if order.Planner.Name != c.planner || result.FilesRemoved != c.removed {
				t.Errorf("%s removed %d files, want %s and %d", order.Planner.Name, result.FilesRemoved, c.planner, c.removed)
			}
		})
	}
}

func TestAnOptionThatThePolicysOwnPlannerLacksIsRefused(t *testing.T) {
	f := newFixture(t, "iceberg")
	_, _, err := f.advised(job.Advice{Planner: "binpack", Subsets: []job.Subset{{Options: map[string]string{"min-files": "2"}}}}, nil)
	if err == nil || !strings.Contains(err.Error(), `unknown option "min-files"`) {
		t.Errorf("got %v, want the option named", err)
	}
}

func TestSubsetsArePlannedApartAndCommittedTogether(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		for part, files := range map[string]int{"a": 3, "b": 3, "c": 5, "d": 2} {
			f.add(part, files, tiny)
		}
		partitions := must(job.Tally(t.Context(), nil, f.target.Table, "")).Partitions
		only := func(i int) job.ChosenPartitions {
			return job.ChosenPartitions{job.PartitionKey(partitions[i].Partition): true}
		}
		result, _, err := f.advised(job.Advice{Subsets: []job.Subset{
			{}, {Partitions: only(1), Options: map[string]string{"min-input-files": "3"}}, {Partitions: only(3), Full: true},
		}}, nil)
		if err != nil {
			t.Fatal(err)
		}
		var files []int64
		for _, p := range must(job.Tally(t.Context(), nil, f.target.Table, "")).Partitions {
			files = append(files, p.Files)
		}
		if want := []int64{3, 1, 1, 1}; !slices.Equal(files, want) || len(result.SnapshotIDs) != 1 {
			t.Errorf("the partitions have %v files after %d commits, want %v after one", files, len(result.SnapshotIDs), want)
		}
		if skipped := skippedAs(result.Skipped, "too_few_files"); skipped != 3 {
			t.Errorf("%d files are skipped, want the 3 of the first partition", skipped)
		}
		f.expectAllRows()
	})
}
