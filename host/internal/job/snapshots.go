package job

import (
	"context"
	"strconv"
	"time"

	"maintd/host/internal/table"
)

// History is a branch's retained snapshots, oldest first.
type History struct {
	Table     string         `json:"table"`
	Snapshots []HistoryEntry `json:"snapshots"`
}

// HistoryEntry is one snapshot, with the table's totals after it or null.
type HistoryEntry struct {
	ID    string    `json:"id"`
	Kind  string    `json:"kind"`
	Time  time.Time `json:"time"`
	Files Figure    `json:"num_files"`
	Bytes Figure    `json:"total_file_size_in_bytes"`
}

// Snapshots lists a branch's history. With derive it reads manifests to fill in
// the totals that snapshots do not record.
func Snapshots(ctx context.Context, target Target, branch string, derive bool) (_ *History, err error) {
	var snapshots []table.Snapshot
	if deriver, ok := target.Table.(table.Deriver); ok && derive {
		snapshots, err = deriver.DerivedSnapshots(ctx, branch)
	} else {
		snapshots, err = target.Table.Snapshots(ctx, branch, time.Time{})
	}
	if err != nil {
		return nil, err
	}
	history := &History{Table: target.Name, Snapshots: make([]HistoryEntry, len(snapshots))}
	for i, s := range snapshots {
		history.Snapshots[i] = HistoryEntry{strconv.FormatInt(s.ID, 10), s.Kind, s.Time.UTC(), Figure(s.Files), Figure(s.Bytes)}
	}
	return history, nil
}
