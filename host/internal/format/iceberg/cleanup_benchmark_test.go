package iceberg

import (
	"context"
	"testing"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/job/cleanupbench"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// dropOlderHalf is a commit that lists only the newer half of its parent's manifests.
type dropOlderHalf struct{ files int64 }

func (d dropOlderHalf) Summary() commit.Summary {
	changes, partition := commit.Summary{Operation: "delete"}, &table.Partition{Spec: &table.Spec{}}
	for range d.files {
		changes.RemoveFile(partition, 1, cleanupbench.FileSize)
	}
	return changes
}

func (dropOlderHalf) Apply(_ context.Context, a *commit.Attempt) ([]*manifest.File, error) {
	return a.List.Files[:len(a.List.Files)/2], nil
}

func BenchmarkCleanup(b *testing.B) {
	cleanupbench.Run(b, func(b *testing.B, files store.Store, dir string, n int) (table.Table, string) {
		ctx, columns := b.Context(), schema.Schema{{ID: 1, Name: "id", Type: schema.Type{Kind: schema.Int64}}}
		h := must(Format.CreateSample(ctx, files, dir, table.Sample{Schema: columns})).(appender).table
		const batch = 10_000
		for from := 0; from < n; from += batch {
			s := must(h.scanner.Start(ctx, table.ScanOptions{}))
			op, partition := &commit.Append{Changes: commit.Summary{Operation: "append"}}, &table.Partition{Spec: &s.Layout.Spec.Spec}
			for i := from; i < from+batch; i++ {
				op.Files = append(op.Files, manifest.DataFile{Location: store.Join(dir, "data", cleanupbench.Name(i)), Partition: partition, Rows: 1, Size: cleanupbench.FileSize})
				op.Changes.AddFile(partition, 1, cleanupbench.FileSize)
			}
			must(h.committer.Commit(ctx, s.Reader, s.Metadata, s.Branch, op))
		}
		s := must(h.scanner.Start(ctx, table.ScanOptions{}))
		must(h.committer.Commit(ctx, s.Reader, s.Metadata, s.Branch, dropOlderHalf{int64(n / 2)}))
		return h, dir + "/data"
	})
}
