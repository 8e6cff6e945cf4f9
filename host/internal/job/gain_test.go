package job_test

import (
	"context"
	"testing"

	"maintd/abi"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/plugin/strategy"
)

func (f *fixture) expectConverged(request compact.Request) {
	f.t.Helper()
	before := f.filesOnDisk()
	for range 2 {
		if plan := f.plan(request); len(plan.Groups) > 0 {
			f.t.Errorf("a later run plans again: %s", plan.Summary())
		}
		if got := f.compact(request); len(got.SnapshotIDs) > 0 || len(f.newFiles(before)) > 0 {
			f.t.Errorf("a later run wrote something: %+v", got)
		}
	}
	f.expectAllRows()
}

func TestFilesJustUnderTheMinimumConvergeInOneRun(t *testing.T) {
	for name, seedStep := range map[string]byte{"random": 1, "repetitive": 0} {
		t.Run(name, func(t *testing.T) {
			eachFormat(t, func(t *testing.T, f *fixture) {
				var seed byte
				f.add("a", 10, func() [][]byte { seed += seedStep; return noise(seed, 600<<10) })
				request := f.request("target-file-size-bytes", "1MiB")
				if got := f.compact(request); got.FilesRemoved != 10 || got.FilesAdded > 6 {
					t.Errorf("got %+v", got)
				}
				f.expectConverged(request)
			})
		})
	}
}

func TestTwoFilesThatWouldStayTwoAreSkipped(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		var seed byte
		f.add("a", 2, func() [][]byte { seed++; return noise(seed, 650<<10) })
		request := f.request("target-file-size-bytes", "1MiB")
		if plan := f.plan(request); len(plan.Groups) != 0 || plan.TotalGroupCount != 1 || skippedAs(plan.Skipped, "no_gain") != 2 {
			t.Errorf("got %+v", plan)
		}
	})
}

func TestAnOversizedFileIsCutUpOnce(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 1, func() [][]byte { return noise(1, 3<<20) })
		request := f.request("target-file-size-bytes", "1MiB")
		if got := f.compact(request); got.FilesAdded != 3 {
			t.Errorf("got %+v", got)
		}
		f.expectConverged(request)
	})
}

func TestRewriteAllOverridesTheGuardOnlyWhenForced(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 1, tiny)
		request := f.request("rewrite-all", "true")
		f.expectConverged(request)
		request.Force = true
		if got := f.compact(request); got.FilesRemoved != 1 || got.FilesAdded != 1 {
			t.Errorf("got %+v", got)
		}
	})
}

// greedy rewrites every unit whole, every time, and claims it gives one file.
type greedy struct {
	strategy.Planner
	splitSize int64
}

func (g greedy) Plan(_ context.Context, request *abi.PlanRequest) (*abi.Plan, error) {
	plan := &abi.Plan{}
	for i, unit := range request.Units {
		group := abi.Group{Unit: i, ExpectedOutputFiles: 1, SplitSize: g.splitSize}
		for file := range unit.Count {
			group.Files = append(group.Files, unit.First+file)
		}
		plan.Groups = append(plan.Groups, group)
	}
	return plan, nil
}

func TestAPlannerThatNeverStopsIsStopped(t *testing.T) {
	for _, splitSize := range []int64{0, 256 << 10} {
		eachFormat(t, func(t *testing.T, f *fixture) {
			var seed byte
			f.add("a", 12, func() [][]byte { seed++; return noise(seed, 100<<10) })
			request := f.request()
			request.Planner = greedy{request.Planner, splitSize}
			if got := f.compact(request); got.FilesRemoved != 12 {
				t.Errorf("got %+v", got)
			}
			f.expectConverged(request)
		})
	}
}
