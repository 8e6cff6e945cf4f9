package trash

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"maintd/host/internal/job/reach"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

func TestASearchFindsWhatAnotherTableMovedInAFolderThatIsNotOurs(t *testing.T) {
	ctx, files, dir := t.Context(), store.New(nil), t.TempDir()
	open := func(roots ...table.Root) *Trash { return Open(files, reach.NewRoots(roots), 2) }
	external, link := filepath.Join(dir, "external"), filepath.Join(dir, "link")
	list := &List{}
	list.Add(File{Place: reach.Place{Root: 1, Path: "p=1/a"}, Size: 1})
	run, err := open(table.Root{Location: filepath.Join(dir, "original")}, table.Root{Location: external}).Begin(ctx, Plan{Files: list})
	if err != nil {
		t.Fatal(err)
	}
	err = errors.Join(
		files.Write(ctx, filepath.Join(external, "p=1", "a"), []byte("a")),
		run.Sweep(ctx, func(Item) bool { return true }, &Tally{}, func(int64) {}),
		os.Symlink(filepath.Join(external, "p=1"), link),
	)
	if err != nil {
		t.Fatal(err)
	}

	moved := []string{"file:" + filepath.Join(external, "p=1", "a"), filepath.Join(link, "a")}
	for _, location := range moved {
		findings, err := open(table.Root{Location: filepath.Join(dir, "copy")}).Search(ctx, []string{location, filepath.Join(external, "p=2", "a")})
		if err != nil || len(findings.Held) != 1 || findings.Held[location].RunID != run.ID {
			t.Errorf("got %+v and %v; want only %s, in run %s", findings, err, location, run.ID)
		}
	}
}
