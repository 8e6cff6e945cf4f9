package keyed

import (
	"math"
	"strings"
	"testing"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

func TestArithmeticIsJavas(t *testing.T) {
	tiny, long := schema.Type{Kind: schema.Int8}, schema.Type{Kind: schema.Int64}
	decimal := func(precision int) schema.Type {
		return schema.Type{Kind: schema.Decimal, Precision: precision, Scale: 1}
	}
	const most = "9999999999999999999.9"
	for _, c := range []struct {
		Aggregate
		schema.Type
		steps string // a value that starts with ~ is retracted
		want  string
	}{
		{Aggregate{Function: sum}, tiny, "127 1", "-128"},
		{Aggregate{Function: sum}, tiny, "~-128", "-128"},
		{Aggregate{Function: sum, FailOnOverflow: true}, tiny, "127 1", "is too large"},
		{Aggregate{Function: sum, FailOnOverflow: true}, long, "5 0 ~0 ~7", "-2"},
		{Aggregate{Function: sum, FailOnOverflow: true}, long, "9223372036854775807 1", "is too large"},
		{Aggregate{Function: product, FailOnOverflow: true}, long, "-9223372036854775808 -1", "is too large"},
		{Aggregate{Function: product}, long, "~2 -7 ~2", "-3"},
		{Aggregate{Function: product}, long, "7 ~0", "cannot be divided"},
		{Aggregate{Function: sum}, schema.Type{Kind: schema.Float}, "16777216 1 1", "1.6777216e+07"},
		{Aggregate{Function: sum}, schema.Type{Kind: schema.Double}, "~0", "-0"},
		{Aggregate{Function: sum}, decimal(2), "9.9 9.9", "19.8"},
		{Aggregate{Function: sum}, decimal(20), most + " 0.1", "null"},
		{Aggregate{Function: sum}, decimal(20), most + " 0.1 2.0", "2.0"},
		{Aggregate{Function: product}, decimal(2), "-0.5 0.5", "-0.3"},
		{Aggregate{Function: product}, decimal(2), "5.0 2.0", "null"},
		{Aggregate{Function: product}, decimal(2), "1.0 ~-4.0", "-0.3"},
		{Aggregate{Function: product}, decimal(2), "1.0 ~3.0", "cannot be divided"},
		{Aggregate{Function: greatest}, long, "1 ~1", "fields.c.ignore-retract"},
	} {
		node := must(column.NewLayout(schema.Schema{{Name: "c", Type: c.Type}}, column.Storage{})).Root.Children[0]
		a, got := newAggregator(c.Aggregate, node), "null"
		var result cell
		var err error
		for step := range strings.FieldsSeq(c.steps) {
			text, isRetracted := strings.CutPrefix(step, "~")
			apply := map[bool]func(cell, cell) (cell, error){false: a.add, true: a.retract}[isRetracted]
			result, err = apply(result, cell{value: must(node.Leaf.Encode(must(schema.Parse(c.Type, text))))})
		}
		if !result.isNull() {
			got = schema.Format(c.Type, node.Leaf.Decode(result.value))
		}
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("the %s of %s as %s is %s, %v; want %s", c.Function, c.steps, c.Type, got, err, c.want)
		}
	}
}

func TestTheTwoSpellingsOfAnEarlyTimestampAreOneKey(t *testing.T) {
	nanos := schema.Schema{{Name: "at", Type: schema.Type{Kind: schema.Timestamp, Precision: 9}}}
	leaf := must(column.NewLayout(nanos, column.Storage{Int96: true})).Leaves[0]
	forwards, _ := leaf.AppendInstant(nil, -1, 999_999_999)
	backwards, _ := leaf.AppendInstant(nil, 0, 0)
	for i := range 8 {
		backwards[i] = math.MaxUint8 // one nanosecond before the day
	}
	if order := compareValues(leaf, forwards, backwards); order != 0 {
		t.Errorf("got %d", order)
	}
}
