package project

import (
	"fmt"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// Cast makes a primitive field of the table from the type that it had when a file was written.
// The file is first projected into that type, so a cast need not know how the file stores it.
type Cast interface {
	From() schema.Type
	// Padding is the length to which values are padded, or 0.
	Padding() int
	// Start is given the old type as a node with the levels of the table's leaf. The
	// node's leaves are numbered from 0.
	Start(from *column.Node, to *column.Leaf) Caster
}

// Caster casts some rows, given a column for each leaf of the old type. The result may be
// one of those, and is valid until the next call.
type Caster func(parts []*column.Column) (*column.Column, error)

type castPlan struct {
	// parts make the leaves of the old type.
	parts  []leafPlan
	made   []*column.Column
	caster Caster
	// padding is what a row takes at least, and held the most that results have taken.
	padding, held int
}

// JoinsLeaves reports whether some cast makes one leaf from several, which only Apply can do.
func JoinsLeaves(casts map[int]Cast) bool {
	for _, cast := range casts {
		if !cast.From().Kind.IsPrimitive() {
			return true
		}
	}
	return false
}

// CastBytes returns the memory that the results of casts have come to take.
func (p *Projection) CastBytes() (bytes int64) {
	for _, plan := range p.castPlans {
		bytes += int64(plan.held)
	}
	return bytes
}

// pairCast is pair for a field that has a cast.
func (p *Projection) pairCast(cast Cast, stored, wanted *column.Node, names []Name, defs []int16) error {
	old := schema.Field{ID: wanted.ID, Name: wanted.Name, Type: cast.From(), Required: !wanted.Optional}
	layout, err := column.NewLayout(schema.Schema{old}, column.Storage{Int96: true}) // which holds any instant
	if err != nil {
		return err
	}
	node := layout.Root.Children[0]
	deepen(node, wanted.Def-node.Def, wanted.Rep)

	inner := *p
	inner.casts, inner.leaves = nil, make([]leafPlan, len(layout.Leaves))
	if err := inner.pair(stored, node, names, defs); err != nil {
		return err
	}
	plan := &castPlan{
		parts: inner.leaves, made: make([]*column.Column, len(inner.leaves)),
		caster: cast.Start(node, wanted.Leaf), padding: cast.Padding(),
	}
	p.Reads, p.castPlans = inner.Reads, append(p.castPlans, plan)
	out := column.Column{Leaf: wanted.Leaf}
	p.leaves[wanted.Leaf.Index] = leafPlan{source: plan.parts[0].source, cast: plan, out: out}
	return nil
}

// deepen gives a top-level field the levels that it has under some ancestors.
func deepen(n *column.Node, def, rep int16) {
	n.Def += def
	n.Rep += rep
	if n.Leaf != nil {
		n.Leaf.MaxDef, n.Leaf.MaxRep = n.Def, n.Rep
	}
	for _, child := range n.Children {
		deepen(child, def, rep)
	}
}

// sourcesOf returns the stored columns from which a leaf is made, given that of its Source.
func (p *Projection) sourcesOf(l *leafPlan, in *column.Column) ([]*column.Column, error) {
	l.sources = append(l.sources[:0], in)
	if l.cast == nil {
		return l.sources, nil
	}
	for i := 1; i < len(l.cast.parts); i++ {
		if p.applied == nil {
			return nil, fmt.Errorf("column %s was of a nested type, and cannot be read by itself", l.out.Leaf.Name())
		}
		var source *column.Column
		if at := l.cast.parts[i].source; at >= 0 {
			source = p.applied.Columns[at]
		}
		l.sources = append(l.sources, source)
	}
	return l.sources, nil
}

// make gives some rows of the leaf, before any Fill.
func (l *leafPlan) make(sources []*column.Column, rows int) (_ *column.Column, err error) {
	switch {
	case l.stored:
		return l.carry(sources[0])
	case l.cast == nil:
		return l.generate(sources[0], rows)
	}
	for i := range l.cast.parts {
		if l.cast.made[i], err = l.cast.parts[i].make(sources[i:], rows); err != nil {
			return nil, err
		}
	}
	result, err := l.cast.caster(l.cast.made)
	if err != nil {
		return nil, err
	}
	if result != l.cast.made[0] {
		l.cast.held = max(l.cast.held, result.Bytes())
	}
	l.view.Share(l.out.Leaf, result)
	return &l.view, nil
}
