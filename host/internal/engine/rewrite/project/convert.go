package project

import (
	"encoding/binary"
	"math"
	"math/big"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

var le = binary.LittleEndian

// converter appends a stored value in another storage, and reports whether that
// holds the value that readers show.
type converter func(dst, value []byte) ([]byte, bool)

func refuseValue(dst, _ []byte) ([]byte, bool) { return dst, false }

// then applies one converter after another. Either may be nil.
func (first converter) then(second converter) converter {
	if first == nil {
		return second
	}
	if second == nil {
		return first
	}
	var between []byte
	return func(dst, value []byte) (_ []byte, ok bool) {
		if between, ok = first(between[:0], value); !ok {
			return dst, false
		}
		return second(dst, between)
	}
}

// cutInstants drops what is finer than a leaf's unit, and so rounds down before 1970 too.
func cutInstants(from, to *column.Leaf) converter {
	tick := schema.PowerOfTen(nanos - to.Type.Precision).Int64()
	return func(dst, value []byte) ([]byte, bool) {
		seconds, fraction := from.Instant(value)
		return to.AppendInstant(dst, seconds, fraction-fraction%tick)
	}
}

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
			return le.AppendUint64(dst, math.Float64bits(column.Real(value))), true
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
			seconds, fraction := from.Instant(value)
			return to.AppendInstant(dst, seconds, fraction)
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
		return refuseValue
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
		if len(value) == 0 || scaled.Mul(from.Unscaled(&unscaled, value), factor).CmpAbs(bound) >= 0 {
			return dst, false
		}
		return to.AppendUnscaled(dst, &scaled)
	}
}
