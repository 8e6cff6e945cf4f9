package iceberg

import (
	"context"
	"testing"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/job/cleanupbench"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// dropOlderHalf is a commit that lists only the newer half of its parent's manifests.
type dropOlderHalf struct{ files int64 }

func (d dropOlderHalf) summary() summary {
	return summary{operation: "delete", removed: fileTotals{d.files, d.files, d.files * cleanupbench.FileSize}}
}

func (dropOlderHalf) apply(_ context.Context, a *attempt) ([]*manifest.File, error) {
	return a.list.Files[:len(a.list.Files)/2], nil
}

func BenchmarkCleanup(b *testing.B) {
	cleanupbench.Run(b, func(b *testing.B, files store.Store, dir string, n int) (table.Table, string) {
		ctx, columns := b.Context(), schema.Schema{{ID: 1, Name: "id", Type: schema.Type{Kind: schema.Int64}}}
		h := must(Format.CreateSample(ctx, files, dir, table.Sample{Schema: columns})).(appender).table
		const batch = 10_000
		for from := 0; from < n; from += batch {
			s := must(h.startScan(ctx, table.ScanOptions{}))
			op, partition := &appendFiles{changes: summary{operation: "append"}}, &table.Partition{Spec: &s.layout.Spec.Spec}
			for i := from; i < from+batch; i++ {
				op.files = append(op.files, manifest.DataFile{Location: store.Join(dir, "data", cleanupbench.Name(i)), Partition: partition, Rows: 1, Size: cleanupbench.FileSize})
				op.changes.count(&op.changes.added, partition, 1, cleanupbench.FileSize)
			}
			must(h.commit(ctx, s.reader, s.metadata, s.branch, op))
		}
		s := must(h.startScan(ctx, table.ScanOptions{}))
		must(h.commit(ctx, s.reader, s.metadata, s.branch, dropOlderHalf{int64(n / 2)}))
		return h, dir + "/data"
	})
}
