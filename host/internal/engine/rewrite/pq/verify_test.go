package pq

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/engine/rewrite/project"
)

// Each mistake leaves a well-formed file, whose pages have the bytes that were written.
func TestVerificationCatchesTheWritersOwnMistakes(t *testing.T) {
	for name, mistake := range map[string]func(numbers, words *chunkWriter){
		"none":                      func(_, _ *chunkWriter) {},
		"a copied page out of turn": func(numbers, _ *chunkWriter) { slices.Reverse(numbers.pages[2:]) },
		"copied pages swapped":      func(numbers, _ *chunkWriter) { slices.Reverse(numbers.pages[:2]) },
		"a wrong index":             func(_, words *chunkWriter) { slices.Reverse(words.open.Indices()[:2]) },
		"a changed entry": func(_, words *chunkWriter) {
			words.dictionary.Value(0)[0] ^= 1
			words.dictionaryBytes = 0
		},
	} {
		var out bytes.Buffer
		w, layout := testWriter(t, &out, false)
		r := NewReader(&limited{1 << 26}, testLimits)
		f, err := r.Open(t.Context(), whole(testFile(t, 2, false)))
		if err != nil {
			t.Fatal(err)
		}
		projection, err := project.New(f.Layout, layout, project.Hints{})
		if err != nil {
			t.Fatal(err)
		}
		numbers, words := w.chunks[0], w.chunks[1]
		numbers.plainOnly = true
		numbers.resetOpen()
		for g, err := range f.Groups("input", projection, len(layout.Leaves)) {
			if err != nil {
				t.Fatal(err)
			}
			if g.Position > 0 { // its last page cannot be copied
				g.Deleted = NewMask(g.Rows)
				g.Deleted.Delete(g.Rows - 1)
			}
			if _, err := r.Move(t.Context(), w, []Part{{Group: g, To: g.Rows, Limit: g.Rows}}); err != nil {
				t.Fatal(err)
			}
		}
		if err := numbers.sealPage(); err != nil || len(numbers.pages) != 4 ||
			slices.IndexFunc(numbers.pages, func(p storedPage) bool { return !p.copied }) != 3 {
			t.Fatalf("wanted three copied pages and a new one: %+v, %v", numbers.paths, err)
		}
		mistake(numbers, words)
		summary, err := w.Finish()
		written, openErr := r.Open(t.Context(), whole(out.Bytes()))
		if err := errors.Join(err, openErr); err != nil {
			t.Fatal(err)
		}
		err = r.Verify(t.Context(), written, summary.Proof)
		if caught := err != nil && strings.Contains(err.Error(), "differs"); caught != (name != "none") || !caught && err != nil {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
