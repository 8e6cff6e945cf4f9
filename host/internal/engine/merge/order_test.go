package merge

import (
	"bytes"
	"encoding/hex"
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// keyOfRow returns the key of one row, whose fields have the ids 0, 1 and so on.
func keyOfRow(order Order, types []schema.Type, row ...schema.Value) []byte {
	var columns schema.Schema
	for id, t := range types {
		columns = append(columns, schema.Field{ID: id, Name: "c", Type: t})
	}
	layout := must(column.NewLayout(columns, column.Storage{Int96: true}))
	batch := column.NewBatch(layout.Leaves)
	for i, c := range batch.Columns {
		if row[i] == nil {
			c.AppendNull()
		} else {
			c.AppendScalar(must(c.Leaf.Encode(row[i])))
		}
	}
	return must(must(order.bind(layout)).appendKey(nil, batch, 0))
}

func TestKeysAreInJavasOrder(t *testing.T) {
	huge := new(big.Int).Sub(schema.PowerOfTen(38), big.NewInt(1))
	reals := []schema.Value{math.Inf(-1), -1.5, math.Copysign(0, -1), 0.0, 1.5, math.Inf(1), math.Copysign(math.NaN(), -1)}
	for _, c := range []struct {
		schema.Type
		ascending []schema.Value
	}{
		{schema.Type{Kind: schema.Boolean}, []schema.Value{false, true}},
		{schema.Type{Kind: schema.Int32}, []schema.Value{int64(math.MinInt32), int64(-1), int64(0), int64(256), int64(math.MaxInt32)}},
		{schema.Type{Kind: schema.Int64}, []schema.Value{int64(math.MinInt64), int64(-1), int64(0), int64(math.MaxInt64)}},
		{schema.Type{Kind: schema.Float}, reals},
		{schema.Type{Kind: schema.Double}, reals},
		{schema.Type{Kind: schema.Decimal, Precision: 38}, []schema.Value{new(big.Int).Neg(huge), big.NewInt(-1), big.NewInt(0), huge}},
		{schema.Type{Kind: schema.Timestamp, Precision: 9}, []schema.Value{time.Unix(-1e10, 0), time.Unix(-1, 5), time.Unix(0, 0), time.Unix(0, 1)}},
		{schema.Type{Kind: schema.String}, []schema.Value{"", "\x00", "\x00\x00", "\x00\x01", "\x01", "a", "a\x00", "ab", "\uffff", "\U00010000"}},
		{schema.Type{Kind: schema.Fixed, Length: 1}, []schema.Value{[]byte{0}, []byte{0x7f}, []byte{0x80}}},
	} {
		same := func(v schema.Value) (schema.Value, error) { return v, nil }
		for _, field := range []SortField{{}, {Descending: true, NullsLast: true}, {Term: Term{Transform: same}}} {
			// The second field ascends against the first, and must never decide.
			order, types := Order{Fields: []SortField{field, {Term: Term{ID: 1}}}}, []schema.Type{c.Type, {Kind: schema.Boolean}}
			var before schema.Value
			for _, value := range c.ascending {
				low, high := before, value
				if field.Descending {
					low, high = high, low
				}
				if bytes.Compare(keyOfRow(order, types, low, true), keyOfRow(order, types, high, nil)) >= 0 {
					t.Errorf("%s, descending %t: %v does not come before %v", c.Type, field.Descending, low, high)
				}
				before = value
			}
		}
	}
}

func TestAZOrderInterleavesBits(t *testing.T) {
	long, text := schema.Type{Kind: schema.Int64}, schema.Type{Kind: schema.String}
	for _, c := range []struct {
		ZOrder
		types []schema.Type
		row   []schema.Value
		want  string
	}{
		{ZOrder{}, []schema.Type{long, {Kind: schema.Int32}}, []schema.Value{int64(3), int64(-1)}, "9555555555555555555555555555555f"},
		{ZOrder{MaxBytes: 3}, []schema.Type{long, long}, []schema.Value{nil, int64(0)}, "400000"},
		{ZOrder{VarLength: 1}, []schema.Type{text, long}, []schema.Value{"\x7fz", int64(1)}, "6aaa00000000000001"},
		{ZOrder{VarLength: 2}, []schema.Type{text}, []schema.Value{"aé"}, "6100"},
		{ZOrder{}, []schema.Type{{Kind: schema.Float}}, []schema.Value{-2.0}, "3fffffffffffffff"},
		{ZOrder{}, []schema.Type{{Kind: schema.Boolean}}, []schema.Value{true}, "8100000000000000"},
		{ZOrder{}, []schema.Type{{Kind: schema.TimestampTZ, Precision: 6}}, []schema.Value{time.Unix(2, 5000)}, "8000000000000002"},
		{ZOrder{}, []schema.Type{{Kind: schema.Timestamp, Precision: 6}}, []schema.Value{time.Unix(0, 5000)}, "8000000000000005"},
	} {
		c.IDs = []int{0, 1}[:len(c.types)]
		if got := hex.EncodeToString(keyOfRow(Order{ZOrder: &c.ZOrder}, c.types, c.row...)); got != c.want {
			t.Errorf("%v: got %s, want %s", c.row, got, c.want)
		}
	}
}

func TestWhatHasNoOrderIsRefusedByName(t *testing.T) {
	columns := schema.Schema{
		{ID: 1, Name: "price", Type: schema.Type{Kind: schema.Decimal, Precision: 9}},
		{ID: 2, Name: "tags", Type: schema.Type{Kind: schema.List, Fields: []schema.Field{{ID: 3, Type: schema.Type{Kind: schema.String}}}}},
	}
	by := func(id int) Order { return Order{Fields: []SortField{{Term: Term{ID: id}}}} }
	for phrase, order := range map[string]Order{
		"decimal column price": {ZOrder: &ZOrder{IDs: []int{1}}}, "by tags": by(2), "by element": by(3), "field 4": by(4),
	} {
		if err := order.Check(columns); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want an error with %q", err, phrase)
		}
	}
}
