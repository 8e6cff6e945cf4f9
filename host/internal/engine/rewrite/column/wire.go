package column

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// AppendEncoded serialises rows from..to for this process alone to read back. A column's
// values are not copied if they take more than the limit, and are returned apart.
func (b *Batch) AppendEncoded(dst []byte, from, to, limit int) (encoded []byte, apart [][]byte) {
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
		if len(data) > limit {
			apart = append(apart, data)
		} else {
			dst = append(dst, data...)
		}
	}
	return dst, apart
}

// EncodedSize returns the most that AppendEncoded appends.
func (b *Batch) EncodedSize(from, to, limit int) int {
	size := 8
	for _, c := range b.Columns {
		s := c.Span(from, to)
		size += 16 + 4*(s.EndLevel-s.FirstLevel)
		if data := c.offset(s.EndValue) - c.offset(s.FirstValue); data <= limit {
			size += data
		}
	}
	return size
}

// SetEncoded replaces the rows by those that AppendEncoded wrote for the same
// leaves and limit. readApart returns the next values that were apart, in memory that the
// batch keeps. It trusts the bytes, so the caller checks them.
func (b *Batch) SetEncoded(encoded []byte, limit int, readApart func(size int) ([]byte, error)) error {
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
		if size <= limit {
			c.AppendPlain(encoded[:size])
			encoded = encoded[size:]
			continue
		}
		c.Data = nil
		values, err := readApart(size)
		if err != nil {
			return err
		}
		c.AdoptPlain(values)
	}
	return nil
}
