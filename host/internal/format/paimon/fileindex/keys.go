package fileindex

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"math/big"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// Java gives every NaN these bits.
const (
	floatNaN  = 0x7fc00000
	doubleNaN = 0x7ff8000000000000
)

// keyFormat says how indexes hold the values of one type. A key is the bytes of a
// text or a binary value, or else a big-endian number.
type keyFormat struct {
	width   int // 0 for text and binary
	isFloat bool
}

func keyFormatOf(t schema.Type) keyFormat {
	switch t.Kind {
	case schema.String, schema.Binary:
		return keyFormat{}
	case schema.Boolean, schema.Int8:
		return keyFormat{width: 1}
	case schema.Int16:
		return keyFormat{width: 2}
	case schema.Int32, schema.Date, schema.Time, schema.Float:
		return keyFormat{width: 4, isFloat: t.Kind == schema.Float}
	default:
		return keyFormat{width: 8, isFloat: t.Kind == schema.Double}
	}
}

// isCounted reports whether every index takes a type, as a whole number of its units.
func isCounted(t schema.Type) bool {
	return t.Kind.IsInteger() || t.Kind == schema.Date || t.Kind == schema.Time || isTimestamp(t)
}

func isTimestamp(t schema.Type) bool {
	return t.Kind == schema.Timestamp || t.Kind == schema.TimestampTZ
}

func isFloat(t schema.Type) bool { return t.Kind == schema.Float || t.Kind == schema.Double }

// hasNanos reports whether different values of a type can have one key.
func hasNanos(t schema.Type) bool { return isTimestamp(t) && t.Precision > 6 }

// errLosesNanos is for the kinds that answer <> and ranges. A bloom filter only finds more with a shared key.
var errLosesNanos = errors.New("it would hold only microseconds, so that readers before Paimon 2.1 would miss rows")

var errBeyond64Bits = errors.New("a value is beyond the index's 64 bits")

// keyOf returns the key of a stored value, in room if it is a number.
func (f keyFormat) keyOf(leaf *column.Leaf, stored []byte, room *[8]byte) ([]byte, error) {
	if f.width == 0 {
		return stored, nil
	}
	n, fits := numberOf(leaf, stored)
	if !fits {
		return nil, errBeyond64Bits
	}
	binary.BigEndian.PutUint64(room[:], uint64(n))
	return room[8-f.width:], nil
}

// numberOf counts times in milliseconds. It counts timestamps in milliseconds up to
// precision 3, as they are stored, and in microseconds above.
func numberOf(leaf *column.Leaf, stored []byte) (n int64, fits bool) {
	switch {
	case leaf.Physical == column.Boolean:
		return int64(stored[0]), true
	case leaf.Physical == column.Float && math.IsNaN(column.Real(stored)):
		return floatNaN, true
	case leaf.Physical == column.Double && math.IsNaN(column.Real(stored)):
		return doubleNaN, true
	case leaf.Physical == column.FixedBytes:
		unscaled := leaf.Unscaled(new(big.Int), stored)
		return unscaled.Int64(), unscaled.IsInt64()
	case leaf.Type.Kind == schema.Time:
		seconds, nanos := leaf.Instant(stored)
		return seconds*1e3 + nanos/1e6, true
	case hasNanos(leaf.Type):
		const maxSeconds = math.MaxInt64 / 1_000_000
		seconds, nanos := leaf.Instant(stored)
		return seconds*1e6 + nanos/1e3, -maxSeconds < seconds && seconds < maxSeconds
	default:
		return column.Int(stored), true
	}
}

// signed reads the key of a number. That of a float gives its bits.
func signed(key []byte) int64 {
	switch len(key) {
	case 1:
		return int64(int8(key[0]))
	case 2:
		return int64(int16(binary.BigEndian.Uint16(key)))
	case 4:
		return int64(int32(binary.BigEndian.Uint32(key)))
	default:
		return int64(binary.BigEndian.Uint64(key))
	}
}

// compare orders keys as Java does: -0.0 is below 0.0, and NaN is above all.
func (f keyFormat) compare(a, b []byte) int {
	if f.width == 0 {
		return bytes.Compare(a, b)
	}
	x, y := signed(a), signed(b)
	if f.isFloat && x < 0 && y < 0 {
		return cmp.Compare(y, x) // After its sign, a float's bits are a magnitude.
	}
	return cmp.Compare(x, y)
}

// size returns how many bytes write takes.
func (f keyFormat) size(key []byte) int {
	if f.width == 0 {
		return intBytes + len(key)
	}
	return f.width
}

func (f keyFormat) write(to *buffer, key []byte) {
	if f.width == 0 {
		to.putInts(len(key))
	}
	to.put(key)
}
