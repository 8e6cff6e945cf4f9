package keyed

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

var errRetraction = errors.New("the table's merge engine takes no retractions, so Paimon cannot read this key either; " +
	"set the table option ignore-delete")

// KeyError says why the versions of one key cannot be merged.
type KeyError struct {
	Key string
	Err error
}

func (e *KeyError) Error() string { return fmt.Sprintf("merging the key %s: %v", e.Key, e.Err) }
func (e *KeyError) Unwrap() error { return e.Err }

// about says which key an error concerns.
func (s *shape) about(r record, err error) error {
	parts := make([]string, len(s.key))
	for i, leaf := range s.key {
		parts[i] = leaf.Name() + "=null"
		if value := r.scalar(leaf.Index); value != nil {
			parts[i] = fmt.Sprintf("%s=%.80q", leaf.Name(), schema.Format(leaf.Type, leaf.Decode(value)))
		}
	}
	return &KeyError{Key: strings.Join(parts, ", "), Err: err}
}

// cell is a column's value: a primitive one's bytes, or the record that has a
// nested one. The zero cell is null.
type cell struct {
	value  []byte
	nested record
}

func (c cell) isNull() bool { return c.value == nil && c.nested.batch == nil }

// field is a top-level column of the row that is being folded.
type field struct {
	node       *column.Node
	leaves     []*column.Leaf
	aggregator *aggregator // nil if it has none
	cell       cell
}

func (f *field) of(r record) cell {
	c := r.batch.Columns[f.leaves[0].Index]
	switch {
	case f.node.Leaf != nil:
		return cell{value: c.Scalar(r.row)}
	case f.node.Optional && c.Def[c.Span(r.row, r.row+1).FirstLevel] == 0:
		return cell{}
	default:
		return cell{nested: r}
	}
}

// folder is the engines that make a row out of all of a key's versions.
type folder struct {
	*Merge
	shape  *shape
	out    *output
	fields []*field
	// groups and ungrouped divide fields.
	groups    []group
	ungrouped []*field
	number    []byte
}

func newFolder(m *Merge, shape *shape, out *output) *folder {
	f := &folder{Merge: m, shape: shape, out: out}
	byID, memory := map[int]*field{}, &aggregateMemory{out: out}
	for _, node := range shape.layout.Root.Children[:len(m.Values)] {
		next := &field{node: node, leaves: node.Leaves()}
		if aggregate, ok := m.Rules.Aggregates[node.ID]; ok {
			next.aggregator = newAggregator(aggregate, node)
			next.aggregator.memory = memory
		}
		f.fields, byID[node.ID] = append(f.fields, next), next
	}
	take := func(ids []int) (fields []*field) {
		for _, id := range ids {
			if byID[id] != nil {
				fields = append(fields, byID[id])
				delete(byID, id)
			}
		}
		return fields
	}
	for _, g := range m.Rules.Groups {
		f.groups = append(f.groups, group{sequence: take(g.Sequence), fields: take(g.Columns), removesRow: g.RemovesRow})
	}
	f.ungrouped = slices.DeleteFunc(slices.Clone(f.fields), func(x *field) bool { return byID[x.node.ID] == nil })
	return f
}

// outcome is what a folded record has besides its values.
type outcome struct{ sequence, kind int64 }

func (f *folder) reduce(versions []record) error {
	if err := f.fold(versions); err != nil {
		return f.shape.about(versions[0], err)
	}
	return nil
}

func (f *folder) fold(versions []record) error {
	slices.SortFunc(versions, f.shape.compareVersions)
	for _, x := range f.fields {
		x.cell = cell{}
		if x.aggregator != nil {
			x.aggregator.started = false
		}
	}
	engine := (*folder).aggregate
	if f.Rules.Engine == PartialUpdate {
		engine = (*folder).updatePartially
	}
	result, err := engine(f, versions)
	if err != nil || f.DropRetractions && IsRetraction(result.kind) {
		return err
	}
	return f.write(result)
}

func (f *folder) aggregate(versions []record) (result outcome, err error) {
	for _, r := range versions {
		kind := r.number(f.shape.kind)
		result = outcome{r.number(f.shape.sequence), insert}
		if f.Rules.RemoveOnDelete && kind == deletion {
			f.startFrom(r)
			result.kind = deletion
			continue
		}
		for _, x := range f.fields {
			if IsRetraction(kind) {
				x.cell, err = x.aggregator.retract(x.cell, x.of(r))
			} else {
				x.cell, err = x.aggregator.add(x.cell, x.of(r))
			}
			if err != nil {
				return result, err
			}
		}
	}
	return result, nil
}

// startFrom gives the row a retraction's values. Paimon's reader goes on from
// those, and not from an empty row.
func (f *folder) startFrom(r record) {
	for _, x := range f.fields {
		x.cell = x.of(r)
	}
}

func (f *folder) write(result outcome) error {
	f.out.gather()
	columns := f.out.batch.Columns
	for _, x := range f.fields {
		if err := x.appendTo(columns); err != nil {
			return err
		}
		if x.aggregator != nil {
			f.out.expect(x.aggregator.growth(x.cell))
		}
	}
	for i, n := range [...]int64{result.sequence, result.kind, 0} {
		c := columns[f.shape.sequence+i]
		f.number, _ = c.Leaf.AppendInt(f.number[:0], n)
		c.AppendScalar(f.number)
	}
	f.out.batch.Rows++
	return nil
}

func (f *field) appendTo(columns []*column.Column) error {
	switch from := f.cell.nested; {
	case f.cell.value != nil:
		value := f.cell.value
		if width := f.node.Leaf.Width; width > 0 && len(value) > width {
			var fits bool
			value, fits = f.aggregator.narrow(value)
			if !fits {
				return f.aggregator.overflow()
			}
		}
		columns[f.node.Leaf.Index].AppendScalar(value)
	case from.batch != nil:
		for _, leaf := range f.leaves {
			columns[leaf.Index].AppendRows(from.batch.Columns[leaf.Index], from.row, from.row+1)
		}
	case f.node.Optional:
		for _, leaf := range f.leaves {
			columns[leaf.Index].AppendNull()
		}
	default:
		return fmt.Errorf("column %q is NOT NULL, and its versions merge to null", f.node.Name)
	}
	return nil
}
