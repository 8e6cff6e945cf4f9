package project

import (
	"math"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// paimonReading follows Paimon's reader. That goes by the type in the file's schema, here
// that of written, and by how values are stored. It looks at few annotations.
func paimonReading(stored, written *column.Leaf, hasDictionary func(*column.Leaf) bool) (reading, error) {
	isInt := stored.Physical == column.Int32 || stored.Physical == column.Int64
	switch target := written.Type.Kind; {
	case isInt && (target == schema.Int8 || target == schema.Int16):
		return paimonSmallInts(stored, written), nil
	case isInt && target == schema.Int32:
		// A long must fit, or the reader fails.
		r := takenFor(stored, schema.Type{Kind: schema.Int32})
		if stored.Physical == column.Int64 {
			r.cut, r.as = integerConverter(r.as, written), written
		}
		return r, nil
	case target == schema.Date || target == schema.Time:
		if stored.Physical != column.Int32 { // the reader would take each value for two
			return refused(written), nil
		}
		return takenFor(stored, written.Type), nil
	case isTimestamp(target) && (stored.Physical == column.Int64 || stored.Physical == column.Int96):
		return paimonTimestamps(stored, written, hasDictionary)
	case target == schema.Float && stored.Physical == column.Double:
		return reading{as: written, cut: func(dst, value []byte) ([]byte, bool) {
			return le.AppendUint32(dst, math.Float32bits(float32(column.Real(value)))), true
		}}, nil
	case target == schema.Decimal && isInt && stored.Type.Kind != schema.Decimal:
		r := takenFor(stored, schema.Type{Kind: schema.Decimal, Precision: column.MaxDecimalPrecision, Scale: written.Type.Scale})
		r.cut, r.as = decimalConverter(r.as, written), written
		return r, nil
	case target == schema.Decimal: // the reader would show the digits with the point elsewhere
		return reading{as: stored}, refuseOtherScale(stored, written.Type.Scale)
	case target == schema.String && stored.Physical == column.FixedBytes: // the reader would look for lengths
		return refused(written), nil
	case isBytes(target) && stored.Physical >= column.ByteArray && !isBytes(stored.Type.Kind):
		r := takenFor(stored, schema.Type{Kind: schema.Binary})
		r.reorders = true
		return r, nil
	default:
		return reading{as: stored}, nil
	}
}

// paimonSmallInts keeps the low bits of a value that is too wide, as a cast in Java does.
func paimonSmallInts(stored, written *column.Leaf) reading {
	if kind := stored.Type.Kind; kind.IsInteger() && kind <= written.Type.Kind {
		return reading{as: stored}
	}
	return reading{as: written, reorders: true, cut: func(dst, value []byte) ([]byte, bool) {
		n := column.Int(value)
		low := int32(int16(n))
		if written.Type.Kind == schema.Int8 {
			low = int32(int8(n))
		}
		return le.AppendUint32(dst, uint32(low)), n == int64(int32(n))
	}}
}

func paimonTimestamps(stored, written *column.Leaf, hasDictionary func(*column.Leaf) bool) (reading, error) {
	r, unit := reading{as: stored}, written.Type.Precision
	if !isTimestamp(stored.Type.Kind) { // as Paimon 0.5 wrote them
		assumed := schema.Type{Kind: schema.Timestamp, Precision: millis}
		if unit == micros {
			assumed.Precision = micros
		}
		r = takenFor(stored, assumed)
	}
	if r.as.Type.Precision == unit || unit == nanos {
		return r, nil
	}
	if stored.Physical == column.Int64 && hasDictionary(stored) {
		return r, otherUnitInDictionary(stored)
	}
	r.cut, r.as = cutInstants(r.as, written), written
	return r, nil
}
