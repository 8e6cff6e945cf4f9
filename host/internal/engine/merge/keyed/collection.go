package keyed

import (
	"slices"
	"unicode/utf16"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// bytesPerLevel is a generous guess at what one stored level costs while its list
// or map is merged: its part, and a share of an entry and of an entryTable.
const bytesPerLevel = 128

// collection applies the aggregate functions of a list or map column. It splits two
// values into entries, chooses among those, and copies the choice into a row of its own.
type collection struct {
	*aggregator
	field  *nestedField
	leaves []*column.Leaf
	// A result goes into the batch that does not hold the one before.
	results [2]*column.Batch
}

func newCollection(a *aggregator, node *column.Node) *collection {
	c := &collection{aggregator: a, field: newNestedField(node, 0), leaves: node.Leaves()}
	for i := range c.results {
		// The leaves keep their places, so that a result is read like any record.
		c.results[i] = &column.Batch{Rows: 1, Columns: make([]*column.Column, c.leaves[len(c.leaves)-1].Index+1)}
		for _, leaf := range c.leaves {
			c.results[i].Columns[leaf.Index] = &column.Column{Leaf: leaf}
		}
	}
	return c
}

// combination makes the entries of a result out of those of two values. It may
// change both slices.
type combination func(sofar, next []nestedValue) ([]nestedValue, error)

// add has Java's treatment of null: some functions hand the other value on as it
// is, and some put it in order.
func (c *collection) add(sofar, next cell) (cell, error) {
	switch {
	case next.isNull() && (sofar.isNull() || !c.isDistinctCollect()):
		return sofar, nil
	case c.Function == nestedUpdate || c.Function == nestedPartialUpdate:
		return c.addRows(sofar, next)
	case c.isDistinctCollect():
		return c.combine(sofar, next, c.collectDistinct)
	case sofar.isNull():
		return next, nil
	case c.Function == collect:
		return c.concatenate(sofar, next)
	default:
		return c.combine(sofar, next, c.mergeMaps)
	}
}

func (c *collection) retract(sofar, gone cell) (cell, error) {
	switch {
	case sofar.isNull() || gone.isNull():
		return sofar, nil
	case c.Function == collect:
		return c.combine(sofar, gone, c.removeOnceEach)
	case c.Function == mergeMap:
		return c.combine(sofar, gone, c.removeKeys)
	case len(c.NestedKey) > 0:
		return c.combine(sofar, gone, c.removeRowsByKey)
	default:
		return c.combine(sofar, gone, c.removeEqualRows)
	}
}

// locate returns nil for null.
func (c *collection) locate(value cell) (v nestedValue) {
	if r := value.nested; r.batch != nil {
		for _, leaf := range c.leaves {
			stored := r.batch.Columns[leaf.Index]
			v = append(v, part{stored, stored.Span(r.row, r.row+1)})
		}
	}
	return v
}

// measure returns the memory that a value takes, and the number of its levels.
func (c *collection) measure(value cell) (bytes, levels int64) {
	if r := value.nested; r.batch != nil {
		for _, leaf := range c.leaves {
			stored := r.batch.Columns[leaf.Index]
			span := stored.Span(r.row, r.row+1)
			bytes += int64(stored.RangeBytes(r.row, r.row+1))
			levels += int64(span.EndLevel - span.FirstLevel)
		}
	}
	return bytes, levels
}

func (c *collection) combine(sofar, next cell, choose combination) (cell, error) {
	sofarBytes, sofarLevels := c.measure(sofar)
	nextBytes, nextLevels := c.measure(next)
	if err := c.reserve(copiesInUse*(sofarBytes+nextBytes) + bytesPerLevel*(sofarLevels+nextLevels)); err != nil {
		return cell{}, err
	}
	old, err := c.field.entries(c.locate(sofar))
	if err != nil {
		return cell{}, c.failure(err)
	}
	fresh, err := c.field.entries(c.locate(next))
	if err != nil {
		return cell{}, c.failure(err)
	}
	entries, err := choose(old, fresh)
	if err != nil {
		return cell{}, c.failure(err)
	}
	return c.store(entries), nil
}

func (c *collection) store(entries []nestedValue) cell {
	result := c.results[1]
	for i, leaf := range c.leaves {
		result.Columns[leaf.Index].Reset(leaf)
		c.field.appendEntries(result.Columns[leaf.Index], i, entries)
	}
	c.results = [2]*column.Batch{result, c.results[0]}
	return cell{nested: record{batch: result}}
}

// identify calls use with each entry and the identity of its element or, in a map, its key.
func (c *collection) identify(entries []nestedValue, use func(id string, entry nestedValue)) error {
	for _, entry := range entries {
		id, err := identity(c.field.children[:1], entry)
		if err != nil {
			return err
		}
		use(id, entry)
	}
	return nil
}

// concatenate need not split its lists: the elements of each are copied as one entry.
func (c *collection) concatenate(sofar, next cell) (cell, error) {
	sofarBytes, _ := c.measure(sofar)
	nextBytes, _ := c.measure(next)
	if err := c.reserve(copiesInUse * (sofarBytes + nextBytes)); err != nil {
		return cell{}, err
	}
	return c.store(slices.DeleteFunc([]nestedValue{c.locate(sofar), c.locate(next)}, c.field.isEmpty)), nil
}

// collectDistinct keeps the first of equal elements. Where those are nested or binary,
// Java trusts sofar to be distinct, even if it is a value just as it was written.
func (c *collection) collectDistinct(sofar, next []nestedValue) (elements []nestedValue, err error) {
	kind := c.field.children[0].Kind
	trusts := slices.Contains([]schema.Kind{schema.List, schema.Map, schema.Struct, schema.Binary, schema.Fixed}, kind)
	seen := make(map[string]bool, len(sofar)+len(next))
	take := func(id string, element nestedValue) {
		if trusts || !seen[id] {
			elements = append(elements, element)
		}
		seen[id] = true
	}
	if err := c.identify(sofar, take); err != nil {
		return nil, err
	}
	trusts = false
	err = c.identify(next, take)
	return elements, err
}

// removeOnceEach removes the first equal element for each one that is gone.
func (c *collection) removeOnceEach(sofar, gone []nestedValue) (kept []nestedValue, err error) {
	owed := make(map[string]int, len(gone))
	if err := c.identify(gone, func(id string, _ nestedValue) { owed[id]++ }); err != nil {
		return nil, err
	}
	err = c.identify(sofar, func(id string, element nestedValue) {
		if owed[id] > 0 {
			owed[id]--
		} else {
			kept = append(kept, element)
		}
	})
	return kept, err
}

func (c *collection) mergeMaps(sofar, next []nestedValue) ([]nestedValue, error) {
	table := newEntryTable(len(sofar) + len(next))
	if err := c.identify(sofar, table.put); err != nil {
		return nil, err
	}
	put := table.put
	if c.Function == mergeMapByTime {
		put = c.putIfLater(table)
	}
	err := c.identify(next, put)
	return table.result(), err
}

// putIfLater lets a null value remove its key, and ignores a value without a time.
func (c *collection) putIfLater(table *entryTable) func(string, nestedValue) {
	row := c.field.children[1]
	stamp := row.children[len(row.children)-1]
	if c.TimeField != "" {
		stamp = row.named(c.TimeField)[0]
	}
	timeOf := func(entry nestedValue) []byte {
		if entry == nil {
			return nil
		}
		return stamp.scalar(row.in(entry))
	}
	return func(id string, entry nestedValue) {
		switch time, before := timeOf(entry), timeOf(table.get(id)); {
		case row.isNull(row.in(entry)):
			table.remove(id)
		case time != nil && (before == nil || compareAsUTF16(time, before) > 0):
			table.put(id, entry)
		}
	}
}

// compareAsUTF16 orders two texts as Java's strings are ordered.
func compareAsUTF16(a, b []byte) int {
	return slices.Compare(utf16.Encode([]rune(string(a))), utf16.Encode([]rune(string(b))))
}

func (c *collection) removeKeys(sofar, gone []nestedValue) ([]nestedValue, error) {
	if len(gone) == 0 {
		return sofar, nil
	}
	table := newEntryTable(len(sofar))
	if err := c.identify(sofar, table.put); err != nil {
		return nil, err
	}
	err := c.identify(gone, func(id string, _ nestedValue) { table.remove(id) })
	return table.result(), err
}
