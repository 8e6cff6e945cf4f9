package pq

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// streamingLimits stream every page, and fetch little at once.
var streamingLimits = ReadLimits{BatchRows: 100, BatchBytes: 1 << 10, RangeBytes: 1 << 10, PageBytes: 1}

func inRanges(data []byte) Bytes {
	return Bytes{Size: int64(len(data)), ReadAt: func(_ context.Context, p []byte, offset int64) error {
		copy(p, data[offset:])
		return nil
	}}
}

func openStreaming(t *testing.T, source Bytes, memory int64) (*Reader, *File) {
	t.Helper()
	r := NewReader(&limited{memory}, streamingLimits)
	f, err := r.Open(t.Context(), source)
	if err != nil {
		t.Fatal(err)
	}
	return r, f
}

func wantStreamed(t *testing.T, data []byte, want *column.Column, memory int64) {
	t.Helper()
	positions, chosen := roaring64.New(), &column.Column{Leaf: want.Leaf}
	for row := 1; row < want.Rows; row += 1 + row%7 {
		positions.AddInt(row)
		chosen.AppendRows(want, row, row+1)
	}
	for _, source := range []Bytes{whole(data), inRanges(data)} {
		r, f := openStreaming(t, source, memory)
		r.Select(f, f.Layout.Leaves)
		wantSame(t, "all rows", collect(t, r, want.Leaf), want)
		r, f = openStreaming(t, source, memory)
		r.SelectRows(f, f.Layout.Leaves, positions)
		wantSame(t, "chosen rows", collect(t, r, want.Leaf), chosen)
		r, f = openStreaming(t, source, memory)
		if err := r.Scan(t.Context(), f); err != nil {
			t.Fatalf("scanning: %v", err)
		}
	}
}

func TestStreamedPagesGiveTheRowsOfWholeOnes(t *testing.T) {
	ways := map[string]handmade{
		"version 1":     {pageLevels: 370, blockValues: 128, miniblocks: 4},
		"packed levels": {pageLevels: 61, blockValues: 8, miniblocks: 1, packedLevels: true, emptyPages: true},
		"version 2":     {pageLevels: 150, blockValues: 256, miniblocks: 8, isVersion2: true, offsetIndex: true, wideDeltas: true},
	}
	for _, kind := range []schema.Kind{schema.Int64, schema.Binary} {
		for _, shape := range shapes {
			layout := layoutOf(t, kind, shape)
			want := randomRows(rand.New(rand.NewPCG(1, uint64(kind))), layout.Leaves[0], 500)
			for _, encoding := range append([]int{plain, rleDictionary}, allowedEncodings[kind]...) {
				for name, way := range ways {
					t.Run(fmt.Sprintf("%s %s encoding %d %s", shape, kind, encoding, name), func(t *testing.T) {
						way.encoding, way.createdBy = encoding, foreignWriter
						wantStreamed(t, way.file(layout, want), want, 1<<26)
					})
				}
			}
		}
	}
}

// onePageFile has the given number of values of 100 KB, partly random, in one page.
func onePageFile(t *testing.T, codecName string, isVersion2 bool, values int) ([]byte, *column.Column) {
	t.Helper()
	layout, random := layoutOf(t, schema.Binary, "optional"), rand.NewChaCha8([32]byte{})
	batch := column.NewBatch(layout.Leaves)
	for batch.Rows = 0; batch.Rows < values; batch.Rows++ {
		value := bytes.Repeat([]byte{1, 2, byte(batch.Rows)}, 100_000/3)
		_, _ = random.Read(value[:20_000]) // never fails
		copy(value[50_000:], value[:10_000])
		batch.Columns[0].AppendScalar(value)
	}
	codec, err := NewCodec(codecName, 1)
	if err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	options := WriteOptions{Codec: codec, PageBytes: 1 << 28, PageRows: 1000, NoDictionary: true, ColumnMemory: 1 << 30, PageV2: isVersion2}
	w := NewWriter(&limited{1 << 30}, &file, layout, options)
	if err := w.Write(batch, 0, batch.Rows); err != nil {
		t.Fatal(err)
	}
	if _, err := w.Finish(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes(), batch.Columns[0]
}

func TestAPageIsReadInLessMemoryThanItsSize(t *testing.T) {
	for i, codec := range []string{"uncompressed", "zstd", "gzip", "snappy", "brotli"} {
		t.Run(codec, func(t *testing.T) {
			data, want := onePageFile(t, codec, i%2 == 0, 90)
			memory := int64(6 << 20)
			if codec == "brotli" || codec == "snappy" { // whose windows can be as large as this page
				memory = 20 << 20
			}
			wantStreamed(t, data, want, memory)
		})
	}
}

func TestDamageToAStreamedPageIsNoticed(t *testing.T) {
	data, _ := onePageFile(t, "uncompressed", false, 10)
	failure := errors.New("the store is down")
	const middle = 600_000
	for name, c := range map[string]struct {
		reading int // of the page's middle
		err     error
		phrase  string
	}{
		"always wrong":           {1, nil, "checksum"},
		"wrong the second time":  {2, nil, "other bytes"},
		"failing the second one": {2, failure, failure.Error()},
	} {
		source, readings := inRanges(data), 0
		r, f := openStreaming(t, Bytes{Size: source.Size, ReadAt: func(ctx context.Context, p []byte, offset int64) error {
			_ = source.ReadAt(ctx, p, offset) // never fails
			if offset <= middle && middle < offset+int64(len(p)) {
				if readings++; readings == c.reading {
					p[middle-offset]++
					return c.err
				}
			}
			return nil
		}}, 1<<26)
		if err := r.Scan(t.Context(), f); err == nil || !strings.Contains(err.Error(), c.phrase) {
			t.Errorf("%s: got the error %v, want one with %q", name, err, c.phrase)
		}
	}
}

func TestAStreamedValueOfOneGiBIsRefusedByItsLimit(t *testing.T) {
	layout := layoutOf(t, schema.Binary, "required")
	rows := &column.Column{Leaf: layout.Leaves[0]}
	rows.AppendScalar([]byte("value"))
	way := handmade{
		pageLevels: 1, createdBy: foreignWriter,
		header: func(h *pageHeader) { h.size = 1<<30 + 4 }, chunk: func(c *handmadeChunk) { c.plain = 1<<30 + 40 },
	}
	data := bytes.Replace(way.file(layout, rows), []byte("\x05\x00\x00\x00value"), []byte("\x00\x00\x00\x40value"), 1)
	_, err := decodeAll(t.Context(), whole(data))
	if fault.ClassOf(err) != fault.Unsupported || !strings.Contains(err.Error(), "is 1 GiB") {
		t.Errorf("got the error %v, want a refusal that names the limit", err)
	}
}
