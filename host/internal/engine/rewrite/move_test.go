package rewrite_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/store/storetest"
)

func asInput(output rewrite.Output) rewrite.Input {
	return rewrite.Input{Location: output.Location, Size: output.Size, Rows: output.Rows}
}

// encodeAs rewrites a file with our own writer, whose pages have checksums and an index.
func encodeAs(t *testing.T, columns schema.Schema, settings rewrite.WriterSettings, input rewrite.Input) rewrite.Input {
	task, _ := newTask(t, columns, input)
	task.Writer, task.Reencode = settings, true
	return asInput(run(t, newEngine(256*mib), task)[0])
}

func pathsOf(outputs []rewrite.Output) (paths rewrite.Paths) {
	for _, output := range outputs {
		paths.Add(output.Paths)
	}
	return paths
}

// pageTask has inputs that are mostly written as its outputs will be, with sizes so
// small that a few hundred rows make full pages and row groups.
func pageTask(t *testing.T, g *generator) (task rewrite.Task, want []any) {
	versions := []schema.Type{structOf(g.fields(pick(g, 0, 1, 2, 2))).Type}
	if g.oneIn(4) {
		versions = append(versions, g.evolve(versions[0]))
	}
	latest := versions[len(versions)-1]
	task, _ = newTask(t, latest.Fields)
	codec := pick(g, compress.Codecs.Uncompressed, compress.Codecs.Snappy, compress.Codecs.Zstd)
	task.Writer = rewrite.WriterSettings{
		Codec: codec.String(), PageV2: g.oneIn(2), NoDictionary: g.oneIn(6), PageRows: 40, PageBytes: pick[int64](g, 0, 300),
		DictionaryBytes: pick[int64](g, 0, 0, 200), BloomFilters: map[int]float64{},
	}
	if g.oneIn(4) {
		task.Writer.BloomFilters[g.IntN(g.nextID)] = 0.1
	}
	task.Sizes.Split, task.Trace = pick[int64](g, 0, 0, 8<<10), g.oneIn(2)
	for range 1 + g.IntN(4) {
		version := pick(g, versions...)
		rows := make([]any, pick(g, 3, 60, 250))
		for i := range rows {
			rows[i] = g.value(structOf(version.Fields))
		}
		w := foreignFile{legacy: g.oneIn(3), groupRows: pick(g, 0, 0, 100), properties: []parquet.WriterProperty{
			parquet.WithCompression(pick(g, codec, codec, codec, compress.Codecs.Gzip)), parquet.WithDictionaryDefault(g.oneIn(2)),
			parquet.WithDataPageSize(pick[int64](g, 64, 400, mib)), parquet.WithBatchSize(pick[int64](g, 7, 32)),
			parquet.WithDictionaryPageSizeLimit(pick[int64](g, 100, mib)), parquet.WithPageIndexEnabled(g.oneIn(2)),
		}}
		if task.Writer.PageV2 != g.oneIn(8) {
			w.properties = append(w.properties, parquet.WithDataPageVersion(parquet.DataPageV2))
		}
		input := w.write(t, version.Fields, rows)
		if g.oneIn(2) {
			settings := task.Writer
			settings.PageRows, settings.NoDictionary = pick[int64](g, 5, 30, 100), g.oneIn(3)
			input = encodeAs(t, version.Fields, settings, input)
		}
		deleted := roaring64.New()
		for range pick(g, 0, 0, 0, 1, 10) {
			from := g.Uint64N(uint64(len(rows)))
			deleted.AddRange(from, from+pick[uint64](g, 1, 1, 120))
		}
		input.Deleted, input.Names = deleting(deleted), namesOf(version)
		task.Inputs = append(task.Inputs, input)
		for i, row := range rows {
			if !deleted.ContainsInt(i) {
				want = append(want, projected(row, version, latest, nil))
			}
		}
	}
	// Row groups are cut, spliced or joined.
	task.Writer.RowGroupBytes = pick(g, task.Inputs[0].Size/4, task.Inputs[0].Size*3/4, task.Inputs[0].Size*3/4, 0)
	return task, want
}

// followAll says where each input's odd rows are, among all outputs.
func followAll(t *testing.T, task rewrite.Task, outputs []rewrite.Output) (rows []int64) {
	positions := map[int]*roaring64.Bitmap{}
	for i, input := range task.Inputs {
		positions[i] = roaring64.New()
		for row := int64(1); row < input.Rows; row += 2 {
			positions[i].Add(uint64(row))
		}
	}
	for i, found := range must(rewrite.Follow(t.Context(), outputs, positions)) {
		for _, row := range found.ToArray() {
			rows = append(rows, totalRows(outputs[:i])+int64(row))
		}
	}
	return rows
}

func TestMovedPagesGiveWhatDecodingGives(t *testing.T) {
	taken := map[string]int{}
	for seed := range 100 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			task, want := pageTask(t, newGenerator(seed))
			var followed [2][]int64
			for i, reencode := range []bool{true, false} {
				fresh, _ := newTask(t, nil)
				task.Locate, task.Reencode = fresh.Locate, reencode
				outputs := run(t, newEngine(64*mib), task)
				var got []any
				for _, output := range outputs {
					got = append(got, readRows(output.Location, task.Schema)...)
					wantMetrics(t, output, task.Schema, want[len(got)-int(output.Rows):len(got)])
					wantSoundIndexes(t, output.Location)
				}
				if wantRows(t, got, want); task.Trace {
					followed[i] = followAll(t, task, outputs)
				}
				paths := pathsOf(outputs)
				if reencode && paths != (rewrite.Paths{Decoded: paths.Decoded}) {
					t.Errorf("told to re-encode, it took %+v", paths)
				}
				isNested := slices.ContainsFunc(task.Schema, func(f schema.Field) bool { return f.Type.Kind == schema.List || f.Type.Kind == schema.Map })
				for name, values := range map[string]int64{"spliced": paths.Spliced, "copied": paths.Copied, "remapped": paths.Remapped, "repaged": paths.Repaged} {
					if values > 0 {
						taken[fmt.Sprintf("%s, version 2: %t, lists: %t", name, task.Writer.PageV2, isNested)]++
					}
				}
			}
			if !slices.Equal(followed[0], followed[1]) {
				t.Errorf("rows were followed to %v, and when decoded to %v", followed[1], followed[0])
			}
		})
	}
	if len(taken) != 16 {
		t.Errorf("only these paths were taken: %v", taken)
	}
}

// wantSoundIndexes holds a file's page indexes to the values that arrow-go reads.
func wantSoundIndexes(t *testing.T, location string) {
	t.Helper()
	r := open(location)
	for group := range r.NumRowGroups() {
		indexes := must(r.GetPageIndexReader().RowGroup(group))
		for leaf := range r.MetaData().Schema.NumColumns() {
			pages, row := pagesOf(must(r.RowGroup(group).Column(leaf))), int64(0)
			locations := must(indexes.GetOffsetIndex(leaf)).GetPageLocations()
			if len(locations) != len(pages) {
				t.Fatalf("leaf %d has %d pages, and %d in its index", leaf, len(pages), len(locations))
			}
			hasBounds := must(r.MetaData().RowGroup(group).ColumnChunk(leaf)).GetColumnIndexLocation() != nil
			for n, page := range pages {
				if locations[n].FirstRowIndex != row || !page.startsRow {
					t.Fatalf("leaf %d, page %d: the index has it at row %d, not %d", leaf, n, locations[n].FirstRowIndex, row)
				}
				if row += page.rows; !hasBounds {
					continue
				}
				index := must(indexes.GetColumnIndex(leaf))
				if index.GetNullCounts()[n] != page.nulls || !page.within(index.GetMinValues()[n], index.GetMaxValues()[n]) {
					t.Fatalf("leaf %d, page %d: the index is wrong", leaf, n)
				}
			}
		}
	}
}

func TestEachColumnTakesTheFastestPathOpenToIt(t *testing.T) {
	list := field(3, schema.List)
	list.Type.Fields = []schema.Field{field(4, schema.Binary)}
	columns, g := schema.Schema{field(1, schema.Int32), field(2, schema.Binary), list}, newGenerator(1)
	const rows = 3000
	values := make([]any, rows)
	for i := range values {
		values[i] = record{1: int64(i % 7), 2: g.bytes(30), 3: []any{g.bytes(20), nil, g.bytes(20)}}
	}
	widened := slices.Clone(columns)
	widened[0].Type.Kind = schema.Int64
	large := rewrite.WriterSettings{RowGroupBytes: 400 << 10}
	for _, pageV2 := range []bool{false, true} {
		input := encodeAs(t, columns, rewrite.WriterSettings{Codec: "zstd", PageV2: pageV2}, foreignFile{}.write(t, columns, values))
		for name, c := range map[string]struct {
			settings rewrite.WriterSettings
			columns  schema.Schema
			deleted  []uint64
			want     rewrite.Paths
		}{
			"small groups":     {want: rewrite.Paths{Copied: 4 * rows, Remapped: 2 * rows}},
			"large groups":     {settings: large, want: rewrite.Paths{Spliced: 6 * rows}},
			"a widened column": {settings: large, columns: widened, want: rewrite.Paths{Spliced: 4 * rows, Decoded: 2 * rows}},
			"an added column":  {settings: large, columns: append(columns[:3:3], field(9, schema.Date)), want: rewrite.Paths{Spliced: 6 * rows, Decoded: 2 * rows}},
			"another codec":    {settings: rewrite.WriterSettings{Codec: "snappy"}, want: rewrite.Paths{Remapped: 2 * rows, Repaged: 4 * rows}},
			"a deleted row":    {deleted: []uint64{5}, want: rewrite.Paths{Copied: 2 * rows, Remapped: 2*rows - 1, Repaged: 2*rows - 2}},
		} {
			task, _ := newTask(t, columns, input, input)
			if task.Writer = c.settings; c.columns != nil {
				task.Schema = c.columns
			}
			if task.Writer.PageV2 = pageV2; task.Writer.Codec == "" {
				task.Writer.Codec = "zstd"
			}
			task.Inputs[1].Deleted = deleting(roaring64.BitmapOf(c.deleted...))
			if got := pathsOf(run(t, newEngine(256*mib), task)); got != c.want {
				t.Errorf("%s, version 2 %t: got %+v, want %+v", name, pageV2, got, c.want)
			}
		}
	}
}

func TestFieldsThatInputsStoreAsRequiredAreCopiedSo(t *testing.T) {
	columns := schema.Schema{field(1, schema.Int64), field(2, schema.Int64)}
	settings := rewrite.WriterSettings{NoDictionary: true, PageRows: 10}
	values := slices.Repeat([]any{record{1: int64(1), 2: int64(2)}}, 10)
	both, first := slices.Clone(columns), slices.Clone(columns)
	both[0].Required, both[1].Required, first[0].Required = true, true, true
	withNull := append(slices.Clone(values[1:]), record{1: int64(1), 2: nil})
	for _, c := range []struct {
		later schema.Schema
		rows  []any
		want  rewrite.Paths
	}{
		{both, values, rewrite.Paths{Copied: 40}},
		{first, withNull, rewrite.Paths{Copied: 30, Decoded: 10}},
		{columns, withNull, rewrite.Paths{Copied: 20, Decoded: 20}},
	} {
		task, dir := newTask(t, columns, encodeAs(t, both, settings, foreignFile{}.write(t, both, values)),
			encodeAs(t, c.later, settings, foreignFile{}.write(t, c.later, c.rows)))
		task.Writer = settings
		output, want := run(t, newEngine(64*mib), task)[0], slices.Concat(values, c.rows)
		wantRows(t, readRows(output.Location, columns), want)
		if wantMetrics(t, output, columns, want); output.Paths != c.want || len(must(os.ReadDir(dir))) != 1 {
			t.Errorf("got %+v, want %+v", output.Paths, c.want)
		}
	}
}

func TestTheValueOfADeletedRowIsNotLeftInADictionary(t *testing.T) {
	columns, values := schema.Schema{field(1, schema.String)}, slices.Repeat([]any{record{1: "public"}}, 200)
	values[150] = record{1: "secret"}
	settings := rewrite.WriterSettings{PageRows: 50}
	task, _ := newTask(t, columns, encodeAs(t, columns, settings, foreignFile{}.write(t, columns, values)))
	task.Writer, task.Inputs[0].Deleted = settings, deleting(roaring64.BitmapOf(150))
	output := run(t, newEngine(64*mib), task)[0]
	if data := must(os.ReadFile(output.Location)); output.Paths.Remapped != 199 || bytes.Contains(data, []byte("secret")) {
		t.Errorf("it took %+v, and wrote %q", output.Paths, data)
	}
}

func TestBoundsThatWereCutDoNotBecomeMetrics(t *testing.T) {
	columns, values := schema.Schema{field(1, schema.String)}, []any{}
	for _, page := range "mzanb" {
		for i := range 10 {
			values = append(values, record{1: fmt.Sprint(strings.Repeat(string(page), 100), i)})
		}
	}
	settings := rewrite.WriterSettings{PageRows: 10, NoDictionary: true}
	task, _ := newTask(t, columns, encodeAs(t, columns, settings, foreignFile{}.write(t, columns, values)))
	task.Writer = settings
	output := run(t, newEngine(64*mib), task)[0]
	if wantMetrics(t, output, columns, values); output.Paths.Copied != 50 {
		t.Errorf("it took %+v", output.Paths)
	}
}

func TestDamageIsNeverCopiedOn(t *testing.T) {
	columns, values := schema.Schema{field(1, schema.Int64), field(2, schema.String)}, []any{}
	for i := range int64(24) {
		values = append(values, record{1: i * i, 2: fmt.Sprint("value ", i%3)})
	}
	settings, g := rewrite.WriterSettings{Codec: "snappy", PageRows: 12, RowGroupBytes: 400}, newGenerator(1)
	input := encodeAs(t, columns, rewrite.WriterSettings{Codec: "snappy", PageRows: 12}, foreignFile{}.write(t, columns, values))
	task, dir := newTask(t, columns, input)
	task.Writer, task.Inputs[0].IgnoreFileIDs, task.Inputs[0].Names = settings, true, namesOf(structOf(columns).Type)
	sound := must(os.ReadFile(input.Location))
	pagesEnd := must(open(input.Location).MetaData().RowGroup(0).ColumnChunk(0)).GetColumnIndexLocation().Offset
	for at := range pagesEnd {
		damaged := slices.Clone(sound)
		if at > 0 {
			damaged[at] ^= 1 << g.IntN(8)
		}
		check(os.WriteFile(input.Location, damaged, 0o600))
		outputs, err := newEngine(64*mib).Run(t.Context(), task, nil)
		if err != nil {
			wantFailure(t, err, dir, input.Location)
			continue
		}
		if at == 0 && outputs[0].Paths.Spliced != 48 {
			t.Fatalf("the sound file took %+v", outputs[0].Paths)
		}
		wantRows(t, readRows(outputs[0].Location, columns), values)
		wantMetrics(t, outputs[0], columns, values)
		check(os.Remove(outputs[0].Location))
	}
}

func TestAPageWithNoChecksumIsCheckedBeforeItIsCopied(t *testing.T) {
	columns, values := schema.Schema{field(1, schema.String)}, []any{}
	for i := range 50 {
		values = append(values, record{1: fmt.Sprint("value ", i)})
	}
	input := foreignFile{properties: []parquet.WriterProperty{parquet.WithDictionaryDefault(false), parquet.WithPageIndexEnabled(true)}}.write(t, columns, values)
	task, dir := newTask(t, columns, input)
	task.Writer = rewrite.WriterSettings{NoDictionary: true, PageRows: 50}
	output := run(t, newEngine(64*mib), task)[0]
	if check(os.Remove(output.Location)); output.Paths.Copied != 50 {
		t.Fatalf("the sound file took %+v", output.Paths)
	}
	data := must(os.ReadFile(input.Location))
	data[bytes.Index(data, []byte("value 20"))-2] = 1 // in its length
	check(os.WriteFile(input.Location, data, 0o600))
	_, err := newEngine(64*mib).Run(t.Context(), task, nil)
	wantFailure(t, err, dir, input.Location, "column c1")
}

func TestACopiedPageThatChangedFailsVerification(t *testing.T) {
	task, dir := newTask(t, pairs, pairFile(t, 3000, noise(20)))
	task.Writer = rewrite.WriterSettings{NoDictionary: true}
	output := run(t, newEngine(64*mib), task)[0]
	if check(os.Remove(output.Location)); output.Paths.Copied != 6000 {
		t.Fatalf("it took %+v", output.Paths)
	}
	payloads, n := noise(20), 0
	other := pairFile(t, 3000, func() []byte { // sound, and with checksums of its own
		payload := payloads()
		if n++; n == 50 {
			payload[19] ^= 1
		}
		return payload
	})
	engine, files := newEngine(64*mib), storetest.Wrap(newEngine(0).Store)
	engine.Store = files
	files.Before(1, storetest.Read, dir, func(c storetest.Call) error {
		return os.WriteFile(c.Location, must(os.ReadFile(other.Location)), 0o600)
	})
	_, err := engine.Run(t.Context(), task, nil)
	wantFailure(t, err, dir, "verifying", "column c2 differs")
}
