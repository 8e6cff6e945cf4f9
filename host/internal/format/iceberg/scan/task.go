package scan

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/table"
)

// taskDetails is Iceberg's part of a table.Task.
type taskDetails struct {
	FirstRowIDs []int64 // for each input
	Deletes     []taskDelete
}

// taskDelete is a DeleteFile without its bounds, which have served to choose it.
type taskDelete struct {
	Location             string
	Blob                 manifest.Blob `json:",omitzero"`
	Sequence, Rows, Size int64
	Scope                []byte // not text
	IsVector             bool   `json:",omitzero"`
	Referenced           string `json:",omitzero"`
	EqualityIDs          []int  `json:",omitempty"`
	Date                 Date   `json:",omitzero"`
}

func (d taskDelete) open() *DeleteFile {
	file := &DeleteFile{
		DeleteID: DeleteID{d.Location, d.Blob, d.Sequence}, Rows: d.Rows, Size: d.Size, Scope: string(d.Scope),
		IsEquality: len(d.EqualityIDs) > 0, IsVector: d.IsVector, Referenced: d.Referenced, Date: d.Date,
	}
	for _, id := range d.EqualityIDs {
		file.Keys = append(file.Keys, keyRange{ID: id})
	}
	return file
}

// Baseline identifies what the scan has read, so that a worker can check that it reads the same.
func (s *Scan) Baseline() table.Baseline {
	writing := maps.Clone(s.Metadata.Properties)
	maps.DeleteFunc(writing, func(key, _ string) bool { return !strings.HasPrefix(key, "write.") })
	fingerprint := fmt.Sprintf("%s, version %d, schema %d, spec %d, properties %x",
		s.Snapshot.ManifestList, s.Metadata.FormatVersion, s.Layout.Schema.ID, s.Layout.Spec.ID, sha256.Sum256(fmt.Append(nil, writing)))
	return table.Baseline{Branch: s.Branch, SnapshotID: s.Snapshot.ID, Fingerprint: fingerprint}
}

// Task describes a part with all that a worker needs of the manifests.
func (s *Scan) Task(part table.Group) (table.Task, error) {
	var details taskDetails
	for _, f := range part.Files {
		details.FirstRowIDs = append(details.FirstRowIDs, EntryOf(f).FirstRowID)
	}
	for _, d := range s.Deletes.ApplyingTo(part.Files).List {
		details.Deletes = append(details.Deletes, taskDelete{
			Location: d.Location, Blob: d.Blob, Sequence: d.Sequence, Rows: d.Rows, Size: d.Size, Scope: []byte(d.Scope),
			IsVector: d.IsVector, Referenced: d.Referenced, EqualityIDs: d.KeyIDs(), Date: d.Date,
		})
	}
	return table.NewTask(s.Baseline(), part, details)
}

// OpenTask fills a copy of a scan that has read no manifest with one task's files.
func (s Scan) OpenTask(task table.Task) (*Scan, table.Group, error) {
	specs := map[int]*table.Spec{}
	for id, spec := range s.Layout.Specs {
		specs[id] = &spec.Spec
	}
	var details taskDetails
	part, err := task.Open(s.Baseline(), specs, &details)
	if err != nil {
		return nil, part, err
	}
	if len(details.FirstRowIDs) != len(part.Files) {
		return nil, part, table.ErrDamagedTask
	}
	for i, f := range part.Files {
		f.Entry = &FileEntry{FirstRowID: details.FirstRowIDs[i]}
	}
	var deletes []*DeleteFile
	for _, d := range details.Deletes {
		deletes = append(deletes, d.open())
	}
	s.Deletes = NewDeleteIndex(deletes)
	return &s, part, nil
}
