package binaryrow

import (
	"encoding/hex"
	"math/big"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/base/schema"
)

var (
	wideDecimal = schema.Type{Kind: schema.Decimal, Precision: 20}
	micros      = schema.Type{Kind: schema.Timestamp, Precision: 6}
)

// Each row has one field: its header, its slot, then its variable part.
var workedRows = []struct {
	t     schema.Type
	value schema.Value
	bytes string
}{
	{schema.Type{Kind: schema.Int32}, int64(1), "0000000000000000 0100000000000000"},
	{schema.Type{Kind: schema.Int32}, nil, "0001000000000000 0000000000000000"},
	{schema.Type{Kind: schema.Int16}, int64(-2), "0000000000000000 feff000000000000"},
	{schema.Type{Kind: schema.Boolean}, true, "0000000000000000 0100000000000000"},
	{schema.Type{Kind: schema.Float}, 1.0, "0000000000000000 0000803f00000000"},
	{schema.Type{Kind: schema.Time}, int64(time.Second), "0000000000000000 e803000000000000"},
	{schema.Type{Kind: schema.String}, "ab", "0000000000000000 6162000000000082"},
	{schema.Type{Kind: schema.String}, "", "0000000000000000 0000000000000080"},
	{schema.Type{Kind: schema.Binary}, []byte("abcdefghi"), "0000000000000000 0900000010000000 6162636465666768 6900000000000000"},
	{schema.Type{Kind: schema.Decimal, Precision: 18}, big.NewInt(-1), "0000000000000000 ffffffffffffffff"},
	{wideDecimal, big.NewInt(128), "0000000000000000 0200000010000000 0080000000000000 0000000000000000"},
	{wideDecimal, big.NewInt(-128), "0000000000000000 0100000010000000 8000000000000000 0000000000000000"},
	{wideDecimal, nil, "0001000000000000 0000000010000000 0000000000000000 0000000000000000"},
	{schema.Type{Kind: schema.Timestamp, Precision: 3}, time.UnixMilli(2), "0000000000000000 0200000000000000"},
	{micros, time.UnixMicro(-1), "0000000000000000 583e0f0010000000 ffffffffffffffff"},
}

func oneField(t testing.TB, spaced string) []byte {
	row, err := hex.DecodeString("00000001" + strings.ReplaceAll(spaced, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	return row
}

func TestRowsHaveJavasBytes(t *testing.T) {
	for _, worked := range workedRows {
		types, want := []schema.Type{worked.t}, oneField(t, worked.bytes)
		if got, err := Encode(types, []schema.Value{worked.value}); err != nil || string(got) != string(want) {
			t.Errorf("%s %v encodes as %x, %v; want %x", worked.t, worked.value, got, err, want)
		}
		if got, err := Decode(want, types); err != nil || schema.Compare(got[0], worked.value) != 0 {
			t.Errorf("%x decodes as %v, %v; want %v", want, got, err, worked.value)
		}
	}
	if got, _ := Encode(nil, nil); string(got) != string(make([]byte, 12)) || string(got) != string(Empty()) {
		t.Errorf("the empty row is %x", got)
	}
}

func TestTheHeaderGrowsAfter56Fields(t *testing.T) {
	for fields, header := range map[int]int{56: 8, 57: 16} {
		row, err := Encode(make([]schema.Type, fields), make([]schema.Value, fields))
		if err != nil || len(row) != 4+header+8*fields {
			t.Errorf("%d fields take %d bytes, %v", fields, len(row), err)
		}
	}
}

func TestValuesThatDoNotFitAreRefused(t *testing.T) {
	for _, bad := range []schema.Value{int64(128), "text", 1.5, big.NewInt(1)} {
		if _, err := Encode([]schema.Type{{Kind: schema.Int8}}, []schema.Value{bad}); err == nil {
			t.Errorf("%v was taken for a tinyint", bad)
		}
	}
}

func FuzzWhatDecodesSurvivesEncoding(f *testing.F) {
	for i, worked := range workedRows {
		row := oneField(f, worked.bytes)
		f.Add(row, uint8(i))
		f.Add(row[:len(row)-1], uint8(i))
	}
	f.Fuzz(func(t *testing.T, row []byte, choice uint8) {
		types := []schema.Type{workedRows[int(choice)%len(workedRows)].t}
		values, err := Decode(row, types)
		if err != nil {
			return
		}
		again, err := Encode(types, values)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := Decode(again, types); err != nil || schema.Compare(got[0], values[0]) != 0 {
			t.Fatalf("%v came back as %v, %v", values, got, err)
		}
	})
}
