package trash_test

import (
	"os"
	"path/filepath"
	"testing"

	"maintd/host/internal/job/reach"
	"maintd/host/internal/job/trash"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

func TestACopyOfATableLeavesTheOriginalsExternalTrash(t *testing.T) {
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	ctx, files, dir := t.Context(), store.New(nil), t.TempDir()
	open := func(home string) *trash.Trash {
		return trash.Open(files, reach.NewRoots([]table.Root{{Location: filepath.Join(dir, home)}, {Location: filepath.Join(dir, "external"), Shared: true}}), 1)
	}
	ok(files.Write(ctx, filepath.Join(dir, "external", "a"), []byte("a")))
	list := &trash.List{}
	list.Add(trash.File{Place: reach.Place{Root: 1, Path: "a"}, Size: 1})
	run, err := open("original").Begin(ctx, trash.Plan{Files: list})
	ok(err)
	ok(run.Sweep(ctx, func(trash.Item) bool { return true }, &trash.Tally{}, func(int64) {}))
	ok(run.Finish(ctx))

	purgeIn := func(home string, want int) {
		t.Helper()
		found, err := open(home).Load(ctx, run.ID)
		ok(err)
		var purged trash.Tally
		ok(found.Purge(ctx, &purged))
		if purged.Files != want {
			t.Errorf("the %s table purged %d files, want %d", home, purged.Files, want)
		}
	}
	ok(os.CopyFS(filepath.Join(dir, "copied"), os.DirFS(filepath.Join(dir, "original"))))
	purgeIn("copied", 0)
	ok(os.Rename(filepath.Join(dir, "original"), filepath.Join(dir, "moved")))
	purgeIn("moved", 1)
}
