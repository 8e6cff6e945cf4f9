package formattable

import (
	"context"
	"errors"
	"fmt"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

const copyChunk = 4 << 20

// stage copies the source into the load's folder, and then finds its targets. If
// either fails, it leaves nothing behind.
func (l *loader) stage(ctx context.Context, r *loadRecord) (targets []*loadTarget, err error) {
	find := func() ([]*loadTarget, error) {
		targets, err := l.targets(ctx, r)
		if err != nil {
			return nil, err
		}
		return targets, l.checkTrashable(targets)
	}
	if l.DryRun {
		return find()
	}
	err = r.eachFile(ctx, func(ctx context.Context, i int, file loadFile) error {
		source := store.Join(l.From, file.Source)
		if err := l.copy(ctx, source, l.folder.staged(r, i), file.Size); err != nil {
			return err
		}
		now, err := l.Store.Stat(ctx, source)
		// An object store's listing may have finer times than its other calls.
		listed := time.Unix(0, file.ModifiedNs)
		if err == nil && (now.Size != file.Size || now.Modified.After(listed)) {
			return fault.Conflictf("%s changed while it was copied, so nothing was loaded; wait for its writer to finish", source)
		}
		return err
	})
	if err == nil {
		targets, err = find()
	}
	if err != nil {
		err = errors.Join(err, r.eachFile(context.WithoutCancel(ctx), func(ctx context.Context, i int, _ loadFile) error {
			return l.Store.Delete(ctx, l.folder.staged(r, i))
		}))
	}
	return targets, err
}

// finish takes a load from its record to its end. Each step can be repeated, but
// for adding figures, which is left to the run that wrote the record.
func (l *loader) finish(ctx context.Context, r *loadRecord, targets []*loadTarget, mayAdd bool) (err error) {
	// What an append has published, others may have rewritten or removed since.
	if !r.published {
		err = l.publish(ctx, r)
	}
	now := time.Now().Truncate(time.Millisecond).UTC()
	for _, t := range targets {
		t.added.LastCreated = now
	}
	if err == nil && l.Overwrite {
		err = l.replace(ctx, r, targets)
	} else if err == nil {
		err = l.add(ctx, r, targets, mayAdd)
	}
	if err == nil {
		err = l.Store.Write(ctx, l.folder.file(r.Number, doneSuffix), nil)
	}
	if err != nil {
		return fault.Errorf(max(fault.Partial, fault.ClassOf(err)), "the load is unfinished; run the same command again, which finishes it and doubles nothing: %w", err)
	}
	l.note(targets)
	l.result.Time = now
	l.tidy(ctx, r)
	return nil
}

func (l *loader) publish(ctx context.Context, r *loadRecord) error {
	return r.eachFile(ctx, func(ctx context.Context, i int, file loadFile) error {
		target := store.Join(l.Directory(file.Partition), r.name(i))
		if _, err := l.Store.Stat(ctx, target); !errors.Is(err, store.ErrNotFound) {
			return err
		}
		return l.copy(ctx, l.folder.staged(r, i), target, file.Size)
	})
}

// replace makes the new partitions visible before it removes the old files.
func (l *loader) replace(ctx context.Context, r *loadRecord, targets []*loadTarget) error {
	removeOld, err := l.beginRemoval(ctx, r, targets)
	if err != nil {
		return err
	}
	var unseen table.Registration
	all, moves := l.registration(targets), false
	for _, t := range targets {
		moves = moves || t.Custom
		if !t.registered {
			unseen.Specs = append(unseen.Specs, t.Spec)
		}
		all.Locations = append(all.Locations, t.Directory)
	}
	all.Replace = true
	if !moves {
		all.Locations = nil
	}
	hasOld := len(oldFiles(targets)) > 0
	if hasOld {
		if err := l.register(ctx, unseen); err != nil {
			return err
		}
	}
	if err := removeOld(); err != nil {
		return err
	}
	if hasOld {
		// A rerun and another overwrite can each take the other's files for old ones.
		if err := l.publish(ctx, r); err != nil {
			return err
		}
	}
	return l.register(ctx, all)
}

func (l *loader) add(ctx context.Context, r *loadRecord, targets []*loadTarget, mayAdd bool) error {
	err := l.Store.WriteIfAbsent(ctx, l.folder.file(r.Number, publishedSuffix), nil)
	if err != nil && !errors.Is(err, store.ErrExists) {
		return err
	}
	registration := l.registration(targets)
	if (mayAdd && err == nil) || len(registration.Reports) == 0 {
		return l.register(ctx, registration)
	}
	// An earlier run, or a repair since, may have counted the files. Only a new
	// measure is right either way.
	partitions := make([]Partition, len(targets))
	for i, t := range targets {
		partitions[i] = t.Partition
	}
	measured, err := l.measure(ctx, partitions, loadParallelism, l.FileFormat == "parquet")
	if err != nil {
		return err
	}
	for i, m := range measured {
		registration.Reports[i].PartitionFigures = m.Found
		if len(m.Unreadable) > 0 {
			l.result.Warnings = append(l.result.Warnings, fmt.Sprintf("the row count of %s may be stale; run `maintd analyze`: %v", m.Path, m.Unreadable[0].Err))
		}
	}
	registration.Replace = true
	return l.register(ctx, registration)
}

func (l *loader) registration(targets []*loadTarget) (r table.Registration) {
	for _, t := range targets {
		r.Specs = append(r.Specs, t.Spec)
		if l.reports && l.Registry != nil {
			r.Reports = append(r.Reports, table.PartitionReport{Spec: t.Spec, PartitionFigures: t.added})
		}
	}
	return r
}

func (l *loader) register(ctx context.Context, r table.Registration) error {
	if l.Registry == nil || len(r.Specs) == 0 {
		return nil
	}
	return l.Registry.Register(ctx, r)
}

func (l *loader) remove(ctx context.Context, locations []string) error {
	return parallel.Each(ctx, loadParallelism, locations, l.Store.Delete)
}

func (l *loader) copy(ctx context.Context, from, to string, size int64) error {
	w, err := l.Store.Create(ctx, to)
	if err != nil {
		return err
	}
	defer w.Abort()
	buffer := make([]byte, min(size, copyChunk))
	for offset := int64(0); offset < size; offset += copyChunk {
		chunk := buffer[:min(size-offset, copyChunk)]
		if err := l.Store.ReadAt(ctx, from, chunk, offset); err != nil {
			return err
		}
		if _, err := w.Write(chunk); err != nil {
			return err
		}
	}
	return w.Close()
}

func (r *loadRecord) eachFile(ctx context.Context, do func(ctx context.Context, i int, file loadFile) error) error {
	return parallel.Range(ctx, loadParallelism, len(r.Files), func(ctx context.Context, i int) error { return do(ctx, i, r.Files[i]) })
}
