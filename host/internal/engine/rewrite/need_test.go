package rewrite_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/merge"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/pq"
)

// shape is a table of an id, small columns, and columns of which some values are large.
type shape struct {
	narrow, large, valueBytes, rows, files int
	isList, isSorted, hasDeletes           bool
	codec                                  compress.Compression
	encoding                               parquet.Encoding // of the large columns
}

func (g *generator) shape() shape {
	s := shape{
		files: 2 + g.IntN(2), isList: g.oneIn(4), isSorted: g.oneIn(2), hasDeletes: g.oneIn(2),
		codec:    pick(g, compress.Codecs.Zstd, compress.Codecs.Snappy, compress.Codecs.Lz4Raw, compress.Codecs.Uncompressed),
		encoding: pick(g, parquet.Encodings.Plain, parquet.Encodings.RLEDict, parquet.Encodings.DeltaByteArray),
	}
	switch g.IntN(4) {
	case 0:
		s.narrow, s.rows = 500+g.IntN(1000), 20
	case 1:
		s.large, s.valueBytes, s.rows = 1+g.IntN(2), 9*mib, 3
	case 2:
		s.large, s.valueBytes, s.rows = 20, 300<<10, 4
	default:
		s.narrow, s.large, s.valueBytes, s.rows = 5, 1, mib, 40
	}
	return s
}

func (s shape) columns() schema.Schema {
	columns := schema.Schema{field(1, schema.Int64)}
	for i := range s.narrow {
		columns = append(columns, field(2+i, []schema.Kind{schema.Int64, schema.String}[i%2]))
	}
	for i := range s.large {
		next := field(10_000+i, schema.Binary)
		if s.isList {
			next.Type = schema.Type{Kind: schema.List, Fields: []schema.Field{field(20_000+i, schema.Binary)}}
		}
		columns = append(columns, next)
	}
	return columns
}

// task returns the rows that it should give, too. The first file has no large value,
// so that what it is refused says nothing about the others.
func (s shape) task(t *testing.T, g *generator) (rewrite.Task, []any) {
	columns := s.columns()
	properties := []parquet.WriterProperty{
		parquet.WithCompression(s.codec), parquet.WithDictionaryDefault(s.encoding == parquet.Encodings.RLEDict),
		parquet.WithDictionaryPageSizeLimit(1 << 30), parquet.WithDataPageSize(1 << 30), parquet.WithStats(false),
	}
	if s.encoding == parquet.Encodings.DeltaByteArray && !s.isList {
		for _, large := range columns[1+s.narrow:] {
			properties = append(properties, parquet.WithEncodingFor(large.Name, s.encoding))
		}
	}
	task, _ := newTask(t, columns)
	var want []any
	for file := range s.files {
		rows := make([]any, s.rows)
		for i := range rows {
			rows[i] = s.row(g, columns, int64(i*s.files+file), file > 0 && (s.rows < 10 || i%8 < 2))
		}
		input := foreignFile{properties: properties}.write(t, columns, rows)
		if s.hasDeletes {
			input.Deleted, rows = deleting(roaring64.BitmapOf(1)), slices.Delete(rows, 1, 2)
		}
		task.Inputs, want = append(task.Inputs, input), append(want, rows...)
	}
	if s.isSorted {
		merge.Plan{Order: merge.Order{Fields: []merge.SortField{{Term: merge.Term{ID: 1}}}}}.Install(&task)
		slices.SortFunc(want, func(a, b any) int { return schema.Compare(a.(record)[1], b.(record)[1]) })
	}
	return task, want
}

func (s shape) row(g *generator, columns schema.Schema, id int64, isLarge bool) record {
	row := record{1: id}
	for _, f := range columns[1 : 1+s.narrow] {
		row[f.ID] = g.primitive(f.Type)
	}
	for _, f := range columns[1+s.narrow:] {
		value := g.bytes(1000)
		if isLarge {
			value = slices.Repeat(value, s.valueBytes/len(value))
		}
		row[f.ID] = value
		if s.isList {
			row[f.ID] = []any{[]byte("first"), value}
		}
	}
	return row
}

// statedNeed runs some work under a limit that is too low, and returns what it asks for.
func statedNeed(t *testing.T, limit int64, work func(limit int64) error) int64 {
	t.Helper()
	err := work(limit)
	tooLarge, ok := errors.AsType[*budget.TooLargeError](err)
	if !ok || tooLarge.Enough <= limit || strings.Contains(err.Error(), ".parquet") {
		t.Fatalf("under %d MiB: got the error %v, want one that states a need and names no file", limit/mib, err)
	}
	return tooLarge.Enough
}

func TestTheMemoryThatATaskAsksForSuffices(t *testing.T) {
	for seed := 3; seed < 3+seeds(5); seed++ {
		g := newGenerator(seed)
		s := g.shape()
		t.Run(fmt.Sprintf("%d %+v", seed, s), func(t *testing.T) {
			task, want := s.task(t, g)
			var outputs []rewrite.Output
			write := func(limit int64) (err error) {
				engine := newEngine(limit)
				engine.Threads = 64
				outputs, err = engine.Run(t.Context(), task, nil)
				return err
			}
			need := statedNeed(t, pick[int64](g, 1, 2, 4)*mib, write)
			if err := write(need); err != nil {
				t.Fatalf("writing with the %d MiB that it asked for: %v", need/mib, err)
			}
			wantRows(t, readRows(outputs[0].Location, task.Schema), want)

			read := func(limit int64) error {
				return newEngine(limit).Read(t.Context(), task, nil, func(*rewrite.Workspace) (rewrite.Consumer, error) {
					return func(*column.Batch) error { return nil }, nil
				})
			}
			readNeed := statedNeed(t, mib, read)
			if err := read(readNeed); err != nil {
				t.Errorf("reading with the %d MiB that it asked for: %v", readNeed/mib, err)
			}

			scan := func(limit int64) error {
				_, err := rewrite.Scan(t.Context(), budget.New(limit), rangesOf(task.Inputs[1]))
				return err
			}
			scanNeed := statedNeed(t, mib/2, scan)
			if err := scan(scanNeed); err != nil {
				t.Errorf("scanning with the %d MiB that it asked for: %v", scanNeed/mib, err)
			}
			t.Logf("asked for %d MiB to write, %d to read and %d to scan", need/mib, readNeed/mib, scanNeed/mib)
		})
	}
}

// seeds returns how many seeds to try: $MAINTD_SEEDS, if that is set.
func seeds(usual int) int {
	_, _ = fmt.Sscan(os.Getenv("MAINTD_SEEDS"), &usual) // which leaves it alone otherwise
	return usual
}

func rangesOf(input rewrite.Input) pq.Bytes {
	files := newEngine(mib).Store
	return pq.Bytes{Size: input.Size, ReadAt: func(ctx context.Context, p []byte, offset int64) error {
		return files.ReadAt(ctx, input.Location, p, offset)
	}}
}

func TestPagesOfLargeValuesTakeLessMemoryThanTheirSize(t *testing.T) {
	for _, isSorted := range []bool{false, true} {
		s := shape{large: 1, valueBytes: 9 * mib, rows: 9, files: 2, isSorted: isSorted, hasDeletes: true, codec: compress.Codecs.Zstd}
		task, want := s.task(t, newGenerator(1))
		wantRows(t, readRows(run(t, newEngine(72*mib), task)[0].Location, task.Schema), want)
		if rows, err := rewrite.Scan(t.Context(), budget.New(32*mib), rangesOf(task.Inputs[1])); err != nil || rows != 9 {
			t.Errorf("scanned %d rows with the error %v, want 9", rows, err)
		}
	}
}

func TestLongBoundsAreRoundedOutwards(t *testing.T) {
	for _, c := range []struct {
		value       string
		wantsBounds bool
	}{{strings.Repeat("é", column.MaxBoundBytes), true}, {"a" + strings.Repeat("é", column.MaxBoundBytes), true}, {strings.Repeat("\xff", column.MaxBoundBytes+1), false}} {
		task, _ := newTask(t, pairs, pairFile(t, 2, func() []byte { return []byte(c.value) }))
		metrics := run(t, newEngine(64*mib), task)[0].Columns[2]
		if (metrics.Lower != nil) != c.wantsBounds || (metrics.Upper != nil) != c.wantsBounds {
			t.Fatalf("a value of %d bytes: want bounds %t", len(c.value), c.wantsBounds)
		}
		if !c.wantsBounds {
			continue
		}
		lower, upper := string(metrics.Lower.([]byte)), string(metrics.Upper.([]byte))
		if lower > c.value || upper < c.value || max(len(lower), len(upper)) > column.MaxBoundBytes || strings.ToValidUTF8(lower+upper, "") != lower+upper {
			t.Errorf("a value of %d bytes has bounds of %d and %d bytes, which miss it or are no text", len(c.value), len(lower), len(upper))
		}
	}
}
