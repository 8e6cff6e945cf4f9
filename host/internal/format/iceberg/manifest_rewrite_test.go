package iceberg

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/avro/ocf"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

func (f *fixture) compactManifests(memory int64) (table.ManifestResult, error) {
	return f.handle.(*Table).CompactManifests(f.Context(), table.ManifestOptions{Memory: memory})
}

// entryLines has a line for each entry, by manifest.
func (f *fixture) entryLines() (lines [][]string) {
	s := f.scan()
	for _, file := range s.List.Files {
		var own []string
		f.check(must(s.Reader.Open(f.Context(), file, s.Layout)).EachLive(func(e *manifest.Entry) error {
			own = append(own, fmt.Sprint(e.Partition, " ", e.Location, e.SnapshotID, e.Sequence, e.FileSequence, e.FirstRowID, e.Stats(map[int]schema.Type{1: {Kind: schema.Int64}})))
			return nil
		}))
		lines = append(lines, own)
	}
	return lines
}

func TestAManifestRewriteOrdersEntriesInAnyMemoryAndChangesNone(t *testing.T) {
	for _, memory := range []int64{1, 2 << 10, 1 << 20} {
		f := newFixture(t, nil)
		f.append("d", "c", "a")
		f.check(f.commit(f.prepare()))
		before := slices.Sorted(slices.Values(slices.Concat(f.entryLines()...)))
		if result := must(f.compactManifests(memory)); result.Written != 1 || result.Kept != 0 {
			t.Errorf("got %+v", result)
		}
		after := f.entryLines()[0]
		if !slices.IsSortedFunc(after, func(a, b string) int { return int(a[2]) - int(b[2]) }) || !slices.Equal(slices.Sorted(slices.Values(after)), before) {
			t.Errorf("in %d bytes, %q became %q", memory, before, after)
		}
		f.expect(5)
		files := f.metadataFiles()
		if must(f.compactManifests(memory)).Committed || !slices.Equal(files, f.metadataFiles()) {
			t.Error("a second run wrote something")
		}
	}
}

func TestAManifestRewriteKeepsItsWorkBesideAnAppendAndRedoesItAfterARewrite(t *testing.T) {
	f := newFixture(t, nil)
	f.faulty.Before(1, storetest.Write, "snap-", func(storetest.Call) error { f.append("c"); return nil })
	if result := must(f.compactManifests(1 << 20)); result.Removed != 2 || result.Written != 1 || result.Kept != 1 {
		t.Errorf("got %+v", result)
	}
	f.expect(5)

	rival := f.prepare()
	f.faulty.Before(1, storetest.Write, "snap-", func(storetest.Call) error { return f.commit(rival) })
	if result := must(f.compactManifests(1 << 20)); result.Written != 1 || result.Kept != 0 {
		t.Errorf("got %+v", result)
	}
	f.expect(4)
}

func TestADryManifestRewriteWritesNothingAndForetellsTheRealOne(t *testing.T) {
	f := newFixture(t, nil)
	for _, commits := range []bool{true, false} {
		before := f.metadataFiles()
		dry := must(f.handle.(*Table).CompactManifests(f.Context(), table.ManifestOptions{Memory: 1 << 20, DryRun: true}))
		if !slices.Equal(before, f.metadataFiles()) {
			t.Errorf("the files %v became %v", before, f.metadataFiles())
		}
		done := must(f.compactManifests(1 << 20))
		want := table.ManifestResult{Removed: done.Removed, Kept: done.Kept}
		if done.Written > 0 {
			want.Written = table.Unknown
		}
		if dry != want || done.Committed != commits {
			t.Errorf("the dry run gave %+v, and the real one %+v", dry, done)
		}
	}
}

func TestAManifestRewriteThatFailsLeavesNothing(t *testing.T) {
	f := newFixture(t, nil)
	before := f.metadataFiles()
	f.faulty.FailAt(1, storetest.Write, "snap-")
	if _, err := f.compactManifests(1 << 20); !errors.Is(err, storetest.ErrInjected) || !slices.Equal(before, f.metadataFiles()) {
		t.Errorf("got %v, and the files %v", err, f.metadataFiles())
	}
}

func TestAManifestRewriteKeepsUnknownFieldsThatOnlySomeManifestsHave(t *testing.T) {
	f := newFixture(t, nil)
	newest := f.scan().List.Files[0].Location
	f.addField(newest, true, ocf.SnappyCodec())
	must(f.compactManifests(1 << 20))
	_, entries := readAvro(f.scan().List.Files[0].Location)
	var got []any
	for _, entry := range entries {
		got = append(got, entry["status"], entry["sequence_number"], entry["data_file"].(object)["future"])
	}
	if got := string(must(json.Marshal(got))); got != `[0,2,{"k":"v"},0,1,null,0,2,{"k":"v"},0,1,null]` {
		t.Errorf("statuses, sequence numbers and unknown fields are %s", got)
	}
}

func TestAManifestRewriteKeepsRowIDsThatWereGivenOutMeanwhile(t *testing.T) {
	f := newFixture(t, nil)
	f.edit(func(document object) { document["format-version"], document["next-row-id"] = 3, 0 })
	var given []string
	f.faulty.Before(1, storetest.Write, "snap-", func(storetest.Call) error {
		f.append("c")
		given = slices.Sorted(slices.Values(slices.Concat(f.entryLines()...)))
		return nil
	})
	must(f.compactManifests(1 << 20))
	if got := slices.Sorted(slices.Values(slices.Concat(f.entryLines()...))); !slices.Equal(got, given) {
		t.Errorf("%q became %q", given, got)
	}
}
