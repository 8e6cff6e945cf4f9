package paimon

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// analysis is a table.Analysis.
type analysis struct {
	branch   *branch
	snapshot *snapshot // nil if there is none
	schema   *tableschema.Schema
	// current is the statistics that still describe the snapshot, if any.
	current *statisticsFile
	missing schema.Schema
	scan    *scan // nil if there is nothing to do
}

func (t *paimonTable) Analysis(ctx context.Context, branchName string, choose table.ColumnChoice) (table.Analysis, error) {
	b, err := t.openBranch(ctx, branchName)
	if err != nil {
		return nil, err
	}
	head, latest, err := b.headAndSchema(ctx)
	if err != nil {
		return nil, err
	}
	a, err := b.newAnalysis(ctx, head, latest, choose)
	if err != nil {
		return nil, err
	} else if a.isDone() {
		return a, nil
	}
	if err := b.authorizeCommit(ctx); err != nil {
		return nil, err
	}
	s, err := t.readScan(ctx, table.ScanOptions{Branch: branchName})
	if err != nil {
		return nil, err
	}
	// The table may have moved on, and what counts is what the scan found.
	if a, err = b.newAnalysis(ctx, s.snapshot, s.schemas.current, choose); err != nil {
		return nil, err
	} else if !a.isDone() {
		a.scan = s
	}
	return a, nil
}

func (b *branch) newAnalysis(ctx context.Context, head *snapshot, latest *tableschema.Schema, choose table.ColumnChoice) (*analysis, error) {
	if err := refuseCommit(latest, head); err != nil {
		return nil, err
	}
	chosen, err := choose(latest.Columns)
	if err != nil {
		return nil, err
	}
	a := &analysis{branch: b, snapshot: head, schema: latest, missing: chosen}
	file, err := b.statisticsOf(ctx, head)
	if file.describes(head, latest.ID) {
		a.current = file
		a.missing = slices.DeleteFunc(chosen, func(f schema.Field) bool { return file.Columns[f.Name] != nil })
	}
	return a, err
}

func (a *analysis) isDone() bool { return a.snapshot == nil || a.current != nil && len(a.missing) == 0 }

func (a *analysis) Snapshot() *table.Snapshot {
	if a.snapshot == nil {
		return nil
	}
	return new(a.snapshot.summary())
}

func (a *analysis) Reading(ctx context.Context) (*table.Reading, error) {
	if a.scan == nil {
		return nil, nil
	}
	compaction, err := a.scan.Compaction(ctx)
	if err != nil {
		return nil, err
	}
	columns := a.missing
	if len(columns) == 0 { // any one serves to count the rows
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
	file := &statisticsFile{
		SnapshotID: a.snapshot.ID, SchemaID: a.schema.ID, MergedRecordCount: published.Rows, MergedRecordSize: published.Bytes,
		Columns: map[string]json.RawMessage{},
	}
	if a.current != nil {
		maps.Copy(file.Columns, a.current.Columns)
	}
	for _, summary := range rows.Columns[:len(a.missing)] {
		figures := summary.(*columnProfile).figures()
		if err := file.setColumn(figures); err != nil {
			return table.Published{}, err
		}
		published.Columns = append(published.Columns, figures)
	}
	data, err := json.Marshal(file)
	if err != nil {
		return table.Published{}, err
	}
	if len(data) > maxStatisticsBytes {
		return table.Published{}, fault.Usagef("the statistics take more than the limit of %d MiB; choose fewer --columns", maxStatisticsBytes>>20)
	}
	change := &statisticsChange{analysis: a, data: data}
	id, err := a.branch.commit(ctx, change, origin)
	if err != nil {
		return table.Published{}, err
	}
	published.SnapshotID, published.Files = &id, []string{change.location}
	return published, nil
}

// mergedSize is the share of the files' bytes that the merged rows take.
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
	return int64(float64(bytes) * float64(merged) / float64(rows))
}

// statisticsChange is a snapshot with an empty delta and a new statistics file.
type statisticsChange struct {
	*analysis
	data     []byte
	location string // in the latest attempt
}

func (*statisticsChange) kind() string { return kindAnalyze }

func (*statisticsChange) entries(context.Context, *base, func(*manifest.Entry) error) error {
	return nil
}

// check lets writers go on: the file says which snapshot it describes.
func (c *statisticsChange) check(ctx context.Context, base *base) error {
	if base.schema.ID != c.schema.ID {
		return fault.Conflictf("the table's schema changed while it was analysed; run analyze again")
	}
	analysed := base.snapshot
	if analysed != nil && analysed.ID > c.snapshot.ID {
		var err error
		if analysed, err = c.branch.snapshot(ctx, c.snapshot.ID); errors.Is(err, store.ErrNotFound) {
			analysed = c.snapshot // it has only expired
		} else if err != nil {
			return err
		}
	}
	if analysed == nil || !analysed.sameAs(c.snapshot) {
		return fault.Conflictf("snapshot %d was rolled back while it was analysed; run analyze again", c.snapshot.ID)
	}
	if base.snapshot.Statistics == c.snapshot.Statistics {
		return nil
	}
	rival, err := c.branch.statisticsOf(ctx, base.snapshot)
	if rival != nil && rival.SnapshotID > c.snapshot.ID {
		return fault.Conflictf("statistics of the newer snapshot %d were published meanwhile", rival.SnapshotID)
	}
	return err
}

func (c *statisticsChange) amend(ctx context.Context, _ *base, files *metadataFiles, next *snapshot) error {
	next.Statistics = files.newName("stat-")
	c.location = c.branch.statisticsLocation(next.Statistics)
	return files.writeAt(ctx, c.location, c.data)
}
