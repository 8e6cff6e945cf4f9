package paimon

import (
	"testing"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/binaryrow"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/compact"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/job/cleanupbench"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

func BenchmarkCleanup(b *testing.B) {
	cleanupbench.Run(b, func(b *testing.B, files store.Store, dir string, n int) (table.Table, string) {
		ctx, columns := b.Context(), schema.Schema{{Name: "id", Type: schema.Type{Kind: schema.Int64}}}
		main := must(Format.CreateSample(ctx, files, dir, table.Sample{Schema: columns})).(*sampleAppender).branch
		writer := must(compact.NewDataWriter(dir, must(main.LatestSchema(ctx))))
		output := must(rewrite.WriteRows(ctx, files, writer.Task(b.TempDir(), rewrite.Sizes{Split: 1 << 30, Max: 1 << 30}), [][]schema.Value{{int64(1)}}))[0]
		entry := manifest.Entry{Partition: must(binaryrow.Encode(nil, nil)), TotalBuckets: -1, File: must(writer.AppendFile(output, 0, manifest.SourceAppend))}
		commit := func(from, to int) {
			var change addition
			for i := from; i < to; i++ {
				entry.File.Name, entry.File.Size = cleanupbench.Name(i), cleanupbench.FileSize
				change.added = append(change.added, entry)
			}
			must(commit.Run(ctx, main, &change, table.Origin{}))
		}
		entry.Kind = manifest.Add
		const batch = 10_000
		for from := 0; from < n; from += batch {
			commit(from, from+batch)
		}
		entry.Kind = manifest.Delete
		commit(0, n/2)
		return openForTest(files, dir), dir + "/bucket-0"
	})
}
