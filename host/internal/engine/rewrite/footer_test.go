package rewrite_test

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	ps "github.com/apache/arrow-go/v18/parquet/schema"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/store"
)

func open(location string) *file.Reader {
	return must(file.NewParquetReader(bytes.NewReader(must(os.ReadFile(location)))))
}

// writeColumn writes one column with the field id 0.
func writeColumn(t *testing.T, of schema.Type, settings rewrite.WriterSettings, values ...schema.Value) *file.Reader {
	task, _ := newTask(t, schema.Schema{{Name: "c", Type: of}})
	task.Writer, task.Dialect.Int96 = settings, true
	rows := make([][]schema.Value, len(values))
	for i := range values {
		rows[i] = values[i : i+1]
	}
	return open(must(rewrite.WriteRows(t.Context(), store.New(nil), task, rows))[0].Location)
}

func firstChunk(r *file.Reader) *metadata.ColumnChunkMetaData {
	return must(r.MetaData().RowGroup(0).ColumnChunk(0))
}

func TestBoundsAreSafeToFilterBy(t *testing.T) {
	of := func(kind schema.Kind, precision int) schema.Type {
		return schema.Type{Kind: kind, Precision: precision}
	}
	long := func(s string) string { return strings.Repeat(s, 3000) }
	for name, c := range map[string]struct {
		of          schema.Type
		values      []schema.Value
		chunk, page string // in hexadecimal; a page's are the chunk's if empty
	}{
		"NaN":            {of: of(schema.Double, 0), values: []schema.Value{1.0, math.NaN()}, chunk: "none"},
		"zero":           {of: of(schema.Float, 0), values: []schema.Value{0.0}, chunk: "00000080 00000000"},
		"negative zero":  {of: of(schema.Float, 0), values: []schema.Value{math.Copysign(0, -1)}, chunk: "00000080 00000000"},
		"unsigned bytes": {of: of(schema.Binary, 0), values: []schema.Value{[]byte{0x80}, nil, []byte{1}}, chunk: "01 80"},
		"signed decimal": {
			of: of(schema.Decimal, 19), values: []schema.Value{big.NewInt(1), big.NewInt(-2)}, chunk: "fffffffffffffffffe 000000000000000001",
		},
		"INT96":            {of: of(schema.Timestamp, 9), values: []schema.Value{time.Unix(-1, 1)}, chunk: "none"},
		"no greater bound": {of: of(schema.Binary, 0), values: []schema.Value{[]byte(long("\xff"))}, chunk: "none"},
		"long text": {
			of: of(schema.String, 0), values: []schema.Value{"a" + long("é"), "b" + long("\U0010FFFF")},
			chunk: fmt.Sprintf("%x 63", "a"+long("é")[:2046]), page: fmt.Sprintf("%x 63", "a"+long("é")[:62]),
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := writeColumn(t, c.of, rewrite.WriterSettings{}, c.values...)
			chunk, page := "none", "none"
			if s := must(firstChunk(r).Statistics()); s != nil && s.HasMinMax() {
				chunk = fmt.Sprintf("%x %x", s.EncodeMin(), s.EncodeMax())
			}
			if firstChunk(r).GetColumnIndexLocation() != nil {
				index := must(must(r.GetPageIndexReader().RowGroup(0)).GetColumnIndex(0))
				page = fmt.Sprintf("%x %x", index.GetMinValues()[0], index.GetMaxValues()[0])
			}
			if c.page == "" {
				c.page = c.chunk
			}
			if chunk != c.chunk || page != c.page {
				t.Errorf("got the bounds %s and, for the page, %s", chunk, page)
			}
		})
	}
}

func TestWriterSettingsAreHonoured(t *testing.T) {
	long := schema.Type{Kind: schema.Int64}
	var distinct, few []schema.Value
	for i := range int64(1000) {
		distinct, few = append(distinct, i), append(few, i%3)
	}
	usesDictionary := func(settings rewrite.WriterSettings, values []schema.Value) bool {
		return firstChunk(writeColumn(t, long, settings, values...)).HasDictionaryPage()
	}
	if !usesDictionary(rewrite.WriterSettings{}, few) || usesDictionary(rewrite.WriterSettings{}, distinct) ||
		usesDictionary(rewrite.WriterSettings{NoDictionary: true}, few) {
		t.Error("a dictionary is for where it pays and is allowed")
	}
	if r := writeColumn(t, long, rewrite.WriterSettings{NoStatistics: []int{0}}, few...); must(firstChunk(r).StatsSet()) ||
		firstChunk(r).GetColumnIndexLocation() != nil {
		t.Error("statistics were written though turned off")
	}
	if r := writeColumn(t, long, rewrite.WriterSettings{RowGroupBytes: 2600}, distinct...); r.NumRowGroups() != 4 {
		t.Errorf("got %d row groups", r.NumRowGroups())
	}
	r := writeColumn(t, long, rewrite.WriterSettings{Codec: "GZIP", PageRows: 300, BloomFilters: map[int]float64{0: 0.01}}, distinct...)
	pages := must(must(r.GetPageIndexReader().RowGroup(0)).GetOffsetIndex(0)).GetPageLocations()
	if len(pages) != 4 || pages[3].FirstRowIndex != 900 || firstChunk(r).Compression().String() != "GZIP" {
		t.Errorf("got the pages %v in %s", pages, firstChunk(r).Compression())
	}
	filter := metadata.TypedBloomFilter[int64]{BloomFilter: must(must(r.GetBloomFilterReader().RowGroup(0)).GetColumnBloomFilter(0))}
	var falsePositives int
	for i := range int64(1000) {
		if !filter.Check(i) {
			t.Fatalf("the bloom filter lacks %d", i)
		}
		if filter.Check(-1 - i) {
			falsePositives++
		}
	}
	if falsePositives > 20 {
		t.Errorf("%d false positives in 1000", falsePositives)
	}
}

func TestOutputsHaveTheIDsAndTypesOfTheJavaWriters(t *testing.T) {
	nested := func(id int, kind schema.Kind, fields ...schema.Field) schema.Field {
		f := field(id, kind)
		f.Type.Fields = fields
		return f
	}
	precise := func(id int, kind schema.Kind, precision int) schema.Field {
		f := field(id, kind)
		f.Type.Precision = precision
		return f
	}
	columns := schema.Schema{
		field(0, schema.Int64), nested(1, schema.List, field(2, schema.Int8)),
		nested(3, schema.Map, field(4, schema.String), precise(5, schema.Decimal, 38)),
		precise(6, schema.Timestamp, 9), precise(7, schema.Time, 3), field(8, schema.Variant),
	}
	task, _ := newTask(t, columns, pairFile(t, 1, noise(1)))
	task.Inputs[0].IgnoreFileIDs, task.Inputs[0].Names = true, []rewrite.Name{{ID: 0, Names: []string{"c1"}}}
	task.Dialect = rewrite.Dialect{RootName: "paimon_schema", Int96: true, TimeIsUTC: true, PlainVariant: true}
	var got []string
	var list func(n ps.Node)
	list = func(n ps.Node) {
		line := fmt.Sprint(n.RepetitionType(), " ", n.Name(), "=", n.FieldID(), " ", n.LogicalType())
		if leaf, ok := n.(*ps.PrimitiveNode); ok {
			if line += " " + leaf.PhysicalType().String(); leaf.PhysicalType() == parquet.Types.FixedLenByteArray {
				line += fmt.Sprint(" ", leaf.TypeLength())
			}
		}
		got = append(got, line)
		if group, ok := n.(*ps.GroupNode); ok {
			for i := range group.NumFields() {
				list(group.Field(i))
			}
		}
	}
	list(open(run(t, newEngine(64*mib), task)[0].Location).MetaData().Schema.Root())
	const want = `required paimon_schema=-1 None
optional c0=0 None INT64
optional c1=1 List
repeated list=-1 None
optional element=2 Int(bitWidth=8, isSigned=true) INT32
optional c3=3 Map
repeated key_value=-1 None
required key=4 String BYTE_ARRAY
optional value=5 Decimal(precision=38, scale=0) FIXED_LEN_BYTE_ARRAY 16
optional c6=6 None INT96
optional c7=7 Time(isAdjustedToUTC=true, timeUnit=milliseconds) INT32
optional c8=8 None
required value=0 None BYTE_ARRAY
required metadata=1 None BYTE_ARRAY`
	if strings.Join(got, "\n") != want {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}
