package job_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/page"
	"maintd/host/internal/job"
	"maintd/host/internal/job/cleanup"
	"maintd/host/internal/job/state"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

// useState gives the jobs the state in a folder, as a new process would.
func (f *fixture) useState(dir string) {
	opened := state.New(dir, slog.New(slog.DiscardHandler))
	f.t.Cleanup(func() { _ = opened.Close() })
	f.executor.State = opened
}

// expireTo first lets the disk's clock tick, as a file that has only just changed is not cached.
func (f *fixture) expireTo(snapshots int, options ...string) (*cleanup.ExpireResult, error) {
	time.Sleep(30 * time.Millisecond)
	return f.expire(toOne(append([]string{"retain-last", strconv.Itoa(snapshots)}, options...)...))
}

func (f *fixture) callsOf(work func()) []storetest.Call {
	before := len(f.faults.Calls())
	work()
	return f.faults.Calls()[before:]
}

func inState(t *testing.T, dir string) *sql.DB {
	db := must(sql.Open("sqlite", filepath.Join(dir, "state.db")))
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func TestTheRequestsOfAnExpiryFollowWhatExpires(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		dir := t.TempDir()
		// costAt expires 3 snapshots of a history of some length, after an expiry that filled the state.
		costAt := func(length int) int {
			for range length + 1 - f.snapshotCount() {
				f.add("a", 1, tiny)
			}
			f.useState(dir)
			must(f.expireTo(length))
			for range 3 {
				f.add("a", 1, tiny)
			}
			f.useState(dir)
			return len(f.callsOf(func() {
				if expired := must(f.expireTo(length)).SnapshotsExpired; expired != 3 {
					t.Fatalf("%d snapshots expired; want 3", expired)
				}
			}))
		}
		// The longer history also has metadata files that have left Iceberg's log.
		short, long := costAt(10), costAt(110)
		if long > short+10 {
			t.Errorf("expiring 3 snapshots took %d requests among 10, and %d among 110; want about the same", short, long)
		}
		t.Logf("%d requests among 10 snapshots, and %d among 110", short, long)

		f.executor.State = nil
		for name, request := range map[string]job.Request{
			"by count": toOne("retain-last", "110"), "by age": toOne("older-than", "1h"), "by default": {},
		} {
			calls := f.callsOf(func() {
				if result := must(f.expire(request)); result.Changed() || result.Purged.NextDue == nil {
					t.Errorf("%s: got %+v; want no change, and the time of the next purge", name, result)
				}
			})
			// Opening the table takes one more.
			if len(calls) > 8 {
				t.Errorf("%s: with nothing to expire, got the %d requests %v; want at most 8", name, len(calls), calls)
			}
		}

		must(f.expireTo(2))
		f.useState(dir)
		f.add("a", 1, tiny)
		must(f.expireTo(2))
		rows := must(inState(t, dir).Query("SELECT location FROM facts"))
		defer rows.Close()
		for rows.Next() {
			var location string
			f.ok(rows.Scan(&location))
			f.expectPresent(true, location)
		}
	})
}

func TestAScheduledExpiryDoesNotReadTheRecordOfEachEarlierRun(t *testing.T) {
	f, request := newFixture(t, "paimon"), toOne()
	request.Policy = &job.PluginRef{}
	f.useState(t.TempDir())
	f.add("a", 1, tiny)
	for run := range 5 {
		f.add("a", 1, tiny)
		time.Sleep(30 * time.Millisecond)
		records := slices.DeleteFunc(f.callsOf(func() { must(f.expire(request)) }), func(call storetest.Call) bool {
			return call.Op != storetest.Read || !strings.HasPrefix(call.Location, f.trashDir())
		})
		if len(records) != min(run, 1) {
			t.Errorf("run %d read %v; want only the record of the run before", run+1, records)
		}
	}
	must(f.restoreRun(&f.trashRuns()[0].ID))
	time.Sleep(30 * time.Millisecond)
	if result := must(f.expire(request)); !strings.Contains(result.Idle(), "was restored") {
		t.Errorf("after a restore, got %+v; want the expiry to wait", result)
	}
}

// play makes some random commits. Some of Paimon's are rolled back, so that their ids come again.
func (f *fixture) play(dice *rand.Rand, commits int) {
	for range commits {
		f.add(string(rune('a'+dice.IntN(2))), 1+dice.IntN(2), tiny)
		if dice.IntN(3) == 0 {
			f.compact(f.request("min-input-files", "2"))
		}
	}
	snapshots := must(f.table().Snapshots(f.t.Context(), "", time.Time{}))
	if f.target.Table.Format() == "paimon" && dice.IntN(2) == 0 {
		id := snapshots[dice.IntN(len(snapshots))].ID
		tag := must(os.ReadFile(filepath.Join(f.dir, "snapshot", fmt.Sprint("snapshot-", id))))
		f.ok(f.faults.Write(f.t.Context(), filepath.Join(f.dir, "tag", "tag-moving"), tag))
	}
}

// wouldRemove lists what a dry run finds with the state in a folder, or with none.
func (f *fixture) wouldRemove(stateDir string, retained int) (paths []string) {
	f.executor.State = nil
	if stateDir != "" {
		f.useState(stateDir)
	}
	request := toOne("retain-last", strconv.Itoa(retained))
	request.Flags = dryRun()
	time.Sleep(30 * time.Millisecond)
	for _, file := range must(f.expire(request)).Files {
		paths = append(paths, file.Path)
	}
	return slices.Sorted(slices.Values(paths))
}

func copyOf(t *testing.T, dir string) string {
	copied := t.TempDir()
	must(0, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func TestExpiryRemovesTheSameFilesWhateverTheState(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		dice := rand.New(rand.NewPCG(16, 1))
		// Another table has had this folder, and snapshots with the same ids.
		foreign, present := t.TempDir(), t.TempDir()
		f.play(dice, 5)
		f.wouldRemove(foreign, 1)
		f.ok(os.RemoveAll(f.dir))
		f = newFixtureAt(t, f.target.Table.Format(), f.dir)

		f.play(dice, 2)
		f.wouldRemove(present, 1)
		stale := copyOf(t, present)
		for round := range 5 {
			f.play(dice, 3)
			retained := 1 + dice.IntN(3)
			want := f.wouldRemove("", retained)
			f.wouldRemove(present, retained)
			damaged := copyOf(t, present)
			must(inState(t, damaged).Exec("UPDATE facts SET packed = (SELECT min(packed) FROM facts)"))
			states := []string{present, t.TempDir(), copyOf(t, stale), copyOf(t, foreign), damaged}
			names := []string{"present", "lost", "stale", "foreign", "damaged"}
			for i, dir := range states {
				if got := f.wouldRemove(copyOf(t, dir), retained); !slices.Equal(got, want) {
					t.Fatalf("round %d, with the state %s: would remove %q; want %q", round, names[i], got, want)
				}
			}

			f.useState(states[round])
			before := f.tableFiles()
			must(f.expireTo(retained))
			after := f.tableFiles()
			gone := slices.DeleteFunc(before, func(path string) bool { return slices.Contains(after, path) })
			if slices.Sort(gone); len(gone) == 0 || !slices.Equal(gone, want) {
				t.Fatalf("round %d, with the state %s: removed %q; want %q", round, names[round], gone, want)
			}
			f.expectWhole()
			must(cleanup.Check(t.Context(), f.run(), cleanup.CheckOptions{}))
		}
	})
}

func TestASnapshotThatTakesARolledBackIDIsNotMistakenForTheCachedOne(t *testing.T) {
	f, dir := newFixture(t, "paimon"), t.TempDir()
	f.add("a", 2, tiny)
	f.compact(f.request("min-input-files", "2"))
	f.wouldRemove(dir, 1)

	// The new snapshot 2 has the files that the old one replaced, and the old one's size and time.
	second := filepath.Join(f.dir, "snapshot", "snapshot-2")
	old := must(os.Stat(second))
	f.ok(os.Remove(second))
	f.add("a", 1, tiny)
	content := must(os.ReadFile(second))
	padded := append(content, strings.Repeat(" ", int(old.Size())-len(content))...)
	f.ok(errors.Join(os.WriteFile(second, padded, 0o666), os.Chtimes(second, time.Time{}, old.ModTime())))

	f.useState(dir)
	if expired := must(f.expireTo(1, "trash", "false")).SnapshotsExpired; expired != 1 {
		t.Errorf("%d snapshots expired; want 1", expired)
	}
	f.expectWhole()
}

func TestAListThatIsDamagedAfterItWasCachedStopsTheCleanup(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"cut":     func(path string) error { return os.Truncate(path, must(os.Stat(path)).Size()-20) },
		"missing": os.Remove,
		"overwritten in place": func(path string) error {
			was := must(os.Stat(path))
			return errors.Join(os.WriteFile(path, make([]byte, was.Size()), 0o666), os.Chtimes(path, time.Time{}, was.ModTime()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachFormat(t, func(t *testing.T, f *fixture) {
				f.churn()
				before := f.filesOnDisk()
				f.add("b", 1, tiny)
				lists := slices.DeleteFunc(f.newFiles(before), func(path string) bool {
					return !strings.Contains(path, "/manifest-list-") && !strings.Contains(path, "/snap-")
				})
				f.plant(filepath.Join(f.dataDir(), "stray.parquet"))
				f.wouldRemove(t.TempDir(), 1)
				f.ok(damage(lists[0]))
				before = f.filesOnDisk()

				_, err := f.expireTo(1)
				f.failsWith(err, fault.Failed, filepath.Base(lists[0]))
				_, err = f.sweepOrphans()
				f.failsWith(err, fault.Failed, filepath.Base(lists[0]))
				if after := f.filesOnDisk(); !slices.Equal(after, before) {
					t.Errorf("the files are %q; want %q", after, before)
				}
			})
		})
	}
}

// countingNeighbours is a catalog with no other table.
type countingNeighbours struct{ searches int }

func (*countingNeighbours) InCatalog() bool { return true }

func (n *countingNeighbours) Find(context.Context, func(table.Footprint) bool) ([]table.Neighbour, error) {
	n.searches++
	return nil, nil
}

func TestOtherTablesAreSearchedOnlyBeforeADeletion(t *testing.T) {
	f, neighbours := newFixture(t, "iceberg"), &countingNeighbours{}
	f.target.Neighbours = neighbours
	f.churn()
	f.backdate(f.filesOnDisk()...)
	expect := func(after string, want int) {
		t.Helper()
		if neighbours.searches != want {
			t.Errorf("after %s, got %d searches; want %d", after, neighbours.searches, want)
		}
	}
	must(f.expireTo(5))
	must(f.sweepOrphans())
	expect("jobs with nothing to delete", 0)
	f.plant(filepath.Join(f.dataDir(), "stray.parquet"))
	must(f.sweepOrphans())
	expect("an orphan", 1)
	must(f.expireTo(1))
	expect("an expiry", 2)
}

func TestACleanupWithNothingToDoSaysWhy(t *testing.T) {
	eachFormat(t, func(t *testing.T, f *fixture) {
		expect := func(result interface{ Idle() string }, want string) {
			t.Helper()
			if got := result.Idle(); !strings.Contains(got, want) || (got == "") != (want == "") {
				t.Errorf("got the reason %q; want %q in it", got, want)
			}
		}
		f.add("a", 1, tiny)
		expect(must(f.expireTo(1)), "no snapshot but its newest")
		f.churn()
		expect(must(f.expireTo(3)), "no more than the 3 snapshots that it must retain")
		byAge := must(f.expireTo(1, "older-than", "2h"))
		expect(byAge, "2 hours")
		var printed page.Page
		byAge.Describe(&printed)
		if want := "t: nothing to expire: " + byAge.Idle() + "\n"; printed.String() != want {
			t.Errorf("it prints %q; want %q", printed.String(), want)
		}
		expect(must(f.expire(job.Request{Schedule: job.Schedule{Policy: &job.PluginRef{}}})), "states a retention")
		expect(must(f.sweepOrphans()), "no file is older than 3 days")
		f.backdate(f.filesOnDisk()...)
		expect(must(f.sweepOrphans()), "refers to every file")

		if f.target.Table.Format() == "paimon" {
			expect(must(perform[*cleanup.TagsResult](f, cleanup.TagsJob, job.Request{})), "tag.automatic-creation")
			expect(must(perform[*cleanup.PartitionExpiryResult](f, cleanup.ExpirePartitionsJob, job.Request{})), "partition.expiration-time")
			consumer := filepath.Join(f.dir, "consumer", "consumer-slow")
			f.ok(f.faults.Write(t.Context(), consumer, []byte(`{"nextSnapshot": 1}`)))
			expect(must(f.expireTo(1)), `the consumer "slow"`)
			f.ok(os.Remove(consumer))
		}
		expect(must(f.expireTo(1)), "")
	})
}
