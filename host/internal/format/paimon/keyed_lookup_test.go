package paimon

import (
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/compact"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/table"
)

// newLookupFixture has the keys 1 to 4 at the top level, and changes to them at level 0.
func newLookupFixture(t testing.TB) keyedFixture {
	f := newKeyedFixture(t, map[string]string{"changelog-producer": "lookup", "deletion-vectors.enabled": "true"})
	f.put(5, 0, 1, 2, 3, 4)
	f.put(0, 1, 1, -2, 5)
	return f
}

func TestMasksAddUpInOneIndexFileAndGoWithTheirDataFile(t *testing.T) {
	f := newLookupFixture(t)
	f.wantKeys(1, 2, 3, 4)
	must(f.merge(1, 4).commit())
	f.wantKeys(1, 3, 4, 5)
	f.put(0, 2, -3, -5)

	must(f.merge(1, 3).commit())

	f.wantKeys(1, 4)
	if indexes := f.scan().Indexes; len(indexes) != 1 || len(indexes[0].Vectors) != 2 {
		t.Errorf("the index manifest has %+v", indexes)
	}
	must(f.merge(2, 5).commit())
	f.wantKeys(1, 4)
	if head := f.head(); head.IndexManifest != "" || head.ChangelogList != "" {
		t.Errorf("a merge of upper levels left the index %q and the changelog %q", head.IndexManifest, head.ChangelogList)
	}
}

func TestALookupGivesWayToAnyChangeAboveLevel0(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(keyedFixture)
		conflict  string
	}{
		"older records at level 0": {func(f keyedFixture) { f.put(0, 0, 1) }, ""},
		"a file of other keys":     {func(f keyedFixture) { f.put(5, 9, 8) }, "at level 5"},
		"a file that was searched": {func(f keyedFixture) {
			entries := f.allEntries()
			searched := entries[len(entries)-2]
			searched.Kind = manifest.Delete
			f.commitEntries(searched)
		}, "while its bucket was being compacted"},
		"a vector": {func(f keyedFixture) {
			// Another compactor takes a later file alone. It writes no file, since it only deletes.
			f.put(0, 2, -4)
			scan := f.scan()
			unit := scan.Units()[0]
			unit.Files = []*table.File{unit.Files[0], unit.Files[2]}
			must(f.mergeIn(must(compact.New(f.Context(), scan)), &unit, 1, 4).commit())
		}, "deletion vectors"},
		"another producer": {func(f keyedFixture) {
			options := map[string]string{"deletion-vectors.enabled": "true"}
			f.editJSON("schema/schema-0", "schema/schema-1", map[string]any{"id": 1, "options": options})
		}, "merge options changed"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newLookupFixture(t)
			p := f.merge(1, 4)
			c.meanwhile(f)
			if c.conflict == "" {
				must(p.commit())
			} else {
				p.wantRefused(fault.Conflict, c.conflict)
			}
		})
	}
}

func TestAChangelogWithNoNewDataFileIsCommittedOnce(t *testing.T) {
	f := newKeyedFixture(t, map[string]string{"changelog-producer": "lookup"})
	f.put(0, 1, 1, 2)
	f.table.Publisher = doubtingPublisher{}
	p, want := f.merge(1, 5), f.head().ID+1

	if got, err := p.commit(); err != nil || got != want || f.head().ID != want {
		t.Errorf("got snapshot %d and %v with the head at %d, want snapshot %d", got, err, f.head().ID, want)
	}
	if names := must(f.scan().SideFiles(t.Context())); len(names) != 1 || *f.head().ChangelogRecordCount != 2 {
		t.Errorf("the changelog has %v", names)
	}
}
