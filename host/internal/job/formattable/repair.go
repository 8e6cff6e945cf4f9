package formattable

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// RepairScope say what a repair may change.
type RepairScope struct {
	Add, Drop bool
	// Measure sets the figures of the partitions that end up registered.
	Measure bool
	// Parallelism bounds the measuring, and ListParallelism the search for directories.
	Parallelism, ListParallelism int
}

// Changes are what a catalog needs to be told, each list ordered by path.
type Changes struct {
	Add, Drop []Partition
	Measured  []Measured
	// Report is those of Measured whose figures the catalog lacks.
	Report []Measured
	// Custom are left alone, as they have a location of their own.
	Custom []Partition
	// Overtaken are left alone, as a writer changed them in the catalog meanwhile.
	Overtaken []Partition
	// Misspelled are directories that readers pass over, as their names are not
	// escaped as Paimon escapes them.
	Misspelled []Partition
}

// NeedRegistry refuses, in the job's name, a table whose partitions no catalog keeps.
func (t *Table) NeedRegistry(job string) error {
	if t.Registry == nil {
		return fault.Unsupportedf("%s needs a format table whose partitions the catalog manages: one that is partitioned, is not external, and has metastore.partitioned-table=true", job)
	}
	return nil
}

// PlanRepair compares the catalog with the directories. It reads only.
func (t *Table) PlanRepair(ctx context.Context, options RepairScope) (*Changes, error) {
	// The catalog goes first. Writers register what they have already written, so a
	// new partition cannot pass for one without a directory.
	registered, err := t.Registered(ctx)
	if err != nil {
		return nil, err
	}
	found, err := t.Discover(ctx, t.Store, t.Location, options.ListParallelism)
	if err != nil {
		return nil, err
	}
	c, known, onDisk := &Changes{}, byPath(registered), map[string]bool{}
	for _, p := range found {
		if directory := t.Directory(p.Path); p.Directory != directory {
			c.Misspelled = append(c.Misspelled, p)
			p.Directory = directory
		}
		if _, ok := known[p.Path]; !ok && options.Add && !onDisk[p.Path] {
			c.Add = append(c.Add, p)
		}
		onDisk[p.Path] = true
	}
	var present, unseen []Partition
	for _, p := range registered {
		switch {
		case p.Custom:
			c.Custom = append(c.Custom, p)
		case onDisk[p.Path]:
			present = append(present, p)
		case options.Drop || options.Measure:
			unseen = append(unseen, p)
		}
	}
	there, gone, err := t.lookAgain(ctx, unseen, options.ListParallelism)
	if err != nil {
		return nil, err
	}
	if options.Drop && len(gone) > 0 {
		if err := t.needRoot(ctx, "no partition was dropped"); err != nil {
			return nil, err
		}
		c.Drop = sortedByPath(gone)
	}
	// In an object store, an emptied partition has no directory. Others show that the table is there.
	if !options.Drop && !store.IsLocal(t.Location) && len(found) > 0 {
		there = append(there, gone...)
	}
	c.Add = sortedByPath(c.Add)
	if options.Measure {
		if c.Measured, err = t.measure(ctx, sortedByPath(slices.Concat(present, there, c.Add)), options.Parallelism, false); err != nil {
			return nil, err
		}
	}
	return c, t.yieldToWriters(ctx, c, known)
}

// lookAgain looks for directories by name. One may be newer than the search, or have
// a hidden name, which does not stop the reader of a registered partition.
func (t *Table) lookAgain(ctx context.Context, partitions []Partition, parallelism int) (there, gone []Partition, err error) {
	directories := &presence{store: t.Store}
	exist, err := parallel.Map(ctx, parallelism, partitions, func(ctx context.Context, p Partition) (bool, error) {
		return directories.exists(ctx, p.Directory)
	})
	for i, exists := range exist {
		if exists {
			there = append(there, partitions[i])
		} else {
			gone = append(gone, partitions[i])
		}
	}
	return there, gone, err
}

// needRoot fails without the table's directory, whose storage may merely be away.
func (t *Table) needRoot(ctx context.Context, consequence string) error {
	// Its parent is the last resort, as credentials may reach only the table.
	if entries, err := t.Store.List(ctx, t.Location); err != nil || len(entries) > 0 {
		return err
	}
	exists, err := (&presence{store: t.Store}).exists(ctx, t.Location)
	if err == nil && !exists {
		return fmt.Errorf("the table's directory %s does not exist, so %s; check its storage, or create it if the table is meant to be empty", t.Location, consequence)
	}
	return err
}

// PlanAnalysis measures every registered partition, with its rows if the files are
// Parquet. It reads only.
func (t *Table) PlanAnalysis(ctx context.Context, parallelism int) (*Changes, error) {
	registered, err := t.Registered(ctx)
	if err != nil {
		return nil, err
	}
	c := &Changes{}
	var own []Partition
	for _, p := range sortedByPath(registered) {
		if p.Custom {
			c.Custom = append(c.Custom, p)
		} else {
			own = append(own, p)
		}
	}
	if c.Measured, err = t.measure(ctx, own, parallelism, t.FileFormat == "parquet"); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(c.Measured, func(m Measured) bool { return m.Found.Files == 0 }) {
		if err := t.needRoot(ctx, "nothing was reported"); err != nil {
			return nil, err
		}
	}
	return c, t.yieldToWriters(ctx, c, byPath(registered))
}

// yieldToWriters chooses the reports, and gives up on each partition whose entry has
// changed since before. The protocol has no conditional change, so this narrows a
// race to the time of sending, and cannot close it.
func (t *Table) yieldToWriters(ctx context.Context, c *Changes, before map[string]Partition) error {
	for _, m := range c.Measured {
		if m.differs() {
			c.Report = append(c.Report, m)
		}
	}
	if len(c.Report)+len(c.Drop) == 0 {
		return nil
	}
	registered, err := t.Registered(ctx)
	if err != nil {
		return err
	}
	now := byPath(registered)
	overtaken := func(p Partition) bool {
		was, is := before[p.Path], now[p.Path]
		if was.Directory == is.Directory && was.Figures == is.Figures {
			return false
		}
		c.Overtaken = append(c.Overtaken, p)
		return true
	}
	c.Drop = slices.DeleteFunc(c.Drop, overtaken)
	c.Report = slices.DeleteFunc(c.Report, func(m Measured) bool { return overtaken(m.Partition) })
	return nil
}

// Apply tells the catalog, adding first. A rerun finishes what a failure leaves.
func (t *Table) Apply(ctx context.Context, c *Changes) error {
	registration, reported := table.Registration{Replace: true}, make(map[string]bool, len(c.Report))
	for _, m := range c.Report {
		registration.Specs, reported[m.Path] = append(registration.Specs, m.Spec), true
		registration.Reports = append(registration.Reports, table.PartitionReport{Spec: m.Spec, PartitionFigures: m.Found})
	}
	for _, p := range c.Add {
		if !reported[p.Path] {
			registration.Specs = append(registration.Specs, p.Spec)
		}
	}
	if len(registration.Specs) > 0 {
		if err := t.Registry.Register(ctx, registration); err != nil {
			return err
		}
	}
	if len(c.Drop) == 0 {
		return nil
	}
	specs := make([]table.PartitionSpec, len(c.Drop))
	for i, p := range c.Drop {
		specs[i] = p.Spec
	}
	err := t.Registry.Drop(ctx, specs)
	if err != nil && len(registration.Specs) > 0 {
		return fault.Errorf(fault.Partial, "partly done: the partitions are registered, but dropping failed; run the repair again: %w", err)
	}
	return err
}

func byPath(partitions []Partition) map[string]Partition {
	index := make(map[string]Partition, len(partitions))
	for _, p := range partitions {
		index[p.Path] = p
	}
	return index
}

func sortedByPath(partitions []Partition) []Partition {
	slices.SortFunc(partitions, func(a, b Partition) int { return strings.Compare(a.Path, b.Path) })
	return partitions
}
