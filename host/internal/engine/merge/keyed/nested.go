package keyed

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

var errUnevenLeaves = errors.New("the parts of a nested value differ in length, so its file is damaged")

// part is the levels and values that one leaf stores of a value.
type part struct {
	column *column.Column
	column.Span
}

// nestedValue is a value at any depth, where it lies: a part for each leaf under
// its field. An entry of a list or map has the parts of all the list's or map's leaves.
type nestedValue []part

// nestedField is a field that knows which parts of its parent's values are its own.
type nestedField struct {
	*column.Node
	first, end int
	children   []*nestedField
}

func newNestedField(node *column.Node, first int) *nestedField {
	f := &nestedField{Node: node, first: first, end: first + len(node.Leaves())}
	next := 0
	for _, child := range node.Children {
		field := newNestedField(child, next)
		f.children, next = append(f.children, field), field.end
	}
	return f
}

// named returns some fields of a struct, which must have them.
func (f *nestedField) named(names ...string) (fields []*nestedField) {
	for _, name := range names {
		at := slices.IndexFunc(f.children, func(child *nestedField) bool { return child.Name == name })
		fields = append(fields, f.children[at])
	}
	return fields
}

// in returns the field's value in a struct or an entry.
func (f *nestedField) in(parent nestedValue) nestedValue { return parent[f.first:f.end] }

func (p part) firstDef() int16 { return p.column.Def[p.FirstLevel] }

func (f *nestedField) isNull(v nestedValue) bool { return f.Def > 0 && v[0].firstDef() < f.Def }

// scalar returns a primitive field's value in a struct or an entry, or nil for null.
func (f *nestedField) scalar(parent nestedValue) []byte {
	p := parent[f.first]
	if p.FirstValue == p.EndValue {
		return nil
	}
	return p.column.Value(p.FirstValue)
}

// isEmpty reports whether a list or map has no entries, as a null one has not.
func (f *nestedField) isEmpty(v nestedValue) bool { return v == nil || v[0].firstDef() <= f.Def }

// entries splits a list or map.
func (f *nestedField) entries(v nestedValue) ([]nestedValue, error) {
	if f.isEmpty(v) {
		return nil, nil
	}
	count := f.countEntries(v[0])
	entries, parts := make([]nestedValue, count), make([]part, count*len(v))
	for i := range entries {
		entries[i] = parts[i*len(v) : (i+1)*len(v)]
	}
	for leaf, whole := range v {
		if leaf > 0 && f.countEntries(whole) != count {
			return nil, errUnevenLeaves
		}
		c, level, value := whole.column, whole.FirstLevel, whole.FirstValue
		for _, entry := range entries {
			span := column.Span{FirstLevel: level, FirstValue: value}
			for level == span.FirstLevel || level < whole.EndLevel && c.Rep[level] > f.Rep+1 {
				if c.Def[level] == c.Leaf.MaxDef {
					value++
				}
				level++
			}
			span.EndLevel, span.EndValue = level, value
			entry[leaf] = part{c, span}
		}
	}
	return entries, nil
}

func (f *nestedField) countEntries(p part) int {
	count := 1
	for _, rep := range p.column.Rep[p.FirstLevel+1 : p.EndLevel] {
		if rep <= f.Rep+1 {
			count++
		}
	}
	return count
}

// appendEntries adds a row to the column of one leaf of a top-level list or map.
func (f *nestedField) appendEntries(c *column.Column, leaf int, entries []nestedValue) {
	if len(entries) == 0 {
		c.AppendLevel(f.Def, 0)
	}
	for i, entry := range entries {
		p := entry[leaf]
		c.AppendLevel(p.firstDef(), int16(min(i, 1)))
		for level := p.FirstLevel + 1; level < p.EndLevel; level++ {
			c.AppendLevel(p.column.Def[level], p.column.Rep[level])
		}
		c.AppendValues(p.column, p.FirstValue, p.EndValue)
	}
}

// identity returns a text that two structs or entries share exactly if Java takes
// them for equal in these fields.
func identity(fields []*nestedField, parent nestedValue) (string, error) {
	var room [64]byte
	text, err := appendIdentities(room[:0], fields, parent)
	return string(text), err
}

func appendIdentities(text []byte, fields []*nestedField, parent nestedValue) (_ []byte, err error) {
	for _, f := range fields {
		switch v := f.in(parent); {
		case f.isNull(v):
			text = append(text, 0)
		case f.Leaf != nil:
			text = appendScalarIdentity(append(text, 1), f.Leaf, f.scalar(parent))
		case f.Kind == schema.List || f.Kind == schema.Map:
			text, err = f.appendEntryIdentities(append(text, 1), v)
		default:
			text, err = appendIdentities(append(text, 1), f.children, v)
		}
		if err != nil {
			return nil, err
		}
	}
	return text, nil
}

func (f *nestedField) appendEntryIdentities(text []byte, v nestedValue) ([]byte, error) {
	entries, err := f.entries(v)
	if err != nil {
		return nil, err
	}
	identities := make([][]byte, len(entries))
	for i, entry := range entries {
		if identities[i], err = appendIdentities(nil, f.children, entry); err != nil {
			return nil, err
		}
	}
	if f.Kind == schema.Map { // whose order does not count
		slices.SortFunc(identities, bytes.Compare)
	}
	return append(binary.AppendUvarint(text, uint64(len(entries))), bytes.Join(identities, nil)...), nil
}

// appendScalarIdentity makes all NaNs equal, and the two spellings of a timestamp.
// Zero and negative zero differ.
func appendScalarIdentity(text []byte, leaf *column.Leaf, value []byte) []byte {
	switch {
	case value == nil, leaf.Type.Kind.IsFloating() && math.IsNaN(column.Real(value)):
		return append(text, 0)
	case leaf.Physical == column.Int96:
		seconds, nanos := leaf.Instant(value)
		return binary.AppendVarint(binary.AppendVarint(append(text, 1), seconds), nanos)
	default:
		return append(binary.AppendUvarint(text, uint64(len(value))), value...)
	}
}

// entryTable holds entries by identity, in the order in which they first came.
type entryTable struct {
	places  map[string]int
	entries []nestedValue // nil where one was removed
}

func newEntryTable(size int) *entryTable {
	return &entryTable{places: make(map[string]int, size), entries: make([]nestedValue, 0, size)}
}

func (t *entryTable) size() int { return len(t.places) }

// get returns nil if there is no such entry.
func (t *entryTable) get(id string) nestedValue {
	if at, ok := t.places[id]; ok {
		return t.entries[at]
	}
	return nil
}

func (t *entryTable) put(id string, entry nestedValue) {
	if at, ok := t.places[id]; ok {
		t.entries[at] = entry
		return
	}
	t.places[id] = len(t.entries)
	t.entries = append(t.entries, entry)
}

func (t *entryTable) remove(id string) {
	if at, ok := t.places[id]; ok {
		t.entries[at] = nil
		delete(t.places, id)
	}
}

// result ends the use of the table.
func (t *entryTable) result() []nestedValue {
	return slices.DeleteFunc(t.entries, func(entry nestedValue) bool { return entry == nil })
}
