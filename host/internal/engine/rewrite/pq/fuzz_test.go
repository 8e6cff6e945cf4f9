package pq

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/project"
	"maintd/host/internal/engine/rewrite/thrift"
)

// limited is one thread and a little memory.
type limited struct{ left int64 }

func (l *limited) Charge(bytes int64) error {
	if bytes > l.left {
		return errors.New("out of memory")
	}
	l.left -= bytes
	return nil
}

func (*limited) Each(n int, work func(int) error) (err error) {
	for i := 0; i < n && err == nil; i++ {
		err = work(i)
	}
	return err
}

var (
	testLimits  = ReadLimits{BatchRows: 100, BatchBytes: 1 << 16, RangeBytes: 1 << 16}
	testColumns = schema.Schema{
		{ID: 1, Name: "n", Type: schema.Type{Kind: schema.Int64}},
		{ID: 2, Name: "words", Type: schema.Type{Kind: schema.List, Fields: []schema.Field{{ID: 3, Type: schema.Type{Kind: schema.String}}}}},
	}
)

func testWriter(t testing.TB, into *bytes.Buffer, pageV2 bool) (*Writer, *column.Layout) {
	layout, err := column.NewLayout(testColumns, column.Storage{})
	if err != nil {
		t.Fatal(err)
	}
	options := WriteOptions{PageBytes: 1 << 10, PageRows: 20, DictionaryBytes: 1 << 10, ColumnMemory: 1 << 16, PageV2: pageV2}
	return NewWriter(&limited{1 << 26}, into, layout, options), layout
}

// testFile has so many row groups of 30 rows.
func testFile(t testing.TB, groups int, pageV2 bool) []byte {
	var file bytes.Buffer
	w, layout := testWriter(t, &file, pageV2)
	batch := column.NewBatch(layout.Leaves)
	for ; batch.Rows < 30; batch.Rows++ {
		batch.Columns[0].AppendScalar(le.AppendUint64(nil, uint64(batch.Rows)))
		words := batch.Columns[1]
		words.AppendScalar(fmt.Append(nil, "word ", batch.Rows%3))
		words.AppendLevel(2, 1)
	}
	for range groups {
		if err := errors.Join(w.Write(batch, 0, batch.Rows), w.Flush()); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := w.Finish(); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

// decodeAll returns a file's rows as the digests of its leaves.
func decodeAll(ctx context.Context, source Bytes) (sums []column.Sum, err error) {
	r := NewReader(&limited{1 << 26}, testLimits)
	defer r.Release()
	f, err := r.Open(ctx, source)
	if err != nil {
		return nil, err
	}
	if f.Rows > 1<<16 {
		return nil, errors.New("too many rows to be quick")
	}
	r.Select(f, f.Layout.Leaves)
	digests := make([]column.Digest, len(f.Layout.Leaves))
	err = column.Each(ctx, r, func(batch *column.Batch) error {
		for i, c := range batch.Columns {
			digests[i].Add(c, 0, c.Rows)
		}
		return nil
	})
	for i := range digests {
		sums = append(sums, digests[i].Sum())
	}
	return sums, err
}

func whole(data []byte) Bytes { return Bytes{Size: int64(len(data)), Whole: append([]byte{}, data...)} }

func spliceAll(t *testing.T, data []byte, pageV2 bool) ([]byte, error) {
	var out bytes.Buffer
	w, layout := testWriter(t, &out, pageV2)
	r := NewReader(&limited{1 << 26}, testLimits)
	f, err := r.Open(t.Context(), whole(data))
	if err != nil || f.Rows > 1<<16 {
		return nil, errors.Join(err, errors.New("unreadable"))
	}
	projection, err := project.New(f.Layout, layout, project.Hints{})
	if err != nil {
		return nil, err
	}
	for g, err := range f.Groups("input", projection, len(layout.Leaves)) {
		if err == nil {
			err = r.Splice(t.Context(), w, g, 1<<20)
		}
		if err != nil {
			return nil, err
		}
	}
	_, err = w.Finish()
	return out.Bytes(), err
}

// FuzzFooter keeps a file's pages, and changes its indexes and its footer.
func FuzzFooter(f *testing.F) {
	var pages [2][]byte
	for i, pageV2 := range []bool{false, true} {
		file := testFile(f, 2, pageV2)
		opened, err := NewReader(&limited{1 << 26}, testLimits).Open(f.Context(), whole(file))
		if err != nil {
			f.Fatal(err)
		}
		chunks, _ := opened.chunks(opened.groups[0])
		pages[i] = file[:chunks[0].indexStart]
		f.Add(file[len(pages[i]):], pageV2)
	}
	f.Fuzz(func(t *testing.T, tail []byte, pageV2 bool) {
		file := slices.Concat(pages[0], tail)
		if pageV2 {
			file = slices.Concat(pages[1], tail)
		}
		_, _ = decodeAll(t.Context(), whole(file))
		spliced, err := spliceAll(t, file, pageV2)
		if err != nil && strings.Contains(err.Error(), "runtime error") {
			t.Fatal(err)
		}
		if err == nil {
			if _, err := decodeAll(t.Context(), whole(spliced)); err != nil {
				t.Fatalf("what was spliced cannot be read: %v", err)
			}
		}
	})
}

// FuzzPages reads any bytes as a chunk's page headers, levels and values.
func FuzzPages(f *testing.F) {
	_, layout := testWriter(f, nil, false)
	for _, pageV2 := range []bool{false, true} {
		file := testFile(f, 1, pageV2)
		opened, _ := NewReader(&limited{1 << 26}, testLimits).Open(f.Context(), whole(file))
		chunks, _ := opened.chunks(opened.groups[0])
		for i, chunk := range chunks {
			var unchecked []byte
			for w := (window{unread: file[chunk.start:chunk.end]}); w.left() > 0; {
				p, err := w.page()
				if err != nil {
					f.Fatal(err)
				}
				unchecked = append(unchecked, withoutChecksum(p)...)
			}
			f.Add(unchecked, uint8(i), uint16(chunk.levels))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, which uint8, levels uint16) {
		leaf := layout.Leaves[int(which)%len(layout.Leaves)]
		c := &cursor{allowance: 1 << 10, step: 16}
		c.resources = &limited{1 << 24}
		c.start(leaf, chunk{end: int64(len(data)), levels: int64(levels), plain: 1 << 20}, data)
		var rows column.Column
		total := 0
		for c.more() {
			if c.turn() != nil {
				return
			}
			if c.decode(&rows, 7, which&2 != 0) != nil {
				return
			}
			total += rows.Levels()
			if s := rows.Span(0, rows.Rows); rows.Rows == 0 || s.EndValue != occurrences(rows.Def, leaf.MaxDef) {
				t.Fatalf("%d rows have %d values and the levels %v", rows.Rows, s.EndValue, rows.Def)
			}
		}
		if total != int(levels) {
			t.Fatalf("got %d levels of %d", total, levels)
		}
	})
}

// withoutChecksum lets changes to a page get as far as its decoding.
func withoutChecksum(p page) []byte {
	header := thrift.New().I32(1, p.kind).I32(2, p.size).I32(3, len(p.body))
	switch details := thrift.New().I32(1, p.levels); p.kind {
	case dictionaryPage:
		header.Struct(7, details.I32(2, p.encoding))
	case dataPage:
		header.Struct(5, details.I32(2, p.encoding).I32(3, runLength).I32(4, runLength))
	default:
		header.Struct(8, details.I32(2, p.nulls).I32(3, p.rows).I32(4, p.encoding).I32(5, p.defBytes).I32(6, p.repBytes))
	}
	return append(header.Encode(), p.body...)
}

// slowHybrid decodes runs bit by bit, as the specification has it.
func slowHybrid(data []byte, width, n int) (values []uint32) {
	for len(values) < n {
		header, size := binary.Uvarint(data)
		data = data[size:]
		take := func(first, bits int) (value uint32) {
			for i := range bits {
				value |= uint32(data[(first+i)/8]>>((first+i)%8)&1) << i
			}
			return value
		}
		count, used := int(header>>1), (width+7)/8
		for i := 0; len(values) < n && (i < count || header&1 == 1 && i < 8*count); i++ {
			if header&1 == 0 {
				values = append(values, take(0, 8*used))
			} else {
				values = append(values, take(i*width, width))
			}
		}
		if header&1 == 1 {
			used = count * width
		}
		data = data[min(used, len(data)):]
	}
	return values
}

func FuzzHybrid(f *testing.F) {
	f.Add([]byte{3, 0x88, 0xc6, 0xfa, 100, 5}, uint8(3), uint16(58), uint8(5)) // the specification's 0..7, then a run
	for width := range uint8(33) {
		values := make([]uint32, 700)
		for i := range values {
			values[i] = uint32(uint64(max(i%300, 100)) * 0x9e3779b97f4a7c15 >> 32 >> (32 - width))
		}
		f.Add(appendHybrid(nil, values, max(int(width), 1)), width, uint16(len(values)), width)
	}
	f.Fuzz(func(t *testing.T, data []byte, width uint8, n uint16, step uint8) {
		width %= 33
		h, values := hybrid{rest: data, width: uint(width)}, make([]uint32, n%2048)
		for part := range slices.Chunk(values, int(step)+1) {
			if _, err := readHybrid(&h, part, uint32(min(uint64(1)<<width, 1<<32-1)), false); err != nil {
				return
			}
		}
		if want := slowHybrid(data, int(width), len(values)); !slices.Equal(values, want) {
			t.Fatalf("got %v, want %v", values, want)
		}
		bits := max(int(width), 1)
		if again := slowHybrid(appendHybrid(nil, values, bits), bits, len(values)); !slices.Equal(again, values) {
			t.Fatalf("%v was encoded as %v", values, again)
		}
	})
}
