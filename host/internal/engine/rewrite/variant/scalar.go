package variant

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

const (
	maxDecimal4Digits = 9
	maxDecimal8Digits = 18
	microsPerSecond   = 1_000_000
	nanosPerMicro     = 1000
)

var (
	errOutOfRange = errors.New("a typed value is outside the range of its column's type")
	// A rewrite would make the misreading permanent. Such a column gets no values from maintd either.
	errMillis = fault.Unsupportedf("it has a timestamp in milliseconds, which Paimon's reader takes for microseconds; " +
		"declare TIMESTAMP(6) in variant.shreddingSchema, and write these rows again")
)

// scalar converts between the values of a typed column and encoded primitives.
type scalar struct {
	leaf    *column.Leaf
	dialect Dialect
	// primitive is the type of the values, as far as the column decides it.
	primitive int
}

var primitives = map[schema.Kind]int{
	schema.Boolean: typeTrue, schema.Int8: typeInt8, schema.Int16: typeInt16, schema.Int32: typeInt32,
	schema.Int64: typeInt64, schema.Float: typeFloat, schema.Double: typeDouble, schema.Decimal: typeDecimal16,
	schema.Date: typeDate, schema.Time: typeTime, schema.Timestamp: typeTimestamp, schema.TimestampTZ: typeTimestampTZ,
	schema.String: typeString, schema.Binary: typeBinary, schema.UUID: typeUUID,
}

// newScalar refuses the columns that the dialect's reader refuses.
func newScalar(leaf *column.Leaf, dialect Dialect) (*scalar, error) {
	primitive, known := primitives[leaf.Annotated]
	digits := leaf.Type.Precision
	switch leaf.Annotated {
	case schema.Decimal:
		known = leaf.Type.Scale <= column.MaxDecimalPrecision && digits >= 1 && digits <= column.MaxDecimalPrecision &&
			(dialect == Iceberg || leaf.Physical != column.ByteArray)
		switch leaf.Physical {
		case column.Int32:
			primitive = typeDecimal4
		case column.Int64:
			primitive = typeDecimal8
		default:
		}
	case schema.Time:
		known = dialect == Iceberg && digits == 6 && leaf.Physical == column.Int64
	case schema.UUID:
		known = dialect == Iceberg
	case schema.Timestamp, schema.TimestampTZ:
		if dialect == Paimon {
			known = leaf.Physical == column.Int96 || leaf.Physical == column.Int64 && digits <= 6
			break
		}
		known = leaf.Physical == column.Int64 && digits >= 6
		if digits == 9 {
			primitive += typeTimestampNanos - typeTimestamp
		}
	default:
	}
	if !known {
		return nil, fault.Unsupportedf("%s has a type that Java does not read in a variant", leaf.Name())
	}
	return &scalar{leaf: leaf, dialect: dialect, primitive: primitive}, nil
}

// shredding returns the type of a column that holds the same values when maintd writes it.
func (s *scalar) shredding() schema.Type {
	t := schema.Type{Kind: s.leaf.Annotated, Precision: s.leaf.Type.Precision, Scale: s.leaf.Type.Scale}
	if s.dialect == Iceberg && s.primitive == typeDecimal8 {
		t.Precision = max(t.Precision, maxDecimal4Digits+1)
	} else if s.dialect == Iceberg && s.primitive == typeDecimal16 {
		t.Precision = max(t.Precision, maxDecimal8Digits+1)
	}
	return t
}

// isMicrosOnly reports whether timestamps are shown in microseconds, whatever their column's unit.
func (s *scalar) isMicrosOnly() bool {
	return s.dialect == Paimon && (s.primitive == typeTimestamp || s.primitive == typeTimestampTZ)
}

// encode appends the primitive that the reader shows for a stored value.
func (s *scalar) encode(dst, stored []byte) ([]byte, error) {
	header := primitiveHeader(s.primitive)
	switch s.primitive {
	case typeTrue:
		if stored[0] == 0 {
			header = primitiveHeader(typeFalse)
		}
		return append(dst, header), nil
	case typeInt8, typeInt16, typeInt32, typeInt64:
		return s.encodeInteger(dst, column.Int(stored))
	case typeDecimal4, typeDecimal8, typeDecimal16:
		return s.encodeDecimal(dst, stored)
	case typeString, typeBinary:
		if s.primitive == typeString && len(stored) <= maxShortString {
			return append(append(dst, byte(len(stored)<<2|basicShortString)), stored...), nil
		}
		return append(le.AppendUint32(append(dst, header), uint32(len(stored))), stored...), nil
	}
	if s.isMicrosOnly() {
		if s.leaf.Type.Precision < 6 && column.Int(stored) != 0 {
			return dst, fmt.Errorf("%s: %w", s.leaf.Name(), errMillis)
		}
		seconds, nanos := s.leaf.Instant(stored)
		return le.AppendUint64(append(dst, header), uint64(seconds*microsPerSecond+nanos/nanosPerMicro)), nil
	}
	return append(append(dst, header), stored...), nil
}

func (s *scalar) encodeInteger(dst []byte, n int64) ([]byte, error) {
	narrowest := typeInt8
	for spare := 56; n<<spare>>spare != n; spare = 64 - 8*payloadBytes[narrowest] {
		narrowest++
	}
	primitive := s.primitive
	if narrowest > primitive {
		return dst, fmt.Errorf("%s: %w", s.leaf.Name(), errOutOfRange)
	}
	if s.dialect == Paimon {
		primitive = narrowest
	}
	dst = append(dst, primitiveHeader(primitive))
	return le.AppendUint64(dst, uint64(n))[:len(dst)+payloadBytes[primitive]], nil
}

func (s *scalar) encodeDecimal(dst, stored []byte) ([]byte, error) {
	var unscaled [16]byte
	if s.primitive != typeDecimal16 {
		unscaled = signExtended(stored)
	} else {
		// A column of bytes is big-endian, and may be padded.
		for len(stored) > len(unscaled) && int8(stored[0]) == int8(stored[1])>>7 {
			stored = stored[1:]
		}
		if len(stored) == 0 || len(stored) > len(unscaled) {
			return dst, fmt.Errorf("%s: %w", s.leaf.Name(), errOutOfRange)
		}
		reversed := append(unscaled[:0], stored...)
		slices.Reverse(reversed)
		unscaled = signExtended(reversed)
	}
	primitive, scale := s.primitive, s.leaf.Type.Scale
	if s.dialect == Paimon {
		switch {
		case scale <= maxDecimal4Digits && fitsDigits(unscaled, maxDecimal4Digits):
			primitive = typeDecimal4
		case scale <= maxDecimal8Digits && fitsDigits(unscaled, maxDecimal8Digits):
			primitive = typeDecimal8
		default:
			primitive = typeDecimal16
		}
	}
	dst = append(dst, primitiveHeader(primitive), byte(scale))
	return append(dst, unscaled[:payloadBytes[primitive]-1]...), nil
}

// signExtended widens a little-endian number.
func signExtended(number []byte) (wide [16]byte) {
	sign := byte(int8(number[len(number)-1]) >> 7)
	for i := copy(wide[:], number); i < len(wide); i++ {
		wide[i] = sign
	}
	return wide
}

func fitsDigits(unscaled [16]byte, digits int) bool {
	n := decimal128.New(int64(le.Uint64(unscaled[8:])), le.Uint64(unscaled[:8]))
	return n.Abs().Sign() >= 0 && n.FitsInPrecision(int32(digits))
}

// store returns a value as its column would store it, if the reader would show it unchanged.
// The result may be in room, or a part of the value.
func (s *scalar) store(room *[2][32]byte, value []byte) ([]byte, bool) {
	if whole, err := firstValue(value); err != nil || len(whole) != len(value) {
		return nil, false
	}
	if basicType(value) == basicShortString {
		return value[1:], s.primitive == typeString && utf8.Valid(value[1:])
	}
	if basicType(value) != basicPrimitive {
		return nil, false
	}
	primitive, payload := int(value[0]>>2), value[1:]
	if primitive == typeString || primitive == typeBinary {
		content := payload[lengthBytes:]
		return content, primitive == s.primitive && (primitive == typeBinary || utf8.Valid(content))
	}
	stored, fits := s.storeFixed(room[0][:0], primitive, payload)
	if !fits {
		return nil, false
	}
	shown, err := s.encode(room[1][:0], stored)
	return stored, err == nil && bytes.Equal(shown, value)
}

// storeFixed converts the payload of a primitive of the column's family. That may lose something.
func (s *scalar) storeFixed(dst []byte, primitive int, payload []byte) ([]byte, bool) {
	within := func(first, last int) bool {
		return min(primitive, s.primitive) >= first && max(primitive, s.primitive) <= last
	}
	switch {
	case within(typeTrue, typeFalse):
		return append(dst, byte(typeFalse-primitive)), true
	case within(typeInt8, typeInt64):
		wide := signExtended(payload)
		return append(dst, wide[:s.leaf.Width]...), true
	case within(typeDecimal4, typeDecimal16):
		wide := signExtended(payload[1:])
		dst = append(dst, wide[:s.leaf.Width]...)
		if s.primitive == typeDecimal16 {
			slices.Reverse(dst)
		}
		return dst, fitsDigits(wide, s.leaf.Type.Precision)
	case primitive != s.primitive:
		return nil, false
	case s.isMicrosOnly():
		micros := column.Int(payload)
		seconds, rest := micros/microsPerSecond, micros%microsPerSecond
		if rest < 0 {
			seconds, rest = seconds-1, rest+microsPerSecond
		}
		return s.leaf.AppendInstant(dst, seconds, rest*nanosPerMicro)
	default:
		return payload, true
	}
}
