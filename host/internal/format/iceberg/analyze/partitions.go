package analyze

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/google/uuid"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/partitionstats"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

const (
	// ownStatisticsMark is in the names of the statistics files that maintd writes.
	ownStatisticsMark = "-maintd-"
	// A history is replayed if it is this short, or shorter than the manifest list.
	shortHistory = 32
)

// writePartitionStatistics returns nil if the snapshot has no partition.
func (a *analysis) writePartitionStatistics(
	ctx context.Context, engine *rewrite.Engine, published *table.Published,
) (*meta.PartitionStatisticsFile, error) {
	reader := &manifest.Reader{Store: a.source.Store()}
	list, err := reader.List(ctx, a.snapshot)
	if err != nil {
		return nil, err
	}
	if err := a.scanner.VerifyHead(ctx, a.metadata, a.snapshot, list); err != nil {
		return nil, err
	}
	tally, err := a.advanceTally(ctx, engine, reader, list)
	if err != nil && ctx.Err() == nil {
		a.source.Log.Info("counting all manifests, since the earlier partition statistics cannot be built on",
			"table", a.source.Location(), "cause", err)
	}
	published.IncrementalPartitions = tally != nil
	if tally == nil {
		tally = a.partitionType.NewTally()
		if err := a.tallyManifests(ctx, reader, tally, list.Files, partitionstats.Live); err != nil {
			return nil, err
		}
	}
	published.Partitions = tally.Len()
	if tally.Len() == 0 {
		return nil, nil
	}
	file := &meta.PartitionStatisticsFile{
		SnapshotID: a.snapshot.ID,
		Path:       a.metadataLocation(fmt.Sprintf("partition-stats-%d%s%s.parquet", a.snapshot.ID, ownStatisticsMark, uuid.NewString())),
	}
	if file.Size, err = tally.Write(ctx, engine, file.Path, a.metadata.FormatVersion); err != nil {
		return nil, err
	}
	return file, nil
}

// advanceTally adds to an ancestor's file what the snapshots since have changed.
// It returns nil if there is no such file, or a full pass is cheaper.
func (a *analysis) advanceTally(
	ctx context.Context, engine *rewrite.Engine, reader *manifest.Reader, head *manifest.List,
) (*partitionstats.Tally, error) {
	previous, since := newestFileOf(a.metadata, a.snapshot, a.partitionFiles)
	if previous == nil || len(since) > max(shortHistory, len(head.Files)) {
		return nil, nil
	}
	// Java's own incremental computation confuses the partitions of evolved specs.
	if len(a.layout.Specs) > 1 && !strings.Contains(path.Base(previous.Path), ownStatisticsMark) {
		return nil, errors.New("another engine wrote them for a table with several partition specs")
	}
	tally, err := a.partitionType.Read(ctx, engine, previous)
	if err != nil {
		return nil, err
	}
	added, err := parallel.Map(ctx, scan.ParallelReads, since, func(ctx context.Context, s *meta.Snapshot) ([]*manifest.File, error) {
		list, err := reader.List(ctx, s)
		if err != nil {
			return nil, err
		}
		return slices.DeleteFunc(list.Files, func(f *manifest.File) bool { return f.SnapshotID != s.ID }), nil
	})
	if err != nil {
		return nil, err
	}
	if err := a.tallyManifests(ctx, reader, tally, slices.Concat(added...), partitionstats.Changes); err != nil {
		return nil, err
	}
	if !addsUp(tally, a.snapshot, head) {
		return nil, errors.New("they and the changes since do not add up to the snapshot's totals")
	}
	return tally, nil
}

func (a *analysis) tallyManifests(
	ctx context.Context, reader *manifest.Reader, total *partitionstats.Tally, files []*manifest.File, mode partitionstats.Mode,
) error {
	var merging sync.Mutex
	return scan.EachManifest(ctx, reader, a.layout, files, nil, func(_ int, m *manifest.Manifest) error {
		part := a.partitionType.NewTally()
		if err := part.AddManifest(a.metadata, m, mode); err != nil {
			return err
		}
		merging.Lock()
		defer merging.Unlock()
		total.Merge(part)
		return nil
	})
}

// addsUp checks an incremental tally against the snapshot's totals. Without that, one wrong file, or a
// writer that gives its entries wrong statuses, would spoil every later file.
func addsUp(tally *partitionstats.Tally, snapshot *meta.Snapshot, list *manifest.List) bool {
	counted, plausible := tally.Totals()
	dataFiles := counted[partitionstats.DataFiles]
	deleteFiles := counted[partitionstats.PositionDeleteFiles] + counted[partitionstats.EqualityDeleteFiles] + counted[partitionstats.Vectors]
	for _, f := range list.Files {
		switch {
		case f.LiveFiles == table.Unknown:
			return false
		case f.HasDeletes:
			deleteFiles -= f.LiveFiles
		default:
			dataFiles -= f.LiveFiles
		}
	}
	records := snapshot.Total("total-records")
	return plausible && dataFiles == 0 && deleteFiles == 0 &&
		(records == table.Unknown || records == counted[partitionstats.DataRecords])
}
