package schema

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// Value is one value of a primitive type, in the Go type that its Kind names.
// Nil is null.
type Value = any

// Compare orders two values of one type as both formats do: null first, text
// and binary as unsigned bytes, -0 before +0, and NaN last.
func Compare(a, b Value) int {
	switch {
	case a == nil && b == nil:
		return 0
	case a == nil:
		return -1
	case b == nil:
		return 1
	}
	switch a := a.(type) {
	case bool:
		return CompareBools(a, b.(bool))
	case int64:
		return cmp.Compare(a, b.(int64))
	case float64:
		return CompareFloats(a, b.(float64))
	case string:
		return strings.Compare(a, b.(string))
	case []byte:
		return bytes.Compare(a, b.([]byte))
	case *big.Int:
		return a.Cmp(b.(*big.Int))
	case time.Time:
		return a.Compare(b.(time.Time))
	}
	panic(fmt.Sprintf("schema: %T is not a value", a))
}

// CompareFloats is Java's Double.compare.
func CompareFloats(a, b float64) int {
	if math.IsNaN(a) || math.IsNaN(b) {
		return CompareBools(math.IsNaN(a), math.IsNaN(b))
	}
	if a == b {
		return CompareBools(math.Signbit(b), math.Signbit(a))
	}
	return cmp.Compare(a, b)
}

// CompareBools puts false first.
func CompareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	default:
		return -1
	}
}

const secondsPerDay = 24 * 60 * 60

// Format prints a non-null value in a form that Parse reads back.
func Format(t Type, v Value) string {
	switch v := v.(type) {
	case int64:
		switch t.Kind {
		case Date:
			return time.Unix(v*secondsPerDay, 0).UTC().Format(time.DateOnly)
		case Time:
			return time.Unix(0, v).UTC().Format("15:04:05.999999999")
		}
	case float64:
		if t.Kind == Float {
			return strconv.FormatFloat(v, 'g', -1, 32)
		}
	case *big.Int:
		return new(big.Rat).SetFrac(v, PowerOfTen(t.Scale)).FloatString(t.Scale)
	case time.Time:
		if t.Kind == TimestampTZ {
			return v.UTC().Format(time.RFC3339Nano)
		}
		return v.UTC().Format("2006-01-02T15:04:05.999999999")
	case []byte:
		if t.Kind == UUID && len(v) == 16 {
			return fmt.Sprintf("%x-%x-%x-%x-%x", v[:4], v[4:6], v[6:8], v[8:10], v[10:])
		}
		return hex.EncodeToString(v)
	}
	return fmt.Sprint(v)
}

// PowerOfTen returns 10^n.
func PowerOfTen(n int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

// Stats is what is known of one field in one file. Bounds leave out nulls and
// NaN; nil means unknown, as does a negative count.
type Stats struct {
	Lower, Upper Value
	Nulls, NaNs  int64
}

// UnknownStats says nothing about a field.
var UnknownStats = Stats{Nulls: -1, NaNs: -1}
