package job_test

import (
	"bytes"
	"testing"

	"maintd/host/internal/fault"
	"maintd/host/internal/job"
)

func TestAPlanIsRewrittenAndCommittedByOthers(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 6, tiny)
		f.add("b", 6, tiny)
		var exported bytes.Buffer
		must(0, f.plan(f.request()).Export(&exported))
		imported := func() *job.Plan { return must(job.ImportPlan(t.Context(), f.target, exported.Bytes(), nil)) }
		f.add("a", 1, tiny)

		whole := imported()
		for i := range whole.Groups {
			var results bytes.Buffer
			must(0, job.RewriteGroups(t.Context(), f.run(), imported(), i, i+1, func(int64) {}, &results))
			must(0, job.TakeResults(f.run(), whole, i, i+1, &results))
		}
		before := f.filesOnDisk()
		result := must(f.execute(t.Context(), whole))
		if result.FilesRemoved != 12 || result.FilesAdded != 2 || len(result.SnapshotIDs) != 1 || f.newDataFiles(before) != 0 {
			t.Errorf("the commit gave %+v, and wrote %d data files itself", result, f.newDataFiles(before))
		}
		f.expectAllRows()

		other := bytes.Replace(exported.Bytes(), []byte(`"basis":"`), []byte(`"basis":"other`), 1)
		if _, err := job.ImportPlan(t.Context(), f.target, other, nil); fault.ClassOf(err) != fault.Conflict {
			t.Errorf("a plan on another basis got %v", err)
		}
	})
}
