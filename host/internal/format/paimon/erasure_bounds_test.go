package paimon

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/format/paimon/compact"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/table"
)

// bound is a look at a table that has no deadline.
func (d *dater) bound() time.Time {
	tally := must(d.table.Tally(table.WithErasureDeadline(d.Context(), false), "", d.saved))
	d.saved = tally.Saved
	return tally.Total().OldestDelete
}

func (d *dater) wantBound(want time.Time) {
	d.Helper()
	if got := d.bound(); !got.Equal(want) {
		d.Errorf("the bound is %v, want %v", got, want)
	}
}

func TestWithoutADeadlineABucketIsDatedByItsFirstUnmergedWrite(t *testing.T) {
	modes := []map[string]string{nil, {"deletion-vectors.enabled": "true"}, {"force-lookup": "true"}}
	for _, options := range modes {
		t.Run(fmt.Sprint(options), func(t *testing.T) {
			f, d := newSettledFixture(t, options, 1, 2, 3)
			updated := f.at(func() { f.put(0, 1, 2) })
			d.wantBound(updated)
			f.put(0, 2, 20)
			f.at(func() { f.mergeNewest(2) })
			d.wantBound(updated)
			f.expireAllButHead()

			// A deadline that is set later starts from the bound.
			(&dater{fixture: f.fixture, saved: d.saved}).want(updated)
			f.put(0, 3, 30)
			d.erase(updated)
			d.wantBound(none)
		})
	}
}

func TestABoundKnowsOfRetractionsInASingleRun(t *testing.T) {
	f, d := newSettledFixture(t, nil, 1)
	f.commitEntries(asDelete(f.allEntries()[len(f.allEntries())-1]))
	retracted := f.at(func() { f.put(0, 1, -1) })
	d.wantBound(retracted)
}

func TestABoundMovesOnAfterAFullMergeBesideAWriter(t *testing.T) {
	f, d := newSettledFixture(t, nil, 1, 2, 3)
	d.wantBound(f.at(func() { f.put(0, 1, 2) }))
	s := f.scan()
	unit := &s.Units()[0]
	merge := f.mergeIn(must(compact.New(t.Context(), s)), unit, len(unit.Files), unit.MaxLevel)
	later := f.at(func() { f.put(0, 2, 3) })
	f.at(func() { must(merge.commit()) })
	d.wantBound(later)
}

func TestABoundAllowsForARollbackAsTheLatestSnapshot(t *testing.T) {
	f, d := newSettledFixture(t, nil, 1, 2, 3)
	top := f.allEntries()[len(f.allEntries())-1]
	updated := f.at(func() { f.put(0, 1, 2) })
	update := f.allEntries()[len(f.allEntries())-1]
	f.at(func() { f.mergeNewest(2) })
	d.wantBound(none)
	merged := f.allEntries()[len(f.allEntries())-1]
	f.commitRestoration([]manifest.Entry{merged}, asDelete(merged), top, update)
	f.commitAsOverwrite(map[string]any{})
	d.wantBound(updated)
}

func TestWithoutADeadlineOnlyTheLatestIndexManifestIsRead(t *testing.T) {
	f := newVectorFixture(t, 4)
	d := &dater{fixture: f}
	d.wantBound(none)
	first := f.at(func() { f.deleteRows(map[int][]uint64{0: {0}}) })
	for file := 1; file < 4; file++ {
		f.deleteRows(map[int][]uint64{file: {0}})
		f.commitAsOverwrite(map[string]any{})
	}
	f.reopen()
	d.wantBound(first)
	latest := f.head().IndexManifest
	for _, call := range f.faults.Calls() {
		if strings.Contains(call.Location, "index-manifest-") && !strings.HasSuffix(call.Location, latest) {
			t.Errorf("%s was read", call.Location)
		}
	}
}

// newWideFixture has buckets with files at five levels.
func newWideFixture(t testing.TB, buckets, filesEach int) keyedFixture {
	f := newKeyedFixture(t, nil)
	f.put(0, 0, 1, 2)
	entries := slices.Repeat(f.allEntries()[2:], buckets*filesEach)
	for i := range entries {
		entries[i].Bucket = int32(i / filesEach)
		entries[i].File.Name, entries[i].File.Level = fmt.Sprint("data-", i), int32(i%5)
	}
	f.commitEntries(entries...)
	return f
}

func TestWithoutADeadlineTheTallyDoesNotGrowWithTheFiles(t *testing.T) {
	size := func(files int) int {
		d := &dater{fixture: newWideFixture(t, 1, files).fixture}
		d.bound()
		return len(d.saved)
	}
	if few, many := size(10), size(500); many > few+100 {
		t.Errorf("%d bytes for 10 files, and %d for 500", few, many)
	}
}

// BenchmarkKeyedTally has 20,000 files.
func BenchmarkKeyedTally(b *testing.B) {
	for _, buckets := range []int{10, 1000} {
		f := newWideFixture(b, buckets, 20_000/buckets)
		for _, hasDeadline := range []bool{false, true} {
			ctx := table.WithErasureDeadline(b.Context(), hasDeadline)
			saved := must(f.table.Tally(ctx, "", nil)).Saved
			f.put(0, 1, 2)
			for name, from := range map[string][]byte{"afresh": nil, "one commit behind": saved} {
				b.Run(fmt.Sprintf("buckets=%d/deadline=%t/%s", buckets, hasDeadline, name), func(b *testing.B) {
					for b.Loop() {
						must(f.table.Tally(ctx, "", from))
					}
					b.ReportMetric(float64(len(saved)), "saved-bytes")
				})
			}
		}
	}
}
