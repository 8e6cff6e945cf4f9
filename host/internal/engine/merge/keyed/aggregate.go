package keyed

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"slices"
	"unicode"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/sketch/bitmap"
	"maintd/host/internal/engine/sketch/hll"
	"maintd/host/internal/engine/sketch/theta"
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

	collect             Function = "collect"
	mergeMap            Function = "merge_map"
	mergeMapByTime      Function = "merge_map_with_keytime"
	nestedUpdate        Function = "nested_update"
	nestedPartialUpdate Function = "nested_partial_update"

	bitmap32    Function = "rbm32"
	bitmap64    Function = "rbm64"
	hllSketch   Function = "hll_sketch"
	thetaSketch Function = "theta_sketch"
)

var (
	// ofCollections are the functions that merge the entries of lists or maps.
	ofCollections = []Function{collect, mergeMap, mergeMapByTime, nestedUpdate, nestedPartialUpdate}
	retractable   = []Function{LastNonNull, sum, product, collect, mergeMap, nestedUpdate}
)

// unions are the functions that unite stored sets.
var unions = map[Function]func(sofar, next []byte) ([]byte, error){
	bitmap32:    bitmap.Union32,
	bitmap64:    bitmap.Union64,
	hllSketch:   func(sofar, next []byte) ([]byte, error) { return hll.Union(next, sofar) }, // Paimon's way round
	thetaSketch: theta.UnionBytes,
}

// Aggregate is how one column is folded.
type Aggregate struct {
	Function       Function
	IgnoreRetract  bool
	FailOnOverflow bool   // sum and product; integers otherwise wrap around
	Delimiter      string // listagg
	Distinct       bool   // listagg and collect
	TimeField      string // merge_map_with_keytime; empty for the last field

	// NestedKey and NestedSequence name fields of a nested table's rows.
	NestedKey, NestedSequence []string
	NullKeys                  NullKeys
	CountLimit                *int // nested_update; nil for none
	// HashNestedKey gives Java's hash code. It is needed under a CountLimit.
	HashNestedKey func([]schema.Value) (uint32, error)
}

func (a Aggregate) isDistinctCollect() bool { return a.Function == collect && a.Distinct }

// room returns how many rows a nested table of this size still takes.
func (a Aggregate) room(size int) int {
	if a.CountLimit == nil {
		return math.MaxInt
	}
	return max(*a.CountLimit-size, 0)
}

// isAssociative reports whether additions may be folded before the ones that
// precede them. Rounding, and an overflow that gives null or fails, forbid it.
// An HLL sketch counts as the same if its registers are.
func (a Aggregate) isAssociative(t schema.Type) bool {
	switch a.Function {
	case sum, product:
		isShortSum := a.Function == sum && t.Kind == schema.Decimal && t.Precision <= maxShortDecimal &&
			t.Precision > maxInt32Decimal // A part of a sum may outgrow 32 bits though the whole does not.
		return isShortSum || t.Kind.IsInteger() && !a.FailOnOverflow
	case listAgg:
		return !a.Distinct
	case mergeMapByTime: // a null value removes its key, and leaves no trace for older runs
		return false
	case nestedUpdate: // a full table turns away an update of a key that only older runs have
		return a.CountLimit == nil || len(a.NestedKey) == 0
	default:
		return true
	}
}

// isCommutative reports whether a sequence group's late version has the effect that
// it would have had in time.
func (a Aggregate) isCommutative() bool {
	return a.appendsLateValues() || unions[a.Function] != nil ||
		slices.Contains([]Function{sum, product, least, greatest, boolAnd, boolOr}, a.Function)
}

// appendsLateValues is so for collect, except that Java's wrapper for ignore-retract
// hides this trait.
func (a Aggregate) appendsLateValues() bool { return a.Function == collect && !a.IgnoreRetract }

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

	collection *collection                              // nil unless the function is ofCollections
	union      func(sofar, next []byte) ([]byte, error) // nil unless it is in unions
	memory     *aggregateMemory
	reserved   int64
}

func newAggregator(aggregate Aggregate, node *column.Node) *aggregator {
	a := &aggregator{Aggregate: aggregate, name: node.Name, leaf: node.Leaf}
	if node.Kind == schema.Decimal {
		a.one, a.limit = schema.PowerOfTen(a.leaf.Type.Scale), schema.PowerOfTen(a.leaf.Type.Precision)
	}
	a.union = unions[a.Function]
	if slices.Contains(ofCollections, a.Function) {
		a.collection = newCollection(a, node)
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
	if a.collection != nil {
		return a.collection.add(sofar, next)
	}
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
	case a.union != nil:
		return a.unite(sofar.value, next.value)
	case (compareValues(a.leaf, sofar.value, next.value) < 0) == (a.Function == greatest || a.Function == boolOr):
		return next, nil
	default:
		return sofar, nil
	}
}

// addLate takes a value that belongs before those so far.
func (a *aggregator) addLate(sofar, late cell) (cell, error) {
	if a.appendsLateValues() {
		return a.add(sofar, late)
	}
	return a.add(late, sofar)
}

func (a *aggregator) unite(sofar, next []byte) (cell, error) {
	if err := a.reserve(unionBytes(int64(len(sofar) + len(next)))); err != nil {
		return cell{}, err
	}
	united, err := a.union(sofar, next)
	if err != nil {
		return cell{}, a.failure(err)
	}
	return cell{value: united}, nil
}

func (a *aggregator) failure(err error) error {
	return fmt.Errorf("%s of column %q: %w", a.Function, a.name, err)
}

func (a *aggregator) retract(sofar, gone cell) (cell, error) {
	switch {
	case a.IgnoreRetract:
		return sofar, nil
	case a.Function == KeyValue:
		return gone, nil
	case a.Function == LastValue:
		return cell{}, nil
	case !slices.Contains(retractable, a.Function):
		return cell{}, fmt.Errorf("%s cannot retract a value, so Paimon cannot read this key either; "+
			"set the table option fields.%s.ignore-retract", a.Function, a.name)
	case a.collection != nil:
		return a.collection.retract(sofar, gone)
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
