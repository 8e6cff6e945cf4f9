package job_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
)

// newIndexedFixture has five small Paimon files, and options that their compaction follows.
func newIndexedFixture(t *testing.T, options map[string]string) *fixture {
	f := newFixture(t, "paimon")
	f.add("a", 5, tiny)
	var next map[string]any
	must(0, json.Unmarshal(must(os.ReadFile(filepath.Join(f.dir, "schema", "schema-0"))), &next))
	next["id"] = 1
	for key, value := range options {
		next["options"].(map[string]any)[key] = value
	}
	must(0, os.WriteFile(filepath.Join(f.dir, "schema", "schema-1"), must(json.Marshal(next)), 0o644))
	return f
}

func TestTheLoserOfTwoCompactionsLeavesNoIndexFile(t *testing.T) {
	f := newIndexedFixture(t, map[string]string{"file-index.bloom-filter.columns": "id"})
	stale, before := f.plan(f.request()), f.filesOnDisk()
	f.compact(f.request())
	written := f.newFiles(before)
	if !slices.ContainsFunc(written, func(p string) bool { return strings.HasSuffix(p, ".index") }) {
		t.Fatalf("the winner wrote %v, want an index file too", written)
	}
	before = f.filesOnDisk()
	if _, err := f.execute(t.Context(), stale); fault.ClassOf(err) != fault.Conflict || len(f.newFiles(before)) > 0 {
		t.Errorf("got %v, and left %v", err, f.newFiles(before))
	}
}

func TestAnIndexThatIsLeftOutIsWarnedOfOnce(t *testing.T) {
	f := newIndexedFixture(t, map[string]string{"file-index.bitmap.columns": "renamed"})
	f.add("b", 5, tiny)
	got := f.compact(f.request())
	if got.FilesAdded != 2 {
		t.Errorf("got %d files, want 2", got.FilesAdded)
	}
	if len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0], "no column renamed") {
		t.Errorf("got the warnings %q, want one about the column", got.Warnings)
	}
}
