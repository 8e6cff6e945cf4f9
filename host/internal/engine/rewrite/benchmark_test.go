package rewrite_test

import (
	"fmt"
	"math/big"
	"slices"
	"testing"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/store"
)

func ordersFile(t testing.TB, rows int) (schema.Schema, rewrite.Input) {
	columns := schema.Schema{
		field(1, schema.Int64), field(2, schema.Int32), field(3, schema.Decimal), field(4, schema.Date),
		field(5, schema.Timestamp), field(6, schema.Double), field(7, schema.String), field(8, schema.String),
	}
	columns[2].Type.Precision, columns[4].Type.Precision = 12, 6
	g, values := newGenerator(1), make([][]schema.Value, rows)
	for i := range values {
		values[i] = []schema.Value{
			int64(i), g.Int64N(50), big.NewInt(g.Int64N(1e7)), 20_000 + g.Int64N(400), time.UnixMicro(int64(i) * 1234),
			pick[any](g, nil, g.Float64(), g.Float64()), pick(g, "air", "rail", "ship", "truck"), fmt.Sprintf("order %x", g.bytes(12)),
		}
	}
	task, _ := newTask(t, columns)
	output := must(rewrite.WriteRows(t.Context(), store.New(nil), task, values))[0]
	return columns, rewrite.Input{Location: output.Location, Size: output.Size, Rows: output.Rows}
}

// BenchmarkRewrite merges and verifies 1.2 million rows of eight columns on one thread.
func BenchmarkRewrite(b *testing.B) {
	const rows = 1_200_000
	for _, files := range []int{6, 400} {
		b.Run(fmt.Sprint(files, " files"), func(b *testing.B) {
			columns, input := ordersFile(b, rows/files)
			task, _ := newTask(b, columns, slices.Repeat([]rewrite.Input{input}, files)...)
			engine := newEngine(1024 * mib)
			engine.Threads = 1
			b.SetBytes(input.Size * int64(files))
			b.ReportAllocs()
			for b.Loop() {
				check(engine.Store.Delete(b.Context(), run(b, engine, task)[0].Location))
			}
		})
	}
}
