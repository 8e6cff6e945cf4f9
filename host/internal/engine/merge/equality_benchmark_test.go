package merge

import (
	"context"
	"encoding/binary"
	"math/rand/v2"
	"testing"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/store/storetest"
)

// lineKeys is the key of TPC-H's lineitem.
var lineKeys = schema.Schema{
	{ID: 1, Name: "order", Type: schema.Type{Kind: schema.Int64}},
	{ID: 2, Name: "line", Type: schema.Type{Kind: schema.Int32}},
}

const lineCount = 6_000_000

// numberLines returns orders of one to seven lines, with gaps between their numbers.
func numberLines(random *rand.Rand) (lines [][2]uint32) {
	for n := uint32(0); len(lines) < lineCount; n++ {
		for line := range 1 + random.Uint32N(7) {
			lines = append(lines, [2]uint32{n/8*32 + n%8, line + 1})
		}
	}
	return lines[:lineCount]
}

func writeLines(b *testing.B, lines [][2]uint32, blooms map[int]float64) rewrite.Input {
	task := newTask(b, nil)
	task.Schema, task.Writer.BloomFilters, task.Writer.RowGroupBytes = lineKeys, blooms, mib
	task.Pipeline = func(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink) (err error) {
		batch := column.NewBatch(w.Layout().Leaves)
		for n := 0; n < len(lines) && err == nil; n++ {
			batch.Columns[0].AppendScalar(binary.LittleEndian.AppendUint64(nil, uint64(lines[n][0])))
			batch.Columns[1].AppendScalar(binary.LittleEndian.AppendUint32(nil, lines[n][1]))
			if batch.Rows++; batch.Rows == 5000 || n == len(lines)-1 {
				err = sink.Write(ctx, batch)
				batch.Reset()
			}
		}
		return err
	}
	output := must(newEngine().Run(b.Context(), task, nil))[0]
	return rewrite.Input{Location: output.Location, Size: output.Size, Rows: output.Rows}
}

const mib = 1 << 20

// BenchmarkEqualityDeletes finds keys among six million rows. It gives the time and the bytes read
// as parts of what just decoding the key columns takes.
func BenchmarkEqualityDeletes(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 1))
	lines := numberLines(random)
	sorted := writeLines(b, lines, nil)
	draw := func(count int, from [][2]uint32) (keys [][2]uint32) {
		for _, i := range random.Perm(len(from))[:count] {
			keys = append(keys, from[i])
		}
		return keys
	}
	spread, few := draw(20_000, lines), draw(1, lines)
	clustered := append(draw(10_000, lines[:100_000]), draw(10_000, lines[lineCount-100_000:])...)
	random.Shuffle(lineCount, func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
	shuffled := writeLines(b, lines, map[int]float64{1: 0.01})

	for _, c := range []struct {
		name string
		data rewrite.Input
		keys [][2]uint32
	}{
		{"spread keys", sorted, spread},
		{"clustered keys", sorted, clustered},
		{"bloom filters, one key", shuffled, few},
		{"bloom filters, spread keys", shuffled, spread},
	} {
		deletes := &EqualityDeletes{Schema: lineKeys, Data: make([]Reach, 1)}
		for from, step := 0, max(len(c.keys)/20, 1); from < len(c.keys); from += step {
			input := writeLines(b, c.keys[from:from+step], nil)
			deletes.Files = append(deletes.Files, EqualityFile{Input: input, Fields: []int{1, 2}, Reach: Reach{Sequence: 1}})
		}
		b.Run(c.name, func(b *testing.B) { compareWithDecoding(b, deletes, c.data, len(c.keys)) })
	}
}

func compareWithDecoding(b *testing.B, deletes *EqualityDeletes, data rewrite.Input, want int) {
	inputs := []rewrite.Input{data}
	decode := func(ctx context.Context, w *rewrite.Workspace, _ *rewrite.Sink) error {
		return w.Scan(ctx, inputs, w.Layout(), func(*column.Batch, rewrite.Place) error { return nil })
	}
	match := func(ctx context.Context, w *rewrite.Workspace, _ *rewrite.Sink) error {
		found := must(deletes.Apply(ctx, w, inputs))
		if got := must(found[0].Deleted(ctx, w)).GetCardinality(); got != uint64(want) {
			b.Fatalf("found %d rows, want %d", got, want)
		}
		return nil
	}
	var seconds, bytes [2]float64
	for b.Loop() {
		for i, pipeline := range []rewrite.Pipeline{decode, match} {
			engine, start := newEngine(), time.Now()
			files := &storetest.Ranges{Store: engine.Store}
			engine.Store = files
			must(0, engine.Read(b.Context(), rewrite.Task{Schema: lineKeys, Pipeline: pipeline}, nil,
				func(*rewrite.Workspace) (rewrite.Consumer, error) { return nil, nil }))
			seconds[i] += time.Since(start).Seconds()
			for _, read := range files.Take() {
				bytes[i] += float64(read.End - read.Start)
			}
		}
	}
	b.ReportMetric(1e9*seconds[1]/float64(b.N), "ns/op")
	b.ReportMetric(seconds[1]/seconds[0], "time/decoding")
	b.ReportMetric(bytes[1]/bytes[0], "bytes/decoding")
}
