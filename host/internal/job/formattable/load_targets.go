package formattable

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/table"
)

// loadTarget is a partition that a load writes or empties. Its Directory is the
// default one, since an overwrite takes a custom location away.
type loadTarget struct {
	Partition
	registered bool
	// customLocation is where the catalog has the partition, if that is elsewhere.
	customLocation string
	added          table.PartitionFigures
	// old are the files that an overwrite removes, and published counts its own.
	old       []File
	published int
}

// targets finds the partitions of a load, and for an overwrite lists them.
func (l *loader) targets(ctx context.Context, r *loadRecord) ([]*loadTarget, error) {
	byDirectory := map[string]*loadTarget{}
	var specs []table.PartitionSpec
	for _, file := range r.Files {
		if at, err := l.Path(file.Spec); err != nil || at != file.Partition {
			return nil, fmt.Errorf("the load in %s does not fit the table's layout any more; remove that folder", l.folder.location)
		}
		directory := l.Directory(file.Partition)
		t := byDirectory[directory]
		if t == nil {
			t = &loadTarget{Partition: Partition{Spec: file.Spec, Path: file.Partition, Directory: directory}}
			byDirectory[directory], specs = t, append(specs, file.Spec)
		}
		t.added.Files++
		t.added.Bytes += file.Size
		t.added.Rows += file.Rows
		if file.Rows == table.Unknown { // then all are
			t.added.Rows = table.Unknown
		}
	}
	existing, err := l.existing(ctx, specs)
	if err != nil {
		return nil, err
	}
	for _, p := range existing {
		var customLocation string
		if p.Custom {
			customLocation, p.Directory = p.Directory, l.Directory(p.Path)
		}
		if t := byDirectory[p.Directory]; t != nil && p.Custom && !l.Overwrite {
			return nil, fault.Unsupportedf("partition %s has a custom location, to which load does not append; --overwrite moves it back into the table", p.Path)
		} else if t != nil {
			t.Partition, t.registered, t.customLocation = p, true, customLocation
		} else if l.Overwrite && l.isUnderPrefix(p.Spec) {
			byDirectory[p.Directory] = &loadTarget{Partition: p, registered: true, customLocation: customLocation}
		}
	}
	targets := slices.SortedFunc(maps.Values(byDirectory), func(a, b *loadTarget) int { return strings.Compare(a.Directory, b.Directory) })
	if !l.Overwrite {
		return targets, nil
	}
	err = parallel.Each(ctx, loadParallelism, targets, func(ctx context.Context, t *loadTarget) error { return l.listOld(ctx, r, t) })
	if err != nil {
		return nil, err
	}
	// By the catalog's figures too, since an interrupted run may have emptied it.
	return slices.DeleteFunc(targets, func(t *loadTarget) bool {
		knownEmpty := l.Registry == nil || !l.reports || t.Figures.Files == 0 && t.Figures.Rows == 0 && t.Figures.Bytes == 0
		return t.added.Files == 0 && len(t.old) == 0 && !t.Custom && knownEmpty
	}), nil
}

// existing returns at least those of the table's partitions that the load concerns.
func (l *loader) existing(ctx context.Context, specs []table.PartitionSpec) ([]Partition, error) {
	switch emptiesOthers := l.Overwrite && len(l.Prefixes) > 0; {
	case l.Registry == nil && emptiesOthers:
		return l.Discover(ctx, l.Store, l.Location, loadParallelism)
	case l.Registry == nil:
		return nil, nil
	case emptiesOthers:
		return l.Registered(ctx)
	}
	listed, err := l.Registry.Named(ctx, specs)
	if err != nil {
		return nil, err
	}
	return l.Locate(listed)
}

func (l *loader) listOld(ctx context.Context, r *loadRecord, t *loadTarget) error {
	if err := l.checkApart(t.Directory); err != nil { // it may be a link
		return err
	}
	files, err := Files(ctx, l.Store, t.Directory)
	for _, file := range files {
		if strings.HasPrefix(path.Base(file.Location), "load-"+r.ID+"-") {
			t.published++
		} else {
			t.old = append(t.old, file)
		}
	}
	return err
}
