package thrift

import (
	"encoding/binary"
	"math"
	"slices"
)

// Record is a struct being written. Its methods add a field and return it.
type Record struct {
	data []byte
	last int16
}

// New returns a record with no fields.
func New() *Record { return &Record{} }

// Len returns the encoded length.
func (r *Record) Len() int { return len(r.data) + 1 }

// Encode returns the finished record.
func (r *Record) Encode() []byte { return append(slices.Clip(r.data), 0) }

func (r *Record) header(id int16, kind byte) {
	if step := id - r.last; step > 0 && step < 16 {
		r.data = append(r.data, byte(step)<<4|kind)
	} else {
		r.data = binary.AppendVarint(append(r.data, kind), int64(id))
	}
	r.last = id
}

func boolKind(value bool) byte {
	if value {
		return typeTrue
	}
	return typeFalse
}

// Bool adds a boolean.
func (r *Record) Bool(id int16, value bool) *Record {
	r.header(id, boolKind(value))
	return r
}

// I8 adds a byte.
func (r *Record) I8(id int16, value int) *Record {
	r.header(id, typeByte)
	r.data = append(r.data, byte(value))
	return r
}

// I32 adds a 32-bit integer or an enum.
func (r *Record) I32(id int16, value int) *Record {
	r.header(id, typeI32)
	r.data = appendI32(r.data, value)
	return r
}

// I64 adds a 64-bit integer.
func (r *Record) I64(id int16, value int64) *Record {
	r.header(id, typeI64)
	r.data = binary.AppendVarint(r.data, value)
	return r
}

// Double adds a floating-point number.
func (r *Record) Double(id int16, value float64) *Record {
	r.header(id, typeDouble)
	r.data = binary.LittleEndian.AppendUint64(r.data, math.Float64bits(value))
	return r
}

// Binary adds bytes or a string.
func (r *Record) Binary(id int16, value []byte) *Record {
	r.header(id, typeBinary)
	r.data = appendBinary(r.data, value)
	return r
}

// Struct adds a nested record.
func (r *Record) Struct(id int16, value *Record) *Record {
	r.header(id, typeStruct)
	r.data = appendRecord(r.data, value)
	return r
}

// Bools adds a list of booleans.
func (r *Record) Bools(id int16, values []bool) *Record {
	return list(r, id, typeTrue, values, func(data []byte, v bool) []byte { return append(data, boolKind(v)) })
}

// I32s adds a list of 32-bit integers or enums.
func (r *Record) I32s(id int16, values []int) *Record { return list(r, id, typeI32, values, appendI32) }

// I64s adds a list of 64-bit integers.
func (r *Record) I64s(id int16, values []int64) *Record {
	return list(r, id, typeI64, values, binary.AppendVarint)
}

// Binaries adds a list of byte strings.
func (r *Record) Binaries(id int16, values [][]byte) *Record {
	return list(r, id, typeBinary, values, appendBinary)
}

// Structs adds a list of records.
func (r *Record) Structs(id int16, values []*Record) *Record {
	return list(r, id, typeStruct, values, appendRecord)
}

func list[T any](r *Record, id int16, kind byte, values []T, appendOne func([]byte, T) []byte) *Record {
	r.header(id, typeList)
	if len(values) < 15 {
		r.data = append(r.data, byte(len(values))<<4|kind)
	} else {
		r.data = binary.AppendUvarint(append(r.data, 15<<4|kind), uint64(len(values)))
	}
	for _, value := range values {
		r.data = appendOne(r.data, value)
	}
	return r
}

func appendI32(data []byte, value int) []byte { return binary.AppendVarint(data, int64(int32(value))) }

func appendBinary(data, value []byte) []byte {
	return append(binary.AppendUvarint(data, uint64(len(value))), value...)
}

func appendRecord(data []byte, value *Record) []byte { return append(append(data, value.data...), 0) }
