package column

import (
	"bytes"
	"slices"
)

// OutsizeBytes is the size from which a column's values are too large to be copied at each step.
//
// Memory of that size is written once and never reused. So an empty column that is given
// such values borrows their memory, which stays valid whatever becomes of the lender.
const OutsizeBytes = 8 << 20

func (c *Column) isOutsize() bool { return cap(c.Data) >= OutsizeBytes }

// appendData adds a part of another column's Data.
func (c *Column) appendData(data []byte) {
	if len(data) >= OutsizeBytes && len(c.Data) == 0 {
		c.Data, c.borrowed = slices.Clip(data), len(data)
		return
	}
	c.Data = append(c.Data, data...)
}

// truncateData keeps later appends from overwriting what was lent.
func (c *Column) truncateData(size int) {
	switch {
	case !c.isOutsize():
		c.Data = c.Data[:size]
	case size >= OutsizeBytes:
		c.Data, c.borrowed = c.Data[:size:size], min(c.borrowed, size)
	default:
		c.Data, c.borrowed = bytes.Clone(c.Data[:size]), 0
	}
}

func (c *Column) cloneData() []byte {
	if len(c.Data) >= OutsizeBytes {
		return slices.Clip(c.Data)
	}
	return slices.Clone(c.Data)
}

// ExtendValue adds a non-null ByteArray value, and returns it to be filled in. The caller adds its level.
func (c *Column) ExtendValue(size int) []byte {
	start := len(c.Data)
	end := start + lengthPrefix + size
	if size >= OutsizeBytes { // append would add a quarter
		c.Data = append(make([]byte, 0, end), c.Data...)
	}
	c.Data = slices.Grow(c.Data, end-start)[:end]
	le.PutUint32(c.Data[start:], uint32(size))
	c.ends = append(c.ends, end)
	return c.Data[start+lengthPrefix:]
}

// AdoptPlain is AppendPlain for an empty column, which takes the values' memory as its own.
func (c *Column) AdoptPlain(values []byte) {
	c.appendEnds(values)
	c.Data = values
}

// DropOutsize empties a column that has outsize values, so that their memory can be freed.
func (c *Column) DropOutsize() {
	if c.isOutsize() {
		c.Reset(c.Leaf)
	}
}

// DropOutsize is for a batch that is no longer needed. It leaves its columns with unequal rows.
func (b *Batch) DropOutsize() {
	for _, c := range b.Columns {
		c.DropOutsize()
	}
}

// HasOutsize reports whether any column has outsize values.
func (b *Batch) HasOutsize() bool {
	return slices.ContainsFunc(b.Columns, func(c *Column) bool { return len(c.Data) >= OutsizeBytes })
}

// OwnFootprint is Footprint without what is borrowed, for a batch whose lenders are still paid for.
func (b *Batch) OwnFootprint() int64 {
	bytes := b.Footprint()
	for _, c := range b.Columns {
		if c.borrowed == cap(c.Data) { // otherwise an append has moved it to memory of its own
			bytes -= int64(c.borrowed)
		}
	}
	return bytes
}
