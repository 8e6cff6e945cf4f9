package formattable

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/job/trash"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// Restored is what Restore did.
type Restored struct {
	// Runs are those of the overwrite, oldest first.
	Runs  []string
	Files int
	// Removal is the new run that holds the overwrite's own files. It can be restored in turn.
	Removal *trash.Run
}

// restorer takes one overwrite back.
type restorer struct {
	*Table
	bin tableTrash

	id   string       // of the overwrite
	runs []*trash.Run // oldest first
	// resumes is set if an earlier restore has begun to remove the overwrite's files.
	resumes    bool
	partitions []*restoredPartition
	// old has the paths of the files that the overwrite replaced.
	old map[string]bool
}

type restoredPartition struct {
	formerPartition
	path string
	// loaded are the overwrite's files that are still there, and others those that writers
	// have added since.
	loaded, others []File
}

// Restore undoes the overwrite that a run belongs to. The old files come back, the
// overwrite's own go to the trash, and files that were appended since stay. It can be repeated.
func (t *Table) Restore(ctx context.Context, asked *trash.Run) (*Restored, error) {
	r := &restorer{Table: t, bin: t.openTrash(), old: map[string]bool{}}
	if err := r.gather(ctx, asked); err != nil {
		return nil, err
	}
	result := &Restored{}
	if !asked.Restored.IsZero() {
		return result, nil
	}
	if err := r.findOldFiles(ctx); err != nil {
		return nil, err
	}
	if err := r.survey(ctx); err != nil {
		return nil, err
	}
	if err := r.apply(ctx, asked, result); err != nil {
		return result, fault.Errorf(max(fault.Partial, fault.ClassOf(err)), "the restore is unfinished; run the same command again: %w", err)
	}
	return result, nil
}

// gather finds the runs of the overwrite. The oldest knows how the partitions were.
func (r *restorer) gather(ctx context.Context, asked *trash.Run) error {
	if asked.Job != loadJob && asked.Job != restoreJob {
		return fault.Usagef("run %s is not of a load, but of another table that has had this folder", asked.ID)
	}
	own, err := undoOf(ctx, asked)
	if err != nil {
		return err
	} else if own == nil {
		return fault.Usagef("run %s ended before it removed anything; finish the load, and restore the run that it names", asked.ID)
	}
	r.id = own.ID
	runs, _, err := r.bin.Runs(ctx)
	if err != nil {
		return err
	}
	known := map[string]bool{}
	for _, run := range runs {
		undo, err := undoOf(ctx, run)
		if err != nil && !errors.Is(err, trash.ErrDamaged) {
			return err
		}
		if undo == nil || undo.ID != r.id {
			r.resumes = r.resumes || undo != nil && undo.Undoes == r.id
			continue
		}
		r.runs = append(r.runs, run)
		for _, before := range undo.Partitions {
			path, err := r.Path(before.Spec)
			if err != nil {
				return fmt.Errorf("run %s does not fit the table's layout any more: %w", run.ID, err)
			}
			if !known[path] {
				known[path] = true
				r.partitions = append(r.partitions, &restoredPartition{formerPartition: before, path: path})
			}
		}
	}
	return nil
}

// findOldFiles fails unless every one of them can come back.
func (r *restorer) findOldFiles(ctx context.Context) error {
	held := map[string]bool{}
	for _, run := range r.runs {
		if run.Purging {
			return fault.Usagef("run %s cannot be restored: its files are being deleted for good", run.ID)
		}
		err := run.Inventory(ctx, func(item trash.Item, isHeld bool) {
			r.old[item.Path] = true
			held[item.Location] = held[item.Location] || isHeld
		})
		if err != nil {
			return err
		}
	}
	for location, isHeld := range held {
		if isHeld {
			continue
		}
		if _, err := r.Store.Stat(ctx, location); err != nil {
			return fmt.Errorf("nothing was restored, as %s is not in the trash, and not in place: %w", location, err)
		}
	}
	return nil
}

// survey sorts the files that the partitions have now. It fails if one was overwritten
// again, as the old rows would then stand beside those that replaced them.
func (r *restorer) survey(ctx context.Context) error {
	return parallel.Each(ctx, loadParallelism, r.partitions, func(ctx context.Context, p *restoredPartition) error {
		files, err := Files(ctx, r.Store, r.Directory(p.path))
		if err != nil {
			return err
		}
		added := map[string]bool{}
		for _, path := range p.Added {
			added[path] = true
		}
		for _, file := range files {
			place, _ := r.bin.roots.Find(file.Location)
			if added[place.Path] {
				p.loaded = append(p.loaded, file)
			} else if !r.old[place.Path] {
				p.others = append(p.others, file)
			}
		}
		switch {
		case len(p.others) == 0:
		case len(p.loaded) < len(p.Added) && !r.resumes:
			return fault.Conflictf("nothing was restored, as %s has been overwritten again since; restore that run first, or move the files there away", r.Directory(p.path))
		case p.Location != "":
			return fault.Conflictf("nothing was restored, as readers would not see %s once its partition is back at %s; move it there", p.others[0].Location, p.Location)
		}
		return nil
	})
}

// apply shows the old files before it removes the new ones, as a load does.
func (r *restorer) apply(ctx context.Context, asked *trash.Run, result *Restored) (err error) {
	for _, run := range r.runs {
		keep := run.Keep // from a purge
		if run.Finished.IsZero() {
			keep = run.Finish
		}
		if err := keep(ctx); err != nil {
			return err
		}
		if err := run.PutBack(ctx, func(trash.Item) bool { return true }, func(trash.Item) { result.Files++ }); err != nil {
			return err
		}
	}
	if result.Removal, err = r.removeLoaded(ctx, asked); err != nil {
		return err
	}
	if err := r.register(ctx); err != nil {
		return err
	}
	for _, run := range r.runs {
		run.Restored = time.Now().UTC()
		if err := run.Save(ctx); err != nil {
			return err
		}
		result.Runs = append(result.Runs, run.ID)
	}
	return nil
}

// removeLoaded is an overwrite in its own right, whose added files are the old ones.
func (r *restorer) removeLoaded(ctx context.Context, asked *trash.Run) (*trash.Run, error) {
	// Should this restore be interrupted and repeated, both runs must count as one overwrite.
	undo := overwrite{ID: "undo-" + r.runs[0].ID, Undoes: r.id}
	now, err := r.registered(ctx)
	if err != nil {
		return nil, err
	}
	var loaded []File
	for _, p := range r.partitions {
		current, isRegistered := now[p.path]
		before := formerPartition{Spec: p.Spec, Registered: isRegistered || r.Registry == nil}
		if current.Custom {
			before.Location = current.Directory
		}
		files, err := Files(ctx, r.Store, r.Directory(p.path))
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if place, _ := r.bin.roots.Find(file.Location); r.old[place.Path] {
				before.Added = append(before.Added, place.Path)
			}
		}
		undo.Partitions = append(undo.Partitions, before)
		loaded = append(loaded, p.loaded...)
	}
	plan := trash.Plan{Job: restoreJob, Table: asked.Table, Grace: time.Duration(asked.GraceMs) * time.Millisecond}
	run, err := r.bin.begin(ctx, plan, loaded, undo)
	if err != nil {
		return nil, err
	}
	return run, moveAll(ctx, run)
}

// registered returns what the catalog has of the partitions, by path.
func (r *restorer) registered(ctx context.Context) (map[string]Partition, error) {
	byPath := map[string]Partition{}
	if r.Registry == nil {
		return byPath, nil
	}
	var specs []table.PartitionSpec
	for _, p := range r.partitions {
		specs = append(specs, p.Spec)
	}
	listed, err := r.Registry.Named(ctx, specs)
	if err != nil {
		return nil, err
	}
	partitions, err := r.Locate(listed)
	for _, p := range partitions {
		byPath[p.Path] = p
	}
	return byPath, err
}

// register gives the catalog the partitions as they were, with figures measured afresh.
func (r *restorer) register(ctx context.Context) error {
	var kept []Partition
	var dropped []table.PartitionSpec
	for _, p := range r.partitions {
		switch {
		case p.Location != "":
			kept = append(kept, Partition{Spec: p.Spec, Directory: p.Location, Custom: true})
		case p.Registered || len(p.others) > 0:
			kept = append(kept, Partition{Spec: p.Spec, Directory: r.Directory(p.path)})
		case p.path != "":
			dropped = append(dropped, p.Spec)
			store.Prune(r.Directory(p.path))
		}
	}
	if r.Registry == nil {
		return nil
	}
	reports, err := r.Bool(reportOption, true)
	if err != nil {
		return err
	}
	now, err := r.registered(ctx)
	if err != nil {
		return err
	}
	// A catalog takes a custom location only for a new partition.
	for _, p := range r.partitions {
		if current, isRegistered := now[p.path]; isRegistered && p.Location != "" && current.Directory != p.Location {
			dropped = append(dropped, p.Spec)
		}
	}
	registration := table.Registration{Replace: true}
	moves := slices.ContainsFunc(r.partitions, func(p *restoredPartition) bool { return p.Location != "" || now[p.path].Custom })
	for _, p := range kept {
		registration.Specs = append(registration.Specs, p.Spec)
		if moves {
			registration.Locations = append(registration.Locations, p.Directory)
		}
	}
	if reports {
		measured, err := r.measure(ctx, kept, loadParallelism, r.FileFormat == "parquet")
		if err != nil {
			return err
		}
		for _, m := range measured {
			registration.Reports = append(registration.Reports, table.PartitionReport{Spec: m.Spec, PartitionFigures: m.Found})
		}
	}
	if len(dropped) > 0 {
		if err := r.Registry.Drop(ctx, dropped); err != nil {
			return err
		}
	}
	if len(kept) == 0 {
		return nil
	}
	return r.Registry.Register(ctx, registration)
}
