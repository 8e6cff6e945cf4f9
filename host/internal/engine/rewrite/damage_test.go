package rewrite_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"testing"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
)

// A checksum covers a page's body, and not its header.
func TestADamagedHeaderIsNeverCopiedOn(t *testing.T) {
	const headerBytes, rows = 30, 70 // at most; in one page
	columns, values := schema.Schema{field(1, schema.Int64)}, []any{}
	for i := range int64(2 * rows) {
		if values = append(values, record{1: i%7 + i/rows*100}); i%10 == 3 {
			values[i] = record{1: nil}
		}
	}
	for _, pageV2 := range []bool{false, true} {
		settings := rewrite.WriterSettings{Codec: "snappy", PageRows: rows, PageV2: pageV2}
		first := encodeAs(t, columns, settings, foreignFile{}.write(t, columns, values[:rows]))
		task, dir := newTask(t, columns, first, foreignFile{}.write(t, columns, values[rows:]))
		task.Writer = settings
		engine, sound := newEngine(64*mib), must(os.ReadFile(first.Location))
		output := run(t, engine, task)[0]
		if check(os.Remove(output.Location)); output.Paths.Copied != rows {
			t.Fatalf("the sound file took %+v", output.Paths)
		}
		chunk := must(open(first.Location).MetaData().RowGroup(0).ColumnChunk(0))
		for _, start := range []int64{chunk.DictionaryPageOffset(), chunk.DataPageOffset()} {
			for bit := 8 * start; bit < 8*(start+headerBytes); bit++ {
				damaged := slices.Clone(sound)
				damaged[bit/8] ^= 1 << (bit % 8)
				check(os.WriteFile(first.Location, damaged, 0o600))
				outputs, err := engine.Run(t.Context(), task, nil)
				if err != nil {
					wantFailure(t, err, dir, first.Location)
					continue
				}
				if got := printRows(outputs[0].Location, columns); got != fmt.Sprint(values) {
					t.Errorf("version 2 %t, byte %d, bit %d: got %.150s", pageV2, bit/8, bit%8, got)
				}
				check(os.Remove(outputs[0].Location))
			}
		}
	}
}

// printRows gives a file's rows, or why it cannot be read.
func printRows(location string, columns schema.Schema) (text string) {
	defer func() {
		if cause := recover(); cause != nil {
			text = fmt.Sprint(cause)
		}
	}()
	return fmt.Sprint(readRows(location, columns))
}

func TestADamagedPageIndexDoesNotNarrowTheMetrics(t *testing.T) {
	columns, values := schema.Schema{field(1, schema.String)}, []any{}
	for _, value := range []string{"bb", "yy", "mm", "zz"} {
		values = append(values, record{1: value})
	}
	settings := rewrite.WriterSettings{PageRows: 2, NoDictionary: true}
	input := encodeAs(t, columns, settings, foreignFile{}.write(t, columns, values))
	index := must(open(input.Location).MetaData().RowGroup(0).ColumnChunk(0)).GetColumnIndexLocation().Offset
	data := must(os.ReadFile(input.Location))
	data[int(index)+bytes.Index(data[index:], []byte("zz"))] ^= 2
	check(os.WriteFile(input.Location, data, 0o600))
	task, _ := newTask(t, columns, input)
	task.Writer = settings
	output := run(t, newEngine(64*mib), task)[0]
	if wantMetrics(t, output, columns, values); output.Paths.Copied != 4 {
		t.Errorf("it took %+v", output.Paths)
	}
	wantSoundIndexes(t, output.Location)
}
