package keyed

import (
	"bytes"
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

// keyColumn is a Finder's place in one key column of the open file.
type keyColumn struct {
	leaf            *column.Leaf
	isFirst, isLast bool
	isWanted        func(page int) bool
	key             keptValue // this column's part of the key that is sought
	columnPlace
}

type columnPlace struct {
	probe *rewrite.Probe
	group rewrite.Zone
	pages []rewrite.Zone // of the group; nil while its own bounds are enough
	page  int

	values               *column.Column // the rows valuesFrom..valuesTo of that page
	valuesFrom, valuesTo int64
	// equalTo is where the rows end that are known to have the key's value.
	equalTo int64

	// The order of the rows is checked as they are searched. last is the value before checkedTo.
	checkedTo int64
	last      keptValue
	hasLast   bool

	// streak counts the pages that were read one after another, the last of which ends at streakTo.
	streak   int
	streakTo int64
	// isPastKeys says that the plan for a read has come to a page above all keys of this call.
	isPastKeys bool
}

// keptValue is a copy of a value, or null.
type keptValue struct {
	bytes     []byte
	isPresent bool
}

func (v *keptValue) set(value []byte) {
	if v.bytes == nil {
		v.bytes = []byte{} // an empty value is not null
	}
	v.bytes, v.isPresent = append(v.bytes[:0], value...), value != nil
}

func (v *keptValue) get() []byte {
	if !v.isPresent {
		return nil
	}
	return v.bytes
}

func (c *keyColumn) start(probe *rewrite.Probe) { c.columnPlace = columnPlace{probe: probe} }

// equalRows finds the first row in from..to whose value is not below the key's, or to. The
// rows first..end have the key's value, and further ones may; if there are none, no row has.
// The column is sorted within from..to.
func (c *keyColumn) equalRows(ctx context.Context, from, to int64) (first, end int64, err error) {
	if from < c.equalTo {
		return from, min(c.equalTo, to), nil
	}
	for first = from; first < to; first = end {
		if first < c.valuesTo {
			first, end, err = c.searchValues(first, min(c.valuesTo, to))
			if err != nil || first < min(c.valuesTo, to) {
				c.equalTo = end
				return first, end, err
			}
			continue
		}
		zone, values, err := c.judgeRow(ctx, first)
		if err != nil {
			return 0, 0, err
		}
		end = min(zone.To, to)
		switch values {
		case allBelow:
		case allAbove:
			return first, first, nil
		case allEqual:
			c.equalTo = end
			return first, end, nil
		case undecided:
			if err := c.read(ctx, first); err != nil {
				return 0, 0, err
			}
			end = first
		}
	}
	return to, to, nil
}

// standing is how a zone's values compare with the key's, as far as its bounds tell.
type standing int

const (
	undecided standing = iota
	allBelow
	allEqual
	allAbove
)

func (c *keyColumn) judge(zone rewrite.Zone) standing {
	key := c.key.get()
	switch {
	case zone.High != nil && compareValues(c.leaf, zone.High, key) < 0:
		return allBelow
	case compareValues(c.leaf, zone.Low, key) > 0:
		return allAbove
	case c.isKnownByBounds(zone):
		return allEqual
	default:
		return undecided
	}
}

// isKnownByBounds reports whether a zone has one value, and so need not be read. A row is
// found only by reading its last column, though.
func (c *keyColumn) isKnownByBounds(zone rewrite.Zone) bool {
	return !c.isLast && zone.Low != nil && zone.High != nil && bytes.Equal(zone.Low, zone.High)
}

// judgeRow judges the row group that has a row and, if that decides nothing, its page.
func (c *keyColumn) judgeRow(ctx context.Context, row int64) (_ rewrite.Zone, _ standing, err error) {
	if row >= c.group.To {
		if c.group, err = c.probe.Group(row); err != nil {
			return c.group, undecided, err
		}
		c.pages, c.page = nil, 0
	}
	if values := c.judge(c.group); values != undecided {
		return c.group, values, nil
	}
	if c.pages == nil {
		if c.pages, err = c.probe.Pages(ctx); err != nil {
			return c.group, undecided, err
		}
		if err := c.checkPages(); err != nil {
			return c.group, undecided, err
		}
	}
	for c.pages[c.page].To <= row {
		c.page++
	}
	return c.pages[c.page], c.judge(c.pages[c.page]), nil
}

// read decodes some rows of the current page, from the given one on.
func (c *keyColumn) read(ctx context.Context, row int64) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	if page := c.pages[c.page]; page.To != c.streakTo {
		if page.From != c.streakTo {
			c.streak = 0
		}
		c.streak++
		c.streakTo = page.To
	}
	c.isPastKeys = false
	if c.values, err = c.probe.Read(ctx, row, c.isWanted); err != nil {
		return err
	}
	c.valuesFrom, c.valuesTo = row, row+int64(c.values.Rows)
	return nil
}

func (c *keyColumn) value(row int64) []byte { return c.values.Scalar(int(row - c.valuesFrom)) }

// searchValues is equalRows among rows that are decoded.
func (c *keyColumn) searchValues(from, to int64) (first, end int64, err error) {
	if to > c.checkedTo {
		if err := c.checkOrder(max(from, c.checkedTo), to); err != nil {
			return 0, 0, err
		}
	}
	first, order := c.gallop(from, to, 0)
	switch {
	case first == to || order > 0:
		return first, first, nil
	case c.isLast:
		return first, first + 1, nil
	default:
		end, _ = c.gallop(first+1, to, 1)
		return first, end, nil
	}
}

// gallop returns the first row in from..to whose value compares with the key's as least or
// higher, and how it does; or to. Its cost grows with the logarithm of the distance.
func (c *keyColumn) gallop(from, to int64, least int) (row int64, order int) {
	key := c.key.get()
	for stride := int64(1); from < to; stride *= 2 {
		// The stride is half of what is left once a row has been found.
		probe := from + min(stride-1, (to-from)/2)
		if found := compareValues(c.leaf, c.value(probe), key); found < least {
			from = probe + 1
		} else {
			to, order = probe, found
		}
	}
	return to, order
}

func outOfOrder(row int64) error {
	return fault.Unsupportedf("row %d repeats a key, or is out of key order", row+1)
}

// checkPages fails if the bounds of the first column's pages show that it is not sorted.
func (c *keyColumn) checkPages() error {
	for i := 1; c.isFirst && i < len(c.pages); i++ {
		if page := c.pages[i]; page.High != nil && compareValues(c.leaf, c.pages[i-1].Low, page.High) > 0 {
			return outOfOrder(page.From)
		}
	}
	return nil
}

// checkOrder fails unless the decoded rows from..to ascend, and lie within their page's bounds.
func (c *keyColumn) checkOrder(from, to int64) error {
	if c.hasLast && !c.mayFollow(c.last.get(), c.value(from)) {
		return outOfOrder(from)
	}
	if row := c.firstUnordered(from, to); row < to {
		return outOfOrder(row)
	}
	lowest, highest, page := c.value(from), c.value(to-1), c.pages[c.page]
	if compareValues(c.leaf, lowest, page.Low) < 0 || page.High != nil && compareValues(c.leaf, highest, page.High) > 0 {
		return fault.Unsupportedf("rows %d to %d of column %s lie outside their recorded bounds", from+1, to, c.leaf.Name())
	}
	c.last.set(highest)
	c.checkedTo, c.hasLast = to, true
	return nil
}

func (c *keyColumn) mayFollow(before, after []byte) bool {
	order := compareValues(c.leaf, before, after)
	return order < 0 || order == 0 && !c.isLast
}

// firstUnordered returns the first row in from..to that may not follow the one before it, or to.
func (c *keyColumn) firstUnordered(from, to int64) int64 {
	if c.values.Values() == c.values.Rows { // there are no nulls
		first, end := from-c.valuesFrom, to-c.valuesFrom
		switch c.leaf.Physical {
		case column.Int32:
			return from + firstUnordered(arrow.GetData[int32](c.values.Data)[first:end], c.isLast)
		case column.Int64:
			return from + firstUnordered(arrow.GetData[int64](c.values.Data)[first:end], c.isLast)
		}
	}
	before := c.value(from)
	for row := from + 1; row < to; row++ {
		after := c.value(row)
		if !c.mayFollow(before, after) {
			return row
		}
		before = after
	}
	return to
}

func firstUnordered[T int32 | int64](values []T, isDistinct bool) int64 {
	for i := 1; i < len(values); i++ {
		if values[i] <= values[i-1] && (isDistinct || values[i] < values[i-1]) {
			return int64(i)
		}
	}
	return int64(len(values))
}
