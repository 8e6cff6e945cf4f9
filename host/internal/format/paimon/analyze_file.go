package paimon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

const (
	kindAnalyze = "ANALYZE"
	// maxSnapshotsCounted bounds the requests that finding out staleness may cost.
	maxSnapshotsCounted = 256
)

// statisticsFile is a file in the statistics folder.
type statisticsFile struct {
	SnapshotID        int64  `json:"snapshotId"`
	SchemaID          int64  `json:"schemaId"`
	MergedRecordCount *int64 `json:"mergedRecordCount,omitempty"`
	MergedRecordSize  *int64 `json:"mergedRecordSize,omitempty"`
	// Columns stay as they were written, so that another writer's can be kept.
	Columns map[string]json.RawMessage `json:"colStats"`
}

type columnStatisticsJSON struct {
	ID            int    `json:"colId"`
	DistinctCount int64  `json:"distinctCount"`
	Min           string `json:"min,omitempty"`
	Max           string `json:"max,omitempty"`
	NullCount     int64  `json:"nullCount"`
	AvgLen        int64  `json:"avgLen"`
	MaxLen        int64  `json:"maxLen"`
}

func (f *statisticsFile) setColumn(c table.ColumnStatistics) (err error) {
	f.Columns[c.Field.Name], err = json.Marshal(columnStatisticsJSON{
		ID: c.Field.ID, DistinctCount: c.Distinct, Min: spellBound(c.Field.Type, c.Min), Max: spellBound(c.Field.Type, c.Max),
		NullCount: *c.Nulls, AvgLen: *c.AverageLength, MaxLen: *c.MaxLength,
	})
	return err
}

// describes reports whether nothing but its own publication has happened since.
func (f *statisticsFile) describes(head *snapshot, schemaID int64) bool {
	return f != nil && head.CommitKind == kindAnalyze && f.SnapshotID == head.ID-1 && f.SchemaID == schemaID
}

// statisticsOf returns nil if there is no snapshot, or it has none.
func (t *paimonTable) statisticsOf(ctx context.Context, s *snapshot) (*statisticsFile, error) {
	if s == nil || s.Statistics == "" {
		return nil, nil
	}
	if !isPlainName(s.Statistics) {
		return nil, fmt.Errorf("snapshot %d is damaged: %q is not the name of a statistics file", s.ID, s.Statistics)
	}
	location := t.statisticsLocation(s.Statistics)
	data, err := t.store.Read(ctx, location, maxStatisticsBytes)
	if err != nil {
		return nil, err
	}
	file := &statisticsFile{}
	if err := json.Unmarshal(data, file); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w", location, err)
	}
	return file, nil
}

func (t *paimonTable) Statistics(ctx context.Context, branchName string) (*table.Statistics, error) {
	b, err := t.openBranch(ctx, branchName)
	if err != nil {
		return nil, err
	}
	head, err := b.latest(ctx)
	if err != nil {
		return nil, err
	}
	file, err := t.statisticsOf(ctx, head)
	if file == nil {
		return nil, err
	}
	// The snapshot that published them may have expired.
	stored, err := t.store.Stat(ctx, t.statisticsLocation(head.Statistics))
	if err != nil {
		return nil, err
	}
	statistics := &table.Statistics{
		SnapshotID: file.SnapshotID, Published: stored.Modified.UTC(), Columns: slices.Sorted(maps.Keys(file.Columns)),
		SnapshotsBehind: max(head.ID-file.SnapshotID-1, 0),
	}
	if statistics.SnapshotsBehind > 0 {
		if statistics.RowsBehind, err = b.rowsChangedSince(ctx, file.SnapshotID, head.ID); err != nil {
			return nil, err
		}
	}
	return statistics, nil
}

func (b *branch) rowsChangedSince(ctx context.Context, from, to int64) (int64, error) {
	if from < 0 || to-from > maxSnapshotsCounted {
		return table.Unknown, nil
	}
	var rows atomic.Int64
	err := parallel.Range(ctx, parallelReads, int(to-from), func(ctx context.Context, i int) error {
		s, err := b.snapshot(ctx, from+1+int64(i))
		if err == nil && s.CommitKind != kindCompact {
			rows.Add(max(s.DeltaRecordCount, -s.DeltaRecordCount))
		}
		return err
	})
	if errors.Is(err, store.ErrNotFound) {
		return table.Unknown, nil
	}
	return rows.Load(), err
}
