package compact

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// staleWriterWindow is how long after its last equality delete a writer counts as running.
const staleWriterWindow = 24 * time.Hour

// upsertWriter is the streaming writer that committed a table's newest equality deletes.
type upsertWriter struct {
	name   string
	specID int // of those deletes
}

// findUpsertWriter returns nil unless that writer may still run, and scopes its deletes to partitions.
func findUpsertWriter(s *scan.Scan) *upsertWriter {
	equality := slices.DeleteFunc(slices.Clone(s.Deletes.All), func(d *scan.DeleteFile) bool { return !d.IsEquality })
	if len(equality) == 0 {
		return nil
	}
	newest := slices.MaxFunc(equality, func(a, b *scan.DeleteFile) int { return cmp.Compare(a.Sequence, b.Sequence) })
	i := slices.IndexFunc(s.Metadata.Snapshots, func(snapshot *meta.Snapshot) bool { return snapshot.SequenceNumber == newest.Sequence })
	if i < 0 || newest.Scope == scan.GlobalScope {
		return nil
	}
	snapshot := s.Metadata.Snapshots[i]
	writers := snapshot.StreamingWriters()
	if len(writers) == 0 || time.Since(time.UnixMilli(snapshot.TimestampMs)) > staleWriterWindow {
		return nil
	}
	return &upsertWriter{writers[0], newest.Partition.Spec.ID}
}

// staleWriterSkip keeps rows in the partition spec of a running upsert writer. A writer keeps
// the spec that it started with, and its equality deletes would miss rows in any other.
func (c *compaction) staleWriterSkip(group table.Group) *table.Skip {
	writer := c.upsertWriter
	if writer == nil || c.outputSpec(group).ID == writer.specID {
		return nil
	}
	if !slices.ContainsFunc(group.Files, func(f *table.File) bool { return f.Partition.Spec.ID == writer.specID }) {
		return nil
	}
	return &table.Skip{
		Code: "stale_writer",
		Reason: fmt.Sprintf("%s still deletes by key under partition spec %d, and would miss rows that move to another; restart it",
			writer.name, writer.specID),
	}
}
