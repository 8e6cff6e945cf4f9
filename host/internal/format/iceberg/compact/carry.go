package compact

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/dating"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// carryMemory bounds the reading and writing of deletes in a commit. It is apart
// from the job's budget, which a commit must not wait for.
const carryMemory = 256 << 20

// deleteCarrier moves the position deletes that land on the inputs over to the outputs, and unites
// a vector that lands on a settled file with its new one. Each attempt handles only the deletes that
// came since the one before, which keeps it shorter than the pauses of a busy writer.
type deleteCarrier struct {
	parent    int64 // of the latest attempt
	seen      map[scan.DeleteID]bool
	carried   []*carriedDeletes
	byFile    map[string]*carriedDeletes
	manifests []*manifest.File // nil if out of date
}

type carriedDeletes struct {
	fileDeletes
	stored *manifest.DataFile // nil if out of date
}

func carryEngine(st store.Store) *rewrite.Engine {
	return &rewrite.Engine{Store: st, Budget: budget.New(carryMemory), Threads: 1}
}

// unseen returns the deletes that neither the scan nor an earlier attempt took in.
func (c *deleteCarrier) unseen(a *commit.Attempt, cache *manifestCache, live []*scan.DeleteFile) []*scan.DeleteFile {
	if c.seen == nil || !a.Base.DescendsFrom(a.Parent, c.parent) { // what was seen may have been rolled back
		*c = deleteCarrier{seen: map[scan.DeleteID]bool{}, byFile: map[string]*carriedDeletes{}}
	}
	c.parent = a.Parent.ID
	return slices.DeleteFunc(slices.Clone(live), func(d *scan.DeleteFile) bool {
		return c.seen[d.DeleteID] || cache.scanned[d.DeleteID] != nil
	})
}

// follow finds where the rows that new deletes remove from the inputs are in the outputs. A row that
// the rewrite already dropped, which a grown vector repeats, is in no output.
func (c *deleteCarrier) follow(ctx context.Context, r *replace, arrived []*scan.DeleteFile, date scan.Date) error {
	deleted, err := r.readArrived(ctx, arrived)
	if err != nil {
		return err
	}
	for _, group := range r.groups {
		if group.Group.DeletesOnly {
			if err := c.unite(ctx, r, group.Group.Files, deleted, date); err != nil {
				return err
			}
			continue
		}
		byInput := map[int]*roaring64.Bitmap{}
		for i, f := range group.Group.Files {
			if deleted[f] != nil {
				byInput[i] = deleted[f]
			}
		}
		if len(byInput) == 0 {
			continue
		}
		byOutput, err := rewrite.Follow(ctx, group.Outputs, byInput)
		if err != nil {
			return fmt.Errorf("carrying deletes over to the rewritten files: %w", err)
		}
		for i, positions := range byOutput {
			c.add(fileDeletes{group.files[i].Location, group.files[i].Partition, positions, date})
		}
	}
	for _, d := range arrived {
		c.seen[d.DeleteID] = true
	}
	return nil
}

// unite adds the rows of the new vectors to those that were deleted meanwhile.
func (c *deleteCarrier) unite(ctx context.Context, r *replace, settled []*table.File, deleted deletedRows, date scan.Date) error {
	files := slices.DeleteFunc(slices.Clone(settled), func(f *table.File) bool { return deleted[f] == nil })
	var vectors []*scan.DeleteFile
	for _, f := range files {
		vectors = append(vectors, asDeleteFile(*r.settled[f.Location].replacement))
	}
	ours, err := r.readPositions(ctx, files, vectors)
	if err != nil {
		return fmt.Errorf("uniting new deletion vectors with those that arrived: %w", err)
	}
	for _, f := range files {
		oldest := scan.Earlier(date, dating.DateInName(r.settled[f.Location].replacement.Location))
		c.add(fileDeletes{f.Location, f.Partition, roaring64.Or(ours[f], deleted[f]), oldest})
	}
	return nil
}

// readArrived returns the newly deleted rows of the files that would otherwise lose them.
func (r *replace) readArrived(ctx context.Context, arrived []*scan.DeleteFile) (deletedRows, error) {
	arrived = slices.DeleteFunc(slices.Clone(arrived), func(d *scan.DeleteFile) bool { return d.IsEquality })
	if len(arrived) == 0 {
		return nil, nil
	}
	var files []*table.File
	for _, group := range r.groups {
		if group.Group.DeletesOnly {
			files = append(files, r.withNewVectors(group.Group)...)
		} else {
			files = append(files, group.Group.Files...)
		}
	}
	return r.readPositions(ctx, files, scan.NewDeleteIndex(arrived).ApplyingTo(files).List)
}

func (r *replace) readPositions(ctx context.Context, files []*table.File, deletes []*scan.DeleteFile) (deleted deletedRows, err error) {
	positions := newPositionDeletes(r.compactor.source.Store(), files, deletes)
	if positions.isEmpty() {
		return nil, nil
	}
	task := rewrite.Task{Schema: positionColumns, Inputs: positions.inputs(), Needs: rewrite.Needs{Memory: positions.memory()}}
	task.Pipeline = func(ctx context.Context, w *rewrite.Workspace, _ *rewrite.Sink) (err error) {
		deleted, err = positions.load(ctx, w)
		return err
	}
	err = carryEngine(r.compactor.source.Store()).Read(ctx, task, nil, func(*rewrite.Workspace) (rewrite.Consumer, error) { return nil, nil })
	return deleted, err
}

func (c *deleteCarrier) add(more fileDeletes) {
	if more.positions.IsEmpty() {
		return
	}
	rows := c.byFile[more.dataFile]
	if rows == nil {
		rows = &carriedDeletes{fileDeletes: fileDeletes{more.dataFile, more.partition, roaring64.New(), more.date}}
		c.byFile[more.dataFile] = rows
		c.carried = append(c.carried, rows)
	}
	before := rows.positions.GetCardinality()
	rows.positions.Or(more.positions)
	if rows.positions.GetCardinality() > before {
		rows.stored, c.manifests = nil, nil
	}
}

// publish stores what has changed, and returns the manifests of all the commit's new deletes. They
// take its sequence number, which is at least that of every data file.
func (c *deleteCarrier) publish(ctx context.Context, r *replace, a *commit.Attempt) (_ []*manifest.File, err error) {
	if err := c.store(ctx, r.output, a); err != nil {
		return nil, fmt.Errorf("carrying deletes over to the rewritten files: %w", err)
	}
	var files []manifest.DataFile
	for _, rows := range c.carried {
		files = append(files, *rows.stored)
	}
	for _, f := range r.replacements {
		if c.byFile[f.Referenced] == nil {
			files = append(files, f)
		} else {
			a.Borrow(f.Location)
		}
	}
	for _, f := range files {
		a.Uses = append(a.Uses, f.Location)
		r.changes.AddDelete(asDeleteFile(f))
	}
	if c.manifests == nil {
		c.manifests, err = a.AddFiles(ctx, files, manifest.InheritSequence)
	}
	return c.manifests, err
}

// store writes the deletes that are out of date, side by side.
func (c *deleteCarrier) store(ctx context.Context, o *Output, a *commit.Attempt) error {
	var stale []fileDeletes
	for _, rows := range c.carried {
		if rows.stored == nil {
			stale = append(stale, rows.fileDeletes)
		}
	}
	if len(stale) == 0 { // A commit that only drops dangling deletes has no Output.
		return nil
	}
	engine := carryEngine(o.store)
	return parallel.Each(ctx, scan.ParallelReads, stale, func(ctx context.Context, d fileDeletes) error {
		task := o.deletesTask()
		task.Pipeline = func(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink) error {
			return o.writeDeletes(ctx, w, sink, []fileDeletes{d})
		}
		outputs, err := engine.Run(ctx, task, nil)
		for _, output := range outputs {
			a.Track(output.Location)
		}
		for _, entry := range deleteEntries(outputs) {
			rows := c.byFile[entry.Referenced]
			entry.Partition = rows.partition
			rows.stored = &entry
		}
		return err
	})
}
