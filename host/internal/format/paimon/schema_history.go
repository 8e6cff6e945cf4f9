package paimon

import (
	"context"
	"reflect"
	"sync"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

// schemaHistory relates the schemas that files were written under to the
// current one. It is safe for concurrent use.
type schemaHistory struct {
	branch  *branch
	current *tableschema.Schema

	mu   sync.Mutex
	byID map[int64]*fileSchema
}

// fileSchema is a schema that some data files were written under.
type fileSchema struct {
	*tableschema.Schema
	// names are how readers find a field in such a file: they ignore its own ids.
	names []rewrite.Name
	// columnNames are those of the top level, by field id.
	columnNames map[int]string
	// withheld is set if such a file cannot be copied into the current schema.
	withheld *table.Skip
}

func newFileSchema(written *tableschema.Schema) *fileSchema {
	s := &fileSchema{Schema: written, names: storedNames(written.Columns), columnNames: map[int]string{}}
	for _, column := range written.Columns {
		s.columnNames[column.ID] = column.Name
	}
	return s
}

func newSchemaHistory(b *branch, current *tableschema.Schema) *schemaHistory {
	return &schemaHistory{branch: b, current: current, byID: map[int64]*fileSchema{
		current.ID: newFileSchema(current),
	}}
}

func (h *schemaHistory) get(ctx context.Context, id int64) (*fileSchema, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if known, ok := h.byID[id]; ok {
		return known, nil
	}
	written, err := h.branch.schema(ctx, id)
	if err != nil {
		return nil, err
	}
	s := newFileSchema(written)
	err = written.CheckProjects(h.current)
	if err == nil {
		s.names, err = readNames(written.Columns, h.current.Columns)
	}
	if err != nil {
		s.withheld = &table.Skip{Code: "type_change", Reason: err.Error()}
	}
	h.byID[id] = s
	return s, nil
}

func storedNames(fields []schema.Field) []rewrite.Name {
	var names []rewrite.Name
	for _, field := range fields {
		names = append(names, rewrite.Name{ID: field.ID, Names: []string{field.Name}, Children: storedNames(field.Type.Fields)})
	}
	return names
}

// checkPartitioning refuses a snapshot from before the table was replaced by
// one with other partitions, whose entries would be misread.
func (h *schemaHistory) checkPartitioning(ctx context.Context, s *snapshot) error {
	if s == nil {
		return nil
	}
	written, err := h.get(ctx, s.SchemaID)
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(written.PartitionTypes(), h.current.PartitionTypes()) {
		return fault.Unsupportedf("snapshot %d is partitioned differently from the table as it is now", s.ID)
	}
	return nil
}
