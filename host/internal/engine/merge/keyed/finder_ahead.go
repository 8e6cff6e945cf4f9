package keyed

import (
	"sort"

	"maintd/host/internal/engine/rewrite"
)

// minStreak is how many pages of a column are read one after another before those that
// follow are fetched for keys that have not come yet.
const minStreak = 4

// willRead guesses whether a later page of a column's row group will be read, so that one
// round of requests to an object store fetches many. It is asked about the pages in order.
// A wrong guess costs only time.
func (f *Finder) willRead(index, page int) bool {
	c := f.columns[index]
	rows := c.pages[page]
	if c.isKnownByBounds(rows) {
		return false
	}
	isInStreak := page-c.page <= c.streak-minStreak
	if c.isPastKeys {
		return isInStreak
	}
	bounds := make([]rewrite.Zone, index+1)
	for i := range bounds {
		bounds[i] = f.columns[i].boundsOf(rows.From, rows.To)
	}
	first := sort.Search(len(f.rows), func(i int) bool { return !f.precedesAll(f.rows[i], bounds) })
	if first == len(f.rows) {
		c.isPastKeys = true
		return isInStreak
	}
	for _, row := range f.rows[first:] {
		if f.followsAll(row, bounds) {
			break
		}
		if f.liesWithin(row, bounds) {
			return true
		}
	}
	return false
}

// boundsOf returns bounds for some rows of the current row group.
func (c *keyColumn) boundsOf(from, to int64) rewrite.Zone {
	first := sort.Search(len(c.pages), func(i int) bool { return c.pages[i].To > from })
	if first == len(c.pages) {
		return c.group
	}
	bounds := c.pages[first]
	for _, page := range c.pages[first+1:] {
		if page.From >= to {
			break
		}
		if compareValues(c.leaf, page.Low, bounds.Low) < 0 {
			bounds.Low = page.Low
		}
		if bounds.High != nil && (page.High == nil || compareValues(c.leaf, page.High, bounds.High) > 0) {
			bounds.High = page.High
		}
	}
	return bounds
}

// precedesAll reports whether a row of keys is below every key whose first columns are within bounds.
func (f *Finder) precedesAll(row int, bounds []rewrite.Zone) bool {
	for i, zone := range bounds {
		if order := compareValues(f.columns[i].leaf, f.keys.Columns[i].Scalar(row), zone.Low); order != 0 {
			return order < 0
		}
	}
	return false
}

// followsAll is the opposite of precedesAll: above every such key.
func (f *Finder) followsAll(row int, bounds []rewrite.Zone) bool {
	for i, zone := range bounds {
		if zone.High == nil {
			break
		}
		if order := compareValues(f.columns[i].leaf, f.keys.Columns[i].Scalar(row), zone.High); order != 0 {
			return order > 0
		}
	}
	return false
}

func (f *Finder) liesWithin(row int, bounds []rewrite.Zone) bool {
	for i, zone := range bounds {
		leaf, value := f.columns[i].leaf, f.keys.Columns[i].Scalar(row)
		if compareValues(leaf, value, zone.Low) < 0 || zone.High != nil && compareValues(leaf, value, zone.High) > 0 {
			return false
		}
	}
	return true
}
