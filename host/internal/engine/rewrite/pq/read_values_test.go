package pq

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/project"
)

const foreignWriter = "another version 1"

// allowedEncodings are those of the specification, besides PLAIN and the dictionary encodings.
var allowedEncodings = map[schema.Kind][]int{
	schema.Boolean:   {runLength},
	schema.Int32:     {deltaBinaryPacked, byteStreamSplit},
	schema.Int64:     {deltaBinaryPacked, byteStreamSplit},
	schema.Timestamp: {}, // INT96
	schema.Float:     {byteStreamSplit},
	schema.Double:    {byteStreamSplit},
	schema.Binary:    {deltaLengthByteArray, deltaByteArray},
	schema.Fixed:     {deltaByteArray, byteStreamSplit},
}

var shapes = []string{"required", "optional", "list"}

func layoutOf(t testing.TB, kind schema.Kind, shape string) *column.Layout {
	field := schema.Field{ID: 1, Name: "c", Required: shape == "required", Type: schema.Type{Kind: kind, Precision: 9, Length: 5}}
	if shape == "list" {
		field = schema.Field{ID: 2, Name: "c", Type: schema.Type{Kind: schema.List, Fields: []schema.Field{field}}}
	}
	layout, err := column.NewLayout(schema.Schema{field}, column.Storage{Int96: true})
	if err != nil {
		t.Fatal(err)
	}
	return layout
}

func randomValue(random *rand.Rand, leaf *column.Leaf) []byte {
	switch leaf.Physical {
	case column.Boolean:
		return []byte{byte(random.IntN(2))}
	case column.Int96:
		return le.AppendUint32(le.AppendUint64(nil, random.Uint64N(86_400e9)), 2_440_000+random.Uint32N(1000))
	default:
		value := make([]byte, leaf.Width)
		if leaf.Width == 0 {
			value = make([]byte, random.IntN(7))
		}
		for i := range value { // few bytes make shared prefixes, and these the largest differences
			value[i] = []byte{0, 0x7f, 0x80, 0xff}[random.IntN(4)]
		}
		return value
	}
}

// randomRows are null from row 100 to row 250, if they can be.
func randomRows(random *rand.Rand, leaf *column.Leaf, rows int) *column.Column {
	c := &column.Column{Leaf: leaf}
	for row := range rows {
		if leaf.MaxDef > 0 && (row >= 100 && row < 250 || random.IntN(8) == 0) {
			c.AppendLevel(int16(random.IntN(int(leaf.MaxDef))), 0)
			continue
		}
		c.AppendScalar(randomValue(random, leaf))
		for leaf.MaxRep > 0 && random.IntN(4) > 0 {
			c.AppendLevel(leaf.MaxDef, 1)
			c.AppendValue(randomValue(random, leaf))
		}
	}
	return c
}

func openWhole(t *testing.T, data []byte) (*Reader, *File) {
	t.Helper()
	r := NewReader(&limited{1 << 26}, testLimits)
	f, err := r.Open(t.Context(), whole(data))
	if err != nil {
		t.Fatal(err)
	}
	return r, f
}

func collect(t *testing.T, r *Reader, leaf *column.Leaf) *column.Column {
	t.Helper()
	all := &column.Column{Leaf: leaf}
	err := column.Each(t.Context(), r, func(batch *column.Batch) error {
		all.AppendRows(batch.Columns[0], 0, batch.Rows)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func decoded(t *testing.T, data []byte) *column.Column {
	t.Helper()
	r, f := openWhole(t, data)
	r.Select(f, f.Layout.Leaves)
	return collect(t, r, f.Layout.Leaves[0])
}

func wantSame(t *testing.T, path string, got, want *column.Column) {
	t.Helper()
	if got.Rows != want.Rows {
		t.Fatalf("%s: got %d rows, want %d", path, got.Rows, want.Rows)
	}
	for row := range want.Rows {
		if !got.SameRow(row, want, row) {
			t.Fatalf("%s: row %d differs", path, row)
		}
	}
}

// moved splices or joins a file's row groups, and says how the values went.
func moved(t *testing.T, data []byte, layout *column.Layout, isVersion2, splices bool) ([]byte, Paths) {
	t.Helper()
	var out bytes.Buffer
	options := WriteOptions{PageBytes: 1 << 10, PageRows: 20, DictionaryBytes: 1 << 10, ColumnMemory: 1 << 16, PageV2: isVersion2}
	w := NewWriter(&limited{1 << 26}, &out, layout, options)
	r, f := openWhole(t, data)
	projection, err := project.New(f.Layout, layout, project.Hints{})
	if err != nil {
		t.Fatal(err)
	}
	for g, err := range f.Groups("input", projection, 1) {
		if err == nil && splices {
			err = r.Splice(t.Context(), w, g, 1<<20)
		} else if err == nil {
			_, err = r.Move(t.Context(), w, []Part{{Group: g, To: g.Rows, Limit: g.Rows}})
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	written, err := w.Finish()
	if err != nil {
		t.Fatal(err)
	}
	return out.Bytes(), written.Paths
}

// wantEveryPath reads a file that has the given rows in each way that the engine does.
func wantEveryPath(t *testing.T, data []byte, layout *column.Layout, isVersion2 bool, want *column.Column) {
	t.Helper()
	wantSame(t, "decoded", decoded(t, data), want)
	for _, splices := range []bool{true, false} {
		out, _ := moved(t, data, layout, isVersion2, splices)
		wantSame(t, fmt.Sprint("moved, splicing ", splices), decoded(t, out), want)
	}

	positions, chosen := roaring64.New(), &column.Column{Leaf: want.Leaf}
	for row := 3; row < want.Rows; row += 1 + row%5*row%170 {
		positions.AddInt(row)
		chosen.AppendRows(want, row, row+1)
	}
	r, f := openWhole(t, data)
	r.SelectRows(f, f.Layout.Leaves, positions)
	wantSame(t, "chosen", collect(t, r, want.Leaf), chosen)

	if want.Leaf.MaxRep > 0 {
		return
	}
	r, f = openWhole(t, data)
	probe := r.Probes(f, f.Layout.Leaves)[0]
	for row := int64(7); row < int64(want.Rows); row += 150 {
		if _, err := probe.Group(row); err != nil {
			t.Fatal(err)
		}
		if _, err := probe.Pages(t.Context()); err != nil {
			t.Fatal(err)
		}
		got, err := probe.Read(t.Context(), row, func(int) bool { return false })
		if err != nil || !got.SameRow(0, want, int(row)) {
			t.Fatalf("looked up: row %d differs, with the error %v", row, err)
		}
	}
}

func TestEveryEncodingIsReadOnEveryPath(t *testing.T) {
	ways := map[string]handmade{
		"version 1":         {pageLevels: 37, blockValues: 128, miniblocks: 4},
		"version 1 indexed": {pageLevels: 300, blockValues: 8, miniblocks: 1, offsetIndex: true},
		"packed levels":     {pageLevels: 61, blockValues: 1 << 10, miniblocks: 2, packedLevels: true, emptyPages: true},
		"version 2 indexed": {pageLevels: 50, blockValues: 128, miniblocks: 4, isVersion2: true, offsetIndex: true},
		"version 2 wide":    {pageLevels: 900, blockValues: 256, miniblocks: 8, isVersion2: true, wideDeltas: true, emptyPages: true},
	}
	for kind, special := range allowedEncodings {
		for _, shape := range shapes {
			layout := layoutOf(t, kind, shape)
			leaf, random := layout.Leaves[0], rand.New(rand.NewPCG(1, uint64(kind)))
			groups := []*column.Column{randomRows(random, leaf, 400), {Leaf: leaf}, randomRows(random, leaf, 1), randomRows(random, leaf, 300)}
			want := &column.Column{Leaf: leaf}
			for _, group := range groups {
				want.AppendRows(group, 0, group.Rows)
			}
			for _, encoding := range append([]int{plain, plainDictionary, rleDictionary}, special...) {
				for name, way := range ways {
					t.Run(fmt.Sprintf("%s %s encoding %d %s", shape, kind, encoding, name), func(t *testing.T) {
						way.encoding, way.createdBy = encoding, foreignWriter
						wantEveryPath(t, way.file(layout, groups...), layout, way.isVersion2, want)
					})
				}
			}
		}
	}
}

func TestTheSpecificationsExampleOfPackedLevels(t *testing.T) {
	levels, got := hybrid{width: 3, packed: []byte{0x05, 0x39, 0x77}, left: 8, highBitFirst: true}, make([]int16, 8)
	if _, err := readHybrid(&levels, got, 8, false); err != nil || !slices.Equal(got, []int16{0, 1, 2, 3, 4, 5, 6, 7}) {
		t.Errorf("got %v and the error %v", got, err)
	}
}

func TestTheFaultsOfOldWritersAreMadeUpFor(t *testing.T) {
	for name, way := range map[string]handmade{
		"prefixes across pages": {encoding: deltaByteArray, isVersion2: true, carriesPrefixes: true, createdBy: "parquet-mr version 1.7.0"},
		"a short chunk":         {encoding: plainDictionary, createdBy: "parquet-mr", chunk: func(c *handmadeChunk) { c.stored -= 13 }},
		"no uncompressed size":  {createdBy: foreignWriter, chunk: func(c *handmadeChunk) { c.plain = 0 }},
	} {
		t.Run(name, func(t *testing.T) {
			layout := layoutOf(t, schema.Binary, "optional")
			want := randomRows(rand.New(rand.NewPCG(1, 2)), layout.Leaves[0], 900)
			way.pageLevels, way.blockValues, way.miniblocks = 20, 128, 4
			wantEveryPath(t, way.file(layout, want), layout, way.isVersion2, want)

			way.createdBy = "parquet-mr version 1.8.0"
			if _, err := decodeAll(t.Context(), whole(way.file(layout, want))); err == nil && name != "no uncompressed size" {
				t.Error("the same fault of a later writer was not taken for damage")
			}
		})
	}
}

func TestOnlyPagesThatEveryJavaReaderReadsAreCopied(t *testing.T) {
	for name, c := range map[string]struct {
		kind     schema.Kind
		way      handmade
		isCopied bool
	}{
		"plain":                 {schema.Int32, handmade{}, true},
		"deltas":                {schema.Int32, handmade{encoding: deltaBinaryPacked, isVersion2: true}, true},
		"prefixes":              {schema.Binary, handmade{encoding: deltaByteArray, isVersion2: true}, true},
		"packed levels":         {schema.Int32, handmade{packedLevels: true}, false},
		"deltas in version 1":   {schema.Int32, handmade{encoding: deltaBinaryPacked}, false},
		"overflowing deltas":    {schema.Int32, handmade{encoding: deltaBinaryPacked, isVersion2: true, wideDeltas: true}, false},
		"small miniblocks":      {schema.Int32, handmade{encoding: deltaBinaryPacked, isVersion2: true, miniblocks: 16}, false},
		"fixed-length prefixes": {schema.Fixed, handmade{encoding: deltaByteArray, isVersion2: true}, false},
		"lengths":               {schema.Binary, handmade{encoding: deltaLengthByteArray, isVersion2: true}, false},
		"split":                 {schema.Double, handmade{encoding: byteStreamSplit, isVersion2: true}, false},
		"runs of booleans":      {schema.Boolean, handmade{encoding: runLength, isVersion2: true}, false},
		"indexed booleans":      {schema.Boolean, handmade{encoding: rleDictionary}, false},
	} {
		layout := layoutOf(t, c.kind, "optional")
		c.way.pageLevels, c.way.createdBy = 100, foreignWriter
		c.way.blockValues, c.way.miniblocks = 128, max(c.way.miniblocks, 4)
		file := c.way.file(layout, randomRows(rand.New(rand.NewPCG(1, 2)), layout.Leaves[0], 100))
		if _, paths := moved(t, file, layout, c.way.isVersion2, true); (paths.Spliced > 0) != c.isCopied {
			t.Errorf("%s took %+v", name, paths)
		}
	}
}

func TestPrefixesInAListAreNotCopied(t *testing.T) {
	layout := layoutOf(t, schema.Binary, "list")
	way := handmade{encoding: deltaByteArray, isVersion2: true, pageLevels: 1000, blockValues: 128, miniblocks: 4, createdBy: foreignWriter}
	file := way.file(layout, randomRows(rand.New(rand.NewPCG(1, 2)), layout.Leaves[0], 100))
	if _, paths := moved(t, file, layout, true, true); paths != (Paths{Repaged: 100}) {
		t.Errorf("they took %+v", paths)
	}
}

func TestWhatCannotBeReadIsToldFromDamage(t *testing.T) {
	const newEncoding, lzo, lz4Raw, newCodec = 10, 3, 7, 8
	hugePage := func(h *pageHeader) { h.size = 1<<30 + 4 }
	laterEncoding := func(h *pageHeader) { h.encoding = newEncoding }
	for name, c := range map[string]struct {
		way           handmade
		isUnsupported bool
		phrase        string
	}{
		"a page of 1 GiB that cannot be streamed": {
			handmade{header: hugePage, chunk: func(c *handmadeChunk) { c.plain, c.codec = 1<<30+40, lz4Raw }}, true, "is 1 GiB",
		},
		"an entry of 1 GiB": {
			handmade{encoding: rleDictionary, header: hugePage, chunk: func(c *handmadeChunk) { c.plain = 3 << 30 }}, true, "is 1 GiB",
		},
		"a size that only the header has": {handmade{header: hugePage}, false, "damaged"},
		"a later encoding": {
			handmade{header: laterEncoding, chunk: func(c *handmadeChunk) { c.encoding = newEncoding }}, true, "encoding number 10",
		},
		"an encoding that only the header has": {handmade{header: laterEncoding}, false, "damaged"},
		"an encoding of another type": {
			handmade{header: func(h *pageHeader) { h.encoding = deltaBinaryPacked }}, false, "damaged",
		},
		"a row group that claims no rows":    {handmade{chunk: func(c *handmadeChunk) { c.rows = 0 }}, false, "damaged"},
		"more rows than the row groups have": {handmade{totalRows: 11}, false, "damaged"},
		"LZO":                                {handmade{chunk: func(c *handmadeChunk) { c.codec = lzo }}, true, "LZO"},
		"a later codec":                      {handmade{chunk: func(c *handmadeChunk) { c.codec = newCodec }}, true, "codec number 8"},
	} {
		layout := layoutOf(t, schema.Binary, "required")
		c.way.pageLevels, c.way.createdBy = 10, foreignWriter
		_, err := decodeAll(t.Context(), whole(c.way.file(layout, randomRows(rand.New(rand.NewPCG(1, 2)), layout.Leaves[0], 10))))
		if err == nil || !strings.Contains(err.Error(), c.phrase) || (fault.ClassOf(err) == fault.Unsupported) != c.isUnsupported {
			t.Errorf("%s: got the error %v of class %s", name, err, fault.ClassOf(err).Code())
		}
	}
}

// FuzzValues changes the pages of each encoding, which must never make the reader panic.
func FuzzValues(f *testing.F) {
	for kind, encodings := range allowedEncodings {
		layout := layoutOf(f, kind, "list")
		rows := randomRows(rand.New(rand.NewPCG(1, 2)), layout.Leaves[0], 12)
		for _, encoding := range append([]int{rleDictionary}, encodings...) {
			way := handmade{encoding: encoding, pageLevels: 30, blockValues: 16, miniblocks: 2, packedLevels: encoding%2 == 0}
			f.Add(way.file(layout, rows))
		}
	}
	f.Fuzz(func(t *testing.T, file []byte) { _, _ = decodeAll(t.Context(), whole(file)) })
}
