package binaryrow

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"time"

	"maintd/host/internal/base/schema"
)

var errOutOfBounds = errors.New("a value lies outside its binary row")

// Row is a serialised row whose header and slots are known to be present.
type Row struct {
	fields int
	data   []byte
}

// Parse checks a row's frame. The row shares the given bytes.
func Parse(serialised []byte) (Row, error) {
	if len(serialised) < countBytes {
		return Row{}, fmt.Errorf("a binary row of %d bytes has no field count", len(serialised))
	}
	fields, data := int(binary.BigEndian.Uint32(serialised)), serialised[countBytes:]
	// Some writers leave the header off a row of no fields.
	if fields != 0 && headerBytes(fields)+fields*slotBytes > len(data) {
		return Row{}, fmt.Errorf("a binary row of %d bytes cannot hold %d fields", len(serialised), fields)
	}
	return Row{fields, data}, nil
}

// Decode reads every field of a row.
func Decode(serialised []byte, types []schema.Type) ([]schema.Value, error) {
	row, err := Parse(serialised)
	if err != nil {
		return nil, err
	}
	if row.fields != len(types) {
		return nil, fmt.Errorf("a binary row has %d fields where %d are expected", row.fields, len(types))
	}
	values := make([]schema.Value, len(types))
	for i, t := range types {
		if values[i], err = row.Value(i, t); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// Len is the number of fields.
func (r Row) Len() int { return r.fields }

// Value reads field i, which must be below Len. The value shares no memory
// with the row.
func (r Row) Value(i int, t schema.Type) (schema.Value, error) {
	if index, mask := nullBit(i); r.data[index]&mask != 0 {
		return nil, nil
	}
	slot := r.data[headerBytes(r.fields)+i*slotBytes:][:slotBytes]
	word := binary.LittleEndian.Uint64(slot)
	switch t.Kind {
	case schema.Boolean:
		return slot[0] != 0, nil
	case schema.Int8:
		return int64(int8(word)), nil
	case schema.Int16:
		return int64(int16(word)), nil
	case schema.Int32, schema.Date:
		return int64(int32(word)), nil
	case schema.Time:
		return int64(int32(word)) * nanosPerMilli, nil
	case schema.Int64:
		return int64(word), nil
	case schema.Float:
		return float64(math.Float32frombits(uint32(word))), nil
	case schema.Double:
		return math.Float64frombits(word), nil
	case schema.Decimal:
		return r.decimal(word, t)
	case schema.Timestamp, schema.TimestampTZ:
		return r.timestamp(word, t)
	case schema.String:
		value, err := r.variable(slot)
		return string(value), err
	case schema.Binary, schema.Fixed:
		value, err := r.variable(slot)
		return bytes.Clone(value), err
	default:
		return nil, fmt.Errorf("values of type %s cannot be read from a binary row", t)
	}
}

func (r Row) variable(slot []byte) ([]byte, error) {
	if mark := slot[slotBytes-1]; mark&inlineMark != 0 {
		if length := int(mark &^ inlineMark); length < slotBytes {
			return slot[:length], nil
		}
		return nil, errOutOfBounds
	}
	word := binary.LittleEndian.Uint64(slot)
	return r.section(word>>32, word&math.MaxUint32)
}

func (r Row) section(offset, length uint64) ([]byte, error) {
	if offset+length > uint64(len(r.data)) {
		return nil, errOutOfBounds
	}
	return r.data[offset : offset+length], nil
}

func (r Row) decimal(word uint64, t schema.Type) (schema.Value, error) {
	if reserved(t) == 0 {
		return big.NewInt(int64(word)), nil
	}
	digits, err := r.section(word>>32, word&math.MaxUint32)
	if err != nil || len(digits) == 0 || len(digits) > wideDecimalBytes {
		return nil, errOutOfBounds
	}
	value := new(big.Int).SetBytes(digits)
	if digits[0]&0x80 != 0 {
		value.Sub(value, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
	}
	return value, nil
}

func (r Row) timestamp(word uint64, t schema.Type) (schema.Value, error) {
	if reserved(t) == 0 {
		return time.UnixMilli(int64(word)).UTC(), nil
	}
	millis, err := r.section(word>>32, slotBytes)
	if err != nil {
		return nil, err
	}
	nanos := uint32(word)
	if nanos >= nanosPerMilli {
		return nil, fmt.Errorf("a timestamp in a binary row has %d nanoseconds to its millisecond", nanos)
	}
	return time.UnixMilli(int64(binary.LittleEndian.Uint64(millis))).Add(time.Duration(nanos)).UTC(), nil
}
