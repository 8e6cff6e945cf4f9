package paimon

import (
	"errors"
	"os"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

// asJava leaves the table as another process would: with no totals in the head,
// and with manifests that this one has not seen.
func (f *fixture) asJava() {
	name := "snapshot/snapshot-" + strconv.FormatInt(f.head().ID, 10)
	f.editJSON(name, name, map[string]any{"numFiles": nil, "totalFileSizeInBytes": nil})
	f.forgetManifests()
}

func (f *fixture) forgetManifests() {
	f.table.TotalsCache = meta.NewManifestTotalsCache(meta.MaxCachedEntries)
	f.writer.(*sampleAppender).branch.TotalsCache = meta.NewManifestTotalsCache(meta.MaxCachedEntries)
}

func (f *fixture) scannedTotals() (totals table.Amount) {
	for _, unit := range f.rival().scan().Units() {
		for _, file := range unit.Files {
			totals = totals.Plus(table.Amount{Files: 1, Bytes: file.Size})
		}
	}
	return totals
}

func (f *fixture) wantTotals(known bool) {
	f.Helper()
	if got, recorded := f.head().Totals(); recorded != known || known && got != f.scannedTotals() {
		f.Fatalf("the head has the totals %v, and a scan finds %v; want them known: %v", got, f.scannedTotals(), known)
	}
}

// manifestReads counts, since the table was reopened, the reads of manifests proper.
func (f *fixture) manifestReads() (n int) {
	for _, call := range f.faults.Calls() {
		if call.Op == storetest.Read && strings.Contains(call.Location, "/manifest/manifest-") && !strings.Contains(call.Location, "manifest-list-") {
			n++
		}
	}
	return n
}

func asDelete(entry manifest.Entry) manifest.Entry {
	entry.Kind = manifest.Delete
	return entry
}

func TestTotalsAreCarriedOnAndStayUnknownWithoutKnowledge(t *testing.T) {
	f := newFixture(t, nil, 1, 2)
	f.forgetManifests()
	f.append(3)
	f.wantTotals(true)
	f.asJava()
	f.append(4)
	f.wantTotals(false)
}

func TestACompactionKnowsTheTotalsOfAForeignParentAtNoCost(t *testing.T) {
	reads := map[bool]int{}
	for _, foreign := range []bool{false, true} {
		f := newFixture(t, nil, 1, 2, 3)
		if foreign {
			f.asJava()
		}
		f.append(4)
		pending := f.rewrite(2)
		f.append(5)
		if foreign {
			f.editJSON("snapshot/snapshot-5", "snapshot/snapshot-5", map[string]any{"numFiles": nil})
		}
		must(pending.commit())
		f.wantTotals(true)
		reads[foreign] = len(f.faults.Calls())
	}
	if reads[true] != reads[false] {
		t.Errorf("%d requests on a parent without totals, and %d on one with", reads[true], reads[false])
	}
}

func TestDeletesThatDoNotPairOffMisleadNoFigure(t *testing.T) {
	for name, damage := range map[string]func(last manifest.Entry) [][]manifest.Entry{
		"unmatched": func(e manifest.Entry) [][]manifest.Entry {
			e.File.Name = "never-added.parquet"
			return [][]manifest.Entry{{asDelete(e)}}
		},
		"added twice":   func(e manifest.Entry) [][]manifest.Entry { return [][]manifest.Entry{{e}, {asDelete(e)}} },
		"deleted twice": func(e manifest.Entry) [][]manifest.Entry { return [][]manifest.Entry{{asDelete(e)}, {asDelete(e)}} },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil, 1, 2, 3)
			for _, entries := range damage(f.allEntries()[2]) {
				f.commitEntries(entries...)
			}
			f.asJava()
			must(f.rewrite(2).commit())
			f.wantTotals(false)
			if got := must(f.table.Tally(t.Context(), "", nil)).Total(); (table.Amount{Files: got.Files, Bytes: got.Bytes}) != f.scannedTotals() {
				t.Errorf("the tally has %d files", got.Files)
			}
			must(f.compactManifests(true))
			f.wantTotals(true)
		})
	}
}

func TestDerivedTotalsEqualAScanOfEachSnapshot(t *testing.T) {
	f := newFixture(t, nil, 1)
	var want []table.Amount
	for _, commit := range []func(){
		func() { f.asJava() },
		func() { f.append(2); f.asJava() },
		func() { f.append(3); f.asJava() },
		func() { must(f.rewrite(2).commit()) },
		func() { f.append(4); f.asJava() },
		func() { f.replaceListWithFirstSnapshots() },
	} {
		commit()
		want = append(want, f.scannedTotals())
	}
	var got []table.Amount
	for _, s := range must(f.table.DerivedSnapshots(t.Context(), "")) {
		got = append(got, table.Amount{Files: s.Files, Bytes: s.Bytes})
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	f.faults.FailAt(storetest.Every, storetest.Read, "manifest-list")
	if _, err := f.table.DerivedSnapshots(t.Context(), ""); !errors.Is(err, storetest.ErrInjected) {
		t.Errorf("a failed read gave %v", err)
	}
}

// replaceListWithFirstSnapshots is a repair as Java commits it: a new base list, and an empty delta.
func (f *fixture) replaceListWithFirstSnapshots() {
	f.commitEntries()
	f.asJava()
	first, name := must(f.main().ReadSnapshot(f.Context(), 1)), "snapshot/snapshot-"+strconv.FormatInt(f.head().ID, 10)
	f.editJSON(name, name, map[string]any{
		"commitKind": "OVERWRITE", "baseManifestList": first.DeltaManifestList, "baseManifestListSize": first.DeltaManifestListSize,
	})
}

func TestATallyIsRebuiltWhenItsHistoryIsNoLongerTheTables(t *testing.T) {
	rollBack := func(f *fixture) { must(0, os.Remove(f.path("snapshot/snapshot-3"))) }
	bigger := func(f *fixture) {
		entry := f.allEntries()[0]
		entry.File.Name, entry.File.Size = "bigger.parquet", 1<<30
		f.commitEntries(entry)
	}
	for name, change := range map[string]func(*fixture){
		"rollback":           rollBack,
		"reused id":          func(f *fixture) { rollBack(f); bigger(f) },
		"reused id, go on":   func(f *fixture) { rollBack(f); bigger(f); f.append(5) },
		"gap":                func(f *fixture) { bigger(f); f.append(5); must(0, os.Remove(f.path("snapshot/snapshot-4"))) },
		"replaced list":      (*fixture).replaceListWithFirstSnapshots,
		"dropped, now empty": func(f *fixture) { must(0, os.RemoveAll(f.path("snapshot"))) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, nil, 1, 2, 3)
			before := must(f.table.Tally(t.Context(), "", nil))
			change(f)
			got := must(f.table.Tally(t.Context(), "", before.Saved)).Total()
			if (table.Amount{Files: got.Files, Bytes: got.Bytes}) != f.scannedTotals() {
				t.Errorf("the tally has %d files of %d bytes, and a scan %v", got.Files, got.Bytes, f.scannedTotals())
			}
			if name != "gap" && !must(f.table.Moved(t.Context(), "", before.Token)) {
				t.Error("the head is said not to have moved")
			}
		})
	}
}

func (f *fixture) compactManifests(seed bool) (table.ManifestResult, error) {
	return f.table.CompactManifests(f.Context(), table.ManifestOptions{SeedTotals: seed, Memory: 1 << 20})
}

func TestManifestCompactionSeedsTotalsOnlyWhenAsked(t *testing.T) {
	f := newFixture(t, nil, 1)
	f.asJava()
	for _, step := range []struct{ seed, commits bool }{{false, false}, {true, true}, {true, false}} {
		before := f.files()
		result := must(f.compactManifests(step.seed))
		if result.Committed != step.commits || result.Written != 0 || slices.Equal(before, f.files()) == step.commits {
			t.Fatalf("%+v gave %+v", step, result)
		}
		f.wantTotals(step.seed)
	}
}

func TestADryManifestCompactionWritesNothingAndForetellsTheRealOne(t *testing.T) {
	f := newFixture(t, nil, 1, 2, 3)
	must(f.rewrite(2).commit())
	for _, step := range []struct{ merges, seeds bool }{{merges: true}, {}, {seeds: true}} {
		if step.seeds {
			f.asJava()
		}
		before := f.files()
		dry := must(f.table.CompactManifests(f.Context(), table.ManifestOptions{SeedTotals: true, Memory: 1 << 20, DryRun: true}))
		if !slices.Equal(before, f.files()) {
			t.Errorf("the files %v became %v", before, f.files())
		}
		done := must(f.compactManifests(true))
		want := table.ManifestResult{Removed: done.Removed, Kept: done.Kept, SeededTotals: done.SeededTotals}
		if done.Written > 0 {
			want.Written = table.Unknown
		}
		if dry != want || (dry.Removed > 0) != step.merges || dry.SeededTotals != step.seeds {
			t.Errorf("at %+v the dry run gave %+v, and the real one %+v", step, dry, done)
		}
	}
}

func TestManifestCompactionRecomputesTotalsAndKeepsTheParentsFields(t *testing.T) {
	f := newFixture(t, nil, 1, 2, 3)
	must(f.rewrite(2).commit())
	f.editJSON("schema/schema-0", "schema/schema-1", map[string]any{"id": 1})
	f.editJSON("snapshot/snapshot-4", "snapshot/snapshot-4", map[string]any{
		"numFiles": 77, "watermark": 7, "nextRowId": 9, "properties": map[string]string{"theirs": "x", "maintd.planner": "binpack"},
	})
	if result := must(f.compactManifests(false)); result.Removed != 4 || result.Written != 1 {
		t.Errorf("got %+v", result)
	}
	f.wantTotals(true)
	f.wantIDs(1, 2, 3)
	head := f.head()
	if head.SchemaID != 0 || *head.Watermark != 7 || *head.NextRowID != 9 || *head.TotalRecordCount != 3 ||
		!reflect.DeepEqual(head.Properties, map[string]string{"theirs": "x"}) || len(f.allEntries()) != 2 {
		t.Errorf("the snapshot is %s", head.Raw)
	}
}

func TestMergedManifestsReachTheTargetAndAreThenLeftAlone(t *testing.T) {
	f := newFixture(t, map[string]string{"manifest.target-file-size": "100 kb", "manifest.compression": "null"}, 1)
	entry := f.allEntries()[0]
	for commit := range 10 {
		entries := make([]manifest.Entry, 200)
		for i := range entries {
			entries[i] = entry
			entries[i].File.Name, entries[i].Bucket = "data-"+strconv.Itoa(commit*200+i)+".parquet", int32(i)
		}
		f.commitEntries(entries...)
	}
	before := f.allEntries()
	first := must(f.compactManifests(true))
	if first.Written < 2 || !reflect.DeepEqual(f.allEntries(), before) || must(f.compactManifests(true)).Committed {
		t.Fatalf("got %+v", first)
	}
	// The streamed summary is what the whole-manifest encoder gives.
	meta := f.scan().Manifests[0]
	_, want, _ := manifest.Encode(meta.Name, before[:meta.Added], f.scan().Schemas.Current.PartitionTypes(), "null")
	want.Size = meta.Size
	if !reflect.DeepEqual(meta, want) {
		t.Errorf("the summary is %+v, want %+v", meta, want)
	}
	f.commitEntries(asDelete(before[len(before)-1]))
	if second := must(f.compactManifests(true)); second.Kept != first.Written-1 {
		t.Errorf("got %+v after %+v", second, first)
	}
	f.wantTotals(true)
}

func TestManifestCompactionReusesItsWorkBesideAWriter(t *testing.T) {
	f := newFixture(t, nil, 1, 2, 3)
	f.faults.Before(1, storetest.WriteIfAbsent, "snapshot-", func(storetest.Call) error { f.append(4); return nil })
	f.faults.Before(2, storetest.WriteIfAbsent, "snapshot-", func(storetest.Call) error {
		_, err := f.rival().rewrite(2).commit()
		return err
	})
	if result := must(f.compactManifests(true)); result.Written != 1 || result.Kept != 2 {
		t.Errorf("got %+v", result)
	}
	if n := f.manifestReads(); n != 3+1+2 {
		t.Errorf("%d reads, for 3 manifests merged into 1, and 2 that came later", n)
	}
	f.wantTotals(true)
	f.wantIDs(1, 2, 3, 4)
}

func TestManifestCompactionThatIsOvertakenOrFailsLeavesNothing(t *testing.T) {
	f := newFixture(t, nil, 1, 2, 3)
	before := f.files()
	f.faults.FailAt(2, storetest.Write, "manifest-list")
	if _, err := f.compactManifests(true); !errors.Is(err, storetest.ErrInjected) || !slices.Equal(before, f.files()) {
		t.Fatalf("got %v, and the files %v", err, f.files())
	}
	f.faults.Before(1, storetest.WriteIfAbsent, "snapshot-", func(storetest.Call) error {
		_, err := f.rival().compactManifests(true)
		return err
	})
	const rivalsFiles = 4 // a manifest, two lists and a snapshot
	if result := must(f.compactManifests(true)); result.Committed || len(f.files()) != len(before)+rivalsFiles {
		t.Errorf("got %+v, and the files %v", result, f.files())
	}
}
