package rewrite_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/parquet"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
)

func only(positions *roaring64.Bitmap) rewrite.Positions { return deleting(positions) }

// padded makes a file too large to be read whole, with unused bytes before its footer.
func padded(input rewrite.Input) rewrite.Input {
	data := must(os.ReadFile(input.Location))
	footer := len(data) - 8 - int(binary.LittleEndian.Uint32(data[len(data)-8:]))
	data = slices.Insert(data, footer, make([]byte, 300<<10)...)
	check(os.WriteFile(input.Location, data, 0o600))
	input.Size = int64(len(data))
	return input
}

func newRangesEngine(memory int64) (*rewrite.Engine, *storetest.Ranges) {
	engine, files := newEngine(memory), &storetest.Ranges{Store: store.New(nil)}
	engine.Store = files
	return engine, files
}

// chosenPositions are none, scattered, in a few runs, or all.
func (g *generator) chosenPositions(rows int) *roaring64.Bitmap {
	if g.oneIn(12) {
		return nil
	}
	positions := g.somePositions(rows)
	for range g.IntN(3) {
		from := g.Uint64N(uint64(rows))
		positions.AddRange(from, from+pick[uint64](g, 1, 5, 90))
	}
	positions.RemoveRange(uint64(rows), 1<<20)
	return positions
}

func (g *generator) pagedFile(t *testing.T, columns schema.Schema, rows []any) rewrite.Input {
	w := g.foreignFile()
	w.noIDs, w.groupRows = false, pick(g, 0, 100)
	w.properties = append(w.properties, parquet.WithPageIndexEnabled(!g.oneIn(3)), parquet.WithDictionaryPageSizeLimit(pick[int64](g, 100, mib)))
	if g.oneIn(3) {
		w.properties = append(w.properties, parquet.WithDataPageSize(300))
	}
	input := w.write(t, columns, rows)
	if g.oneIn(2) {
		input.Names = namesOf(structOf(columns).Type)
		input = encodeAs(t, columns, rewrite.WriterSettings{
			Codec: "zstd", PageRows: pick[int64](g, 1, 7, 64), PageV2: g.oneIn(2), NoDictionary: g.oneIn(3),
			DictionaryBytes: pick[int64](g, 0, 100), RowGroupBytes: pick[int64](g, 0, 4<<10),
		}, input)
	}
	input.Names = namesOf(structOf(columns).Type)
	if g.oneIn(5) {
		return input
	}
	input = padded(input)
	input.Location = pick(g, "", storetest.RemotePrefix) + input.Location
	return input
}

func TestOnlyTheChosenRowsAreGiven(t *testing.T) {
	const rowID = 900
	for seed := range 60 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := newGenerator(seed)
			stored := structOf(g.fields(pick(g, 0, 2, 3))).Type
			latest := pick(g, stored, g.evolve(stored))
			task, _ := newTask(t, append(slices.Clip(latest.Fields), field(rowID, schema.Int64)))
			task.Trace = g.oneIn(2)
			var want []placed
			var progress int64
			for i := range 3 {
				rows := g.rows(stored.Fields, pick(g, 1, 60, 400))
				input := g.pagedFile(t, stored.Fields, rows)
				input.Fill = map[int]rewrite.Fill{rowID: {Base: 5000, PlusPosition: true}}
				if scalars := schema.Schema(latest.Fields).Scalars(); len(scalars) > 0 && g.oneIn(3) {
					f := pick(g, scalars...)
					input.Constants = map[int]schema.Value{f.ID: g.value(f)}
				}
				chosen, dead := g.chosenPositions(len(rows)), pick(g, roaring64.New(), g.somePositions(len(rows)))
				input.Deleted = deleting(dead)
				if i != 1 || g.oneIn(2) {
					input.Only = only(chosen)
				}
				task.Inputs, progress = append(task.Inputs, input), progress-input.Size
				for position, row := range rows {
					if !dead.ContainsInt(position) && (input.Only == nil || chosen != nil && chosen.ContainsInt(position)) {
						r := projected(row, stored, latest, input.Constants).(record)
						r[rowID] = 5000 + position
						want = append(want, placed{r, i, position})
					}
				}
			}
			engine, _ := newRangesEngine(64 * mib)
			outputs, err := engine.Run(t.Context(), task, func(bytes int64) { progress += bytes })
			if err != nil || progress != 0 {
				t.Fatalf("got the error %v and progress off by %d bytes, want neither", err, progress)
			}
			wantPlaced(t, g, task, outputs, want)
		})
	}
}

// readNumbers returns the first column of an input's rows.
func readNumbers(ctx context.Context, engine *rewrite.Engine, columns schema.Schema, input rewrite.Input) (numbers []uint64, err error) {
	task := rewrite.Task{Schema: columns, Inputs: []rewrite.Input{input}}
	err = engine.Read(ctx, task, nil, func(*rewrite.Workspace) (rewrite.Consumer, error) {
		return func(batch *column.Batch) error {
			for row := range batch.Rows {
				numbers = append(numbers, uint64(column.Int(batch.Columns[0].Scalar(row))))
			}
			return nil
		}, nil
	})
	return numbers, err
}

// pagesHolding returns, by arrow-go's reading of the offset indexes, the pages that have
// some rows, the dictionaries beside them, and where the last page ends.
func pagesHolding(location string, rows *roaring64.Bitmap) (pages []storetest.Range, dataEnd int64) {
	r := open(location)
	var groupStart int64
	for g := range r.NumRowGroups() {
		group := r.MetaData().RowGroup(g)
		for c := range group.NumColumns() {
			locations := must(must(r.GetPageIndexReader().RowGroup(g)).GetOffsetIndex(c)).GetPageLocations()
			chunk, before := must(group.ColumnChunk(c)), len(pages)
			for i, page := range locations {
				end := group.NumRows()
				if i+1 < len(locations) {
					end = locations[i+1].FirstRowIndex
				}
				span := roaring64.New()
				span.AddRange(uint64(groupStart+page.FirstRowIndex), uint64(groupStart+end))
				dataEnd = page.Offset + int64(page.CompressedPageSize)
				if span.Intersects(rows) {
					pages = append(pages, storetest.Range{Start: page.Offset, End: dataEnd})
				}
			}
			if len(pages) > before && chunk.HasDictionaryPage() {
				pages = append(pages, storetest.Range{Start: chunk.DictionaryPageOffset(), End: chunk.DataPageOffset()})
			}
		}
		groupStart += group.NumRows()
	}
	return pages, dataEnd
}

// bytesBefore adds up the ranges that start before an offset.
func bytesBefore(ranges []storetest.Range, end int64) (bytes int64, count int) {
	for _, r := range ranges {
		if r.Start < end {
			bytes, count = bytes+min(r.End, end)-r.Start, count+1
		}
	}
	return bytes, count
}

func TestOnlyThePagesOfChosenRowsAreFetched(t *testing.T) {
	const rows = 60_000
	columns := schema.Schema{field(1, schema.Int64), field(2, schema.Binary), field(3, schema.String)}
	values, payload := make([][]schema.Value, rows), noise(100)
	for i := range values {
		values[i] = []schema.Value{int64(i), payload(), fmt.Sprint("kind ", i*i%50)}
	}
	task, _ := newTask(t, columns)
	task.Writer.PageRows, task.Writer.RowGroupBytes = 500, 2*mib
	local := padded(asInput(must(rewrite.WriteRows(t.Context(), store.New(nil), task, values))[0]))
	cluster, everyPage := roaring64.New(), roaring64.New()
	cluster.AddRange(30_000, 33_000)
	for row := uint64(0); row < rows; row += 400 {
		everyPage.Add(row)
	}
	for name, c := range map[string]struct {
		rows     *roaring64.Bitmap
		memory   int64
		requests int // from an object store, at most
	}{
		"none":                        {roaring64.New(), 256 * mib, 0},
		"a few":                       {roaring64.BitmapOf(0, 25_000, rows-1), 256 * mib, 12},
		"a cluster":                   {cluster, 256 * mib, 4},
		"every page":                  {everyPage, 256 * mib, 15},
		"every page in little memory": {everyPage, 8 * mib, 50},
	} {
		for _, prefix := range []string{"", storetest.RemotePrefix} {
			engine, files := newRangesEngine(c.memory)
			input := local
			input.Location, input.Only = prefix+local.Location, only(c.rows)
			if got := must(readNumbers(t.Context(), engine, columns, input)); !slices.Equal(got, c.rows.ToArray()) {
				t.Fatalf("%s %s: got %d rows, and not the %d that were chosen", name, prefix, len(got), c.rows.GetCardinality())
			}
			pages, dataEnd := pagesHolding(local.Location, c.rows)
			allowed, _ := bytesBefore(pages, dataEnd)
			bytes, requests := bytesBefore(files.Take(), dataEnd)
			allowed += allowed / 5 // for the gaps that save requests
			if bytes > allowed || prefix != "" && requests > c.requests {
				t.Errorf("%s %s: read %d bytes in %d requests, want at most %d in %d", name, prefix, bytes, requests, allowed, c.requests)
			}
		}
	}
}

func TestRowGroupsArePassedOverWithoutAnOffsetIndex(t *testing.T) {
	rows, payload := make([]any, 10_000), noise(200)
	for i := range rows {
		rows[i] = record{1: int64(i), 2: payload()}
	}
	delta := []parquet.WriterProperty{parquet.WithDictionaryDefault(false), parquet.WithDataPageSize(4 << 10), parquet.WithBatchSize(50),
		parquet.WithEncodingFor(pairs[0].Name, parquet.Encodings.DeltaBinaryPacked),
		parquet.WithEncodingFor(pairs[1].Name, parquet.Encodings.DeltaByteArray)}
	input := foreignFile{groupRows: 1000, properties: delta}.write(t, pairs, rows)
	chosen := roaring64.BitmapOf(4100, 4101, 4777)
	input.Location, input.Only = storetest.RemotePrefix+input.Location, only(chosen)
	engine, files := newRangesEngine(64 * mib)
	if got := must(readNumbers(t.Context(), engine, pairs, input)); !slices.Equal(got, chosen.ToArray()) {
		t.Errorf("got the rows %v, want %v", got, chosen)
	}
	if read, _ := bytesBefore(files.Take(), input.Size); read > input.Size/10+70<<10 {
		t.Errorf("read %d of %d bytes, want the footer and one row group of ten", read, input.Size)
	}
}

func TestADamagedOffsetIndexNeverGivesOtherRows(t *testing.T) {
	list := schema.Field{ID: 2, Name: "list", Type: schema.Type{Kind: schema.List, Fields: []schema.Field{field(3, schema.Int64)}}}
	columns := schema.Schema{field(1, schema.Int64), list}
	rows := make([]any, 100)
	for i := range rows {
		rows[i] = record{1: int64(i), 2: slices.Repeat([]any{int64(i)}, 1+i%3)}
	}
	input := encodeAs(t, columns, rewrite.WriterSettings{Codec: "snappy", PageRows: 20}, foreignFile{}.write(t, columns, rows))
	input.Only = only(roaring64.BitmapOf(21, 59, 99))
	sound := must(os.ReadFile(input.Location))
	first := firstChunk(open(input.Location)).GetOffsetIndexLocation().Offset
	footer := len(sound) - 8 - int(binary.LittleEndian.Uint32(sound[len(sound)-8:]))
	failures := 0
	for at := int(first); at < footer; at++ {
		for _, bit := range []byte{2, 4, 32} {
			damaged := bytes.Clone(sound)
			damaged[at] ^= bit
			check(os.WriteFile(input.Location, damaged, 0o600))
			task, _ := newTask(t, columns, input)
			outputs, err := newEngine(64*mib).Run(t.Context(), task, nil)
			if err != nil {
				failures++
				continue
			}
			wantRows(t, readRows(outputs[0].Location, columns), []any{rows[21], rows[59], rows[99]})
		}
	}
	if failures == 0 {
		t.Error("no damage was noticed")
	}
}

func TestAChosenRowMustBeInItsFile(t *testing.T) {
	input := pairFile(t, 10, noise(4))
	input.Only = only(roaring64.BitmapOf(3, 10))
	_, err := readNumbers(t.Context(), newEngine(64*mib), pairs, input)
	if err == nil || !strings.Contains(err.Error(), "position 10") {
		t.Errorf("got the error %v, want one about position 10", err)
	}
}
