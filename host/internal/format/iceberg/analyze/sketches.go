package analyze

import (
	"encoding/binary"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/sketch/theta"
	"maintd/host/internal/table"
)

// columnSketch is a table.Summary of a column's single-value serialisations.
type columnSketch struct{ *theta.Sketch }

func newColumnSketch(schema.Field) table.Summary { return columnSketch{theta.New()} }

func (s columnSketch) Merge(other table.Summary) { s.Union(other.(columnSketch).Sketch) }

func (s columnSketch) Finish() { s.Shrink() }

// Add relies on Parquet's plain encoding being Iceberg's serialisation for every
// type but decimal.
func (s columnSketch) Add(c *column.Column) {
	var room [8]byte
	for i := range c.Values() {
		value := c.Value(i)
		if c.Leaf.Type.Kind == schema.Decimal {
			if c.Leaf.Physical != column.FixedBytes {
				value = binary.BigEndian.AppendUint64(room[:0], uint64(column.Int(value)))
			}
			value = withoutSignExtension(value)
		}
		s.Sketch.Add(value)
	}
}

func withoutSignExtension(number []byte) []byte {
	for len(number) > 1 && int8(number[0]) == int8(number[1])>>7 {
		number = number[1:]
	}
	return number
}
