package formattable

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/job/reach"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

func (c *loadCase) tryRestore(id string) (*Restored, error) {
	return c.table.Restore(c.Context(), sure(c.table.Trash().Load(c.Context(), id)))
}

func (c *loadCase) restore(id string) *Restored {
	c.Helper()
	restored, err := c.tryRestore(id)
	if err != nil {
		c.Fatal(err)
	}
	return restored
}

func (c *loadCase) newestRun() string {
	runs, _, err := c.table.Trash().Runs(c.Context())
	return sure(runs, err)[len(runs)-1].ID
}

func TestAnOverwriteCanBeUndoneAndRedone(t *testing.T) {
	catalog := newLoadCatalog(t)
	for _, managed := range []string{"true", "false"} {
		c := catalog.create(t, "dt hr", "metastore.partitioned-table="+managed)
		c.staged(map[string]int{"dt=a/hr=1/x": 1, "dt=a/hr=2/x": 2, "dt=b/hr=1/x": 4}).load(appending)
		run := c.staged(map[string]int{"dt=a/hr=1/x": 8, "dt=a/hr=3/x": 16}).load(underA).Run
		c.staged(map[string]int{"dt=a/hr=1/later": 32}).load(appending)

		undone := c.restore(run.ID)
		c.holds("dt=a/hr=1:33", "dt=a/hr=2:2", "dt=b/hr=1:4")
		before := treeOf(c.table.Location)
		if c.restore(run.ID); treeOf(c.table.Location) != before {
			t.Error("a second restore changed files; want it to do nothing")
		}

		c.restore(undone.Removal.ID)
		c.holds("dt=a/hr=1:40", "dt=a/hr=2:0", "dt=a/hr=3:16", "dt=b/hr=1:4")
	}
}

func TestUndoingAnOverwriteGivesACustomLocationBack(t *testing.T) {
	c := newLoadCatalog(t).create(t, "dt")
	elsewhere := "file:" + c.staged(map[string]int{"x": 1}).source
	sure(0, c.table.Registry.Register(t.Context(), table.Registration{Specs: []table.PartitionSpec{{"dt": "a"}}, Locations: []string{elsewhere}}))
	undone := c.restore(c.staged(map[string]int{"dt=a/x": 2}).load(overwriting).Run.ID)
	c.holds("dt=a:1")
	c.restore(undone.Removal.ID)
	c.holds("dt=a:2")
}

func TestOverwritesAreUndoneNewestFirst(t *testing.T) {
	c := newLoadCatalog(t).create(t, "")
	c.staged(map[string]int{"x": 1}).load(appending)
	first := c.staged(map[string]int{"x": 2}).load(overwriting).Run
	second := c.staged(map[string]int{"x": 4}).load(overwriting).Run
	if _, err := c.tryRestore(first.ID); fault.ClassOf(err) != fault.Conflict {
		t.Errorf("got %v; want a conflict with the later overwrite", err)
	}
	c.holds(":4")
	c.restore(second.ID)
	c.restore(first.ID)
	c.holds(":1")
}

func TestARestoreThatLacksAFileChangesNothing(t *testing.T) {
	c := newLoadCatalog(t).create(t, "dt")
	c.staged(map[string]int{"dt=a/x": 1, "dt=a/y": 2}).load(appending)
	run := c.staged(map[string]int{"dt=a/x": 4}).load(overwriting).Run
	held := sure(filepath.Glob(filepath.Join(store.LocalPath(c.table.Location), reach.TrashFolder, "_*", "0", "*")))
	sure(0, os.Remove(held[0]))
	if _, err := c.tryRestore(run.ID); err == nil || !strings.Contains(err.Error(), "nothing was restored") {
		t.Errorf("got %v; want a refusal", err)
	}
	c.holds("dt=a:4")
}

func TestARerunFinishesARestoreThatFailedAtAnyCall(t *testing.T) {
	catalog := newLoadCatalog(t)
	for n := 1; ; n++ {
		c := catalog.create(t, "dt")
		c.staged(map[string]int{"dt=a/x": 1}).load(appending)
		run := c.staged(map[string]int{"dt=a/x": 2, "dt=a/y": 4}).load(overwriting).Run
		c.staged(map[string]int{"dt=a/later": 8}).load(appending)
		faulty := storetest.Wrap(c.table.Store)
		c.table.Store = faulty
		faulty.LoseReplyAt(n+1, storetest.Any, "") // The first call reads the record.
		_, err := c.tryRestore(run.ID)
		reached := len(faulty.Calls()) > n
		faulty.Heal()
		if !reached {
			return
		} else if err == nil {
			continue // It was a footer, which only leaves a row count unknown.
		}
		c.restore(run.ID)
		if c.holds("dt=a:9"); t.Failed() {
			t.Fatalf("after %v", err)
		}
	}
}

func TestTheNextLoadPurgesWhatIsDue(t *testing.T) {
	c := newLoadCatalog(t).create(t, "dt")
	c.staged(map[string]int{"dt=a/x": 1}).load(appending)
	kept := c.staged(map[string]int{"dt=a/x": 2}).load(LoadRequest{Overwrite: true, TrashGrace: time.Hour}).Run
	c.staged(map[string]int{"dt=a/x": 4}).load(LoadRequest{Overwrite: true, TrashGrace: time.Nanosecond})
	if run := c.staged(map[string]int{"dt=a/x": 8}).load(LoadRequest{Overwrite: true, NoTrash: true}).Run; run != nil {
		t.Errorf("a load without a trash left the run %s", run.ID)
	}
	if newest := c.newestRun(); newest != kept.ID {
		t.Errorf("the newest run is %s; want %s, which is not due", newest, kept.ID)
	}
	if purged := sure(c.table.PurgeTrash(t.Context(), PurgeOptions{Now: true})); purged.Files != 1 || strings.Contains(treeOf(c.table.Location), reach.TrashFolder) {
		t.Errorf("purged %+v; want one file, and no trash left", purged)
	}
	c.holds("dt=a:8")
}

func TestAnOverwriteThatCouldNotBeUndoneIsRefused(t *testing.T) {
	c := newLoadCatalog(t).create(t, "dt")
	c.staged(map[string]int{"dt=b/x": 1}).load(appending)
	sure(0, os.Symlink(c.staged(map[string]int{"x": 2}).source, filepath.Join(store.LocalPath(c.table.Location), "dt=a")))
	c = c.staged(map[string]int{"dt=a/x": 4})
	c.refuses(overwriting, fault.Unsupported, "--no-trash")
	c.load(LoadRequest{Overwrite: true, NoTrash: true})
	c.holds("dt=a:4", "dt=b:1")
}

func TestAnInterruptedOverwriteWithARecordOfVersion1EndsThroughTheTrash(t *testing.T) {
	c := newLoadCatalog(t).create(t, "dt")
	c.staged(map[string]int{"dt=a/x": 1}).load(appending)
	folder, staged := store.LocalPath(c.table.loadFolder(c.source).location), parquetOf(2)
	putFile(folder, "1.staged-abc-0", staged)
	putFile(folder, "1.json", fmt.Appendf(nil, `{"version":1,"number":1,"id":"abc","overwrite":true,"prefixes":null,"earlier":null,
		"files":[{"source":"dt=a/x","size":%d,"modified_ns":1,"partition":"dt=a","spec":{"dt":"a"},"rows":2}]}`, len(staged)))
	run := c.load(overwriting).Run
	c.holds("dt=a:2")
	c.restore(run.ID)
	c.holds("dt=a:1")
}

type storeWithoutDeletes struct{ store.Store }

func (storeWithoutDeletes) CheckDeletes(context.Context, string) error {
	return fault.Unsupportedf("deleting is turned off")
}

func TestAnOverwriteIsRefusedWhereNothingMayBeDeleted(t *testing.T) {
	c := newLoadCatalog(t).create(t, "dt")
	c.staged(map[string]int{"dt=a/x": 1}).load(appending)
	c.table.Store = storeWithoutDeletes{c.table.Store}
	c.staged(map[string]int{"dt=a/x": 2}).refuses(overwriting, fault.Unsupported, "turned off")
}
