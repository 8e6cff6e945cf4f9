package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// target is an empty place to store files, with a second way in that shares no code with the Store.
type target struct {
	root string
	judge
	endpoint   string                                  // empty for local disk
	properties func(endpoint string) map[string]string // nil for local disk
}

type judge interface {
	put(t *testing.T, key string, data []byte)
	get(t *testing.T, key string) []byte
	keys(t *testing.T) []string
}

func (x target) open(t *testing.T) Store {
	if x.properties == nil {
		return open(t, nil)
	}
	return open(t, x.properties(x.endpoint))
}

func (x target) at(key string) string { return Join(x.root, key) }

func (x target) wantKeys(t *testing.T, want ...string) {
	t.Helper()
	if got := slices.Sorted(slices.Values(x.keys(t))); !slices.Equal(got, want) {
		t.Fatalf("the store holds %q; want %q", got, want)
	}
}

func randomBytes(n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
	return data
}

// conform runs what every kind of storage must do.
func conform(t *testing.T, newTarget func(*testing.T) target) {
	for name, test := range map[string]func(*testing.T, target, Store){
		"NamesAreLiteral":                namesAreLiteral,
		"MissingFilesAreNotFound":        missingFilesAreNotFound,
		"ReadsAreExactOrFail":            readsAreExactOrFail,
		"WriteReplaces":                  writeReplaces,
		"ListsChildrenByName":            listsChildrenByName,
		"ListsPastOnePage":               listsPastOnePage,
		"CreatedFileAppearsOnClose":      createdFileAppearsOnClose,
		"DiscardedFileLeavesNothing":     discardedFileLeavesNothing,
		"MovesAndCopiesKeepNamesLiteral": movesAndCopiesKeepNamesLiteral,
		"OnlyAMoveReplaces":              onlyAMoveReplaces,
		"RemovesManyByTheirLiteralNames": removesManyByTheirLiteralNames,
		"VersionFollowsTheContent":       versionFollowsTheContent,
		"OneOfManyRivalsWins":            oneOfManyRivalsWins,
		"EqualContentIsStillARivalsFile": equalContentIsStillARivalsFile,
	} {
		t.Run(name, func(t *testing.T) {
			x := newTarget(t)
			test(t, x, x.open(t))
		})
	}
}

func namesAreLiteral(t *testing.T, x target, s Store) {
	ctx := t.Context()
	for _, name := range []string{"t=10%3A00", "100%", "a b+c", "a#b", "a?b=c&d", `"q"`, "a..", "é😀", "__0x25__", "a:b;c", "a\tb"} {
		dir, theirs, ours := "p="+name, "theirs-"+name, "ours-"+name
		x.put(t, dir+"/"+theirs, []byte(name))

		data, err := s.Read(ctx, x.at(dir+"/"+theirs), 100)
		check(t, err)
		entry, err := s.Stat(ctx, x.at(dir+"/"+theirs))
		check(t, err)
		if string(data) != name || entry.Name != theirs {
			t.Errorf("%q: read %q from %q", name, data, entry.Name)
		}
		check(t, s.WriteIfAbsent(ctx, x.at(dir+"/"+ours), nil))
		check(t, s.Write(ctx, x.at(dir+"/"+ours), []byte(name)))
		x.wantKeys(t, dir+"/"+ours, dir+"/"+theirs)
		wantNames(t, s, x.root, dir+"/")
		wantNames(t, s, x.at(dir), ours, theirs)

		for _, file := range []string{ours, theirs} {
			check(t, s.Delete(ctx, x.at(dir+"/"+file)))
		}
		x.wantKeys(t)
		if d, ok := x.judge.(diskJudge); ok {
			d.removeDir(t, dir)
		}
	}
}

func missingFilesAreNotFound(t *testing.T, x target, s Store) {
	ctx := t.Context()
	x.put(t, "dir/file", []byte("x"))
	for _, key := range []string{"absent", "absent/file", "dir", "dir/", "", "dir/file/below"} {
		_, readErr := s.Read(ctx, x.at(key), 100)
		_, statErr := s.Stat(ctx, x.at(key))
		for _, err := range []error{readErr, statErr, s.ReadAt(ctx, x.at(key), make([]byte, 1), 0)} {
			if !errors.Is(err, ErrNotFound) || !strings.Contains(err.Error(), x.at(key)) {
				t.Errorf("%q: got %v; want ErrNotFound and the location", key, err)
			}
		}
	}
	check(t, s.Delete(ctx, x.at("absent")))
	wantFailure(t, s.Delete(ctx, x.root))
	wantNames(t, s, x.at("absent"))
	wantNames(t, s, x.at("dir/file"))
	x.wantKeys(t, "dir/file")
}

func readsAreExactOrFail(t *testing.T, x target, s Store) {
	ctx, data := t.Context(), randomBytes(1000)
	x.put(t, "f", data)
	for _, r := range []struct{ offset, length int }{{0, 1000}, {0, 1}, {999, 1}, {10, 500}, {1000, 0}} {
		p := make([]byte, r.length)
		check(t, s.ReadAt(ctx, x.at("f"), p, int64(r.offset)))
		if !bytes.Equal(p, data[r.offset:][:r.length]) {
			t.Errorf("wrong bytes for %+v", r)
		}
	}
	for _, offset := range []int64{991, 1000, 5000, -1} {
		wantFailure(t, s.ReadAt(ctx, x.at("f"), make([]byte, 10), offset), x.at("f"))
	}
	if got, err := s.Read(ctx, x.at("f"), 1000); err != nil || !bytes.Equal(got, data) {
		t.Errorf("read %d bytes at the limit: %v", len(got), err)
	}
	_, err := s.Read(ctx, x.at("f"), 999)
	wantFailure(t, err, "limit of 999")
}

func writeReplaces(t *testing.T, x target, s Store) {
	for _, content := range []string{"a long first version", "short", ""} {
		check(t, s.Write(t.Context(), x.at("a/b/f"), []byte(content)))
		read, err := s.Read(t.Context(), x.at("a/b/f"), 100)
		check(t, err)
		if stored := x.get(t, "a/b/f"); string(stored) != content || string(read) != content {
			t.Errorf("stored %q and read %q; want %q", stored, read, content)
		}
	}
	x.wantKeys(t, "a/b/f")
}

func listsChildrenByName(t *testing.T, x target, s Store) {
	// By key, "a-b" comes before "a/"; by name, after.
	for _, key := range []string{"d/z", "d/a/deep/f", "d/a-b", "d/.hidden", "d2/f"} {
		x.put(t, key, []byte("123"))
	}
	wantNames(t, s, x.at("d"), ".hidden", "a/", "a-b", "z")
	entries, err := s.List(t.Context(), x.at("d/"))
	check(t, err)
	stat, err := s.Stat(t.Context(), x.at("d/z"))
	check(t, err)
	for _, entry := range []Entry{entries[3], stat} {
		if entry.Name != "z" || entry.Size != 3 || time.Since(entry.Modified).Abs() > time.Hour {
			t.Errorf("got %+v", entry)
		}
	}
}

func listsPastOnePage(t *testing.T, x target, s Store) {
	var want []string
	for i := range listPageSize + 5 {
		want = append(want, fmt.Sprintf("f%04d", i))
		x.put(t, "d/"+want[i], []byte("x"))
	}
	wantNames(t, s, x.at("d"), want...)
}

func createdFileAppearsOnClose(t *testing.T, x target, s Store) {
	for _, size := range []int{0, 100, 2*partSize + 1} {
		key, data := fmt.Sprintf("t=1%%3A0#/%d", size), randomBytes(size)
		w, err := s.Create(t.Context(), x.at(key))
		check(t, err)
		for chunk := range slices.Chunk(data, 300_000) {
			_, err := w.Write(chunk)
			check(t, err)
		}
		if slices.Contains(x.keys(t), key) {
			t.Errorf("%s appeared before Close", key)
		}
		check(t, w.Close())
		w.Abort()
		check(t, w.Close())
		if !bytes.Equal(x.get(t, key), data) {
			t.Errorf("%s has the wrong bytes", key)
		}
		_, err = w.Write([]byte("late"))
		wantFailure(t, err, "closed")
	}
}

func discardedFileLeavesNothing(t *testing.T, x target, s Store) {
	for _, size := range []int{0, 100, 2*partSize + 1} {
		for _, abort := range []bool{true, false} {
			ctx, cancel := context.WithCancel(t.Context())
			w, err := s.Create(ctx, x.at("f"))
			check(t, err)
			_, err = w.Write(make([]byte, size))
			check(t, err)
			if abort {
				w.Abort()
				wantFailure(t, w.Close(), "discarded")
			}
			cancel()
			if err := w.Close(); !abort && !errors.Is(err, context.Canceled) {
				t.Errorf("Close after cancelling gave %v", err)
			}
			x.wantKeys(t)
		}
	}
}

func oneOfManyRivalsWins(t *testing.T, x target, s Store) {
	for round := range 10 {
		key, errs := fmt.Sprintf("snapshot/snapshot-%d", round), make([]error, 8)
		var rivals sync.WaitGroup
		for i := range errs {
			rivals.Go(func() { errs[i] = s.WriteIfAbsent(t.Context(), x.at(key), []byte{byte(i)}) })
		}
		rivals.Wait()
		winner := int(x.get(t, key)[0])
		for i, err := range errs {
			if i == winner && err != nil || i != winner && !errors.Is(err, ErrExists) {
				t.Fatalf("the file is writer %d's, and writer %d got %v", winner, i, err)
			}
		}
	}
	if keys := x.keys(t); len(keys) != 10 {
		t.Errorf("the race left %q", keys)
	}
}

func equalContentIsStillARivalsFile(t *testing.T, x target, s Store) {
	x.put(t, "f", []byte("same"))
	if err := s.WriteIfAbsent(t.Context(), x.at("f"), []byte("same")); !errors.Is(err, ErrExists) {
		t.Errorf("got %v; want ErrExists", err)
	}
}

// wantNames compares a listing, in which directories end with a slash.
func wantNames(t *testing.T, s Store, dir string, want ...string) {
	t.Helper()
	entries, err := s.List(t.Context(), dir)
	check(t, err)
	var got []string
	for _, entry := range entries {
		if entry.IsDir {
			entry.Name += "/"
		}
		got = append(got, entry.Name)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s lists %q; want %q", dir, got, want)
	}
}
