package project

import (
	"bytes"

	"maintd/host/internal/engine/rewrite/column"
)

// Constant returns the value that a leaf has in every row because the file does not store it. Nil is null.
func (p *Projection) Constant(leaf int) (value []byte, isConstant bool) {
	plan := &p.leaves[leaf]
	if plan.source >= 0 || plan.cast != nil || plan.nested != nil || p.fillOf(leaf) != nil {
		return nil, false
	}
	if plan.defs[0] == plan.out.Leaf.MaxDef {
		return plan.constant, plan.constant != nil
	}
	return nil, plan.defs[0] != forbidden
}

// Carried returns the file's leaf whose values one of the table's has, converted or not, and null
// in the same rows. It returns nil if the leaf is made in any other way.
func (p *Projection) Carried(leaf int) *column.Leaf {
	plan := &p.leaves[leaf]
	if !plan.stored || plan.cast != nil || p.fillOf(leaf) != nil || p.deferral != nil {
		return nil
	}
	return p.Reads[plan.source]
}

// Inverse returns a function that finds the stored value from which a value of a Carried leaf is made, and
// reports false if it cannot tell. Its result is valid until the next call. Where a stored type has several
// spellings of a value, as floats, INT96 and decimals of any length do, it finds just one.
func (p *Projection) Inverse(leaf int) func(value []byte) ([]byte, bool) {
	plan := &p.leaves[leaf]
	if plan.convert == nil {
		return func(value []byte) ([]byte, bool) { return value, true }
	}
	if plan.lossless == nil {
		return func([]byte) ([]byte, bool) { return nil, false }
	}
	back := newConverter(plan.out.Leaf, plan.lossless)
	var stored, again []byte
	return func(value []byte) (_ []byte, ok bool) {
		if back == nil {
			stored = value
		} else if stored, ok = back(stored[:0], value); !ok {
			return nil, false
		}
		again, ok = plan.convert(again[:0], stored)
		return stored, ok && bytes.Equal(again, value)
	}
}
