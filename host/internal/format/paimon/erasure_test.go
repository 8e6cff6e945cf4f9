package paimon

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/scan/erasure"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

var none time.Time

func TestAVectorKeepsTheDateOfItsFirstDelete(t *testing.T) {
	f := newVectorFixture(t, 3)
	d := &dater{fixture: f}
	d.want(none)
	first := f.at(func() { f.deleteRows(map[int][]uint64{0: {0}}) })
	f.commitAsOverwrite(map[string]any{})
	second := f.at(func() { f.deleteRows(map[int][]uint64{0: {1}, 1: {0}}) })
	f.append(9)
	d.wantWithOrWithoutState(first)

	f.expireAllButHead()
	d.want(first)
	(&dater{fixture: f}).wantGuess(first)

	if rewritten := d.erase(first); rewritten != 1 {
		t.Errorf("%d files were rewritten, want only the one with the older delete", rewritten)
	}
	d.want(second)
	d.erase(second)
	d.wantWithOrWithoutState(none)
}

func TestADeleteThatExpiredUnseenIsNoOlderThanTheLastTally(t *testing.T) {
	f := newVectorFixture(t, 2)
	d := &dater{fixture: f}
	seen := f.at(func() { f.append(8) })
	d.want(none)
	f.at(func() { f.deleteRows(map[int][]uint64{0: {0}}) })
	f.append(9)
	f.expireAllButHead()
	d.want(seen)
}

func TestARollbackBringsADeleteBackWithItsDate(t *testing.T) {
	for name, rollBack := range map[string]func(f *fixture, id int64, indexManifest string, replaced []manifest.Entry){
		"in place": func(f *fixture, id int64, _ string, _ []manifest.Entry) { f.rollBackTo(id) },
		"and expire what would show it": func(f *fixture, id int64, _ string, _ []manifest.Entry) {
			f.rollBackTo(id)
			f.append(7, 8, 9)
			f.expireAllButHead()
		},
		"as the latest snapshot": func(f *fixture, _ int64, indexManifest string, replaced []manifest.Entry) {
			input, output := replaced[0], replaced[1]
			input.Kind = manifest.Add
			f.commitRestoration([]manifest.Entry{output}, asDelete(output), input)
			f.commitAsOverwrite(map[string]any{"indexManifest": indexManifest})
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newVectorFixture(t, 1)
			d := &dater{fixture: f}
			deleted := f.at(func() { f.deleteRows(map[int][]uint64{0: {0}}) })
			before := f.head()
			d.want(deleted)
			f.at(func() { d.erase(deleted) })
			d.want(none)
			unaware := &dater{fixture: f}
			unaware.want(none)
			rollBack(f, before.ID, before.IndexManifest, f.allEntries()[1:])
			d.want(deleted)
			if name == "as the latest snapshot" {
				unaware.want(deleted)
			}
		})
	}
}

func TestAVectorOfAFileThatHasGoneIsNoDelete(t *testing.T) {
	f := newVectorFixture(t, 2)
	d := &dater{fixture: f}
	f.deleteRows(map[int][]uint64{0: {0}})
	d.oldest()
	f.commitEntries(asDelete(f.allEntries()[0]))
	if len(f.indexFiles()) == 0 {
		t.Fatal("the vector has gone too")
	}
	d.wantWithOrWithoutState(none)
}

func TestDatingCostsNoRequestOfItsOwnWhileNoVectorIsNew(t *testing.T) {
	requests := func(f *fixture) int {
		saved := must(f.table.Tally(t.Context(), "", nil)).Saved
		f.append(7, 8, 9)
		f.reopen()
		must(f.table.Tally(t.Context(), "", saved))
		return len(f.faults.Calls())
	}
	withDeletes := newVectorFixture(t, 20)
	withDeletes.deleteRows(map[int][]uint64{0: {0}})
	if got, want := requests(withDeletes), requests(newFixture(t, nil, 1, 2)); got != want {
		t.Errorf("%d requests, and %d for a table that cannot have deletes", got, want)
	}
}

func TestAFailedReadOfTheHistoryIsNoGuess(t *testing.T) {
	f := newVectorFixture(t, 2)
	f.deleteRows(map[int][]uint64{0: {0}})
	f.faults.FailAt(storetest.Every, storetest.Read, "snapshot-1")
	if _, err := f.table.Tally(t.Context(), "", nil); err == nil {
		t.Error("the tally succeeded")
	}
}

func TestUnderDataEvolutionADeleteKeepsItsDateAndCannotBeErased(t *testing.T) {
	f := newEvolvingFixture(t)
	d := &dater{fixture: f}
	f.writeRange(0, 0, 1)
	f.writeRange(2, 2, 3)
	d.want(none)
	deleted := f.at(func() { f.deleteRows(map[int][]uint64{1: {0}}) })
	must(f.rewriteSpans(roomySizes, [2]int{0, 2}).commit())
	d.wantWithOrWithoutState(deleted)
	if _, prepared := d.prepareErasure(deleted); prepared.SkipReason == nil || prepared.SkipReason.Code != "row_ids" {
		t.Errorf("got %+v, want the skip row_ids", prepared)
	}
	f.expireAllButHead()
	(&dater{fixture: f}).wantGuess(deleted)
}

func TestUnderDataEvolutionOnlyAColumnThatIsWrittenAgainHasOldValues(t *testing.T) {
	f := newEvolvingFixture(t)
	d := &dater{fixture: f}
	f.writeRange(0, 0, 1)
	f.writeRange(2, 2, 3)
	d.want(none)
	filled := f.rangeEntry(0, 0, 1)
	filled.File.WriteColumns = &[]string{"part"}
	f.commitEntries(filled)
	d.wantWithOrWithoutState(none)

	updated := f.at(func() { f.writeRange(2, 20, 30) })
	f.writeRange(4, 4)
	d.wantWithOrWithoutState(updated)
	if rewritten := d.erase(updated); rewritten != 2 {
		t.Errorf("%d files were rewritten, want the 2 of the updated range", rewritten)
	}
	d.wantWithOrWithoutState(none)
	if ids := must(f.visibleIDs()); !slices.Equal(ids, []int64{0, 1, 20, 30, 4}) {
		t.Errorf("a reader sees %v", ids)
	}
}

func TestAReplacedBlobIsDatedAndCannotBeErased(t *testing.T) {
	f := newBlobFixture(t)
	d := &dater{fixture: f}
	d.want(none)
	f.commitEntries(f.blobEntry("a", 0, 2), f.blobEntry("b", 0, 2))
	d.wantWithOrWithoutState(none)
	newer := f.blobEntry("a", 0, 2)
	newer.File.Name = "newer.blob"
	updated := f.at(func() { f.commitEntries(newer) })
	d.wantWithOrWithoutState(updated)
	_, prepared := d.prepareErasure(updated)
	if prepared.SkipReason == nil || prepared.SkipReason.Code != "dedicated_files" {
		t.Errorf("got %+v, want the skip dedicated_files", prepared)
	}
}

func TestAVectorThatWentAndCameBackBetweenTwoLooksKeepsItsDate(t *testing.T) {
	for _, kind := range []string{"APPEND", "COMPACT"} {
		t.Run("before "+kind, func(t *testing.T) {
			f := newVectorFixture(t, 1)
			d := &dater{fixture: f}
			deleted := f.at(func() { f.deleteRows(map[int][]uint64{0: {0}}) })
			before := f.head()
			d.want(deleted)
			f.at(func() { d.erase(deleted) })
			input, output := f.allEntries()[1], f.allEntries()[2]
			input.Kind = manifest.Add
			f.commitRestoration([]manifest.Entry{output}, asDelete(output), input)
			f.commitAsOverwrite(map[string]any{"indexManifest": before.IndexManifest})
			f.append(9)
			name := fmt.Sprint("snapshot/snapshot-", f.head().ID)
			f.editJSON(name, name, map[string]any{"commitKind": kind})
			d.want(deleted)
		})
	}
}

func TestASlowWritersVectorForAForgottenFileIsNoDelete(t *testing.T) {
	f := newVectorFixture(t, 2)
	slow := &deletion{scan: f.rival().scan(), rows: map[int][]uint64{0: {0}}}
	f.commitEntries(asDelete(f.allEntries()[0]))
	options := map[string]string{"deletion-vectors.enabled": "true", "bucket": "1", "bucket-key": "id"}
	f.editJSON("schema/schema-0", "schema/schema-0", map[string]any{"options": options})
	d := &dater{fixture: f}
	d.want(none)
	must(commit.Run(t.Context(), f.main(), slow, table.Origin{}))
	d.want(none)
	d.want(f.at(func() { f.deleteRows(map[int][]uint64{0: {0}}) }))
}

func TestADeniedHistoryIsALostOne(t *testing.T) {
	for _, denied := range []string{"snapshot", "manifest list"} {
		f := newVectorFixture(t, 2)
		name := map[string]string{"snapshot": "snapshot-2", "manifest list": f.head().DeltaManifestList}[denied]
		deleted := f.at(func() { f.deleteRows(map[int][]uint64{0: {0}}) })
		f.append(9)
		f.reopen()
		f.faults.Before(storetest.Every, storetest.Read, name, func(storetest.Call) error { return store.ErrDenied })
		(&dater{fixture: f}).wantGuess(deleted)
	}
}

// newLongHistory has a delete that only the second walk reaches.
func newLongHistory(t *testing.T) (f *fixture, deleted time.Time) {
	f = newVectorFixture(t, 2)
	deleted = f.at(func() { f.deleteRows(map[int][]uint64{0: {0}}) })
	for range 66 {
		f.append(9)
	}
	f.reopen()
	return f, deleted
}

func TestTheWalkThroughTheHistoryIsBounded(t *testing.T) {
	f, deleted := newLongHistory(t)
	isOld := func(call storetest.Call) bool { return strings.HasSuffix(call.Location, "snapshot-3") }
	if bound := (&dater{fixture: f}).bound(); bound.IsZero() || bound.After(deleted) {
		t.Errorf("without a deadline, the delete of %v is dated %v", deleted, bound)
	}
	if slices.ContainsFunc(f.faults.Calls(), isOld) {
		t.Error("without a deadline, an old snapshot was read")
	}
	(&dater{fixture: f}).want(deleted)

	defer func(before time.Duration) { erasure.LongestWalk = before }(erasure.LongestWalk)
	erasure.LongestWalk = 50 * time.Millisecond
	f.reopen()
	f.faults.Before(storetest.Every, storetest.Read, "snapshot-3", func(call storetest.Call) error {
		if !isOld(call) {
			return nil
		}
		time.Sleep(4 * erasure.LongestWalk)
		return context.Canceled
	})
	(&dater{fixture: f}).wantGuess(deleted)
}
