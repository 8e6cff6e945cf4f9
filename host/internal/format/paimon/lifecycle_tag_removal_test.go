package paimon

import (
	"log/slog"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/base/option"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan/reach"
	"maintd/host/internal/job"
	"maintd/host/internal/job/cleanup"
	"maintd/host/internal/store/storetest"
)

// newOverdueFixture has the tag "old", which alone holds the two files that were compacted.
func newOverdueFixture(t *testing.T) *fixture {
	f := newFixture(t, nil, 1, 2)
	must(f.rival().rewrite(2).commit())
	created := time.Now().UTC().AddDate(0, 0, -2)
	must(0, os.Mkdir(f.path("tag"), 0o755))
	f.editJSON("snapshot/snapshot-2", "tag/tag-old", map[string]any{
		"tagCreateTime":   []int{created.Year(), int(created.Month()), created.Day(), created.Hour(), created.Minute()},
		"tagTimeRetained": time.Hour.Seconds(),
	})
	must(0, os.Remove(f.path("snapshot/snapshot-1")))
	must(0, os.Remove(f.path("snapshot/snapshot-2")))
	return f
}

func (f *fixture) runTags() (*cleanup.TagsResult, error) {
	run := &job.Run{Executor: job.Executor{Log: slog.New(slog.DiscardHandler)}, Target: job.Target{Name: "t", Table: f.table}}
	return cleanup.Tags(f.Context(), run, must(option.Decode[cleanup.TagsOptions](nil)))
}

// wantWhole checks that each snapshot and tag has all its files.
func (f *fixture) wantWhole(after storetest.Call) {
	f.Helper()
	main := f.main()
	if missing := must(reach.FirstMissing(f.Context(), main.Table, reach.RootsOf(must(reach.Inventory(f.Context(), main.Table, meta.FailOnDamage))))); missing != "" {
		f.Fatalf("after failing %v, %s is missing", after, missing)
	}
}

func TestTagRemovalSurvivesEachFailingCall(t *testing.T) {
	template := newOverdueFixture(t)
	fresh := func() *fixture {
		f := *template
		f.dir = t.TempDir()
		must(0, os.CopyFS(f.dir, os.DirFS(template.dir)))
		return f.rival()
	}
	clean := fresh()
	must(clean.runTags())
	for n, call := range clean.faults.Calls() {
		f := fresh()
		if slices.Contains([]storetest.Op{storetest.Read, storetest.Stat, storetest.List}, call.Op) {
			f.faults.FailAt(n+1, storetest.Any, "")
		} else {
			f.faults.LoseReplyAt(n+1, storetest.Any, "")
		}
		_, _ = f.runTags() // some failures are got over
		f.wantWhole(call)
		must(f.rival().runTags())
		f.wantWhole(call)
		f.wantTags()
		if data := must(os.ReadDir(f.path("part=a/bucket-0"))); len(data) != 1 {
			t.Fatalf("after failing %v and another run, the data files are %v", call, data)
		}
	}
}

func TestATagThatWasReplacedMeanwhileStays(t *testing.T) {
	f := newOverdueFixture(t)
	f.faults.Before(1, storetest.Any, "trash", func(storetest.Call) error {
		f.editJSON("tag/tag-old", "tag/tag-old", map[string]any{"tagTimeRetained": 1e9})
		return nil
	})
	result := must(f.runTags())
	if len(result.Deleted) > 0 || result.FilesDeleted > 0 || !slices.ContainsFunc(result.Skipped, func(s job.Skip) bool { return strings.Contains(s.Reason, "replaced") }) {
		t.Errorf("got %+v", result)
	}
	f.wantTags("old@2")
	f.wantWhole(storetest.Call{})
}
