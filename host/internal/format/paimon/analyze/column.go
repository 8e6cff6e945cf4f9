package analyze

import (
	"encoding/binary"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/sketch/distinct"
	"maintd/host/internal/table"
)

// columnProfile is a table.Summary of what Spark's ANALYZE reports.
type columnProfile struct {
	field         schema.Field
	distinct      distinct.Counter
	values, nulls int64
	counted       int64 // stands for distinct after Finish
	// Text and binary have lengths, and the other types bounds.
	totalLength, maxLength int64
	low, high              schema.Value
	hasNaN                 bool
}

func newColumnProfile(field schema.Field) table.Summary { return &columnProfile{field: field} }

func (p *columnProfile) Memory() int64 { return p.distinct.Memory() }

func (p *columnProfile) Finish() {
	p.counted, p.distinct = max(p.counted, p.distinct.Count()), distinct.Counter{}
}

func (p *columnProfile) Add(c *column.Column) {
	values, kind := c.Values(), p.field.Type.Kind
	p.values, p.nulls = p.values+int64(values), p.nulls+int64(c.Rows-values)
	if kind == schema.String || kind == schema.Binary {
		p.addLengths(c)
		return
	}
	stats := c.Stats()
	p.hasNaN = p.hasNaN || stats.NaNs > 0
	if stats.Min != nil {
		p.widen(c.Leaf.Decode(stats.Min), c.Leaf.Decode(stats.Max))
	}
	var room [16]byte
	for i := range values {
		switch value := c.Value(i); {
		case kind.IsFloating():
			p.distinct.Add(binary.LittleEndian.AppendUint64(room[:0], sqlBits(column.Real(value))))
		case c.Leaf.Physical == column.Int96: // which has two spellings before 1970
			seconds, nanos := c.Leaf.Instant(value)
			p.distinct.Add(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(room[:0], uint64(seconds)), uint64(nanos)))
		default:
			p.distinct.Add(value)
		}
	}
}

// sqlBits is equal for numbers that SQL groups together: the zeros, and all NaN.
func sqlBits(number float64) uint64 {
	switch {
	case number == 0:
		return 0
	case math.IsNaN(number):
		return math.MaxUint64
	default:
		return math.Float64bits(number)
	}
}

func (p *columnProfile) addLengths(c *column.Column) {
	for i := range c.Values() {
		value := c.Value(i)
		length := int64(len(value))
		if p.field.Type.Kind == schema.String {
			length = int64(utf8.RuneCount(value))
		}
		p.totalLength, p.maxLength = p.totalLength+length, max(p.maxLength, length)
		p.distinct.Add(value)
	}
}

func (p *columnProfile) widen(low, high schema.Value) {
	if low != nil && (p.low == nil || schema.Compare(low, p.low) < 0) {
		p.low = low
	}
	if schema.Compare(high, p.high) > 0 {
		p.high = high
	}
}

func (p *columnProfile) Merge(summary table.Summary) {
	other := summary.(*columnProfile)
	p.distinct.Merge(&other.distinct)
	p.values, p.nulls, p.hasNaN = p.values+other.values, p.nulls+other.nulls, p.hasNaN || other.hasNaN
	p.totalLength, p.maxLength = p.totalLength+other.totalLength, max(p.maxLength, other.maxLength)
	p.widen(other.low, other.high)
}

func (p *columnProfile) figures() table.ColumnStatistics {
	p.Finish()
	t := p.field.Type
	average, longest := nominalLength(t), nominalLength(t)
	if p.values > 0 && (t.Kind == schema.String || t.Kind == schema.Binary) {
		average, longest = (p.totalLength+p.values-1)/p.values, p.maxLength
	}
	figures := table.ColumnStatistics{
		Field: p.field, Distinct: min(p.counted, p.values), Nulls: new(p.nulls), AverageLength: &average, MaxLength: &longest,
	}
	if !p.hasNaN && isSafeBound(p.low) && isSafeBound(p.high) {
		figures.Min, figures.Max = p.low, p.high
	}
	return figures
}

// nominalLength is the size that Spark assumes for a value.
func nominalLength(t schema.Type) int64 {
	switch t.Kind {
	case schema.Boolean, schema.Int8:
		return 1
	case schema.Int16:
		return 2
	case schema.Int32, schema.Float, schema.Date, schema.Time:
		return 4
	case schema.String:
		return 20
	case schema.Binary:
		return 100
	case schema.Decimal:
		if t.Precision > 18 {
			return 16
		}
	}
	return 8
}

// isSafeBound leaves out what planners cannot calculate with, and the years that Java cannot parse.
// Java parses the statistics in every commit, which would then fail.
func isSafeBound(bound schema.Value) bool {
	switch v := bound.(type) {
	case float64:
		return !math.IsInf(v, 0)
	case time.Time:
		return v.Year() >= 1 && v.Year() <= 9999
	default:
		return bound != nil
	}
}

// spellBound writes a bound as Java's serializer for the type parses it.
func spellBound(t schema.Type, bound schema.Value) string {
	switch v := bound.(type) {
	case nil:
		return ""
	case int64:
		if t.Kind == schema.Time {
			v /= int64(time.Millisecond)
		}
		return strconv.FormatInt(v, 10)
	case time.Time:
		return v.UTC().Format("2006-01-02 15:04:05.999999999")
	default:
		return schema.Format(t, bound)
	}
}
