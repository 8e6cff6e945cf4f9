package job_test

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
	"maintd/host/internal/table/filter"
)

func TestAllTasksLandInOneSnapshot(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 6, tiny)
		f.add("b", 5, tiny)
		f.add("c", 2, tiny)
		got := f.compact(f.request())
		if got.Tasks != 2 || got.FilesRemoved != 11 || got.FilesAdded != 2 || got.RowsWritten != 22 || len(got.SnapshotIDs) != 1 {
			t.Errorf("got %+v", got)
		}
		f.expectAllRows()
		before := f.filesOnDisk()
		if again := f.compact(f.request()); len(again.SnapshotIDs) > 0 || len(f.newFiles(before)) > 0 {
			t.Errorf("a second run wrote something: %+v", again)
		}
	})
}

func TestAnEmptyTableHasNothingToDo(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		if got := f.compact(f.request()); got.Tasks != 0 || len(got.SnapshotIDs) != 0 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAnAppendBetweenPlanAndCommitSurvives(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 5, tiny)
		plan := f.plan(f.request())
		f.add("a", 1, tiny)
		if got := must(f.execute(t.Context(), plan)); got.FilesRemoved != 5 || len(f.live()) != 2 {
			t.Errorf("got %+v", got)
		}
		f.expectAllRows()
	})
}

func TestTheLoserOfTwoCompactionsLeavesNothingBehind(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 5, tiny)
		stale := f.plan(f.request())
		f.compact(f.request())
		before := f.filesOnDisk()
		if _, err := f.execute(t.Context(), stale); fault.ClassOf(err) != fault.Conflict || len(f.newFiles(before)) > 0 {
			t.Errorf("got %v, and left %v", err, f.newFiles(before))
		}
		f.expectAllRows()
	})
}

func TestFilesOutsideTheSelectionAreUntouched(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 8, tiny)
		f.add("b", 5, tiny)
		request := f.request()
		request.Partitions = must(filter.ParsePartitions("part=a"))
		request.Where = must(filter.ParseWhere("ID >= 5", false))
		got := f.compact(request)
		if got.FilesRemoved != 6 || skippedAs(got.Skipped, "other_partition") != 5 || skippedAs(got.Skipped, "filtered_out") != 2 {
			t.Errorf("got %+v", got)
		}
		f.expectAllRows()
	})
}

func TestAFailedTaskTakesTheFinishedOutputsWithIt(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		for _, part := range []string{"a", "b", "c"} {
			f.add(part, 5, tiny)
		}
		f.executor.Threads = 1
		plan, before := f.plan(f.request()), f.filesOnDisk()
		f.faults.FailAt(3, storetest.WriterClose, ".parquet")
		if _, err := f.execute(t.Context(), plan); !errors.Is(err, storetest.ErrInjected) || len(f.newFiles(before)) > 0 {
			t.Errorf("got %v, and left %v", err, f.newFiles(before))
		}
	})
}

func TestAnInterruptRemovesFinishedOutputs(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 5, tiny)
		f.add("b", 5, tiny)
		f.executor.Threads = 1
		plan, before := f.plan(f.request()), f.filesOnDisk()
		ctx, interrupt := context.WithCancel(t.Context())
		defer interrupt()
		f.faults.Before(2, storetest.Create, ".parquet", func(storetest.Call) error { interrupt(); return nil })
		if _, err := f.execute(ctx, plan); !errors.Is(err, context.Canceled) || len(f.newFiles(before)) > 0 {
			t.Errorf("got %v, and left %v", err, f.newFiles(before))
		}
	})
}

func TestOutputsThatCannotBeRemovedAreNamed(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		for _, part := range []string{"a", "b", "c"} {
			f.add(part, 5, tiny)
		}
		f.executor.Threads = 1
		plan, before := f.plan(f.request()), f.filesOnDisk()
		f.faults.FailAt(3, storetest.Create, ".parquet")
		f.faults.FailAt(storetest.Every, storetest.Delete, "part=a")
		_, err := f.execute(t.Context(), plan)
		if left := f.newFiles(before); err == nil || len(left) != 1 || !strings.Contains(err.Error(), filepath.Base(left[0])) {
			t.Errorf("got %v, and left %v", err, left)
		}
	})
}

func TestATaskThatCannotFitFailsClearly(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 5, tiny)
		f.executor.Budget = budget.New(1 << 10)
		before := f.filesOnDisk()
		_, err := f.execute(t.Context(), f.plan(f.request()))
		if err == nil || !strings.Contains(err.Error(), "--memory-limit") || len(f.newFiles(before)) > 0 {
			t.Errorf("got %v, and left %v", err, f.newFiles(before))
		}
	})
}

// Every storage call of a job fails in turn, once before and once after it has
// had its effect.
func TestNoSingleFaultLosesARow(t *testing.T) {
	for name, inject := range map[string]func(*storetest.Faulty, int, storetest.Op, string){
		"error": (*storetest.Faulty).FailAt, "lost reply": (*storetest.Faulty).LoseReplyAt,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachFormat(t, func(t *testing.T, first *fixture) {
				for n := 1; ; n++ {
					f := newFixture(t, first.target.Table.Format())
					f.add("a", 2, tiny)
					calls, before := len(f.faults.Calls()), f.filesOnDisk()
					inject(f.faults, n, storetest.Any, "")
					plan, err := compact.MakePlan(t.Context(), f.run(), f.request("min-input-files", "2"))
					if err == nil {
						_, err = f.execute(t.Context(), plan)
					}
					reached := len(f.faults.Calls())-calls >= n
					f.faults.Heal()
					f.expectAllRows()
					switch live := len(f.live()); {
					case err == nil && live != 1:
						t.Errorf("call %d: success, but %d files are live", n, live)
					case err != nil && fault.ClassOf(err) != fault.Unknown && (live != 2 || len(f.newFiles(before)) > 0):
						t.Errorf("call %d: %v, but %d files are live and %v were left", n, err, live, f.newFiles(before))
					}
					if !reached {
						return
					}
				}
			})
		})
	}
}

type doubtfulTable struct{ table.Table }
type doubtfulScan struct{ table.Scan }
type doubtfulCompaction struct{ table.Compaction }

func (d doubtfulTable) Scan(ctx context.Context, options table.ScanOptions) (table.Scan, error) {
	scan, err := d.Table.Scan(ctx, options)
	return doubtfulScan{scan}, err
}

func (d doubtfulScan) Compaction(ctx context.Context) (table.Compaction, error) {
	compaction, err := d.Scan.Compaction(ctx)
	return doubtfulCompaction{compaction}, err
}

func (d doubtfulCompaction) Commit(ctx context.Context, done []table.Rewritten, origin table.Origin) (int64, error) {
	must(d.Compaction.Commit(ctx, done, origin))
	return 0, fault.Unknownf("the reply was lost")
}

func TestOutputsStayWhenTheOutcomeIsUnknown(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.add("a", 5, tiny)
		f.target = job.Target{Name: "t", Table: doubtfulTable{f.table()}}
		if _, err := f.execute(t.Context(), f.plan(f.request())); fault.ClassOf(err) != fault.Unknown {
			t.Errorf("got %v", err)
		}
		f.expectAllRows()
	})
}

func TestAByteLimitCutsABacklogIntoSeveralCommits(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		var seed byte
		payloads := func() [][]byte { seed++; return noise(seed, 10<<10) }
		f.add("a", 12, payloads)
		f.add("b", 5, payloads)
		request := f.request()
		request.MaxBytes = 75 << 10
		var removed []int
		for more := true; more; {
			plan := f.plan(request)
			if more = plan.Backlog; plan.Bytes() > request.MaxBytes {
				t.Errorf("a job of %d bytes", plan.Bytes())
			}
			removed = append(removed, must(f.execute(t.Context(), plan)).FilesRemoved)
		}
		if len(removed) != 3 || len(f.live()) > 4 {
			t.Errorf("the jobs removed %v files, and left %d", removed, len(f.live()))
		}
		f.expectAllRows()
	})
}
