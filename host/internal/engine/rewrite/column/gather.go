package column

import (
	"math/bits"
	"slices"
)

// Ref is a row of one of several batches.
type Ref struct{ Batch, Row int32 }

// Range is the rows From..To of a batch.
type Range struct{ From, To int }

// Gather appends single rows of other batches that have the same leaves, and may
// have more after them.
func (b *Batch) Gather(sources []*Batch, refs []Ref) {
	if len(refs) == 1 { // which may be outsize
		b.AppendRows(sources[refs[0].Batch], int(refs[0].Row), int(refs[0].Row)+1)
		return
	}
	b.Rows += len(refs)
	var used uint64
	if len(sources) <= fewSources && len(refs) >= fewSources {
		for _, ref := range refs {
			used |= 1 << ref.Batch
		}
	}
	for i, c := range b.Columns {
		if used != 0 && c.Leaf.MaxRep == 0 {
			c.gatherFlat(sources, used, i, refs)
			continue
		}
		for _, ref := range refs {
			source, row := sources[ref.Batch].Columns[i], int(ref.Row)
			switch {
			case c.Leaf.MaxRep > 0:
				c.AppendRows(source, row, row+1)
			case source.IsNull(row):
				c.AppendLevel(source.Def[row], 0)
			default:
				c.AppendScalar(source.Value(int(source.start(row).value)))
			}
		}
	}
}

// fewSources is as many runs as a merge reads at once.
const fewSources = 64

// gatherFlat is the inner loop of merging: it copies levels first, and then
// values in a loop for their width. used has a bit for each source that refs name.
func (c *Column) gatherFlat(sources []*Batch, used uint64, leaf int, refs []Ref) {
	var from [fewSources]*Column
	dense := true
	for ; used != 0; used &= used - 1 {
		i := bits.TrailingZeros64(used)
		from[i] = sources[i].Columns[leaf]
		dense = dense && from[i].isDense()
	}
	c.Rows += len(refs)
	if dense {
		c.appendPresent(len(refs))
		c.gatherValues(&from, refs)
		return
	}
	var space [256]Ref
	for some := range slices.Chunk(refs, len(space)) {
		values := space[:0]
		for _, ref := range some {
			source := from[ref.Batch]
			c.Def = append(c.Def, source.Def[ref.Row])
			if source.Def[ref.Row] == c.Leaf.MaxDef {
				values = append(values, Ref{ref.Batch, source.start(int(ref.Row)).value})
			}
		}
		c.gatherValues(&from, values)
	}
}

// appendPresent adds the levels of n values that are not null.
func (c *Column) appendPresent(n int) {
	if c.Leaf.MaxDef == 0 || n == 0 {
		return
	}
	def := extend(&c.Def, n)
	def[0] = c.Leaf.MaxDef
	for filled := 1; filled < n; filled *= 2 {
		copy(def[filled:], def[:filled])
	}
}

// extend lengthens a slice, and returns the new part with whatever was there.
func extend[T any](s *[]T, n int) []T {
	*s = slices.Grow(*s, n)[:len(*s)+n]
	return (*s)[len(*s)-n:]
}

// gatherValues takes refs to non-null values, and not to rows.
func (c *Column) gatherValues(from *[fewSources]*Column, refs []Ref) {
	switch c.Leaf.Width {
	case 4:
		data := c.Extend(len(refs))
		for i, ref := range refs {
			*(*[4]byte)(data[4*i:]) = [4]byte(from[ref.Batch].Data[4*int(ref.Row):])
		}
	case 8:
		data := c.Extend(len(refs))
		for i, ref := range refs {
			*(*[8]byte)(data[8*i:]) = [8]byte(from[ref.Batch].Data[8*int(ref.Row):])
		}
	case 0:
		data, ends := c.Data, extend(&c.ends, len(refs))
		for i, ref := range refs {
			source := from[ref.Batch]
			data = appendShort(data, source.Data[source.offset(int(ref.Row)):source.ends[ref.Row]])
			ends[i] = len(data)
		}
		c.Data = data
	default:
		for _, ref := range refs {
			c.Data = append(c.Data, from[ref.Batch].Value(int(ref.Row))...)
		}
	}
}

// appendShort is append. Where both slices have the capacity it copies a fixed
// size, as the processor cannot predict the branches of an exact copy.
func appendShort(dst, src []byte) []byte {
	const half = 16
	if len(src) > 2*half || cap(src) < 2*half || cap(dst)-len(dst) < 2*half {
		return append(dst, src...)
	}
	to, from := dst[len(dst):][:2*half], src[:2*half]
	*(*[half]byte)(to), *(*[half]byte)(to[half:]) = [half]byte(from), [half]byte(from[half:])
	return dst[:len(dst)+len(src)]
}

// AppendRanges appends some rows of another batch that has the same leaves.
func (b *Batch) AppendRanges(source *Batch, ranges []Range) {
	for _, r := range ranges {
		b.Rows += r.To - r.From
	}
	for i, c := range b.Columns {
		for _, r := range ranges {
			c.AppendRows(source.Columns[i], r.From, r.To)
		}
	}
}

// RowBytes returns about the memory that each row takes, in the space of sizes.
func (b *Batch) RowBytes(sizes []int32) []int32 {
	sizes = slices.Grow(sizes[:0], b.Rows)[:b.Rows]
	clear(sizes)
	var fixed int32
	for _, c := range b.Columns {
		if c.Leaf.Width > 0 && c.Leaf.MaxRep == 0 {
			fixed += int32(c.Leaf.Width) + 2*int32(min(c.Leaf.MaxDef, 1))
			continue
		}
		for row := range sizes {
			sizes[row] = int32(min(int(sizes[row])+c.RangeBytes(row, row+1), 1<<30))
		}
	}
	for row := range sizes {
		sizes[row] += fixed
	}
	return sizes
}

// Clone copies a batch into no more memory than it needs, with room for the index
// that access by row builds.
func (b *Batch) Clone() *Batch {
	clone, columns := &Batch{Rows: b.Rows, Columns: make([]*Column, len(b.Columns))}, make([]Column, len(b.Columns))
	for i, c := range b.Columns {
		columns[i] = Column{Leaf: c.Leaf, Rows: c.Rows, Def: slices.Clone(c.Def), Rep: slices.Clone(c.Rep), Data: c.cloneData(), ends: slices.Clone(c.ends)}
		if !c.isDense() {
			columns[i].starts = make([]position, 0, c.Rows)
		}
		clone.Columns[i] = &columns[i]
	}
	return clone
}

// Footprint returns the memory that a batch holds, used or not.
func (b *Batch) Footprint() int64 {
	const columnBytes = 176
	var bytes int64
	for _, c := range b.Columns {
		bytes += int64(columnBytes + cap(c.Data) + 2*(cap(c.Def)+cap(c.Rep)) + 8*(cap(c.ends)+cap(c.starts)))
	}
	return bytes
}
