package variant

import (
	"fmt"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// chargeStep is how much a batch may grow between two charges.
const chargeStep = 256 << 10

// Shredder turns batches with plain variants into batches of a layout that shreds some of them.
type Shredder struct {
	variants []*splitter
	// kept pairs the leaves of all other columns, by index.
	kept   []keptLeaf
	own    *column.Batch
	batch  column.Batch
	charge func(total int64) error

	grown, charged int64 // in the current batch
}

type keptLeaf struct{ plain, stored int }

// splitter shreds one variant.
type splitter struct {
	*stored
	owner           *Shredder
	metadata, value int // among the plain leaves
	columns         []*column.Column

	dictionary dictionary
	rest       builder
	found      [][]byte // the values of the shredded fields, of the objects that are open
	room       [2][32]byte
	unsorted   []byte   // a copy of the metadata
	names      [][]byte // of one object

	// These serve to verify what was shredded.
	assembler *Assembler
	members   []member
}

// NewShredder takes two layouts of the same columns, the second from Shred. charge is told
// how much memory it holds in all, whenever that may have grown.
func NewShredder(plain, shredded *column.Layout, charge func(total int64) error) (*Shredder, error) {
	s := &Shredder{own: column.NewBatch(shredded.Leaves), charge: charge}
	s.batch.Columns = make([]*column.Column, len(shredded.Leaves))
	return s, s.pair(plain.Root, shredded.Root, DialectOf(shredded.Storage))
}

func (s *Shredder) pair(plain, shredded *column.Node, dialect Dialect) error {
	if shredded.Leaf != nil {
		s.kept = append(s.kept, keptLeaf{plain.Leaf.Index, shredded.Leaf.Index})
		return nil
	}
	if shredded.Kind != schema.Variant || IsPlain(shredded) {
		for i, part := range shredded.Children {
			if err := s.pair(plain.Children[i], part, dialect); err != nil {
				return err
			}
		}
		return nil
	}
	assembler, err := NewAssembler(shredded, dialect)
	if err != nil {
		return err
	}
	v := &splitter{stored: assembler.stored, owner: s, assembler: assembler}
	v.metadata, v.value = child(plain, metadataName).Leaf.Index, child(plain, valueName).Leaf.Index
	for _, leaf := range v.leaves {
		v.columns = append(v.columns, s.own.Columns[leaf.Index])
	}
	s.variants = append(s.variants, v)
	return nil
}

// Shred takes the rows of a batch from the given one on, until their variants have about so
// many bytes. It takes at least one. The result is valid until the next call, or until the batch changes.
func (s *Shredder) Shred(in *column.Batch, from int, bytes int64) (*column.Batch, error) {
	s.own.Reset()
	s.grown, s.charged = 0, 0
	to := from
	for ; to < in.Rows && (to == from || s.grown < bytes); to++ {
		for _, v := range s.variants {
			if err := v.shredRow(in, to); err != nil {
				return nil, fmt.Errorf("shredding a variant in column %s: %w", v.node.Name, err)
			}
		}
	}
	for _, v := range s.variants {
		if err := v.verify(in, from, to); err != nil {
			return nil, fmt.Errorf("verifying a shredded variant in column %s: %w", v.node.Name, err)
		}
	}
	s.batch.Rows = to - from
	copy(s.batch.Columns, s.own.Columns)
	for _, leaf := range s.kept {
		if s.batch.Rows == in.Rows {
			s.batch.Columns[leaf.stored] = in.Columns[leaf.plain]
		} else {
			s.own.Columns[leaf.stored].AppendRows(in.Columns[leaf.plain], from, to)
		}
	}
	return &s.batch, s.chargeFor(0)
}

// grow counts bytes that are about to be added. One row can take much: each element
// of an array has an entry in every column below it.
func (s *Shredder) grow(bytes int) error {
	s.grown += int64(bytes)
	if s.grown < s.charged+chargeStep {
		return nil
	}
	s.charged = s.grown
	return s.chargeFor(int64(bytes))
}

func (s *Shredder) chargeFor(coming int64) error {
	total := s.own.Footprint() + coming
	for _, v := range s.variants {
		const sliceBytes = 24
		total += v.assembler.Bytes()
		total += int64(v.rest.bytes() + cap(v.unsorted) + sliceBytes*cap(v.names) + memberBytes*cap(v.members))
	}
	return s.charge(total)
}

func (v *splitter) shredRow(in *column.Batch, row int) (err error) {
	values := in.Columns[v.value]
	span := values.Span(row, row+1)
	at := cursor{Column: values, level: span.FirstLevel, value: span.FirstValue}
	for at.level < span.EndLevel {
		def, rep := at.levels()
		value, present, _ := at.take()
		if !present {
			if err := v.addNulls(0, len(v.columns), def, rep); err != nil {
				return err
			}
			continue
		}
		metadata := in.Columns[v.metadata].Value(at.value - 1)
		if v.dictionary, err = parseDictionary(metadata); err != nil {
			return err
		}
		if v.dialect == Iceberg {
			metadata, err = v.searchableMetadata(metadata)
		} else {
			err = v.checkForPaimon(value, 0)
		}
		if err != nil {
			return err
		}
		if err := v.addValue(0, metadata, rep); err != nil {
			return err
		}
		if err := v.put(v.root, value, rep); err != nil {
			return err
		}
	}
	return nil
}

func (v *splitter) addNulls(first, end int, def, rep int16) error {
	const levelBytes = 4
	for _, c := range v.columns[first:end] {
		c.AppendLevel(def, rep)
	}
	return v.owner.grow(levelBytes * (end - first))
}

func (v *splitter) addValue(leaf int, value []byte, rep int16) error {
	const entryBytes = 16
	if err := v.owner.grow(len(value) + entryBytes); err != nil {
		return err
	}
	c := v.columns[leaf]
	c.AppendLevel(c.Leaf.MaxDef, rep)
	c.AppendValue(value)
	return nil
}

// put adds a value to a group's columns.
func (v *splitter) put(g *group, value []byte, rep int16) error {
	switch {
	case g.fields != nil && isBasic(value, basicObject):
		return v.putObject(g, value, rep)
	case g.element != nil && isBasic(value, basicArray):
		return v.putArray(g, value, rep)
	case g.scalar != nil:
		if typed, isExact := g.scalar.store(&v.room, value); isExact {
			v.columns[g.value].AppendLevel(g.def, rep)
			return v.addValue(g.firstTyped, typed, rep)
		}
	}
	if err := v.addValue(g.value, value, rep); err != nil {
		return err
	}
	return v.addNulls(g.firstTyped, g.end, g.def, rep)
}

func (v *splitter) putArray(g *group, array []byte, rep int16) error {
	c, err := parseContainer(array)
	if err != nil {
		return err
	}
	v.columns[g.value].AppendLevel(g.def, rep)
	if c.count == 0 {
		return v.addNulls(g.firstTyped, g.end, g.typedDef, rep)
	}
	for i := range c.count {
		element, err := c.item(i)
		if err != nil {
			return err
		}
		if err := v.put(g.element, element, rep); err != nil {
			return err
		}
		rep = g.elementRep
	}
	return nil
}

func (v *splitter) putObject(g *group, object []byte, rep int16) error {
	first := len(v.found)
	v.found = append(v.found, make([][]byte, len(g.fields))...)
	defer func() { v.found = v.found[:first] }()
	found := v.found[first:]
	rest, err := v.split(g, object, found)
	if err != nil {
		return err
	}
	if rest == nil {
		v.columns[g.value].AppendLevel(g.def, rep)
	} else if err := v.addValue(g.value, rest, rep); err != nil {
		return err
	}
	for i, f := range g.fields {
		if found[i] == nil {
			err = v.addNulls(f.first, f.end, f.def, rep)
		} else {
			err = v.put(f.group, found[i], rep)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// split finds the values of the shredded fields. It returns the other fields as an object
// that is valid until the next call, or nil if there are none.
func (v *splitter) split(g *group, object []byte, found [][]byte) ([]byte, error) {
	c, err := parseContainer(object)
	if err == nil && v.dialect == Iceberg { // Paimon's have all been checked
		err = v.checkDistinct(&c)
	}
	if err != nil {
		return nil, err
	}
	v.rest.reset()
	at := v.rest.open()
	for i := range c.count {
		m, err := c.member(i, &v.dictionary)
		if err != nil {
			return nil, err
		}
		if place, isShredded := g.byName[string(m.name)]; isShredded {
			found[place] = m.value
		} else {
			v.rest.addMember(m)
		}
	}
	if len(v.rest.entries) == 0 {
		return nil, nil
	}
	v.rest.close(at, basicObject)
	return v.rest.data, nil
}
