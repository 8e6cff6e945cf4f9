package pq

import "math/bits"

// Mask has a bit for each row of a group, set if the row is deleted. Nil has none set.
type Mask []uint64

// NewMask returns a mask of so many rows, none deleted.
func NewMask(rows int64) Mask { return make(Mask, rows/64+1) }

// Delete sets a row's bit.
func (m Mask) Delete(row int64) { m[row>>6] |= 1 << (row & 63) }

// Kept counts the rows in from..to that are not deleted.
func (m Mask) Kept(from, to int64) int64 {
	kept := to - from
	for m != nil && from < to {
		n := min(64-from&63, to-from)
		kept -= int64(bits.OnesCount64(m[from>>6] >> (from & 63) << (64 - n)))
		from += n
	}
	return kept
}

// nextDeleted returns the first deleted row in from..to, or to.
func (m Mask) nextDeleted(from, to int64) int64 {
	for ; m != nil && from < to; from = from&^63 + 64 {
		if word := m[from>>6] >> (from & 63); word != 0 {
			return min(from+int64(bits.TrailingZeros64(word)), to)
		}
	}
	return to
}
