package iceberg

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"maintd/host/internal/table"
)

func TestACatalogTellsOfAMoveWithoutAnyStorageRequest(t *testing.T) {
	for name, register := range map[string]func(*fixture){
		"sql": func(f *fixture) { f.register() }, "hive": func(f *fixture) { f.registerInHive() },
	} {
		f := newFixture(t, nil)
		register(f)
		h := f.handle.(*Table)
		token, before := must(h.Tally(t.Context(), "", nil)).Token, len(f.faulty.Calls())
		if must(h.Moved(t.Context(), "", token)) || len(f.faulty.Calls()) > before {
			t.Errorf("%s: an unchanged table moved, or cost %v", name, f.faulty.Calls()[before:])
		}
		must(f.compactManifests(1 << 20))
		if !must(h.Moved(t.Context(), "", token)) {
			t.Errorf("%s: a commit went unnoticed", name)
		}
	}
}

func TestACommitThatLeftTheHintBehindIsAMove(t *testing.T) {
	f := newFixture(t, nil)
	h, hint := f.handle.(*Table), filepath.Join(f.dir, "metadata", "version-hint.text")
	token := must(h.Tally(t.Context(), "", nil)).Token
	f.check(os.Link(hint, hint+".old"))
	f.append("c")
	f.check(os.Rename(hint+".old", hint))
	if !must(h.Moved(t.Context(), "", token)) {
		t.Error("the commit went unnoticed")
	}
}

func TestTotalsMissingFromSummariesAreDerived(t *testing.T) {
	f := newFixture(t, nil)
	f.check(f.commit(f.prepare()))
	want := must(f.handle.(*Table).DerivedSnapshots(t.Context(), ""))
	f.edit(func(document object) {
		for _, snapshot := range document["snapshots"].([]any) {
			delete(snapshot.(object)["summary"].(object), "total-files-size")
		}
	})
	if got := must(f.handle.(*Table).DerivedSnapshots(t.Context(), "")); f.scan().Info().Snapshot.Bytes != table.Unknown || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
