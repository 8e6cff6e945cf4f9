package rewrite

import (
	"context"
	"fmt"
	"os"

	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/pq"
	"maintd/host/internal/engine/rewrite/project"
	"maintd/host/internal/engine/rewrite/sharedmap"
)

// Files is a column.Source of the rows of some files, one file after another. A
// batch never spans two files. It takes memory from its first batch until it has
// said that there are no more, or is closed.
type Files struct {
	w      *Workspace
	inputs []Input
	layout *column.Layout
	plan   readPlan
	meter  *meter // nil if reading is not progress

	fetcher  *fetcher // nil unless reading has begun and not ended
	cancel   context.CancelFunc
	reader   *pq.Reader
	buffers  MemoryCharge
	filled   MemoryCharge // for columns that the files do not store
	chosen   MemoryCharge // for the positions of Input.Only
	assembly MemoryCharge // for shredded variants
	mapsHeld MemoryCharge // for shredded maps
	closed   bool

	projection *project.Projection  // nil between files
	maps       *sharedmap.Assembler // nil unless the file has shredded maps
	projected  *column.Batch        // its last batch
	deleted    *Dropper
	place      Place
	position   int64 // of the next row in the current file
}

// Place is where a batch comes from.
type Place struct {
	Input int // among those that were opened
	// Position is that of its first row in the file, if the input has no Deleted.
	// Under Only, the other rows need not follow it directly.
	Position int64
}

func (w *Workspace) newFiles(inputs []Input, layout *column.Layout, readers int) *Files {
	f := &Files{w: w, inputs: inputs, layout: layout, plan: w.share.plan.read(inputs, len(layout.Leaves), readers)}
	f.buffers.account, f.filled.account = &w.share, &w.share // not counted as an operator's
	f.chosen.account = &w.share
	f.assembly.account, f.mapsHeld.account = &w.share, &w.share
	w.open[f] = struct{}{}
	w.readers += f.plan.buffers + f.plan.pages
	return f
}

// Place tells of the last batch.
func (f *Files) Place() Place { return f.place }

// Close gives back the source's memory. Later calls do nothing.
func (f *Files) Close() {
	if f.closed {
		return
	}
	if f.fetcher != nil {
		f.cancel()
		f.fetcher.running.Wait()
		f.reader.Release()
	}
	f.deleted.Release()
	f.buffers.Release()
	f.filled.Release()
	f.chosen.Release()
	f.assembly.Release()
	f.mapsHeld.Release()
	f.w.readers -= f.plan.buffers + f.plan.pages
	delete(f.w.open, f)
	f.closed, f.fetcher, f.reader, f.projection, f.deleted = true, nil, nil, nil, nil
	f.projected, f.maps = nil, nil
}

// Next implements column.Source.
func (f *Files) Next(ctx context.Context) (*column.Batch, error) {
	for f.place.Input < len(f.inputs) {
		input := f.inputs[f.place.Input]
		batch, err := f.read(ctx, input)
		if err != nil {
			return nil, &ReadError{Name: input.Location, Err: err}
		}
		if batch == nil {
			if f.meter != nil {
				f.meter.reached(input, input.Rows)
			}
			f.deleted.Release()
			f.place.Input, f.projection, f.deleted, f.position = f.place.Input+1, nil, nil, 0
			continue
		}
		if f.meter != nil {
			f.meter.reached(input, f.position)
		}
		if batch.HasOutsize() {
			f.w.learned.rowBytes = max(f.w.learned.rowBytes, batch.RangeBytes(0, batch.Rows))
		}
		if batch.Rows > 0 {
			return batch, nil
		}
	}
	f.Close()
	return nil, nil
}

func (f *Files) read(ctx context.Context, input Input) (_ *column.Batch, err error) {
	defer recoverInto(&err)
	if f.closed {
		return nil, os.ErrClosed
	}
	if f.projection == nil {
		if err := f.open(ctx, input); err != nil {
			return nil, err
		}
	}
	f.dropOutsize()
	batch, err := f.reader.Next(ctx)
	if batch == nil {
		return nil, err
	}
	if batch, err = f.assemble(batch); err != nil {
		return nil, err
	}
	if input.isPartial() {
		positions := f.reader.Positions()
		f.place.Position, f.position = positions[0], positions[batch.Rows-1]+1
		if f.projected, err = f.projection.ApplyAt(batch, positions); err != nil {
			return nil, err
		}
		return f.projected, f.filled.Raise(f.projection.CastBytes())
	}
	if input.pruner != nil {
		f.position = f.reader.Position()
	}
	f.place.Position, f.position = f.position, f.position+int64(batch.Rows)
	if f.projected, err = f.projection.Apply(batch, f.place.Position); err != nil {
		return nil, err
	}
	if err := f.filled.Raise(f.projection.CastBytes()); err != nil {
		return nil, err
	}
	return f.deleted.Drop(f.projected, f.place.Position)
}

// dropOutsize frees the last batch's outsize values before the next are read.
func (f *Files) dropOutsize() {
	if f.projected != nil {
		f.projected.DropOutsize()
		f.projected = nil
	}
	if f.deleted != nil {
		f.deleted.batch.DropOutsize()
	}
}

// openFile reads the footer of the next input.
func (f *Files) openFile(ctx context.Context, input Input) (*pq.File, error) {
	if f.fetcher == nil {
		if err := f.buffers.Raise(f.plan.buffers); err != nil {
			return nil, err
		}
		var fetching context.Context
		fetching, f.cancel = context.WithCancel(ctx)
		f.fetcher, f.reader = newFetcher(fetching, f.w.store, f.inputs, f.plan.prefetchBytes), pq.NewReader(f.w.share, f.plan.limits)
	}
	bytes, err := f.fetcher.next()
	if err != nil {
		return nil, err
	}
	file, err := openChecked(ctx, f.reader, bytes, input)
	if err != nil {
		return nil, err
	}
	return file, f.showPlainMaps(file)
}

func openChecked(ctx context.Context, reader *pq.Reader, bytes pq.Bytes, input Input) (*pq.File, error) {
	file, err := reader.Open(ctx, bytes)
	if err != nil && bytes.Size != input.Size {
		return nil, fmt.Errorf("it has %d bytes, and should have %d: %w", bytes.Size, input.Size, err)
	} else if err != nil {
		return nil, err
	}
	if err := input.checkFigures(file, bytes.Size); err != nil {
		return nil, err
	}
	return file, nil
}

func projectionOf(file *pq.File, input Input, layout *column.Layout) (*project.Projection, error) {
	hints := project.Hints{Names: input.Names, IgnoreFileIDs: input.IgnoreFileIDs, TableIDs: input.TableIDs, Constants: input.Constants, Fill: input.Fill}
	hints.Rules, hints.HasDictionary = input.Rules, file.HasDictionary
	hints.Casts, hints.Deferral = input.Casts, input.Deferral
	return project.New(file.Layout, layout, hints)
}

func (f *Files) open(ctx context.Context, input Input) error {
	file, err := f.openFile(ctx, input)
	if err != nil {
		return err
	}
	return f.start(ctx, file, input)
}

// start turns to the rows of a file that is open.
func (f *Files) start(ctx context.Context, file *pq.File, input Input) error {
	projection, err := projectionOf(file, input, f.layout)
	if err != nil {
		return err
	}
	if err := f.filled.Raise(projection.FilledBytes(int(min(file.Rows, batchRows)))); err != nil {
		return err
	}
	if err := f.selectRows(ctx, file, input, projection); err != nil {
		return err
	}
	projection.IgnoreMisfits(f.deleted.has())
	f.projection = projection
	return nil
}

func (f *Files) selectRows(ctx context.Context, file *pq.File, input Input, projection *project.Projection) error {
	leaves, err := f.storedLeaves(projection.Reads)
	if err != nil {
		return err
	}
	if input.pruner != nil {
		f.reader.SelectPruned(file, leaves, input.pruner.through(projection))
		return nil
	}
	if !input.isPartial() {
		f.reader.Select(file, leaves)
		f.deleted, err = f.w.NewDropper(ctx, input.Deleted, f.layout)
		return err
	}
	chosen, err := input.chosenRows(ctx, f.w)
	if err != nil {
		return err
	}
	f.reader.SelectRows(file, leaves, chosen)
	return f.chosen.Raise(int64(chosen.GetSizeInBytes()))
}
