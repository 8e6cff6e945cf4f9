package iceberg

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"

	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/table"
)

func (f *fixture) tally(saved []byte) *table.Tally {
	return must(f.handle.Tally(f.Context(), "", saved))
}

// manifestsRead counts those that a tally reads, without the manifest list.
func (f *fixture) manifestsRead(saved []byte) (tally *table.Tally, read int) {
	before := len(f.faulty.Calls())
	tally = f.tally(saved)
	for _, call := range f.faulty.Calls()[before:] {
		if text := fmt.Sprint(call); strings.Contains(text, ".avro") && !strings.Contains(text, "snap-") {
			read++
		}
	}
	return tally, read
}

// listPositionDeletes commits an entry whose file is never read.
func (f *fixture) listPositionDeletes(partition *table.Partition, named string) {
	s := f.plainScan(table.ScanOptions{})
	op := &commit.Append{Files: []manifest.DataFile{{
		Content: manifest.PositionDeletes, Location: filepath.Join(f.dir, uuid.NewString()+".parquet"),
		Partition: partition, Rows: 1, Size: 1, Referenced: named,
	}}}
	must(f.plainTable().committer.Commit(f.Context(), s.Reader, s.Metadata, s.Branch, op))
}

func (f *fixture) wantDeletes(tally *table.Tally, surplus, dangling int64, share float64) {
	f.Helper()
	got := tally.Deletes
	if most := slices.Max(got.MostDeleted[:]); got.Surplus != surplus || got.Dangling != dangling || most != share {
		f.Errorf("got %d surplus, %d dangling and a share of %v; want %d, %d and %v",
			got.Surplus, got.Dangling, most, surplus, dangling, share)
	}
}

func TestATallyTellsDeletesApart(t *testing.T) {
	f := newFixture(t, nil)
	a := f.scan().Units()[0]
	f.wantDeletes(f.tally(nil), 0, 0, 0)
	f.listPositionDeletes(a.Partition, a.Files[0].Location)
	f.listPositionDeletes(a.Partition, a.Files[1].Location)
	f.wantDeletes(f.tally(nil), 0, 0, 1)
	f.listPositionDeletes(a.Partition, a.Files[1].Location)
	f.listPositionDeletes(a.Partition, "")
	f.wantDeletes(f.tally(nil), 2, 0, 1)
	f.listPositionDeletes(a.Partition, "gone.parquet")
	f.listPositionDeletes(&table.Partition{Spec: a.Partition.Spec, Values: []any{"empty"}}, "")
	f.wantDeletes(f.tally(nil), 2, 2, 1)
	if removed := f.removeDanglingDeletes(); removed != 2 {
		t.Errorf("a compaction drops %d deletes, want the 2 that were counted", removed)
	}
}

func TestANamedFileIsSoughtOnlyWhereItCanBe(t *testing.T) {
	f := newFixture(t, nil)
	for range 5 {
		f.append("c")
	}
	a := f.scan().Units()[0]
	tally := f.tally(nil)
	for _, step := range []struct {
		what   string
		change func()
		want   int
	}{
		{"a newly named file", func() { f.listPositionDeletes(a.Partition, a.Files[0].Location) }, 1 + 2},
		{"a file that is named again", func() { f.listPositionDeletes(a.Partition, a.Files[0].Location) }, 1},
		{"a file that is named with its commit", func() {
			f.append("d")
			d := f.scan().Units()[3]
			f.listPositionDeletes(d.Partition, d.Files[0].Location)
		}, 2},
		{"a file that is gone", func() { f.listPositionDeletes(a.Partition, "gone.parquet") }, 1 + 8},
		{"an append after that", func() { f.append("a") }, 1},
	} {
		step.change()
		var read int
		if tally, read = f.manifestsRead(tally.Saved); read != step.want {
			t.Errorf("%s costs %d manifests, want %d", step.what, read, step.want)
		}
	}
}

func TestATallyThatWasStoredWithoutTheFiguresOfDeletesIsCompleted(t *testing.T) {
	// These are the fields that the first release stored.
	var stored struct {
		Version    int
		Partitions []struct {
			SpecID int
			Values []struct{ Value any }
		}
		Manifests map[string]*struct {
			Spec   string
			Length int64
			Cells  []struct {
				Partition, Content, Bin, Tiny int
				Files, Bytes, Rows, Newest    int64
			}
		}
	}
	f := newFixture(t, nil)
	strip := func() []byte {
		var out bytes.Buffer
		f.check(gob.NewDecoder(bytes.NewReader(f.tally(nil).Saved)).Decode(&stored))
		f.check(gob.NewEncoder(&out).Encode(stored))
		return out.Bytes()
	}
	if _, read := f.manifestsRead(strip()); read != 0 {
		t.Errorf("a table without deletes had %d manifests read again", read)
	}
	a := f.scan().Units()[0]
	f.listPositionDeletes(a.Partition, a.Files[0].Location)
	f.listPositionDeletes(a.Partition, "")
	f.wantDeletes(f.tally(strip()), 1, 0, 1)
}

func TestNoDeleteOfADisputedTableCountsAsDangling(t *testing.T) {
	eachDispute(t, func(f *fixture, spoil func(string)) {
		f.append("c")
		disputed := f.newestManifest()
		f.deleteInLastPartition()
		spoil(disputed)
		f.wantDeletes(f.tally(nil), 0, 0, 0)
	})
}

func TestAnAdvancedTallyHasTheDeletesOfAFreshOne(t *testing.T) {
	random, f := rand.New(rand.NewPCG(1, 2)), newFixture(t, nil)
	var saved []byte
	for step := range 40 {
		s := f.scan()
		unit := s.Units()[random.IntN(2)]
		switch file := unit.Files[random.IntN(len(unit.Files))]; random.IntN(6) {
		case 0:
			f.append("a", "a", "b")
		case 1:
			f.append("a")
			f.check(f.commit(f.prepare()))
		case 2:
			must(f.compactManifests(1 << 20))
		case 3:
			f.deleteFirstRow(s, s.Units()[1].Files[0], false)
		default:
			f.deleteFirstRow(s, file, true)
		}
		advanced, fresh := f.tally(saved), f.tally(nil)
		if !reflect.DeepEqual(advanced.Deletes, fresh.Deletes) || fresh.Deletes.Dangling != 0 {
			t.Fatalf("step %d: got %+v, want %+v with nothing dangling", step, advanced.Deletes, fresh.Deletes)
		}
		saved = advanced.Saved
	}
}
