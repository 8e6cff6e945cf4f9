package iceberg

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/table"
)

// carryMemory bounds the reading and writing of deletes in a commit. It is apart
// from the job's budget, which a commit must not wait for.
const carryMemory = 256 << 20

// carry moves the position deletes that land on the inputs over to the outputs.
// Each attempt handles only those that came since the one before, which keeps it
// shorter than the pauses of a busy writer.
type carry struct {
	parent    int64 // of the latest attempt
	seen      map[deleteID]bool
	outputs   []*carried
	byOutput  map[string]*carried
	manifests []*manifest.File // nil if out of date
}

// carried is the deleted rows of one output.
type carried struct {
	output    manifest.DataFile
	positions *roaring64.Bitmap
	stored    *manifest.DataFile // nil if out of date
}

func (a *attempt) engine() *rewrite.Engine {
	return &rewrite.Engine{Store: a.table.store, Budget: budget.New(carryMemory), Threads: 1}
}

// unseen returns the deletes that neither the scan nor an earlier attempt took in.
func (c *carry) unseen(a *attempt, h *holdings, live []*deleteFile) []*deleteFile {
	if c.seen == nil || !a.base.DescendsFrom(a.parent, c.parent) { // what was seen may have been rolled back
		*c = carry{seen: map[deleteID]bool{}, byOutput: map[string]*carried{}}
	}
	c.parent = a.parent.ID
	return slices.DeleteFunc(slices.Clone(live), func(d *deleteFile) bool { return c.seen[d.deleteID] || h.scanned[d.deleteID] != nil })
}

// follow finds the rows that some deletes remove from the inputs in the outputs.
// Those that the rewrite dropped, as when a vector has grown, are in none.
func (c *carry) follow(ctx context.Context, r *replace, a *attempt, arrived []*deleteFile) error {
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
		c.seen[d.deleteID] = true
	}
	return nil
}

func (r *replace) readPositions(ctx context.Context, a *attempt, arrived []*deleteFile) (deleted deletedRows, err error) {
	arrived = slices.DeleteFunc(slices.Clone(arrived), func(d *deleteFile) bool { return d.isEquality })
	if len(arrived) == 0 {
		return nil, nil
	}
	var files []*table.File
	for _, group := range r.groups {
		files = append(files, group.Group.Files...)
	}
	positions := newPositionDeletes(r.table.store, files, newDeleteIndex(arrived).applyingTo(files).list)
	if positions.isEmpty() {
		return nil, nil
	}
	task := rewrite.Task{Schema: positionColumns, Inputs: positions.inputs(), Needs: rewrite.Needs{Memory: positions.memory()}}
	task.Pipeline = func(ctx context.Context, w *rewrite.Workspace, _ *rewrite.Sink) (err error) {
		deleted, err = positions.load(ctx, w)
		return err
	}
	err = a.engine().Read(ctx, task, nil, func(*rewrite.Workspace) (rewrite.Consumer, error) { return nil, nil })
	return deleted, err
}

func (c *carry) add(output manifest.DataFile, positions *roaring64.Bitmap) {
	if positions.IsEmpty() {
		return
	}
	rows := c.byOutput[output.Location]
	if rows == nil {
		rows = &carried{output: output, positions: roaring64.New()}
		c.byOutput[output.Location], c.outputs = rows, append(c.outputs, rows)
	}
	before := rows.positions.GetCardinality()
	if rows.positions.Or(positions); rows.positions.GetCardinality() > before {
		rows.stored, c.manifests = nil, nil
	}
}

// publish stores what has changed, and returns the manifests of the outputs' deletes.
// They take the commit's sequence number, which no output's is above.
func (c *carry) publish(ctx context.Context, r *replace, a *attempt) (_ []*manifest.File, err error) {
	if stale := slices.DeleteFunc(slices.Clone(c.outputs), func(rows *carried) bool { return rows.stored != nil }); len(stale) > 0 {
		if err := r.output.writeDeletes(ctx, a, stale); err != nil {
			return nil, fmt.Errorf("carrying deletes over to the rewritten files: %w", err)
		}
	}
	files := make([]manifest.DataFile, len(c.outputs))
	for i, rows := range c.outputs {
		f := *rows.stored
		files[i], a.uses = f, append(a.uses, f.Location)
		r.changes.countDelete("added", &deleteFile{
			deleteID: deleteID{blob: f.Vector}, rows: f.Rows, size: f.Size, partition: f.Partition, isVector: f.Vector.Size > 0,
		})
	}
	if c.manifests == nil {
		c.manifests, err = a.addFiles(ctx, files, manifest.InheritSequence)
	}
	return c.manifests, err
}
