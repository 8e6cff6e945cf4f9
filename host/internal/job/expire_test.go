package job_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/job/cleanup"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
)

func TestExpireRemovesWhatItsDryRunLists(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		replaced := f.churn()
		f.add("b", 1, tiny)
		before, request := f.filesOnDisk(), toOne()
		request.Flags = dryRun()
		dry := must(f.expire(request))
		if !slices.Equal(f.filesOnDisk(), before) || dry.RunID != nil {
			t.Fatal("the dry run wrote")
		}
		var listed []string
		for _, file := range dry.Files {
			if listed = append(listed, file.Path); file.Size != must(os.Stat(file.Path)).Size() || file.Reason == "" {
				t.Errorf("%+v lacks its size or a reason", file)
			}
		}

		result := must(f.expireToOne())
		after := f.tableFiles()
		gone := slices.DeleteFunc(before, func(path string) bool { return slices.Contains(after, path) })
		if slices.Sort(listed); !slices.Equal(listed, slices.Sorted(slices.Values(gone))) {
			t.Errorf("the dry run listed %q, and %q went", listed, gone)
		}
		if result.SnapshotsExpired != 2 || dry.SnapshotsExpired != 2 || result.FilesDeleted != len(gone) || result.BytesDeleted != dry.BytesDeleted {
			t.Errorf("got %+v after the dry run %+v", result, dry)
		}
		if runs := f.trashRuns(); len(runs) != 1 || runs[0].ID != *result.RunID || int(runs[0].Files) != len(gone) || runs[0].Snapshots != 2 {
			t.Errorf("the trash has %+v", runs)
		}
		f.expectPresent(false, replaced...)
		f.expectWhole()

		settled := f.filesOnDisk()
		if again := must(f.expireToOne()); again.Changed() || !slices.Equal(f.filesOnDisk(), settled) {
			t.Errorf("a second run did %+v", again)
		}
	})
}

func TestCleanupOptionsAreChecked(t *testing.T) {
	for _, bad := range [][2]string{{"retain-last", "0"}, {"retain-last", "-1"}, {"older-than", "3"}, {"retain", "1"}, {"parallelism", "0"}} {
		if err := cleanup.ExpireJob.CheckRule(map[string]string{bad[0]: bad[1]}); fault.ClassOf(err) != fault.Usage {
			t.Errorf("expire %q: got %v", bad, err)
		}
	}
	for _, bad := range [][2]string{{"older-than", "59m"}, {"max-delete-ratio", "NaN"}, {"max-delete-ratio", "50"}, {"trash", "no"}} {
		if err := cleanup.OrphansJob.CheckRule(map[string]string{bad[0]: bad[1]}); fault.ClassOf(err) != fault.Usage {
			t.Errorf("orphans %q: got %v", bad, err)
		}
	}
}

func TestTheDaemonExpiresOnlyByAStatedRetention(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		f.churn()
		f.add("b", 1, tiny)
		request := job.Request{Schedule: job.Schedule{Policy: &job.PluginRef{}}}
		if result := must(f.expire(request)); len(result.Skipped) != 1 || result.Skipped[0].Code != "no_retention" {
			t.Errorf("got %+v; want no_retention", result)
		}
		request.Options = toOne().Options
		if result := must(f.expire(request)); result.SnapshotsExpired == 0 {
			t.Errorf("got %+v with a retention in the rule", result)
		}
	})
}

// atEachCall runs a job once for each of its storage calls and each way in which that
// can go wrong, and then calls after on a healthy store.
func (f *fixture) atEachCall(onlyKills bool, run func() error, after func(killed bool)) {
	rewind := f.checkpoint()
	rewind()
	start := len(f.faults.Calls())
	f.ok(run())
	failures, dirty := 0, true
	isWrite := func(call storetest.Call) bool {
		return !slices.Contains([]storetest.Op{storetest.Read, storetest.ReadAt, storetest.Stat, storetest.List}, call.Op)
	}
	for i, call := range f.faults.Calls()[start:] {
		for _, way := range []string{"error", "lost reply", "killed"} {
			// A read that is lost is one that fails, and a kill between reads leaves nothing new.
			if way != "error" && !isWrite(call) || way != "killed" && onlyKills {
				continue
			}
			if dirty {
				rewind()
			}
			start := len(f.faults.Calls())
			switch way {
			case "error":
				f.faults.FailAt(i+1, storetest.Any, "")
			case "lost reply":
				f.faults.LoseReplyAt(i+1, storetest.Any, "")
			default:
				var calls atomic.Int64
				f.faults.Before(storetest.Every, storetest.Any, "", func(storetest.Call) error {
					if calls.Add(1) > int64(i) {
						return storetest.ErrInjected
					}
					return nil
				})
			}
			err := run()
			if err != nil {
				failures++
			}
			f.faults.Heal()
			if dirty = slices.ContainsFunc(f.faults.Calls()[start:], isWrite); !dirty {
				continue
			}
			func() {
				finished := false
				defer func() {
					if !finished || f.t.Failed() {
						f.t.Fatalf("%s at call %d, %v: %v, %v", way, i+1, call, err, recover())
					}
				}()
				f.expectWhole()
				after(way == "killed")
				finished = true
			}()
		}
	}
	if failures < 5 {
		f.t.Errorf("only %d faults were noticed", failures)
	}
}

func TestExpireSurvivesEachFault(t *testing.T) {
	for _, trash := range []string{"true", "false"} {
		t.Run("trash="+trash, func(t *testing.T) {
			t.Parallel()
			eachFormat(t, func(t *testing.T, f *fixture) {
				replaced := f.churn()
				expire := func() error {
					_, err := f.expire(toOne("trash", trash, "parallelism", "1"))
					return err
				}
				f.atEachCall(trash == "false", expire, func(killed bool) {
					f.ok(expire())
					f.expectPresent(false, replaced...)
					f.expectAllRows()
					runs := f.trashRuns()
					if f.snapshotCount() != 1 || (len(runs) > 0) != (trash == "true") || slices.ContainsFunc(runs, func(run cleanup.TrashRun) bool { return run.State != "finished" }) {
						t.Fatalf("the rerun left %d snapshots and the runs %+v", f.snapshotCount(), runs)
					}
					if trash == "true" && killed {
						must(f.restoreRun(&runs[0].ID))
						if f.expectWhole(); f.snapshotCount() != 2 {
							t.Fatalf("%d of 2 snapshots are back", f.snapshotCount())
						}
					}
				})
			})
		})
	}
}

func TestWhatBecomesReachableDuringAnExpiryIsPutBack(t *testing.T) {
	for _, killed := range []bool{false, true} {
		t.Run(fmt.Sprint("killed=", killed), func(t *testing.T) {
			eachFormat(t, func(t *testing.T, f *fixture) {
				replaced := f.churn()
				f.add("b", 1, tiny)
				commit := f.holdFirstSnapshot()
				f.faults.Before(2, storetest.Move, ".parquet", func(storetest.Call) error {
					if commit(); killed {
						f.faults.FailAt(storetest.Every, storetest.Any, "")
					}
					return nil
				})
				if _, err := f.expireToOne("parallelism", "1"); (err != nil) != killed {
					t.Fatalf("got %v", err)
				}
				f.faults.Heal()
				must(f.sweepOrphans())
				f.expectPresent(true, replaced...)
				must(cleanup.Check(t.Context(), f.run(), cleanup.CheckOptions{}))
				f.expectWhole()
			})
		})
	}
}

func TestTwoExpiriesAtOnce(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		replaced := f.churn()
		f.add("b", 1, tiny)
		rewind := f.checkpoint()
		for round := range 12 {
			rewind()
			var errs [2]error
			var both sync.WaitGroup
			// The second starts at ever later calls of the first.
			start := sync.OnceFunc(func() { both.Go(func() { _, errs[1] = f.expireToOne() }) })
			f.faults.Before(1+6*round, storetest.Any, "", func(storetest.Call) error { start(); return nil })
			_, errs[0] = f.expireToOne()
			start()
			both.Wait()
			if errs[0] != nil && errs[1] != nil {
				t.Errorf("round %d: both failed: %v", round, errors.Join(errs[:]...))
			}
			f.expectWhole()
			must(f.expireToOne())
			f.expectPresent(false, replaced...)
			must(f.restoreRun(&f.trashRuns()[0].ID))
			if f.expectWhole(); f.snapshotCount() != 3 {
				t.Fatalf("round %d: %d of 3 snapshots are back", round, f.snapshotCount())
			}
		}
	})
}

func TestAnExpiryDoesNotUndoAnotherThatOvertakesIt(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		replaced := f.churn()
		f.add("b", 1, tiny)
		var (
			second                 *cleanup.ExpireResult
			secondErr              error
			done                   sync.WaitGroup
			hasReadRefs, overtaken = make(chan struct{}), make(chan struct{})
		)
		// The second finds the first's run before its commit, while the files are still needed.
		f.faults.Before(1, storetest.Write, "undo.json", func(call storetest.Call) error {
			f.faults.Before(1, storetest.List, store.Join(store.Parent(call.Location), "0"), func(storetest.Call) error {
				close(hasReadRefs)
				<-overtaken
				return nil
			})
			done.Go(func() { second, secondErr = f.expireToOne() })
			<-hasReadRefs
			return nil
		})
		_, firstErr := f.expireToOne()
		close(overtaken)
		done.Wait()

		f.ok(errors.Join(firstErr, secondErr))
		f.expectPresent(false, replaced...)
		f.expectWhole()
		if slices.ContainsFunc(second.Skipped, func(skip job.Skip) bool { return skip.Code == "became_reachable" }) {
			t.Errorf("nothing came to be needed, yet: %+v", second.Skipped)
		}
	})
}

func TestAnInterruptedRunDoesNotKeepADamagedTableFromBeingMended(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		replaced := f.churn()
		before := f.filesOnDisk()
		f.add("b", 1, tiny)
		f.faults.FailAt(1, storetest.Move, ".parquet")
		_, err := f.expireToOne()
		f.failsWith(err, fault.Partial, "injected")
		lists := slices.DeleteFunc(f.newFiles(before), func(path string) bool {
			return !strings.Contains(path, "/manifest-list-") && !strings.Contains(path, "/snap-")
		})
		f.add("b", 1, tiny)
		f.ok(os.Remove(lists[0]))
		if result := must(f.expireToOne()); result.SnapshotsExpired != 1 || skippedAs(result.Skipped, "unfinished_run") != 1 {
			t.Errorf("got %+v", result)
		}
		must(f.expireToOne())
		f.expectPresent(false, replaced...)
		f.expectWhole()
	})
}

func TestExpireLeavesFilesOutsideTheTable(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		replaced := f.churn()
		f.add("b", 1, tiny)
		partition, elsewhere := filepath.Dir(replaced[0]), filepath.Join(t.TempDir(), "volume")
		f.ok(errors.Join(os.Rename(partition, elsewhere), os.Symlink(elsewhere, partition)))
		if result := must(f.expireToOne("trash", "false")); result.SnapshotsExpired != 2 || skippedAs(result.Skipped, "outside_table") != len(replaced) {
			t.Errorf("got %+v", result)
		}
		f.expectPresent(true, replaced...)
	})
}
