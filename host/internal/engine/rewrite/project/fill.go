package project

import (
	"encoding/binary"
	"fmt"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// Fill is what a top-level int64 column holds wherever a file has no value for it.
type Fill struct {
	Base int64
	// PlusPosition adds the row's position in the file, before any deletes.
	PlusPosition bool
}

type fillPlan struct {
	Fill
	// leaf repeats out's index, as other threads look for their own fill while out is written.
	leaf int
	out  column.Column
}

// planFills returns the table's columns with the filled ones made optional, so
// that the projection lets their nulls through.
func (p *Projection) planFills(table *column.Node, fills map[int]Fill) (*column.Node, error) {
	if len(fills) == 0 {
		return table, nil
	}
	root := *table
	root.Children = slices.Clone(root.Children)
	for i, child := range root.Children {
		fill, ok := fills[child.ID]
		if !ok {
			continue
		}
		if child.Kind != schema.Int64 {
			return nil, fmt.Errorf("column %s is a %s, and only 64-bit integers can be filled in", child.Name, child.Kind)
		}
		node, leaf := *child, *child.Leaf
		node.Optional, node.Def, node.Default, node.Leaf, leaf.MaxDef = true, 1, nil, &leaf, 1
		root.Children[i] = &node
		p.fills = append(p.fills, fillPlan{Fill: fill, leaf: child.Leaf.Index, out: column.Column{Leaf: child.Leaf}})
	}
	return &root, nil
}

func (f *fillPlan) apply(in *column.Column, position int64, scattered []int64) *column.Column {
	out, stored := &f.out, in.Data
	out.Reset(out.Leaf)
	for row, def := range in.Def {
		out.AppendLevel(out.Leaf.MaxDef, 0)
		switch {
		case def > 0:
			out.Data, stored = append(out.Data, stored[:8]...), stored[8:]
		case f.PlusPosition && scattered != nil:
			out.Data = binary.LittleEndian.AppendUint64(out.Data, uint64(f.Base+scattered[row]))
		case f.PlusPosition:
			out.Data = binary.LittleEndian.AppendUint64(out.Data, uint64(f.Base+position+int64(row)))
		default:
			out.Data = binary.LittleEndian.AppendUint64(out.Data, uint64(f.Base))
		}
	}
	return out
}
