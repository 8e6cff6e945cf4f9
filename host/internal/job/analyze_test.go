package job_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/job/analyze"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

func (f *fixture) planAnalysis(columns ...string) *analyze.Plan {
	return must(analyze.MakePlan(f.t.Context(), f.run(), analyze.Options{Columns: columns}))
}

func (f *fixture) analyze(columns ...string) *analyze.Result {
	return must(analyze.Execute(f.t.Context(), f.run(), f.planAnalysis(columns...), nil))
}

func (f *fixture) publishedStatistics() *table.Statistics {
	return must(f.table().Statistics(f.t.Context(), ""))
}

func distinctCounts(result *analyze.Result) (counts []int64) {
	for _, c := range result.Columns {
		counts = append(counts, c.DistinctCount)
	}
	return counts
}

func TestASecondAnalysisReadsNoManifestAndWritesNothing(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		if result := f.analyze(); len(result.Files) > 0 || result.Skipped[0].Code != "no_snapshot" {
			t.Fatalf("an empty table gave %+v", result)
		}
		f.add("a", 300, tiny) // more than one task
		f.add("b", 2, tiny)
		if result := f.analyze(); result.RowsRead != 604 || !slices.Equal(distinctCounts(result), []int64{604, 2, 2}) {
			t.Fatalf("got %+v", result)
		}
		before, calls := f.filesOnDisk(), len(f.faults.Calls())
		if result := f.analyze(); result.Skipped[0].Code != "up_to_date" || len(f.newFiles(before)) > 0 {
			t.Errorf("the second run gave %+v", result)
		}
		for _, call := range f.faults.Calls()[calls:] {
			if name := filepath.Base(call.Location); strings.HasPrefix(name, "manifest") || strings.HasSuffix(name, ".avro") {
				t.Errorf("the second run read %s", name)
			}
		}
	})
}

func TestOtherColumnsKeepTheirStatisticsOnlyWhileTheTableIsUnchanged(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 2, tiny)
		if got := f.publishedStatistics(); got != nil {
			t.Fatalf("a new table has %+v", got)
		}
		f.analyze("id")
		if result := f.analyze("id", "part"); !slices.Equal(distinctCounts(result), []int64{1}) {
			t.Errorf("want only part to be computed, got %+v", result)
		}
		if got := f.publishedStatistics(); !slices.Equal(got.Columns, []string{"id", "part"}) || got.SnapshotsBehind != 0 || got.RowsBehind != 0 || got.Published.IsZero() {
			t.Errorf("got %+v", got)
		}
		f.add("b", 3, tiny)
		f.compact(f.request("min-input-files", "2"))
		if got := f.publishedStatistics(); got.SnapshotsBehind != 2 || got.RowsBehind != 6 {
			t.Errorf("after an append and a compaction got %+v", got)
		}
		if result := f.analyze("id"); !slices.Equal(distinctCounts(result), []int64{10}) {
			t.Errorf("got %+v", result)
		}
		if got := f.publishedStatistics(); !slices.Equal(got.Columns, []string{"id"}) || got.SnapshotsBehind != 0 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAnalysisLandsAfterAWriterAndSaysWhatItCovers(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 2, tiny)
		f.faults.Before(1, storetest.WriteIfAbsent, "", func(storetest.Call) error {
			f.add("a", 1, tiny)
			return nil
		})
		f.analyze()
		if got := f.publishedStatistics(); got.SnapshotsBehind != 1 || got.RowsBehind != 2 {
			t.Errorf("got %+v", got)
		}
		if result := f.analyze(); distinctCounts(result)[0] != 6 {
			t.Errorf("got %+v", result)
		}
		f.expectAllRows()
	})
}

func TestAnAnalysisThatFailsAtAnyCallLeavesNoFileOrSaysThatItMayHaveLanded(t *testing.T) {
	eachFormat(t, func(t *testing.T, first *fixture) {
		first.add("a", 1, tiny)
		first.analyze()
		failures := 0
		for n := range len(first.faults.Calls()) {
			f := newFixture(t, first.target.Table.Format())
			f.add("a", 1, tiny)
			before := f.filesOnDisk()
			running := true
			f.faults.Before(n+1, storetest.Any, "", func(storetest.Call) error {
				if running {
					return errors.New("the disk failed")
				}
				return nil
			})
			plan, err := analyze.MakePlan(t.Context(), f.run(), analyze.Options{})
			if err == nil {
				_, err = analyze.Execute(t.Context(), f.run(), plan, nil)
			}
			if err != nil && fault.ClassOf(err) != fault.Unknown {
				if failures++; len(f.newFiles(before)) > 0 {
					t.Errorf("call %d: %v left %q", n+1, err, f.newFiles(before))
				}
			}
			running = false
			if got := f.publishedStatistics(); err == nil && (got == nil || len(got.Columns) != 3) {
				t.Errorf("call %d: success, with %+v", n+1, got)
			}
		}
		if failures < 8 {
			t.Errorf("only %d calls could fail the job", failures)
		}
	})
}

func TestALostReplyDoesNotPublishStatisticsTwice(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 1, tiny)
		f.faults.LoseReplyAt(1, storetest.WriteIfAbsent, "")
		for _, file := range f.analyze().Files {
			must(os.Stat(file))
		}
		versions := map[string]bool{}
		for _, call := range f.faults.Calls() {
			if call.Op == storetest.WriteIfAbsent {
				versions[call.Location] = true
			}
		}
		if got := f.publishedStatistics(); len(versions) != 1 || got.SnapshotsBehind != 0 {
			t.Errorf("got %+v after publishing %v", got, versions)
		}
	})
}

func TestAnInterruptedAnalysisPublishesNothing(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 1, tiny)
		plan, before := f.planAnalysis(), f.filesOnDisk()
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := analyze.Execute(ctx, f.run(), plan, nil); !errors.Is(err, context.Canceled) || len(f.newFiles(before)) > 0 {
			t.Errorf("got %v and %q", err, f.newFiles(before))
		}
	})
}

func TestSlowerStatisticsDoNotReplaceNewerOnes(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 1, tiny)
		slow := f.planAnalysis("id")
		if f.target.Table.Format() == "paimon" { // which has one file for all snapshots
			f.add("a", 1, tiny)
		}
		f.analyze()
		before := f.filesOnDisk()
		if _, err := analyze.Execute(t.Context(), f.run(), slow, nil); fault.ClassOf(err) != fault.Conflict || len(f.newFiles(before)) > 0 {
			t.Errorf("got %v and %q", err, f.newFiles(before))
		}
	})
}

func TestAMisspeltColumnIsAUsageError(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		_, err := analyze.MakePlan(t.Context(), f.run(), analyze.Options{Columns: []string{"paylod"}})
		if fault.ClassOf(err) != fault.Usage || !strings.Contains(err.Error(), `did you mean "payload"`) {
			t.Errorf("got %v", err)
		}
	})
}

func TestPaimonStatisticsConflictWithASchemaChangeOrARollback(t *testing.T) {
	for words, interfere := range map[string]func(*fixture){
		"schema changed": func(f *fixture) {
			first := string(must(os.ReadFile(filepath.Join(f.dir, "schema", "schema-0"))))
			second := strings.NewReplacer(`"id": 0`, `"id": 1`, `"id":0`, `"id":1`).Replace(first)
			must(0, os.WriteFile(filepath.Join(f.dir, "schema", "schema-1"), []byte(second), 0o600))
		},
		"rolled back": func(f *fixture) {
			must(0, os.Remove(filepath.Join(f.dir, "snapshot", "snapshot-2")))
			f.add("b", 1, tiny)
			f.add("b", 1, tiny)
		},
	} {
		f := newFixture(t, "paimon")
		f.add("a", 1, tiny)
		f.add("a", 1, tiny)
		plan := f.planAnalysis()
		interfere(f)
		before := f.filesOnDisk()
		_, err := analyze.Execute(t.Context(), f.run(), plan, nil)
		if fault.ClassOf(err) != fault.Conflict || !strings.Contains(err.Error(), words) || len(f.newFiles(before)) > 0 {
			t.Errorf("%s: got %v and %q", words, err, f.newFiles(before))
		}
	}
}

func TestIcebergBuildsOnEarlierStatisticsUnlessTheyAreDamaged(t *testing.T) {
	f := newFixture(t, "iceberg")
	f.add("a", 3, tiny)
	f.analyze()
	f.add("b", 1, tiny)
	result := f.analyze()
	if !result.IncrementalColumns || !result.IncrementalPartitions || result.RowsRead != 2 || result.Partitions != 2 || distinctCounts(result)[0] != 8 {
		t.Errorf("got %+v", result)
	}
	for _, file := range result.Files {
		must(0, os.Truncate(file, 100))
	}
	f.add("c", 1, tiny)
	result = f.analyze()
	if result.IncrementalColumns || result.IncrementalPartitions || result.RowsRead != 10 || result.Partitions != 3 || distinctCounts(result)[0] != 10 {
		t.Errorf("got %+v", result)
	}
}
