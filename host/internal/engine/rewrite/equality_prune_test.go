package rewrite_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math"
	"math/big"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/merge"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
)

// These tests are of the row groups and pages that equality deletes pass over.

// findDeleted returns the positions that some deletes remove from each input. The task has no inputs
// of its own, like one that only compacts deletes. Room, unless 0, is all that the operator gets.
func findDeleted(t *testing.T, engine *rewrite.Engine, deletes *merge.EqualityDeletes, room int64, inputs ...rewrite.Input) [][]uint64 {
	t.Helper()
	found := make([][]uint64, len(inputs))
	task := rewrite.Task{Schema: pairs, Needs: rewrite.Needs{Others: inputs}}
	task.Pipeline = func(ctx context.Context, w *rewrite.Workspace, _ *rewrite.Sink) error {
		applied, err := deletes.Apply(ctx, w, inputs)
		for i, input := range applied {
			if input.Deleted != nil {
				found[i] = must(input.Deleted(ctx, w)).ToArray()
			}
		}
		return err
	}
	if room > 0 {
		cramp(&task, room)
	}
	if err := engine.Read(t.Context(), task, nil, func(*rewrite.Workspace) (rewrite.Consumer, error) { return nil, nil }); err != nil {
		t.Fatal(err)
	}
	return found
}

// asJava has arrow-go write indexes and bloom filters, under the name of a writer whose statistics are used.
func asJava(groupRows int, pageRows, bloomBytes int64) foreignFile {
	return foreignFile{groupRows: groupRows, properties: []parquet.WriterProperty{
		parquet.WithCreatedBy("parquet-mr version 1.15.2 (build 0)"), parquet.WithPageIndexEnabled(true),
		parquet.WithDictionaryDefault(false), parquet.WithBatchSize(pageRows), parquet.WithDataPageSize(1),
		parquet.WithBloomFilterEnabled(bloomBytes > 0), parquet.WithMaxBloomFilterBytes(max(bloomBytes, 32)),
	}}
}

// writeSomehow picks a writer, its sizes, and how the file will be fetched.
func (g *generator) writeSomehow(t *testing.T, columns schema.Schema, rows []any) rewrite.Input {
	writer := asJava(pick(g, 0, 40, 150), pick[int64](g, 7, 30, 1000), pick[int64](g, 0, 64, 4096))
	writer.properties = append(writer.properties, parquet.WithPageIndexEnabled(!g.oneIn(4)))
	input := writer.write(t, columns, rows)
	if g.oneIn(2) {
		settings := rewrite.WriterSettings{
			Codec: "uncompressed", PageRows: pick[int64](g, 5, 33, 0), PageBytes: pick[int64](g, 200, 0), RowGroupBytes: pick[int64](g, 4<<10, 0),
			NoDictionary: g.oneIn(2), PageV2: g.oneIn(3), BloomFilters: map[int]float64{},
		}
		for _, f := range columns.Scalars() {
			if g.oneIn(8) {
				settings.NoStatistics = append(settings.NoStatistics, f.ID)
			}
			if !g.oneIn(3) {
				settings.BloomFilters[f.ID] = 0.01
			}
		}
		input = encodeAs(t, columns, settings, input)
	}
	if g.oneIn(2) {
		input = padded(input)
		input.Location = pick(g, "", storetest.RemotePrefix) + input.Location
	}
	return input
}

// variedRows draws each column from many values, and sorts by some of them, so that bounds are narrow.
func (g *generator) variedRows(columns schema.Schema, count int) []any {
	rows := g.rows(columns, count)
	for _, f := range columns {
		for i := 0; i < count && f.Type.Kind.IsPrimitive() && f.ID%2 == 0; i++ {
			for try := 0; try < 8 && i > 0 && slices.ContainsFunc(rows[max(i-12, 0):i], func(other any) bool {
				return schema.Compare(other.(record)[f.ID], rows[i].(record)[f.ID]) == 0
			}); try++ {
				rows[i].(record)[f.ID] = g.primitive(f.Type)
			}
		}
	}
	for range g.IntN(3) {
		id := pick(g, columns.Scalars()...).ID
		slices.SortStableFunc(rows, func(a, b any) int {
			first, _ := lookUp(columns, a, id)
			second, _ := lookUp(columns, b, id)
			return schema.Compare(first, second)
		})
	}
	return rows
}

func TestPruningLosesNoRowThatADeleteMatches(t *testing.T) {
	seeds, _ := strconv.Atoi(os.Getenv("MAINTD_SEEDS"))
	var removed int
	for seed := range max(seeds, 80) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { removed += checkPruning(t, newGenerator(seed)) })
	}
	if removed < 5000 {
		t.Errorf("the cases removed only %d rows", removed)
	}
}

func checkPruning(t *testing.T, g *generator) (removed int) {
	inner := schema.Field{ID: 800, Name: "inner", Type: structOf([]schema.Field{g.field(0), g.field(0)}).Type}
	old := structOf([]schema.Field{g.field(0), g.field(0), g.field(0), inner}).Type
	all := g.evolve(old)
	all.Fields = append(all.Fields, field(900, schema.Int32))
	scalars := schema.Schema(all.Fields).Scalars()
	reach := func() merge.Reach { return merge.Reach{Sequence: g.Int64N(3), Scope: pick(g, "", "a", "a", "b")} }
	deletes := &merge.EqualityDeletes{Schema: all.Fields}

	var inputs []rewrite.Input
	var data [][]any
	for range 3 {
		stored := pick(g, old, all)
		rows := g.variedRows(stored.Fields, 1+g.IntN(400))
		input := g.writeSomehow(t, stored.Fields, rows)
		if f := pick(g, all.Fields...); f.Type.Kind.IsPrimitive() && g.oneIn(4) {
			input.Constants = map[int]schema.Value{f.ID: g.value(f)}
		}
		for i, row := range rows {
			rows[i] = projected(row, stored, all, input.Constants)
		}
		inputs, data, deletes.Data = append(inputs, input), append(data, rows), append(deletes.Data, reach())
	}

	keyOf := func(row any, ids []int) (key string) {
		for _, id := range ids {
			value, depth := lookUp(all.Fields, row, id)
			key += fmt.Sprintf("%d:%q ", depth, fmt.Sprint(value))
		}
		return key
	}
	var keys []map[string]bool
	for range 4 {
		var fields []int
		for range 1 + g.IntN(3) {
			fields = append(fields, pick(g, scalars...).ID)
		}
		for range 1 + g.IntN(2) {
			rows, known := g.rows(all.Fields, pick(g, 1, 1, 3, 40)), map[string]bool{}
			for i := range rows {
				if !g.oneIn(4) {
					rows[i] = pick(g, pick(g, data...)...)
				}
				known[keyOf(rows[i], fields)] = true
			}
			file := merge.EqualityFile{Input: foreignFile{}.write(t, all.Fields, rows), Fields: fields, Reach: reach()}
			file.Reach.Sequence++
			if g.oneIn(8) { // too many to hold, for all that the operator knows
				file.Input.Rows, file.Input.Leeway = 1<<15, rewrite.ReadWhole
			}
			deletes.Files, keys = append(deletes.Files, file), append(keys, known)
		}
	}

	engine, _ := newRangesEngine(64 * mib)
	// Each file is tried alone too, as one that matches many rows would hide what another misses.
	for _, part := range append([][2]int{{0, len(keys)}}, singles(len(keys))...) {
		some := &merge.EqualityDeletes{Schema: deletes.Schema, Data: deletes.Data, Files: deletes.Files[part[0]:part[1]]}
		for i, got := range findDeleted(t, engine, some, pick[int64](g, 0, 1), inputs...) {
			var want []uint64
			for position, row := range data[i] {
				for n, file := range some.Files {
					applies := file.Reach.Sequence > some.Data[i].Sequence && (file.Reach.Scope == "" || file.Reach.Scope == some.Data[i].Scope)
					if applies && keys[part[0]+n][keyOf(row, file.Fields)] {
						want = append(want, uint64(position))
						break
					}
				}
			}
			if removed += len(want); !slices.Equal(got, want) {
				t.Fatalf("delete files %v, input %d: got the rows %v, want %v", part, i, got, want)
			}
		}
	}
	return removed
}

func singles(n int) (ranges [][2]int) {
	for i := range n {
		ranges = append(ranges, [2]int{i, i + 1})
	}
	return ranges
}

// keyedFile is a data file that has only key columns, with their rows.
type keyedFile struct {
	stored, latest schema.Type
	rows           []any
	input          rewrite.Input
}

const keyedRows, keyedGroups = 40_000, 10

func newKeyedFile(t *testing.T, writer foreignFile, stored, latest schema.Schema, rowAt func(n int) record) *keyedFile {
	f := &keyedFile{stored: structOf(stored).Type, latest: structOf(latest).Type}
	for n := range keyedRows {
		f.rows = append(f.rows, rowAt(n))
	}
	f.input = padded(writer.write(t, stored, f.rows))
	return f
}

// chunks returns where the pages are, and their size.
func (f *keyedFile) chunks() (chunks []storetest.Range, bytes int64) {
	reader := must(file.OpenParquetFile(f.input.Location, false))
	defer reader.Close()
	for group := range reader.NumRowGroups() {
		for leaf := range reader.RowGroup(group).NumColumns() {
			chunk := must(reader.RowGroup(group).MetaData().ColumnChunk(leaf))
			chunks = append(chunks, storetest.Range{Start: chunk.DataPageOffset(), End: chunk.DataPageOffset() + chunk.TotalCompressedSize()})
			bytes += chunk.TotalCompressedSize()
		}
	}
	return chunks, bytes
}

// delete checks that the keys at some positions remove those rows. It returns how much
// of the pages was read, and how much in all but for the footer, both as parts of the pages' size.
func (f *keyedFile) delete(t *testing.T, prefix string, positions ...uint64) (pages, all float64) {
	t.Helper()
	var keys []any
	for _, position := range positions {
		keys = append(keys, projected(f.rows[position], f.stored, f.latest, nil))
	}
	deletes := &merge.EqualityDeletes{Schema: f.latest.Fields, Data: make([]merge.Reach, 1)}
	deletes.Files = []merge.EqualityFile{{Input: foreignFile{}.write(t, f.latest.Fields, keys), Reach: merge.Reach{Sequence: 1}}}
	for _, scalar := range deletes.Schema.Scalars() {
		deletes.Files[0].Fields = append(deletes.Files[0].Fields, scalar.ID)
	}
	engine, files := newRangesEngine(256 * mib)
	input := f.input
	input.Location = prefix + input.Location
	if got := findDeleted(t, engine, deletes, 0, input)[0]; !slices.Equal(got, positions) {
		t.Errorf("got the rows %v, want %v", got, positions)
	}
	chunks, size := f.chunks()
	for _, read := range files.Take() {
		if read.Location != f.input.Location || read.End == input.Size {
			continue
		}
		all += float64(read.End - read.Start)
		for _, chunk := range chunks {
			pages += float64(max(min(read.End, chunk.End)-max(read.Start, chunk.Start), 0))
		}
	}
	return pages / float64(size), all / float64(size)
}

// shuffled is a permutation of the keyed rows' numbers that leaves bounds useless.
func shuffled(n int) int { return n * 7919 % keyedRows }

func TestBoundsAndBloomFiltersSpareReadsForEveryKindOfKey(t *testing.T) {
	decimal := func(precision int) schema.Schema {
		return schema.Schema{{ID: 1, Name: "key", Type: schema.Type{Kind: schema.Decimal, Precision: precision, Scale: 2}}}
	}
	one := func(kind schema.Kind) schema.Schema { return schema.Schema{field(1, kind)} }
	number := func(n int) record { return record{1: int64(n - 9000)} }
	unscaled := func(n int) record { return record{1: big.NewInt(int64(n - 9000))} }
	withDefault := field(2, schema.String)
	withDefault.Default = "x"
	for name, c := range map[string]struct {
		stored, latest schema.Schema
		rowAt          func(n int) record
	}{
		"long":              {one(schema.Int64), nil, number},
		"int widened":       {one(schema.Int32), one(schema.Int64), number},
		"wide decimal":      {decimal(30), nil, unscaled},
		"decimal widened":   {decimal(9), decimal(30), unscaled},
		"with an added key": {one(schema.Int64), append(one(schema.Int64), withDefault), number},
		"string":            {one(schema.String), nil, func(n int) record { return record{1: fmt.Sprintf("%c%05d", 'z'+n/2000, n)} }},
		"timestamp": {
			schema.Schema{{ID: 1, Name: "key", Type: schema.Type{Kind: schema.Timestamp, Precision: 6}}}, nil,
			func(n int) record { return record{1: time.Unix(int64(n-9000), 0).UTC()} },
		},
		"uuid": {one(schema.UUID), nil, func(n int) record { return record{1: bytes.Repeat([]byte{byte(n >> 8), byte(n)}, 8)} }},
		"in a struct": {
			schema.Schema{{ID: 2, Name: "outer", Type: structOf(one(schema.Int64)).Type}}, nil,
			func(n int) record { return record{2: number(n)} },
		},
		"second of two": {
			schema.Schema{field(1, schema.Int32), field(2, schema.Int64)}, nil,
			func(n int) record { return record{1: int64(n % 3), 2: int64(n)} },
		},
		"with a null": {one(schema.Int64), nil, func(n int) record {
			if n == 5 {
				return record{1: nil}
			}
			return number(n)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if c.latest == nil {
				c.latest = c.stored
			}
			// The keys' range is the whole file's.
			sorted := newKeyedFile(t, asJava(keyedRows/keyedGroups, 200, 0), c.stored, c.latest, c.rowAt)
			for _, prefix := range []string{"", storetest.RemotePrefix} {
				if pages, _ := sorted.delete(t, prefix, 5, 20_100, 20_101, keyedRows-1); pages > 0.02 {
					t.Errorf("%q: by bounds, read %.3f of the pages, want 3 of 200", prefix, pages)
				}
			}
			mixed := newKeyedFile(t, asJava(keyedRows/keyedGroups, 200, mib), c.stored, c.latest, func(n int) record { return c.rowAt(shuffled(n)) })
			if _, all := mixed.delete(t, "", 9000, 31_000); all > 0.4 {
				t.Errorf("by bloom filters, read %.3f of the pages' size, want 2 row groups of 10 and the indexes", all)
			}
		})
	}
}

func longKeys(t *testing.T, writer foreignFile, keyAt func(n int) int) *keyedFile {
	columns := schema.Schema{field(1, schema.Int64)}
	return newKeyedFile(t, writer, columns, columns, func(n int) record { return record{1: int64(keyAt(n))} })
}

func TestPruningCostsLittleWhereItGainsNothing(t *testing.T) {
	f := longKeys(t, asJava(keyedRows/keyedGroups, 1000, mib), shuffled)
	for _, step := range []uint64{7, 200, 1000, 4000} {
		var positions []uint64
		for position := uint64(3); position < keyedRows; position += step {
			positions = append(positions, position)
		}
		for _, prefix := range []string{"", storetest.RemotePrefix} {
			if pages, all := f.delete(t, prefix, positions...); pages > 1.001 || prefix == "" && all > 1.15 {
				t.Errorf("%q, every %d rows: read %.3f of the pages, and %.3f of their size in all", prefix, step, pages, all)
			}
		}
	}
}

func TestABloomFilterOnAnObjectStoreSparesLargeChunks(t *testing.T) {
	columns := schema.Schema{field(1, schema.String)}
	f := newKeyedFile(t, asJava(keyedRows/keyedGroups, 1000, mib), columns, columns, func(n int) record {
		return record{1: fmt.Sprintf("%060d", shuffled(n))}
	})
	if _, all := f.delete(t, storetest.RemotePrefix, 9000, 31_000); all > 0.3 {
		t.Errorf("read %.3f of the pages' size, want 2 row groups of 10", all)
	}
}

func TestStatisticsThatCannotBeReliedOnRuleNothingOut(t *testing.T) {
	inOrder := func(n int) int { return n }
	t.Run("an unknown writer", func(t *testing.T) {
		writer := asJava(keyedRows/keyedGroups, 200, mib)
		writer.properties = append(writer.properties, parquet.WithCreatedBy("homemade version 1"))
		if pages, _ := longKeys(t, writer, inOrder).delete(t, "", 5); pages < 1 {
			t.Errorf("read only %.3f of the pages", pages)
		}
	})
	t.Run("text from an old Arrow", func(t *testing.T) {
		columns := schema.Schema{field(1, schema.String)}
		for version, isTrusted := range map[string]bool{"10.0.1": false, "12.0.0": true} {
			writer := asJava(keyedRows/keyedGroups, 200, 0)
			writer.properties = append(writer.properties, parquet.WithCreatedBy("parquet-cpp-arrow version "+version))
			f := newKeyedFile(t, writer, columns, columns, func(n int) record { return record{1: fmt.Sprintf("%060d", n)} })
			if pages, _ := f.delete(t, "", 5); pages < 1 != isTrusted {
				t.Errorf("of version %s, %.3f of the pages were read", version, pages)
			}
		}
	})
	t.Run("floats", func(t *testing.T) {
		special := map[int]float64{7: math.NaN(), 12_000: math.Copysign(0, -1), 20_000: 0}
		f := newKeyedFile(t, asJava(keyedRows/keyedGroups, 200, mib), schema.Schema{field(1, schema.Float)}, schema.Schema{field(1, schema.Double)},
			func(n int) record {
				if value, ok := special[n]; ok {
					return record{1: value}
				}
				return record{1: float64(n + 1)}
			})
		for _, position := range slices.Sorted(maps.Keys(special)) {
			f.delete(t, "", uint64(position))
		}
	})
	t.Run("a damaged bound in the footer", func(t *testing.T) {
		f := longKeys(t, asJava(keyedRows/keyedGroups, 200, 0), inOrder)
		data := must(os.ReadFile(f.input.Location))
		footer, high := data[len(data)-64<<10:], []byte{8, 0x9f, 0x0f, 0, 0, 0, 0, 0, 0} // 3999, after its length
		if !bytes.Contains(footer, high) {
			t.Fatal("the footer lacks the bound")
		}
		copy(footer, bytes.ReplaceAll(footer, high, []byte{8, 0x9f, 0, 0, 0, 0, 0, 0, 0}))
		check(os.WriteFile(f.input.Location, data, 0o600))
		f.delete(t, "", 3000)
	})
	t.Run("a bloom filter that was wiped", func(t *testing.T) {
		f := longKeys(t, asJava(keyedRows/keyedGroups, 200, 8<<10), shuffled)
		data := must(os.ReadFile(f.input.Location))
		reader := must(file.NewParquetReader(bytes.NewReader(data)))
		chunk := must(reader.RowGroup(0).MetaData().ColumnChunk(0))
		clear(data[chunk.BloomFilterOffset()+20 : chunk.BloomFilterOffset()+int64(chunk.BloomFilterLength())])
		check(os.WriteFile(f.input.Location, data, 0o600))
		f.delete(t, "", 3000)
	})
}

func TestOnlyKeyColumnsAreReadAndOnlyForDeletesThatApply(t *testing.T) {
	columns := schema.Schema{field(1, schema.Int64), field(2, schema.Binary), field(3, schema.Int64)}
	rows, payload := make([]any, 10_000), noise(200)
	for i := range rows {
		rows[i] = record{1: int64(i), 2: payload(), 3: int64(i)}
	}
	input := asJava(1000, 1000, 0).write(t, columns, rows)
	deletes := &merge.EqualityDeletes{Schema: columns, Data: []merge.Reach{{Sequence: 1}}, Files: []merge.EqualityFile{
		{Input: foreignFile{}.write(t, columns, rows[:1]), Fields: []int{1, 3}, Reach: merge.Reach{Sequence: 2}},
		{Input: foreignFile{}.write(t, columns, rows[:1000]), Fields: []int{1, 3}, Reach: merge.Reach{Sequence: 2}},
		{Input: foreignFile{}.write(t, columns, rows[9900:]), Fields: []int{1, 3}, Reach: merge.Reach{Sequence: 1}},
	}}
	older := foreignFile{}.write(t, columns, rows[5000:5001]) // the last delete file applies only to this
	deletes.Data = append(deletes.Data, merge.Reach{})
	engine, files := newRangesEngine(256 * mib)
	if got := findDeleted(t, engine, deletes, 0, input, older); len(got[0]) != 1000 || len(got[1]) != 0 {
		t.Errorf("removed %d and %d rows, want 1000 and 0", len(got[0]), len(got[1]))
	}
	reads := slices.DeleteFunc(files.Take(), func(r storetest.Range) bool { return r.Location != input.Location || r.End == input.Size })
	if read, _ := bytesBefore(reads, input.Size); read > 17_000 {
		t.Errorf("read %d bytes beside the footer, want the 16,000 of one row group's keys", read)
	}
}

func TestARewriteWithEqualityDeletesFetchesSmallFilesOnce(t *testing.T) {
	task, _ := newTask(t, pairs, pairFile(t, 500, noise(8)), pairFile(t, 900, noise(9)))
	keys := pairFile(t, 20, noise(1))
	merge.Plan{Deletes: &merge.EqualityDeletes{
		Schema: pairs, Data: make([]merge.Reach, 2), Files: []merge.EqualityFile{{Input: keys, Fields: []int{1}, Reach: merge.Reach{Sequence: 1}}},
	}}.Install(&task)
	engine, files := newEngine(256*mib), storetest.Wrap(store.New(nil))
	engine.Store = files
	if rows := totalRows(run(t, engine, task)); rows != 1360 {
		t.Errorf("got %d rows, want 1360", rows)
	}
	for _, input := range append(task.Inputs, keys) {
		if calls := slices.DeleteFunc(files.Calls(), func(c storetest.Call) bool { return c.Location != input.Location }); len(calls) != 1 {
			t.Errorf("made the calls %v, want one", calls)
		}
	}
}
