package paimon

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// appendCompaction rewrites files of an append table into its current schema.
type appendCompaction struct {
	scan    *scan
	writer  dataWriter
	vectors *scannedVectors
}

func (s *scan) Compaction(ctx context.Context) (table.Compaction, error) {
	current := s.schemas.current
	_, malformed := readCompactionOptions(current)
	for _, err := range []error{refuseCommit(current, s.snapshot), refuseCompaction(current), refuseIndexes(s.indexes, s.mode), malformed} {
		if err != nil {
			return nil, err
		}
	}
	if err := s.verify(ctx); err != nil {
		return nil, err
	}
	return s.newCompaction()
}

func (s *scan) newCompaction() (table.Compaction, error) {
	current := s.schemas.current
	if len(current.PrimaryKeys) > 0 {
		return s.keyedCompaction()
	}
	if s.mode.tracking && !s.mode.evolution {
		current = withTrackingColumns(current)
	}
	writer, err := newDataWriter(s.branch.location, current)
	if err != nil {
		return nil, err
	}
	vectors, err := newScannedVectors(s)
	if err != nil {
		return nil, err
	}
	c := &appendCompaction{scan: s, writer: writer, vectors: vectors}
	if s.mode.evolution {
		return evolutionCompaction{c}, nil
	}
	return c, nil
}

// unmaintained features lose nothing by a compaction, but their user should
// know what it leaves undone. Each name is the warning.
var unmaintained = []feature{
	{"compacted files have no file index, so filters skip them by statistics alone", "file-index.*.columns", ""},
	{"compacted files have no row sidecar, so lookups by row id read Parquet", "data-evolution.row-sidecar.enabled", "false"},
	{"maintd does not run the table's commit callbacks", "commit.callbacks", ""},
	{"maintd does not update the metastore's partition statistics", "metastore.partitioned-table", "false"},
}

func (c *appendCompaction) CheckWritable(ctx context.Context) error {
	b := c.scan.branch
	if err := b.authorizeCommit(ctx); err != nil {
		return err
	}
	for _, f := range unmaintained {
		if option, enabled := f.enabledBy(c.writer.schema.Options); enabled {
			b.log.Warn(f.name, "table", b.location, "option", option)
		}
	}
	return nil
}

func (*appendCompaction) Prepare(group table.Group) (table.Prepared, error) {
	return table.Prepared{Parts: []table.Group{group}}, nil
}

func (c *appendCompaction) EngineTask(ctx context.Context, group table.Group) (rewrite.Task, error) {
	dir, err := c.groupDir(ctx, group.Files)
	if err != nil {
		return rewrite.Task{}, err
	}
	task := c.writer.task(dir, group.Sizes)
	task.Inputs = c.liveRowsOf(group.Files, dir)
	return task, nil
}

// groupDir checks that files can be rewritten, and returns their bucket's folder.
func (c *appendCompaction) groupDir(ctx context.Context, files []*table.File) (string, error) {
	if len(files) == 0 {
		return "", errors.New("a group has no files")
	}
	for _, file := range files {
		if file.SkipReason != nil {
			return "", fmt.Errorf("%s cannot be rewritten: %s", file.Location, file.SkipReason.Reason)
		}
	}
	return c.findBucketDir(ctx, files)
}

// liveRowsOf returns inputs that yield some files' rows as a reader sees them.
func (c *appendCompaction) liveRowsOf(files []*table.File, dir string) []rewrite.Input {
	inputs, constants := make([]rewrite.Input, len(files)), partitionConstants(liveFileOf(files[0]))
	for i, f := range files {
		file := liveFileOf(f)
		inputs[i] = c.input(file, dir, constants)
		inputs[i].Deleted = c.vectors.loader(file, dir)
		if c.scan.mode.tracking {
			track(&inputs[i], file)
		}
	}
	return inputs
}

func (c *appendCompaction) input(file *liveFile, dir string, constants map[int]schema.Value) rewrite.Input {
	location := file.Location
	if !file.external {
		location = store.Join(c.scan.branch.location, dir, file.name())
	}
	return rewrite.Input{
		Location: location, Size: file.Size, Rows: file.Rows,
		Names: file.schema.names, IgnoreFileIDs: true, Constants: constants,
	}
}

// partitionConstants are what readers take from the manifest; migrated files do
// not store them.
func partitionConstants(file *liveFile) map[int]schema.Value {
	constants, partition := map[int]schema.Value{}, file.bucket.values
	for i, field := range partition.Spec.Fields {
		constants[field.SourceID] = partition.Values[i]
	}
	return constants
}

// findBucketDir returns the folder that the files really are in. No entry
// records it and writers spell some values differently, so whoever could read
// the inputs will look for the outputs there.
func (c *appendCompaction) findBucketDir(ctx context.Context, files []*table.File) (string, error) {
	b, bucket := c.scan.branch, liveFileOf(files[0]).bucket
	dirs := c.scan.layout.possibleDirs(bucket.values, bucket.number)
	inside := slices.IndexFunc(files, func(f *table.File) bool { return !liveFileOf(f).external })
	if len(dirs) == 1 || inside < 0 {
		return dirs[0], nil
	}
	for _, dir := range dirs {
		_, err := b.store.Stat(ctx, store.Join(b.location, dir, liveFileOf(files[inside]).name()))
		if !errors.Is(err, store.ErrNotFound) {
			return dir, err
		}
	}
	return dirs[0], nil // where the rewrite will report the file missing
}

func (c *appendCompaction) Commit(ctx context.Context, rewritten []table.Rewritten, origin table.Origin) (int64, error) {
	change, err := c.replacementFor(ctx, rewritten, c.entriesFor)
	if err != nil {
		return 0, err
	}
	return c.scan.branch.commit(ctx, change, origin)
}

func (c *appendCompaction) replacementFor(ctx context.Context, rewritten []table.Rewritten, entriesFor func(table.Rewritten) ([]manifest.Entry, error)) (*vectorReplacement, error) {
	if len(rewritten) == 0 {
		return nil, errors.New("a compaction without groups has nothing to commit")
	}
	change, err := c.newVectorReplacement(ctx, rewritten)
	if err != nil {
		return nil, err
	}
	for _, r := range rewritten {
		added, err := entriesFor(r)
		if err != nil {
			return nil, err
		}
		if err := change.replace(r.Group.Files, added); err != nil {
			return nil, err
		}
	}
	return change, nil
}

// Scan implements table.Table.
func (t *paimonTable) Scan(ctx context.Context, options table.ScanOptions) (table.Scan, error) {
	s, err := t.readScan(ctx, options)
	if err != nil {
		return nil, err
	}
	return s, nil
}
