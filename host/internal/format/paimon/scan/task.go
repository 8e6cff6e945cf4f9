package scan

import (
	"context"
	"fmt"
	"slices"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/table"
)

// taskDetails is Paimon's part of a table.Task.
type taskDetails struct {
	Partition []byte // the binary row
	Bucket    int32
	// Older are the files in which the inputs' keys are looked up.
	Older []table.File `json:",omitempty"`
	Files []taskFile   // for each input, and then for each older file
	// Indexes have one vector each: those of the files.
	Indexes []manifest.IndexEntry `json:",omitempty"`
}

// taskFile is what a rewrite needs of a LiveFile.
type taskFile struct {
	SchemaID     int64
	External     bool      `json:",omitzero"`
	FirstRowID   *int64    `json:",omitzero"`
	WriteColumns *[]string `json:",omitzero"`
}

// Baseline names the manifest lists, since after a rollback an id is another snapshot's.
func (s *Scan) Baseline() table.Baseline {
	fingerprint := fmt.Sprintf("schema %d, %s, %s", s.Schemas.Current.ID, s.Snapshot.BaseManifestList, s.Snapshot.DeltaManifestList)
	return table.Baseline{Branch: s.Branch.Name(), SnapshotID: s.Snapshot.ID, Fingerprint: fingerprint}
}

func (s *Scan) Task(part table.Group, vectors map[meta.VectorKey]Vector, older ...*table.File) (table.Task, error) {
	bucket := LiveFileOf(part.Files[0]).Bucket
	details := taskDetails{Partition: []byte(bucket.Partition), Bucket: bucket.Bucket}
	for _, file := range older {
		details.Older = append(details.Older, *file)
	}
	for _, f := range slices.Concat(part.Files, older) {
		file := LiveFileOf(f)
		details.Files = append(details.Files, taskFile{file.Schema.ID, file.External, file.FirstRowID, file.writeColumns})
		if v, exists := vectors[file.VectorKey()]; exists {
			index := *v.Index
			index.Vectors = []*manifest.DeletionVector{v.DeletionVector}
			details.Indexes = append(details.Indexes, index)
		}
	}
	return table.NewTask(s.Baseline(), part, details)
}

// OpenTask fills a copy of a scan that has read no manifest with one task's files.
func (s Scan) OpenTask(ctx context.Context, task table.Task) (*Scan, table.Group, error) {
	spec := s.Layout.Spec(s.Schemas.Current)
	var details taskDetails
	part, err := task.Open(s.Baseline(), map[int]*table.Spec{spec.ID: spec}, &details)
	if err != nil {
		return nil, part, err
	}
	files := slices.Clone(part.Files)
	for i := range details.Older {
		details.Older[i].Partition = part.Unit.Partition
		files = append(files, &details.Older[i])
	}
	if len(details.Files) != len(files) {
		return nil, part, table.ErrDamagedTask
	}
	bucket := &bucket{
		BucketKey: meta.BucketKey{Partition: string(details.Partition), Bucket: details.Bucket}, PartitionValues: part.Unit.Partition,
	}
	for i, stored := range details.Files {
		file := &LiveFile{
			File: *files[i], Bucket: bucket,
			External: stored.External, FirstRowID: stored.FirstRowID, writeColumns: stored.WriteColumns,
		}
		if file.Schema, err = s.Schemas.Get(ctx, stored.SchemaID); err != nil {
			return nil, part, err
		}
		file.Entry = file
		files[i] = &file.File
	}
	part.Unit.Files, part.Files = files, files[:len(part.Files):len(part.Files)]
	if s.Mode.Evolution {
		rangesOf(part.Files) // tells each file its range
	}
	s.Indexes = details.Indexes
	return &s, part, nil
}
