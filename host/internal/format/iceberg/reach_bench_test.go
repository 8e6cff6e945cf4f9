package iceberg

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"testing"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// BenchmarkReach walks a table that grows by snapshots of 10,000 files, with metrics for
// five columns.
func BenchmarkReach(b *testing.B) {
	const perSnapshot = 10_000
	ctx := b.Context()
	sample := table.Sample{Schema: schema.Schema{{Name: "p", Type: schema.Type{Kind: schema.Int64}}}, PartitionBy: []string{"p"}}
	h := must(Format.CreateSample(ctx, store.New(nil), b.TempDir(), sample)).(appender).table
	counts, bounds := map[int]int64{}, map[int][]byte{}
	for id := range 5 {
		counts[id], bounds[id] = 12345, meta.EncodeValue(sample.Schema[0].Type, int64(id))
	}
	var n int
	for _, files := range []int{100_000, 1_000_000} {
		for n < files {
			s, op := must(h.scanner.Start(ctx, table.ScanOptions{})), &commit.Append{}
			partition := &table.Partition{Spec: &s.Layout.Spec.Spec, Values: []schema.Value{int64(n)}}
			for range perSnapshot {
				n++
				op.Files = append(op.Files, manifest.DataFile{
					Location: fmt.Sprintf("s3://lake/warehouse/db/events/data/%060d.parquet", n), Partition: partition,
					Rows: 1, Size: 1, Metrics: manifest.Metrics{Sizes: counts, Values: counts, Nulls: counts, Lower: bounds, Upper: bounds},
				})
			}
			must(h.committer.Commit(ctx, s.Reader, s.Metadata, s.Branch, op))
		}
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			debug.FreeOSMemory()
			var peak uint64
			for b.Loop() {
				var visited int
				err := h.Reach(ctx, func(table.Reference) error {
					visited++
					if visited%perSnapshot == 0 {
						var stats runtime.MemStats
						runtime.ReadMemStats(&stats)
						peak = max(peak, stats.HeapInuse)
					}
					return nil
				})
				if err != nil || visited < files {
					b.Fatalf("visited %d files: %v", visited, err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*files), "ns/file")
			b.ReportMetric(float64(peak)/(1<<20), "peak-heap-MiB")
		})
	}
}
