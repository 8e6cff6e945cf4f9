package icebergexport

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/store"
)

// icebergSchema has the id and the field ids of its Paimon schema. Java derives every schema again at
// each commit, and drops the history if one differs in any detail.
type icebergSchema struct {
	Type   string          `json:"type"`
	ID     int64           `json:"schema-id"`
	Fields json.RawMessage `json:"fields"`
}

type object = map[string]any

// updateSchemas adds the schemas that h lacks. A rollback can give a schema's id to another, so the
// current one is derived again, and all of them after a rollback of snapshots.
func (e *Export) updateSchemas(ctx context.Context, h *history, wasRolledBack bool) error {
	first := min(h.CurrentSchemaID, e.schema.ID)
	if wasRolledBack {
		first = 0
	}
	h.Schemas = slices.Clone(h.Schemas)
	for id := first; id <= e.schema.ID; id++ {
		known := slices.IndexFunc(h.Schemas, func(s icebergSchema) bool { return s.ID == id })
		derived, highestColumn, err := e.deriveSchema(ctx, id)
		switch {
		case err == nil && known >= 0:
			h.Schemas[known] = derived
		case err == nil:
			h.Schemas = append(h.Schemas, derived)
		case known >= 0 && fault.ClassOf(err) == fault.Unsupported: // A writer knew the type.
		case id < e.schema.ID && errors.Is(err, store.ErrNotFound): // A fast-forward removed it.
		default:
			return err
		}
		h.LastColumnID = max(h.LastColumnID, highestColumn)
	}
	h.CurrentSchemaID = e.schema.ID
	return nil
}

func (e *Export) deriveSchema(ctx context.Context, id int64) (_ icebergSchema, highestColumn int, _ error) {
	data, err := e.store().Read(ctx, e.branch.SchemaLocation(id), tableschema.MaxFileBytes)
	if err != nil {
		return icebergSchema{}, 0, err
	}
	parsed, parseErr := tableschema.Parse(data)
	comments, commentErr := tableschema.ParseComments(data)
	if err := cmp.Or(parseErr, commentErr); err != nil {
		return icebergSchema{}, 0, &meta.DamagedError{Location: e.branch.SchemaLocation(id), Cause: err}
	}
	fields, err := typeWriter{comments, e.formatVersion}.fields(parsed.Columns)
	if err != nil {
		return icebergSchema{}, 0, err
	}
	for _, column := range parsed.Columns {
		highestColumn = max(highestColumn, column.ID)
	}
	encoded, err := json.Marshal(fields)
	return icebergSchema{Type: "struct", ID: id, Fields: encoded}, highestColumn, err
}

// typeWriter spells Paimon's types as Iceberg's.
type typeWriter struct {
	comments      map[int]string
	formatVersion int
}

func (w typeWriter) fields(fields []schema.Field) ([]object, error) {
	written := make([]object, len(fields))
	for i, field := range fields {
		fieldType, err := w.typeOf(field.Type)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", field.Name, err)
		}
		written[i] = object{"id": field.ID, "name": field.Name, "required": field.Required, "type": fieldType}
		if comment, ok := w.comments[field.ID]; ok {
			written[i]["doc"] = comment
		}
	}
	return written, nil
}

var simpleTypes = map[schema.Kind]string{
	schema.Boolean: "boolean", schema.Int8: "int", schema.Int16: "int", schema.Int32: "int", schema.Int64: "long",
	schema.Float: "float", schema.Double: "double", schema.Date: "date", schema.Time: "time",
	schema.String: "string", schema.Binary: "binary", schema.Timestamp: "timestamp", schema.TimestampTZ: "timestamptz",
}

func (w typeWriter) typeOf(t schema.Type) (any, error) {
	switch name := simpleTypes[t.Kind]; {
	case isTimestamp(t) && (t.Precision < 3 || t.Precision > 6): // Paimon stores these as Iceberg cannot read them.
	case name != "":
		return name, nil
	case t.Kind == schema.Variant && w.formatVersion >= 3:
		return "variant", nil
	case t.Kind.IsGeospatial() && w.formatVersion >= 3 && !strings.ContainsAny(t.CRS, ",)"): // which would end the name
		return t.String(), nil
	case t.Kind == schema.Decimal:
		return fmt.Sprintf("decimal(%d, %d)", t.Precision, t.Scale), nil
	case t.Kind == schema.Struct:
		fields, err := w.fields(t.Fields)
		return object{"type": "struct", "fields": fields}, err
	case t.Kind == schema.List:
		element := t.Fields[0]
		elementType, err := w.typeOf(element.Type)
		return object{
			"type": "list", "element-id": element.ID, "element-required": element.Required, "element": elementType,
		}, err
	case t.Kind == schema.Map:
		key, value := t.Fields[0], t.Fields[1]
		keyType, keyErr := w.typeOf(key.Type)
		valueType, valueErr := w.typeOf(value.Type)
		return object{
			"type": "map", "key-id": key.ID, "key": keyType,
			"value-id": value.ID, "value-required": value.Required, "value": valueType,
		}, cmp.Or(keyErr, valueErr)
	}
	return nil, fault.Unsupportedf("maintd cannot describe the type %s in Iceberg metadata of format version %d; "+
		"commit once with a Paimon writer, which adds the schema", t, w.formatVersion)
}

func isTimestamp(t schema.Type) bool {
	return t.Kind == schema.Timestamp || t.Kind == schema.TimestampTZ
}
