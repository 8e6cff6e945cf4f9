package cast

import (
	"bytes"
	"math/big"
	"regexp"
	"strconv"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// maxExponent bounds the exponent in a decimal's text. Java takes minutes over larger ones, or fails.
const maxExponent = 1_000_000

// powersOfTen are never changed.
var powersOfTen = func() (powers [column.MaxDecimalPrecision + 1]*big.Int) {
	for i := range powers {
		powers[i] = schema.PowerOfTen(i)
	}
	return powers
}()

// decimalWriter stores numbers in one decimal type. It rounds halves away from zero.
type decimalWriter struct {
	to                  side
	unscaled, remainder big.Int
	digits              []byte
}

func newDecimalWriter(to side) *decimalWriter { return &decimalWriter{to: to} }

// append overwrites n.
func (w *decimalWriter) append(dst []byte, n *big.Int, scale int) ([]byte, error) {
	if scale <= w.to.Scale {
		return w.store(dst, n.Mul(n, powersOfTen[w.to.Scale-scale]))
	}
	divisor, sign := powersOfTen[scale-w.to.Scale], int64(n.Sign())
	n.QuoRem(n, divisor, &w.remainder)
	if w.remainder.Lsh(&w.remainder, 1).CmpAbs(divisor) >= 0 {
		n.Add(n, w.remainder.SetInt64(sign))
	}
	return w.store(dst, n)
}

// store refuses an overflow. Java's cast then gives null from a row that says it has no null:
// Spark and Flink fail on that, as does Paimon's own writer.
func (w *decimalWriter) store(dst []byte, n *big.Int) ([]byte, error) {
	if n.CmpAbs(powersOfTen[w.to.Precision]) >= 0 {
		return dst, errOverflow
	}
	dst, _ = w.to.leaf.AppendUnscaled(dst, n)
	return dst, nil
}

var decimalPattern = regexp.MustCompile(`^([+-]?)(\d*)(?:\.(\d*))?(?:[eE]([+-]?\d+))?$`)

// appendParsed reads text as BigDecimal does. It rounds the digits themselves, so that
// neither long text nor a large exponent makes a large number.
func (w *decimalWriter) appendParsed(dst, text []byte) ([]byte, error) {
	match := decimalPattern.FindSubmatch(text)
	if match == nil || len(match[2])+len(match[3]) == 0 {
		return dst, errUnparsable
	}
	sign, whole, fraction, exponent := match[1], match[2], match[3], 0
	if len(match[4]) > 0 {
		var err error
		if exponent, err = strconv.Atoi(string(match[4])); err != nil || max(exponent, -exponent) > maxExponent {
			return dst, errOutOfRange
		}
	}
	w.digits = append(append(w.digits[:0], whole...), fraction...)
	digits := bytes.TrimLeft(w.digits, "0")
	kept := len(digits) - len(fraction) + exponent + w.to.Scale // the digits of the unscaled result
	n := w.unscaled.SetInt64(0)
	switch {
	case len(digits) == 0 || kept < 0:
		return w.store(dst, n)
	case kept > w.to.Precision:
		return dst, errOverflow
	case kept > 0:
		n.SetString(string(digits[:min(kept, len(digits))]), 10)
	}
	if kept >= len(digits) {
		n.Mul(n, powersOfTen[kept-len(digits)])
	} else if digits[kept] >= '5' {
		n.Add(n, powersOfTen[0])
	}
	if string(sign) == "-" {
		n.Neg(n)
	}
	return w.store(dst, n)
}

func textToDecimal(_, to side) convert { return newDecimalWriter(to).appendParsed }

// appendDecimalText writes all of the scale's digits, and no exponent. It overwrites unscaled.
func appendDecimalText(dst []byte, unscaled *big.Int, scale int) []byte {
	if unscaled.Sign() < 0 {
		dst = append(dst, '-')
	}
	digits := unscaled.Abs(unscaled).String()
	whole := len(digits) - scale
	switch {
	case scale == 0:
		return append(dst, digits...)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	default:
		return append(appendRepeated(append(dst, "0."...), '0', -whole), digits...)
	}
}
