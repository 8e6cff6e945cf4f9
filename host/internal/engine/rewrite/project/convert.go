package project

import (
	"encoding/binary"
	"math"
	"math/big"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// converter appends a stored value in another storage, and reports whether it
// is still the same value.
type converter func(dst, value []byte) ([]byte, bool)

// newConverter returns nil if values can be kept as they are. Judging value by
// value lets through a column of any type that holds only nulls.
func newConverter(from, to *column.Leaf) converter {
	source, target := from.Type.Kind, to.Type.Kind
	sameStorage := from.Physical == to.Physical && from.Width == to.Width
	switch {
	case source.IsInteger() && target.IsInteger():
		if sameStorage && !from.Unsigned && target >= schema.Int32 {
			return nil
		}
		return integerConverter(from, to)
	case source == schema.Float && target == schema.Double:
		return func(dst, value []byte) ([]byte, bool) {
			return binary.LittleEndian.AppendUint64(dst, math.Float64bits(column.Real(value))), true
		}
	case source == schema.Decimal && target == schema.Decimal && from.Type.Scale <= to.Type.Scale:
		if sameStorage && from.Type.Scale == to.Type.Scale && from.Type.Precision <= to.Type.Precision {
			return nil
		}
		return decimalConverter(from, to)
	case source == schema.Time && target == schema.Time, isTimestamp(source) && isTimestamp(target):
		// INT96 is always converted, which gives each instant one spelling.
		if sameStorage && from.Type.Precision == to.Type.Precision && from.Physical != column.Int96 {
			return nil
		}
		return func(dst, value []byte) ([]byte, bool) {
			seconds, nanos := from.Instant(value)
			return to.AppendInstant(dst, seconds, nanos)
		}
	case isBytes(source) && isBytes(target):
		if sameStorage {
			return nil
		}
		return func(dst, value []byte) ([]byte, bool) {
			return append(dst, value...), to.Width == 0 || len(value) == to.Width
		}
	case source == target && source != schema.Decimal && sameStorage:
		return nil
	default:
		return func(dst, _ []byte) ([]byte, bool) { return dst, false }
	}
}

func isTimestamp(k schema.Kind) bool { return k == schema.Timestamp || k == schema.TimestampTZ }

func isBytes(k schema.Kind) bool {
	return k == schema.String || k == schema.Binary || k == schema.Fixed || k == schema.UUID || k.IsGeospatial()
}

func integerConverter(from, to *column.Leaf) converter {
	return func(dst, value []byte) ([]byte, bool) {
		n := column.Int(value)
		if from.Unsigned && n < 0 {
			if from.Physical == column.Int64 {
				return dst, false
			}
			n += 1 << 32
		}
		return to.AppendInt(dst, n)
	}
}

func decimalConverter(from, to *column.Leaf) converter {
	factor, bound := schema.PowerOfTen(to.Type.Scale-from.Type.Scale), schema.PowerOfTen(to.Type.Precision)
	var unscaled, scaled big.Int
	return func(dst, value []byte) ([]byte, bool) {
		if scaled.Mul(from.Unscaled(&unscaled, value), factor).CmpAbs(bound) >= 0 {
			return dst, false
		}
		return to.AppendUnscaled(dst, &scaled)
	}
}
