package project

import (
	"errors"
	"fmt"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/variant"
)

// ErrOtherShredding says that a layout shreds a variant otherwise than the file. Its rows must be
// projected into the plain layout, and shredded again.
var ErrOtherShredding = errors.New("it shreds a variant in another way")

// assembly makes a plain variant from several of the file's leaves.
type assembly struct {
	*variant.Assembler
	id      int
	sources []int // in Reads
	columns []*column.Column
}

// pairVariant is pair for a variant. defs reaches down to the variant itself.
func (p *Projection) pairVariant(stored, wanted *column.Node, defs []int16) error {
	if stored.Kind != schema.Struct && stored.Kind != schema.Variant {
		return fmt.Errorf("it stores %s as %s, and the table has it as %s", stored.Name, stored.Kind, wanted.Kind)
	}
	switch isPlain := variant.IsPlain(wanted); {
	case isPlain && variant.IsPlain(stored), variant.SameColumns(stored, wanted):
		p.pairParts(stored, wanted, defs)
		return nil
	case !isPlain:
		return ErrOtherShredding
	}
	assembler, err := variant.NewAssembler(stored, p.variantDialect)
	if err != nil {
		return err
	}
	a := assembly{Assembler: assembler, id: wanted.ID}
	for _, leaf := range a.Leaves() {
		a.sources = append(a.sources, p.read(leaf))
	}
	p.assemblies = append(p.assemblies, a)
	for _, part := range wanted.Children {
		assembled := &a.Value
		if part.Name == "metadata" {
			assembled = &a.Metadata
		}
		p.leaves[part.Leaf.Index] = leafPlan{
			source: a.sources[0], assembled: assembled, defs: with(defs, part.Def), stored: true,
			out: column.Column{Leaf: part.Leaf},
		}
	}
	return nil
}

// pairParts plans the parts of a variant that both sides have under the same names.
func (p *Projection) pairParts(stored, wanted *column.Node, defs []int16) {
	for _, part := range wanted.Children {
		own := stored.Children[slices.IndexFunc(stored.Children, func(n *column.Node) bool { return n.Name == part.Name })]
		below := defs
		if own.Optional {
			below = with(below, nullLevel(part))
		}
		if part.Kind == schema.List {
			below = with(below, part.Def)
		}
		if part.Leaf == nil {
			p.pairParts(own, part, below)
			continue
		}
		p.leaves[part.Leaf.Index] = leafPlan{
			source: p.read(own.Leaf), defs: with(below, part.Def), stored: true, out: column.Column{Leaf: part.Leaf},
		}
	}
}

func (p *Projection) assemble(in *column.Batch) error {
	for i := range p.assemblies {
		a := &p.assemblies[i]
		a.columns = a.columns[:0]
		for _, source := range a.sources {
			a.columns = append(a.columns, in.Columns[source])
		}
		if err := a.Assemble(a.columns); err != nil {
			return err
		}
	}
	return nil
}

// Assembles reports whether some leaves are made from several of the file's. Then only
// Apply can make them.
func (p *Projection) Assembles() bool { return len(p.assemblies) > 0 }

// AssemblyBytes returns about what assembling the variants of a batch takes.
func (p *Projection) AssemblyBytes(in *column.Batch) (total int64) {
	for _, a := range p.assemblies {
		var bytes int64
		for _, source := range a.sources {
			bytes += int64(len(in.Columns[source].Data))
		}
		total += max(2*bytes, a.Bytes()) // a value is built, and then copied
	}
	return total
}

// Shreddings returns, by field id, how the file stores the variants that are assembled.
func (p *Projection) Shreddings() map[int]schema.Type {
	shreddings := make(map[int]schema.Type, len(p.assemblies))
	for _, a := range p.assemblies {
		shreddings[a.id] = a.Shredding()
	}
	return shreddings
}

// Stores reports whether the file has values for one of the table's leaves.
func (p *Projection) Stores(leaf int) bool { return p.leaves[leaf].stored }
