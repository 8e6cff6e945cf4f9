// Package analyze computes and publishes a Paimon table's column statistics.
package analyze

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/compact"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// Analyzer reads and renews the statistics of a table.
type Analyzer struct {
	Table *meta.Table
	last  *atomic.Pointer[staleness]
}

// NewAnalyzer returns the analyzer of one handle on a table.
func NewAnalyzer(t *meta.Table) Analyzer { return Analyzer{t, &atomic.Pointer[staleness]{}} }

// analysis is a table.Analysis.
type analysis struct {
	branch   *meta.Branch
	snapshot *meta.Snapshot // nil if there is none
	schema   *tableschema.Schema
	// current is the statistics that still describe the snapshot, if any.
	current *meta.StatisticsFile
	missing schema.Schema
	scan    *scan.Scan // nil if there is nothing to do
}

func (a Analyzer) Analysis(ctx context.Context, branchName string, choose table.ColumnChoice) (table.Analysis, error) {
	b, err := a.Table.OpenBranch(ctx, branchName)
	if err != nil {
		return nil, err
	}
	head, latest, err := b.HeadAndSchema(ctx)
	if err != nil {
		return nil, err
	}
	result, err := newAnalysis(ctx, b, head, latest, choose)
	if err != nil {
		return nil, err
	} else if result.isDone() {
		return result, nil
	}
	if err := b.AuthorizeCommit(ctx); err != nil {
		return nil, err
	}
	s, err := scan.Read(ctx, a.Table, table.ScanOptions{Branch: branchName})
	if err != nil {
		return nil, err
	}
	// The table may have moved on, and what counts is what the scan found.
	if result, err = newAnalysis(ctx, b, s.Snapshot, s.Schemas.Current, choose); err != nil {
		return nil, err
	} else if !result.isDone() {
		result.scan = s
	}
	return result, nil
}

func newAnalysis(ctx context.Context, b *meta.Branch, head *meta.Snapshot, latest *tableschema.Schema, choose table.ColumnChoice) (*analysis, error) {
	if err := meta.RefuseCommit(latest, head); err != nil {
		return nil, err
	}
	chosen, err := choose(columnsAsRead(latest))
	if err != nil {
		return nil, err
	}
	a := &analysis{branch: b, snapshot: head, schema: latest, missing: chosen}
	file, err := b.IntactStatistics(ctx, head)
	if file.Describes(head, latest.ID) {
		a.current = file
		a.missing = slices.DeleteFunc(chosen, func(f schema.Field) bool { return file.Columns[f.Name] != nil })
	}
	return a, err
}

// columnsAsRead hides that an inline blob is stored as bytes, since those are not its value.
func columnsAsRead(s *tableschema.Schema) schema.Schema {
	columns := slices.Clone(s.Columns)
	for i, column := range columns {
		if s.IsBlob(column.ID) {
			columns[i].Type = tableschema.BlobType
		}
	}
	return columns
}

func (a *analysis) isDone() bool { return a.snapshot == nil || a.current != nil && len(a.missing) == 0 }

func (a *analysis) Snapshot() *table.Snapshot {
	if a.snapshot == nil {
		return nil
	}
	return new(a.snapshot.Summary())
}

func (a *analysis) Reading(ctx context.Context) (*table.Reading, error) {
	if a.scan == nil {
		return nil, nil
	}
	compaction, err := compact.New(ctx, a.scan)
	if err != nil {
		return nil, err
	}
	columns := a.missing
	if len(columns) == 0 { // any column serves to count the rows
		candidates := slices.Concat(a.schema.PartitionKeys, a.schema.PrimaryKeys, a.schema.Columns)
		first := slices.IndexFunc(candidates, func(f schema.Field) bool { return f.Type.Kind.IsPrimitive() })
		if first < 0 {
			return nil, fault.Unsupportedf("the table has no column of a primitive type to count its rows by")
		}
		columns = candidates[first : first+1]
	}
	return &table.Reading{Reader: compaction, Units: a.scan.Units(), Columns: columns, NewSummary: newColumnProfile}, nil
}

func (a *analysis) Publish(ctx context.Context, _ *rewrite.Engine, rows *table.Summaries, origin table.Origin) (table.Published, error) {
	if a.scan == nil || rows == nil {
		return table.Published{}, nil
	}
	published := table.Published{Rows: &rows.Rows, Bytes: new(a.mergedSize(rows.Rows))}
	file := &meta.StatisticsFile{
		SnapshotID: a.snapshot.ID, SchemaID: a.schema.ID, MergedRecordCount: published.Rows, MergedRecordSize: published.Bytes,
		Columns: map[string]json.RawMessage{},
	}
	if a.current != nil {
		maps.Copy(file.Columns, a.current.Columns)
	}
	for _, summary := range rows.Columns[:len(a.missing)] {
		if summary == nil {
			continue
		}
		figures := summary.(*columnProfile).figures()
		if err := setColumn(file, figures); err != nil {
			return table.Published{}, err
		}
		published.Columns = append(published.Columns, figures)
	}
	data, err := json.Marshal(file)
	if err != nil {
		return table.Published{}, err
	}
	if len(data) > meta.MaxStatisticsBytes {
		return table.Published{}, fault.Usagef("the statistics take more than the limit of %d MiB; choose fewer --columns",
			meta.MaxStatisticsBytes>>20)
	}
	change := &statisticsChange{analysis: a, data: data}
	id, err := commit.Run(ctx, a.branch, change, origin)
	if err != nil {
		return table.Published{}, err
	}
	published.SnapshotID, published.Files = &id, []string{change.location}
	return published, nil
}

// mergedSize is the share of the files' bytes that the merged rows take, plus the blob and vector files.
func (a *analysis) mergedSize(merged int64) int64 {
	var bytes, rows int64
	for _, unit := range a.scan.Units() {
		for _, file := range unit.Files {
			bytes, rows = bytes+file.Size, rows+file.Rows
		}
	}
	if rows == 0 {
		return 0
	}
	size := int64(float64(bytes) * float64(merged) / float64(rows))
	for _, file := range a.scan.Dedicated {
		size += file.Size
	}
	return size
}

// statisticsChange is a snapshot with an empty delta and a new statistics file.
type statisticsChange struct {
	*analysis
	data     []byte
	location string // in the latest attempt
}

func (*statisticsChange) Kind() string { return meta.KindAnalyze }

func (*statisticsChange) Entries(context.Context, *commit.Base, func(*manifest.Entry) error) error {
	return nil
}

// Check lets writers go on: the file says which snapshot it describes.
func (c *statisticsChange) Check(ctx context.Context, base *commit.Base) error {
	if base.Schema.ID != c.schema.ID {
		return fault.Conflictf("the table's schema changed while it was analysed; run analyze again")
	}
	analysed := base.Snapshot
	if analysed != nil && analysed.ID > c.snapshot.ID {
		var err error
		if analysed, err = c.branch.ReadSnapshot(ctx, c.snapshot.ID); errors.Is(err, store.ErrNotFound) {
			analysed = c.snapshot // it has only expired
		} else if err != nil {
			return err
		}
	}
	if analysed == nil || !analysed.SameAs(c.snapshot) {
		return fault.Conflictf("snapshot %d was rolled back while it was analysed; run analyze again", c.snapshot.ID)
	}
	if base.Snapshot.Statistics == c.snapshot.Statistics {
		return nil
	}
	rival, err := c.branch.IntactStatistics(ctx, base.Snapshot)
	if rival != nil && rival.SnapshotID > c.snapshot.ID {
		return fault.Conflictf("statistics of the newer snapshot %d were published meanwhile", rival.SnapshotID)
	}
	return err
}

func (c *statisticsChange) Amend(ctx context.Context, _ *commit.Base, files *commit.MetadataFiles, next *meta.Snapshot) error {
	next.Statistics = files.NewName("stat-")
	c.location = c.branch.StatisticsLocation(next.Statistics)
	return files.WriteAt(ctx, c.location, c.data)
}
