package keyed

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// maxShortDecimal is the most digits that Java adds up in an int64, without a
// look at the column's precision.
const maxShortDecimal = 18

// maxInt32Decimal is the most digits that a file stores in 32 bits.
const maxInt32Decimal = 9

type operation uint8

const (
	plus operation = iota
	minus
	times
	over
)

// calculate does Java's arithmetic. Only minus takes a nil x, and then negates y.
func (a *aggregator) calculate(op operation, x, y []byte) (cell, error) {
	switch kind := a.leaf.Type.Kind; {
	case kind.IsFloating():
		return a.calculateFloats(op, x, y), nil
	case kind == schema.Decimal:
		return a.calculateDecimals(op, x, y)
	case x == nil:
		return a.calculateIntegers(op, 0, column.Int(y))
	default:
		return a.calculateIntegers(op, column.Int(x), column.Int(y))
	}
}

// calculateFloats may use doubles for floats: rounding twice makes no difference
// to these four operations.
func (a *aggregator) calculateFloats(op operation, x, y []byte) cell {
	result := column.Real(y)
	switch {
	case x == nil:
		result = -result
	case op == plus:
		result = column.Real(x) + result
	case op == minus:
		result = column.Real(x) - result
	case op == times:
		result = column.Real(x) * result
	default:
		result = column.Real(x) / result
	}
	if a.leaf.Physical == column.Float {
		return a.keep(binary.LittleEndian.AppendUint32(a.spare(), math.Float32bits(float32(result))))
	}
	return a.keep(binary.LittleEndian.AppendUint64(a.spare(), math.Float64bits(result)))
}

func (a *aggregator) calculateIntegers(op operation, x, y int64) (cell, error) {
	if op == over && y == 0 {
		return cell{}, a.undivided()
	}
	result, exact := wrapping(op, x, y)
	unused := 64 - 8<<(a.leaf.Type.Kind-schema.Int8)
	wrapped := result << unused >> unused
	if a.FailOnOverflow && (!exact || wrapped != result) {
		return cell{}, a.overflow()
	}
	stored, _ := a.leaf.AppendInt(a.spare(), wrapped)
	return a.keep(stored), nil
}

func wrapping(op operation, x, y int64) (result int64, exact bool) {
	switch op {
	case plus:
		return x + y, (x+y > x) == (y > 0)
	case minus:
		return x - y, (x-y < x) == (y > 0)
	case times:
		return x * y, y == 0 || x*y/y == x && (x != math.MinInt64 || y != -1)
	default:
		return x / y, x != math.MinInt64 || y != -1
	}
}

// calculateDecimals gives null for a result with too many digits. The sum of short
// decimals has 8 bytes until it is narrowed.
func (a *aggregator) calculateDecimals(op operation, x, y []byte) (cell, error) {
	if x != nil && op <= minus && a.leaf.Type.Precision <= maxShortDecimal {
		if result, exact := wrapping(op, column.Int(x), column.Int(y)); exact {
			return a.keep(binary.LittleEndian.AppendUint64(a.spare(), uint64(result))), nil
		}
	}
	result, operand := a.x.SetInt64(0), a.leaf.Unscaled(&a.y, y)
	if x != nil {
		a.leaf.Unscaled(result, x)
	}
	switch op {
	case plus:
		result.Add(result, operand)
	case minus:
		result.Sub(result, operand)
	case times:
		a.divideHalfUp(result.Mul(result, operand), a.one)
	default:
		if !dividesExactly(result, operand) {
			return cell{}, a.undivided()
		}
		a.divideHalfUp(result.Mul(result, a.one), operand)
	}
	if result.CmpAbs(a.limit) < 0 {
		stored, _ := a.leaf.AppendUnscaled(a.spare(), result)
		return a.keep(stored), nil
	}
	return cell{}, nil
}

func (a *aggregator) divideHalfUp(n, divisor *big.Int) {
	sign := n.Sign() * divisor.Sign()
	n.QuoRem(n, divisor, &a.rest)
	if a.rest.Lsh(&a.rest, 1).CmpAbs(divisor) >= 0 {
		n.Add(n, a.rest.SetInt64(int64(sign)))
	}
}

// dividesExactly reports whether n/divisor has an end, as Java demands.
func dividesExactly(n, divisor *big.Int) bool {
	if divisor.Sign() == 0 {
		return false
	}
	scaled := schema.PowerOfTen(divisor.BitLen())
	return scaled.Mul(scaled, n).Rem(scaled, divisor).Sign() == 0
}

// narrow stores a sum of short decimals in the width of its column.
func (a *aggregator) narrow(value []byte) ([]byte, bool) {
	return a.leaf.AppendInt(a.spare(), column.Int(value))
}

func (a *aggregator) overflow() error {
	return fmt.Errorf("the %s of column %q is too large for %s; widen the column", a.Function, a.name, a.leaf.Type)
}

func (a *aggregator) undivided() error {
	return fmt.Errorf("the product of column %q cannot be divided by a retracted value, so Paimon cannot read this key either; set the table option fields.%s.ignore-retract", a.name, a.name)
}
