package sharedmap

import (
	"errors"
	"fmt"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

var errLevels = errors.New("its columns disagree about its entries")

// Assembler shows a file as if its shredded maps were plain ones.
type Assembler struct {
	// Layout is the file's, but for those maps. Their leaves have the indexes of their overflow's.
	Layout *column.Layout

	maps   []*assembly
	wanted []*column.Leaf
	places map[*column.Leaf]int // of the file's leaves, in a batch
	batch  column.Batch
	charge func(total int64) error
	fixed  int64 // for the dictionaries
}

// assembly makes one map.
type assembly struct {
	stored
	description description
	keys        map[int64][]byte // nil unless the map is read
	plain       *column.Batch    // the key, and then the value's leaves
	movers      []mover
}

// NewAssembler takes a file's layout and its footer's entry for FooterKey. It returns nil if
// the file has no shredded map.
func NewAssembler(file *column.Layout, footerEntry []byte) (*Assembler, error) {
	if !slices.ContainsFunc(file.Root.Children, hasMapping) || footerEntry == nil {
		return nil, nil
	}
	described, err := parseFooter(footerEntry)
	if err != nil {
		return nil, err
	}
	root := *file.Root
	root.Children = slices.Clone(root.Children)
	a := &Assembler{Layout: &column.Layout{Root: &root, Leaves: file.Leaves}}
	for i, n := range root.Children {
		if described[n.Name] == nil || !hasMapping(n) {
			continue
		}
		s, ok := parseStored(n)
		if !ok || described[n.Name][keyPrefix+"num-columns"] != fmt.Sprint(len(s.columns)) {
			return nil, fault.Unsupportedf("its column %s is a shredded map that is not laid out as Paimon does it", n.Name)
		}
		root.Children[i] = s.asPlain()
		a.maps = append(a.maps, &assembly{
			stored: s, description: described[n.Name], plain: column.NewBatch(root.Children[i].Leaves()),
			movers: make([]mover, len(s.values)),
		})
	}
	return a, nil
}

// KeysMemory returns what an Assembler charges for the keys of a file's shredded maps.
func KeysMemory(file *column.Layout, footerEntry []byte) (bytes int64) {
	a, err := NewAssembler(file, footerEntry)
	if a == nil || err != nil { // reading the file will tell
		return 0
	}
	for _, m := range a.maps {
		size, _ := m.description.dictionaryBytes()
		bytes += dictionaryFactor * int64(size)
	}
	return bytes
}

// asPlain puts the overflow in the place of its struct, with strings for keys.
func (s stored) asPlain() *column.Node {
	plain := raised(s.overflow)
	plain.Name, plain.ID, plain.Optional = s.node.Name, s.node.ID, s.node.Optional
	key := plain.Children[0]
	key.Kind, key.Leaf.Annotated = schema.String, schema.String
	key.Leaf.Type, key.Leaf.Physical, key.Leaf.Width = schema.Type{Kind: schema.String}, column.ByteArray, 0
	return plain
}

// raised copies a node, one definition level higher up.
func raised(n *column.Node) *column.Node {
	copied := *n
	copied.Def--
	copied.Children = nil
	if n.Leaf != nil {
		copied.Leaf = new(*n.Leaf)
		copied.Leaf.MaxDef--
	}
	for _, child := range n.Children {
		copied.Children = append(copied.Children, raised(child))
	}
	return &copied
}

func (m *assembly) columnOf(leaf *column.Leaf) *column.Column {
	if at := slices.IndexFunc(m.plain.Columns, func(c *column.Column) bool { return c.Leaf == leaf }); at >= 0 {
		return m.plain.Columns[at]
	}
	return nil
}

// Select takes leaves of Layout, and returns those of the file from which Assemble makes them.
// charge is told how much memory it holds in all, whenever that may have grown.
func (a *Assembler) Select(wanted []*column.Leaf, charge func(total int64) error) (reads []*column.Leaf, err error) {
	a.wanted, a.charge, a.places = wanted, charge, map[*column.Leaf]int{}
	a.batch.Columns = make([]*column.Column, len(wanted))
	for i, leaf := range wanted {
		at := slices.IndexFunc(a.maps, func(m *assembly) bool { return m.columnOf(leaf) != nil })
		if at < 0 {
			reads = append(reads, leaf)
			continue
		}
		m := a.maps[at]
		a.batch.Columns[i] = m.columnOf(leaf)
		if m.keys != nil {
			continue
		}
		reads = append(reads, m.node.Leaves()...)
		m.keys, err = m.description.keys(func(bytes int64) error {
			a.fixed += bytes
			return charge(a.fixed)
		})
		if err != nil {
			return nil, fmt.Errorf("column %s: %w", m.node.Name, err)
		}
	}
	for i, leaf := range reads {
		a.places[leaf] = i
	}
	return reads, nil
}

// Assemble turns a batch of what Select returned into one of what it was given. That is valid
// until the next call.
func (a *Assembler) Assemble(in *column.Batch) (*column.Batch, error) {
	of := func(leaf *column.Leaf) *column.Column { return in.Columns[a.places[leaf]] }
	for _, m := range a.maps {
		m.plain.Reset()
		for row := 0; row < in.Rows && m.keys != nil; row++ {
			if err := m.assembleRow(of, row); err != nil {
				return nil, fmt.Errorf("the shredded map %s: %w", m.node.Name, err)
			}
			// Keys take more room than their ids did, by any factor.
			if err := a.charge(a.bytes()); err != nil {
				return nil, err
			}
		}
	}
	a.batch.Rows = in.Rows
	for i, leaf := range a.wanted {
		if place, isStored := a.places[leaf]; isStored {
			a.batch.Columns[i] = in.Columns[place]
		}
	}
	return &a.batch, nil
}

func (a *Assembler) bytes() int64 {
	total := a.fixed
	for _, m := range a.maps {
		total += m.plain.Footprint()
	}
	return total
}

// assembleRow gives the columns' entries and then the overflow's, as Java does.
func (m *assembly) assembleRow(of func(*column.Leaf) *column.Column, row int) error {
	mapping := of(m.mappingLeaf)
	span := mapping.Span(row, row+1)
	if def := mapping.Def[span.FirstLevel]; def < m.node.Def {
		m.appendNoEntries(def)
		return nil
	}
	if span.EndValue-span.FirstValue != len(m.columns) || span.EndLevel-span.FirstLevel != len(m.columns) {
		return errLevels
	}
	entries := 0
	for i, leaves := range m.columns {
		id := column.Int(mapping.Value(span.FirstValue + i))
		if id < 0 {
			continue
		}
		for n, leaf := range leaves {
			m.movers[n] = moverAt(of(leaf), row)
		}
		if err := m.appendEntry(id, nextRep(entries), false); err != nil {
			return err
		}
		entries++
	}
	ids := of(m.idLeaf)
	for n, leaf := range m.values {
		m.movers[n] = moverAt(of(leaf), row)
	}
	for span = ids.Span(row, row+1); span.FirstValue < span.EndValue; span.FirstValue++ {
		if err := m.appendEntry(column.Int(ids.Value(span.FirstValue)), nextRep(entries), true); err != nil {
			return err
		}
		entries++
	}
	if entries == 0 {
		m.appendNoEntries(m.node.Def)
	}
	return nil
}

func (m *assembly) appendNoEntries(def int16) {
	for _, c := range m.plain.Columns {
		c.AppendLevel(def, 0)
	}
}

// appendEntry takes its value from the movers.
func (m *assembly) appendEntry(id int64, rep int16, inMap bool) error {
	key, isKnown := m.keys[id]
	if !isKnown { // Java hides the entry, and a rewrite would lose it
		return fault.Unsupportedf("it has the key number %d, which its footer does not list", id)
	}
	keys := m.plain.Columns[0]
	keys.AppendLevel(keys.Leaf.MaxDef, rep)
	keys.AppendValue(key)
	for n, values := range m.plain.Columns[1:] {
		first := len(values.Def)
		if !m.movers[n].move(values, rep, inMap) || values.Def[first] < keys.Leaf.MaxDef {
			return errLevels
		}
	}
	return nil
}
