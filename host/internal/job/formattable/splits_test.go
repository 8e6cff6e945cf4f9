package formattable_test

import (
	"context"
	"fmt"
	"os"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"maintd/host/internal/job/formattable"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

func (f *folder) splits() (described, missing string) {
	f.t.Helper()
	splits, absent, err := f.Splits(f.t.Context(), 4)
	f.ok(err)
	for _, split := range splits {
		var ranges []string
		for _, r := range split.Ranges {
			ranges = append(ranges, fmt.Sprintf("%s@%d+%d", strings.TrimPrefix(r.Location, f.Location+"/"), r.Offset, r.Length))
		}
		described += fmt.Sprint(ranges)
	}
	return described, pathsOf(absent)
}

func TestFilesArePackedInOrder(t *testing.T) {
	f := newFolder(t, map[string]int{"dt=1/a/x": 0, "dt=1/a.b": 6, "dt=1/c": 1, "dt=1/d": 23, "dt=1/e": 5, "dt=1/f.gz": 30, "dt=2/\uffff": 1, "dt=2/😀": 1}, "2", "1", "2")
	f.Options = map[string]string{"source.split.target-size": "10 b", "source.split.open-file-cost": "4"}
	got, _ := f.splits()
	f.same(got, "[dt=2/😀@0+1 dt=2/\uffff@0+1][dt=1/a.b@0+6 dt=1/a/x@0+0][dt=1/c@0+1][dt=1/d@0+10][dt=1/d@10+10][dt=1/d@20+3 dt=1/e@0+5][dt=1/f.gz@0+30]")
	f.Options["csv.line-delimiter"] = "|"
	if got, _ := f.splits(); !strings.Contains(got, "[dt=1/d@0+23]") {
		t.Fatal(got)
	}
	f.Options["source.split.target-size"] = "large"
	_, _, err := f.Splits(t.Context(), 1)
	f.fails(err, "source.split.target-size")
}

func TestOnlyACatalogsPartitionMayLackItsDirectory(t *testing.T) {
	f := newFolder(t, map[string]int{"dt=1/a": 1, "dt=empty/": 0}, "gone", "empty", "1")
	got, missing := f.splits()
	f.same(got+missing, "[dt=1/a@0+1]dt=gone")

	f.Registry = nil
	f.faults.Before(1, storetest.List, "dt=1", func(call storetest.Call) error { return os.RemoveAll(call.Location) })
	_, _, err := f.Splits(t.Context(), 4)
	f.fails(err, "dt=1 does not exist")
	f.ok(os.RemoveAll(f.Location))
	_, _, err = f.Splits(t.Context(), 4)
	f.fails(err, "/t does not exist")
}

func TestAnyOtherFailureFailsTheScan(t *testing.T) {
	f := newFolder(t, map[string]int{"dt=1/a": 1, "dt=2/deep/a": 1}, "1", "2")
	f.faults.FailAt(1, storetest.List, "deep")
	splits, _, err := f.Splits(t.Context(), 4)
	if f.fails(err, "injected"); splits != nil {
		t.Fatal(splits)
	}
	f.ok(os.Symlink(".", f.Location+"/dt=1/loop"))
	_, _, err = f.Splits(t.Context(), 4)
	f.fails(err, "nested deeper")
}

func TestTheDefaultDirectoryInAnotherSpellingIsNotCustom(t *testing.T) {
	f := newFolder(t, nil, "1", "2")
	f.Location = "s3://lake/t"
	f.registry.partitions[0].Location, f.registry.partitions[1].Location = "s3a://lake/t/dt=1/", "s3a://lake/other"
	p, err := f.Registered(t.Context())
	f.ok(err)
	f.same(fmt.Sprintln(p[0].Custom, p[0].Directory, p[1].Custom, p[1].Directory), "false s3://lake/t/dt=1 true s3a://lake/other\n")
}

// slowStore has four files in each partition, and counts the listings under way.
type slowStore struct {
	store.Store
	partitions int
	delay      func(dir string) time.Duration

	mu           sync.Mutex
	active, peak int
}

func (s *slowStore) count(change int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.active += change
	s.peak = max(s.peak, s.active)
}

func (s *slowStore) List(_ context.Context, dir string) (entries []store.Entry, _ error) {
	s.count(1)
	defer s.count(-1)
	time.Sleep(s.delay(dir))
	if !strings.Contains(dir, "dt=") {
		for i := range s.partitions {
			entries = append(entries, store.Entry{Name: "dt=" + strconv.Itoa(i), IsDir: true})
		}
		return entries, nil
	}
	for i := range 4 {
		entries = append(entries, store.Entry{Name: fmt.Sprintf("part-%d.parquet", i), Size: int64(i+1) * 20 << 20})
	}
	return entries, nil
}

func slowTable(partitions int, delay func(string) time.Duration) (*formattable.Table, *slowStore) {
	st, registry := &slowStore{partitions: partitions, delay: delay}, &listedRegistry{}
	for i := range partitions {
		registry.add(strconv.Itoa(i))
	}
	return &formattable.Table{Layout: table.Layout{Keys: []string{"dt"}, FileFormat: "parquet"}, Store: st, Location: "/t", Registry: registry}, st
}

func TestListingIsBoundedAndKeepsItsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plan := func(parallelism, wantPeak int, managed bool) []formattable.Split {
			ft, st := slowTable(100, func(dir string) time.Duration { return time.Duration(200-int(dir[len(dir)-1])) * time.Second })
			if !managed {
				ft.Registry = nil
			}
			splits, _, err := ft.Splits(t.Context(), parallelism)
			if err != nil || len(splits) != 200 || st.peak != wantPeak {
				t.Fatalf("%d splits, with %d listings at once: %v", len(splits), st.peak, err)
			}
			return splits
		}
		if !reflect.DeepEqual(plan(1, 1, true), plan(7, 7, true)) {
			t.Error("the parallel plan differs from the serial one")
		}
		plan(7, 1, false)
	})
}

func TestMeasuringIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ft, st := slowTable(20, func(string) time.Duration { return time.Second })
		changes, err := ft.PlanRepair(t.Context(), formattable.RepairScope{Measure: true, Parallelism: 8, ListParallelism: 64})
		if err != nil || len(changes.Report) != 20 || st.peak != 8 {
			t.Fatalf("%d listings at once: %v", st.peak, err)
		}
	})
}

func BenchmarkSplitPlanning(b *testing.B) {
	ft, _ := slowTable(5600, func(string) time.Duration { return 20 * time.Millisecond })
	plan := func(parallelism int) ([]formattable.Split, float64) {
		started := time.Now()
		splits, _, err := ft.Splits(b.Context(), parallelism)
		if err != nil || len(splits) != 11200 {
			b.Fatalf("%d splits: %v", len(splits), err)
		}
		return splits, time.Since(started).Seconds()
	}
	for b.Loop() {
		serial, slow := plan(1)
		parallel, fast := plan(64)
		if !reflect.DeepEqual(serial, parallel) {
			b.Fatal("the parallel plan differs from the serial one")
		}
		b.ReportMetric(slow, "serial-s")
		b.ReportMetric(fast, "parallel-s")
		b.ReportMetric(slow/fast, "times-faster")
	}
}
