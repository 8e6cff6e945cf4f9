package keyed

import (
	"encoding/binary"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// prefix is the first 128 bits of a key. Keys with different prefixes are in the
// order of those, so most comparisons never look at a column.
type prefix struct{ high, low uint64 }

const prefixBits = 128

func (p prefix) less(other prefix) bool {
	return p.high < other.high || p.high == other.high && p.low < other.low
}

// insert puts as much of another prefix as fits after the first bits.
func (p *prefix) insert(bits uint, part prefix) {
	p.high |= part.high >> bits
	if bits < 64 {
		p.low |= part.high<<(64-bits) | part.low>>bits
	} else {
		p.low |= part.high >> (bits - 64)
	}
}

// prefixPart is a key column that starts after so many bits of the prefix.
type prefixPart struct {
	leaf *column.Leaf
	bits uint
}

// planPrefix takes columns until one is not told apart by its bits: text, which
// is cut and padded, or one where null looks like the lowest value.
func planPrefix(key []*column.Leaf) (parts []prefixPart, isWholeKey bool) {
	var bits uint
	for _, leaf := range key {
		isInteger := leaf.Physical == column.Int32 || leaf.Physical == column.Int64
		if bits >= prefixBits || !isInteger && leaf.Type.Kind != schema.String && leaf.Type.Kind != schema.Binary {
			return parts, false
		}
		parts, bits = append(parts, prefixPart{leaf, bits}), bits+8*uint(leaf.Width)
		if !isInteger || leaf.MaxDef > 0 {
			return parts, false
		}
	}
	return parts, bits <= prefixBits
}

// prefixes abbreviates a batch's keys, in the space of dst.
func (s *shape) prefixes(dst []prefix, batch *column.Batch) []prefix {
	dst = slices.Grow(dst[:0], batch.Rows)[:batch.Rows]
	clear(dst)
	for _, part := range s.prefixed {
		c, values := batch.Columns[part.leaf.Index], 0
		for row := range dst {
			if !c.IsNull(row) {
				dst[row].insert(part.bits, abbreviate(part.leaf.Physical, c.Value(values)))
				values++
			}
		}
	}
	return dst
}

func abbreviate(physical column.Physical, value []byte) prefix {
	const sign = 1 << 63
	switch physical {
	case column.Int32:
		return prefix{high: uint64(binary.LittleEndian.Uint32(value))<<32 ^ sign}
	case column.Int64:
		return prefix{high: binary.LittleEndian.Uint64(value) ^ sign}
	default:
		var first [prefixBits / 8]byte
		copy(first[:], value)
		return prefix{binary.BigEndian.Uint64(first[:]), binary.BigEndian.Uint64(first[8:])}
	}
}
