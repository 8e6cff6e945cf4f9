package compact

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/engine/merge"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// deletesTask gives each of some data files one delete file or vector with all its deleted rows.
// It writes none for a file whose own has them all already.
type deletesTask struct {
	*compaction
	files  []*table.File
	inputs []rewrite.Input // for each file

	own, shared *positionDeletes
	equality    *merge.EqualityDeletes // or nil
	// matchDates has the oldest equality delete that has matched each file.
	matchDates map[*table.File]scan.Date
}

func (c *compaction) newDeletesTask(files []*table.File) (task rewrite.Task, err error) {
	t := &deletesTask{compaction: c, files: files}
	if t.inputs, err = c.dataInputs(files); err != nil {
		return task, err
	}
	deletes := c.Deletes.ApplyingTo(files).List
	if t.equality, err = c.equalityDeletes(files, deletes); err != nil {
		return task, err
	}
	var own, shared []*scan.DeleteFile
	for _, d := range deletes {
		if isShared(d) {
			shared = append(shared, d)
		} else {
			own = append(own, d)
		}
	}
	withoutVector := slices.DeleteFunc(slices.Clone(files), func(f *table.File) bool {
		_, hasVector := c.Deletes.ScopedTo(f)
		return hasVector
	})
	t.own = newPositionDeletes(c.compactor.source.Store(), files, own)
	t.shared = newPositionDeletes(c.compactor.source.Store(), withoutVector, shared)

	// The data files are no inputs of the task: its rows are not theirs, and it reads at most their keys.
	task = c.output.deletesTask()
	task.Pipeline = t.run
	task.Needs.Least = t.own.memory() + t.shared.memory()
	task.Needs.Memory = task.Needs.Least
	task.Needs.Others = slices.Concat(t.own.inputs(), t.shared.inputs())
	if t.equality != nil {
		t.equality.AddNeeds(&task.Needs)
		task.Needs.Others = append(task.Needs.Others, t.inputs...)
	}
	return task, nil
}

func (t *deletesTask) run(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink) error {
	// Keys are matched first, while all the memory is theirs.
	matched, err := t.matchKeys(ctx, w)
	if err != nil {
		return err
	}
	own, err := t.own.load(ctx, w)
	if err != nil {
		return err
	}
	shared, err := t.shared.load(ctx, w)
	if err != nil {
		return err
	}
	var changed []fileDeletes
	for _, f := range t.files {
		all := roaring64.New()
		if own[f] != nil {
			all = own[f]
		}
		before := all.GetCardinality()
		for _, more := range []deletedRows{matched, shared} {
			if more[f] != nil {
				all.Or(more[f])
				delete(more, f) // so that its charge covers the growth
			}
		}
		ownDate := t.ownDate(f)
		date := scan.Earlier(ownDate, scan.Earlier(t.matchDates[f], t.shared.dates[f]))
		isOlder := !date.IsBound && date.Ms < ownDate.Ms // The same rows were deleted before.
		if after := all.GetCardinality(); after > before || after > 0 && (isOlder || t.hasUntidyDeletes(f)) {
			changed = append(changed, fileDeletes{f.Location, f.Partition, all, date})
		}
	}
	return t.output.writeDeletes(ctx, w, sink, changed)
}

// matchKeys finds the rows that equality deletes remove.
func (t *deletesTask) matchKeys(ctx context.Context, w *rewrite.Workspace) (deletedRows, error) {
	matched := deletedRows{}
	t.matchDates = map[*table.File]scan.Date{}
	if t.equality == nil {
		return matched, nil
	}
	inputs, err := t.equality.Apply(ctx, w, t.inputs)
	if err != nil {
		return nil, err
	}
	for i, input := range inputs {
		if input.Deleted == nil {
			continue
		}
		t.matchDates[t.files[i]] = t.equalityDate(t.files[i], t.equality.FirstMatches[i])
		if matched[t.files[i]], err = input.Deleted(ctx, w); err != nil {
			return nil, err
		}
	}
	return matched, nil
}
