package analyze

import (
	"context"
	"slices"
	"time"

	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// newestFileOf returns the file of head or its nearest ancestor that has one,
// and the snapshots after that, newest first.
func newestFileOf[File any](t *meta.Table, head *meta.Snapshot, files map[int64]*File) (*File, []*meta.Snapshot) {
	line := t.Ancestry(head)
	for i, s := range line {
		if files[s.ID] != nil {
			return files[s.ID], line[:i]
		}
	}
	return nil, nil
}

// sketchedFields returns the fields whose distinct count a file, which may be
// nil, has for a snapshot.
func sketchedFields(file *meta.StatisticsFile, snapshotID int64) (ids []int) {
	if file == nil {
		return nil
	}
	for _, blob := range file.Blobs {
		if blob.Type == meta.ThetaBlobType && blob.SnapshotID == snapshotID && len(blob.Fields) == 1 && blob.Properties["ndv"] != "" {
			ids = append(ids, blob.Fields[0])
		}
	}
	return ids
}

// Statistics describes the newest sketches or, without any, the newest partition
// statistics. If one of that snapshot's files is lost, there are none.
func (an *Analyzer) Statistics(ctx context.Context, branch string) (*table.Statistics, error) {
	current, err := an.source.Load(ctx)
	if err != nil {
		return nil, err
	}
	head, err := current.BranchHead(branch)
	if err != nil {
		return nil, err
	}
	columnFiles, partitionFiles, err := current.Statistics()
	if err != nil {
		return nil, err
	}
	statistics := &table.Statistics{}
	columns, since := newestFileOf(current, head, columnFiles)
	if columns != nil {
		statistics.SnapshotID = columns.SnapshotID
	} else if partitions, after := newestFileOf(current, head, partitionFiles); partitions != nil {
		statistics.SnapshotID, since = partitions.SnapshotID, after
	} else {
		return nil, nil
	}
	stored, err := an.lookForFiles(ctx, columns, partitionFiles[statistics.SnapshotID])
	if err != nil || stored.columnsLost || stored.partitionsLost {
		return nil, err
	}
	layout, err := current.Layout()
	if err != nil {
		return nil, err
	}
	for _, id := range sketchedFields(columns, statistics.SnapshotID) {
		if name, isLive := layout.Schema.Names[id]; isLive {
			statistics.Columns = append(statistics.Columns, name)
		}
	}
	slices.Sort(statistics.Columns)
	statistics.Published = stored.published
	statistics.Partitions = partitionFiles[statistics.SnapshotID] != nil
	statistics.SnapshotsBehind, statistics.RowsBehind = int64(len(since)), rowsChangedBy(since)
	return statistics, nil
}

// storedFiles is what storage has of one snapshot's statistics.
type storedFiles struct {
	columnsLost, partitionsLost bool
	// published is the time of the sketches, if there are any.
	published time.Time
}

// lookForFiles takes nil for a file that the snapshot does not have.
func (an *Analyzer) lookForFiles(
	ctx context.Context, columns *meta.StatisticsFile, partitions *meta.PartitionStatisticsFile,
) (found storedFiles, err error) {
	isLost := func(location string, size int64) (bool, error) {
		stored, state, err := meta.StatStatistics(ctx, an.source.Store(), location, size)
		found.published = stored.Modified.UTC()
		return state != meta.StatisticsIntact, err
	}
	if partitions != nil {
		if found.partitionsLost, err = isLost(partitions.Path, partitions.Size); err != nil {
			return found, err
		}
	}
	if columns != nil {
		found.columnsLost, err = isLost(columns.Path, columns.Size)
	}
	return found, err
}

func rowsChangedBy(snapshots []*meta.Snapshot) (rows int64) {
	for _, s := range snapshots {
		if s.Summary["operation"] == "replace" {
			continue
		}
		// A summary leaves out the counts that are zero, but never the total.
		if s.Total("total-records") == table.Unknown {
			return table.Unknown
		}
		count := func(key string) int64 { return max(s.Total(key), 0) }
		// A deletion vector repeats the positions of the one that it replaces.
		positions := max(count("added-position-deletes")-count("removed-position-deletes"), 0)
		rows += count("added-records") + count("deleted-records") + positions + count("added-equality-deletes")
	}
	return rows
}
