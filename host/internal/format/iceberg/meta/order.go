package meta

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/table"
)

func (l *Layout) addOrder(id int, fields []transformJSON, isCurrent bool) {
	if len(fields) == 0 {
		return
	}
	order := &table.SortOrder{ID: id}
	for _, f := range fields {
		key := table.SortField{
			FieldID: f.SourceID, Descending: strings.EqualFold(f.Direction, "desc"), NullsLast: strings.EqualFold(f.NullOrder, "nulls-last"),
		}
		if !strings.EqualFold(f.Transform, "identity") {
			key.Transform = f.Transform
		}
		order.Fields = append(order.Fields, key)
		if transform, err := iceberg.ParseTransform(f.Transform); isCurrent && err == nil && transform.PreservesOrder() {
			l.SortedBy = append(l.SortedBy, f.SourceID)
		}
	}
	l.Orders = append(l.Orders, order)
	if isCurrent {
		l.Order = order
	}
}

// OrderID returns the table's id for an order, judged by its fields, or 0.
func (l *Layout) OrderID(order *table.SortOrder) int {
	if order == nil || order.ZOrder {
		return 0
	}
	for _, known := range slices.Concat([]*table.SortOrder{l.Order}, l.Orders) {
		if known != nil && slices.Equal(known.Fields, order.Fields) {
			return known.ID
		}
	}
	return 0
}

// Function returns what a transform makes of the values of a column that are not
// null. The identity, which may be spelled "", is nil.
func Function(transform string, column schema.Field) (func(schema.Value) (schema.Value, error), error) {
	if transform == "" {
		return nil, nil
	}
	field, err := partitionField(transformJSON{Transform: transform}, column.Type)
	switch {
	case err != nil || HasUnknownTransform(field):
		return nil, fault.Unsupportedf("the transform %q of column %q is not supported", transform, column.Name)
	case field.Transform == nil:
		return nil, nil
	case IsVoid(field):
		return func(schema.Value) (schema.Value, error) { return nil, nil }, nil
	case !takes(field.Transform, column.Type.Kind):
		return nil, fault.Unsupportedf("the transform %q cannot be applied to column %q of type %s", transform, column.Name, column.Type)
	}
	return func(value schema.Value) (schema.Value, error) {
		result, ok := field.Transform.Apply(value)
		if !ok {
			return nil, fmt.Errorf("%s cannot be applied to a %s", transform, column.Type)
		}
		return result, nil
	}, nil
}

// takes reports whether the specification defines a transform for a kind of column.
func takes(t table.Transform, kind schema.Kind) bool {
	isTimestamp := kind == schema.Timestamp || kind == schema.TimestampTZ
	switch name, _, _ := strings.Cut(t.String(), "["); name {
	case "bucket":
		return kind.IsPrimitive() && kind != schema.Boolean && !kind.IsFloating()
	case "truncate":
		return kind.IsInteger() || kind == schema.Decimal || kind == schema.String || kind == schema.Binary
	case "hour":
		return isTimestamp
	default:
		return isTimestamp || kind == schema.Date
	}
}
