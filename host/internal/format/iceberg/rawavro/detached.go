package rawavro

// Encode returns a record of type t, given as for Writer.Append, in its most
// compact form: for holding many of them in memory.
func (t *Type) Encode(value any) ([]byte, error) { return appendValue(nil, t, value) }

// Decode undoes Encode.
func (t *Type) Decode(data []byte) *Record {
	r := newRecord(t)
	(&cursor{data: data}).split(r)
	return r
}
