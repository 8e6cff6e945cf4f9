package project

import (
	"fmt"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// level is one entry of a leaf. It has a value if def is the leaf's highest.
type level struct {
	def, rep int16
	value    []byte
}

// fillNested plans the leaves of a struct, list or map that has a default. plan says where the field's
// parent is present.
func (p *Projection) fillNested(plan leafPlan, wanted *column.Node, value schema.Value) error {
	levels := defaultLevels{}
	if err := levels.add(wanted, value, 0); err != nil {
		return err
	}
	for _, leaf := range wanted.Leaves() {
		plan.out.Leaf, plan.nested = leaf, levels[leaf]
		p.leaves[leaf.Index] = plan
	}
	return nil
}

// defaultLevels has, for each leaf, the entries that one value makes.
type defaultLevels map[*column.Leaf][]level

// add takes a value apart. rep is the repetition level of the first entry that it makes in each leaf.
func (d defaultLevels) add(n *column.Node, value schema.Value, rep int16) error {
	switch v := value.(type) {
	case nil:
		if !n.Optional {
			return fmt.Errorf("field %s is required, and a default gives it no value", n.Name)
		}
		d.endAt(n, n.Def-1, rep)
	case schema.StructValue:
		for _, child := range n.Children {
			if err := d.add(child, v[child.ID], rep); err != nil {
				return err
			}
		}
	case schema.Entries:
		if len(v) == 0 {
			d.endAt(n, n.Def, rep)
		}
		for _, entry := range v {
			for i, child := range n.Children {
				if err := d.add(child, entry[i], rep); err != nil {
					return err
				}
			}
			rep = n.Rep + 1
		}
	default:
		if n.Leaf == nil {
			return fmt.Errorf("field %s is a %s, and its default is a %T", n.Name, n.Kind, value)
		}
		stored, err := n.Leaf.Encode(value)
		d[n.Leaf] = append(d[n.Leaf], level{n.Def, rep, stored})
		return err
	}
	return nil
}

// endAt says, in every leaf under a node, that there is nothing beyond a definition level.
func (d defaultLevels) endAt(n *column.Node, def, rep int16) {
	for _, leaf := range n.Leaves() {
		d[leaf] = append(d[leaf], level{def: def, rep: rep})
	}
}

// appendNested adds the default once. Its first entry continues the parent at the given level.
func (l *leafPlan) appendNested(rep int16) {
	for i, entry := range l.nested {
		if i > 0 {
			rep = entry.rep
		}
		l.out.AppendLevel(entry.def, rep)
		if entry.def == l.out.Leaf.MaxDef {
			l.out.AppendValue(entry.value)
		}
	}
}

// nestedBytes is about what the default takes in a column each time.
func (l *leafPlan) nestedBytes() (bytes int64) {
	for _, entry := range l.nested {
		bytes += int64(len(entry.value)) + 14
	}
	return bytes
}
