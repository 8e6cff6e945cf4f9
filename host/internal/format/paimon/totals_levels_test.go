package paimon

import (
	"bytes"
	"encoding/gob"
	"testing"
	"time"

	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/table"
)

func TestATallyStoredWithoutLevelsIsCountedAfresh(t *testing.T) {
	f := newKeyedFixture(t, map[string]string{"merge-engine": "first-row"})
	f.put(0, 1, 1)
	f.put(0, 2, 2)
	// Decoding into this drops the fields that the first release did not store.
	var released struct {
		Version int
		Head    meta.HeadMark
		Files   map[string]*struct {
			Figures     table.Figures
			LastWritten time.Time
			Levels      map[table.BucketLevel]int64
		}
	}
	must(0, gob.NewDecoder(bytes.NewReader(must(f.table.Tally(t.Context(), "", nil)).Saved)).Decode(&released))
	var stored bytes.Buffer
	must(0, gob.NewEncoder(&stored).Encode(released))

	tally := must(f.table.Tally(t.Context(), "", stored.Bytes()))
	if runs := tally.Partitions[0].Runs; runs == nil || runs.Level0.Commits != 2 {
		t.Errorf("got %+v, want 2 commits at level 0", runs)
	}
	if age := time.Since(tally.OldestInvisible()); age < 0 || age > time.Hour {
		t.Errorf("the oldest invisible write is of %v, want one of just now", tally.OldestInvisible())
	}
}
