package cast

import (
	"math"
	"strconv"

	"maintd/host/internal/base/schema"
)

// floatPrinter is Double.toString and Float.toString as they are up to Java 18. Their text always
// reads back as the same number, but it is not always the shortest that does, as it is from
// Java 19 on: 2e23 is 1.9999999999999998E23.
type floatPrinter struct {
	// The number is 0.digits × 10^point.
	digits []byte
	point  int

	wide wideFraction
}

// Numbers from 0.001 up to, but without, 10,000,000 have no exponent.
const (
	firstPlainPoint = -2
	lastPlainPoint  = 7
)

func (p *floatPrinter) append(dst []byte, x float64, kind schema.Kind) []byte {
	if math.IsNaN(x) {
		return append(dst, "NaN"...)
	}
	if math.Signbit(x) {
		dst, x = append(dst, '-'), -x
	}
	switch {
	case math.IsInf(x, 0):
		return append(dst, "Infinity"...)
	case x == 0:
		return append(dst, "0.0"...)
	}
	p.findDigits(x, kind)
	switch {
	case p.point < firstPlainPoint || p.point > lastPlainPoint:
		dst = appendWithPoint(dst, p.digits, 1)
		return strconv.AppendInt(append(dst, 'E'), int64(p.point-1), 10)
	case p.point <= 0:
		return append(appendRepeated(append(dst, "0."...), '0', -p.point), p.digits...)
	default:
		return appendWithPoint(dst, p.digits, p.point)
	}
}

// appendWithPoint writes at least one digit after the point.
func appendWithPoint(dst, digits []byte, point int) []byte {
	if len(digits) <= point {
		return append(appendRepeated(append(dst, digits...), '0', point-len(digits)), ".0"...)
	}
	return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
}
