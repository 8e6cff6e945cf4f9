package merge

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// A key is bytes that compare as the values in it do, and are equal only if those
// are. No value's bytes are the start of another's, so values can follow each other.

var be = binary.BigEndian

const signBit = 1 << 63

// appendStored adds a value of a leaf to a key.
func appendStored(key []byte, leaf *column.Leaf, value []byte) []byte {
	switch {
	case leaf.Physical == column.Int32:
		return be.AppendUint32(key, uint32(column.Int(value))^1<<31)
	case leaf.Physical == column.Int64:
		return appendInt(key, column.Int(value))
	case leaf.Physical == column.Float || leaf.Physical == column.Double:
		return appendFloat(key, column.Real(value))
	case leaf.Physical == column.Int96:
		seconds, nanos := leaf.Instant(value)
		return be.AppendUint32(appendInt(key, seconds), uint32(nanos))
	case leaf.Physical == column.ByteArray:
		return appendBytes(key, value)
	case leaf.Type.Kind == schema.Decimal:
		return append(append(key, value[0]^0x80), value[1:]...)
	default:
		return append(key, value...)
	}
}

// appendValue adds a value that is not null to a key.
func appendValue(key []byte, value schema.Value) ([]byte, error) {
	const decimalBytes = 17
	switch v := value.(type) {
	case bool:
		if v {
			return append(key, 1), nil
		}
		return append(key, 0), nil
	case int64:
		return appendInt(key, v), nil
	case float64:
		return appendFloat(key, v), nil
	case time.Time:
		return be.AppendUint32(appendInt(key, v.Unix()), uint32(v.Nanosecond())), nil
	case string:
		return appendBytes(key, []byte(v)), nil
	case []byte:
		return appendBytes(key, v), nil
	case *big.Int:
		if v.BitLen() < 8*decimalBytes {
			shifted := new(big.Int).Lsh(big.NewInt(1), 8*decimalBytes-1)
			return append(key, shifted.Add(shifted, v).FillBytes(make([]byte, decimalBytes))...), nil
		}
	}
	return nil, fmt.Errorf("a transform gave a %T, which has no order", value)
}

func appendInt(key []byte, n int64) []byte { return be.AppendUint64(key, uint64(n)^signBit) }

// appendFloat orders as Java does: -0 before +0, and one NaN after all else.
func appendFloat(key []byte, x float64) []byte {
	const javaNaN = 0x7ff8 << 48
	bits := math.Float64bits(x)
	if math.IsNaN(x) {
		bits = javaNaN
	}
	return be.AppendUint64(key, bits^(uint64(int64(bits)>>63)|signBit))
}

// appendBytes ends a value with 0 0, and spells a 0 inside it as 0 1.
func appendBytes(key, value []byte) []byte {
	for {
		zero := bytes.IndexByte(value, 0)
		if zero < 0 {
			return append(append(key, value...), 0, 0)
		}
		key, value = append(append(key, value[:zero]...), 0, 1), value[zero+1:]
	}
}

// internalLeaf describes a required column that only operators and spills see.
func internalLeaf(kind schema.Kind, physical column.Physical) *column.Leaf {
	return &column.Leaf{ID: column.NoID, Type: schema.Type{Kind: kind}, Physical: physical, Width: physical.Width(0)}
}

var (
	keyLeaf    = internalLeaf(schema.Binary, column.ByteArray)
	numberLeaf = internalLeaf(schema.Int64, column.Int64)
)
