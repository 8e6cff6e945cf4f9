package iceberg

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// rowDelta is a writer's commit that adds one vector in the place of others, with a true summary.
type rowDelta struct {
	added    manifest.DataFile
	replaced []*scan.DeleteFile
}

func (op rowDelta) Summary() commit.Summary {
	summary := commit.Summary{Operation: "delete"}
	summary.AddDelete(&scan.DeleteFile{Partition: op.added.Partition, IsVector: true})
	for _, d := range op.replaced {
		summary.RemoveDelete(d)
	}
	return summary
}

func (op rowDelta) Apply(ctx context.Context, a *commit.Attempt) ([]*manifest.File, error) {
	entries := commit.EntrySet{}
	for _, d := range op.replaced {
		entries.Add(d.EntryPosition)
	}
	remaining := must(new(commit.EntryRemover).Apply(ctx, a, entries))
	added, err := a.AddFiles(ctx, []manifest.DataFile{op.added}, manifest.InheritSequence)
	return append(added, remaining...), err
}

// dated is a table of version 3. Each file of partition a goes by its first id.
type dated struct {
	*fixture
	saved []byte
}

// newDated has the files 1, 3, 100 and 200. The last two have 50 rows.
func newDated(t *testing.T) *dated {
	f := &dated{fixture: newFixture(t, map[string]string{"format-version": "3"})}
	for _, first := range []int64{100, 200} {
		var rows [][]schema.Value
		for id := range int64(50) {
			rows = append(rows, []schema.Value{first + id, "a"})
		}
		f.check(f.appender.Append(f.Context(), [][][]schema.Value{rows}))
	}
	return f
}

func (f *dated) headTime() time.Time {
	defer time.Sleep(2 * time.Millisecond) // so that no two commits have one time
	return f.metadata().Head("main").Describe().Time
}

// deleteRow replaces a file's vector by one with a further row, and returns the time of the commit.
func (f *dated) deleteRow(first int64) time.Time {
	f.headTime()
	s := f.plainScan(scanAll)
	files := s.Units()[0].Files
	file := files[slices.IndexFunc(files, func(file *table.File) bool { return file.Stats[1].Lower == first })]
	positions := roaring64.New()
	positions.AddRange(0, uint64(file.DeletedRows+1))
	vectors := []meta.DeletionVector{{DataFile: file.Location, Positions: positions}}
	data := must(meta.EncodeVectors(vectors))
	op := rowDelta{added: manifest.DataFile{
		Content: manifest.PositionDeletes, Partition: file.Partition, Rows: file.DeletedRows + 1, Referenced: file.Location,
		Location: filepath.Join(f.dir, "data", uuid.NewString()+".puffin"), Size: int64(len(data)),
		Vector: manifest.Blob{Offset: vectors[0].Offset, Size: vectors[0].Size},
	}}
	op.replaced, _ = s.Deletes.ScopedTo(file)
	f.check(f.plain.Write(f.Context(), op.added.Location, data))
	must(f.plainTable().committer.Commit(f.Context(), s.Reader, s.Metadata, s.Branch, op))
	return f.headTime()
}

func (f *dated) deleteKeysAt(ids ...int64) time.Time {
	f.headTime()
	f.deleteKeys(ids...)
	return f.headTime()
}

// expire leaves only the head, in a new version of the metadata. Unless the log is kept, nothing tells of the others.
func (f *dated) expire(keepsLog bool) {
	f.append("b")
	f.headTime()
	f.edit(func(d object) {
		snapshots := d["snapshots"].([]any)
		d["snapshots"] = snapshots[len(snapshots)-1:]
		if !keepsLog {
			delete(d, "metadata-log")
		}
	})
}

// look advances the saved tally, as the daemon does, and returns its oldest date.
func (f *dated) look() time.Time {
	tally := must(f.handle.Tally(f.Context(), "", f.saved))
	f.saved = tally.Saved
	return tally.Total().OldestDelete
}

// dates returns those of the files that have any.
func (f *dated) dates(saved []byte) map[int64]table.DeleteDate {
	s := must(f.handle.Scan(f.Context(), scanAll))
	dates := map[int64]table.DeleteDate{}
	for file, date := range must(s.(table.DeleteDater).DateDeletes(f.Context(), saved)) {
		first, _ := file.Stats[1].Lower.(int64) // zero for a file without bounds
		dates[first] = date
	}
	return dates
}

func (f *dated) expectHeld(saved []byte, want map[int64]time.Time) {
	f.Helper()
	got := map[int64]time.Time{}
	for first, date := range f.dates(saved) {
		if !date.Held.IsZero() {
			got[first] = date.Held
		}
	}
	if fmt.Sprint(got) != fmt.Sprint(want) {
		f.Fatalf("the dates are\n%v, want\n%v", got, want)
	}
}

// settle compacts all the deletes of partition a on a worker, which has no state.
func (f *dated) settle() prepared {
	s := must(f.handle.Scan(f.Context(), table.ScanOptions{}))
	must(s.(table.DeleteDater).DateDeletes(f.Context(), f.saved))
	c, unit := must(s.Compaction(f.Context())), &s.Units()[0]
	group := table.Group{Unit: unit, Files: unit.Files, DeletesOnly: true}
	var task table.Task
	f.check(json.Unmarshal(must(json.Marshal(must(c.Task(group)))), &task))
	worker, part, err := must(f.handle.OpenTasks(f.Context(), "main", task.Baseline.SnapshotID))(f.Context(), task)
	f.check(err)
	engine := rewrite.Engine{Store: f.plain, Budget: budget.New(256 << 20)}
	outputs := must(engine.Run(f.Context(), must(worker.EngineTask(f.Context(), part)), nil))
	return prepared{c, []table.Rewritten{{Group: group, Outputs: outputs}}}
}

func TestAMergedVectorKeepsTheDateOfItsFirstRow(t *testing.T) {
	f := newDated(t)
	want := map[int64]time.Time{100: f.deleteRow(100)}
	f.deleteRow(100)
	want[200] = f.deleteRow(200)
	f.deleteRow(100)
	f.deleteRow(200)
	f.expectHeld(nil, want)
	if oldest := f.look(); !oldest.Equal(want[100]) {
		t.Errorf("the tally says %v, want %v", oldest, want[100])
	}

	f.deleteRow(200)
	f.expire(false)
	f.expectHeld(f.saved, want)
	f.expectHeld(nil, map[int64]time.Time{100: table.LongAgo, 200: table.LongAgo})
	f.expectHeld([]byte("not a tally"), map[int64]time.Time{100: table.LongAgo, 200: table.LongAgo})
}

func TestTheMetadataLogDatesTheDeletesOfExpiredSnapshots(t *testing.T) {
	f := newDated(t)
	first := f.deleteRow(100)
	f.expire(true)
	original := f.deleteRow(200)
	f.deleteRow(100)
	f.expire(true)
	f.expectHeld(nil, map[int64]time.Time{100: first, 200: original})
}

func TestAWriterWithWrongSummariesCannotMakeADeleteYounger(t *testing.T) {
	f := newDated(t)
	first := f.deleteRow(100)
	f.deleteRow(100)
	f.edit(func(d object) {
		for _, snapshot := range d["snapshots"].([]any) {
			snapshot.(object)["summary"] = object{"operation": "overwrite", "total-delete-files": "0"}
		}
	})
	f.expectHeld(nil, map[int64]time.Time{100: first})
}

func TestADamagedOldManifestListCostsOnlyPrecision(t *testing.T) {
	f := newDated(t)
	first := f.deleteRow(100)
	f.deleteRow(200)
	list := f.metadata().Head("main").ManifestList
	f.deleteRow(200)
	f.check(os.WriteFile(list, []byte("damaged"), 0o600))
	f.expectHeld(nil, map[int64]time.Time{100: first, 200: first})
}

func TestCompactedDeletesAreDatedByTheKeysThatMatched(t *testing.T) {
	f := newDated(t)
	want := map[int64]time.Time{100: f.deleteKeysAt(101, 999)}
	want[200] = f.deleteKeysAt(102, 201)
	f.deleteKeysAt(101, 201)
	if date := f.dates(nil)[200]; !date.Shared.Equal(want[100]) || !date.Held.IsZero() {
		t.Errorf("before the compaction the date is %+v, want it shared since %v", date, want[100])
	}
	p := f.settle()
	f.deleteRow(200) // Its vector is united with the new one.
	f.check(f.commit(p))
	f.expectHeld(nil, want)

	f.expire(false)
	f.expectHeld(nil, want)
}

func TestCompactedDeletesOfUnknownAgeStaySo(t *testing.T) {
	f := newDated(t)
	f.deleteKeysAt(101)
	f.expire(false)
	f.check(f.commit(f.settle()))
	f.expectHeld(nil, map[int64]time.Time{100: table.LongAgo})
}

func TestACarriedDeleteHasItsOwnDateAndNotThatOfTheRowsThatWereErased(t *testing.T) {
	f := newDated(t)
	f.deleteRow(100)
	f.look()
	p := f.prepare()
	arrived := f.deleteRow(100)
	f.check(f.commit(p))
	if oldest := f.look(); !oldest.Equal(arrived) {
		t.Errorf("the date is %v, want %v", oldest, arrived)
	}
	f.expire(false)
	f.expectHeld(nil, map[int64]time.Time{1: arrived})
}

func TestARollbackBringsTheOldDateBack(t *testing.T) {
	f := newDated(t)
	first := f.deleteRow(100)
	f.look()
	f.expire(false)
	before := f.metadata().Head("main").ID
	f.check(f.commit(f.prepare()))
	if oldest := f.look(); !oldest.IsZero() {
		t.Fatalf("a rewritten table has a delete of %v", oldest)
	}
	f.edit(func(d object) { d["current-snapshot-id"], d["refs"] = before, nil })
	f.deleteRow(100)
	f.expectHeld(f.saved, map[int64]time.Time{100: first})
}

func TestARollbackToAnUnseenEqualityDeleteDoesNotTakeTheDateOfALaterOne(t *testing.T) {
	for _, isSeen := range []bool{false, true} {
		f := newDated(t)
		first := f.deleteKeysAt(101)
		if isSeen {
			f.look()
		}
		f.expire(false)
		tagged := f.metadata().Head("main").ID
		f.check(f.commit(f.prepare()))
		f.deleteKeysAt(201)
		f.look()
		f.edit(func(d object) {
			d["current-snapshot-id"], d["refs"] = tagged, nil
			delete(d, "metadata-log")
		})
		if date := f.dates(f.saved)[100].Shared; date.IsZero() || date.After(first) || isSeen && !date.Equal(first) {
			t.Errorf("seen=%t: the date is %v, and the truth is %v", isSeen, date, first)
		}
	}
}

func TestARestoredEqualityDeleteKeepsItsDate(t *testing.T) {
	f := newDated(t)
	rival := f.beginRival(100)
	first := f.deleteKeysAt(101)
	f.check(f.commit(f.settle()))
	f.deleteKeysAt(102)
	rival.commit()
	must(f.repair())
	if date := f.dates(nil)[0]; !date.Shared.Equal(first) {
		t.Errorf("the date is %+v, want it shared since %v", date, first)
	}
}

func TestDatingCostsWhatWasCommitted(t *testing.T) {
	f := newDated(t)
	reads := func(do func()) (locations []string) {
		before := len(f.faulty.Calls())
		do()
		for _, call := range f.faulty.Calls()[before:] {
			if strings.HasSuffix(call.Location, ".avro") {
				locations = append(locations, call.Location)
			}
		}
		return locations
	}
	if read := reads(func() { f.look() }); len(read) != 1+len(f.scan().List.Files) {
		t.Errorf("a table without deletes cost more than its manifests and their list: %q", read)
	}
	for range 10 {
		f.deleteRow(100)
	}
	f.look()
	f.deleteRow(100)
	if read := reads(func() { f.look() }); len(read) != 2 {
		t.Errorf("one merged vector cost more than its manifest and the list: %q", read)
	}
}

func TestNoDateIsLaterThanTheTruth(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			f, dice := newDated(t), rand.New(rand.NewPCG(seed, 0))
			truth, isExact := map[int64]time.Time{}, true
			var steps []int
			for step := range int64(14) {
				first := 100 + 100*dice.Int64N(2)
				steps = append(steps, dice.IntN(8))
				switch steps[step] {
				case 0, 1:
					truth[first] = table.Earlier(truth[first], f.deleteRow(first))
				case 2, 3:
					truth[first] = table.Earlier(truth[first], f.deleteKeysAt(first+49-step))
				case 4:
					if p := f.settle(); len(p.rewritten[0].Outputs) > 0 {
						f.check(f.commit(p))
					}
				case 5:
					f.expire(dice.IntN(2) == 0)
					isExact = false
				case 6:
					f.look()
				case 7:
					f.saved = nil
				}
				dates := f.dates(f.saved)
				for first, want := range truth {
					held, oldest := dates[first].Held, dates[first].Oldest()
					if oldest.IsZero() || oldest.After(want) || isExact && !held.IsZero() && held.Before(want) {
						t.Fatalf("after the steps %v, file %d has %+v, and the truth is %v", steps, first, dates[first], want)
					}
				}
			}
		})
	}
}
