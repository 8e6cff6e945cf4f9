package job_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/job"
	"maintd/host/internal/job/assess"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/plugin/strategy"
	"maintd/host/internal/table"
)

// withDates is a table whose files have unapplied deletes of the given ages, by location.
type withDates struct {
	table.Table
	ages map[string]time.Duration
}

type datedScan struct {
	table.Scan
	ages map[string]time.Duration
}

func (t withDates) Scan(ctx context.Context, options table.ScanOptions) (table.Scan, error) {
	scan, err := t.Table.Scan(ctx, options)
	return datedScan{scan, t.ages}, err
}

func (s datedScan) DateDeletes(context.Context, []byte) (table.DeleteDates, error) {
	dates := table.DeleteDates{}
	for _, unit := range s.Units() {
		for _, file := range unit.Files {
			if age, hasDeletes := s.ages[file.Location]; hasDeletes {
				dates[file] = table.DeleteDate{Held: time.Now().Add(-age)}
			}
		}
	}
	return dates, nil
}

// withAges gives the first files of a fixture deletes of so many hours, and returns the locations of all.
func (f *fixture) withAges(hours ...time.Duration) []string {
	locations, ages := job.AppendLocations(nil, f.live()), map[string]time.Duration{}
	for i, age := range hours {
		ages[locations[i]] = age * time.Hour
	}
	f.target.Table = withDates{f.table(), ages}
	return locations
}

func (f *fixture) erasure(options ...string) compact.Request {
	request := f.request(options...)
	request.EraseWithin = new(10 * time.Hour)
	return request
}

func TestOnlyOverdueFilesAreRewrittenForADeadline(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 4, tiny)
		before := f.withAges(11, 9, 12)

		result := f.compact(f.erasure())

		after := job.AppendLocations(nil, f.live())
		kept := slices.DeleteFunc(slices.Clone(before), func(location string) bool { return !slices.Contains(after, location) })
		if want := []string{before[1], before[3]}; !slices.Equal(kept, want) || len(result.Warnings) > 0 {
			t.Errorf("the job kept %q and warned %q, want it to keep %q", kept, result.Warnings, want)
		}
		if again := f.compact(f.erasure()); again.Changed() {
			t.Errorf("a second job made %+v", again)
		}
	})
}

func TestAnOverdueFileStaysInThePlannersGroupUnlessThePolicyOnlyErases(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 6, tiny)
		f.withAges(11)
		request := f.erasure()
		if groups := f.plan(request).Groups; len(groups) != 1 || len(groups[0].Files) != 6 {
			t.Errorf("got %+v, want one group of all files", groups)
		}
		onlyErases := map[string]string{job.EraseWithinOption: "10h", job.UsePlannerOption: "false"}
		request.Advice = &job.Advice{Subsets: []job.Subset{{Options: onlyErases}}}
		if groups := f.plan(request).Groups; len(groups) != 1 || len(groups[0].Files) != 1 {
			t.Errorf("got %+v, want one group of the overdue file", groups)
		}
	})
}

func TestAnOverdueFileThatCannotBeReadIsWhatBlocksThePlan(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 3, tiny)
		request := f.erasure()
		for i, location := range f.withAges(11) {
			request.BadFiles = append(request.BadFiles, job.BadFile{Location: location, Code: "damaged", Reason: fmt.Sprint("fault ", min(i, 1))})
		}
		plan := f.plan(request)
		if why := plan.Idle(); !plan.IsBlocked() || !strings.Contains(why, "erasure deadline") || !strings.Contains(why, "fault 0") {
			t.Errorf("the plan is blocked=%t because %q", plan.IsBlocked(), why)
		}
		if len(plan.Warnings) != 1 {
			t.Errorf("the warnings are %q, want one", plan.Warnings)
		}
	})
}

func TestADeadlineDoesNotGoWithDeletesOnly(t *testing.T) {
	f := newFixture(t, "iceberg")
	request := job.Request{Flags: map[string]string{"erase-within": "0s", "deletes-only": "true"}}
	if _, err := f.executor.Prepare(t.Context(), compact.Job, f.target, request, nil); fault.ClassOf(err) != fault.Usage {
		t.Errorf("got %v, want a usage error", err)
	}
}

func TestThousandsOfPartitionsWithYoungDeletesDoNotHideAnOverdueOne(t *testing.T) {
	f := newFixture(t, "iceberg")
	f.add("a", 1, tiny)
	tally := must(job.Tally(t.Context(), nil, f.target.Table, ""))
	tally.Partitions = nil
	for i := range 3000 {
		tally.Partitions = append(tally.Partitions, table.PartitionTally{
			Partition: &table.Partition{Spec: tally.Info.Spec, Values: []schema.Value{fmt.Sprint(i)}},
			Figures:   table.Figures{Files: 1, Rows: 1000, DeleteFiles: 1, DeletedRows: 1, OldestDelete: time.Now()},
		})
	}
	last := &tally.Partitions[2999]
	last.OldestDelete = time.Now().Add(-11 * time.Hour)

	answer := must(assess.Ask(t.Context(), &job.Run{Target: job.Target{Table: tallied{f.table(), tally}}}, assess.Request{
		Policy: must(strategy.Open(t.Context(), strategy.Spec{Builtin: "threshold"})), Options: map[string]string{"erase-within": "10h"},
		Jobs: []*job.Definition{compact.Job}, Batch: newState(t).NewBatch(),
	}))
	if len(answer.Due) != 1 {
		t.Fatalf("got %+v, want compact to be due", answer.StatsReply)
	}
	chosen := answer.PartitionsOf(answer.Due[0])
	if len(chosen) != 1 || !chosen.Match(last.Partition) {
		t.Errorf("got the partitions %v, want only the last", chosen)
	}
	if within := must(answer.AdviceOf(answer.Due[0]).EraseWithin(chosen)); within == nil || *within != 10*time.Hour {
		t.Errorf("the job gets the deadline %v, want 10h", within)
	}
}
