package abi

import (
	"bytes"
	"encoding/hex"
	"math"
	"math/big"
	"testing"
)

func TestEncodedValuesSortAsTheValuesDo(t *testing.T) {
	widest := new(big.Int).Exp(big.NewInt(10), big.NewInt(38), nil)
	text := EncodeBytes[string]
	for name, ascending := range map[string][][]byte{
		"bool": {EncodeBool(false), EncodeBool(true)},
		"int":  {EncodeInt(math.MinInt64), EncodeInt(-1), EncodeInt(0), EncodeInt(255), EncodeInt(256), EncodeInt(math.MaxInt64)},
		"float": {
			EncodeFloat(math.Inf(-1)), EncodeFloat(-2), EncodeFloat(-1), EncodeFloat(math.Copysign(0, -1)), EncodeFloat(0),
			EncodeFloat(5e-324), EncodeFloat(1), EncodeFloat(math.Inf(1)), EncodeFloat(math.Copysign(math.NaN(), -1)),
		},
		"decimal": {EncodeDecimal(new(big.Int).Neg(widest)), EncodeDecimal(big.NewInt(-1)), EncodeDecimal(big.NewInt(0)), EncodeDecimal(widest)},
		"timestamp": {
			EncodeTimestamp(-1, 0), EncodeTimestamp(0, -1), EncodeTimestamp(0, 0), EncodeTimestamp(1, 0),
			EncodeTimestamp(0, 1e9+1), EncodeTimestamp(1, 2),
		},
		"key": {
			EncodeKey(nil, text("z")), EncodeKey(text(""), nil), EncodeKey(text(""), text("z")), EncodeKey(text("a"), text("\xff")),
			EncodeKey(text("a\x00"), nil), EncodeKey(text("a\x00\x00"), nil), EncodeKey(text("a\x01"), nil),
		},
	} {
		for i := 1; i < len(ascending); i++ {
			if bytes.Compare(ascending[i-1], ascending[i]) >= 0 {
				t.Errorf("%s %d: %x is not below %x", name, i, ascending[i-1], ascending[i])
			}
		}
	}
}

func TestValuesHaveTheDocumentedBytes(t *testing.T) {
	for want, got := range map[string][]byte{
		"7ffffffffffffffe":                 EncodeInt(-2),
		"bff0000000000000":                 EncodeFloat(1),
		"7fffffffffffffffffffffffffffff00": EncodeDecimal(big.NewInt(-256)),
		"7fffffffffffffff3b9ac9ff":         EncodeTimestamp(0, -1),
		"00016100ff0000":                   EncodeKey(nil, []byte("a\x00")),
	} {
		if hex.EncodeToString(got) != want {
			t.Errorf("got %x, want %s", got, want)
		}
	}
	if EncodeBytes("") == nil || EncodeDecimal(new(big.Int).Lsh(big.NewInt(1), 127)) != nil {
		t.Error("an empty string must be known, and an oversized decimal unknown")
	}
}

func TestNumbersDecode(t *testing.T) {
	for _, v := range []int64{-5, 0, 7} {
		n, _ := DecodeInt(EncodeInt(v))
		seconds, _ := DecodeInt(EncodeTimestamp(v, 9))
		f, _ := DecodeFloat(EncodeFloat(float64(v)))
		if n != v || seconds != v || f != float64(v) {
			t.Errorf("%d came back as %d, %d and %v", v, n, seconds, f)
		}
	}
	if _, ok := DecodeInt(nil); ok {
		t.Error("an unknown value decoded")
	}
}
