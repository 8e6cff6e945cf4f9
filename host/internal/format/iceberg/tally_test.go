package iceberg

import (
	"os"
	"path/filepath"
	"testing"
)

func TestACatalogTellsOfAMoveWithoutAnyStorageRequest(t *testing.T) {
	for name, register := range map[string]func(*fixture){
		"sql": func(f *fixture) { f.register() }, "hive": func(f *fixture) { f.registerInHive() },
	} {
		f := newFixture(t, nil)
		register(f)
		h := f.handle.(*handle)
		token, before := must(h.Tally(t.Context(), "", nil)).Token, len(f.faulty.Calls())
		if must(h.Moved(t.Context(), "", token)) || len(f.faulty.Calls()) > before {
			t.Errorf("%s: an unchanged table moved, or cost %v", name, f.faulty.Calls()[before:])
		}
		if must(f.cluster(1 << 20)); !must(h.Moved(t.Context(), "", token)) {
			t.Errorf("%s: a commit went unnoticed", name)
		}
	}
}

func TestACommitThatLeftTheHintBehindIsAMove(t *testing.T) {
	f := newFixture(t, nil)
	h, hint := f.handle.(*handle), filepath.Join(f.dir, "metadata", "version-hint.text")
	token := must(h.Tally(t.Context(), "", nil)).Token
	f.check(os.Link(hint, hint+".old"))
	f.append("c")
	f.check(os.Rename(hint+".old", hint))
	if !must(h.Moved(t.Context(), "", token)) {
		t.Error("the commit went unnoticed")
	}
}
