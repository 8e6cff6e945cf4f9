// Package thrift reads and writes the compact protocol of Parquet's footers and
// page headers. Reading tells an absent field from a zero, and allocates nothing
// on the word of a length that the bytes do not back.
package thrift

import (
	"encoding/binary"
	"errors"
	"iter"
)

const (
	typeTrue = 1 + iota
	typeFalse
	typeByte
	typeI16
	typeI32
	typeI64
	typeDouble
	typeBinary
	typeList
	typeSet
	typeMap
	typeStruct
)

const (
	maxDepth  = 32
	maxFields = 256
)

// Errors of Parse.
var (
	ErrShort     = errors.New("a Thrift record ends early")
	ErrMalformed = errors.New("a Thrift record is malformed")
)

// Struct is a well-formed record. A getter gives the zero value for a field that
// is absent or of another type.
type Struct []field

type field struct {
	id   int16
	kind byte
	raw  []byte
}

// Parse checks the record at the start of data, and returns it with its length.
func Parse(data []byte) (Struct, int, error) {
	s := scanner{rest: data}
	record := s.fields()
	return record, len(data) - len(s.rest), s.err
}

// fields passes over a struct, and returns it in no more memory than it needs.
func (s *scanner) fields() Struct {
	var room [16]field
	found := s.record(0, room[:0])
	return append(make(Struct, 0, len(found)), found...)
}

func (s Struct) find(id int16) field {
	for _, f := range s {
		if f.id == id {
			return f
		}
	}
	return field{}
}

// Has reports whether a field is present.
func (s Struct) Has(id int16) bool { return s.find(id).kind != 0 }

// Member returns the id of the field that a union holds, or 0.
func (s Struct) Member() int16 {
	if len(s) == 0 {
		return 0
	}
	return s[0].id
}

// Bool returns a boolean field.
func (s Struct) Bool(id int16) bool { return s.find(id).kind == typeTrue }

// Int returns an integer field of any width.
func (s Struct) Int(id int16) int64 {
	switch f := s.find(id); f.kind {
	case typeByte:
		return int64(int8(f.raw[0]))
	case typeI16, typeI32, typeI64:
		n, _ := binary.Varint(f.raw)
		return n
	default:
		return 0
	}
}

// Bytes returns a binary or string field, without copying it.
func (s Struct) Bytes(id int16) []byte {
	f := s.find(id)
	if f.kind != typeBinary {
		return nil
	}
	_, n := binary.Uvarint(f.raw)
	return f.raw[n:]
}

// Struct returns a nested record.
func (s Struct) Struct(id int16) Struct {
	f := s.find(id)
	if f.kind != typeStruct {
		return nil
	}
	nested, _, _ := Parse(f.raw) // checked with its parent
	return nested
}

// Structs iterates over a list of records.
func (s Struct) Structs(id int16) iter.Seq[Struct] {
	return func(yield func(Struct) bool) {
		for list, n := s.list(id, typeStruct, typeStruct); n > 0; n-- {
			if !yield(list.fields()) {
				return
			}
		}
	}
}

// Raw returns a field as it is encoded, so that two can be compared.
func (s Struct) Raw(id int16) []byte { return s.find(id).raw }

// list returns a scanner at the first element of a list of one of two kinds.
func (s Struct) list(id int16, kind, otherKind byte) (list scanner, length uint64) {
	if f := s.find(id); f.kind == typeList {
		list.rest = f.raw
		if n, found := list.listHeader(); found == kind || found == otherKind {
			return list, n
		}
	}
	return list, 0
}

// AppendBools appends a list of booleans.
func (s Struct) AppendBools(dst []bool, id int16) []bool {
	for list, n := s.list(id, typeTrue, typeFalse); n > 0; n-- {
		dst = append(dst, list.byte() == typeTrue)
	}
	return dst
}

// AppendInts appends a list of integers.
func (s Struct) AppendInts(dst []int64, id int16) []int64 {
	for list, n := s.list(id, typeI32, typeI64); n > 0; n-- {
		zigzag := list.uvarint()
		dst = append(dst, int64(zigzag>>1)^-int64(zigzag&1))
	}
	return dst
}

// AppendBinaries appends a list of byte strings, without copying them.
func (s Struct) AppendBinaries(dst [][]byte, id int16) [][]byte {
	for list, n := s.list(id, typeBinary, typeBinary); n > 0; n-- {
		size := list.uvarint()
		dst = append(dst, list.rest[:size:size])
		list.skip(size)
	}
	return dst
}

// Len returns the length of a list of records.
func (s Struct) Len(id int16) int {
	_, n := s.list(id, typeStruct, typeStruct)
	return int(n)
}

// IsStrings reports whether a field is the given list of strings.
func (s Struct) IsStrings(id int16, want []string) bool {
	f := s.find(id)
	list := scanner{rest: f.raw}
	if n, kind := list.listHeader(); f.kind != typeList || kind != typeBinary || n != uint64(len(want)) {
		return false
	}
	for _, text := range want {
		n := list.uvarint()
		if string(list.rest[:n]) != text {
			return false
		}
		list.skip(n)
	}
	return true
}

type scanner struct {
	rest []byte
	err  error
}

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
	s.rest = nil
}

func (s *scanner) skip(n uint64) {
	if n > uint64(len(s.rest)) {
		s.fail(ErrShort)
		return
	}
	s.rest = s.rest[n:]
}

func (s *scanner) byte() byte {
	if len(s.rest) == 0 {
		s.fail(ErrShort)
		return 0
	}
	b := s.rest[0]
	s.rest = s.rest[1:]
	return b
}

func (s *scanner) uvarint() uint64 {
	if len(s.rest) > 0 && s.rest[0] < 0x80 {
		return uint64(s.byte())
	}
	value, n := binary.Uvarint(s.rest)
	switch {
	case n == 0:
		s.fail(ErrShort)
	case n < 0:
		s.fail(ErrMalformed)
	default:
		s.rest = s.rest[n:]
	}
	return value
}

func (s *scanner) listHeader() (length uint64, kind byte) {
	header := s.byte()
	length = uint64(header >> 4)
	if length == 15 {
		length = s.uvarint()
	}
	return length, header & 15
}

// record passes over a struct, and appends its fields if into is not nil.
func (s *scanner) record(depth int, into Struct) Struct {
	var id int16
	for count := 0; ; count++ {
		header := s.byte()
		if header == 0 {
			return into
		}
		if count == maxFields {
			s.fail(ErrMalformed)
		}
		id += int16(header >> 4)
		if header>>4 == 0 {
			zigzag := s.uvarint()
			id = int16(zigzag>>1) ^ -int16(zigzag&1)
		}
		kind, start := header&15, s.rest
		if kind != typeTrue && kind != typeFalse {
			s.value(kind, depth+1)
		}
		if into != nil && s.err == nil {
			into = append(into, field{id, kind, start[:len(start)-len(s.rest)]})
		}
	}
}

func (s *scanner) value(kind byte, depth int) {
	if depth > maxDepth {
		s.fail(ErrMalformed)
		return
	}
	switch kind {
	case typeTrue, typeFalse, typeByte:
		s.skip(1)
	case typeI16, typeI32, typeI64:
		s.uvarint()
	case typeDouble:
		s.skip(8)
	case typeBinary:
		s.skip(s.uvarint())
	case typeList, typeSet:
		for n, element := s.listHeader(); n > 0 && s.err == nil; n-- {
			s.value(element, depth+1)
		}
	case typeMap:
		if n := s.uvarint(); n > 0 {
			for kinds := s.byte(); n > 0 && s.err == nil; n-- {
				s.value(kinds>>4, depth+1)
				s.value(kinds&15, depth+1)
			}
		}
	case typeStruct:
		s.record(depth, nil)
	default:
		s.fail(ErrMalformed)
	}
}
