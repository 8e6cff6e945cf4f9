package job_test

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/job/compact"
)

func TestAPlanIsRewrittenAndCommittedByOthers(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 6, tiny)
		f.add("b", 6, tiny)
		var exported bytes.Buffer
		must(0, f.plan(f.request()).Export(&exported))
		imported := func() *compact.Plan { return must(compact.ImportPlan(t.Context(), f.target, exported.Bytes(), nil)) }
		rewriteGroup := func(plan []byte, i int, results io.Writer) error {
			tasks := must(compact.OpenTasks(t.Context(), f.target, plan))
			return compact.RewriteGroups(t.Context(), f.run(), tasks, i, i+1, func(int64) {}, results)
		}
		f.add("a", 1, tiny)

		whole := imported()
		for i := range whole.Groups {
			var results bytes.Buffer
			calls := len(f.faults.Calls())
			must(0, rewriteGroup(exported.Bytes(), i, &results))
			for _, call := range f.faults.Calls()[calls:] {
				if strings.Contains(call.Location, "/manifest/") || strings.HasSuffix(call.Location, ".avro") {
					t.Errorf("the worker of group %d asked for %s", i, call.Location)
				}
			}
			must(0, compact.TakeResults(f.run(), whole, i, i+1, &results))
		}
		before := f.filesOnDisk()
		result := must(f.execute(t.Context(), whole))
		if result.FilesRemoved != 12 || result.FilesAdded != 2 || len(result.SnapshotIDs) != 1 || f.newDataFiles(before) != 0 {
			t.Errorf("the commit gave %+v, and wrote %d data files itself", result, f.newDataFiles(before))
		}
		f.expectAllRows()

		other := bytes.ReplaceAll(exported.Bytes(), []byte(`"fingerprint":"`), []byte(`"fingerprint":"other`))
		if err := rewriteGroup(other, 0, io.Discard); fault.ClassOf(err) != fault.Conflict {
			t.Errorf("a task with another fingerprint got %v, want a conflict", err)
		}
		if _, err := compact.ImportPlan(t.Context(), f.target, other, nil); fault.ClassOf(err) != fault.Conflict {
			t.Errorf("a plan with another fingerprint got %v, want a conflict", err)
		}
		other = bytes.Replace(exported.Bytes(), []byte(`"Location":"`), []byte(`"Location":"other`), 1)
		if _, err := compact.ImportPlan(t.Context(), f.target, other, nil); fault.ClassOf(err) != fault.Conflict {
			t.Errorf("a plan with a file that the snapshot lacks got %v, want a conflict", err)
		}
	})
}
