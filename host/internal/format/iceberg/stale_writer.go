package iceberg

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"maintd/host/internal/format/iceberg/meta"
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
func (s *scan) findUpsertWriter() *upsertWriter {
	equality := slices.DeleteFunc(slices.Clone(s.deletes.all), func(d *deleteFile) bool { return !d.isEquality })
	if len(equality) == 0 {
		return nil
	}
	newest := slices.MaxFunc(equality, func(a, b *deleteFile) int { return cmp.Compare(a.sequence, b.sequence) })
	i := slices.IndexFunc(s.metadata.Snapshots, func(commit *meta.Snapshot) bool { return commit.SequenceNumber == newest.sequence })
	if i < 0 || newest.scope == everywhere {
		return nil
	}
	commit := s.metadata.Snapshots[i]
	writers := writersOf(commit)
	if len(writers) == 0 || time.Since(time.UnixMilli(commit.TimestampMs)) > staleWriterWindow {
		return nil
	}
	return &upsertWriter{writers[0], newest.partition.Spec.ID}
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
