package job_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/plugin/strategy"
)

const declaredID = 7

func sortKey(column int, transform, direction string) map[string]any {
	return map[string]any{"source-id": column, "transform": transform, "direction": direction, "null-order": "nulls-first"}
}

var byID = sortKey(1, "identity", "asc")

// declareOrder edits an Iceberg table's newest metadata. It comes after the last append.
func (f *fixture) declareOrder(keys ...map[string]any) {
	hint := must(os.ReadFile(filepath.Join(f.dir, "metadata", "version-hint.text")))
	path := filepath.Join(f.dir, "metadata", fmt.Sprintf("v%s.metadata.json", bytes.TrimSpace(hint)))
	var document map[string]json.RawMessage
	must(0, json.Unmarshal(must(os.ReadFile(path)), &document))
	document["sort-orders"] = must(json.Marshal([]any{map[string]any{"order-id": declaredID, "fields": keys}}))
	document["default-sort-order-id"] = must(json.Marshal(declaredID))
	must(0, os.WriteFile(path, must(json.Marshal(document)), 0o600))
}

// addInterleaved commits files that each have every count-th id, so that all overlap.
func (f *fixture) addInterleaved(count, bytes int) {
	files := make([][][]schema.Value, count)
	for i, payload := range noise(1, count*bytes) {
		files[i%count] = append(files[i%count], []schema.Value{f.nextID, "a", payload})
		f.nextID++
	}
	must(0, f.appender.Append(f.t.Context(), files))
}

func (f *fixture) expectOrderID(want int) {
	f.t.Helper()
	for _, live := range f.live() {
		if live.SortOrderID != want {
			f.t.Errorf("%s has the sort order id %d; want %d", live.Location, live.SortOrderID, want)
		}
	}
}

// expectOneSortedRun wants every file sorted by id, and none to overlap another.
func (f *fixture) expectOneSortedRun() {
	f.t.Helper()
	f.expectAllRows()
	if files := f.storedIDs(); !slices.IsSorted(slices.Concat(files...)) {
		f.t.Errorf("the files have the ids %v; want them sorted and apart", files)
	}
}

func sortedBy(plan *compact.Plan) string {
	if by := plan.Groups[0].SortedBy; by != nil {
		return *by
	}
	return ""
}

func TestACompactionWritesInTheDeclaredOrderAndConverges(t *testing.T) {
	for _, planner := range []string{"binpack", "sizetiered"} {
		t.Run(planner, func(t *testing.T) {
			f := newFixture(t, "iceberg")
			f.addInterleaved(12, 50<<10)
			f.declareOrder(byID)
			request := f.request("target-file-size-bytes", "200000")
			request.Planner = must(strategy.Open(t.Context(), strategy.Spec{Builtin: planner}))
			plan := f.plan(request)
			if sortedBy(plan) != "id" || len(plan.Groups) != 1 || len(plan.Warnings) > 0 {
				t.Fatalf("got %d groups sorted by %q, and the warnings %q; want one by id", len(plan.Groups), sortedBy(plan), plan.Warnings)
			}
			if added := must(f.execute(t.Context(), plan)).FilesAdded; added < 2 {
				t.Errorf("got %d outputs; want several", added)
			}
			f.expectOneSortedRun()
			f.expectOrderID(declaredID)
			if again := f.plan(request); len(again.Groups) > 0 {
				t.Errorf("a second run would rewrite %v; want nothing", again.Groups[0].Files)
			}
		})
	}
}

func TestAWorkerWritesInTheDeclaredOrder(t *testing.T) {
	f := newFixture(t, "iceberg")
	f.addInterleaved(6, 5<<10)
	f.declareOrder(byID)
	var exported, results bytes.Buffer
	must(0, f.plan(f.request()).Export(&exported))
	tasks := must(compact.OpenTasks(t.Context(), f.target, exported.Bytes()))
	must(0, compact.RewriteGroups(t.Context(), f.run(), tasks, 0, 1, func(int64) {}, &results))
	plan := must(compact.ImportPlan(t.Context(), f.target, exported.Bytes(), nil))
	must(0, compact.TakeResults(f.run(), plan, 0, 1, &results))
	must(f.execute(t.Context(), plan))
	f.expectOneSortedRun()
	f.expectOrderID(declaredID)
}

func TestTheDeclaredOrderIsNoReasonToRewrite(t *testing.T) {
	f := newFixture(t, "iceberg")
	f.addInterleaved(1, 5<<10)
	f.declareOrder(sortKey(1, "identity", "desc"))
	request := f.request("rewrite-all", "true") // as in a rule, where it forces nothing
	if plan := f.plan(request); len(plan.Groups) > 0 || skippedAs(plan.Skipped, "no_gain") != 1 {
		t.Errorf("got %d groups and skipped %+v; want the lone file skipped as no_gain", len(plan.Groups), plan.Skipped)
	}
	request.Sort = &compact.Sort{}
	if groups := len(f.plan(request).Groups); groups != 1 {
		t.Errorf("a sort that was asked for has %d groups; want 1", groups)
	}
}

func TestAByteLimitCutsASortedTableBetweenCommits(t *testing.T) {
	f := newFixture(t, "iceberg")
	for i := range 12 {
		f.add("a", 1, func() [][]byte { return noise(byte(i), (10+i%3)<<10) })
	}
	f.declareOrder(byID)
	request := f.request("min-input-files", "4")
	request.MaxBytes = 54 << 10
	for range 3 {
		plan := f.plan(request)
		if plan.Bytes() > request.MaxBytes {
			t.Fatalf("a job has %d bytes; want at most %d", plan.Bytes(), request.MaxBytes)
		}
		must(f.execute(t.Context(), plan))
	}
	if files := len(f.live()); files != 3 {
		t.Errorf("three jobs left %d files; want 3", files)
	}
	f.expectOneSortedRun()
	f.expectOrderID(declaredID)
}

func TestAByteLimitHoldsWhenSmallFilesLieBetweenLargeOnes(t *testing.T) {
	f := newFixture(t, "iceberg")
	for i := range 8 {
		f.add("a", 1, func() [][]byte { return noise(byte(i), (2+i%2*60)<<10) })
	}
	f.declareOrder(byID)
	request := f.request()
	request.MaxBytes = 50 << 10
	if plan := f.plan(request); plan.Bytes() > request.MaxBytes || len(plan.Groups[0].Files) != 4 {
		t.Errorf("the job has %d files of %d bytes; want the 4 small ones", len(plan.Groups[0].Files), plan.Bytes())
	}
}

func TestAGroupTooLargeForTheSpillSpaceIsSortedInParts(t *testing.T) {
	f := newFixture(t, "iceberg")
	f.addInterleaved(24, 20<<10)
	f.declareOrder(byID)
	f.executor.SpillSize = 8 * 300 << 10
	result := f.compact(f.request("target-file-size-bytes", "100000"))
	if result.Tasks != 2 || result.FilesRemoved != 24 {
		t.Errorf("%d tasks rewrote %d files; want 2 for all 24", result.Tasks, result.FilesRemoved)
	}
	f.expectAllRows()
	f.expectOrderID(declaredID)
	for _, ids := range f.storedIDs() {
		if !slices.IsSorted(ids) {
			t.Errorf("a file has the ids %v; want them sorted", ids)
		}
	}
}

func TestAnOrderThatCannotBeWrittenIsNamedAndNotClaimed(t *testing.T) {
	for cause, key := range map[string]map[string]any{
		`the transform "hilbert" of column "payload"`:     sortKey(3, "hilbert", "asc"),
		`"day" cannot be applied to column "payload"`:     sortKey(3, "day", "asc"),
		`"bucket[0]" of column "payload"`:                 sortKey(3, "bucket[0]", "asc"),
		"no longer has the column with field id 9":        sortKey(9, "identity", "asc"),
		`"hour" cannot be applied to column "id" of type`: sortKey(1, "hour", "asc"),
	} {
		for usable, keys := range map[string][]map[string]any{"": {key, byID}, "id": {byID, key}} {
			f := newFixture(t, "iceberg")
			f.addInterleaved(6, 2<<10)
			f.add("b", 6, tiny)
			f.declareOrder(keys...)
			plan := f.plan(f.request())
			if got := sortedBy(plan); got != usable {
				t.Errorf("%s: the plan sorts by %q; want %q", cause, got, usable)
			}
			result := must(f.execute(t.Context(), plan))
			if len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], cause) {
				t.Errorf("got the warnings %q; want one with %q", result.Warnings, cause)
			}
			if result.FilesRemoved != 12 {
				t.Errorf("%s: %d files were compacted; want 12", cause, result.FilesRemoved)
			}
			f.expectOrderID(0)
			if usable != "" {
				f.expectOneSortedRun()
			}
		}
	}
}
