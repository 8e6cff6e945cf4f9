package iceberg

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"strings"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/table"
)

// taskDetails is Iceberg's part of a table.Task.
type taskDetails struct {
	FirstRowIDs []int64 // for each input
	Deletes     []taskDelete
}

// taskDelete is a deleteFile without its bounds, which have served to choose it.
type taskDelete struct {
	Location             string
	Blob                 manifest.Blob `json:",omitzero"`
	Sequence, Rows, Size int64
	Scope                []byte // not text
	IsVector             bool   `json:",omitzero"`
	Referenced           string `json:",omitzero"`
	EqualityIDs          []int  `json:",omitempty"`
}

func (d taskDelete) open() *deleteFile {
	file := &deleteFile{
		deleteID: deleteID{d.Location, d.Blob, d.Sequence}, rows: d.Rows, size: d.Size, scope: string(d.Scope),
		isEquality: len(d.EqualityIDs) > 0, isVector: d.IsVector, referenced: d.Referenced,
	}
	for _, id := range d.EqualityIDs {
		file.keys = append(file.keys, keyRange{id: id})
	}
	return file
}

func (s *scan) Baseline() table.Baseline {
	writing := maps.Clone(s.metadata.Properties)
	maps.DeleteFunc(writing, func(key, _ string) bool { return !strings.HasPrefix(key, "write.") })
	fingerprint := fmt.Sprintf("%s, version %d, schema %d, spec %d, properties %x",
		s.snapshot.ManifestList, s.metadata.FormatVersion, s.layout.Schema.ID, s.layout.Spec.ID, sha256.Sum256(fmt.Append(nil, writing)))
	return table.Baseline{Branch: s.branch, SnapshotID: s.snapshot.ID, Fingerprint: fingerprint}
}

func (c *compaction) Task(part table.Group) (table.Task, error) {
	var details taskDetails
	for _, f := range part.Files {
		details.FirstRowIDs = append(details.FirstRowIDs, entryOf(f).firstRowID)
	}
	for _, d := range c.deletes.applyingTo(part.Files).list {
		details.Deletes = append(details.Deletes, taskDelete{
			Location: d.location, Blob: d.blob, Sequence: d.sequence, Rows: d.rows, Size: d.size, Scope: []byte(d.scope),
			IsVector: d.isVector, Referenced: d.referenced, EqualityIDs: d.keyIDs(),
		})
	}
	return table.NewTask(c.Baseline(), part, details)
}

func (h *handle) OpenTasks(ctx context.Context, branch string, snapshotID int64) (table.TaskOpener, error) {
	s, err := h.startScan(ctx, table.ScanOptions{Branch: branch, SnapshotID: &snapshotID})
	if err != nil {
		return nil, err
	}
	return s.openTask, nil
}

// openTask fills a copy of a scan that has read no manifest with one task's files.
func (s scan) openTask(_ context.Context, task table.Task) (table.Rewriter, table.Group, error) {
	specs := map[int]*table.Spec{}
	for id, spec := range s.layout.Specs {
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
		f.Entry = &fileEntry{firstRowID: details.FirstRowIDs[i]}
	}
	var deletes []*deleteFile
	for _, d := range details.Deletes {
		deletes = append(deletes, d.open())
	}
	s.deletes = newDeleteIndex(deletes)
	c, err := s.newCompaction()
	return c, part, err
}

// ExportResult gives each routed output's spec id and partition values.
func (*compaction) ExportResult(done table.Rewritten) []schema.Values {
	result := make([]schema.Values, len(done.Outputs))
	for i, output := range done.Outputs {
		if routed, ok := output.Tag.(*table.Partition); ok {
			result[i] = append(schema.Values{int64(routed.Spec.ID)}, routed.Values...)
		}
	}
	return result
}

func (c *compaction) ImportResult(done table.Rewritten, result []schema.Values) error {
	if len(result) != len(done.Outputs) {
		return fmt.Errorf("it describes %d of its %d outputs", len(result), len(done.Outputs))
	}
	for i, values := range result {
		if len(values) == 0 {
			continue
		}
		id, _ := values[0].(int64)
		spec := c.layout.Specs[int(id)]
		if spec == nil || len(spec.Fields) != len(values)-1 {
			return fmt.Errorf("%s: its partition fits no spec of the table", done.Outputs[i].Location)
		}
		done.Outputs[i].Tag = &table.Partition{Spec: &spec.Spec, Values: values[1:]}
	}
	return nil
}
