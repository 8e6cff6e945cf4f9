package thrift_test

import (
	"bytes"
	"errors"
	"testing"

	"maintd/host/internal/engine/rewrite/thrift"
)

func sample() []byte {
	inner := thrift.New().I64(1, -5)
	return thrift.New().I32(1, 0).Binaries(2, [][]byte{[]byte("a"), []byte("bc")}).Struct(40, inner).
		Structs(3, []*thrift.Record{inner, inner}).Bool(4, true).Encode()
}

func TestAnAbsentFieldIsNotAZero(t *testing.T) {
	s, n, err := thrift.Parse(append(sample(), "more"...))
	if err != nil || n != len(sample()) || !s.Has(1) || s.Has(5) || !s.Bool(4) || s.Struct(40).Int(1) != -5 ||
		!s.IsStrings(2, []string{"a", "bc"}) || s.IsStrings(2, []string{"a", "b"}) {
		t.Errorf("got %v of %d bytes and the error %v", s, n, err)
	}
}

func TestUnbackedLengthsAndEndlessNestingAreRefused(t *testing.T) {
	for want, data := range map[error][]byte{
		thrift.ErrShort:     {0x19, 0xfc, 0xff, 0xff, 0xff, 0xff, 0x07, 0}, // a list of two billion records
		thrift.ErrMalformed: bytes.Repeat([]byte{0x1c}, 1000),
	} {
		if _, _, err := thrift.Parse(data); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func FuzzWhatParsesCanBeRead(f *testing.F) {
	f.Add(sample())
	f.Fuzz(func(t *testing.T, data []byte) {
		s, n, err := thrift.Parse(data)
		if err != nil {
			return
		}
		if _, _, err := thrift.Parse(data[:n-1]); !errors.Is(err, thrift.ErrShort) {
			t.Errorf("a record without its last byte gave %v", err)
		}
		for id := range int16(8) {
			_, _, _, _ = s.Int(id), s.Bytes(id), s.Struct(id), s.IsStrings(id, []string{"a", "bc"})
			_, _, _, _ = s.AppendBools(nil, id), s.AppendInts(nil, id), s.AppendBinaries(nil, id), s.Len(id)
			for nested := range s.Structs(id) {
				nested.Int(1)
			}
		}
	})
}
