package keyed

import (
	"cmp"
	"fmt"
	"slices"

	"maintd/host/internal/base/schema"
)

// A nested table is a list of structs, which nested_update and nested_partial_update
// treat as rows. Both drop the rows that are null.

// NullKeys says what becomes of a nested row whose key has a null.
type NullKeys string

// The strategies, under Paimon's names.
const (
	MergeNullKeys  NullKeys = "merge"
	IgnoreNullKeys NullKeys = "ignore"
	FailOnNullKeys NullKeys = "error"
)

func (c *collection) row() *nestedField { return c.field.children[0] }

func (c *collection) addRows(sofar, next cell) (cell, error) {
	switch {
	case c.Function == nestedPartialUpdate:
		return c.combine(sofar, next, c.patchRows)
	case len(c.NestedKey) > 0:
		return c.combine(sofar, next, c.replaceRows)
	case !sofar.isNull() && c.isFull(c.locate(sofar)):
		return sofar, nil
	default:
		return c.combine(sofar, next, c.appendRows)
	}
}

func (c *collection) isFull(rows nestedValue) bool {
	if c.field.isEmpty(rows) {
		return c.room(0) == 0
	}
	return c.room(c.field.countEntries(rows[0])) == 0
}

// appendRows counts the null rows of sofar against the limit, as Java does.
func (c *collection) appendRows(sofar, next []nestedValue) ([]nestedValue, error) {
	room := c.room(len(sofar))
	sofar, next = slices.DeleteFunc(sofar, c.row().isNull), slices.DeleteFunc(next, c.row().isNull)
	return append(sofar, next[:min(room, len(next))]...), nil
}

func (c *collection) removeEqualRows(sofar, gone []nestedValue) (kept []nestedValue, err error) {
	isGone := make(map[string]bool, len(gone))
	if err := c.identify(gone, func(id string, _ nestedValue) { isGone[id] = true }); err != nil {
		return nil, err
	}
	err = c.identify(sofar, func(id string, row nestedValue) {
		if !isGone[id] && !c.row().isNull(row) {
			kept = append(kept, row)
		}
	})
	return kept, err
}

// byKey calls use with each row that counts, and the identity of its nested key.
func (c *collection) byKey(rows []nestedValue, use func(id string, row nestedValue)) error {
	key := c.row().named(c.NestedKey...)
	for _, row := range rows {
		if c.row().isNull(row) {
			continue
		}
		hasNull := slices.ContainsFunc(key, func(f *nestedField) bool { return f.isNull(f.in(row)) })
		if hasNull && c.NullKeys == FailOnNullKeys {
			return fmt.Errorf("a nested key has a null, so Paimon cannot read this key either; "+
				"set the table option fields.%s.nested-key-null-strategy to merge or ignore", c.name)
		}
		if hasNull && c.NullKeys == IgnoreNullKeys {
			continue
		}
		id, err := identity(key, row)
		if err != nil {
			return err
		}
		use(id, row)
	}
	return nil
}

// replaceRows keeps a key's last row, unless its nested sequence is behind. The
// limit only turns away new keys of next.
func (c *collection) replaceRows(sofar, next []nestedValue) ([]nestedValue, error) {
	table, sequence := newEntryTable(len(sofar)+len(next)), c.row().named(c.NestedSequence...)
	isLimited := false
	put := func(id string, row nestedValue) {
		switch old := table.get(id); {
		case old != nil && compareFields(sequence, row, old) < 0:
		case old == nil && isLimited && c.room(table.size()) == 0:
		default:
			table.put(id, row)
		}
	}
	if err := c.byKey(sofar, put); err != nil {
		return nil, err
	}
	isLimited = true
	if err := c.byKey(next, put); err != nil {
		return nil, err
	}
	return c.inJavasOrder(table.result(), table.size())
}

func compareFields(fields []*nestedField, a, b nestedValue) int {
	for _, f := range fields {
		if order := compareValues(f.Leaf, f.scalar(a), f.scalar(b)); order != 0 {
			return order
		}
	}
	return 0
}

func (c *collection) removeRowsByKey(sofar, gone []nestedValue) ([]nestedValue, error) {
	table := newEntryTable(len(sofar))
	if err := c.byKey(sofar, table.put); err != nil {
		return nil, err
	}
	fullest := table.size()
	if err := c.byKey(gone, func(id string, _ nestedValue) { table.remove(id) }); err != nil {
		return nil, err
	}
	return c.inJavasOrder(table.result(), fullest)
}

// inJavasOrder puts rows in the order of a HashMap that once had so many keys. That
// only matters under a limit: when a late version puts its own rows first, the order
// decides which of these still find room.
func (c *collection) inJavasOrder(rows []nestedValue, fullest int) ([]nestedValue, error) {
	if c.CountLimit == nil {
		return rows, nil
	}
	bins := uint32(16)
	for 4*fullest > 3*int(bins) {
		bins *= 2
	}
	type binned struct {
		bin uint32
		row nestedValue
	}
	key, sorted := c.row().named(c.NestedKey...), make([]binned, len(rows))
	values := make([]schema.Value, len(key))
	for i, row := range rows {
		clear(values)
		for j, f := range key {
			if stored := f.scalar(row); stored != nil {
				values[j] = f.Leaf.Decode(stored)
			}
		}
		hash, err := c.HashNestedKey(values)
		if err != nil {
			return nil, err
		}
		sorted[i] = binned{(hash ^ hash>>16) % bins, row}
	}
	slices.SortStableFunc(sorted, func(a, b binned) int { return cmp.Compare(a.bin, b.bin) })
	for i := range sorted {
		rows[i] = sorted[i].row
	}
	return rows, nil
}

// patchRows gives each field of a key's row the last value that is not null.
func (c *collection) patchRows(sofar, next []nestedValue) ([]nestedValue, error) {
	table := newEntryTable(len(sofar) + len(next))
	err := c.byKey(append(sofar, next...), func(id string, row nestedValue) {
		patched := table.get(id)
		if patched == nil {
			table.put(id, row)
			return
		}
		for _, f := range c.row().children {
			if !f.isNull(f.in(row)) {
				copy(f.in(patched), f.in(row))
			}
		}
	})
	return table.result(), err
}
