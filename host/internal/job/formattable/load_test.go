package formattable

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

var (
	appending   = LoadRequest{}
	overwriting = LoadRequest{Overwrite: true, TrashGrace: time.Hour}
	underA      = LoadRequest{Overwrite: true, TrashGrace: time.Hour, Prefixes: []table.PartitionSpec{{"dt": "a"}}}
)

func TestLoadAppendsEachFileOnce(t *testing.T) {
	c := newLoadCatalog(t).create(t, "dt hr").staged(map[string]int{
		"dt=a%3Ab/hr=1/x.parquet": 1, "dt=a%3Ab/hr=1/more/x.parquet": 2, "dt=__HIVE_DEFAULT_PARTITION__/hr=2/x": 4, "_temporary/x": 8, ".x.crc": 8,
	})
	source := treeOf(c.source)
	c.load(appending)
	c.holds("dt=__DEFAULT_PARTITION__/hr=2:4", "dt=a%3Ab/hr=1:3")
	loaded := treeOf(c.table.Location)
	if again := c.load(appending); again.Skipped != 3 || !again.Time.IsZero() || treeOf(c.table.Location) != loaded || treeOf(c.source) != source {
		t.Errorf("a second run gave %+v, or files have changed", again)
	}
	for i, want := range []string{"dt=a%3Ab/hr=1:19", "dt=a%3Ab/hr=1:35"} {
		putFile(c.source, fmt.Sprint("dt=a%3Ab/hr=1/y", i), parquetOf(16))
		c.load(appending)
		c.holds("dt=__DEFAULT_PARTITION__/hr=2:4", want)
	}
	c.load(LoadRequest{Again: true})
	c.holds("dt=__DEFAULT_PARTITION__/hr=2:8", "dt=a%3Ab/hr=1:70")
}

func TestConcurrentLoadsSum(t *testing.T) {
	c := newLoadCatalog(t).create(t, "dt")
	var loads sync.WaitGroup
	for i := range 6 {
		own := c.staged(map[string]int{"dt=a/x": 1 << i})
		loads.Go(func() {
			if _, err := own.try(appending); err != nil {
				t.Error(err)
			}
		})
	}
	loads.Wait()
	c.holds("dt=a:63")
}

func TestOverwriteReplacesWhatItWritesAndEmptiesItsPrefix(t *testing.T) {
	catalog := newLoadCatalog(t)
	for _, managed := range []string{"true", "false"} {
		c := catalog.create(t, "dt hr", "metastore.partitioned-table="+managed)
		c.staged(map[string]int{"dt=a/hr=1/x": 1, "dt=a/hr=2/x": 2, "dt=ab/hr=1/x": 4}).load(appending)
		putFile(store.LocalPath(c.table.Location), "dt=a/hr=2/_temporary/other", nil)
		c.staged(map[string]int{"dt=a/hr=1/x": 8}).load(overwriting)
		c.holds("dt=a/hr=1:8", "dt=a/hr=2:2", "dt=ab/hr=1:4")

		c = c.staged(map[string]int{"hr=3/x": 16})
		before, dry := treeOf(c.table.Location), underA
		dry.DryRun = true
		if would := c.load(dry); len(would.Removed) != 2 || len(would.Partitions) != 3 || treeOf(c.table.Location) != before {
			t.Errorf("a dry run gave %+v, or changed the table", would)
		}
		c.load(underA)
		c.holds("dt=a/hr=1:0", "dt=a/hr=2:0", "dt=a/hr=3:16", "dt=ab/hr=1:4")
		after := treeOf(c.table.Location)
		if c.load(underA); treeOf(c.table.Location) != after || !strings.Contains(after, "_temporary/other") {
			t.Errorf("a second run wrote, or another writer's staged file is gone")
		}
		c.staged(map[string]int{"dt=a/hr=3/x": 32}).load(overwriting)
		c.load(underA)
		c.holds("dt=a/hr=1:0", "dt=a/hr=2:0", "dt=a/hr=3:16", "dt=ab/hr=1:4")
	}
}

func TestOverwriteShowsNewFilesFirstAndListsOnce(t *testing.T) {
	c := newLoadCatalog(t).create(t, "dt hr")
	c.staged(map[string]int{"dt=a/hr=1/x": 1}).load(appending)
	reader, watched := *c, *c.table
	faulty := storetest.Wrap(watched.Store)
	watched.Store, c.table = faulty, &watched
	faulty.Before(1, storetest.Move, "hr=1", func(storetest.Call) error {
		if seen := reader.read(); len(seen) != 2 || seen[1].Found.Rows != 2 {
			t.Errorf("before the first removal a reader sees %+v", seen)
		}
		return nil
	})
	c.staged(map[string]int{"dt=a/hr=2/x": 2}).load(underA)
	listings := 0
	for _, call := range faulty.Calls() {
		if call.Op == storetest.List && strings.HasPrefix(call.Location, c.table.Directory("dt=")) {
			listings++
		}
	}
	if reader.holds("dt=a/hr=1:0", "dt=a/hr=2:2"); listings != 2 {
		t.Errorf("two partitions took %d listings", listings)
	}
}

func TestLoadFollowsTheTablesLayout(t *testing.T) {
	catalog := newLoadCatalog(t)
	c := catalog.create(t, "dt hr", "format-table.partition-path-only-value=true")
	c.staged(map[string]int{"a/1/x": 1, "dt=a/hr=1/y": 2, "__DEFAULT_PARTITION__/2/x": 4}).load(appending)
	c.holds("__DEFAULT_PARTITION__/2:4", "a/1:3")
	c.staged(map[string]int{"dt=_a/hr=1/x": 1}).refuses(appending, fault.Usage, "hidden")

	c = catalog.create(t, "")
	c.staged(map[string]int{"x": 1, "y": 2}).load(appending)
	c.staged(map[string]int{"x": 4}).load(overwriting)
	c.holds(":4")
	c.staged(map[string]int{"dt=a/x": 1}).refuses(appending, fault.Usage, "not partitioned")
}

func TestLoadReportsOnlyWhatItKnowsAndMay(t *testing.T) {
	catalog := newLoadCatalog(t)
	c := catalog.create(t, "dt", "file.format=csv")
	putFile(c.source, "dt=a/x.csv", []byte("1\n2\n"))
	c.load(appending)
	if got := c.read()[0].Figures; got.Rows != table.Unknown || got.Files != 1 || got.Bytes != 4 {
		t.Errorf("CSV: got %+v", got)
	}
	c.staged(map[string]int{"dt=a/x": 1}).refuses(appending, fault.Usage, "not a csv file")

	c = catalog.create(t, "dt", reportOption+"=false").staged(map[string]int{"dt=a/x": 1})
	c.load(appending)
	if got := c.read()[0]; got.Figures.Files != table.Unknown || got.Found.Rows != 1 {
		t.Errorf("without a report: got %+v", got)
	}
}

func TestLoadRefusesWhatDoesNotFitBeforeItWrites(t *testing.T) {
	c := newLoadCatalog(t).create(t, "dt hr")
	for name, want := range map[string]string{
		"x": "must be dt=…/hr=…", "hr=1/dt=a/x": "must be", "dt=a/hr=1/min=2/x": "must be", "a/1/x": "must be", "dt=a/hr=noon/x": "not a value of type int", "dt=/hr=1/x": "cannot name",
	} {
		c.staged(map[string]int{"dt=a/hr=1/good": 1, name: 1}).refuses(appending, fault.Usage, want)
	}
	c.refuses(underA, fault.Usage, "no files")
	c = c.staged(map[string]int{"dt=b/hr=1/x": 1})
	c.refuses(underA, fault.Usage, "outside --partitions")
	c.refuses(LoadRequest{Prefixes: []table.PartitionSpec{{"hr": "1"}}}, fault.Usage, "first of the table's partition keys")
	putFile(c.source, "dt=b/hr=1/y", []byte("1,2\n"))
	c.refuses(appending, fault.Usage, "not a parquet file")
	putFile(c.source, "dt=b/hr=1/y", parquetOf(1)[:40])
	c.refuses(appending, fault.Failed, "footer")

	putFile(store.LocalPath(c.table.Location), "dt=a/hr=1/x", parquetOf(1))
	c.source = filepath.Join(c.source, "link")
	sure(0, os.Symlink(store.LocalPath(c.table.Location), c.source))
	c.refuses(overwriting, fault.Usage, "overlaps")
}

func TestOnlyAnOverwriteTakesACustomLocationAway(t *testing.T) {
	c := newLoadCatalog(t).create(t, "dt hr")
	elsewhere := c.staged(map[string]int{"1/x": 1, "2/x": 2}).source
	sure(0, c.table.Registry.Register(t.Context(), table.Registration{
		Specs: []table.PartitionSpec{{"dt": "a", "hr": "1"}, {"dt": "a", "hr": "2"}}, Locations: []string{"file:" + elsewhere + "/1", "file:" + elsewhere + "/2"},
	}))
	before := treeOf(elsewhere)
	c = c.staged(map[string]int{"dt=a/hr=1/x": 4})
	c.refuses(appending, fault.Unsupported, "custom location")
	c.load(underA)
	if c.holds("dt=a/hr=1:4", "dt=a/hr=2:0"); treeOf(elsewhere) != before {
		t.Error("the files at the custom locations have changed")
	}
}

func TestAnInterruptedLoadNeedsItsFlagsButNotItsSource(t *testing.T) {
	c := newLoadCatalog(t).create(t, "dt").staged(map[string]int{"dt=a/x": 1, "dt=b/x": 2})
	faulty := storetest.Wrap(c.table.Store)
	c.table.Store = faulty
	faulty.FailAt(1, storetest.Create, "dt=b")
	if _, err := c.try(appending); fault.ClassOf(err) != fault.Partial {
		t.Fatalf("got %v", err)
	}
	c.refuses(overwriting, fault.Usage, "was interrupted")
	sure(0, os.RemoveAll(c.source))
	if !c.load(appending).Resumed {
		t.Error("the result does not say that it resumed")
	}
	c.holds("dt=a:1", "dt=b:2")

	record := c.table.loadFolder(c.source).file(1, recordSuffix)
	sure(0, faulty.Write(t.Context(), record, []byte(`{"version":2}`)))
	c.refuses(appending, fault.Unsupported, "version 2")
}

func TestARerunAndAnotherOverwriteNeverRemoveEachOther(t *testing.T) {
	c := newLoadCatalog(t).create(t, "dt")
	faulty := storetest.Wrap(c.table.Store)
	c.table.Store = faulty
	first, second := c.staged(map[string]int{"dt=a/x": 1}), c.staged(map[string]int{"dt=a/y": 2})
	faulty.FailAt(1, storetest.Write, doneSuffix)
	if _, err := first.try(overwriting); err == nil {
		t.Fatal("the first load was not interrupted")
	}
	faulty.Before(1, storetest.Move, "dt=a", func(storetest.Call) error {
		first.load(overwriting)
		return nil
	})
	second.load(overwriting)
	c.holds("dt=a:2")
}

// faultyRegistry fails as a Faulty does for a file named "catalog".
type faultyRegistry struct {
	table.PartitionRegistry
	faulty *storetest.Faulty
	call   *func() error
	adds   *int
}

// callingStore is beneath the Faulty, and makes the catalog's call in place of a Stat.
type callingStore struct {
	store.Store
	call *func() error
}

func (s callingStore) Stat(ctx context.Context, location string) (store.Entry, error) {
	if location == "catalog" {
		return store.Entry{}, (*s.call)()
	}
	return s.Store.Stat(ctx, location)
}

func (r faultyRegistry) do(ctx context.Context, call func() error) error {
	*r.call = call
	_, err := r.faulty.Stat(ctx, "catalog")
	return err
}

func (r faultyRegistry) Partitions(ctx context.Context) (found []table.RegisteredPartition, err error) {
	err = r.do(ctx, func() error { found, err = r.PartitionRegistry.Partitions(ctx); return err })
	return found, err
}

func (r faultyRegistry) Named(ctx context.Context, specs []table.PartitionSpec) (found []table.RegisteredPartition, err error) {
	err = r.do(ctx, func() error { found, err = r.PartitionRegistry.Named(ctx, specs); return err })
	return found, err
}

func (r faultyRegistry) Register(ctx context.Context, registration table.Registration) error {
	if !registration.Replace && len(registration.Reports) > 0 {
		*r.adds++
	}
	return r.do(ctx, func() error { return r.PartitionRegistry.Register(ctx, registration) })
}

func TestARerunFinishesALoadThatFailedAtAnyCall(t *testing.T) {
	faults := map[string]func(*storetest.Faulty, int){
		"lost reply": func(f *storetest.Faulty, n int) { f.LoseReplyAt(n, storetest.Any, "") },
		"crash": func(f *storetest.Faulty, n int) {
			for later := range 100 {
				f.FailAt(n+later, storetest.Any, "")
			}
		},
	}
	for name, inject := range faults {
		for _, request := range []LoadRequest{appending, underA} {
			t.Run(fmt.Sprint(name, " overwrite=", request.Overwrite), func(t *testing.T) {
				catalog := newLoadCatalog(t)
				for n := 1; failAndRerun(catalog.create(t, "dt hr"), request, n, inject); n++ {
					if t.Failed() {
						t.Fatalf("after a fault at call %d", n)
					}
				}
			})
		}
	}
}

// failAndRerun reports whether the load made as many as n calls.
func failAndRerun(c *loadCase, request LoadRequest, n int, inject func(*storetest.Faulty, int)) bool {
	putFile(store.LocalPath(c.table.Location), "dt=a/hr=1/old", parquetOf(1))
	putFile(store.LocalPath(c.table.Location), "dt=a/hr=2/old", parquetOf(2))
	old := table.Registration{}
	for _, m := range sure(c.table.measure(c.Context(), sure(c.table.Discover(c.Context(), c.table.Store, c.table.Location, 1)), 1, true)) {
		old.Specs, old.Reports = append(old.Specs, m.Spec), append(old.Reports, table.PartitionReport{Spec: m.Spec, PartitionFigures: m.Found})
	}
	sure(0, c.table.Registry.Register(c.Context(), old))
	c = c.staged(map[string]int{"dt=a/hr=1/x": 4, "dt=a/hr=3/x": 8})

	source, call, adds := treeOf(c.source), new(func() error), 0
	faulty := storetest.Wrap(callingStore{c.table.Store, call})
	c.table.Store, c.table.Registry = faulty, faultyRegistry{c.table.Registry, faulty, call, &adds}
	inject(faulty, n)
	_, _ = c.try(request) // a fault in tidying up is only a warning
	reached := len(faulty.Calls()) >= n
	faulty.Heal()
	if c.load(request); request.Overwrite {
		c.holds("dt=a/hr=1:4", "dt=a/hr=2:0", "dt=a/hr=3:8")
	} else {
		c.holds("dt=a/hr=1:5", "dt=a/hr=2:2", "dt=a/hr=3:8")
	}
	if request.Overwrite {
		c.restore(c.newestRun())
		c.holds("dt=a/hr=1:1", "dt=a/hr=2:2")
	}
	if left := treeOf(c.table.Location); adds > 1 || strings.Contains(left, "staged") || treeOf(c.source) != source {
		c.Errorf("%d reports that add; or the source has changed, or copies are left:\n%s", adds, left)
	}
	return reached
}

func TestLoadRefusesFilesOfAnotherTable(t *testing.T) {
	c := newLoadCatalog(t).create(t, "dt hr").staged(map[string]int{"dt=a/hr=1/x": 1})
	c.columns[0].Type = schema.Type{Kind: schema.String}
	c.refuses(overwriting, fault.Usage, "stores the column id as bigint")
	c.columns[0].Name = "url"
	c.refuses(overwriting, fault.Usage, "none of the table's columns")
}
