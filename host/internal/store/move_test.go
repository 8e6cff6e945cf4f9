package store

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func movesAndCopiesKeepNamesLiteral(t *testing.T, x target, s Store) {
	ctx := t.Context()
	for _, name := range []string{"t=10%3A00", "100%", "a b+c", "a#b", "a?b=c&d", "é😀", "__0x25__"} {
		live, moved := "a/"+name, "b/c/"+name
		x.put(t, live, []byte(name))
		// The second move finds its target there: on disk, as the very same file.
		for range 2 {
			check(t, s.Move(ctx, x.at(live), x.at(moved)))
			x.wantKeys(t, moved)
			check(t, s.CopyIfAbsent(ctx, x.at(moved), x.at(live)))
			x.wantKeys(t, live, moved)
		}
		if got := x.get(t, live); string(got) != name {
			t.Errorf("%q came back as %q", name, got)
		}
		check(t, errors.Join(s.Delete(ctx, x.at(live)), s.Delete(ctx, x.at(moved))))
	}
}

func onlyAMoveReplaces(t *testing.T, x target, s Store) {
	ctx := t.Context()
	x.put(t, "dir/a", []byte("a"))
	x.put(t, "b", []byte("b"))
	if err := s.CopyIfAbsent(ctx, x.at("dir/a"), x.at("b")); !errors.Is(err, ErrExists) {
		t.Errorf("copying onto a file: got %v; want ErrExists", err)
	}
	for _, from := range []string{"absent", "dir"} {
		for _, err := range []error{s.Move(ctx, x.at(from), x.at("b")), s.CopyIfAbsent(ctx, x.at(from), x.at("c"))} {
			if !errors.Is(err, ErrNotFound) {
				t.Errorf("from %s: got %v; want ErrNotFound", from, err)
			}
		}
	}
	wantFailure(t, s.Move(ctx, x.at("b"), x.at("b")), "not another file")
	wantFailure(t, s.Move(ctx, x.at("b"), "gs://another/b"), "another bucket")
	if got := x.get(t, "b"); string(got) != "b" {
		t.Errorf("b holds %q after calls that failed", got)
	}
	check(t, s.Move(ctx, x.at("dir/a"), x.at("b")))
	x.wantKeys(t, "b")
	if got := x.get(t, "b"); string(got) != "a" {
		t.Errorf("b holds %q; want what was moved there", got)
	}
}

func TestDiskMoveDropsChecksumsAndACopyIsNew(t *testing.T) {
	dir, s, ctx := t.TempDir(), open(t, nil), t.Context()
	at := func(name string) string { return filepath.Join(dir, name) }
	old := time.Now().Add(-time.Hour)
	check(t, errors.Join(os.WriteFile(at("f"), []byte("x"), 0o666), os.WriteFile(at(".f.crc"), nil, 0o666), os.Chtimes(at("f"), old, old)))
	check(t, os.Symlink(dir, at("link")))
	wantFailure(t, s.Move(ctx, at("f"), at("link/f")), "not another file")

	check(t, s.Move(ctx, at("f"), at("g")))
	check(t, s.CopyIfAbsent(ctx, at("g"), at("h")))
	check(t, disk{(*os.File).Sync}.copyBytes(ctx, at("g"), at("i"), true)) // as between volumes
	wantNames(t, s, dir, "g", "h", "i", "link/")
	entries, err := s.List(ctx, dir)
	check(t, err)
	if h, i, link := entries[1], entries[2], entries[3]; time.Since(h.Modified) > 30*time.Minute || h.IsLink || i.Size != 1 || !link.IsLink {
		t.Errorf("got %+v; want new copies of one byte, and one link", entries)
	}
}
