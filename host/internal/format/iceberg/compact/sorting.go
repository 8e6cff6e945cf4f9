package compact

import (
	"fmt"
	"hash/fnv"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/merge"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// declaredOrder is as much of the table's sort order as maintd can write.
type declaredOrder struct {
	order   *table.SortOrder // nil for none
	warning string           // set if keys are left out
}

// findDeclaredOrder stops at the first key that cannot be computed. Sorting by the keys after
// it would scatter rows that their writer had put together.
func (c *compaction) findDeclaredOrder() declaredOrder {
	own := c.Layout.Order
	if own == nil {
		return declaredOrder{}
	}
	for i := range own.Fields {
		_, err := c.order(&table.SortOrder{Fields: own.Fields[i : i+1]})
		if err == nil {
			continue
		}
		var usable declaredOrder
		outcome := "are not sorted"
		if i > 0 {
			usable.order = &table.SortOrder{Fields: own.Fields[:i]}
			usable.order.ID = c.Layout.OrderID(usable.order)
			outcome = "are sorted only by the keys before it"
		}
		usable.warning = fmt.Sprintf("key %d of the table's sort order cannot be written, so compacted files %s: %v. "+
			"To have them in the table's order, change it with ALTER TABLE ... WRITE ORDERED BY", i+1, outcome, err)
		return usable
	}
	return declaredOrder{order: own}
}

func (c *compaction) order(wanted *table.SortOrder) (order merge.Order, err error) {
	if wanted == nil {
		return order, nil
	}
	if wanted.ZOrder {
		order.ZOrder = &merge.ZOrder{}
	}
	for _, key := range wanted.Fields {
		term, err := c.term(key.FieldID, key.Transform)
		switch {
		case err != nil:
			return order, fmt.Errorf("cannot sort: %w", err)
		case !wanted.ZOrder:
			order.Fields = append(order.Fields, merge.SortField{Term: term, Descending: key.Descending, NullsLast: key.NullsLast})
		case term.Transform != nil:
			return order, fault.Unsupportedf("a z-order takes plain columns, and not the transform %s", key.Transform)
		default:
			order.ZOrder.IDs = append(order.ZOrder.IDs, key.FieldID)
		}
	}
	return order, order.Check(withoutUnknown(c.Layout.Schema.Fields))
}

// orderMark stands for an order in file names. A manifest can name only the
// table's own orders, and does not say which files were sorted together.
func orderMark(order *table.SortOrder) string {
	hash := fnv.New32a()
	_, _ = fmt.Fprintln(hash, order.ZOrder) // a hash does not fail
	for _, key := range order.Fields {
		_, _ = fmt.Fprintln(hash, key.FieldID, key.Transform, key.Descending, key.NullsLast)
	}
	return fmt.Sprintf("%08x", hash.Sum32())
}

// isSorted reports whether all of a part's files came out of one rewrite in the part's
// order, so that sorting them again would change nothing.
func (c *compaction) isSorted(part table.Group) bool {
	if id := c.Layout.OrderID(part.Sort); id != 0 && len(part.Files) == 1 && part.Files[0].SortOrderID == id {
		return true
	}
	first, wanted := scan.OriginOf(part.Files[0].Location), orderMark(part.Sort)
	return first.Order == wanted && !slices.ContainsFunc(part.Files, func(f *table.File) bool {
		return scan.OriginOf(f.Location) != first
	})
}
