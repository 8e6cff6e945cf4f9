package project

import (
	"cmp"
	"fmt"

	"maintd/host/internal/engine/rewrite/column"
)

// Apply projects a batch of the leaves in Reads, which starts at the given
// position in the file. The result shares its memory, and is valid until the next call.
func (p *Projection) Apply(in *column.Batch, position int64) (*column.Batch, error) {
	if err := p.assemble(in); err != nil {
		return nil, err
	}
	p.batch.Rows, p.applied = in.Rows, in
	defer func() { p.applied = nil }()
	for i := range p.leaves {
		var source *column.Column
		if at := p.leaves[i].source; at >= 0 {
			source = cmp.Or(p.leaves[i].assembled, in.Columns[at])
		}
		var err error
		if p.batch.Columns[i], err = p.Make(i, source, in.Rows, position); err != nil {
			return nil, err
		}
	}
	p.markMisfits(position)
	return &p.batch, nil
}

// ApplyAt is Apply for rows that lie apart in the file, each at the given position.
func (p *Projection) ApplyAt(in *column.Batch, positions []int64) (*column.Batch, error) {
	p.scattered = positions
	defer func() { p.scattered = nil }()
	return p.Apply(in, 0)
}

// Bound turns a bound on the values of a leaf's Source into one on the leaf's own. It
// returns nil, as it does for nil, if there is none.
func (p *Projection) Bound(leaf int, stored []byte) []byte {
	plan := &p.leaves[leaf]
	if stored == nil || !plan.stored || plan.reorders || p.fillOf(leaf) != nil {
		return nil
	}
	if plan.convert == nil {
		return stored
	}
	// Any other conversion keeps the order.
	if bound, exact := plan.convert([]byte{}, stored); exact {
		return bound
	}
	return nil
}

// Source returns the file's leaf from which one of the table's is made, if any, and
// whether its levels and values are the table's just as they are stored.
func (p *Projection) Source(leaf int) (source *column.Leaf, asStored bool) {
	plan := &p.leaves[leaf]
	if plan.source < 0 {
		return nil, false
	}
	return p.Reads[plan.source], plan.stored && plan.convert == nil && plan.keepsLevels() && p.fillOf(leaf) == nil
}

// Make projects some rows into one leaf of the table. in has those of its Source.
// Different leaves may be made at the same time.
func (p *Projection) Make(leaf int, in *column.Column, rows int, position int64) (out *column.Column, err error) {
	sources, err := p.sourcesOf(&p.leaves[leaf], in)
	if err != nil {
		return nil, err
	}
	if out, err = p.leaves[leaf].make(sources, rows); err != nil {
		out, err = p.makeAroundMisfits(leaf, sources, rows, position)
	}
	if fill := p.fillOf(leaf); fill != nil && err == nil {
		out = fill.apply(out, position, p.scattered)
	}
	return out, mismatch(err)
}

func (p *Projection) fillOf(leaf int) *fillPlan {
	for i := range p.fills {
		if p.fills[i].leaf == leaf {
			return &p.fills[i]
		}
	}
	return nil
}

func (l *leafPlan) nullError() error {
	return fmt.Errorf("column %s is required, or lies in a required field, and has no value in some rows", l.out.Leaf.Name())
}

func (l *leafPlan) keepsLevels() bool {
	for def, translated := range l.defs {
		if int(translated) != def {
			return false
		}
	}
	return true
}

// carry makes a leaf from the stored one.
func (l *leafPlan) carry(in *column.Column) (*column.Column, error) {
	out := &l.out
	if l.keepsLevels() && (l.convert == nil || l.holdsAsStored(in)) {
		l.view.Share(out.Leaf, in)
		return &l.view, nil
	}
	becomesOptional := in.Leaf.MaxDef == 0 && out.Leaf.MaxDef > 0 && out.Leaf.MaxRep == 0
	if becomesOptional && l.convert == nil && l.defs[0] == out.Leaf.MaxDef {
		return l.asOptional(in), nil
	}
	out.Reset(out.Leaf)
	for i := range in.Levels() {
		def, rep := levelAt(in, i)
		if l.defs[def] == forbidden {
			return nil, l.nullError()
		}
		out.AppendLevel(l.defs[def], rep)
	}
	if l.convert == nil {
		out.AppendValues(in, 0, in.Values())
		return out, nil
	}
	var value []byte
	for i := range in.Values() {
		var exact bool
		value, exact = l.convert(value[:0], in.Value(i))
		if !exact {
			return nil, fmt.Errorf("column %s is stored as %s, and has a value that the table's type %s cannot hold, "+
				"or that Java does not read as one",
				in.Leaf.Name(), in.Leaf.Type, out.Leaf.Type)
		}
		out.AppendValue(value)
	}
	return out, nil
}

// asOptional gives a required leaf, such as a key's, the levels of an optional one, and shares its values.
func (l *leafPlan) asOptional(in *column.Column) *column.Column {
	l.present = append(l.present[:0], l.out.Leaf.MaxDef)
	for len(l.present) < in.Rows {
		l.present = append(l.present, l.present...)
	}
	l.view.Share(l.out.Leaf, in)
	l.view.Def = l.present[:in.Rows]
	return &l.view
}

// holdsAsStored spares integers that are narrower than their storage a conversion
// each, if the least and the greatest need none.
func (l *leafPlan) holdsAsStored(in *column.Column) bool {
	from, to := in.Leaf, l.out.Leaf
	if l.reorders || !from.Type.Kind.IsInteger() || !to.Type.Kind.IsInteger() || from.Physical != to.Physical {
		return false
	}
	stats := in.Stats()
	if stats.Min == nil {
		return true
	}
	_, lowFits := l.convert(nil, stats.Min)
	_, highFits := l.convert(nil, stats.Max)
	return lowFits && highFits && (!from.Unsigned || column.Int(stats.Min) >= 0)
}

func levelAt(c *column.Column, i int) (def, rep int16) {
	if c.Leaf.MaxDef > 0 {
		def = c.Def[i]
	}
	if c.Leaf.MaxRep > 0 {
		rep = c.Rep[i]
	}
	return def, rep
}

// generate makes a leaf that the file does not store.
func (l *leafPlan) generate(sibling *column.Column, rows int) (*column.Column, error) {
	out, levels := &l.out, rows
	if l.source >= 0 {
		levels = sibling.Levels()
	} else if out.Rows == rows && rows > 0 { // every such batch is the same
		return out, nil
	}
	out.Reset(out.Leaf)
	for i := range levels {
		var def, rep int16
		if l.source >= 0 {
			def, rep = levelAt(sibling, i)
		}
		if rep > l.parentRep { // a further entry of a list inside the sibling
			continue
		}
		if l.nested != nil && int(def) >= len(l.defs)-1 {
			l.appendNested(rep)
			continue
		}
		def = l.defs[min(int(def), len(l.defs)-1)]
		if def == forbidden {
			return nil, l.nullError()
		}
		out.AppendLevel(def, rep)
		if def == out.Leaf.MaxDef {
			out.AppendValue(l.constant)
		}
	}
	return out, nil
}

// FilledBytes returns about what the leaves that the file does not store take in
// a batch of so many rows.
func (p *Projection) FilledBytes(rows int) int64 {
	bytes := 10 * int64(len(p.fills))
	for i := range p.leaves {
		if plan := &p.leaves[i]; plan.constant != nil {
			bytes += int64(len(plan.constant)) + 14
		} else if plan.cast != nil {
			bytes += int64(plan.cast.padding)
		} else if !plan.stored {
			bytes += 2 + plan.nestedBytes()
		}
	}
	return bytes * int64(rows)
}
