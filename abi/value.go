package abi

import (
	"encoding/binary"
	"math"
	"math/big"
)

// Partition values and bounds have one encoding in every table format, and
// bytes.Compare orders two values of the same type.

const signBit = 1 << 63

// EncodeBool encodes a boolean as one byte.
func EncodeBool(v bool) []byte {
	if v {
		return []byte{1}
	}
	return []byte{0}
}

// EncodeInt encodes an integer of any width, a date in days since 1970, or a
// time of day in nanoseconds.
func EncodeInt(v int64) []byte {
	return binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(v)^signBit)
}

// DecodeInt reverses EncodeInt. It also gives the seconds of a timestamp.
func DecodeInt(b []byte) (v int64, ok bool) {
	if len(b) != 8 && len(b) != 12 {
		return 0, false
	}
	return int64(binary.BigEndian.Uint64(b) ^ signBit), true
}

// EncodeFloat encodes a float or double. Negative zero sorts before zero, and
// every NaN after infinity.
func EncodeFloat(v float64) []byte {
	bits := math.Float64bits(v)
	if math.IsNaN(v) {
		bits = 0x7ff8 << 48
	}
	if bits&signBit != 0 {
		bits = ^bits
	} else {
		bits ^= signBit
	}
	return binary.BigEndian.AppendUint64(make([]byte, 0, 8), bits)
}

// DecodeFloat reverses EncodeFloat.
func DecodeFloat(b []byte) (v float64, ok bool) {
	if len(b) != 8 {
		return 0, false
	}
	bits := binary.BigEndian.Uint64(b)
	if bits&signBit != 0 {
		return math.Float64frombits(bits ^ signBit), true
	}
	return math.Float64frombits(^bits), true
}

// EncodeDecimal encodes a decimal's unscaled value in 16 bytes. A value that
// does not fit, which takes more than 38 digits, gives nil: unknown.
func EncodeDecimal(unscaled *big.Int) []byte {
	shifted := new(big.Int).Lsh(big.NewInt(1), 127)
	shifted.Add(shifted, unscaled)
	if shifted.Sign() < 0 || shifted.BitLen() > 128 {
		return nil
	}
	return shifted.FillBytes(make([]byte, 16))
}

// EncodeTimestamp encodes a timestamp of any precision as seconds since 1970
// and nanoseconds. Nanoseconds outside 0 to 999,999,999 carry into the seconds.
func EncodeTimestamp(seconds, nanos int64) []byte {
	seconds += nanos / 1e9
	nanos %= 1e9
	if nanos < 0 {
		seconds, nanos = seconds-1, nanos+1e9
	}
	b := binary.BigEndian.AppendUint64(make([]byte, 0, 12), uint64(seconds)^signBit)
	return binary.BigEndian.AppendUint32(b, uint32(nanos))
}

// EncodeBytes encodes a string, binary value or UUID: a copy that is never nil.
func EncodeBytes[T ~string | ~[]byte](v T) []byte {
	return append(make([]byte, 0, len(v)), v...)
}

// EncodeKey joins encoded values into one that sorts field by field. A nil
// value is null and sorts first.
func EncodeKey(values ...[]byte) []byte {
	key := []byte{}
	for _, value := range values {
		if value == nil {
			key = append(key, 0)
			continue
		}
		key = append(key, 1)
		for _, b := range value {
			key = append(key, b)
			if b == 0 {
				key = append(key, 0xff)
			}
		}
		key = append(key, 0, 0)
	}
	return key
}
