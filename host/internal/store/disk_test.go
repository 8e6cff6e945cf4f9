package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestDisk(t *testing.T) { conform(t, newDiskTarget) }

func newDiskTarget(t *testing.T) target {
	dir := t.TempDir()
	return target{root: dir, judge: diskJudge(dir)}
}

func TestEverySpellingOfALocalPathIsOneFile(t *testing.T) {
	x, s := newDiskTarget(t), open(t, nil)
	x.put(t, "a%20b://f", []byte("x"))
	for _, prefix := range []string{"", "file:", "file://", "file://localhost"} {
		location := prefix + x.root + "/a%20b://f"
		if _, err := s.Stat(t.Context(), location); err != nil || !IsLocal(location) {
			t.Errorf("%s: local %t, %v", location, IsLocal(location), err)
		}
	}
}

func TestContentIsSyncedBeforeItsNameAndNewDirectoriesToo(t *testing.T) {
	x, s := newDiskTarget(t), open(t, nil)
	var events []string
	tuningOf(s).syncFile = func(f *os.File) error {
		event := "." + strings.TrimPrefix(f.Name(), x.root)
		if strings.HasPrefix(event, "./a/b/.maintd-") {
			content, _ := os.ReadFile(f.Name())
			event = string(content)
		}
		if _, err := os.Stat(x.at("a/b/f")); err == nil {
			event += " once published"
		}
		events = append(events, event)
		return nil
	}
	check(t, s.WriteIfAbsent(t.Context(), x.at("a/b/f"), []byte("content")))
	if want := []string{".", "./a", "content", "./a/b once published"}; !slices.Equal(events, want) {
		t.Errorf("synced %q; want %q", events, want)
	}
}

func TestFailedSyncPublishesNothing(t *testing.T) {
	x, s := newDiskTarget(t), open(t, nil)
	tuningOf(s).syncFile = func(*os.File) error { return syscall.ENOSPC }
	wantFailure(t, s.Write(t.Context(), x.at("f"), []byte("x")), "no space left")
	wantFailure(t, s.WriteIfAbsent(t.Context(), x.at("f"), []byte("x")), "no space left")
	x.wantKeys(t)
}

func TestTemporaryFileIsHiddenAndUnlikeASnapshot(t *testing.T) {
	x, s := newDiskTarget(t), open(t, nil)
	w, err := s.Create(t.Context(), x.at("snapshot-7"))
	check(t, err)
	defer w.Abort()
	if keys := x.keys(t); len(keys) != 1 || !strings.HasPrefix(keys[0], ".") || strings.Contains(keys[0], "snapshot") {
		t.Errorf("an open writer shows as %q", keys)
	}
}

func TestPermissionsFollowTheUmask(t *testing.T) {
	x, s := newDiskTarget(t), open(t, nil)
	defer syscall.Umask(syscall.Umask(0o002))
	check(t, s.Write(t.Context(), x.at("d/f"), nil))
	for key, want := range map[string]fs.FileMode{"d": 0o775, "d/f": 0o664} {
		info, err := os.Stat(x.at(key))
		check(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v; want %v", key, info.Mode(), want)
		}
	}
}

func TestHadoopsChecksumGoesOnlyWithTheContentItDescribes(t *testing.T) {
	x, s := newDiskTarget(t), open(t, nil)
	for _, name := range []string{"replaced", "deleted", "kept"} {
		x.put(t, name, []byte("old"))
		x.put(t, "."+name+".crc", []byte("crc"))
	}
	check(t, s.Write(t.Context(), x.at("replaced"), []byte("new")))
	check(t, s.Delete(t.Context(), x.at("deleted")))
	if err := s.WriteIfAbsent(t.Context(), x.at("kept"), nil); !errors.Is(err, ErrExists) {
		t.Errorf("got %v; want ErrExists", err)
	}
	x.wantKeys(t, ".kept.crc", "kept", "replaced")
}

func TestListingFollowsLinksAndFailsOnABrokenOne(t *testing.T) {
	x, s := newDiskTarget(t), open(t, nil)
	volume := filepath.Join(t.TempDir(), "volume")
	check(t, os.Symlink(volume, x.at("dt=1")))
	for _, dir := range []string{x.root, x.at("dt=1"), x.at("dt=1/bucket-0")} {
		_, err := s.List(t.Context(), dir)
		wantFailure(t, err, "dt=1", "link to nowhere")
	}
	check(t, os.Mkdir(volume, 0o777))
	wantNames(t, s, x.root, "dt=1/")
}

func TestNamedPipeIsRefusedWithoutWaiting(t *testing.T) {
	x, s := newDiskTarget(t), open(t, nil)
	check(t, syscall.Mkfifo(x.at("pipe"), 0o666))
	_, err := s.Read(t.Context(), x.at("pipe"), 100)
	wantFailure(t, err, "not a regular file")
}

func BenchmarkDiskReadAt(b *testing.B) {
	s, location, p := open(b, nil), b.TempDir()+"/f", make([]byte, 64<<10)
	check(b, s.Write(b.Context(), location, randomBytes(1<<20)))
	b.SetBytes(int64(len(p)))
	for b.Loop() {
		check(b, s.ReadAt(b.Context(), location, p, 4096))
	}
}

type diskJudge string

func (j diskJudge) put(t *testing.T, key string, data []byte) {
	path := filepath.Join(string(j), key)
	check(t, os.MkdirAll(filepath.Dir(path), 0o777))
	check(t, os.WriteFile(path, data, 0o666))
}

func (j diskJudge) get(t *testing.T, key string) []byte {
	data, err := os.ReadFile(filepath.Join(string(j), key))
	check(t, err)
	return data
}

func (j diskJudge) keys(t *testing.T) (keys []string) {
	check(t, fs.WalkDir(os.DirFS(string(j)), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			keys = append(keys, path)
		}
		return err
	}))
	return keys
}

func (j diskJudge) removeDir(t *testing.T, key string) {
	check(t, os.Remove(filepath.Join(string(j), key)))
}
