package formattable

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// maxPartitions is as many as a catalog's listing may have.
const maxPartitions = 1_000_000

// Partition is a partition and where its files are.
type Partition struct {
	Spec table.PartitionSpec
	// Path is the table's Path of the spec, which identifies the partition.
	Path      string
	Directory string
	// Custom is set if the catalog gives another Directory than the default.
	Custom bool
	// Figures are the catalog's, and unknown for one that was discovered.
	Figures table.PartitionFigures
}

// Registered lists the catalog's partitions in its order, each once. The table
// must have a registry.
func (t *Table) Registered(ctx context.Context) ([]Partition, error) {
	listed, err := t.Registry.Partitions(ctx)
	if err != nil {
		return nil, err
	}
	return t.Locate(listed)
}

// Locate finds the directories of registered partitions, and leaves out repeats.
func (t *Table) Locate(listed []table.RegisteredPartition) ([]Partition, error) {
	partitions, seen := make([]Partition, 0, len(listed)), make(map[string]bool, len(listed))
	for _, r := range listed {
		path, err := t.Path(r.Spec)
		if err != nil {
			return nil, fmt.Errorf("the catalog holds a damaged entry, which must be dropped there: %w", err)
		} else if seen[path] {
			continue
		}
		p := Partition{Spec: r.Spec, Path: path, Directory: t.Directory(path), Figures: r.PartitionFigures}
		if r.Location != "" && store.Canonical(r.Location) != store.Canonical(p.Directory) {
			p.Directory, p.Custom = r.Location, true
		}
		partitions, seen[path] = append(partitions, p), true
	}
	return partitions, nil
}

// Discover finds the partition directories under root, which is laid out as the
// table is, ordered by name. Without partition keys, root is the one partition.
func (t *Table) Discover(ctx context.Context, st store.Store, root string, parallelism int) ([]Partition, error) {
	level := []Partition{{Spec: table.PartitionSpec{}, Directory: root}}
	for _, key := range t.Keys {
		children, err := parallel.Map(ctx, parallelism, level, func(ctx context.Context, parent Partition) ([]Partition, error) {
			return t.children(ctx, st, parent, key)
		})
		if err != nil {
			return nil, err
		}
		level = slices.Concat(children...)
		if len(level) > maxPartitions {
			return nil, fmt.Errorf("%s has more than the limit of %d partitions", root, maxPartitions)
		}
	}
	for i := range level {
		var err error
		level[i].Figures = table.PartitionFigures{Rows: table.Unknown, Files: table.Unknown, Bytes: table.Unknown}
		if level[i].Path, err = t.Path(level[i].Spec); err != nil {
			return nil, err
		}
	}
	return level, nil
}

func (t *Table) children(ctx context.Context, st store.Store, parent Partition, key string) ([]Partition, error) {
	entries, err := st.List(ctx, parent.Directory)
	if err != nil {
		return nil, err
	}
	var children []Partition
	for _, entry := range entries {
		value, ok := t.Value(key, entry.Name)
		if !ok || !entry.IsDir {
			continue
		}
		child := Partition{Spec: maps.Clone(parent.Spec), Directory: store.Join(parent.Directory, entry.Name)}
		if !utf8.ValidString(value) {
			return nil, fmt.Errorf("the name of directory %q is not UTF-8, so no catalog can hold it; rename it", child.Directory)
		}
		child.Spec[key] = value
		children = append(children, child)
	}
	return children, nil
}
