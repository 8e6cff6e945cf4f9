package iceberg

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/twmb/avro/ocf"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

func (f *fixture) cluster(memory int64) (table.ManifestResult, error) {
	return f.handle.(*handle).CompactManifests(f.Context(), table.ManifestOptions{Memory: memory})
}

// entryLines has a line for each entry, by manifest.
func (f *fixture) entryLines() (lines [][]string) {
	s := f.scan().(*scan)
	for _, file := range s.list.Files {
		var own []string
		f.check(must(s.reader.Open(f.Context(), file, s.layout)).EachLive(func(e *manifest.Entry) error {
			own = append(own, fmt.Sprint(e.Partition, " ", e.Location, e.SnapshotID, e.Sequence, e.FileSequence, e.FirstRowID, e.Stats(map[int]schema.Type{1: {Kind: schema.Int64}})))
			return nil
		}))
		lines = append(lines, own)
	}
	return lines
}

func TestClusteringOrdersEntriesInAnyMemoryAndChangesNone(t *testing.T) {
	for _, memory := range []int64{1, 2 << 10, 1 << 20} {
		f := newFixture(t, nil)
		f.append("d", "c", "a")
		f.check(f.commit(f.prepare()))
		before := slices.Sorted(slices.Values(slices.Concat(f.entryLines()...)))
		if result := must(f.cluster(memory)); result.Written != 1 || result.Kept != 0 {
			t.Errorf("got %+v", result)
		}
		after := f.entryLines()[0]
		if !slices.IsSortedFunc(after, func(a, b string) int { return int(a[2]) - int(b[2]) }) || !slices.Equal(slices.Sorted(slices.Values(after)), before) {
			t.Errorf("in %d bytes, %q became %q", memory, before, after)
		}
		f.expect(5)
		files := f.metadataFiles()
		if must(f.cluster(memory)).Committed || !slices.Equal(files, f.metadataFiles()) {
			t.Error("a second run wrote something")
		}
	}
}

func TestClusteringKeepsItsWorkBesideAnAppendAndRedoesItAfterARewrite(t *testing.T) {
	f := newFixture(t, nil)
	f.faulty.Before(1, storetest.Write, "snap-", func(storetest.Call) error { f.append("c"); return nil })
	if result := must(f.cluster(1 << 20)); result.Removed != 2 || result.Written != 1 || result.Kept != 1 {
		t.Errorf("got %+v", result)
	}
	f.expect(5)

	rival := f.prepare()
	f.faulty.Before(1, storetest.Write, "snap-", func(storetest.Call) error { return f.commit(rival) })
	if result := must(f.cluster(1 << 20)); result.Written != 1 || result.Kept != 0 {
		t.Errorf("got %+v", result)
	}
	f.expect(4)
}

func TestClusteringThatFailsLeavesNothing(t *testing.T) {
	f := newFixture(t, nil)
	before := f.metadataFiles()
	f.faulty.FailAt(1, storetest.Write, "snap-")
	if _, err := f.cluster(1 << 20); !errors.Is(err, storetest.ErrInjected) || !slices.Equal(before, f.metadataFiles()) {
		t.Errorf("got %v, and the files %v", err, f.metadataFiles())
	}
}

// The model writer fills manifests in order, each entry taking one unit of size.
func TestEveryClusterPlanConverges(t *testing.T) {
	const unit, target = 32 << 10, 8
	of := func(entries []load) *survey {
		file := &manifest.File{Length: int64(len(entries)) * unit, LiveFiles: int64(len(entries))}
		return &survey{outline: &manifest.Manifest{File: file}, loads: sumLoads(slices.Clone(entries))}
	}
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 0))
		var surveys []*survey
		for range 1 + random.IntN(8) {
			entries, from, span := make([]load, 1+random.IntN(24)), random.IntN(12), 1+random.IntN(3)
			for i := range entries {
				p := from + random.IntN(span)
				entries[i] = load{&rank{fmt.Sprint(p / 6 * int(seed%2)), []schema.Value{int64(p)}}, 1}
			}
			surveys = append(surveys, of(entries))
		}
		for _, run := range planClusters(surveys, target*unit) {
			shelves := map[string][]load{}
			for _, s := range run {
				surveys = slices.DeleteFunc(surveys, func(other *survey) bool { return other == s })
				for _, l := range s.loads {
					shelves[l.shelf] = append(shelves[l.shelf], slices.Repeat([]load{{l.rank, 1}}, int(l.bytes))...)
				}
			}
			for _, entries := range shelves {
				slices.SortFunc(entries, func(a, b load) int { return compareRanks(a.rank, b.rank) })
				for chunk := range slices.Chunk(entries, target) {
					surveys = append(surveys, of(chunk))
				}
			}
		}
		if again := planClusters(surveys, target*unit); len(again) > 0 {
			t.Fatalf("seed %d: a second plan has %d runs", seed, len(again))
		}
	}
}

func TestTotalsMissingFromSummariesAreDerived(t *testing.T) {
	f := newFixture(t, nil)
	f.check(f.commit(f.prepare()))
	want := must(f.handle.(*handle).DerivedSnapshots(t.Context(), ""))
	f.edit(func(document object) {
		for _, snapshot := range document["snapshots"].([]any) {
			delete(snapshot.(object)["summary"].(object), "total-files-size")
		}
	})
	if got := must(f.handle.(*handle).DerivedSnapshots(t.Context(), "")); f.scan().Info().Snapshot.Bytes != table.Unknown || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestClusteringKeepsUnknownFieldsThatOnlySomeManifestsHave(t *testing.T) {
	f := newFixture(t, nil)
	newest := f.scan().(*scan).list.Files[0].Location
	f.addField(newest, true, ocf.SnappyCodec())
	must(f.cluster(1 << 20))
	_, entries := readAvro(f.scan().(*scan).list.Files[0].Location)
	var got []any
	for _, entry := range entries {
		got = append(got, entry["status"], entry["sequence_number"], entry["data_file"].(object)["future"])
	}
	if got := string(must(json.Marshal(got))); got != `[0,2,{"k":"v"},0,1,null,0,2,{"k":"v"},0,1,null]` {
		t.Errorf("statuses, sequence numbers and unknown fields are %s", got)
	}
}

func TestClusteringKeepsRowIDsThatWereGivenOutMeanwhile(t *testing.T) {
	f := newFixture(t, nil)
	f.edit(func(document object) { document["format-version"], document["next-row-id"] = 3, 0 })
	var given []string
	f.faulty.Before(1, storetest.Write, "snap-", func(storetest.Call) error {
		f.append("c")
		given = slices.Sorted(slices.Values(slices.Concat(f.entryLines()...)))
		return nil
	})
	must(f.cluster(1 << 20))
	if got := slices.Sorted(slices.Values(slices.Concat(f.entryLines()...))); !slices.Equal(got, given) {
		t.Errorf("%q became %q", given, got)
	}
}
