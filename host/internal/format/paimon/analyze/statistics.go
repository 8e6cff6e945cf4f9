package analyze

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// maxSnapshotsCounted bounds the requests that finding out staleness may cost.
const maxSnapshotsCounted = 256

type columnStatisticsJSON struct {
	ID            int    `json:"colId"`
	DistinctCount int64  `json:"distinctCount"`
	Min           string `json:"min,omitempty"`
	Max           string `json:"max,omitempty"`
	NullCount     int64  `json:"nullCount"`
	AvgLen        int64  `json:"avgLen"`
	MaxLen        int64  `json:"maxLen"`
}

func setColumn(f *meta.StatisticsFile, c table.ColumnStatistics) (err error) {
	f.Columns[c.Field.Name], err = json.Marshal(columnStatisticsJSON{
		ID: c.Field.ID, DistinctCount: c.Distinct, Min: spellBound(c.Field.Type, c.Min), Max: spellBound(c.Field.Type, c.Max),
		NullCount: *c.Nulls, AvgLen: *c.AverageLength, MaxLen: *c.MaxLength,
	})
	return err
}

func (a Analyzer) Statistics(ctx context.Context, branchName string) (*table.Statistics, error) {
	b, err := a.Table.OpenBranch(ctx, branchName)
	if err != nil {
		return nil, err
	}
	head, err := b.Latest(ctx)
	if err != nil {
		return nil, err
	}
	known, err := a.knownBefore(ctx, b, head)
	if known == nil {
		return nil, err
	}
	statistics := known.statistics
	counted := max(known.head.ID, statistics.SnapshotID)
	statistics.SnapshotsBehind = max(head.ID-statistics.SnapshotID-1, 0)
	switch {
	case statistics.SnapshotsBehind == 0:
	case statistics.SnapshotID < 0 || head.ID-statistics.SnapshotID > maxSnapshotsCounted:
		statistics.RowsBehind = table.Unknown
	default:
		rows, err := rowsChangedSince(ctx, b, counted, head.ID)
		if err != nil {
			return nil, err
		}
		statistics.RowsBehind = table.AddCounts(statistics.RowsBehind, rows)
	}
	if statistics.SnapshotsBehind > 0 {
		a.last.Store(&staleness{b.Dir, head.Statistics, known.fileSize, meta.MarkOf(head), statistics})
	}
	return &statistics, nil
}

// staleness is how a branch's statistics file stood at one snapshot.
type staleness struct {
	branchDir, file string
	fileSize        int64
	head            meta.HeadMark
	statistics      table.Statistics
}

// knownBefore returns the last answer if that was about an ancestor of the head, so that a daemon reads
// each snapshot once. Otherwise it starts from the head's statistics file, or returns nil if there is none.
func (a Analyzer) knownBefore(ctx context.Context, b *meta.Branch, head *meta.Snapshot) (*staleness, error) {
	if head == nil || head.Statistics == "" {
		return nil, nil
	}
	// The file tells when they were published, as the snapshot that did so may have expired.
	var stored store.Entry
	if meta.IsPlainName(head.Statistics) { // reading refuses any other
		var err error
		if stored, err = a.Table.Store().Stat(ctx, a.Table.StatisticsLocation(head.Statistics)); err != nil {
			return nil, meta.IgnoreNotFound(err)
		}
	}
	last := a.last.Load()
	isSameFile := last != nil && last.branchDir == b.Dir && last.file == head.Statistics && last.fileSize == stored.Size
	if isSameFile && last.head.ID <= head.ID {
		ancestor, err := b.ReadSnapshot(ctx, last.head.ID)
		if err == nil && meta.MarkOf(ancestor) == last.head {
			return last, nil
		}
	}
	file, err := a.Table.IntactStatistics(ctx, head)
	if file == nil {
		return nil, err
	}
	return &staleness{fileSize: stored.Size, statistics: table.Statistics{
		SnapshotID: file.SnapshotID, Published: stored.Modified.UTC(), Columns: slices.Sorted(maps.Keys(file.Columns)),
	}}, nil
}

func rowsChangedSince(ctx context.Context, b *meta.Branch, from, to int64) (int64, error) {
	var rows atomic.Int64
	err := parallel.Range(ctx, meta.ParallelReads, int(to-from), func(ctx context.Context, i int) error {
		s, err := b.ReadSnapshot(ctx, from+1+int64(i))
		if err == nil && s.CommitKind != meta.KindCompact {
			rows.Add(max(s.DeltaRecordCount, -s.DeltaRecordCount))
		}
		return err
	})
	if errors.Is(err, store.ErrNotFound) {
		return table.Unknown, nil
	}
	return rows.Load(), err
}
