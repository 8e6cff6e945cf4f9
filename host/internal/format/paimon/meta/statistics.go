package meta

import (
	"context"
	"encoding/json"
	"fmt"
)

// StatisticsFile is a file in the statistics folder.
type StatisticsFile struct {
	SnapshotID        int64  `json:"snapshotId"`
	SchemaID          int64  `json:"schemaId"`
	MergedRecordCount *int64 `json:"mergedRecordCount,omitempty"`
	MergedRecordSize  *int64 `json:"mergedRecordSize,omitempty"`
	// Columns stay as they were written, so that another writer's can be kept.
	Columns map[string]json.RawMessage `json:"colStats"`
}

// Describes reports whether nothing but its own publication has happened since.
func (f *StatisticsFile) Describes(head *Snapshot, schemaID int64) bool {
	return f != nil && head.CommitKind == KindAnalyze && f.SnapshotID == head.ID-1 && f.SchemaID == schemaID
}

// ReadStatistics returns nil if there is no snapshot, or it has none.
func (t *Table) ReadStatistics(ctx context.Context, s *Snapshot) (*StatisticsFile, error) {
	if s == nil || s.Statistics == "" {
		return nil, nil
	}
	if !IsPlainName(s.Statistics) {
		return nil, fmt.Errorf("snapshot %d is damaged: %q is not the name of a statistics file", s.ID, s.Statistics)
	}
	location := t.StatisticsLocation(s.Statistics)
	data, err := t.store.Read(ctx, location, MaxStatisticsBytes)
	if err != nil {
		return nil, err
	}
	file := &StatisticsFile{}
	if err := json.Unmarshal(data, file); err != nil {
		return nil, &DamagedError{Location: location, Cause: err}
	}
	return file, nil
}

// IntactStatistics is ReadStatistics, but takes a missing or damaged file for none. Such a file holds
// no rows and can be made again, while every Java commit fails as long as the head names it.
func (t *Table) IntactStatistics(ctx context.Context, s *Snapshot) (*StatisticsFile, error) {
	file, err := t.ReadStatistics(ctx, s)
	if IsLoss(err) {
		return nil, nil
	}
	return file, err
}

const MaxStatisticsBytes = 64 << 20
