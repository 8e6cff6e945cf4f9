package formattable

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/job/trash"
	"maintd/host/internal/table"
)

const (
	reportOption = "format-table.commit.report-partition-statistics"
	// loadParallelism is low, as each copy to an object store holds a buffer.
	loadParallelism = 8
)

// LoadRequest says which files to publish, and how.
type LoadRequest struct {
	From      string // absolute
	Overwrite bool
	// What an overwrite replaces stays in the trash for TrashGrace, unless NoTrash is set.
	NoTrash    bool
	TrashGrace time.Duration
	// Name is the table's, for the trash's record.
	Name string
	// Prefixes each give values for the leading partition keys.
	Prefixes []table.PartitionSpec
	// Again loads files that were loaded before.
	Again  bool
	DryRun bool
	// Columns, if known, are the table's, for checking partition values and files.
	Columns schema.Schema
}

// Loaded is what a load did, or would do.
type Loaded struct {
	// Partitions are those written or emptied, with the figures of the new files.
	Partitions []table.PartitionReport
	Removed    []File
	// Run is nil unless an overwrite can be undone.
	Run *trash.Run
	// Skipped counts the files that an earlier load has published.
	Skipped int
	// Resumed is set if an interrupted load was found.
	Resumed bool
	// Time is zero if nothing was committed.
	Time     time.Time
	Warnings []string
}

// loader is one run. A load copies its files to a hidden folder of the table
// (load_record.go) and then writes its record. Until then nothing shows; from then
// on any run can finish it (load_publish.go).
type loader struct {
	*Table
	LoadRequest
	reports bool
	folder  loadFolder
	result  Loaded
}

// Load finishes an interrupted load from the same folder, if there is one, and
// then publishes what is new there.
func (t *Table) Load(ctx context.Context, request LoadRequest) (*Loaded, error) {
	l := &loader{Table: t, LoadRequest: request, folder: t.loadFolder(request.From)}
	var err error
	if l.reports, err = t.Bool(reportOption, true); err != nil {
		return nil, err
	}
	if err := errors.Join(l.checkPrefixes(), l.checkApart(t.Location)); err != nil {
		return nil, err
	}
	if l.Overwrite { // or it would stop with both the old and the new files in view
		if err := l.Store.CheckDeletes(ctx, t.Location); err != nil {
			return nil, err
		}
	}
	last, err := l.folder.latest(ctx)
	if err != nil {
		return nil, err
	}
	if last.Number > 0 && !last.done {
		if err := l.resume(ctx, last); err != nil {
			return nil, err
		} else if l.DryRun || l.Again {
			return &l.result, nil
		}
	} else if last.Number > 0 && !l.DryRun {
		l.tidy(ctx, last)
	}
	if !l.DryRun {
		l.purgeDue(ctx)
	}
	if err = l.loadNew(ctx, last); err != nil && l.result.Resumed {
		return &l.result, fault.Errorf(fault.Partial, "an interrupted load was finished, but then: %w", err)
	} else if err != nil {
		return nil, err
	}
	return &l.result, nil
}

func (l *loader) sameFlags(r *loadRecord) bool {
	return r.Overwrite == l.Overwrite && slices.EqualFunc(r.Prefixes, l.Prefixes, maps.Equal)
}

func (l *loader) resume(ctx context.Context, r *loadRecord) error {
	if !l.sameFlags(r) {
		return fault.Usagef("a load from %s was interrupted, with overwrite %t and partitions %v; finish it first, with those flags", l.From, r.Overwrite, r.Prefixes)
	}
	l.result.Resumed = true
	targets, err := l.targets(ctx, r)
	if err != nil {
		return err
	} else if l.DryRun {
		l.note(targets)
		return nil
	}
	return l.finish(ctx, r, targets, false)
}

func (l *loader) loadNew(ctx context.Context, last *loadRecord) error {
	files, err := l.listSource(ctx)
	switch {
	case err != nil:
		return err
	case len(files) == 0 && l.result.Resumed:
		return nil
	case len(files) == 0:
		return fault.Usagef("%s has no files to load, or does not exist; names that start with . or _ are passed over", l.From)
	}
	next := l.follow(last, files)
	if l.Overwrite && !l.Again && l.sameFlags(last) && slices.EqualFunc(last.Files, files, sameLoad) {
		if inPlace, err := l.isInPlace(ctx, last); err != nil {
			return err
		} else if inPlace {
			next.Files = nil
		}
	}
	if !l.result.Resumed {
		l.result.Skipped = len(files) - len(next.Files)
	}
	if len(next.Files) == 0 {
		return nil
	}
	if err := l.checkFiles(ctx, next.Files); err != nil {
		return err
	}
	if !l.Overwrite { // to refuse a custom location before anything is written
		if _, err := l.targets(ctx, next); err != nil {
			return err
		}
	}
	targets, err := l.stage(ctx, next)
	if err != nil {
		return err
	} else if l.DryRun {
		l.note(targets)
		return nil
	}
	if err := l.folder.begin(ctx, next); err != nil {
		return err
	}
	return l.finish(ctx, next, targets, true)
}

// follow makes the record of the next load. An append leaves out the files that
// were loaded before, so that it is safe to run again whatever became of it.
func (l *loader) follow(last *loadRecord, files []loadFile) *loadRecord {
	next := l.newRecord(last.Number + 1)
	present, loaded := map[sourceFile]bool{}, map[loadKey]bool{}
	for _, file := range files {
		present[file.sourceFile] = true
	}
	for _, file := range slices.Concat(last.Earlier, last.Files) {
		if present[file.sourceFile] && !loaded[file.loadKey] {
			next.Earlier, loaded[file.loadKey] = append(next.Earlier, file), true
		}
	}
	for _, file := range files {
		if l.Overwrite || l.Again || !loaded[file.loadKey] {
			next.Files = append(next.Files, file)
		}
	}
	return next
}

func sameLoad(a, b loadFile) bool { return a.loadKey == b.loadKey }

// isInPlace reports whether the table is as an overwrite left it.
func (l *loader) isInPlace(ctx context.Context, r *loadRecord) (bool, error) {
	targets, err := l.targets(ctx, r)
	return !slices.ContainsFunc(targets, func(t *loadTarget) bool {
		return t.Custom || len(t.old) > 0 || int64(t.published) != t.added.Files || l.Registry != nil && !t.registered
	}), err
}

// note adds a load's partitions to the result.
func (l *loader) note(targets []*loadTarget) {
	for _, t := range targets {
		l.result.Partitions = append(l.result.Partitions, table.PartitionReport{Spec: t.Spec, PartitionFigures: t.added})
		l.result.Removed = append(l.result.Removed, t.old...)
	}
}
