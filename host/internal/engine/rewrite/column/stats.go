package column

import (
	"bytes"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"maintd/host/internal/base/schema"
)

// Stats sums up some rows of one leaf. The bounds are stored values; they leave
// out NaN, and are nil if nothing else is there.
type Stats struct {
	Levels, Nulls, NaNs int64
	Min, Max            []byte
	// Extent takes their place for a geometry. A geography has neither.
	Extent *Extent
}

// Stats measures a column. The bounds are valid until it changes.
func (c *Column) Stats() Stats { return c.StatsAs(c.Leaf.Type.Kind) }

// StatsAs is Stats for values that are stored alike but are of another kind, as a file's bytes are a table's geometries.
func (c *Column) StatsAs(kind schema.Kind) Stats {
	values := c.Values()
	s := Stats{Levels: int64(c.Levels()), Nulls: int64(c.Levels() - values)}
	if values == 0 {
		return s
	}
	if kind == schema.Geometry {
		s.Extent = c.extent()
	}
	if kind.IsGeospatial() {
		return s
	}
	var lowest, highest int
	switch c.Leaf.Physical {
	case Int32:
		lowest, highest = intExtremes(arrow.GetData[int32](c.Data))
	case Int64:
		lowest, highest = intExtremes(arrow.GetData[int64](c.Data))
	case Float:
		lowest, highest, s.NaNs = floatExtremes(arrow.GetData[float32](c.Data))
	case Double:
		lowest, highest, s.NaNs = floatExtremes(arrow.GetData[float64](c.Data))
	case ByteArray:
		s.Min, s.Max = c.extremes(bytes.Compare)
		return s
	default:
		s.Min, s.Max = c.extremes(c.Leaf.Compare)
		return s
	}
	if s.NaNs < int64(values) {
		s.Min, s.Max = c.Value(lowest), c.Value(highest)
	}
	return s
}

func (c *Column) extremes(compare func(a, b []byte) int) (low, high []byte) {
	low, high = c.Value(0), c.Value(0)
	for i := range c.Values() {
		if value := c.Value(i); compare(value, low) < 0 {
			low = value
		} else if compare(value, high) > 0 {
			high = value
		}
	}
	return low, high
}

func intExtremes[T int32 | int64](values []T) (lowest, highest int) {
	low, high := values[0], values[0]
	for i, v := range values {
		if v < low {
			low, lowest = v, i
		} else if v > high {
			high, highest = v, i
		}
	}
	return lowest, highest
}

func floatExtremes[T float32 | float64](values []T) (lowest, highest int, nans int64) {
	low, high := math.Inf(1), math.Inf(-1)
	for i, value := range values {
		v := float64(value)
		if math.IsNaN(v) {
			nans++
			continue
		}
		if v < low || v == low && (v != 0 || math.Signbit(v)) {
			low, lowest = v, i
		}
		if v > high || v == high && (v != 0 || !math.Signbit(v)) {
			high, highest = v, i
		}
	}
	return lowest, highest, nans
}

// MaxBoundBytes is how much of a ByteArray bound Add keeps. A Max of that length may
// be only the start of the greatest value.
const MaxBoundBytes = 16 << 10

// Add takes in the figures of further rows, and copies the bounds that it keeps.
func (s *Stats) Add(leaf *Leaf, more Stats) {
	s.Levels += more.Levels
	s.Nulls += more.Nulls
	s.NaNs += more.NaNs
	if more.Extent != nil {
		s.Extent = s.Extent.union(more.Extent)
	}
	if more.Min == nil {
		return
	}
	if leaf.Physical == ByteArray {
		more.Min = more.Min[:min(len(more.Min), MaxBoundBytes)]
		more.Max = more.Max[:min(len(more.Max), MaxBoundBytes)]
	}
	if s.Min == nil || leaf.Compare(more.Min, s.Min) < 0 {
		s.Min = bytes.Clone(more.Min)
	}
	if s.Max == nil || leaf.Compare(more.Max, s.Max) > 0 {
		s.Max = bytes.Clone(more.Max)
	}
}
