package column

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// Column holds whole rows of one leaf. Its row accessors build an index on first
// use, so one goroutine uses a column at a time.
type Column struct {
	Leaf *Leaf
	Rows int
	// Def and Rep have an entry for each value, null and empty list. Each is
	// empty if the leaf's maximum for it is 0.
	Def, Rep []int16
	// Data holds the non-null values in Parquet's PLAIN encoding, but for
	// booleans, which take a byte each.
	Data []byte

	ends     []int // of each ByteArray value in Data
	borrowed int   // the size of Data when it was borrowed: see OutsizeBytes

	starts  []position // of each row, as far as scanned
	scanned position
}

type position struct{ level, value int32 }

// Span is a range of rows as ranges of levels and of non-null values.
type Span struct{ FirstLevel, EndLevel, FirstValue, EndValue int }

const lengthPrefix = 4

// Reset empties a column and keeps its memory, unless that is outsize.
func (c *Column) Reset(leaf *Leaf) {
	if c.isOutsize() {
		c.Data = nil
	}
	*c = Column{Leaf: leaf, Def: c.Def[:0], Rep: c.Rep[:0], Data: c.Data[:0], ends: c.ends[:0], starts: c.starts[:0]}
}

// Levels returns the number of values, with nulls and empty lists.
func (c *Column) Levels() int {
	if c.Leaf.MaxDef == 0 {
		return c.Rows
	}
	return len(c.Def)
}

// Values returns the number of non-null values.
func (c *Column) Values() int {
	if c.Leaf.Width == 0 {
		return len(c.ends)
	}
	return len(c.Data) / c.Leaf.Width
}

// Bytes returns the memory that the rows take.
func (c *Column) Bytes() int { return len(c.Data) + 2*(len(c.Def)+len(c.Rep)) + 8*len(c.ends) }

// RangeBytes returns the memory that rows from..to take.
func (c *Column) RangeBytes(from, to int) int {
	s := c.Span(from, to)
	bytes := c.offset(s.EndValue) - c.offset(s.FirstValue)
	if c.Leaf.Width == 0 {
		bytes += 8 * (s.EndValue - s.FirstValue)
	}
	return bytes + 2*int(min(c.Leaf.MaxDef, 1)+min(c.Leaf.MaxRep, 1))*(s.EndLevel-s.FirstLevel)
}

func (c *Column) offset(value int) int {
	if c.Leaf.Width > 0 || value == 0 {
		return value * c.Leaf.Width
	}
	return c.ends[value-1]
}

// Value returns the i-th non-null value. It is valid until the column changes.
func (c *Column) Value(i int) []byte {
	if w := c.Leaf.Width; w > 0 {
		return c.Data[i*w : i*w+w]
	}
	return c.Data[c.offset(i)+lengthPrefix : c.ends[i]]
}

// Span locates rows from..to.
func (c *Column) Span(from, to int) Span {
	first, end := c.start(from), c.start(to)
	return Span{int(first.level), int(end.level), int(first.value), int(end.value)}
}

// isDense reports whether every row is one value, so that rows need no index.
func (c *Column) isDense() bool {
	return c.Leaf.MaxDef == 0 || c.Leaf.MaxRep == 0 && c.hasValues(len(c.Def))
}

func (c *Column) hasValues(n int) bool {
	if c.Leaf.Width == 0 {
		return len(c.ends) == n
	}
	return len(c.Data) == n*c.Leaf.Width
}

func (c *Column) start(row int) position {
	switch {
	case row == 0 || c.isDense():
		return position{int32(row), int32(row)}
	case row == c.Rows:
		return position{int32(len(c.Def)), int32(c.Values())}
	}
	for at := &c.scanned; len(c.starts) <= row; at.level++ {
		if c.Leaf.MaxRep == 0 || c.Rep[at.level] == 0 {
			c.starts = append(c.starts, *at)
		}
		if c.Def[at.level] == c.Leaf.MaxDef {
			at.value++
		}
	}
	return c.starts[row]
}

// IsNull reports whether a row has no value in a leaf that is in no list or map.
func (c *Column) IsNull(row int) bool { return c.Leaf.MaxDef > 0 && c.Def[row] < c.Leaf.MaxDef }

// Scalar returns a row's value in a leaf that is in no list or map, or nil for
// null. The leaf's methods compare and decode it.
func (c *Column) Scalar(row int) []byte {
	if c.IsNull(row) {
		return nil
	}
	return c.Value(int(c.start(row).value))
}

// AppendRows copies rows from..to of another column with the same type and levels.
func (c *Column) AppendRows(source *Column, from, to int) {
	s := c.AppendLevels(source, from, to)
	c.AppendValues(source, s.FirstValue, s.EndValue)
}

// AppendLevels copies the levels of rows from..to of another column, and locates
// the rows there. The caller adds their values.
func (c *Column) AppendLevels(source *Column, from, to int) Span {
	s := source.Span(from, to)
	c.Rows += to - from
	if c.Leaf.MaxDef > 0 {
		c.Def = append(c.Def, source.Def[s.FirstLevel:s.EndLevel]...)
	}
	if c.Leaf.MaxRep > 0 {
		c.Rep = append(c.Rep, source.Rep[s.FirstLevel:s.EndLevel]...)
	}
	return s
}

// AppendValues copies the non-null values from..to of another column. The caller
// adds their levels.
func (c *Column) AppendValues(source *Column, from, to int) {
	first := source.offset(from)
	if c.Leaf.Width == 0 {
		shift := len(c.Data) - first
		for _, end := range source.ends[from:to] {
			c.ends = append(c.ends, end+shift)
		}
	}
	c.appendData(source.Data[first:source.offset(to)])
}

// AppendValue adds a non-null value. The caller adds its level.
func (c *Column) AppendValue(value []byte) {
	if c.Leaf.Width == 0 {
		c.Data = binary.LittleEndian.AppendUint32(c.Data, uint32(len(value)))
		c.ends = append(c.ends, len(c.Data)+len(value))
	}
	c.Data = append(c.Data, value...)
}

// AppendLevel adds one entry; a repetition level of 0 starts a row.
func (c *Column) AppendLevel(def, rep int16) {
	if rep == 0 {
		c.Rows++
	}
	if c.Leaf.MaxDef > 0 {
		c.Def = append(c.Def, def)
	}
	if c.Leaf.MaxRep > 0 {
		c.Rep = append(c.Rep, rep)
	}
}

// AppendScalar adds a row that holds one value.
func (c *Column) AppendScalar(value []byte) {
	c.AppendLevel(c.Leaf.MaxDef, 0)
	c.AppendValue(value)
}

// AppendNull adds a row in which the top-level column, an optional one, is null.
func (c *Column) AppendNull() { c.AppendLevel(0, 0) }

// Truncate keeps the first rows.
func (c *Column) Truncate(rows int) {
	end := c.start(rows)
	c.truncateData(c.offset(int(end.value)))
	c.Def, c.Rep = c.Def[:min(len(c.Def), int(end.level))], c.Rep[:min(len(c.Rep), int(end.level))]
	c.ends = c.ends[:min(len(c.ends), int(end.value))]
	c.Rows, c.starts, c.scanned = rows, c.starts[:0], position{}
}

// Share makes c a read-only view of another column under a leaf with the same
// storage and levels. Such a column is never reset or appended to.
func (c *Column) Share(leaf *Leaf, source *Column) {
	*c = Column{Leaf: leaf, Rows: source.Rows, Def: source.Def, Rep: source.Rep, Data: source.Data, ends: source.ends, starts: c.starts[:0]}
}

// SameRow reports whether a row stores the same levels and bytes as one of another column of the same leaf.
func (c *Column) SameRow(row int, other *Column, otherRow int) bool {
	a, b := c.Span(row, row+1), other.Span(otherRow, otherRow+1)
	if c.Leaf.MaxDef > 0 && !slices.Equal(c.Def[a.FirstLevel:a.EndLevel], other.Def[b.FirstLevel:b.EndLevel]) {
		return false
	}
	if c.Leaf.MaxRep > 0 && !slices.Equal(c.Rep[a.FirstLevel:a.EndLevel], other.Rep[b.FirstLevel:b.EndLevel]) {
		return false
	}
	for i := range a.EndValue - a.FirstValue {
		if !bytes.Equal(c.Value(a.FirstValue+i), other.Value(b.FirstValue+i)) {
			return false
		}
	}
	return true
}
