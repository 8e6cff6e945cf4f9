package avro

import (
	"encoding/binary"
	"math"
)

// Record is an encoded record, cut into its fields.
type Record struct {
	typ    *Type
	raw    [][]byte
	nested []*Record // where a field is itself a record
}

func newRecord(t *Type) *Record {
	r := &Record{typ: t, raw: make([][]byte, len(t.fields)), nested: make([]*Record, len(t.fields))}
	for i, f := range t.fields {
		if f.typ.kind == record {
			r.nested[i] = newRecord(f.typ)
		}
	}
	return r
}

// Decode undoes Encode.
func (t *Type) Decode(data []byte) *Record {
	r := newRecord(t)
	(&cursor{data: data}).split(r)
	return r
}

// Clone returns a record that stays valid when the reader moves on.
func (r *Record) Clone() *Record {
	var data []byte
	for _, raw := range r.raw {
		data = append(data, raw...)
	}
	return r.typ.Decode(data)
}

// Type returns the type that the record was written as.
func (r *Record) Type() *Type { return r.typ }

// Has reports whether the record's type has the field.
func (r *Record) Has(id int) bool {
	_, ok := r.typ.index[id]
	return ok
}

// Raw returns a field's encoding.
func (r *Record) Raw(id int) []byte {
	if i, ok := r.typ.index[id]; ok {
		return r.raw[i]
	}
	return nil
}

// Get returns a field as nil, bool, int64, float64, string, []byte, *Record or
// []any. A field that the record lacks is nil. Bytes alias the record.
func (r *Record) Get(id int) any {
	i, ok := r.typ.index[id]
	if !ok {
		return nil
	}
	if r.nested[i] != nil {
		return r.nested[i]
	}
	return (&cursor{data: r.raw[i]}).value(r.typ.fields[i].typ)
}

// Int returns an int or long field, or fallback if it is null or absent.
func (r *Record) Int(id int, fallback int64) int64 {
	if c, t := r.open(id); t != nil && t.kind == integer {
		return c.long()
	}
	return fallback
}

// String returns a string field, or "" if it is null or absent.
func (r *Record) String(id int) string {
	if c, t := r.open(id); t != nil && t.kind == text {
		return string(c.take(c.long()))
	}
	return ""
}

// Each visits the elements of an array of records. An element is valid during
// its visit only.
func (r *Record) Each(id int, visit func(*Record)) {
	c, t := r.open(id)
	if t == nil || t.kind != array || t.branches[0].kind != record {
		return
	}
	element := newRecord(t.branches[0])
	for n := c.block(); n > 0; n = c.block() {
		for range n {
			c.split(element)
			visit(element)
		}
	}
}

func (r *Record) open(id int) (cursor, *Type) {
	i, ok := r.typ.index[id]
	if !ok {
		return cursor{}, nil
	}
	c := cursor{data: r.raw[i]}
	t := c.branch(r.typ.fields[i].typ)
	return c, t
}

// cursor reads values. Once it has failed, it yields zeros.
type cursor struct {
	data   []byte
	failed bool
}

func (c *cursor) fail() { c.data, c.failed = nil, true }

func (c *cursor) long() int64 {
	v, n := binary.Varint(c.data)
	if n <= 0 {
		c.fail()
		return 0
	}
	c.data = c.data[n:]
	return v
}

func (c *cursor) take(n int64) []byte {
	if n < 0 || n > int64(len(c.data)) {
		c.fail()
		return nil
	}
	taken := c.data[:n:n]
	c.data = c.data[n:]
	return taken
}

// block returns the length of the next block of an array or dictionary.
func (c *cursor) block() int64 {
	n := c.long()
	if n < 0 {
		n = -n
		c.long()
	}
	if n < 0 || n > int64(len(c.data)) {
		c.fail()
		return 0
	}
	return n
}

var nullType = &Type{json: "null"}

func (c *cursor) branch(t *Type) *Type {
	if t.kind != union {
		return t
	}
	i := c.long()
	if i < 0 || i >= int64(len(t.branches)) || t.branches[i].kind == union {
		c.fail()
		return nullType
	}
	return t.branches[i]
}

func (c *cursor) split(r *Record) {
	for i, f := range r.typ.fields {
		start := c.data
		if r.nested[i] != nil {
			c.split(r.nested[i])
		} else {
			c.skip(f.typ)
		}
		r.raw[i] = start[:len(start)-len(c.data)]
	}
}

func (c *cursor) skip(t *Type) {
	t = c.branch(t)
	switch t.kind {
	case boolean:
		c.take(1)
	case integer:
		c.long()
	case float:
		c.take(4)
	case double:
		c.take(8)
	case blob, text:
		c.take(c.long())
	case fixed:
		c.take(int64(t.size))
	case record:
		for _, f := range t.fields {
			c.skip(f.typ)
		}
	case array, dictionary:
		for n := c.block(); n > 0; n = c.block() {
			for range n {
				if t.kind == dictionary {
					c.take(c.long())
				}
				c.skip(t.branches[0])
			}
		}
	default:
	}
}

// value decodes what split has already found to be well formed.
func (c *cursor) value(t *Type) any {
	t = c.branch(t)
	switch t.kind {
	case boolean:
		return c.take(1)[0] != 0
	case integer:
		return c.long()
	case float:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(c.take(4))))
	case double:
		return math.Float64frombits(binary.LittleEndian.Uint64(c.take(8)))
	case blob:
		return c.take(c.long())
	case text:
		return string(c.take(c.long()))
	case fixed:
		return c.take(int64(t.size))
	case record:
		r := newRecord(t)
		c.split(r)
		return r
	case array:
		items := []any{}
		for n := c.block(); n > 0; n = c.block() {
			for range n {
				items = append(items, c.value(t.branches[0]))
			}
		}
		return items
	default:
		c.skip(t)
		return nil
	}
}
