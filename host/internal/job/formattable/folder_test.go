package formattable_test

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/job/formattable"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

const nullName = "__DEFAULT_PARTITION__"

// listedRegistry has fixed partitions, and records what it is told.
type listedRegistry struct {
	table.PartitionRegistry
	partitions []table.RegisteredPartition
	told       []table.Registration
	dropped    []table.PartitionSpec
}

func (r *listedRegistry) Partitions(context.Context) ([]table.RegisteredPartition, error) {
	return slices.Clone(r.partitions), nil
}

func (r *listedRegistry) Register(_ context.Context, registration table.Registration) error {
	r.told = append(r.told, registration)
	return nil
}

func (r *listedRegistry) Drop(_ context.Context, specs []table.PartitionSpec) error {
	r.dropped = append(r.dropped, specs...)
	return nil
}

func (r *listedRegistry) add(values ...string) {
	for _, value := range values {
		r.partitions = append(r.partitions, table.RegisteredPartition{PartitionReport: table.PartitionReport{Spec: table.PartitionSpec{"dt": value}}})
	}
}

// folder is a table on disk, partitioned by dt.
type folder struct {
	*formattable.Table
	t        *testing.T
	faults   *storetest.Faulty
	registry *listedRegistry
}

func newFolder(t *testing.T, files map[string]int, registered ...string) *folder {
	f := &folder{t: t, faults: storetest.Wrap(store.New(nil)), registry: &listedRegistry{}}
	f.Table = &formattable.Table{
		Layout: table.Layout{Keys: []string{"dt"}, DefaultName: nullName, FileFormat: "csv"},
		Store:  f.faults, Location: filepath.Join(t.TempDir(), "t"), Options: map[string]string{}, Registry: f.registry,
	}
	f.registry.add(registered...)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		f.put(name, files[name])
	}
	return f
}

// put writes a file, or makes a directory if the name ends in a slash.
func (f *folder) put(name string, size int) {
	directory, file := filepath.Split(f.Location + "/" + name)
	f.ok(os.MkdirAll(directory, 0o750))
	if file != "" {
		f.ok(os.WriteFile(directory+file, make([]byte, size), 0o600))
	}
}

func (f *folder) ok(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *folder) fails(err error, want string) {
	f.t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		f.t.Fatalf("want an error with %q, got %v", want, err)
	}
}

func (f *folder) same(got, want string) {
	f.t.Helper()
	if got != want {
		f.t.Fatalf("got  %s\nwant %s", got, want)
	}
}

func pathsOf(partitions []formattable.Partition) string {
	var paths []string
	for _, p := range partitions {
		paths = append(paths, p.Path)
	}
	return strings.Join(paths, " ")
}
