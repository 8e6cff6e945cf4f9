package pq

import (
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

const (
	convertedInt32 = 17
	convertedInt64 = 18
)

// annotatedKind works out Leaf.Annotated for a leaf that has its Type.
func annotatedKind(e *element, l *column.Leaf) schema.Kind {
	logical, details := e.logical()
	converted, kind := e.converted(), l.Type.Kind
	isUTC := logical == 0 || details.Bool(1) // of a time or a timestamp
	switch {
	case l.Unsigned, kind == schema.Time && isUTC:
		return schema.Opaque
	case kind == schema.Timestamp && isUTC && l.Physical != column.Int96:
		return schema.TimestampTZ
	case kind == schema.Int32 && (converted == convertedInt8 || logical == logicalInteger && details.Int(1) == 8):
		return schema.Int8
	case kind == schema.Int32 && (converted == convertedInt16 || logical == logicalInteger && details.Int(1) == 16):
		return schema.Int16
	case kind == schema.Fixed && logical == logicalUUID && l.Width == 16:
		return schema.UUID
	case kind.IsInteger() && (logical == logicalInteger || converted == convertedInt32 || converted == convertedInt64):
		return kind
	case kind == unannotated[l.Physical] && (logical != 0 || converted >= 0):
		return schema.Opaque // JSON, an enum, or one that is unknown
	default:
		return kind
	}
}
