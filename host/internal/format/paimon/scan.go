package paimon

import (
	"context"
	"errors"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// scanAttempts bounds how often a scan of the head starts again because its
// snapshot expired under it.
const scanAttempts = 3

// scan is the live files of one snapshot.
type scan struct {
	branch    *branch
	snapshot  *snapshot // nil if there is none
	schemas   *schemaHistory
	layout    dataLayout
	mode      appendMode
	manifests []manifest.Meta
	indexes   []manifest.IndexEntry
	units     []table.Unit
	info      table.Info
	// liveRows counts the rows of the live files, with those that are deleted.
	liveRows int64
	// vacated has what the manifests delete above level 0.
	vacated map[placement]bool
}

func (s *scan) Info() table.Info    { return s.info }
func (s *scan) Units() []table.Unit { return s.units }

// readScan scans a snapshot, by default the head of the main branch.
func (t *paimonTable) readScan(ctx context.Context, options table.ScanOptions) (*scan, error) {
	b, err := t.openBranch(ctx, options.Branch)
	if err != nil {
		return nil, err
	}
	if options.SnapshotID != nil {
		return b.scan(ctx, options)
	}
	return againIfExpired(ctx, func() (*scan, error) { return b.scan(ctx, options) })
}

// startScan reads all but the manifests. A nil id is the head.
func (b *branch) startScan(ctx context.Context, snapshotID *int64) (*scan, error) {
	snapshot, err := b.chosenSnapshot(ctx, snapshotID)
	if err != nil {
		return nil, err
	}
	current, err := b.latestSchema(ctx)
	if err != nil {
		return nil, err
	}
	if err := refuseTableType(current); err != nil {
		return nil, err
	}
	s := &scan{branch: b, snapshot: snapshot, schemas: newSchemaHistory(b, current), layout: newDataLayout(current.Options), mode: modeOf(current)}
	return s, s.schemas.checkPartitioning(ctx, s.snapshot)
}

func (b *branch) scan(ctx context.Context, options table.ScanOptions) (*scan, error) {
	s, err := b.startScan(ctx, options.SnapshotID)
	if err != nil {
		return nil, err
	}
	snapshot, current := s.snapshot, s.schemas.current
	if s.manifests, err = b.manifests(ctx, snapshot); err != nil {
		return nil, err
	}
	if s.indexes, err = b.indexEntries(ctx, snapshot); err != nil {
		return nil, err
	}
	s.info = s.describe(current)
	var statsFor []int
	if options.StatsFor != nil {
		if statsFor, err = options.StatsFor(current.Columns); err != nil {
			return nil, err
		}
	}
	files, err := s.liveFiles(ctx, statsFor)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		s.liveRows += file.Rows
	}
	s.units = s.groupIntoUnits(files)
	if s.mode.evolution && len(current.PrimaryKeys) == 0 {
		s.arrangeRowRanges(statsFor)
	}
	return s, nil
}

func (b *branch) chosenSnapshot(ctx context.Context, id *int64) (*snapshot, error) {
	if id == nil {
		return b.latest(ctx)
	}
	s, err := b.snapshot(ctx, *id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, fault.Usagef("the table at %s has no snapshot %d; it may have expired", b.dir, *id)
	}
	return s, err
}

func (s *scan) describe(current *tableschema.Schema) table.Info {
	info := table.Info{
		Version: current.Version, Schema: current.Columns, Spec: s.layout.spec(current), SpecIDs: []int{0},
		Properties: visibleOptions(current.Options), Manifests: len(s.manifests),
	}
	info.TargetFileSize, info.PlannerDefaults = plannerDefaults(current)
	if s.snapshot != nil {
		info.Version, info.Snapshot = s.snapshot.Version, new(s.snapshot.summary())
	}
	for _, key := range current.PrimaryKeys {
		info.PrimaryKey = append(info.PrimaryKey, key.ID)
	}
	for _, index := range s.indexes {
		info.DeleteFiles += len(index.Vectors)
	}
	return info
}
