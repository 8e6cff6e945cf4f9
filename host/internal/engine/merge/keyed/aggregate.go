package keyed

import (
	"bytes"
	"fmt"
	"math/big"
	"slices"
	"unicode"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// Function is an aggregate function, under Paimon's name.
type Function string

// The functions that the table's rules imply for some columns.
const (
	KeyValue     Function = "primary-key"
	LastValue    Function = "last_value"
	LastNonNull  Function = "last_non_null_value"
	FirstNonNull Function = "first_non_null_value"
)

const (
	firstValue Function = "first_value"
	sum        Function = "sum"
	product    Function = "product"
	least      Function = "min"
	greatest   Function = "max"
	listAgg    Function = "listagg"
	boolAnd    Function = "bool_and"
	boolOr     Function = "bool_or"
)

// Aggregate is how one column is folded.
type Aggregate struct {
	Function       Function
	IgnoreRetract  bool
	FailOnOverflow bool   // sum and product; integers otherwise wrap around
	Delimiter      string // listagg
	Distinct       bool   // listagg
}

func (a Aggregate) check(column schema.Field) error {
	var fits bool
	switch kind := column.Type.Kind; a.Function {
	case KeyValue, LastValue, LastNonNull, firstValue, FirstNonNull:
		fits = true
	case sum, product:
		fits = kind.IsInteger() || kind.IsFloating() || kind == schema.Decimal
	case least, greatest:
		fits = kind.IsPrimitive()
	case listAgg:
		fits = kind == schema.String
	case boolAnd, boolOr:
		fits = kind == schema.Boolean
	default:
		return fault.Unsupportedf("compaction does not support the aggregate function %q, which column %q uses", a.Function, column.Name)
	}
	if !fits {
		return fault.Unsupportedf("compaction does not support the aggregate function %s on column %q, of the type %s", a.Function, column.Name, column.Type)
	}
	return nil
}

// isAssociative reports whether additions may be folded before the ones that
// precede them. Rounding, and an overflow that gives null or fails, forbid it.
func (a Aggregate) isAssociative(t schema.Type) bool {
	switch a.Function {
	case sum, product:
		isShortSum := a.Function == sum && t.Kind == schema.Decimal && t.Precision <= maxShortDecimal
		return isShortSum || t.Kind.IsInteger() && !a.FailOnOverflow
	case listAgg:
		return !a.Distinct
	default:
		return true
	}
}

func (a Aggregate) isCommutative() bool {
	return slices.Contains([]Function{sum, product, least, greatest, boolAnd, boolOr}, a.Function)
}

// aggregator applies an Aggregate to one key at a time.
type aggregator struct {
	Aggregate
	name    string
	leaf    *column.Leaf // nil for a nested column
	started bool         // whether a first value has been taken

	// A result goes into the buffer that does not hold the one before.
	buffers    [2][]byte
	x, y, rest big.Int
	one, limit *big.Int // a decimal's 1, and the least that is too large for it
}

func newAggregator(aggregate Aggregate, node *column.Node) *aggregator {
	a := &aggregator{Aggregate: aggregate, name: node.Name, leaf: node.Leaf}
	if node.Kind == schema.Decimal {
		a.one, a.limit = schema.PowerOfTen(a.leaf.Type.Scale), schema.PowerOfTen(a.leaf.Type.Precision)
	}
	return a
}

func (a *aggregator) spare() []byte { return a.buffers[1][:0] }

// keep takes a result that was appended to spare.
func (a *aggregator) keep(result []byte) cell {
	a.buffers = [2][]byte{result, a.buffers[0]}
	return cell{value: result}
}

func (a *aggregator) add(sofar, next cell) (cell, error) {
	switch a.Function {
	case KeyValue, LastValue:
		return next, nil
	case firstValue, FirstNonNull:
		if a.started || a.Function == FirstNonNull && next.isNull() {
			return sofar, nil
		}
		a.started = true
		return next, nil
	case listAgg:
		return a.join(sofar, next), nil
	}
	switch {
	case next.isNull():
		return sofar, nil
	case sofar.isNull() || a.Function == LastNonNull:
		return next, nil
	case a.Function == sum:
		return a.calculate(plus, sofar.value, next.value)
	case a.Function == product:
		return a.calculate(times, sofar.value, next.value)
	case (compareValues(a.leaf, sofar.value, next.value) < 0) == (a.Function == greatest || a.Function == boolOr):
		return next, nil
	default:
		return sofar, nil
	}
}

func (a *aggregator) retract(sofar, gone cell) (cell, error) {
	switch {
	case a.IgnoreRetract:
		return sofar, nil
	case a.Function == KeyValue:
		return gone, nil
	case a.Function == LastValue:
		return cell{}, nil
	case a.Function != LastNonNull && a.Function != sum && a.Function != product:
		return cell{}, fmt.Errorf("%s cannot retract a value, so Paimon cannot read this key either; set the table option fields.%s.ignore-retract", a.Function, a.name)
	case gone.isNull():
		return sofar, nil
	case a.Function == LastNonNull || a.Function == product && sofar.isNull():
		return cell{}, nil
	case a.Function == product:
		return a.calculate(over, sofar.value, gone.value)
	default:
		return a.calculate(minus, sofar.value, gone.value)
	}
}

func (a *aggregator) join(list, next cell) cell {
	switch {
	case isBlank(next.value):
		return list
	case isBlank(list.value):
		return next
	}
	joined := append(a.spare(), list.value...)
	if !a.Distinct {
		return a.keep(append(append(joined, a.Delimiter...), next.value...))
	}
	separator := []byte(a.Delimiter)
	if len(separator) == 0 {
		separator = []byte(" ")
	}
	seen := map[string]bool{}
	for item := range bytes.SplitSeq(list.value, separator) {
		seen[string(item)] = true
	}
	for item := range bytes.SplitSeq(next.value, separator) {
		if !isBlank(item) && !seen[string(item)] {
			seen[string(item)] = true
			joined = append(append(joined, a.Delimiter...), item...)
		}
	}
	return a.keep(joined)
}

// isBlank goes by Java's idea of white space.
func isBlank(text []byte) bool {
	return !bytes.ContainsFunc(text, func(r rune) bool {
		isControl := r >= '\t' && r <= '\r' || r >= 0x1c && r <= 0x1f
		isUnbreakable := r == 0xa0 || r == 0x2007 || r == 0x202f
		return !isControl && (isUnbreakable || !unicode.Is(unicode.Z, r))
	})
}
