package sharedmap

import (
	"slices"
	"strconv"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

const (
	mappingName  = "__field_mapping"
	overflowName = "__overflow"
	// unused is the id in a mapping of a column that holds nothing.
	unused = -1
)

func columnName(i int) string { return "__col_" + strconv.Itoa(i) }

// stored is the leaves of a shredded map.
type stored struct {
	node        *column.Node
	mappingLeaf *column.Leaf
	columns     [][]*column.Leaf
	// overflow is an optional map from ids.
	overflow *column.Node
	idLeaf   *column.Leaf
	values   []*column.Leaf
}

// hasMapping tells most structs from shredded maps without the footer.
func hasMapping(n *column.Node) bool {
	return n.Kind == schema.Struct && len(n.Children) > 2 && n.Children[0].Name == mappingName
}

// parseStored reports false unless a group is laid out as Java does it.
func parseStored(n *column.Node) (s stored, ok bool) {
	last := len(n.Children) - 1
	mapping, overflow := n.Children[0], n.Children[last]
	if mapping.Kind != schema.List || mapping.Children[0].Kind != schema.Int32 ||
		overflow.Name != overflowName || overflow.Kind != schema.Map || !overflow.Optional ||
		len(overflow.Children) != 2 || overflow.Children[0].Kind != schema.Int32 || overflow.Children[0].Optional {
		return s, false
	}
	value := overflow.Children[1]
	s = stored{
		node: n, mappingLeaf: mapping.Children[0].Leaf, overflow: overflow,
		idLeaf: overflow.Children[0].Leaf, values: value.Leaves(),
	}
	for i, part := range n.Children[1:last] {
		if part.Name != columnName(i) || !sameType(part, value) {
			return s, false
		}
		s.columns = append(s.columns, part.Leaves())
	}
	return s, len(s.values) > 0
}

func sameType(a, b *column.Node) bool {
	if a.Kind != b.Kind || a.Optional != b.Optional {
		return false
	}
	if x, y := a.Leaf, b.Leaf; x != nil && y != nil {
		return x.Physical == y.Physical && x.Width == y.Width && x.Type.String() == y.Type.String()
	}
	return slices.EqualFunc(a.Children, b.Children, func(x, y *column.Node) bool { return x.Name == y.Name && sameType(x, y) })
}

// mover copies the values of map entries between two columns of one type, which lie at different depths.
type mover struct {
	from *column.Column
	// level and value are the next to be copied, and end is the level at which the row ends.
	level, value, end int
}

func moverAt(from *column.Column, row int) mover {
	span := from.Span(row, row+1)
	return mover{from: from, level: span.FirstLevel, value: span.FirstValue, end: span.EndLevel}
}

// entryRep is the repetition level of a map's further entries.
const entryRep = 1

// move copies the value of the next entry if the source is in a map, and otherwise its whole row.
// rep is the level that it starts with. It reports false if the row has no more.
func (m *mover) move(to *column.Column, rep int16, inMap bool) bool {
	from, firstValue := m.from, m.value
	defShift, repShift := to.Leaf.MaxDef-from.Leaf.MaxDef, to.Leaf.MaxRep-from.Leaf.MaxRep
	if m.level == m.end {
		return false
	}
	for {
		var def int16
		if from.Leaf.MaxDef > 0 {
			def = from.Def[m.level]
		}
		to.AppendLevel(def+defShift, rep)
		if def == from.Leaf.MaxDef {
			m.value++
		}
		m.level++
		if m.level == m.end || inMap && from.Rep[m.level] == entryRep {
			break
		}
		rep = from.Rep[m.level] + repShift
	}
	to.AppendValues(from, firstValue, m.value)
	return true
}

// nextRep returns the repetition level of a map's entry, given how many came before it.
func nextRep(before int) int16 { return int16(min(before, entryRep)) }
