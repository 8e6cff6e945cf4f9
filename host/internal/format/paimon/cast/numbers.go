package cast

import (
	"encoding/binary"
	"math"
	"math/big"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// maxCompactPrecision is the most digits of a decimal that Java keeps in a long.
const maxCompactPrecision = 18

func appendBoolean(dst []byte, isTrue bool) []byte {
	if isTrue {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// appendWrapped stores the low bits of n in an integer, a date or a time, as Java's narrowing does.
func appendWrapped(dst []byte, n int64, kind schema.Kind) []byte {
	switch kind {
	case schema.Int64:
		return binary.LittleEndian.AppendUint64(dst, uint64(n))
	case schema.Int8:
		n = int64(int8(n))
	case schema.Int16:
		n = int64(int16(n))
	}
	return binary.LittleEndian.AppendUint32(dst, uint32(n))
}

func appendFloat(dst []byte, x float64, kind schema.Kind) []byte {
	if kind == schema.Float {
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(x)))
	}
	return binary.LittleEndian.AppendUint64(dst, math.Float64bits(x))
}

func integerToBoolean(_, _ side) convert {
	return func(dst, value []byte) ([]byte, error) { return appendBoolean(dst, column.Int(value) != 0), nil }
}

// integerToNumber takes a boolean for 0 or 1.
func integerToNumber(from, to side) convert {
	decimals := newDecimalWriter(to)
	var unscaled big.Int
	return func(dst, value []byte) ([]byte, error) {
		n := int64(value[0])
		if from.Kind != schema.Boolean {
			n = column.Int(value)
		}
		switch to.Kind {
		case schema.Decimal:
			return decimals.append(dst, unscaled.SetInt64(n), 0)
		case schema.Float: // by way of a double, it would be rounded twice
			return appendFloat(dst, float64(float32(n)), to.Kind), nil
		case schema.Double:
			return appendFloat(dst, float64(n), to.Kind), nil
		default:
			return appendWrapped(dst, n, to.Kind), nil
		}
	}
}

func floatToNumber(_, to side) convert {
	decimals := newDecimalWriter(to)
	var printer floatPrinter
	var text []byte
	return func(dst, value []byte) ([]byte, error) {
		x := column.Real(value)
		switch {
		case to.Kind == schema.Decimal: // by way of the text of a double, even from a float
			text = printer.append(text[:0], x, schema.Double)
			return decimals.appendParsed(dst, text)
		case to.Kind.IsFloating():
			return appendFloat(dst, x, to.Kind), nil
		case to.Kind == schema.Int64:
			return appendWrapped(dst, saturate(x, math.MinInt64, math.MaxInt64), to.Kind), nil
		default: // the narrower integers go by way of an int
			return appendWrapped(dst, saturate(x, math.MinInt32, math.MaxInt32), to.Kind), nil
		}
	}
}

// saturate drops the fraction of x, and gives the nearest limit if it is beyond them.
func saturate(x float64, least, most int64) int64 {
	switch {
	case math.IsNaN(x):
		return 0
	case x <= float64(least):
		return least
	case x >= float64(most):
		return most
	default:
		return int64(x)
	}
}

func decimalToNumber(from, to side) convert {
	decimals := newDecimalWriter(to)
	one, low64Bits := powersOfTen[from.Scale], new(big.Int).SetUint64(math.MaxUint64)
	var unscaled big.Int
	var exact big.Rat
	return func(dst, value []byte) ([]byte, error) {
		n := from.leaf.Unscaled(&unscaled, value)
		switch {
		case to.Kind == schema.Decimal:
			return decimals.append(dst, n, from.Scale)
		case to.Kind.IsInteger():
			n.Quo(n, one)
			return appendWrapped(dst, int64(n.And(n, low64Bits).Uint64()), to.Kind), nil
		case from.Precision <= maxCompactPrecision: // this is not always the nearest double
			return appendFloat(dst, float64(n.Int64())/float64(one.Int64()), to.Kind), nil
		default:
			nearest, _ := exact.SetFrac(n, one).Float64()
			return appendFloat(dst, nearest, to.Kind), nil
		}
	}
}
