package pq

import (
	"bytes"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"maintd/host/internal/engine/rewrite/column"
)

// dictionary numbers the distinct values of a chunk.
type dictionary struct {
	column.Dictionary
	maxBytes, maxMemory int

	slots  []uint32 // open addressing; an index plus one
	hashed int      // entries that have a slot
}

func (d *dictionary) reset(leaf *column.Leaf) {
	d.Reset(leaf)
	clear(d.slots)
	d.hashed = 0
}

func (d *dictionary) indexWidth() int { return max(bits.Len(uint(max(d.Rows, 1)-1)), 1) }

// hashWord spreads numbers that are close together evenly over its top bits.
func hashWord(word uint64) uint64 { return (word ^ word>>32) * 0x9e3779b97f4a7c15 }

func hashOf(value []byte) uint64 {
	switch len(value) {
	case 4:
		return hashWord(uint64(le.Uint32(value)))
	case 8:
		return hashWord(le.Uint64(value))
	default:
		return xxh3.Hash(value)
	}
}

// index writes the numbers of a column's values, from the given one on, to out. It
// gives up once the dictionary is full.
func (d *dictionary) index(out []uint32, values *column.Column, first int) bool {
	d.prepare()
	for i := 0; i < len(out); i++ {
		switch d.Leaf.Width {
		case 4:
			i += findWords(out[i:], arrow.GetData[uint32](values.Data)[first+i:], arrow.GetData[uint32](d.Data), d.slots)
		case 8:
			i += findWords(out[i:], arrow.GetData[uint64](values.Data)[first+i:], arrow.GetData[uint64](d.Data), d.slots)
		}
		if i == len(out) {
			break
		}
		value := values.Value(first + i)
		slot := d.find(value)
		out[i] = *slot - 1
		if *slot == 0 {
			if len(d.Data)+len(value) > d.maxBytes || d.Bytes()+len(value)+4*len(d.slots) > d.maxMemory {
				return false
			}
			d.AppendScalar(value)
			out[i], *slot, d.hashed = uint32(d.Rows-1), uint32(d.Rows), d.Rows
			d.prepare()
		}
	}
	return true
}

// findWords numbers values up to the first that is new, and returns how many.
func findWords[T uint32 | uint64](out []uint32, values, entries []T, slots []uint32) int {
	mask := uint64(len(slots) - 1)
	shift := bits.LeadingZeros64(mask) & 63
	for i, value := range values[:len(out)] {
		at := hashWord(uint64(value)) >> shift
		for ; slots[at&mask] != 0 && entries[slots[at&mask]-1] != value; at++ {
		}
		if slots[at&mask] == 0 {
			return i
		}
		out[i] = slots[at&mask] - 1
	}
	return len(out)
}

func (d *dictionary) find(value []byte) *uint32 {
	mask := uint64(len(d.slots) - 1)
	for at := hashOf(value) >> bits.LeadingZeros64(mask); ; at++ {
		if slot := &d.slots[at&mask]; *slot == 0 || bytes.Equal(d.Value(int(*slot-1)), value) {
			return slot
		}
	}
}

// prepare gives every entry a slot, and keeps room for more. A small table is kept
// sparse, because each collision is a mispredicted branch.
func (d *dictionary) prepare() {
	wanted := max(2*d.Rows, min(16*d.Rows, d.maxMemory/64, 1<<15), 32)
	if wanted >= len(d.slots) {
		d.slots, d.hashed = make([]uint32, 1<<bits.Len(uint(wanted))), 0
	}
	for ; d.hashed < d.Rows; d.hashed++ {
		*d.find(d.Value(d.hashed)) = uint32(d.hashed + 1)
	}
}

// translation takes indices into an input's dictionary to indices into this one.
type translation struct {
	of      *Group // whose chunk it is for
	indices []uint32
	// adopted says that the input's entries are this dictionary's first, so that its
	// pages can be copied.
	adopted bool
}

const untranslated = ^uint32(0)

// translate fills out, and gives up once the dictionary is full. An entry is taken
// over only when it is met, so that the values of deleted rows are not.
func (d *dictionary) translate(out, indices []uint32, t *translation, from *column.Dictionary) bool {
	known := t.indices
	out = out[:len(indices)]
	for at, i := range indices {
		if known[i] == untranslated && !d.index(known[i:i+1], &from.Column, int(i)) {
			return false
		}
		out[at] = known[i]
	}
	return true
}
