// Package analyze writes and publishes column sketches and partition statistics.
package analyze

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/sketch/theta"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/compact"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/partitionstats"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// Analyzer is a table.Analyzer. It reads rows through the compactor, which applies deletes.
type Analyzer struct {
	source    *meta.Source
	scanner   *scan.Scanner
	committer *commit.Committer
	compactor *compact.Compactor
}

// New returns the Analyzer of one table.
func New(source *meta.Source, scanner *scan.Scanner, committer *commit.Committer, compactor *compact.Compactor) *Analyzer {
	return &Analyzer{source: source, scanner: scanner, committer: committer, compactor: compactor}
}

// analysis is a table.Analysis.
type analysis struct {
	*Analyzer
	metadata *meta.Table
	layout   *meta.Layout
	snapshot *meta.Snapshot // nil if the branch has none

	// columnFiles and partitionFiles leave out the snapshot's own files if those are lost.
	columnFiles    map[int64]*meta.StatisticsFile
	partitionFiles map[int64]*meta.PartitionStatisticsFile
	lost           []string

	// missing is the columns that the snapshot has no sketch of.
	missing schema.Schema
	// partitionType is set if it needs partition statistics.
	partitionType *partitionstats.Type
	skipped       []table.Skip

	scan *scan.Scan // nil if no column is missing
	// earlier, if set, has a sketch of the rows left unread, for each missing column.
	earlier []*theta.Sketch
}

// Analysis implements table.Analyzer.
func (an *Analyzer) Analysis(ctx context.Context, branch string, choose table.ColumnChoice) (table.Analysis, error) {
	current, err := an.source.Load(ctx)
	if err != nil {
		return nil, err
	}
	a, err := an.newAnalysis(ctx, current, branch, choose)
	if err != nil {
		return nil, err
	}
	if len(a.missing) == 0 && a.partitionType == nil {
		return a, nil
	}
	_, unknownCodec := current.Suffix()
	if err := cmp.Or(unknownCodec, an.committer.CheckWritable(ctx, current)); err != nil {
		return nil, err
	}
	if len(a.missing) == 0 {
		return a, nil
	}
	s, err := an.scanner.Read(ctx, table.ScanOptions{Branch: branch})
	if err != nil {
		return nil, err
	}
	// The table may have moved on, and what counts is what the scan found.
	if a, err = an.newAnalysis(ctx, s.Metadata, branch, choose); err != nil {
		return nil, err
	}
	a.scan = s
	return a, nil
}

func (an *Analyzer) newAnalysis(
	ctx context.Context, current *meta.Table, branch string, choose table.ColumnChoice,
) (a *analysis, err error) {
	if current.IsEncrypted() {
		return nil, fault.Unsupportedf("analyze does not support Iceberg tables with encryption: its files would show their values in the clear")
	}
	a = &analysis{Analyzer: an, metadata: current}
	if a.layout, err = current.Layout(); err != nil {
		return nil, err
	}
	chosen, err := choose(a.layout.Schema.Fields)
	if err != nil {
		return nil, err
	}
	a.snapshot, err = current.BranchHead(branch)
	if a.snapshot == nil {
		return a, err
	}
	if a.columnFiles, a.partitionFiles, err = current.Statistics(); err != nil {
		return nil, err
	}
	if err := a.forgetLostFiles(ctx); err != nil {
		return nil, err
	}
	counted := schema.SetOf(sketchedFields(a.columnFiles[a.snapshot.ID], a.snapshot.ID))
	a.missing = slices.DeleteFunc(chosen, func(f schema.Field) bool { return counted[f.ID] })
	if a.partitionFiles[a.snapshot.ID] == nil {
		if a.partitionType, err = partitionstats.UnifiedType(a.layout); err != nil {
			a.skipped = []table.Skip{{Code: "partition_type", Reason: "there are no partition statistics, since " + err.Error()}}
		}
	}
	return a, nil
}

// forgetLostFiles has the snapshot's files made again if they are missing or damaged.
func (a *analysis) forgetLostFiles(ctx context.Context) error {
	id := a.snapshot.ID
	own, err := a.lookForFiles(ctx, a.columnFiles[id], a.partitionFiles[id])
	if err != nil {
		return err
	}
	if own.columnsLost {
		a.lost = append(a.lost, a.columnFiles[id].Path)
		delete(a.columnFiles, id)
	}
	if own.partitionsLost {
		a.lost = append(a.lost, a.partitionFiles[id].Path)
		delete(a.partitionFiles, id)
	}
	return nil
}

func (a *analysis) Snapshot() *table.Snapshot { return a.snapshot.Describe() }

func (a *analysis) Reading(ctx context.Context) (*table.Reading, error) {
	if len(a.missing) == 0 {
		return nil, nil
	}
	compaction, err := a.compactor.NewCompaction(ctx, a.scan)
	if err != nil {
		return nil, err
	}
	reading := &table.Reading{Reader: compaction, Units: a.scan.Units(), Columns: a.missing, NewSummary: newColumnSketch}
	if covered := a.resumeSketches(ctx); covered != nil {
		reading.Units = unitsAfter(reading.Units, covered.SequenceNumber)
	}
	return reading, nil
}

// resumeSketches loads an ancestor's sketches if no row has gone since, and
// returns that ancestor. A row that a compaction has put into a new file is read
// again, which a sketch does not mind.
func (a *analysis) resumeSketches(ctx context.Context) *meta.Snapshot {
	previous, since := newestFileOf(a.metadata, a.snapshot, a.columnFiles)
	if previous == nil || len(since) == 0 {
		return nil
	}
	covered := a.metadata.Snapshot(previous.SnapshotID)
	if covered == nil || slices.ContainsFunc(since, func(s *meta.Snapshot) bool {
		operation := s.Summary["operation"]
		return operation != "append" && operation != "replace" || s.SequenceNumber <= covered.SequenceNumber // as in version 1
	}) {
		return nil
	}
	sketches := make([]*theta.Sketch, len(a.missing))
	file, err := meta.ReadSketchFile(ctx, a.source.Store(), previous.Path)
	for i := 0; i < len(sketches) && err == nil; i++ {
		if sketches[i], err = file.SketchOf(a.missing[i], covered.ID); err == nil {
			sketches[i].Shrink()
		}
	}
	if err != nil {
		a.source.Log.Info("reading all rows, since the earlier sketches cannot be built on", "table", a.source.Location(), "cause", err)
		return nil
	}
	a.earlier = sketches
	return covered
}

func unitsAfter(units []table.Unit, sequence int64) (newer []table.Unit) {
	for _, unit := range units {
		unit.Files = slices.DeleteFunc(slices.Clone(unit.Files), func(f *table.File) bool { return f.MinSequence <= sequence })
		if len(unit.Files) > 0 {
			newer = append(newer, unit)
		}
	}
	return newer
}

func (a *analysis) metadataLocation(name string) string {
	return store.Join(a.source.MetadataDir(a.metadata), name)
}

func (a *analysis) Publish(
	ctx context.Context, engine *rewrite.Engine, rows *table.Summaries, origin table.Origin,
) (table.Published, error) {
	published := table.Published{Skipped: a.skipped}
	change, err := a.writeFiles(ctx, engine, rows, origin, &published)
	if err == nil && len(published.Files) > 0 {
		err = a.commitStatistics(ctx, change)
	}
	if err == nil {
		return published, nil
	}
	if fault.ClassOf(err) != fault.Unknown {
		err = errors.Join(err, rewrite.Remove(context.WithoutCancel(ctx), a.source.Store(), published.Files))
	}
	return table.Published{}, err
}

// writeFiles names in published every file that may exist, even if it fails.
func (a *analysis) writeFiles(
	ctx context.Context, engine *rewrite.Engine, rows *table.Summaries, origin table.Origin, published *table.Published,
) (change meta.Change, err error) {
	if a.partitionType != nil {
		if change.PartitionStatistics, err = a.writePartitionStatistics(ctx, engine, published); err != nil {
			return change, err
		} else if change.PartitionStatistics != nil {
			published.Files = append(published.Files, change.PartitionStatistics.Path)
		}
	}
	if rows == nil {
		return change, nil
	}
	file := meta.NewSketchFile()
	// A snapshot has one file, so the new one takes over the blobs of the old.
	if own := a.columnFiles[a.snapshot.ID]; own != nil {
		if file, err = meta.ReadSketchFile(ctx, a.source.Store(), own.Path); err != nil {
			return change, err
		}
	}
	for i, field := range a.missing {
		if rows.Columns[i] == nil {
			continue
		}
		sketch := rows.Columns[i].(columnSketch).Sketch
		published.IncrementalColumns = a.earlier != nil
		if a.earlier != nil {
			sketch.Union(a.earlier[i])
			a.earlier[i] = nil
		}
		file.Set(field, a.snapshot, sketch)
		published.Columns = append(published.Columns, table.ColumnStatistics{Field: field, Distinct: int64(sketch.Estimate())})
		*sketch = *theta.New() // The sketches of a wide table would not fit in memory beside their file.
	}
	change.Statistics = &meta.StatisticsFile{
		SnapshotID: a.snapshot.ID, Path: a.metadataLocation(fmt.Sprintf("%d%s%s.stats", a.snapshot.ID, ownStatisticsMark, uuid.NewString())),
	}
	data, err := file.Encode(change.Statistics, strings.TrimSpace("maintd "+origin.Version))
	if err != nil {
		return change, err
	}
	published.Files = append(published.Files, change.Statistics.Path)
	return change, a.source.Store().Write(ctx, change.Statistics.Path, data)
}

// commitStatistics publishes a change. The names of its files show whether an earlier attempt has
// landed.
func (a *analysis) commitStatistics(ctx context.Context, change meta.Change) error {
	id := a.snapshot.ID
	inDoubt, err := a.committer.UpdateMetadata(ctx, a.metadata, func(base *meta.Table) (*meta.Change, error) {
		columnFiles, partitionFiles, err := base.Statistics()
		if err != nil {
			return nil, err
		}
		columns, partitions := columnFiles[id], partitionFiles[id]
		if columns != nil && slices.Contains(a.lost, columns.Path) {
			columns = nil
		}
		if partitions != nil && slices.Contains(a.lost, partitions.Path) {
			partitions = nil
		}
		switch planned := a.columnFiles[id]; {
		case columns != nil && change.Statistics != nil && columns.Path == change.Statistics.Path,
			partitions != nil && change.PartitionStatistics != nil && partitions.Path == change.PartitionStatistics.Path:
			return nil, nil
		case base.FormatVersion != a.metadata.FormatVersion:
			return nil, fault.Conflictf("the table was upgraded to format version %d meanwhile; run analyze again", base.FormatVersion)
		case base.Snapshot(id) == nil:
			return nil, fault.Conflictf("snapshot %d expired while it was analysed; run analyze again", id)
		case change.Statistics != nil && columns != nil && (planned == nil || planned.Path != columns.Path),
			change.PartitionStatistics != nil && partitions != nil:
			return nil, fault.Conflictf("someone else published statistics of snapshot %d meanwhile", id)
		}
		return &change, nil
	})
	if inDoubt {
		return fault.Unknownf("the statistics of snapshot %d may or may not have been published, so their files stay: %w", id, err)
	}
	return err
}
