package binaryrow

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"time"

	"maintd/host/internal/base/schema"
)

// Encode serialises one value for each type, to the same bytes as Java. A null
// may be of any type.
func Encode(types []schema.Type, values []schema.Value) ([]byte, error) {
	if len(types) != len(values) {
		return nil, fmt.Errorf("a binary row of %d fields cannot hold %d values", len(types), len(values))
	}
	slots := countBytes + headerBytes(len(types))
	row := make(builder, slots+len(types)*slotBytes)
	binary.BigEndian.PutUint32(row, uint32(len(types)))
	for i, t := range types {
		if values[i] == nil {
			index, mask := nullBit(i)
			row[countBytes+index] |= mask
		}
		word, ok := row.add(t, values[i])
		if !ok {
			return nil, fmt.Errorf("%v is not a value of type %s", values[i], t)
		}
		binary.LittleEndian.PutUint64(row[slots+i*slotBytes:], word)
	}
	return row, nil
}

type builder []byte

// add appends whatever part of the value fits no slot, and returns the slot.
func (b *builder) add(t schema.Type, value schema.Value) (slot uint64, ok bool) {
	switch v := value.(type) {
	case nil:
		if room := reserved(t); room > 0 {
			slot = b.append(nil, room)
		}
		return slot, true
	case bool:
		if v {
			slot = 1
		}
		return slot, t.Kind == schema.Boolean
	case int64:
		return integerSlot(t.Kind, v)
	case float64:
		if t.Kind == schema.Float {
			return uint64(math.Float32bits(float32(v))), true
		}
		return math.Float64bits(v), t.Kind == schema.Double
	case *big.Int:
		if reserved(t) == 0 {
			return uint64(v.Int64()), t.Kind == schema.Decimal && v.IsInt64()
		}
		digits := twosComplement(v)
		return b.append(digits, wideDecimalBytes) | uint64(len(digits)), t.Kind == schema.Decimal && len(digits) <= wideDecimalBytes
	case time.Time:
		slot = uint64(v.UnixMilli())
		if reserved(t) > 0 {
			slot = b.append(binary.LittleEndian.AppendUint64(nil, slot), slotBytes) | uint64(v.Nanosecond()%nanosPerMilli)
		}
		return slot, t.Kind == schema.Timestamp || t.Kind == schema.TimestampTZ
	case string:
		return b.variable([]byte(v)), t.Kind == schema.String
	case []byte:
		return b.variable(v), t.Kind == schema.Binary || t.Kind == schema.Fixed
	default:
		return 0, false
	}
}

func integerSlot(kind schema.Kind, v int64) (slot uint64, ok bool) {
	switch kind {
	case schema.Int8:
		return uint64(uint8(v)), v == int64(int8(v))
	case schema.Int16:
		return uint64(uint16(v)), v == int64(int16(v))
	case schema.Int32, schema.Date:
		return uint64(uint32(v)), v == int64(int32(v))
	case schema.Time:
		return uint64(uint32(v / nanosPerMilli)), true
	default:
		return uint64(v), kind == schema.Int64
	}
}

func (b *builder) variable(value []byte) uint64 {
	if len(value) < slotBytes {
		var slot [slotBytes]byte
		copy(slot[:], value)
		slot[slotBytes-1] = inlineMark | byte(len(value))
		return binary.LittleEndian.Uint64(slot[:])
	}
	return b.append(value, (len(value)+slotBytes-1)/slotBytes*slotBytes) | uint64(len(value))
}

// append pads the value to room bytes, and returns its offset as a slot has it.
func (b *builder) append(value []byte, room int) uint64 {
	start := len(*b)
	*b = append(*b, make([]byte, room)...)
	copy((*b)[start:], value)
	return uint64(start-countBytes) << 32
}

// twosComplement is the shortest big-endian form, as in Java's BigInteger.
func twosComplement(v *big.Int) []byte {
	if v.Sign() >= 0 {
		return v.FillBytes(make([]byte, v.BitLen()/8+1))
	}
	digits := twosComplement(new(big.Int).Not(v))
	for i := range digits {
		digits[i] = ^digits[i]
	}
	return digits
}
