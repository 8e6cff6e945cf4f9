package paimon

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet/file"

	"maintd/host/internal/format/paimon/manifest"
)

// newSettledFixture has some keys at the top level.
func newSettledFixture(t *testing.T, options map[string]string, ids ...int64) (keyedFixture, *dater) {
	f := newKeyedFixture(t, options)
	f.put(0, 0, ids...)
	f.mergeNewest(1)
	d := &dater{fixture: f.fixture}
	d.want(none)
	return f, d
}

func TestWhichWritesDeleteRows(t *testing.T) {
	for name, c := range map[string]struct {
		options map[string]string
		ids     []int64
		deletes bool
	}{
		"a new key":                    {nil, []int64{9}, false},
		"an update":                    {nil, []int64{2}, true},
		"a retraction of no row":       {nil, []int64{-9}, true},
		"a partial update":             {map[string]string{"merge-engine": "partial-update"}, []int64{2}, true},
		"a duplicate under first-row":  {map[string]string{"merge-engine": "first-row"}, []int64{2}, false},
		"an ignored retraction":        {map[string]string{"ignore-delete": "true"}, []int64{-9}, false},
		"an update, ignoring deletes":  {map[string]string{"ignore-delete": "true"}, []int64{2}, true},
		"an update with a look-up":     {map[string]string{"force-lookup": "true"}, []int64{2}, true},
		"a retraction under a vector":  {map[string]string{"deletion-vectors.enabled": "true"}, []int64{-2}, true},
		"a new key, which masks none":  {map[string]string{"deletion-vectors.enabled": "true"}, []int64{9}, false},
		"an update that masks its row": {map[string]string{"deletion-vectors.enabled": "true"}, []int64{2}, true},
	} {
		t.Run(name, func(t *testing.T) {
			f, d := newSettledFixture(t, c.options, 1, 2, 3)
			written := f.at(func() { f.put(0, 1, c.ids...) })
			if !c.deletes {
				d.wantWithOrWithoutState(none)
				return
			}
			d.wantWithOrWithoutState(written)
			f.put(0, 2, 20)
			f.mergeNewest(2)
			d.wantWithOrWithoutState(written)
			f.expireAllButHead()
			d.want(written)
			(&dater{fixture: f.fixture}).wantGuess(written)
			d.erase(written)
			d.wantWithOrWithoutState(none)
		})
	}
}

func TestAMergeHandsOnOnlyTheDatesOfDeletesThatItDidNotApply(t *testing.T) {
	f, d := newSettledFixture(t, nil, 5, 6)
	f.put(0, 1, 1)
	applied := f.at(func() { f.put(0, 2, 1) })
	f.put(0, 3, 9)
	d.want(applied)
	f.mergeNewest(3)
	d.wantWithOrWithoutState(none) // although the output's keys lie around those of the top level

	updated := f.at(func() { f.put(0, 4, 5) })
	f.mergeNewest(2)
	d.wantWithOrWithoutState(updated)
}

func TestErasingABucketRewritesOnlyFilesThatCanHoldDeletedRows(t *testing.T) {
	f, d := newSettledFixture(t, nil, 1, 2)
	f.put(5, 0, 11, 12)
	f.put(0, 1, 21)
	deleted := f.at(func() { f.put(0, 2, -2) })
	if rewritten := d.erase(deleted); rewritten != 2 {
		t.Errorf("%d files were rewritten, want the retraction's and the row's", rewritten)
	}
	f.wantKeys(1, 11, 12, 21)
	d.want(none)
}

func TestErasingABucketMergesItsSmallNewFiles(t *testing.T) {
	f, d := newSettledFixture(t, nil, 1, 2)
	for id := range int64(5) {
		f.put(0, 1+id, 10+id)
	}
	d.erase(f.at(func() { f.put(0, 6, -2) }))
	f.wantKeys(1, 10, 11, 12, 13, 14)
	if files := len(f.scan().Units()[0].Files); files != 1 {
		t.Errorf("%d files are left, want 1", files)
	}
}

func TestATallySaysWhenTheNextRecordExpires(t *testing.T) {
	f := newKeyedFixture(t, map[string]string{"record-level.expire-time": "1 h", "record-level.time-field": "id"})
	now := time.Now().Unix()
	next := func() time.Time { return must(f.table.Tally(t.Context(), "", nil)).NextExpiry }
	f.put(5, 0, now, now+5)
	f.put(5, 0, now-60)
	if got, want := next(), time.Unix(now-60+3601, 0); !got.Equal(want) {
		t.Errorf("got %v, want %v", got, want)
	}
	f.put(5, 0, now-7200)
	if got := next(); !got.IsZero() {
		t.Errorf("got %v, although the partition has its date", got)
	}
}

func TestAFileWithUncountedRetractionsIsRewrittenOnce(t *testing.T) {
	f, d := newSettledFixture(t, nil, 1, 2)
	entry := f.allEntries()[len(f.allEntries())-1]
	uncounted := entry
	uncounted.File.Level, uncounted.File.DeleteRows = 4, nil
	written := f.at(func() { f.commitEntries(asDelete(entry), uncounted) })
	d.want(written)
	d.erase(written)
	d.wantWithOrWithoutState(none)
}

func TestAPostponedDeleteKeepsItsDateInItsBucket(t *testing.T) {
	f := newKeyedFixture(t, nil)
	f.editJSON("schema/schema-0", "schema/schema-0", map[string]any{"options": map[string]string{"bucket": "-2"}})
	d := &dater{fixture: f.fixture}
	f.put(0, 0, 1, 2)
	d.want(none)
	before := f.head().ID
	f.put(0, 1, 2)
	assigned := f.allEntries()[len(f.allEntries())-1]
	f.rollBackTo(before)
	postponed := assigned
	postponed.Bucket = -2
	assigned.File.Source, assigned.File.Created = new(manifest.SourceAppend), new(time.Now().Add(100*time.Hour))
	written := f.at(func() { f.commitEntries(postponed) })
	d.want(written)

	f.at(func() { f.commitEntries(asDelete(postponed), assigned) })
	name := fmt.Sprint("snapshot/snapshot-", f.head().ID)
	f.editJSON(name, name, map[string]any{"commitKind": "COMPACT"})
	d.wantWithOrWithoutState(written)
	f.expireAllButHead()
	(&dater{fixture: f.fixture}).wantGuess(written)
}

func TestARecordIsDeletedWhenItExpires(t *testing.T) {
	options := map[string]string{"record-level.expire-time": "1 h", "record-level.time-field": "id"}
	f := newKeyedFixture(t, options)
	d, now := &dater{fixture: f.fixture}, time.Now().Unix()
	f.put(5, 0, now)
	d.want(none)
	f.put(5, 0, now-3*3600, now-60)
	expired := time.Unix(now-2*3600, 0)
	d.wantWithOrWithoutState(expired)
	d.erase(expired)
	d.want(none)
	f.wantKeys(now-60, now)
}

func TestAGuessAllowsForAnyTimeZone(t *testing.T) {
	f, _ := newSettledFixture(t, nil, 1, 2)
	f.editJSON("schema/schema-0", "schema/schema-0", map[string]any{"timeMillis": 1000})
	before := f.head().ID
	f.put(0, 1, 2)
	entry := f.allEntries()[len(f.allEntries())-1]
	f.rollBackTo(before)
	written := time.Now().Add(-48 * time.Hour).Truncate(time.Millisecond)
	entry.File.Created, entry.File.Source = new(written.Add(14*time.Hour).UTC()), new(manifest.SourceAppend)
	f.commitEntries(entry)
	f.put(0, 2, 9)
	f.expireAllButHead()
	(&dater{fixture: f.fixture}).want(written)
}

// keyedWrite is a commit of a random history. Its sequence number is its index.
type keyedWrite struct {
	ids      []int64
	at       time.Time
	snapshot int64
}

// trueOldestDelete reads the records of the live files, and asks the history when each was deleted.
func (f keyedFixture) trueOldestDelete(writes []keyedWrite) (oldest time.Time) {
	first := len(writes)
	for _, unit := range f.scan().Units() {
		for _, live := range unit.Files {
			keys, sequences := readInt64s(live.Location, 0), readInt64s(live.Location, 1)
			for row, key := range keys {
				for i := int(sequences[row]); i < first; i++ {
					isUpdated := i > int(sequences[row]) && slices.Contains(writes[i].ids, key)
					if isUpdated || slices.Contains(writes[i].ids, -key) {
						first = i
					}
				}
			}
		}
	}
	if first < len(writes) {
		oldest = writes[first].at
	}
	return oldest
}

func readInt64s(location string, column int) []int64 {
	reader := must(file.OpenParquetFile(location, false))
	defer reader.Close()
	values := make([]int64, reader.NumRows())
	chunk := must(reader.RowGroup(0).Column(column)).(*file.Int64ColumnChunkReader)
	_, n, err := chunk.ReadBatch(reader.NumRows(), values, make([]int16, len(values)), nil)
	return values[:must(n, err)]
}

func randomIDs(random *rand.Rand) []int64 {
	chosen, least := map[int64]bool{}, 1+random.Int64N(12)
	for range 1 + random.IntN(3) {
		chosen[least+random.Int64N(4)] = true
	}
	ids := slices.Sorted(maps.Keys(chosen))
	if random.IntN(4) == 0 {
		ids[0] = -ids[0]
	}
	return ids
}

func TestNoDateIsLaterThanTheTruthInRandomHistories(t *testing.T) {
	modes := []map[string]string{nil, {"deletion-vectors.enabled": "true"}, {"force-lookup": "true"}}
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			f := newKeyedFixture(t, modes[seed%3])
			d, exact := &dater{fixture: f.fixture}, 0
			withoutDeadline := &dater{fixture: f.fixture}
			var writes []keyedWrite
			for step := range 60 {
				switch action := random.IntN(20); {
				case action < 10 || len(f.scan().Units()) == 0:
					ids := randomIDs(random)
					at := f.at(func() { f.put(0, int64(len(writes)), ids...) })
					writes = append(writes, keyedWrite{ids, at, f.head().ID})
				case action < 14:
					f.mergeNewest(1 + random.IntN(3))
				case action < 16:
					f.expireAllButHead()
				case action == 16:
					d.saved = nil
				case action == 17:
					retained := must(f.main().SnapshotIDs(t.Context()))
					kept := max(2, retained[random.IntN(len(retained))])
					f.rollBackTo(kept)
					writes = slices.DeleteFunc(writes, func(w keyedWrite) bool { return w.snapshot > kept })
				case !d.oldest().IsZero():
					d.erase(d.oldest())
					if got, truth := d.oldest(), f.trueOldestDelete(writes); !got.IsZero() || !truth.IsZero() {
						t.Fatalf("step %d: an erasure left a delete of %v, dated %v", step, truth, got)
					}
				}
				if random.IntN(3) == 0 {
					continue
				}
				got, truth := d.oldest(), f.trueOldestDelete(writes)
				if !truth.IsZero() && (got.IsZero() || got.After(truth)) {
					t.Fatalf("step %d: the oldest delete is dated %v, but is of %v", step, got, truth)
				}
				if bound := withoutDeadline.bound(); !truth.IsZero() && (bound.IsZero() || bound.After(truth)) {
					t.Fatalf("step %d: the bound is %v, but the oldest delete is of %v", step, bound, truth)
				}
				later := (&dater{fixture: f.fixture, saved: withoutDeadline.saved}).oldest()
				if !truth.IsZero() && (later.IsZero() || later.After(truth)) {
					t.Fatalf("step %d: from the bound, the oldest delete is dated %v, but is of %v", step, later, truth)
				}
				if !truth.IsZero() && got.Equal(truth) {
					exact++
				}
			}
			if exact < 10 {
				t.Errorf("only %d dates were exact", exact)
			}
		})
	}
}
