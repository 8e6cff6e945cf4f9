package column

import (
	"bytes"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"maintd/host/internal/base/schema"
)

// Dictionary is values that a column under an IndexLeaf refers to by number.
type Dictionary struct {
	Column
	bare  Leaf
	marks []uint64 // see Digest
	used  []byte
}

// IndexLeaf returns a leaf with the same levels, whose values are indices.
func (l *Leaf) IndexLeaf() Leaf {
	return Leaf{Path: l.Path, Physical: Int32, Width: 4, MaxDef: l.MaxDef, MaxRep: l.MaxRep}
}

// Indices returns the values of a column under an IndexLeaf.
func (c *Column) Indices() []uint32 { return arrow.GetData[uint32](c.Data) }

// Reset empties a dictionary, for values of the given leaf.
func (d *Dictionary) Reset(leaf *Leaf) {
	d.bare, d.marks = *leaf, d.marks[:0]
	d.bare.MaxDef, d.bare.MaxRep = 0, 0
	d.Column.Reset(&d.bare)
}

// Longest returns the most bytes that an entry takes in a column.
func (d *Dictionary) Longest() int {
	longest, start := d.Leaf.Width, 0
	for _, end := range d.ends {
		longest, start = max(longest, end-start+8), end
	}
	return longest
}

// SizeOf returns the bytes that some entries take in a column.
func (d *Dictionary) SizeOf(indices []uint32) int {
	if d.Leaf.Width > 0 {
		return len(indices) * d.Leaf.Width
	}
	size := 8 * len(indices)
	for _, i := range indices {
		size += d.ends[i] - d.offset(int(i))
	}
	return size
}

// Stats measures a column of indices. The bounds are valid until the dictionary or
// the scratch column changes.
func (d *Dictionary) Stats(c, scratch *Column, kind schema.Kind) Stats {
	used, indices := slices.Grow(d.used[:0], d.Rows)[:d.Rows], c.Indices()
	clear(used)
	// The first few values mostly use all of a small dictionary.
	for part := range slices.Chunk(indices, max(16*d.Rows, 256)) {
		for _, i := range part {
			used[i] = 1
		}
		if bytes.IndexByte(used, 0) < 0 {
			break
		}
	}
	d.used = used
	scratch.Reset(d.Leaf)
	for from := bytes.IndexByte(used, 1); from >= 0 && from < len(used); {
		to := from + 1
		for to < len(used) && used[to] == 1 {
			to++
		}
		scratch.AppendRows(&d.Column, from, to)
		from = bytes.IndexByte(used[to:], 1)
		if from >= 0 {
			from += to
		}
	}
	s := scratch.StatsAs(kind)
	s.Levels, s.Nulls = int64(c.Levels()), int64(c.Levels()-len(indices))
	if s.NaNs > 0 {
		s.NaNs = 0
		for _, i := range indices {
			if math.IsNaN(Real(d.Value(int(i)))) {
				s.NaNs++
			}
		}
	}
	return s
}

// AppendEntries adds non-null values from a dictionary. The caller adds their levels.
func (c *Column) AppendEntries(d *Dictionary, indices []uint32) {
	switch width := c.Leaf.Width; width {
	case 4:
		gather(arrow.GetData[uint32](c.Extend(len(indices))), indices, arrow.GetData[uint32](d.Data))
	case 8:
		gather(arrow.GetData[uint64](c.Extend(len(indices))), indices, arrow.GetData[uint64](d.Data))
	case 0:
		if len(indices) == 1 { // which may be outsize
			c.AppendValues(&d.Column, int(indices[0]), int(indices[0])+1)
			return
		}
		if !d.isOutsize() {
			d.Data = slices.Grow(d.Data, 32) // which lets appendShort take the last entries too
		}
		data, ends := c.Data, slices.Grow(c.ends, len(indices))
		for _, i := range indices {
			data = appendShort(data, d.Data[d.offset(int(i)):d.ends[i]])
			ends = append(ends, len(data))
		}
		c.Data, c.ends = data, ends
	default:
		for _, i := range indices {
			c.Data = append(c.Data, d.Value(int(i))...)
		}
	}
}

func gather[T uint32 | uint64](into []T, indices []uint32, from []T) {
	into = into[:len(indices)]
	for at, i := range indices {
		into[at] = from[i]
	}
}

// Extend adds room for n values of a fixed width, and returns it to be filled in.
func (c *Column) Extend(n int) []byte {
	start, size := len(c.Data), n*c.Leaf.Width
	c.Data = slices.Grow(c.Data, size)[:start+size]
	return c.Data[start:]
}

// PlainSize returns how many bytes n values take at the start of a PLAIN page, or
// -1 if it has fewer.
func (l *Leaf) PlainSize(page []byte, n int) int {
	size := n * l.Width
	for ; l.Width == 0 && n > 0; n-- {
		if size+lengthPrefix > len(page) {
			return -1
		}
		size += lengthPrefix + int(le.Uint32(page[size:]))
	}
	if size > len(page) {
		return -1
	}
	return size
}

// AppendPlain adds whole values, as measured by PlainSize. The caller adds their levels.
func (c *Column) AppendPlain(values []byte) {
	c.appendEnds(values)
	c.Data = append(c.Data, values...)
}

func (c *Column) appendEnds(values []byte) {
	if c.Leaf.Width == 0 {
		ends, base := c.ends, len(c.Data)
		for end := 0; end < len(values); {
			end += lengthPrefix + int(le.Uint32(values[end:]))
			ends = append(ends, base+end)
		}
		c.ends = ends
	}
}
