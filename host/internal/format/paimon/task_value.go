package paimon

import (
	"context"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/table"
)

// taskDetails is Paimon's part of a table.Task.
type taskDetails struct {
	Partition []byte // the binary row
	Bucket    int32
	Files     []taskFile // for each input
	// Indexes have one vector each: those of the inputs.
	Indexes []manifest.IndexEntry `json:",omitempty"`
}

// taskFile is what a rewrite needs of a liveFile.
type taskFile struct {
	SchemaID     int64
	External     bool      `json:",omitzero"`
	FirstRowID   *int64    `json:",omitzero"`
	WriteColumns *[]string `json:",omitzero"`
}

// Baseline names the manifest lists, since after a rollback an id is another snapshot's.
func (s *scan) Baseline() table.Baseline {
	fingerprint := fmt.Sprintf("schema %d, %s, %s", s.schemas.current.ID, s.snapshot.BaseManifestList, s.snapshot.DeltaManifestList)
	return table.Baseline{Branch: s.branch.name(), SnapshotID: s.snapshot.ID, Fingerprint: fingerprint}
}

func (c *appendCompaction) Baseline() table.Baseline { return c.scan.Baseline() }
func (c *keyedCompaction) Baseline() table.Baseline  { return c.scan.Baseline() }

func (c *appendCompaction) Task(part table.Group) (table.Task, error) {
	return c.scan.task(part, c.vectors.of)
}

func (c *keyedCompaction) Task(part table.Group) (table.Task, error) { return c.scan.task(part, nil) }

func (s *scan) task(part table.Group, vectors map[vectorKey]vector) (table.Task, error) {
	bucket := liveFileOf(part.Files[0]).bucket
	details := taskDetails{Partition: []byte(bucket.partition), Bucket: bucket.number}
	for _, f := range part.Files {
		file := liveFileOf(f)
		details.Files = append(details.Files, taskFile{file.schema.ID, file.external, file.firstRowID, file.writeColumns})
		if v, exists := vectors[file.vectorKey()]; exists {
			index := *v.index
			index.Vectors = []*manifest.DeletionVector{v.DeletionVector}
			details.Indexes = append(details.Indexes, index)
		}
	}
	return table.NewTask(s.Baseline(), part, details)
}

func (t *paimonTable) OpenTasks(ctx context.Context, branch string, snapshotID int64) (table.TaskOpener, error) {
	b, err := t.openBranch(ctx, branch)
	if err != nil {
		return nil, err
	}
	s, err := b.startScan(ctx, &snapshotID)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, task table.Task) (table.Rewriter, table.Group, error) {
		filled, part, err := s.openTask(ctx, task)
		if err != nil {
			return nil, part, err
		}
		compaction, err := filled.newCompaction()
		return compaction, part, err
	}, nil
}

// openTask fills a copy of a scan that has read no manifest with one task's files.
func (s scan) openTask(ctx context.Context, task table.Task) (*scan, table.Group, error) {
	spec := s.layout.spec(s.schemas.current)
	var details taskDetails
	part, err := task.Open(s.Baseline(), map[int]*table.Spec{spec.ID: spec}, &details)
	if err != nil {
		return nil, part, err
	}
	if len(details.Files) != len(part.Files) {
		return nil, part, table.ErrDamagedTask
	}
	bucket := &bucket{bucketKey: bucketKey{string(details.Partition), details.Bucket}, values: part.Unit.Partition}
	for i, stored := range details.Files {
		file := &liveFile{
			File: *part.Files[i], bucket: bucket,
			external: stored.External, firstRowID: stored.FirstRowID, writeColumns: stored.WriteColumns,
		}
		if file.schema, err = s.schemas.get(ctx, stored.SchemaID); err != nil {
			return nil, part, err
		}
		file.Entry = file
		part.Files[i] = &file.File
	}
	if s.mode.evolution {
		rangesOf(part.Files) // tells each file its range
	}
	s.indexes = details.Indexes
	return &s, part, nil
}

// ExportResult tells, for each input, which rows its vector took out. The commit
// compares that with the vectors of the head.
func (c *appendCompaction) ExportResult(done table.Rewritten) (result []schema.Values) {
	for _, file := range done.Group.Files {
		applied := c.vectors.appliedTo(liveFileOf(file))
		result = append(result, schema.Values{applied.rows, int64(applied.digest.Hi), int64(applied.digest.Lo)})
	}
	return result
}

func (c *appendCompaction) ImportResult(done table.Rewritten, result []schema.Values) error {
	if len(result) != len(done.Group.Files) || slices.ContainsFunc(result, func(v schema.Values) bool { return len(v) != 3 }) {
		return fmt.Errorf("it does not describe the %d inputs of its task", len(done.Group.Files))
	}
	for i, file := range done.Group.Files {
		rows, _ := result[i][0].(int64)
		hi, _ := result[i][1].(int64)
		lo, _ := result[i][2].(int64)
		// Under data evolution, deleted rows stay. A vector may also lack its count.
		if !c.scan.mode.evolution && file.DeletedRows != 0 && rows != file.DeletedRows {
			return fmt.Errorf("it leaves out %d rows of %s, of which %d are deleted", rows, file.Location, file.DeletedRows)
		}
		c.vectors.noteApplied(liveFileOf(file), vectorContent{rows, xxh3.Uint128{Hi: uint64(hi), Lo: uint64(lo)}})
	}
	return nil
}

// ExportResult gives each output's retractions, first key and last key.
func (*keyedCompaction) ExportResult(done table.Rewritten) (result []schema.Values) {
	for _, output := range done.Outputs {
		seen := output.Observer.(*keyObserver)
		result = append(result, slices.Concat([]schema.Value{seen.retractions}, seen.first, seen.last))
	}
	return result
}

func (c *keyedCompaction) ImportResult(done table.Rewritten, result []schema.Values) error {
	if len(result) != len(done.Outputs) {
		return fmt.Errorf("it describes %d of its %d outputs", len(result), len(done.Outputs))
	}
	width := len(c.rules.Key)
	for i, values := range result {
		if len(values) != 1+2*width {
			return fmt.Errorf("%s: its keys do not fit the table's", done.Outputs[i].Location)
		}
		retractions, _ := values[0].(int64)
		done.Outputs[i].Observer = &keyObserver{retractions: retractions, first: values[1 : 1+width], last: values[1+width:]}
	}
	return nil
}
