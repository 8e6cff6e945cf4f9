package totals

import (
	"testing"
	"time"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/table"
)

const testTopLevel = 5

// history commits to one bucket, a second apart. Every file has 10 bytes.
type history struct {
	savedLevels
	seconds int64
}

func at(second int64) time.Time { return time.Unix(second, 0).UTC() }

func (h *history) commit(kind string, removed, added []int32) {
	changes := levelChanges{}
	for _, level := range removed {
		changes.note(&manifest.Entry{Kind: manifest.Delete, File: manifest.DataFile{Level: level, Size: 10}})
	}
	for _, level := range added {
		changes.note(&manifest.Entry{Kind: manifest.Add, File: manifest.DataFile{Level: level, Size: 10}})
	}
	h.seconds++
	h.apply(&meta.Snapshot{CommitKind: kind, TimeMillis: 1000 * h.seconds}, changes, testTopLevel)
}

func (h *history) expect(t *testing.T, level0, belowTop table.PendingWrites) *table.RunFigures {
	t.Helper()
	got := h.figures(testTopLevel)[""]
	if got.Level0 != level0 || got.BelowTop != belowTop {
		t.Errorf("at second %d: got %v at level 0 and %v below the top, want %v and %v", h.seconds, got.Level0, got.BelowTop, level0, belowTop)
	}
	return got
}

func pending(since, commits int64) table.PendingWrites {
	return table.PendingWrites{Since: at(since), Commits: commits}
}

func TestWritesAreFollowedUpThroughTheLevels(t *testing.T) {
	var h history
	var none table.PendingWrites
	h.commit(meta.KindAppend, nil, []int32{0, 0})
	h.commit(meta.KindAppend, nil, []int32{0})
	h.commit(meta.KindAppend, nil, nil) // to another partition
	h.expect(t, pending(1, 3), pending(1, 3))

	h.commit(meta.KindCompact, []int32{0, 0}, []int32{5}) // planned before the second write
	h.expect(t, pending(2, 2), pending(2, 2))

	h.commit(meta.KindCompact, []int32{0}, []int32{4})
	h.commit(meta.KindAppend, nil, []int32{0})
	got := h.expect(t, pending(6, 1), pending(2, 3)).Unmerged
	if want := (table.UnmergedBuckets{LeastBytes: 30, MostBytesBelowTop: 20, LastFull: at(4)}); *got != want {
		t.Errorf("got %+v, want %+v", *got, want)
	}

	h.commit(meta.KindCompact, []int32{0, 4, 5}, []int32{5})
	if got := h.expect(t, none, none).Unmerged; got != nil {
		t.Errorf("a lone top level counts as unmerged: %+v", got)
	}
	if got, want := h.pace(), (table.WriterPace{Last: at(6), Gap: time.Second}); got != want {
		t.Errorf("the pace is %+v, want %+v", got, want)
	}

	h.commit(meta.KindAppend, nil, []int32{0})
	h.commit(meta.KindOverwrite, []int32{0, 5}, []int32{0})
	h.expect(t, pending(9, 1), pending(9, 1))
}

func TestABacklogOfWritesTakesBoundedRoom(t *testing.T) {
	var h history
	const writes = 10 * maxPendingWrites
	for range writes {
		h.commit(meta.KindAppend, nil, []int32{0})
	}
	h.expect(t, pending(1, writes), pending(1, writes))
	if kept := len(h.Buckets[bucketKey{}].Level0); kept > maxPendingWrites {
		t.Errorf("%d writes are kept, want at most %d", kept, maxPendingWrites)
	}
	h.commit(meta.KindCompact, make([]int32, writes), []int32{5})
	h.expect(t, table.PendingWrites{}, table.PendingWrites{})
}
