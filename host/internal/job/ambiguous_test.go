package job_test

import (
	"bytes"
	"os"
	"testing"

	"maintd/host/internal/job/compact"
	"maintd/host/internal/store"
)

func TestAWorkerReportsTheAmbiguousFileThatItLeftOut(t *testing.T) {
	f := newFixture(t, "iceberg")
	f.add("a", 5, tiny)
	// In the footer's schema, a column's name is followed by its field id: 3 becomes 50.
	foreign := store.LocalPath(f.live()[2].Location)
	f.ok(os.WriteFile(foreign, bytes.Replace(must(os.ReadFile(foreign)), []byte("payload\x55\x06"), []byte("payload\x55\x64"), 1), 0o666))

	var exported, results bytes.Buffer
	f.ok(f.plan(f.request()).Export(&exported))
	worker := must(compact.OpenTasks(t.Context(), f.target, exported.Bytes()))
	f.ok(compact.RewriteGroups(t.Context(), f.run(), worker, 0, 1, func(int64) {}, &results))
	plan := must(compact.ImportPlan(t.Context(), f.target, exported.Bytes(), nil))
	f.ok(compact.TakeResults(f.run(), plan, 0, 1, &results))
	result := must(f.execute(t.Context(), plan))

	f.expectSkipped(result.Skipped, "ambiguous_columns", foreign)
	if result.FilesRemoved != 4 || len(f.live()) != 2 {
		t.Errorf("removed %d files and left %d; want 4 and 2", result.FilesRemoved, len(f.live()))
	}
	f.expectAllRows()
}
