package trash

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"maintd/host/internal/job/reach"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

func TestARunOfSeveralPartsAndRoots(t *testing.T) {
	ctx, home, external := t.Context(), t.TempDir(), t.TempDir()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	open := func(roots ...string) *Trash {
		var all []table.Root
		for _, root := range roots {
			all = append(all, table.Root{Location: root})
		}
		return Open(store.New(nil), reach.NewRoots(all), 4)
	}
	// The first file lies in one root, and the last, in the list's second part, in another.
	list, first, last := &List{}, filepath.Join(home, "f0"), filepath.Join(external, fmt.Sprint("f", partFiles))
	for i := range partFiles + 1 {
		list.Add(File{Place: reach.Place{Root: i / partFiles, Path: fmt.Sprint("f", i)}, Size: 1})
	}
	check(errors.Join(os.WriteFile(first, []byte("1"), 0o666), os.WriteFile(last, []byte("2"), 0o666)))
	exists := func(item Item) bool { return item.Path == "f0" || item.Root > 0 }
	run, err := open(home, external).Begin(ctx, Plan{Job: "orphans", Files: list})
	check(err)
	check(errors.Join(run.Sweep(ctx, exists, &Tally{}, func(int64) {}), run.Finish(ctx)))
	if kept, _ := filepath.Glob(filepath.Join(external, reach.TrashFolder, "_*", "1", "*")); len(kept) != 1 || run.Files != 2 {
		t.Fatalf("the external root's trash has %q of the run's %d files", kept, run.Files)
	}

	// Roots are found by location, and one that the table has given up is out of bounds.
	for _, c := range []struct {
		roots         []string
		back, outside int
	}{{[]string{home}, 1, 1}, {[]string{home, t.TempDir(), "file:" + external}, 1, 0}} {
		run, err = open(c.roots...).Load(ctx, run.ID)
		check(err)
		back := 0
		check(run.PutBack(ctx, exists, func(Item) { back++ }))
		if lost, outside, err := run.Lost(ctx, exists, 9); err != nil || back != c.back || outside != c.outside || len(lost) > 0 {
			t.Errorf("%+v: %d back, %d outside, %q lost, %v", c, back, outside, lost, err)
		}
	}
	var purged Tally
	check(run.Purge(ctx, &purged))
	for _, file := range []string{first, last} {
		if left, _ := filepath.Glob(filepath.Dir(file) + "/*"); len(left) != 1 || left[0] != file || purged.Files != 2 {
			t.Errorf("after purging %d files, %q is left", purged.Files, left)
		}
	}
}
