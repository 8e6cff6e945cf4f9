package rewrite

import (
	"errors"
	"maps"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/variant"
)

// Spark stores an optional field as required when its query cannot give a null. Such
// pages have no levels, and can be copied only to a file that does the same. Outputs
// therefore follow the first input, and the task starts again if a later one differs.

// maxWidenings is how often that happens before all fields are stored as the table has them.
const maxWidenings = 2

// narrowing is what a task has learned of its inputs, in all attempts.
type narrowing struct {
	mixed     map[int]bool // fields that some input stores as optional, or not at all
	widenings int
}

// errMixed ends an attempt whose outputs require fields that an input does not.
var errMixed = errors.New("its fields are not required where those of other files are")

// requiredIn returns the ids of the fields that a file stores as required.
func requiredIn(file *column.Layout, input Input) map[int]bool {
	ids := map[int]bool{}
	var visit func(n *column.Node)
	visit = func(n *column.Node) {
		_, isConstant := input.Constants[n.ID]
		_, isFilled := input.Fill[n.ID]
		if !n.Optional && !isConstant && !isFilled {
			ids[n.ID] = true
		}
		if variant.HasParts(n) {
			return // their ids are not those of fields
		}
		for _, child := range n.Children {
			visit(child)
		}
	}
	if !input.IgnoreFileIDs {
		visit(file.Root)
	}
	return ids
}

// narrow makes fields required that are so in the first input, and lists them.
func (n *narrowing) narrow(fields []schema.Field, required map[int]bool) (_ []schema.Field, ids []int) {
	fields = slices.Clone(fields)
	for i := range fields {
		f := &fields[i]
		if !f.Required && required[f.ID] && !n.mixed[f.ID] && n.widenings <= maxWidenings {
			f.Required, ids = true, append(ids, f.ID)
		}
		var inner []int
		f.Type.Fields, inner = n.narrow(f.Type.Fields, required)
		ids = append(ids, inner...)
	}
	return fields, ids
}

// check fails if a later input does not require all the narrowed fields.
func (n *narrowing) check(narrowed []int, required map[int]bool) error {
	mixed := map[int]bool{}
	for _, id := range narrowed {
		if !required[id] {
			mixed[id] = true
		}
	}
	if len(mixed) == 0 {
		return nil
	}
	maps.Copy(mixed, n.mixed)
	n.mixed, n.widenings = mixed, n.widenings+1
	return errMixed
}

// follow lays the outputs out after the first input, and holds the others to that.
func (m *mover) follow(file *column.Layout, input Input) (err error) {
	if m.hasLayout {
		if len(m.narrowed) == 0 {
			return nil
		}
		return m.w.narrowing.check(m.narrowed, requiredIn(file, input))
	}
	m.hasLayout = true
	if m.current != nil {
		return nil
	}
	m.columns, m.narrowed = m.w.narrowing.narrow(m.w.task.Schema, requiredIn(file, input))
	if len(m.narrowed) > 0 {
		m.layout, err = m.w.task.storedLayout(m.columns)
	}
	return err
}
