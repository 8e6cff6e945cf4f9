package job_test

import (
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/job/compact"
)

func TestATargetOfAFewBytesIsRefusedWhicheverPlannerAsks(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		var seed byte
		f.add("a", 3, func() [][]byte { seed++; return noise(seed, 100<<10) })
		before := f.filesOnDisk()
		plugin, forced := f.request(), f.request("target-file-size-bytes", "256", "rewrite-all", "true")
		plugin.Planner, forced.Force = greedy{plugin.Planner, 512}, true
		for name, request := range map[string]compact.Request{"option": f.request("target-file-size-bytes", "256"), "plugin": plugin, "forced": forced} {
			plan := f.plan(request)
			if len(plan.Groups) != 0 || plan.TotalGroupCount != 1 || skippedAs(plan.Skipped, "tiny_target") != 3 {
				t.Errorf("%s: planned %+v; want the planner's one group skipped", name, plan)
			}
			_, err := f.execute(t.Context(), plan)
			f.failsWith(err, fault.Usage, "as in 256MiB")
		}
		if added := f.newFiles(before); len(added) > 0 {
			t.Errorf("the refused jobs wrote %q", added)
		}
	})
}

func TestATargetOf100KiBStillCutsFiles(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 1, func() [][]byte { return noise(1, 1<<20) })
		if got := f.compact(f.request("target-file-size-bytes", "100KiB")); got.FilesAdded < 8 {
			t.Errorf("got %d files; want about 10", got.FilesAdded)
		}
		f.expectAllRows()
	})
}
