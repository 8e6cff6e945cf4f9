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
