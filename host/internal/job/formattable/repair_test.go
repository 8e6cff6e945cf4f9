package formattable_test

import (
	"fmt"
	"os"
	"testing"

	"pgregory.net/rapid"

	"maintd/host/internal/job/formattable"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

var syncAll = formattable.RepairScope{Add: true, Drop: true, Measure: true, Parallelism: 1, ListParallelism: 1}

func (f *folder) repair(options formattable.RepairScope) *formattable.Changes {
	f.t.Helper()
	changes, err := f.PlanRepair(f.t.Context(), options)
	f.ok(err)
	f.ok(f.Apply(f.t.Context(), changes))
	return changes
}

func TestAValueSurvivesItsDirectoryName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		key, value := "k"+rapid.String().Draw(t, "key"), "v"+rapid.String().Draw(t, "value")
		ft := formattable.Table{Layout: table.Layout{Keys: []string{key}, ValueOnly: rapid.Bool().Draw(t, "valueOnly")}}
		name, err := ft.Path(table.PartitionSpec{key: value})
		if got, ok := ft.Value(key, name); err != nil || !ok || got != value {
			t.Fatalf("%q came back from %q as %q: %v", value, name, got, err)
		}
	})
}

func TestADamagedSpecIsAnError(t *testing.T) {
	for want, spec := range map[string]table.PartitionSpec{
		`no value for the key "dt"`: {"hr": "1"}, "other keys": {"dt": "1", "hr": "1"}, `value ".."`: {"dt": ".."}, `value ""`: {"dt": ""},
	} {
		f := newFolder(t, nil, "1")
		f.ValueOnly, f.registry.partitions[0].Spec = true, spec
		_, err := f.PlanRepair(t.Context(), syncAll)
		f.fails(err, want)
		_, _, err = f.Splits(t.Context(), 4)
		f.fails(err, want)
	}
}

func TestRepairSeesWhatAReaderSees(t *testing.T) {
	f := newFolder(t, map[string]int{
		"dt=01/a": 1, "dt=01/deep/er/b": 2, "dt=01/_temporary/c": 4, "dt=01/.a.crc": 8, "dt=a%2Fb/": 0,
		"_temporary/dt=2/a": 1, "hr=1/a": 1, "dt=/a": 1, "dt=file": 1, "dt=x:y/a": 1,
	})
	changes := f.repair(syncAll)
	f.same(pathsOf(changes.Add), "dt=01 dt=a%2Fb dt=x%3Ay")
	f.same(pathsOf(changes.Misspelled), "dt=x%3Ay")
	var got string
	for _, r := range f.registry.told[0].Reports {
		got += fmt.Sprintln(r.Spec["dt"], r.Rows, r.Files, r.Bytes, r.LastCreated.IsZero())
	}
	f.same(got, "01 -1 2 3 false\na/b 0 0 0 true\nx:y 0 0 0 true\n")
}

func TestAnyFailedListingAbortsARepair(t *testing.T) {
	for _, parallelism := range []int{1, 8} {
		f := newFolder(t, map[string]int{"dt=1/a": 1, "dt=2/deep/a": 1, "dt=3/a": 1}, "1", "gone")
		options := syncAll
		options.Parallelism, options.ListParallelism = parallelism, parallelism
		f.repair(options)
		listings := len(f.faults.Calls())
		f.same(fmt.Sprint(listings), "7")
		for n := range listings {
			f.faults.Heal()
			f.faults.FailAt(n+1, storetest.List, "")
			_, err := f.PlanRepair(t.Context(), options)
			f.fails(err, "injected")
		}
	}
}

func TestOnlyARootThatExistsMayBeEmpty(t *testing.T) {
	f := newFolder(t, nil, "1")
	_, err := f.PlanRepair(t.Context(), syncAll)
	f.fails(err, "no partition was dropped")
	_, err = f.PlanAnalysis(t.Context(), 1)
	f.fails(err, "nothing was reported")
	f.put("", 0)
	f.same(pathsOf(f.repair(syncAll).Drop), "dt=1")
}

func TestADirectoryThatVanishesMeasuresAsZero(t *testing.T) {
	f := newFolder(t, map[string]int{"dt=1/a": 1}, "1")
	f.faults.Before(1, storetest.List, "dt=1", func(call storetest.Call) error { return os.RemoveAll(call.Location) })
	if found := f.repair(syncAll).Measured[0].Found; found != (table.PartitionFigures{}) {
		t.Fatalf("%+v", found)
	}
}

func TestARegisteredHiddenDirectoryIsKept(t *testing.T) {
	f := newFolder(t, map[string]int{"_x/a": 1, "_temporary/a": 1, nullName + "/a": 1}, "_x", "_gone")
	f.ValueOnly = true
	changes := f.repair(syncAll)
	f.same(pathsOf(changes.Add)+"|"+pathsOf(changes.Drop), nullName+"|_gone")
}

func TestRepairYieldsToWriters(t *testing.T) {
	f := newFolder(t, map[string]int{"dt=1/a": 1, "dt=2/a": 1, "dt=3/a": 1}, "1", "gone", "3", "2")
	f.faults.Before(1, storetest.List, "dt=3", func(storetest.Call) error {
		f.registry.partitions[0].Files++
		f.registry.partitions[1].Files++
		f.registry.partitions = f.registry.partitions[:3]
		return nil
	})
	f.same(pathsOf(f.repair(syncAll).Overtaken), "dt=gone dt=1 dt=2")
	f.same(fmt.Sprint(f.registry.told[0].Specs, f.registry.dropped), "[map[dt:3]] []")
}

func TestARootThatVanishesDuringTheSearchDropsNothing(t *testing.T) {
	f := newFolder(t, map[string]int{"dt=1/hr=1/a": 1, "dt=2/hr=1/a": 1}, "2")
	f.Keys, f.registry.partitions[0].Spec["hr"] = []string{"dt", "hr"}, "1"
	f.faults.Before(1, storetest.List, "dt=2", func(storetest.Call) error { return os.RemoveAll(f.Location) })
	_, err := f.PlanRepair(t.Context(), syncAll)
	f.fails(err, "no partition was dropped")
}
