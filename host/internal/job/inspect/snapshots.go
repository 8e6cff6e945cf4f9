package inspect

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"maintd/host/internal/base/page"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

// SnapshotsJob defines snapshots.
var SnapshotsJob = job.Define(job.Definition{
	Name: "snapshots", Kind: job.Local, Summary: "List a table's history, with its file count and size after each commit",
}, func(ctx context.Context, run *job.Run, options SnapshotsOptions) (*History, error) {
	return Snapshots(ctx, run.Target, options.Branch, options.Derive)
})

// SnapshotsOptions say whose history to list.
type SnapshotsOptions struct {
	job.OnBranch
	Derive bool `option:"derive" rule:"-" help:"read manifests to work out the totals that snapshots do not record"`
}

// History is a branch's retained snapshots, oldest first.
type History struct {
	job.ReadOnly
	Table     string         `json:"table"`
	Snapshots []HistoryEntry `json:"snapshots"`
}

// HistoryEntry is one snapshot, with the table's totals after it or null.
type HistoryEntry struct {
	ID    string     `json:"id"`
	Kind  string     `json:"kind"`
	Time  time.Time  `json:"time"`
	Files job.Figure `json:"num_files"`
	Bytes job.Figure `json:"total_file_size_in_bytes"`
}

// Snapshots lists a branch's history. With derive it reads manifests to fill in
// the totals that snapshots do not record.
func Snapshots(ctx context.Context, target job.Target, branch string, derive bool) (*History, error) {
	t, err := table.WithSnapshots(target.Table)
	if err != nil {
		return nil, err
	}
	var snapshots []table.Snapshot
	if derive {
		snapshots, err = t.DerivedSnapshots(ctx, branch)
	} else {
		snapshots, err = t.Snapshots(ctx, branch, time.Time{})
	}
	if err != nil {
		return nil, err
	}
	history := &History{Table: target.Name, Snapshots: make([]HistoryEntry, len(snapshots))}
	for i, s := range snapshots {
		history.Snapshots[i] = HistoryEntry{strconv.FormatInt(s.ID, 10), s.Kind, s.Time.UTC(), job.Figure(s.Files), job.Figure(s.Bytes)}
	}
	return history, nil
}

// Describe implements job.Result.
func (history *History) Describe(p *page.Page) {
	if len(history.Snapshots) == 0 {
		p.Line("%s has no snapshot yet", history.Table)
		return
	}
	var (
		rows    [][]any
		hasGaps bool
	)
	for i, s := range history.Snapshots {
		change, size := "", s.Bytes.String()
		if before := history.Snapshots[max(i-1, 0)].Files; i > 0 && before.IsKnown() && s.Files.IsKnown() {
			change = fmt.Sprintf("%+d", s.Files-before)
		}
		if s.Bytes.IsKnown() {
			size = text.Size(int64(s.Bytes))
		}
		rows = append(rows, []any{s.ID, s.Kind, s.Time.Format(time.RFC3339), s.Files.String(), change, size})
		hasGaps = hasGaps || !s.Files.IsKnown() || !s.Bytes.IsKnown()
	}
	header := []any{"snapshot", "kind", "time", "files", "change", "size"}
	page.AlignRight(header, rows, 3, 4, 5)
	p.Table(header, rows)
	if hasGaps {
		p.Line("")
		p.Line("--derive works out the unknown totals.")
	}
}
