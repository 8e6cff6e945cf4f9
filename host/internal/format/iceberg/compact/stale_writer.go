package compact

import (
	"context"
	"fmt"
	"slices"
	"time"

	"maintd/host/internal/format/iceberg/manifest"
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
// It goes by the history, since a compaction may have dropped the deletes themselves.
func findUpsertWriter(ctx context.Context, s *scan.Scan) (*upsertWriter, error) {
	if len(s.Layout.Specs) == 1 {
		return nil, nil
	}
	history := s.Metadata.Ancestry(s.Snapshot)
	newest := slices.IndexFunc(history, (*meta.Snapshot).IsUpsert)
	if newest < 0 {
		return nil, nil
	}
	snapshot := history[newest]
	writers := snapshot.StreamingWriters()
	if len(writers) == 0 || time.Since(time.UnixMilli(snapshot.TimestampMs)) > staleWriterWindow {
		return nil, nil
	}
	list, err := s.Reader.List(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	own := slices.DeleteFunc(slices.Clone(list.Files), func(m *manifest.File) bool { return m.SnapshotID != snapshot.ID })
	deletes, err := scan.ReadDeletes(ctx, s.Reader, s.Layout, s.Layout, own)
	if err != nil {
		return nil, err
	}
	for _, d := range slices.Concat(deletes...) {
		if d.IsEquality && d.Sequence == snapshot.SequenceNumber && d.Scope != scan.GlobalScope {
			return &upsertWriter{writers[0], d.Partition.Spec.ID}, nil
		}
	}
	return nil, nil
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
