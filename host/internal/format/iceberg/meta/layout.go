package meta

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/table"
)

const firstPartitionFieldID = 1000

type layoutJSON struct {
	LastColumnID    int               `json:"last-column-id"`
	Schemas         []json.RawMessage `json:"schemas"`
	CurrentSchemaID int               `json:"current-schema-id"`
	Specs           []specJSON        `json:"partition-specs"`
	SortOrderID     int               `json:"default-sort-order-id"`
	SortOrders      []struct {
		ID     int             `json:"order-id"`
		Fields []transformJSON `json:"fields"`
	} `json:"sort-orders"`

	// Version 1 may have only these.
	Schema json.RawMessage `json:"schema"`
	Spec   json.RawMessage `json:"partition-spec"`
}

type specJSON struct {
	ID     int             `json:"spec-id"`
	Fields json.RawMessage `json:"fields"`
}

type transformJSON struct {
	Name      string `json:"name"`
	Transform string `json:"transform"`
	SourceID  int    `json:"source-id"`
	FieldID   *int   `json:"field-id"`
	Direction string `json:"direction"`
	NullOrder string `json:"null-order"`
}

// Layout is a table's columns, partitioning and order.
type Layout struct {
	Schema *Schema // the current one
	Spec   *Spec   // the current one
	Specs  map[int]*Spec
	// LastColumnID is the highest id that a field has had.
	LastColumnID int
	// SortedBy holds the fields that the sort order keeps in their own order.
	SortedBy []int
	// Orders holds the sort orders that have fields. Order is the current one, or nil.
	Orders []*table.SortOrder
	Order  *table.SortOrder

	schemas []lazySchema
}

// Spec is a partition spec.
type Spec struct {
	table.Spec
	FieldIDs []int
	// Schema is the newest one that has all the source columns.
	Schema *Schema
	// FieldsJSON is the fields as the metadata has them.
	FieldsJSON json.RawMessage
}

// IsUnpartitioned reports whether every file has the same partition.
func (s *Spec) IsUnpartitioned() bool {
	return !slices.ContainsFunc(s.Fields, func(f table.PartitionField) bool { return !IsVoid(f) })
}

// HasSchema reports whether the table still has a schema.
func (t *Table) HasSchema(id int) bool {
	return len(t.layout.Schemas) == 0 || slices.ContainsFunc(t.layout.Schemas, func(raw json.RawMessage) bool {
		var schema struct {
			ID int `json:"schema-id"`
		}
		return json.Unmarshal(raw, &schema) == nil && schema.ID == id
	})
}

// HasSpec reports whether the table still has a partition spec.
func (t *Table) HasSpec(id int) bool {
	return len(t.layout.Specs) == 0 || slices.ContainsFunc(t.layout.Specs, func(s specJSON) bool { return s.ID == id })
}

// Layout decodes the schemas, specs and sort order.
func (t *Table) Layout() (*Layout, error) {
	layout, err := t.layout.decode(t.DefaultSpecID)
	if err != nil {
		return nil, fmt.Errorf("table metadata %s: %w", t.File, err)
	}
	return layout, nil
}

func (j layoutJSON) decode(specID int) (*Layout, error) {
	if len(j.Specs) == 0 {
		j.Specs = []specJSON{{ID: specID, Fields: j.Spec}}
	}
	schemas, err := j.schemas()
	if err != nil {
		return nil, err
	}
	layout := &Layout{LastColumnID: j.LastColumnID, Specs: map[int]*Spec{}, schemas: schemas}
	if layout.Schema, err = schemas[0](); err != nil {
		return nil, err
	}
	for _, s := range j.Specs {
		if layout.Specs[s.ID], err = s.decode(schemas); err != nil {
			return nil, fmt.Errorf("partition spec %d: %w", s.ID, err)
		}
	}
	layout.Spec = layout.Specs[specID]
	if layout.Spec == nil {
		return nil, fmt.Errorf("its default partition spec, %d, is missing", specID)
	}
	for _, order := range j.SortOrders {
		layout.addOrder(order.ID, order.Fields, order.ID == j.SortOrderID)
	}
	return layout, nil
}

// lazySchema spares decoding the many old schemas that nothing needs.
type lazySchema func() (*Schema, error)

// schemas returns the current schema, then the others, newest first.
func (j layoutJSON) schemas() ([]lazySchema, error) {
	if len(j.Schemas) == 0 {
		return []lazySchema{parseLazily(j.Schema)}, nil
	}
	var current, others []lazySchema
	for _, raw := range slices.Backward(j.Schemas) {
		var header struct {
			ID int `json:"schema-id"`
		}
		if err := json.Unmarshal(raw, &header); err != nil {
			return nil, err
		}
		if header.ID == j.CurrentSchemaID {
			current = append(current, parseLazily(raw))
		} else {
			others = append(others, parseLazily(raw))
		}
	}
	if len(current) == 0 {
		return nil, errors.New("its current schema is missing")
	}
	return append(current, others...), nil
}

func (j specJSON) decode(schemas []lazySchema) (*Spec, error) {
	var fields []transformJSON
	if err := json.Unmarshal(j.Fields, &fields); err != nil {
		return nil, err
	}
	spec := &Spec{Spec: table.Spec{ID: j.ID}, FieldsJSON: j.Fields}
	sources := make([]int, len(fields))
	for i, f := range fields {
		sources[i] = f.SourceID
		// Once no schema has the column, its values are opaque.
		source := schema.Field{Type: schema.Type{Name: "unknown"}}
		if s, err := newestWith(schemas, f.SourceID); err != nil {
			return nil, err
		} else if s != nil {
			source, _ = s.Fields.Find(f.SourceID)
		}
		field, err := partitionField(f, source.Type)
		if err != nil {
			return nil, err
		}
		if f.FieldID == nil {
			f.FieldID = new(firstPartitionFieldID + i)
		}
		spec.Fields = append(spec.Fields, field)
		spec.FieldIDs = append(spec.FieldIDs, *f.FieldID)
	}
	var err error
	spec.Schema, err = newestWith(schemas, sources...)
	if spec.Schema == nil && err == nil {
		spec.Schema, err = schemas[0]()
	}
	return spec, err
}

func newestWith(schemas []lazySchema, ids ...int) (*Schema, error) {
	for _, lazy := range schemas {
		s, err := lazy()
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(ids, func(id int) bool { _, has := s.Names[id]; return !has }) {
			return s, nil
		}
	}
	return nil, nil
}

// CheckSupported refuses a spec whose partition values maintd cannot write.
func (s *Spec) CheckSupported() error {
	for _, f := range s.Fields {
		if HasUnknownTransform(f) {
			return fault.Unsupportedf("the partition transform %q of field %q is not supported", f.Transform, f.Name)
		}
		if !f.Type.Kind.IsPrimitive() && !IsVoid(f) {
			return fault.Unsupportedf("partition field %q of spec %d has type %s, which is not supported", f.Name, s.ID, f.Type)
		}
	}
	return nil
}
