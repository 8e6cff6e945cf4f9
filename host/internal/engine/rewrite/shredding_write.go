package rewrite

import (
	"context"
	"errors"
	"slices"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/pq"
	"maintd/host/internal/engine/rewrite/sharedmap"
	"maintd/host/internal/engine/rewrite/variant"
)

// shredder takes batches from the workspace's layout to the one that a roller has at the time.
type shredder struct {
	layout *column.Layout
	// shred is nil if the layout shreds nothing.
	shred func(in *column.Batch, from int, bytes int64) (*column.Batch, error)
	maps  *sharedmap.Shredder
	held  MemoryCharge
}

// shreddingError is a value that cannot be shredded. Its file is not known by then.
type shreddingError struct{ error }

func (e shreddingError) Unwrap() error { return e.error }

// ErrManyKeys says that the shredded maps of a task's inputs together have too many keys for one file.
var ErrManyKeys = sharedmap.ErrManyKeys

// shreddingBytes is about how much is shredded at once.
func (p memoryPlan) shreddingBytes() int64 { return clamp(p.limit/128, 64*kib, 4*mib) }

func (s *shredder) prepare(w *Workspace, layout *column.Layout) error {
	if s.layout == layout {
		return nil
	}
	s.layout, s.shred, s.held.account = layout, nil, &w.share
	if maps := w.task.Writer.Shredding.Maps; len(maps) > 0 {
		s.maps = sharedmap.NewShredder(w.layout, layout, maps, s.held.Raise)
		s.shred = s.maps.Shred
	} else if len(shreddedIn(layout)) > 0 {
		variants, err := variant.NewShredder(w.layout, layout, s.held.Raise)
		s.shred = variants.Shred
		return err
	}
	return nil
}

// each gives the rows of a batch to use, in the given layout.
func (s *shredder) each(w *Workspace, layout *column.Layout, batch *column.Batch, use func(*column.Batch) error) error {
	if err := s.prepare(w, layout); err != nil {
		return err
	}
	if s.shred == nil {
		return use(batch)
	}
	for from := 0; from < batch.Rows; {
		stored, err := s.shred(batch, from, w.share.plan.shreddingBytes())
		if errors.Is(err, budget.ErrContended) || errors.As(err, new(*budget.TooLargeError)) {
			return err
		}
		if err != nil { // Java does not look into an unshredded value, so its file may well be readable.
			return shreddingError{fault.Unsupportedf("%w", err)}
		}
		from += stored.Rows
		if err := use(stored); err != nil {
			return err
		}
	}
	return nil
}

func (s *shredder) release() {
	if s.layout != nil {
		s.held.Release()
	}
	*s = shredder{}
}

// describeMaps tells a file's footer the keys of its shredded maps.
func (s *shredder) describeMaps(writer *pq.Writer) error {
	if s.maps == nil {
		return nil
	}
	entry, err := s.maps.Footer()
	writer.AddKeyValue(sharedmap.FooterKey, entry)
	return err
}

// withUnshreddable replaces a shreddingError by an error that names an input with such a value.
func (e *Engine) withUnshreddable(ctx context.Context, task Task, layout *column.Layout, failure error) error {
	if !errors.As(failure, &shreddingError{}) || errors.As(failure, &finalError{}) {
		return failure
	}
	// Other columns may be made by the pipeline, and a row that it drops may lack a required value.
	alone := Task{Dialect: task.Dialect, Writer: task.Writer}
	for i, n := range layout.Root.Children {
		if _, isMap := task.Writer.Shredding.Maps[n.ID]; isMap || slices.ContainsFunc(variantsIn(n), isShredded) {
			field := task.Schema[i]
			field.Required = false
			alone.Schema = append(alone.Schema, field)
		}
	}
	layout, err := alone.storedLayout(alone.Schema)
	if err != nil {
		return failure
	}
	for _, input := range slices.Concat(task.Inputs, task.Needs.Others) {
		alone.Inputs = []Input{input}
		err := e.Read(ctx, alone, nil, func(w *Workspace) (Consumer, error) {
			var s shredder
			discard := func(*column.Batch) error { return nil }
			return func(batch *column.Batch) error { return s.each(w, layout, batch, discard) }, nil
		})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if errors.As(err, &shreddingError{}) {
			return &ReadError{Name: input.Location, Err: err}
		}
	}
	return failure
}

// reshred takes an open file to the roller as batches, since its variants or maps are not stored as the outputs' are.
func (m *mover) reshred(ctx context.Context, file *pq.File, input Input) error {
	if err := m.moveWaiting(ctx); err != nil {
		return err
	}
	columns := m.columns
	if m.trace != nil {
		_, columns = withOrigins(nil, columns)
	}
	f := m.files
	defer func(table *column.Layout) {
		f.deleted.Release()
		f.layout, f.projection, f.deleted, f.position = table, nil, nil, 0
	}(f.layout)
	var err error
	if f.layout, err = m.w.NewLayout(columns); err != nil {
		return err
	}
	if err := f.start(ctx, file, input); err != nil {
		return &pq.ReadError{Name: input.Location, Err: err}
	}
	for {
		batch, err := f.read(ctx, input)
		switch {
		case err != nil:
			return &pq.ReadError{Name: input.Location, Err: err}
		case batch == nil:
			return nil
		}
		if f.meter != nil {
			f.meter.reached(input, f.position)
		}
		if err := m.write(ctx, batch); err != nil {
			return err
		}
	}
}
