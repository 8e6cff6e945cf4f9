package filter

import (
	"math"
	"math/big"
	"slices"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/table"
)

// allowsStats judges one predicate by a file's counts and bounds.
func (c *Condition) allowsStats(file *table.File) bool {
	if file.Rows == 0 {
		return false
	}
	stats := file.StatsOf(c.field.ID)
	switch c.op {
	case isNull:
		return stats.Nulls != 0
	case notNull:
		return stats.Nulls != file.Rows
	case notIn:
		mayHoldNaN := c.field.Type.Kind.IsFloating() && stats.NaNs != 0
		oneValue := stats.Nulls == 0 && !mayHoldNaN && stats.Lower != nil && schema.Compare(stats.Lower, stats.Upper) == 0
		return !oneValue || !c.lists(stats.Lower)
	}
	if stats.Nulls == file.Rows || stats.NaNs == file.Rows {
		return false
	}
	if isNaN(stats.Lower) || isNaN(stats.Upper) {
		return true
	}
	return slices.ContainsFunc(c.values, func(v schema.Value) bool { return inRange(c.op, v, stats.Lower, stats.Upper) })
}

// inRange reports whether some x from lower to upper satisfies "x op v". A nil
// bound is open.
func inRange(op operator, v, lower, upper schema.Value) bool {
	switch op {
	case less:
		return lower == nil || schema.Compare(lower, v) < 0
	case atMost:
		return lower == nil || schema.Compare(lower, v) <= 0
	case greater:
		return upper == nil || schema.Compare(upper, v) > 0
	case atLeast:
		return upper == nil || schema.Compare(upper, v) >= 0
	default:
		return inRange(atMost, v, lower, upper) && inRange(atLeast, v, lower, upper)
	}
}

func (c *Condition) lists(value schema.Value) bool {
	return slices.ContainsFunc(c.values, func(v schema.Value) bool { return schema.Compare(v, value) == 0 })
}

func isNaN(v schema.Value) bool {
	f, ok := v.(float64)
	return ok && math.IsNaN(f)
}

// allowsPartition judges one predicate by each partition field that derives
// from its column.
func (c *Condition) allowsPartition(partition *table.Partition) bool {
	for i, field := range partition.Spec.Fields {
		if field.SourceID == c.field.ID && !c.allowsValue(field.Transform, partition.Values[i]) {
			return false
		}
	}
	return true
}

func (c *Condition) allowsValue(transform table.Transform, value schema.Value) bool {
	if transform != nil {
		// A void transform is null for every row, and declines every value.
		if _, informative := transform.Apply(zero(c.field.Type)); !informative {
			return true
		}
	}
	switch {
	case c.op == isNull || c.op == notNull:
		return (value == nil) == (c.op == isNull)
	case c.op == notIn:
		return transform != nil || !c.lists(value)
	case value == nil:
		return false
	case transform == nil:
		return slices.ContainsFunc(c.values, func(v schema.Value) bool { return inRange(c.op, v, value, value) })
	case c.op != in && !transform.PreservesOrder():
		return true
	}
	return slices.ContainsFunc(c.values, func(v schema.Value) bool {
		op := c.op
		switch op {
		case less:
			op, v = atMost, step(c.field.Type, v, -1)
		case greater:
			op, v = atLeast, step(c.field.Type, v, +1)
		}
		derived, ok := transform.Apply(v)
		return !ok || inRange(op, derived, value, value)
	})
}

// step returns v's neighbour if its type has one, else v. It lets
// "ts < midnight" exclude the day that starts at that midnight.
func step(t schema.Type, v schema.Value, direction int64) schema.Value {
	switch v := v.(type) {
	case int64:
		if next := v + direction; (next > v) == (direction > 0) && (t.Kind != schema.Int32 || next == int64(int32(next))) {
			return next
		}
	case *big.Int:
		return new(big.Int).Add(v, big.NewInt(direction))
	case time.Time:
		tick := time.Duration(math.Pow10(9 - t.Precision))
		if v.Truncate(tick).Equal(v) {
			return v.Add(time.Duration(direction) * tick)
		}
	}
	return v
}

func zero(t schema.Type) schema.Value {
	switch t.Kind {
	case schema.Boolean:
		return false
	case schema.Float, schema.Double:
		return 0.0
	case schema.Decimal:
		return new(big.Int)
	case schema.Timestamp, schema.TimestampTZ:
		return time.Unix(0, 0).UTC()
	case schema.String:
		return ""
	case schema.Binary, schema.Fixed:
		return make([]byte, t.Length)
	case schema.UUID:
		return make([]byte, 16)
	default:
		return int64(0)
	}
}
