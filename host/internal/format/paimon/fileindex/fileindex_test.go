package fileindex_test

// These tests cover what is left out, and memory. That the bytes are right is for Java to say,
// in test/interop/paimon_indexes.

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/format/paimon/fileindex"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
)

const mib = 1 << 20

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func field(id int, name string, kind schema.Kind) schema.Field {
	return schema.Field{ID: id, Name: name, Type: schema.Type{Kind: kind}}
}

func newTask(t testing.TB, columns schema.Schema, options tableschema.Options) rewrite.Task {
	dir := t.TempDir()
	return rewrite.Task{
		Schema: columns, Writer: rewrite.WriterSettings{Codec: "zstd"},
		Locate:  func(n int) string { return filepath.Join(dir, fmt.Sprint(n, ".parquet")) },
		Indexer: fileindex.NewIndexer(&tableschema.Schema{Columns: columns, Options: options}),
	}
}

func writeRows(t testing.TB, task rewrite.Task, rows ...[]schema.Value) rewrite.Output {
	return must(rewrite.WriteRows(t.Context(), store.New(nil), task, rows))[0]
}

// bodiesOf returns an output's indexes by "KIND NAME".
func bodiesOf(output rewrite.Output) map[string][]byte {
	data, bodies := output.Index.Embedded, map[string][]byte{}
	if output.Index.Location != "" {
		data = must(os.ReadFile(output.Index.Location))
	}
	if data == nil {
		return bodies
	}
	head := bytes.NewBuffer(data[16:])
	number := func() uint32 { return binary.BigEndian.Uint32(head.Next(4)) }
	text := func() string { return string(head.Next(int(binary.BigEndian.Uint16(head.Next(2))))) }
	for range number() {
		name := text()
		for range number() {
			kind, offset, length := text(), number(), number()
			bodies[kind+" "+name] = data[offset : offset+length]
		}
	}
	return bodies
}

// wantIndexes checks which indexes an output has, and that it has one warning with a phrase, or none for "".
func wantIndexes(t *testing.T, output rewrite.Output, phrase string, want ...string) {
	t.Helper()
	if got := slices.Sorted(maps.Keys(bodiesOf(output))); !slices.Equal(got, want) {
		t.Errorf("got the indexes %q, want %q", got, want)
	}
	warnings := output.Index.Warnings
	if len(warnings) != min(len(phrase), 1) || !strings.Contains(fmt.Sprint(warnings), phrase) {
		t.Errorf("got the warnings %q, want %q", warnings, phrase)
	}
}

func TestATableWithoutIndexesHasNoIndexer(t *testing.T) {
	options := tableschema.Options{"file-index.read.enabled": "true", "file-index.bitmap.columns": ""}
	if newTask(t, schema.Schema{field(0, "n", schema.Int64)}, options).Indexer != nil {
		t.Error("got an indexer")
	}
}

func TestAnIndexThatCannotBeWrittenIsNamedAndTheOthersStay(t *testing.T) {
	wide := schema.Field{ID: 3, Name: "wide", Type: schema.Type{Kind: schema.Decimal, Precision: 30}}
	nanos := schema.Field{ID: 4, Name: "nanos", Type: schema.Type{Kind: schema.Timestamp, Precision: 9}}
	columns := schema.Schema{
		field(0, "id", schema.Int32), field(1, "n", schema.Int64), field(2, "s", schema.String), wide, nanos,
	}
	row := []schema.Value{int64(1), int64(math.MinInt64), "a", new(big.Int).Lsh(big.NewInt(1), 63), nil}
	for phrase, options := range map[string]map[string]string{
		"no lucene file index on s: maintd writes only": {"lucene.columns": "s"},
		"no column S; correct file-index.bsi.columns":   {"bsi.columns": "S"},
		"bsi file index on s: Paimon has no such":       {"bsi.columns": "s"},
		"bloom-filter file index on wide: Paimon has":   {"bloom-filter.columns": "wide"},
		"range-bitmap file index on wide: Paimon has":   {"range-bitmap.columns": "wide"},
		"range-bitmap file index on nanos: Paimon has":  {"range-bitmap.columns": "nanos"},
		"no bitmap file index on nanos: it would hold":  {"bitmap.columns": "id,nanos"},
		"no bsi file index on nanos: it would hold":     {"bsi.columns": "nanos"},
		"s is not a map":                            {"bloom-filter.columns": "s[k]"},
		"bsi file index on n: a value is beyond":    {"bsi.columns": "n"},
		"bsi file index on wide: a value is beyond": {"bsi.columns": "wide"},
		`file-index.bloom-filter.s.items is "many"`: {"bloom-filter.columns": "s", "bloom-filter.s.items": "many"},
		"s.items and":                      {"bloom-filter.columns": "s", "bloom-filter.s.items": "0"},
		"at most 256 MiB":                  {"bloom-filter.columns": "s", "bloom-filter.s.fpp": "0"},
		"127 hashes":                       {"bloom-filter.columns": "s", "bloom-filter.s.fpp": "1e-50"},
		"file-index.bitmap.s.version is 3": {"bitmap.columns": "id,s", "bitmap.s.version": "3"},
		"in-manifest-threshold is":         {"in-manifest-threshold": "small"},
		"":                                 {"bitmap.columns": " id , id,", "read.enabled": "false"},
	} {
		t.Run(phrase, func(t *testing.T) {
			all := tableschema.Options{"file-index.bitmap.columns": "id"}
			for key, value := range options {
				all["file-index."+key] = value
			}
			wantIndexes(t, writeRows(t, newTask(t, columns, all), row), phrase, "bitmap id")
		})
	}
}

func TestAColumnThatTheFileDoesNotHaveIsNotIndexedAsNull(t *testing.T) {
	columns := schema.Schema{field(0, "id", schema.Int32), field(1, "n", schema.Int64)}
	task := newTask(t, columns, tableschema.Options{"file-index.bitmap.columns": "id,n"})
	task.Schema = columns[:1]
	wantIndexes(t, writeRows(t, task, []schema.Value{int64(1)}), "", "bitmap id")
}

func TestAKeyLargerThanABlockIsIndexed(t *testing.T) {
	options := tableschema.Options{"file-index.bitmap.columns": "s", "file-index.range-bitmap.columns": "s"}
	task := newTask(t, schema.Schema{field(0, "s", schema.String)}, options)
	output := writeRows(t, task, []schema.Value{"a"}, []schema.Value{strings.Repeat("b", 20_000)}, []schema.Value{"c"})
	wantIndexes(t, output, "", "bitmap s", "range-bitmap s")
	const blocksAt = 1 + 4 + 4 + 1 // after the version, the rows, the keys and whether there is a null
	if blocks := binary.BigEndian.Uint32(bodiesOf(output)["bitmap s"][blocksAt:]); blocks != 3 {
		t.Errorf("got %d blocks, want one for each key", blocks)
	}
}

func TestAMapThatRepeatsAKeyGetsNoIndexForIt(t *testing.T) {
	parts := []schema.Field{field(1, "key", schema.String), field(2, "value", schema.String)}
	columns := schema.Schema{{ID: 0, Name: "m", Type: schema.Type{Kind: schema.Map, Fields: parts}}}
	task := newTask(t, columns, tableschema.Options{"file-index.bitmap.columns": "m[once],m[twice]"})
	task.Pipeline = func(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink) error {
		batch := column.NewBatch(w.Layout().Leaves)
		batch.Rows = 1
		for i, key := range []string{"twice", "once", "twice"} {
			for _, c := range batch.Columns {
				c.AppendLevel(c.Leaf.MaxDef, int16(min(i, 1)))
				c.AppendValue([]byte(key))
			}
		}
		return sink.Write(ctx, batch)
	}
	wantIndexes(t, run(t, budget.New(64*mib), task), "m[twice]: a row has that key twice", "bitmap m[once]")
}

func run(t testing.TB, memory *budget.Budget, task rewrite.Task) rewrite.Output {
	engine := rewrite.Engine{Store: store.New(nil), Budget: memory, Threads: 1}
	return must(engine.Run(t.Context(), task, nil))[0]
}

// a, b and c have a different value in every row, and few has ten values.
var numbers = schema.Schema{
	field(0, "a", schema.Int64), field(1, "b", schema.Int64), field(2, "c", schema.Int64),
	field(3, "few", schema.Int64),
}

func numbersFile(t testing.TB, rows int) []rewrite.Input {
	values := make([][]schema.Value, rows)
	for i := range values {
		n := int64(i)
		values[i] = []schema.Value{n, -n, n * 7919 % int64(rows), n * n % 19}
	}
	file := writeRows(t, newTask(t, numbers, nil), values...)
	return []rewrite.Input{{Location: file.Location, Size: file.Size, Rows: file.Rows}}
}

func TestIndexesUnderAMemoryLimit(t *testing.T) {
	inputs := numbersFile(t, 150_000)
	index := func(memory *budget.Budget, options tableschema.Options) rewrite.Output {
		task := newTask(t, numbers, options)
		task.Inputs = inputs
		return run(t, memory, task)
	}
	// Each of these takes about 5 MiB while it is built.
	three := tableschema.Options{"file-index.range-bitmap.columns": "a,b,c"}
	want := bodiesOf(index(budget.New(256*mib), three))
	wantAll := func(t *testing.T, output rewrite.Output) {
		wantIndexes(t, output, "", "range-bitmap a", "range-bitmap b", "range-bitmap c")
		if !maps.EqualFunc(bodiesOf(output), want, bytes.Equal) {
			t.Error("the indexes differ from those made with memory to spare")
		}
	}

	t.Run("those that do not fit together are made in turn", func(t *testing.T) {
		wantAll(t, index(budget.New(40*mib), three))
	})
	t.Run("tasks that compete for memory leave none out", func(t *testing.T) {
		shared := budget.New(40 * mib)
		var tasks sync.WaitGroup
		for range 3 {
			tasks.Go(func() { wantAll(t, index(shared, three)) })
		}
		tasks.Wait()
	})
	t.Run("one that does not fit alone is left out", func(t *testing.T) {
		output := index(budget.New(16*mib), tableschema.Options{"file-index.bitmap.columns": "a,few"})
		wantIndexes(t, output, "bitmap file index on a: it does not fit in memory", "bitmap few")
	})
	t.Run("so is a bloom filter", func(t *testing.T) {
		options := tableschema.Options{
			"file-index.bloom-filter.columns": "a,b", "file-index.bloom-filter.a.items": "100000000",
		}
		wantIndexes(t, index(budget.New(40*mib), options), "on a: it does not fit in memory", "bloom-filter b")
	})
}

// BenchmarkIndexing rewrites a million rows without an index, and with each kind.
func BenchmarkIndexing(b *testing.B) {
	inputs := numbersFile(b, 1_000_000)
	for _, index := range []string{
		"none", "bloom-filter c", "bitmap few", "bitmap c", "range-bitmap few", "range-bitmap c", "bsi c",
	} {
		b.Run(index, func(b *testing.B) {
			kind, name, _ := strings.Cut(index, " ")
			task := newTask(b, numbers, tableschema.Options{"file-index." + kind + ".columns": name})
			task.Inputs = inputs
			for b.Loop() {
				run(b, budget.New(1<<30), task)
			}
		})
	}
}
