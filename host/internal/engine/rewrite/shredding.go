package rewrite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/pq"
	"maintd/host/internal/engine/rewrite/project"
	"maintd/host/internal/engine/rewrite/variant"
)

// Shredding says which parts of the outputs' variants get typed columns. The zero value means none.
type Shredding struct {
	// Declared has, by the field id of a variant, a struct for an object, a list for an array,
	// a primitive for a scalar, and Variant for a part that is not typed.
	Declared map[int]schema.Type
	// FollowInputs shreds the variants as most of the inputs' rows are, in place of Declared.
	FollowInputs bool
}

// surveyedFiles is how many inputs with a variant have a say in its shredding: those with the most rows.
const surveyedFiles = 32

// storedLayout lays columns out as the task's outputs have them.
func (t Task) storedLayout(columns schema.Schema) (*column.Layout, error) {
	if declared := t.Writer.Shredding.Declared; len(declared) > 0 {
		columns = variant.Shred(columns, declared, variant.DialectOf(t.Dialect.storage()))
	}
	return t.Dialect.layout(columns)
}

func variantsIn(n *column.Node) (variants []*column.Node) {
	if n.Kind == schema.Variant {
		return []*column.Node{n}
	}
	for _, child := range n.Children {
		variants = append(variants, variantsIn(child)...)
	}
	return variants
}

// shreddedIn returns the field ids of the variants that a layout shreds.
func shreddedIn(layout *column.Layout) (ids []int) {
	for _, n := range variantsIn(layout.Root) {
		if !variant.IsPlain(n) {
			ids = append(ids, n.ID)
		}
	}
	return ids
}

// chooseShredding turns FollowInputs into Declared. It reads footers under a reservation
// of its own, since the task's depends on how many columns the outputs have.
func (e *Engine) chooseShredding(ctx context.Context, task Task) (Shredding, error) {
	if !task.Writer.Shredding.FollowInputs {
		return task.Writer.Shredding, nil
	}
	layout, err := task.Dialect.layout(task.Schema)
	if err != nil || len(variantsIn(layout.Root)) == 0 {
		return Shredding{}, err
	}
	survey := Task{Inputs: slices.Clone(task.Inputs), Schema: task.Schema, Dialect: task.Dialect}
	slices.SortStableFunc(survey.Inputs, func(a, b Input) int { return cmp.Compare(b.Rows, a.Rows) })
	for i := range survey.Inputs {
		survey.Inputs[i].Only = Positions(nil).load // no rows, so that a large file is not fetched whole
	}
	var chosen Shredding
	err = e.execute(ctx, survey, len(layout.Leaves), nil, nil, func(ctx context.Context, w *Workspace) (err error) {
		chosen.Declared, err = w.surveyShreddings(ctx)
		return err
	})
	return chosen, err
}

func (w *Workspace) surveyShreddings(ctx context.Context) (map[int]schema.Type, error) {
	variants := variantsIn(w.layout.Root)
	tallies, seen := make([]variant.Tally, len(variants)), make([]int, len(variants))
	files := w.OpenAside(w.inputs, w.layout)
	defer files.Close()
	for _, input := range w.inputs {
		if slices.Min(seen) == surveyedFiles {
			break
		}
		var projection *project.Projection
		file, err := files.openFile(ctx, input)
		if err == nil {
			projection, err = projectionOf(file, input, w.layout)
		}
		if err != nil {
			return nil, &pq.ReadError{Name: input.Location, Err: err}
		}
		shreddings := projection.Shreddings()
		for i, n := range variants {
			if seen[i] == surveyedFiles || !projection.Stores(n.Children[0].Leaf.Index) {
				continue
			}
			seen[i]++
			if shredding, ok := shreddings[n.ID]; ok {
				tallies[i].Add(shredding, input.Rows)
			}
		}
	}
	chosen := map[int]schema.Type{}
	for i, n := range variants {
		chosen[n.ID] = tallies[i].Shredding()
	}
	return chosen, nil
}

// shredder is a variant.Shredder for the layout that a roller has at the time.
type shredder struct {
	*variant.Shredder // nil if the layout shreds nothing
	layout            *column.Layout
	held              MemoryCharge
}

// writeShredded writes a batch of plain variants in the outputs' layout.
func (r *roller) writeShredded(ctx context.Context, batch *column.Batch) (err error) {
	s := &r.shredder
	if s.layout != r.layout {
		s.Shredder, s.layout, s.held.account = nil, r.layout, &r.w.share
		if len(shreddedIn(r.layout)) > 0 {
			if s.Shredder, err = variant.NewShredder(r.w.layout, r.layout, s.held.Raise); err != nil {
				return err
			}
		}
	}
	if s.Shredder == nil {
		return r.writeStored(ctx, batch)
	}
	step := clamp(r.w.share.limit/128, 64*kib, 4*mib)
	for from := 0; from < batch.Rows; {
		stored, err := s.Shred(batch, from, step)
		if err != nil {
			return err
		}
		from += stored.Rows
		if err := errors.Join(ctx.Err(), r.writeStored(ctx, stored)); err != nil {
			return err
		}
	}
	return nil
}

// reshred takes an open file to the roller as batches, since its variants are not stored as the outputs' are.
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
			return fmt.Errorf("the rows of %s: %w", input.Location, err)
		}
	}
}

// chargeAssembly pays for the variants of a batch, and for the columns that they are read from.
func (f *Files) chargeAssembly(batch *column.Batch) error {
	if !f.projection.Assembles() {
		return nil
	}
	decoders := f.plan.limits.Memory(len(batch.Columns)) - f.plan.limits.Memory(len(f.layout.Leaves))
	return f.assembly.Raise(max(decoders, 0) + f.projection.AssemblyBytes(batch))
}
