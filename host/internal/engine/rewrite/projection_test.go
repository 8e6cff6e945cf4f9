package rewrite_test

import (
	"fmt"
	"math"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/store"
)

const mib = 1 << 20

func newEngine(memory int64) *rewrite.Engine {
	return &rewrite.Engine{Store: store.New(nil), Budget: budget.New(memory), Threads: 2}
}

// newTask returns a task and the directory of its outputs.
func newTask(t testing.TB, columns schema.Schema, inputs ...rewrite.Input) (rewrite.Task, string) {
	dir := t.TempDir()
	return rewrite.Task{
		Inputs: inputs, Schema: columns, Writer: rewrite.WriterSettings{Codec: "zstd"},
		Locate: func(n int) string { return filepath.Join(dir, fmt.Sprintf("output-%d.parquet", n)) },
	}, dir
}

func run(t testing.TB, engine *rewrite.Engine, task rewrite.Task) []rewrite.Output {
	t.Helper()
	outputs, err := engine.Run(t.Context(), task, nil)
	if err != nil {
		t.Fatal(err)
	}
	return outputs
}

func wantFailure(t *testing.T, err error, dir string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got the error %v, want one with %q", err, phrase)
		}
	}
	if left := must(os.ReadDir(dir)); len(left) > 0 {
		t.Errorf("left behind %v", left)
	}
}

func wantRows(t *testing.T, got, want []any) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("got %d rows, want %d", len(got), len(want))
	}
	for i := range want {
		if fmt.Sprint(got[i]) != fmt.Sprint(want[i]) {
			t.Fatalf("row %d:\n got %.2000s\nwant %.2000s", i, fmt.Sprint(got[i]), fmt.Sprint(want[i]))
		}
	}
}

func namesOf(t schema.Type) []rewrite.Name {
	var names []rewrite.Name
	for _, f := range t.Fields {
		names = append(names, rewrite.Name{ID: f.ID, Names: []string{"former", f.Name}, Children: namesOf(f.Type)})
	}
	return names
}

func (g *generator) foreignFile() foreignFile {
	codecs := compress.Codecs
	w := foreignFile{
		noIDs: g.oneIn(3), legacy: g.oneIn(2), int96: g.oneIn(2), groupRows: pick(g, 0, 7, 100),
		decimals: pick(g, parquet.Types.Boolean, parquet.Types.ByteArray, parquet.Types.FixedLenByteArray),
	}
	w.properties = []parquet.WriterProperty{
		parquet.WithCompression(pick(g, codecs.Uncompressed, codecs.Snappy, codecs.Zstd, codecs.Lz4Raw, codecs.Gzip)),
		parquet.WithDictionaryDefault(g.oneIn(2)), parquet.WithDataPageSize(pick[int64](g, 64, mib)), parquet.WithBatchSize(16),
		parquet.WithDataPageVersion(pick(g, parquet.DataPageV1, parquet.DataPageV2)),
	}
	return w
}

// randomTask has inputs from several versions of a schema, and returns the rows that they hold.
func randomTask(t *testing.T, g *generator) (rewrite.Task, []any) {
	versions := []schema.Type{structOf(g.fields(3)).Type}
	for range g.IntN(3) {
		versions = append(versions, g.evolve(versions[len(versions)-1]))
	}
	latest := versions[len(versions)-1]
	task, _ := newTask(t, latest.Fields)
	var want []any
	for _, version := range versions {
		rows := make([]any, pick(g, 0, 1, 40, 150))
		for i := range rows {
			rows[i] = g.value(structOf(version.Fields))
		}
		w := g.foreignFile()
		input := w.write(t, version.Fields, rows)
		if input.IgnoreFileIDs = g.oneIn(4); w.noIDs || input.IgnoreFileIDs {
			input.Names = namesOf(version)
		}
		if scalars := task.Schema.Scalars(); len(scalars) > 0 && g.oneIn(3) {
			f := pick(g, scalars...)
			input.Constants = map[int]schema.Value{f.ID: g.value(f)}
		}
		task.Inputs = append(task.Inputs, input)
		for _, row := range rows {
			want = append(want, projected(row, version, latest, input.Constants))
		}
	}
	task.Dialect = rewrite.Dialect{Int96: g.oneIn(2), PlainVariant: g.oneIn(2)}
	task.Sizes.Split = pick[int64](g, 0, 0, 8<<10)
	task.Writer = rewrite.WriterSettings{
		Codec: pick(g, "uncompressed", "snappy", "gzip", "zstd", "lz4"), PageV2: g.oneIn(2), NoDictionary: g.oneIn(5),
		RowGroupBytes: pick[int64](g, 0, 4<<10), PageBytes: pick[int64](g, 0, 200), PageRows: pick[int64](g, 0, 30),
		DictionaryBytes: pick[int64](g, 0, 80),
	}
	return task, want
}

func TestRowsAndMetricsSurviveAnySchemaHistory(t *testing.T) {
	for seed := range 150 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			task, want := randomTask(t, newGenerator(seed))
			var got []any
			for _, output := range run(t, newEngine(64*mib), task) {
				got = append(got, readRows(output.Location, task.Schema)...)
				wantRows(t, got, want[:len(got)])
				wantMetrics(t, output, task.Schema, want[len(got)-int(output.Rows):len(got)])
			}
			wantRows(t, got, want)
		})
	}
}

func wantMetrics(t *testing.T, output rewrite.Output, columns schema.Schema, rows []any) {
	t.Helper()
	want, present, nulls := map[int]schema.Stats{}, map[int]int64{}, map[int]int64{}
	for _, row := range rows {
		for _, f := range columns {
			if nulls[f.ID] += 0; row.(record)[f.ID] == nil {
				nulls[f.ID]++
			}
		}
		visitValues(structOf(columns), row, func(id int, value schema.Value) {
			s := want[id]
			present[id]++
			if f, ok := value.(float64); ok && math.IsNaN(f) {
				s.NaNs++
			} else if s.Lower == nil {
				s.Lower, s.Upper = value, value
			} else if schema.Compare(value, s.Lower) < 0 {
				s.Lower = value
			} else if schema.Compare(value, s.Upper) > 0 {
				s.Upper = value
			}
			want[id] = s
		})
	}
	if fmt.Sprint(output.Nulls) != fmt.Sprint(nulls) {
		t.Errorf("null rows: got %v, want %v", output.Nulls, nulls)
	}
	for id := range want {
		if _, ok := output.Columns[id]; !ok {
			t.Errorf("field %d has no metrics", id)
		}
	}
	for id, got := range output.Columns {
		s := want[id]
		if schema.Compare(got.Lower, s.Lower) != 0 || schema.Compare(got.Upper, s.Upper) != 0 ||
			got.NaNs != s.NaNs || got.Values-got.Nulls != present[id] || got.Values < output.Rows {
			t.Errorf("field %d: got %+v, want %+v of %d values", id, got, s, present[id])
		}
	}
}

func field(id int, kind schema.Kind) schema.Field {
	return schema.Field{ID: id, Name: fmt.Sprint("c", id), Type: schema.Type{Kind: kind}}
}

func TestWhatWouldLoseDataIsRefused(t *testing.T) {
	of := func(t schema.Type) schema.Field { return schema.Field{ID: 1, Name: "c1", Type: t} }
	required := func(f schema.Field) schema.Field { f.Required = true; return f }
	nanos, micros := of(schema.Type{Kind: schema.Timestamp, Precision: 9}), of(schema.Type{Kind: schema.Timestamp, Precision: 6})
	decimal := func(p, s int) schema.Field { return of(schema.Type{Kind: schema.Decimal, Precision: p, Scale: s}) }
	long, nested := field(1, schema.Int64), of(structOf([]schema.Field{field(2, schema.Int64)}).Type)
	oddVariant := of(structOf(append([]schema.Field{{ID: -3, Name: "paths", Type: long.Type}}, variantParts...)).Type)
	for name, c := range map[string]struct {
		file         foreignFile
		stored, want schema.Field
		value        any
		phrase       string
	}{
		"null in a required column": {stored: long, want: required(long), phrase: "c1 is required"},
		"null in a required struct": {stored: nested, want: required(nested), phrase: "is required"},
		"missing required column":   {stored: long, want: required(field(2, schema.Int64)), phrase: "c2 is required"},
		"long to int":               {stored: long, want: field(1, schema.Int32), value: int64(1 << 40), phrase: "cannot hold"},
		"long to string":            {stored: long, want: field(1, schema.String), value: int64(1), phrase: "cannot hold"},
		"long to struct":            {stored: long, want: nested, phrase: "the table has it as struct"},
		"double to float":           {stored: field(1, schema.Double), want: field(1, schema.Float), value: 0.1, phrase: "cannot hold"},
		"fewer digits":              {stored: decimal(9, 2), want: decimal(9, 4), value: big.NewInt(123456789), phrase: "cannot hold"},
		"nanos to micros":           {stored: nanos, want: micros, value: time.Unix(0, 1), phrase: "cannot hold"},
		"huge unsigned long":        {file: foreignFile{unsigned: true}, stored: long, want: long, value: int64(-1), phrase: "cannot hold"},
		"no ids and no names":       {file: foreignFile{noIDs: true}, stored: long, want: long, phrase: "no field ids"},
		"unknown part of a variant": {stored: oddVariant, want: field(1, schema.Variant), phrase: "not laid out"},
		"encryption": {stored: long, want: long, phrase: "encryption", file: foreignFile{properties: []parquet.WriterProperty{
			parquet.WithEncryptionProperties(parquet.NewFileEncryptionProperties("0123456789abcdef")),
		}}},
	} {
		t.Run(name, func(t *testing.T) {
			input := c.file.write(t, schema.Schema{c.stored}, []any{record{1: c.value}})
			task, dir := newTask(t, schema.Schema{c.want}, input)
			_, err := newEngine(64*mib).Run(t.Context(), task, nil)
			wantFailure(t, err, dir, c.phrase, input.Location)
		})
	}
}

func TestUnsignedIntsKeepTheirValue(t *testing.T) {
	input := foreignFile{unsigned: true}.write(t, schema.Schema{field(1, schema.Int32)}, []any{record{1: int64(math.MaxUint32)}})
	task, _ := newTask(t, schema.Schema{field(1, schema.Int64)}, input)
	wantRows(t, readRows(run(t, newEngine(64*mib), task)[0].Location, task.Schema), []any{record{1: int64(math.MaxUint32)}})
}

func TestDeltaEncodingsAreRead(t *testing.T) {
	g, columns := newGenerator(1), schema.Schema{field(1, schema.Int64), field(2, schema.String), field(3, schema.Binary)}
	rows := make([]any, 3000)
	for i := range rows {
		rows[i] = g.value(structOf(columns))
	}
	input := foreignFile{properties: []parquet.WriterProperty{
		parquet.WithDictionaryDefault(false), parquet.WithDataPageVersion(parquet.DataPageV2),
		parquet.WithCompression(compress.Codecs.Brotli),
		parquet.WithEncodingFor("c1", parquet.Encodings.DeltaBinaryPacked),
		parquet.WithEncodingFor("c2", parquet.Encodings.DeltaByteArray),
		parquet.WithEncodingFor("c3", parquet.Encodings.DeltaLengthByteArray),
	}}.write(t, columns, rows)
	task, _ := newTask(t, columns, input)
	wantRows(t, readRows(run(t, newEngine(64*mib), task)[0].Location, columns), rows)
}

func TestUnwritableSettingsAreRefusedByName(t *testing.T) {
	shape := schema.Field{ID: 2, Name: "shape", Type: schema.Type{Kind: schema.Opaque, Name: "quaternion"}}
	for name, err := range map[string]error{
		"quaternion": rewrite.CheckSettings(schema.Schema{structOf([]schema.Field{shape})}, rewrite.WriterSettings{}),
		"lzo":        rewrite.CheckSettings(schema.Schema{field(1, schema.Date)}, rewrite.WriterSettings{Codec: "lzo"}),
	} {
		if fault.ClassOf(err) != fault.Unsupported || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
