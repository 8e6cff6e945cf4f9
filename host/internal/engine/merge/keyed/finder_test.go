package keyed

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/parquet"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/store/storetest"
)

// keyType makes the values of one key column: a different one for each n, which may be negative.
type keyType struct {
	stored, wanted schema.Type // wanted is zero if it is the same
	value          func(n int) schema.Value
}

func kindOf(kind schema.Kind) schema.Type { return schema.Type{Kind: kind} }

func decimalOf(precision int) schema.Type {
	return schema.Type{Kind: schema.Decimal, Precision: precision, Scale: 2}
}

var keyTypes = []keyType{
	{stored: kindOf(schema.Int64), value: func(n int) schema.Value { return int64(n) << 40 }},
	{stored: kindOf(schema.Int32), value: func(n int) schema.Value { return int64(n) }},
	{stored: kindOf(schema.Int16), value: func(n int) schema.Value { return int64(n) }},
	{stored: kindOf(schema.Int32), wanted: kindOf(schema.Int64), value: func(n int) schema.Value { return int64(n) }},
	{stored: kindOf(schema.Boolean), value: func(n int) schema.Value { return n%2 == 0 }},
	{stored: kindOf(schema.String), value: func(n int) schema.Value { return strings.Trim(fmt.Sprint(n), "0") }},
	// Bounds are cut at 64 bytes: before these differ, and within a character where they do.
	{stored: kindOf(schema.String), value: func(n int) schema.Value { return strings.Repeat("é", 40) + fmt.Sprint(n) }},
	{stored: kindOf(schema.String), value: func(n int) schema.Value {
		return fmt.Sprint(strings.Repeat("z", 61), string(rune(0x800+n)), "日本", n)
	}},
	{stored: kindOf(schema.Binary), value: func(n int) schema.Value { return []byte{byte(n * 37), byte(n >> 8)} }},
	{stored: kindOf(schema.Binary), value: func(n int) schema.Value { return append(bytes.Repeat([]byte{0xff}, 63), byte(n), byte(n>>8)) }},
	{stored: decimalOf(9), value: func(n int) schema.Value { return big.NewInt(int64(n)) }},
	{stored: decimalOf(9), wanted: decimalOf(30), value: func(n int) schema.Value { return big.NewInt(int64(n)) }},
	{stored: decimalOf(30), value: func(n int) schema.Value { return new(big.Int).Lsh(big.NewInt(int64(n)), 70) }},
	{stored: schema.Type{Kind: schema.Timestamp, Precision: 3}, value: func(n int) schema.Value { return time.UnixMilli(int64(n)).UTC() }},
	{stored: schema.Type{Kind: schema.Timestamp, Precision: 9}, value: func(n int) schema.Value { return time.Unix(int64(n)*9999, 7).UTC() }},
	{stored: kindOf(schema.Double), value: func(n int) schema.Value {
		if special := []float64{0, math.NaN(), math.Copysign(0, -1), math.Inf(1)}; n >= 0 && n < len(special) {
			return special[n]
		}
		return float64(n) / 4
	}},
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// randomKeys returns a key's columns as files store them and as the table has them, and distinct keys in order.
func randomKeys(random *rand.Rand) (stored, wanted schema.Schema, keys []row) {
	keys = make([]row, 1500)
	width := 1 + random.IntN(3)
	for id := range width {
		of, values := oneOf(random, keyTypes...), oneOf(random, 1, 3, 40, 2000)
		if id == width-1 {
			values = 2000
		}
		field := schema.Field{ID: id, Name: fmt.Sprint("k", id), Type: of.stored, Required: random.IntN(3) > 0}
		stored = append(stored, field)
		if of.wanted.Kind != 0 {
			field.Type = of.wanted
		}
		wanted = append(wanted, field)
		hasNulls := !field.Required && random.IntN(2) == 0
		for i := range keys {
			value := of.value(random.IntN(values) - values/2)
			if hasNulls && random.IntN(10) == 0 {
				value = nil
			}
			keys[i] = append(keys[i], value)
		}
	}
	slices.SortFunc(keys, CompareKeys)
	return stored, wanted, slices.CompactFunc(keys, func(a, b row) bool { return CompareKeys(a, b) == 0 })
}

func (r *sortedRun) randomFile(random *rand.Rand, columns schema.Schema, rows []row) []byte {
	if random.IntN(2) == 0 {
		return r.ownFile(columns, rewrite.WriterSettings{
			Codec: "snappy", PageRows: oneOf[int64](random, 1, 9, 50, 0), PageBytes: oneOf[int64](random, 0, 200),
			RowGroupBytes: oneOf[int64](random, 0, 2000), NoDictionary: random.IntN(2) == 0, PageV2: random.IntN(2) == 0,
			DictionaryBytes: oneOf[int64](random, 0, 100), NoStatistics: oneOf(random, nil, nil, nil, []int{0}, []int{1}),
		}, rows)
	}
	return arrowFile(columns, oneOf(random, 30, 200, 5000), rows,
		parquet.WithCreatedBy(oneOf(random, "parquet-cpp-arrow version 21.0.0", "parquet-cpp-arrow version 21.0.0", "unknown")),
		parquet.WithPageIndexEnabled(random.IntN(3) > 0), parquet.WithStats(random.IntN(6) > 0), parquet.WithBatchSize(8),
		parquet.WithDataPageSize(oneOf[int64](random, 1, 300, 1<<20)), parquet.WithDictionaryDefault(random.IntN(2) == 0))
}

func TestAFinderAgreesWithASearchOfAllKeys(t *testing.T) {
	for seed := range 200 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			stored, wanted, keys := randomKeys(random)
			run := newSortedRun(t, wanted...)
			var sought []int
			var want []foundKey
			storedShare, soughtShare := oneOf(random, 0.1, 0.7, 1), oneOf(random, 0.005, 0.05, 0.5, 1)
			for part := range slices.Chunk(allRows(len(keys)), oneOf(random, 300, 2000)) {
				var rows []row
				deleted := roaring64.New()
				for _, i := range part {
					isStored, isSought, isDeleted := random.Float64() < storedShare, random.Float64() < soughtShare, random.IntN(8) == 0
					if isSought {
						sought = append(sought, i)
					}
					if !isStored {
						continue
					}
					if isDeleted {
						deleted.AddInt(len(rows))
					} else if isSought {
						want = append(want, foundKey{i, len(run.files), int64(len(rows))})
					}
					rows = append(rows, keys[i])
				}
				if len(rows) == 0 {
					continue
				}
				data := run.randomFile(random, stored, rows)
				file := run.add(oneOf(random, data, padded(bytes.Clone(data)), padded(bytes.Clone(data))), rows)
				file.Input.Location = oneOf(random, "", storetest.RemotePrefix) + file.Input.Location
				file.Input.Deleted = func(context.Context, *rewrite.Workspace) (*roaring64.Bitmap, error) { return deleted, nil }
				if random.IntN(8) == 0 {
					file.Min, file.Max = nil, nil
				}
			}
			got, err := run.find(batchOf(wanted, keys), sought, oneOf(random, 1, 17, 5000))
			if err != nil || !slices.Equal(got, want) {
				t.Fatalf("with the key %v: got %.300s and the error %v, want %.300s", wanted, fmt.Sprint(got), err, fmt.Sprint(want))
			}
		})
	}
}

var numberKey = typed(0, "number", schema.Int64, true)

func numberRows(numbers ...int64) (rows []row) {
	for _, n := range numbers {
		rows = append(rows, row{n})
	}
	return rows
}

func TestAKeyColumnThatIsNotStoredIsFilledIn(t *testing.T) {
	run := newSortedRun(t, typed(1, "day", schema.String, true), numberKey)
	data := run.ownFile(schema.Schema{numberKey}, rewrite.WriterSettings{Codec: "snappy"}, numberRows(1, 2, 3))
	run.add(data, []row{{"b", int64(1)}, nil, {"b", int64(3)}}).Input.Constants = map[int]schema.Value{1: "b"}
	got, err := run.findAll([]row{{"a", int64(1)}, {"b", int64(2)}, {"c", int64(3)}}, 3)
	if want := []foundKey{{1, 0, 1}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and the error %v, want %v", got, err, want)
	}
}

func TestTheBoundsOfAnUnknownWriterAreNotTrusted(t *testing.T) {
	const marker = 0x1122334455667700
	rows := numberRows(1, 2, marker+0x70)
	for writer, isTrusted := range map[string]bool{"parquet-mr version 1.15.2": true, "homemade version 1": false} {
		run := newSortedRun(t, numberKey)
		data := arrowFile(run.key, 10, rows, parquet.WithCreatedBy(writer), parquet.WithDictionaryDefault(false))
		// Only the footer's copies of the greatest value are lowered.
		footer := len(data) - 8 - int(data[len(data)-8]) - int(data[len(data)-7])<<8
		copy(data[footer:], bytes.ReplaceAll(data[footer:], []byte{0x70, 0x77, 0x66}, []byte{0x10, 0x77, 0x66}))
		run.add(data, rows)
		if got := must(run.findAll(rows[2:], 1)); (len(got) == 0) != isTrusted {
			t.Errorf("%s: found %v, want its bounds trusted: %t", writer, got, isTrusted)
		}
	}
}

func TestAFinderRefusesKeysThatAreOutOfOrder(t *testing.T) {
	text := typed(1, "text", schema.String, true)
	for name, c := range map[string]struct {
		key          schema.Schema
		stored, keys []row
		want         string
	}{
		"within a page":  {schema.Schema{numberKey}, numberRows(1, 3, 2, 4), numberRows(3), "row 3 repeats a key, or is out of key order"},
		"repeated":       {schema.Schema{numberKey}, numberRows(1, 2, 3, 4, 4, 5), numberRows(4, 5), "row 5 repeats"},
		"between pages":  {schema.Schema{numberKey}, numberRows(1, 2, 3, 4, 11, 12, 13, 14, 5, 6, 7, 8, 20), numberRows(6), "row 9 repeats"},
		"a later column": {schema.Schema{numberKey, text}, []row{{int64(1), "a"}, {int64(1), "c"}, {int64(1), "b"}}, []row{{int64(1), "b"}}, "row 3 repeats"},
		"those sought":   {schema.Schema{numberKey}, numberRows(1, 2, 3), numberRows(2, 1), "keys to look up repeat, or are out of order"},
	} {
		run := newSortedRun(t, c.key...)
		run.add(run.ownFile(c.key, rewrite.WriterSettings{Codec: "snappy", PageRows: 4}, c.stored), c.stored)
		if _, err := run.findAll(c.keys, 1); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got the error %v, want one with %q", name, err, c.want)
		}
	}
}
