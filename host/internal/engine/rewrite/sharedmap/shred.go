package sharedmap

import (
	"encoding/binary"
	"fmt"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// Shred lays out columns with some of their top-level maps shredded, by field id. The values of
// those must be optional.
func Shred(columns schema.Schema, shreddings map[int]Shredding, storage column.Storage) (*column.Layout, error) {
	columns = slices.Clone(columns)
	for i, f := range columns {
		if shredding, ok := shreddings[f.ID]; ok {
			columns[i].Type = structOf(f.Type.Fields[0], f.Type.Fields[1], shredding.Columns)
		}
	}
	layout, err := column.NewLayout(columns, storage)
	if err != nil {
		return nil, err
	}
	for _, n := range layout.Root.Children {
		if _, ok := shreddings[n.ID]; ok {
			for _, leaf := range n.Leaves() {
				leaf.ID = column.NoID // its own is only its place, and would pass for a field's
			}
		}
	}
	return layout, nil
}

func structOf(key, value schema.Field, columns int) schema.Type {
	id := schema.Field{ID: key.ID, Type: schema.Type{Kind: schema.Int32}}
	parts := []schema.Field{{Name: mappingName, Type: schema.Type{Kind: schema.List, Fields: []schema.Field{id}}}}
	for i := range columns {
		parts = append(parts, schema.Field{ID: len(parts), Name: columnName(i), Type: value.Type})
	}
	overflow := schema.Type{Kind: schema.Map, Fields: []schema.Field{id, value}}
	parts = append(parts, schema.Field{ID: len(parts), Name: overflowName, Type: overflow})
	return schema.Type{Kind: schema.Struct, Fields: parts}
}

// Shredder turns batches with plain maps into batches of a layout from Shred. Keys keep their
// ids from one file to the next.
type Shredder struct {
	layout *column.Layout
	maps   []*splitter
	kept   map[int]int // the plain leaves of all other columns, by the index of the stored ones
	own    *column.Batch
	charge func(total int64) error
}

// splitter shreds one map.
type splitter struct {
	stored
	*placer
	plain  []*column.Leaf // the key, and then the value's
	movers []mover
}

// NewShredder takes two layouts of the same columns. charge is told how much memory it holds
// in all, whenever that may have grown.
func NewShredder(plain, shredded *column.Layout, shreddings map[int]Shredding, charge func(total int64) error) *Shredder {
	s := &Shredder{layout: shredded, kept: map[int]int{}, own: column.NewBatch(shredded.Leaves), charge: charge}
	for i, n := range shredded.Root.Children {
		leaves := plain.Root.Children[i].Leaves()
		if shredding, ok := shreddings[n.ID]; ok {
			parsed, _ := parseStored(n) // which Shred laid out
			s.maps = append(s.maps, &splitter{parsed, newPlacer(shredding), leaves, make([]mover, len(leaves)-1)})
			continue
		}
		for at, leaf := range n.Leaves() {
			s.kept[leaf.Index] = leaves[at].Index
		}
	}
	return s
}

// Shred takes the rows of a batch from the given one on, until they have about so many bytes.
// It takes at least one. The result is valid until the next call.
func (s *Shredder) Shred(in *column.Batch, from int, bytes int64) (*column.Batch, error) {
	const leafBytes = 10 // a level in each, and an id in the mapping
	to := from + 1
	for to < in.Rows && int64(leafBytes*(to-from)*len(s.own.Columns))+in.RangeBytes(from, to) < bytes {
		to = min(to+max((to-from)/4, 1), in.Rows)
	}
	s.own.Reset()
	if err := s.charge(s.bytes(in.RangeBytes(from, to))); err != nil {
		return nil, err
	}
	for _, m := range s.maps {
		for row := from; row < to; row++ {
			if err := m.shredRow(in, s.own, row); err != nil {
				return nil, fmt.Errorf("shredding the map %s: %w", m.node.Name, err)
			}
		}
	}
	for stored, plain := range s.kept {
		s.own.Columns[stored].AppendRows(in.Columns[plain], from, to)
	}
	s.own.Rows = to - from
	return s.own, s.charge(s.bytes(0))
}

func (s *Shredder) bytes(coming int64) int64 {
	total := max(s.own.Footprint(), coming)
	for _, m := range s.maps {
		total += m.bytes + 16*int64(cap(m.entryIDs))
	}
	return total
}

// Footer returns the entry for FooterKey in a file that has any of the rows so far.
func (s *Shredder) Footer() ([]byte, error) {
	described := map[string]description{}
	for _, m := range s.maps {
		var err error
		if described[m.node.Name], err = m.describe(); err != nil {
			return nil, fmt.Errorf("column %s: %w", m.node.Name, err)
		}
	}
	return encodeFooter(s.layout, described)
}

func (m *splitter) shredRow(in, out *column.Batch, row int) error {
	appendNulls := func(leaves []*column.Leaf, def int16) {
		for _, leaf := range leaves {
			out.Columns[leaf.Index].AppendLevel(def, 0)
		}
	}
	keys := in.Columns[m.plain[0].Index]
	span := keys.Span(row, row+1)
	if def := keys.Def[span.FirstLevel]; def < m.node.Def {
		for _, c := range out.Columns[m.mappingLeaf.Index : m.values[len(m.values)-1].Index+1] {
			c.AppendLevel(def, 0)
		}
		return nil
	}
	m.entryIDs = m.entryIDs[:0]
	for i := span.FirstValue; i < span.EndValue; i++ {
		id, err := m.idOf(keys.Value(i))
		if err != nil {
			return err
		}
		m.entryIDs = append(m.entryIDs, id)
	}
	m.place()
	for i, id := range m.mapping {
		appendID(out.Columns[m.mappingLeaf.Index], id, nextRep(i))
		if id == unused {
			appendNulls(m.columns[i], m.node.Def)
		}
	}
	if overflowing := m.moveValues(in, out, row); overflowing == 0 {
		out.Columns[m.idLeaf.Index].AppendLevel(m.node.Def, 0)
		appendNulls(m.values, m.node.Def)
	}
	return nil
}

// moveValues takes a row's values to where they were placed, and returns how many overflow.
func (m *splitter) moveValues(in, out *column.Batch, row int) (overflowing int) {
	for n, leaf := range m.plain[1:] {
		m.movers[n] = moverAt(in.Columns[leaf.Index], row)
	}
	for entry, place := range m.entryColumns {
		leaves, rep := m.values, nextRep(overflowing)
		if place == unused {
			appendID(out.Columns[m.idLeaf.Index], m.entryIDs[entry], rep)
			overflowing++
		} else {
			leaves, rep = m.columns[place], 0
		}
		for n, leaf := range leaves {
			m.movers[n].move(out.Columns[leaf.Index], rep, true)
		}
	}
	return overflowing
}

func appendID(c *column.Column, id int32, rep int16) {
	c.AppendLevel(c.Leaf.MaxDef, rep)
	c.Data = binary.LittleEndian.AppendUint32(c.Data, uint32(id))
}
