package compact

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// carryMemory bounds the reading and writing of deletes in a commit. It is apart
// from the job's budget, which a commit must not wait for.
const carryMemory = 256 << 20

// deleteCarrier moves the position deletes that land on the inputs over to the outputs.
// Each attempt handles only those that came since the one before, which keeps it
// shorter than the pauses of a busy writer.
type deleteCarrier struct {
	parent    int64 // of the latest attempt
	seen      map[scan.DeleteID]bool
	outputs   []*outputDeletes
	byOutput  map[string]*outputDeletes
	manifests []*manifest.File // nil if out of date
}

// outputDeletes is the deleted rows of one output.
type outputDeletes struct {
	output    manifest.DataFile
	positions *roaring64.Bitmap
	stored    *manifest.DataFile // nil if out of date
}

func carryEngine(st store.Store) *rewrite.Engine {
	return &rewrite.Engine{Store: st, Budget: budget.New(carryMemory), Threads: 1}
}

// unseen returns the deletes that neither the scan nor an earlier attempt took in.
func (c *deleteCarrier) unseen(a *commit.Attempt, cache *manifestCache, live []*scan.DeleteFile) []*scan.DeleteFile {
	if c.seen == nil || !a.Base.DescendsFrom(a.Parent, c.parent) { // what was seen may have been rolled back
		*c = deleteCarrier{seen: map[scan.DeleteID]bool{}, byOutput: map[string]*outputDeletes{}}
	}
	c.parent = a.Parent.ID
	return slices.DeleteFunc(slices.Clone(live), func(d *scan.DeleteFile) bool {
		return c.seen[d.DeleteID] || cache.scanned[d.DeleteID] != nil
	})
}

// follow finds where the rows that new deletes remove from the inputs are in the outputs. A row that
// the rewrite already dropped, which a grown vector repeats, is in no output.
func (c *deleteCarrier) follow(ctx context.Context, r *replace, a *commit.Attempt, arrived []*scan.DeleteFile) error {
	deleted, err := r.readPositions(ctx, a, arrived)
	if err != nil {
		return err
	}
	for _, group := range r.groups {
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
			c.add(group.files[i], positions)
		}
	}
	for _, d := range arrived {
		c.seen[d.DeleteID] = true
	}
	return nil
}

func (r *replace) readPositions(ctx context.Context, a *commit.Attempt, arrived []*scan.DeleteFile) (deleted deletedRows, err error) {
	arrived = slices.DeleteFunc(slices.Clone(arrived), func(d *scan.DeleteFile) bool { return d.IsEquality })
	if len(arrived) == 0 {
		return nil, nil
	}
	var files []*table.File
	for _, group := range r.groups {
		files = append(files, group.Group.Files...)
	}
	positions := newPositionDeletes(r.compactor.source.Store(), files, scan.NewDeleteIndex(arrived).ApplyingTo(files).List)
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

func (c *deleteCarrier) add(output manifest.DataFile, positions *roaring64.Bitmap) {
	if positions.IsEmpty() {
		return
	}
	rows := c.byOutput[output.Location]
	if rows == nil {
		rows = &outputDeletes{output: output, positions: roaring64.New()}
		c.byOutput[output.Location] = rows
		c.outputs = append(c.outputs, rows)
	}
	before := rows.positions.GetCardinality()
	rows.positions.Or(positions)
	if rows.positions.GetCardinality() > before {
		rows.stored, c.manifests = nil, nil
	}
}

// publish stores what has changed, and returns the manifests of the outputs' deletes. They take the
// commit's sequence number, which is at least that of every output.
func (c *deleteCarrier) publish(ctx context.Context, r *replace, a *commit.Attempt) (_ []*manifest.File, err error) {
	if stale := slices.DeleteFunc(slices.Clone(c.outputs), func(rows *outputDeletes) bool { return rows.stored != nil }); len(stale) > 0 {
		if err := r.output.writeDeletes(ctx, a, stale); err != nil {
			return nil, fmt.Errorf("carrying deletes over to the rewritten files: %w", err)
		}
	}
	files := make([]manifest.DataFile, len(c.outputs))
	for i, rows := range c.outputs {
		f := *rows.stored
		files[i] = f
		a.Uses = append(a.Uses, f.Location)
		r.changes.AddDelete(&scan.DeleteFile{
			DeleteID: scan.DeleteID{Blob: f.Vector}, Rows: f.Rows, Size: f.Size, Partition: f.Partition, IsVector: f.Vector.Size > 0,
		})
	}
	if c.manifests == nil {
		c.manifests, err = a.AddFiles(ctx, files, manifest.InheritSequence)
	}
	return c.manifests, err
}
