package meta

import (
	"encoding/binary"
	"math"
	"math/big"
	"time"

	"maintd/host/internal/base/schema"
)

const nanosPerMicro = 1000

// FromInt turns a stored int or long into a value of type t, or nil if the
// type is not stored as one.
func FromInt(t schema.Type, n int64) schema.Value {
	switch t.Kind {
	case schema.Int32, schema.Int64, schema.Date:
		return n
	case schema.Time:
		return n * nanosPerMicro
	case schema.Timestamp, schema.TimestampTZ:
		if t.Precision > 6 {
			return time.Unix(0, n).UTC()
		}
		return time.UnixMicro(n).UTC()
	default:
		return nil
	}
}

// ToInt is the inverse of FromInt.
func ToInt(t schema.Type, value schema.Value) (int64, bool) {
	switch v := value.(type) {
	case int64:
		if t.Kind == schema.Time {
			return v / nanosPerMicro, true
		}
		return v, true
	case time.Time:
		if t.Precision > 6 {
			return v.UnixNano(), true
		}
		return v.UnixMicro(), true
	default:
		return 0, false
	}
}

// EncodeValue is the specification's single-value serialisation.
func EncodeValue(t schema.Type, value schema.Value) []byte {
	if n, ok := ToInt(t, value); ok {
		encoded := binary.LittleEndian.AppendUint64(nil, uint64(n))
		if t.Kind == schema.Int32 || t.Kind == schema.Date {
			return encoded[:4]
		}
		return encoded
	}
	switch v := value.(type) {
	case bool:
		if v {
			return []byte{1}
		}
		return []byte{0}
	case float64:
		if t.Kind == schema.Float {
			return binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(v)))
		}
		return binary.LittleEndian.AppendUint64(nil, math.Float64bits(v))
	case string:
		return []byte(v)
	case *big.Int:
		magnitude := v
		if v.Sign() < 0 {
			magnitude = new(big.Int).Not(v)
		}
		return TwosComplement(v, magnitude.BitLen()/8+1)
	default:
		encoded, _ := value.([]byte)
		return encoded
	}
}

// TwosComplement writes the low size bytes of v, most significant first.
func TwosComplement(v *big.Int, size int) []byte {
	modulus := new(big.Int).Lsh(big.NewInt(1), uint(8*size))
	return new(big.Int).Mod(v, modulus).FillBytes(make([]byte, size))
}

// DecodeValue reads a value of type t, or of a type that was widened to t. It
// returns nil if the bytes are neither.
func DecodeValue(t schema.Type, data []byte) schema.Value {
	switch t.Kind {
	case schema.String:
		return string(data)
	case schema.Binary, schema.Fixed, schema.UUID:
		return append([]byte{}, data...)
	case schema.Boolean:
		if len(data) != 1 {
			return nil
		}
		return data[0] != 0
	case schema.Decimal:
		if len(data) == 0 {
			return nil
		}
		v := new(big.Int).SetBytes(data)
		if data[0] >= 0x80 {
			v.Sub(v, new(big.Int).Lsh(big.NewInt(1), uint(8*len(data))))
		}
		return v
	default:
		return decodeNumber(t, data)
	}
}

func decodeNumber(t schema.Type, data []byte) schema.Value {
	switch {
	case len(data) == 4 && t.Kind.IsFloating():
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(data)))
	case len(data) == 8 && t.Kind.IsFloating():
		return math.Float64frombits(binary.LittleEndian.Uint64(data))
	case len(data) == 4 && (t.Kind.IsInteger() || t.Kind == schema.Date):
		return int64(int32(binary.LittleEndian.Uint32(data)))
	case len(data) == 8:
		return FromInt(t, int64(binary.LittleEndian.Uint64(data)))
	default:
		return nil
	}
}
