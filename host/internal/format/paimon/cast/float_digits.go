package cast

import (
	"bytes"
	"cmp"
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"maintd/host/internal/base/schema"
)

// Digits are found by Steele and White's method: divide them off one by one, until what remains is
// within a margin in which no other float lies. Java departs from it in ways that show in the
// text. Each is named where it is repeated here.

// binaryFloat is a positive number, odd × 2^lowest.
type binaryFloat struct {
	odd uint64
	// highest and lowest are the exponents of its first and last set bits.
	highest, lowest int
	// precision is how many bits the type has for such a number.
	precision int
}

func newBinaryFloat(x float64, kind schema.Kind) binaryFloat {
	precision, leastBit := 53, -1074
	if kind == schema.Float {
		precision, leastBit = 24, -149
	}
	fraction, exponent := math.Frexp(x)
	mantissa := uint64(math.Ldexp(fraction, 53))
	zeros := bits.TrailingZeros64(mantissa)
	return binaryFloat{
		odd: mantissa >> zeros, highest: exponent - 1, lowest: exponent - 53 + zeros,
		precision: min(precision, exponent-leastBit),
	}
}

// guessExponent is Java's estimate of the first digit's power of ten, which may be one too high.
// The conversions keep the compiler from fusing operations, which would round otherwise.
func (f binaryFloat) guessExponent() int {
	mantissa := math.Ldexp(float64(f.odd), f.lowest-f.highest)
	tangent := float64((mantissa-1.5)*0.289529654) + 0.176091259
	return int(math.Floor(tangent + float64(float64(f.highest)*0.301029995663981)))
}

func (p *floatPrinter) findDigits(x float64, kind schema.Kind) {
	f := newBinaryFloat(x, kind)
	if f.lowest >= 0 && f.highest < 63 {
		p.findIntegerDigits(f)
		return
	}
	exponent := f.guessExponent()
	rest := p.newFraction(f, exponent)
	digit, canStop, canRoundUp := rest.nextDigit(true)
	p.digits = p.digits[:0]
	if digit == 0 && !canRoundUp {
		exponent--
	} else {
		p.digits = append(p.digits, '0'+digit)
	}
	if exponent < -3 || exponent >= 8 { // with an exponent, Java goes on to a second digit
		canStop, canRoundUp = false, false
	}
	for !canStop && !canRoundUp {
		digit, canStop, canRoundUp = rest.nextDigit(false)
		p.digits = append(p.digits, '0'+digit)
	}
	p.point = exponent + 1
	if canStop && canRoundUp { // the nearer one wins, or the even one
		side := rest.compareWithHalf()
		canRoundUp = side > 0 || side == 0 && digit%2 == 1
	}
	if canRoundUp {
		p.roundUp()
	}
}

// findIntegerDigits is for what fits a long. Java rounds away only the digits that are worth less
// than a quarter of the gap between floats.
func (p *floatPrinter) findIntegerDigits(f binaryFloat) {
	n, unit := f.odd<<f.lowest, uint64(1)
	for quarterGap := uint64(1) << max(f.highest-f.precision-1, 0); unit*10 <= quarterGap; {
		unit *= 10
	}
	digits := strconv.AppendUint(p.digits[:0], (n+unit/2)/unit*unit, 10)
	p.digits, p.point = bytes.TrimRight(digits, "0"), len(digits)
}

// roundUp keeps the zeros that a carry leaves.
func (p *floatPrinter) roundUp() {
	for i := len(p.digits) - 1; i >= 0; i-- {
		if p.digits[i] < '9' {
			p.digits[i]++
			return
		}
		p.digits[i] = '0'
	}
	p.digits[0] = '1'
	p.point++
}

// fraction is what remains of a number after some digits, as rest/unit, with a margin/unit around it.
type fraction interface {
	// nextDigit also says whether the digits may end with it, and whether with the next higher one.
	nextDigit(isFirst bool) (digit byte, canStop, canRoundUp bool)
	compareWithHalf() int
}

// newFraction divides a number by 10^exponent.
func (p *floatPrinter) newFraction(f binaryFloat, exponent int) fraction {
	// The margin is half the gap to the next float. Below a power of two the gap is half as wide,
	// and Java then narrows the margin on both sides.
	marginBit := f.highest - f.precision
	if f.odd == 1 {
		marginBit--
	}
	// These are the powers of two and five that make all three terms whole.
	restFives, unitFives := max(-exponent, 0), max(exponent, 0)
	common := min(marginBit, exponent)
	restTwos, marginTwos, unitTwos := f.lowest-common, marginBit-common, exponent-common

	width := max(bits.Len64(f.odd)+restTwos+bitsOfFives(restFives), unitTwos+1+bitsOfFives(unitFives+1))
	if width >= 64 {
		w := &p.wide
		setPowers(&w.margin, restFives, 0)
		w.rest.Lsh(w.rest.Mul(w.scratch.SetUint64(f.odd), &w.margin), uint(restTwos))
		w.margin.Lsh(&w.margin, uint(marginTwos))
		setPowers(&w.unit, unitFives, unitTwos)
		w.tenUnits.Mul(&w.unit, powersOfTen[1])
		return w
	}
	rest := int64(f.odd) * powerOfFive(restFives) << restTwos
	margin, unit := powerOfFive(restFives)<<marginTwos, powerOfFive(unitFives)<<unitTwos
	if width >= 32 {
		return &narrowFraction[int64]{rest, margin, unit}
	}
	return &narrowFraction[int32]{int32(rest), int32(margin), int32(unit)}
}

// powerOfFive is for results that fit.
func powerOfFive(n int) int64 {
	power := int64(1)
	for range n {
		power *= 5
	}
	return power
}

// bitsOfFives is the size of 5^n as Java reckons it.
func bitsOfFives(n int) int {
	const mostInALong = 26
	if n == 0 || n > mostInALong {
		return 3 * n
	}
	return bits.Len64(uint64(powerOfFive(n)))
}

var five = big.NewInt(5)

func setPowers(n *big.Int, fives, twos int) {
	n.Lsh(n.Exp(five, big.NewInt(int64(fives)), nil), uint(twos))
}

// narrowFraction computes in Java's int or long, and overflows where they do.
type narrowFraction[T int32 | int64] struct{ rest, margin, unit T }

func (f *narrowFraction[T]) nextDigit(isFirst bool) (digit byte, canStop, canRoundUp bool) {
	digit = byte(f.rest / f.unit)
	f.rest, f.margin = f.rest%f.unit*10, f.margin*10
	if f.margin <= 0 && !isFirst {
		return digit, true, true
	}
	return digit, f.rest < f.margin, f.rest+f.margin > 10*f.unit
}

func (f *narrowFraction[T]) compareWithHalf() int { return cmp.Compare(2*f.rest-10*f.unit, 0) }

// wideFraction is exact. Unlike a narrow one, it rounds up to the very edge of the margin.
type wideFraction struct{ rest, margin, unit, tenUnits, digit, scratch big.Int }

func (f *wideFraction) nextDigit(bool) (digit byte, canStop, canRoundUp bool) {
	f.digit.QuoRem(&f.rest, &f.unit, &f.scratch)
	f.rest.Mul(&f.scratch, powersOfTen[1])
	f.margin.Mul(&f.margin, powersOfTen[1])
	canRoundUp = f.scratch.Add(&f.rest, &f.margin).Cmp(&f.tenUnits) >= 0
	return byte(f.digit.Uint64()), f.rest.Cmp(&f.margin) < 0, canRoundUp
}

func (f *wideFraction) compareWithHalf() int { return f.scratch.Lsh(&f.rest, 1).Cmp(&f.tenUnits) }
