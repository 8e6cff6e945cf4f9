package keyed

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

func TestPrefixesOrderKeysAsTheirValuesDo(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 5))
	kinds := []column.Leaf{
		{Type: schema.Type{Kind: schema.Int32}, Physical: column.Int32, Width: 4},
		{Type: schema.Type{Kind: schema.Int64}, Physical: column.Int64, Width: 8},
		{Type: schema.Type{Kind: schema.String}, Physical: column.ByteArray},
		{Type: schema.Type{Kind: schema.Boolean}, Physical: column.Boolean, Width: 1},
	}
	long := strings.Repeat("x", 16)
	values := map[column.Physical][][]byte{column.Boolean: {{0}, {1}}}
	for _, text := range []string{"", "\x00", "\xff", long[:4], long[:8] + "a", long[:8] + "b", long, long + "a"} {
		values[column.ByteArray] = append(values[column.ByteArray], []byte(text))
	}
	for _, leaf := range kinds[:2] {
		for _, n := range []int64{math.MinInt64, math.MinInt32, -1, 0, 1, math.MaxInt64} {
			if value, fits := leaf.AppendInt(nil, n); fits {
				values[leaf.Physical] = append(values[leaf.Physical], value)
			}
		}
	}
	for range 400 {
		s := &shape{}
		for i := range 1 + r.IntN(5) {
			leaf := kinds[max(r.IntN(6)-2, r.IntN(2))]
			leaf.Index, leaf.MaxDef = i, int16(r.IntN(6)/5)
			s.key = append(s.key, &leaf)
		}
		s.prefixed, s.prefixIsKey = planPrefix(s.key)
		run := &cursor{record: record{batch: column.NewBatch(s.key)}}
		run.batch.Rows = 60
		for i, c := range run.batch.Columns {
			for row, choices := 0, values[c.Leaf.Physical]; row < run.batch.Rows; row++ {
				if i < row%len(s.key) { // so that late columns decide too
					c.AppendScalar(choices[0])
				} else if c.Leaf.MaxDef > 0 && r.IntN(3) == 0 {
					c.AppendNull()
				} else {
					c.AppendScalar(choices[r.IntN(len(choices))])
				}
			}
		}
		run.prefixes = s.prefixes(nil, run.batch)
		for a := range run.batch.Rows {
			for b := range run.batch.Rows {
				if s.precedes(run, a, run, b) != (s.compareKeys(run.at(a), run.at(b)) < 0) {
					t.Fatalf("the prefixes %x and %x of a key of %d columns mislead", run.prefixes[a], run.prefixes[b], len(s.key))
				}
			}
		}
	}
}
