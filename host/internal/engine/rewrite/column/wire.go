package column

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// AppendEncoded serialises rows from..to for this process alone to read back.
func (b *Batch) AppendEncoded(dst []byte, from, to int) []byte {
	dst = le.AppendUint64(dst, uint64(to-from))
	for _, c := range b.Columns {
		s := c.Span(from, to)
		data := c.Data[c.offset(s.FirstValue):c.offset(s.EndValue)]
		dst = le.AppendUint64(le.AppendUint64(dst, uint64(s.EndLevel-s.FirstLevel)), uint64(len(data)))
		if c.Leaf.MaxDef > 0 {
			dst = append(dst, arrow.GetBytes(c.Def[s.FirstLevel:s.EndLevel])...)
		}
		if c.Leaf.MaxRep > 0 {
			dst = append(dst, arrow.GetBytes(c.Rep[s.FirstLevel:s.EndLevel])...)
		}
		dst = append(dst, data...)
	}
	return dst
}

// SetEncoded replaces the rows by those that AppendEncoded wrote for the same
// leaves. It trusts the bytes, so the caller checks them.
func (b *Batch) SetEncoded(encoded []byte) {
	number := func() int {
		n := le.Uint64(encoded)
		encoded = encoded[8:]
		return int(n)
	}
	takeLevels := func(into []int16, n int) []int16 {
		into = slices.Grow(into, n)[:n]
		encoded = encoded[copy(arrow.GetBytes(into), encoded):]
		return into
	}
	b.Reset()
	b.Rows = number()
	for _, c := range b.Columns {
		levels, size := number(), number()
		c.Rows = b.Rows
		if c.Leaf.MaxDef > 0 {
			c.Def = takeLevels(c.Def, levels)
		}
		if c.Leaf.MaxRep > 0 {
			c.Rep = takeLevels(c.Rep, levels)
		}
		c.AppendPlain(encoded[:size])
		encoded = encoded[size:]
	}
}
