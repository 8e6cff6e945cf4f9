package merge

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/store"
)

var accounts = schema.Schema{
	{ID: 1, Name: "uuid", Type: schema.Type{Kind: schema.String}},
	{ID: 2, Name: "number", Type: schema.Type{Kind: schema.Int64}},
}

func newTask(b testing.TB, inputs []rewrite.Input) rewrite.Task {
	dir := b.TempDir()
	return rewrite.Task{
		Inputs: inputs, Schema: accounts, Writer: rewrite.WriterSettings{Codec: "zstd"},
		Locate: func(n int) string { return filepath.Join(dir, fmt.Sprint(n)) },
	}
}

func newEngine() *rewrite.Engine {
	return &rewrite.Engine{Store: store.New(nil), Budget: budget.New(128 << 20), Threads: 1}
}

// writeAccounts writes those of the first so many that pass a test.
func writeAccounts(b testing.TB, count int, fileBytes int64, keep func(n int) bool) (inputs []rewrite.Input) {
	task := newTask(b, nil)
	task.Sizes.Split = fileBytes
	task.Pipeline = func(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink) (err error) {
		batch := column.NewBatch(w.Layout().Leaves)
		for n := 0; n < count && err == nil; n++ {
			if number := binary.LittleEndian.AppendUint64(nil, uint64(n)); keep(n) {
				id := xxh3.Hash128(number).Bytes()
				batch.Columns[0].AppendScalar(fmt.Appendf(nil, "%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]))
				batch.Columns[1].AppendScalar(number)
				batch.Rows++
			}
			if n%5000 == 4999 {
				err = sink.Write(ctx, batch)
				batch.Reset()
			}
		}
		return err
	}
	for _, output := range must(newEngine().Run(b.Context(), task, nil)) {
		inputs = append(inputs, rewrite.Input{Location: output.Location, Size: output.Size, Rows: output.Rows})
	}
	return inputs
}

// peakMiB returns the peak resident memory since the last call, on Linux.
func peakMiB() (peak float64) {
	status, _ := os.ReadFile("/proc/self/status")
	_, figure, _ := strings.Cut(string(status), "VmHWM:")
	_, _ = fmt.Sscan(figure, &peak)
	debug.FreeOSMemory()
	_ = os.WriteFile("/proc/self/clear_refs", []byte("5"), 0o600)
	return peak / 1024
}

// BenchmarkOperators works on five million rows in a budget of 128 MiB.
func BenchmarkOperators(b *testing.B) {
	data := writeAccounts(b, 5e6, 16<<20, func(int) bool { return true })
	deletes := &EqualityDeletes{Schema: accounts, Data: make([]Reach, len(data))}
	for _, input := range writeAccounts(b, 5e6, 40<<10, func(n int) bool { return n%5 != 0 }) {
		deletes.Files = append(deletes.Files, EqualityFile{Input: input, Fields: []int{1}, Reach: Reach{Sequence: 1}})
	}
	for _, c := range []struct {
		name string
		plan Plan
		rows int64
	}{
		{"plain", Plan{}, 5e6},
		{fmt.Sprintf("deletes in %d files", len(deletes.Files)), Plan{Deletes: deletes}, 1e6},
		{"sort", Plan{Order: Order{Fields: []SortField{{Term: Term{ID: 1}}}}}, 5e6},
		{"in order already", Plan{Order: Order{Fields: []SortField{{Term: Term{ID: 2}}}}}, 5e6},
		{"z-order", Plan{Order: Order{ZOrder: &ZOrder{IDs: []int{1, 2}}}}, 5e6},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			peakMiB()
			for b.Loop() {
				task := newTask(b, data)
				task.Trace = true
				c.plan.Install(&task)
				outputs := must(newEngine().Run(b.Context(), task, nil))
				if rewrite.Release(outputs); outputs[0].Rows != c.rows {
					b.Fatalf("got %d rows", outputs[0].Rows)
				}
			}
			b.ReportMetric(peakMiB(), "peak-MiB")
		})
	}
}
