package job_test

import (
	"fmt"
	"log/slog"
	"os"
	"path"
	"strings"
	"testing"

	"maintd/host/internal/job"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/job/inspect"
	"maintd/host/internal/job/state"
	"maintd/host/internal/service/catalogs"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// requests counts what an action asks of storage, and how much of that is for manifests proper.
func (f *fixture) requests(action func()) (all, manifests int) {
	before := len(f.faults.Calls())
	action()
	for _, call := range f.faults.Calls()[before:] {
		name := path.Base(call.Location)
		if all++; strings.HasPrefix(name, "manifest-") && !strings.HasPrefix(name, "manifest-list-") ||
			strings.HasSuffix(name, ".avro") && !strings.HasPrefix(name, "snap-") {
			manifests++
		}
	}
	return all, manifests
}

func newState(t *testing.T) *state.State {
	memory := state.New(t.TempDir(), slog.New(slog.DiscardHandler))
	t.Cleanup(func() { _ = memory.Close() })
	return memory
}

func TestATallyReadsOnlyNewManifestsAndEqualsAFreshOne(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		memory := newState(t)
		expectReads := func(least, most int) {
			t.Helper()
			var got *table.Tally
			if _, n := f.requests(func() { got = must(job.Tally(t.Context(), memory, f.target.Table, "")) }); n < least || n > most {
				t.Errorf("%d manifests were read; want %d to %d", n, least, most)
			}
			fresh := must(job.Tally(t.Context(), nil, f.target.Table, ""))
			if fmt.Sprint(got.Partitions) != fmt.Sprint(fresh.Partitions) || got.Total().Files != int64(len(f.live())) || got.Total().Rows != f.nextID {
				t.Errorf("the tally is %+v, and a fresh one %+v", got.Partitions, fresh.Partitions)
			}
		}
		expectReads(0, 0)
		for range 5 {
			f.add("a", 1, tiny)
		}
		expectReads(5, 5)
		expectReads(0, 0)
		f.add("b", 1, func() [][]byte { return noise(1, 100<<10) })
		f.add("c", 2, tiny)
		expectReads(2, 2)
		f.compact(f.request())
		expectReads(1, 1)
		must(compact.MergeManifests(t.Context(), f.run(), compact.ManifestOptions{}))
		expectReads(0, 1)
		f.expectAllRows()
	})
}

func TestAnUnchangedTableCostsTwoRequests(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		tallier := f.table()
		var token string
		expectMove := func(change func()) {
			t.Helper()
			token = must(tallier.Tally(t.Context(), "", nil)).Token
			var moved bool
			if all, manifests := f.requests(func() { moved = must(tallier.Moved(t.Context(), "", token)) }); moved || all > 2 || manifests > 0 {
				t.Errorf("moved: %v, after %d requests", moved, all)
			}
			if change(); !must(tallier.Moved(t.Context(), "", token)) {
				t.Error("a change went unnoticed")
			}
		}
		expectMove(func() { f.add("a", 1, tiny) })
		expectMove(func() {
			columns := must(f.table().Scan(t.Context(), table.ScanOptions{})).Info().Schema
			must(0, os.RemoveAll(f.dir))
			sample := table.Sample{Schema: columns, PartitionBy: []string{"part"}}
			f.appender = must(catalogs.Formats()[f.target.Table.Format()].CreateSample(t.Context(), store.New(nil), f.dir, sample))
			f.add("b", 1, tiny)
		})
		if !must(tallier.Moved(t.Context(), "", "nonsense")) {
			t.Error("a token of no tally matches")
		}
		if got := must(tallier.Tally(t.Context(), "", []byte("nonsense"))); got.Total().Files != 1 {
			t.Errorf("the tally is %+v", got.Partitions)
		}
	})
}

func TestInspectScansOnlyWhenSomethingCouldBeDue(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.executor.State = newState(t)
		options := job.Request{}
		inspect := func() (health *inspect.Health, manifests int) {
			must(job.Tally(t.Context(), f.executor.State, f.target.Table, ""))
			_, manifests = f.requests(func() { health = must(perform[*inspect.Health](f, inspect.Job, options)) })
			return health, manifests
		}
		f.add("a", 1, tiny)
		f.add("b", 1, tiny)
		if health, manifests := inspect(); manifests != 0 || health.Due == nil || len(health.Due) != 0 || health.Partitions != 2 {
			t.Errorf("%+v, after reading %d manifests", health, manifests)
		}
		f.add("a", 5, tiny)
		if health, _ := inspect(); len(health.Due) != 1 || health.Histogram[0].Files != 7 {
			t.Errorf("%+v", health)
		}
		options.Flags = map[string]string{"no-plan": "true"}
		if health, manifests := inspect(); manifests != 0 || health.Due != nil || health.Files != 7 {
			t.Errorf("%+v, after reading %d manifests", health, manifests)
		}
	})
}
