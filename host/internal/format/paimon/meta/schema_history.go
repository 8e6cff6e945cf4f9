package meta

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

// SchemaHistory relates the schemas that files were written under to the
// current one. It is safe for concurrent use.
type SchemaHistory struct {
	branch  *Branch
	Current *tableschema.Schema

	mu   sync.Mutex
	byID map[int64]*FileSchema
}

// FileSchema is a schema that some data files were written under.
type FileSchema struct {
	*tableschema.Schema
	// Names are how readers find a field in such a file: they ignore its own ids.
	Names []rewrite.Name
	// Rules are how readers take the values of such a file.
	Rules rewrite.Rules
	// ColumnNames are those of the top level, by field id.
	ColumnNames map[int]string
	// Evolution leads to the current schema, and Casts are its casts as the engine takes them.
	Evolution *tableschema.Evolution
	Casts     map[int]rewrite.Cast
	// SkipReason is set if readers show null for a NOT NULL column of such a file.
	SkipReason *table.Skip
}

func newFileSchema(written *tableschema.Schema) *FileSchema {
	s := &FileSchema{Schema: written, Names: StoredNames(written.Columns), ColumnNames: map[int]string{}}
	s.Evolution, s.Casts = &tableschema.Evolution{}, map[int]rewrite.Cast{}
	for _, column := range written.Columns {
		s.ColumnNames[column.ID] = column.Name
	}
	s.Rules = rewrite.Rules{Format: rewrite.Paimon, WrittenTypes: map[int]schema.Type{}}
	addPrimitiveTypes(s.Rules.WrittenTypes, written.Columns)
	return s
}

func addPrimitiveTypes(types map[int]schema.Type, fields []schema.Field) {
	for _, field := range fields {
		if field.Type.Kind.IsPrimitive() {
			types[field.ID] = field.Type
		}
		addPrimitiveTypes(types, field.Type.Fields)
	}
}

func NewSchemaHistory(b *Branch, current *tableschema.Schema) *SchemaHistory {
	return &SchemaHistory{branch: b, Current: current, byID: map[int64]*FileSchema{
		current.ID: newFileSchema(current),
	}}
}

func (h *SchemaHistory) Get(ctx context.Context, id int64) (*FileSchema, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if known, ok := h.byID[id]; ok {
		return known, nil
	}
	written, err := h.branch.ReadSchema(ctx, id)
	if err != nil {
		return nil, err
	}
	s := newFileSchema(written)
	s.Evolution = written.EvolutionTo(h.Current)
	for fieldID, cast := range s.Evolution.Casts {
		s.Casts[fieldID] = cast
	}
	if s.Names, err = readNames(written.Columns, h.Current.Columns); err != nil {
		s.SkipReason = &table.Skip{Code: "type_change", Reason: err.Error()}
	}
	h.byID[id] = s
	return s, nil
}

// StoredNames returns the names under which a data file stores some fields.
func StoredNames(fields []schema.Field) []rewrite.Name {
	var names []rewrite.Name
	for _, field := range fields {
		names = append(names, rewrite.Name{ID: field.ID, Names: []string{field.Name}, Children: StoredNames(field.Type.Fields)})
	}
	return names
}

// CheckPartitioning refuses a snapshot from before the table was replaced by
// one with other partitions, whose entries would be misread.
func (h *SchemaHistory) CheckPartitioning(ctx context.Context, s *Snapshot) error {
	if s == nil {
		return nil
	}
	written, err := h.Get(ctx, s.SchemaID)
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(written.PartitionTypes(), h.Current.PartitionTypes()) {
		return fault.Unsupportedf("snapshot %d is partitioned differently from the table as it is now", s.ID)
	}
	return nil
}
