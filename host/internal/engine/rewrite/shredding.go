package rewrite

import (
	"cmp"
	"context"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/pq"
	"maintd/host/internal/engine/rewrite/project"
	"maintd/host/internal/engine/rewrite/sharedmap"
	"maintd/host/internal/engine/rewrite/variant"
)

// Shredding says which parts of the outputs' variants and maps get columns of their own.
// The zero value means none.
type Shredding struct {
	// Declared has, by the field id of a variant, a struct for an object, a list for an array,
	// a primitive for a scalar, and Variant for a part that is not typed.
	Declared map[int]schema.Type
	// FollowInputs shreds the variants as most of the inputs' rows are, in place of Declared.
	FollowInputs bool
	// Maps lists, by field id, the top-level maps that are shredded. Their keys must be strings
	// and their values optional, and the task must have no variants.
	Maps map[int]sharedmap.Shredding
}

// surveyedFiles is how many inputs with a variant have a say in its shredding: those with the most rows.
const surveyedFiles = 32

// storedLayout lays columns out as the task's outputs have them.
func (t Task) storedLayout(columns schema.Schema) (*column.Layout, error) {
	if maps := t.Writer.Shredding.Maps; len(maps) > 0 {
		return sharedmap.Shred(columns, maps, t.Dialect.storage())
	}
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

func isShredded(n *column.Node) bool { return !variant.IsPlain(n) }

// hasUnmeasuredShredding reports whether the memory for shredding depends on more than the sizes of
// the inputs' values: on how many distinct keys a map has, or on how many elements an array has.
func (t Task) hasUnmeasuredShredding(inputsAreShredded bool) bool {
	shredding := t.Writer.Shredding
	if len(shredding.Maps) > 0 || shredding.FollowInputs && inputsAreShredded { // the layout is not known yet
		return true
	}
	layout, err := t.storedLayout(t.Schema)
	return err != nil || slices.ContainsFunc(variantsIn(layout.Root), func(n *column.Node) bool {
		return isShredded(n) && slices.ContainsFunc(n.Leaves(), func(leaf *column.Leaf) bool { return leaf.MaxRep > 0 })
	})
}

// shreddedIn returns the field ids of the variants that a layout shreds.
func shreddedIn(layout *column.Layout) (ids []int) {
	for _, n := range variantsIn(layout.Root) {
		if isShredded(n) {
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
		return task.Writer.Shredding, err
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
	if err != nil {
		return task.Writer.Shredding, err
	}
	return chosen, nil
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
