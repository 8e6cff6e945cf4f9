package variant

import (
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// untyped is the shredding of a part that has no typed column.
var untyped = schema.Type{Kind: schema.Variant}

// Shred gives the variants among some columns the parts that store them, by field id.
// What would lie deeper than schema.MaxDepth is left untyped.
func Shred(columns schema.Schema, shreddings map[int]schema.Type, dialect Dialect) schema.Schema {
	return dialect.shredFields(columns, shreddings, schema.MaxDepth)
}

// shredFields takes fields below which there is room for so many levels.
func (d Dialect) shredFields(fields []schema.Field, shreddings map[int]schema.Type, room int) []schema.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		t := &fields[i].Type
		if t.Kind != schema.Variant {
			t.Fields = d.shredFields(t.Fields, shreddings, room-1)
		} else if shredding, ok := shreddings[fields[i].ID]; ok && isTyped(shredding, room) {
			metadata := schema.Field{Name: metadataName, Required: true, Type: schema.Type{Kind: schema.Binary}}
			t.Fields = d.numbered(append([]schema.Field{metadata}, d.pair(shredding, room)...))
		}
	}
	return fields
}

func isTyped(shredding schema.Type, room int) bool {
	return shredding.Kind.IsPrimitive() || len(shredding.Fields) > 0 && room >= 2
}

// pair returns value and typed_value as the dialect's Java writer lays them out, so that its
// pages can be copied.
func (d Dialect) pair(shredding schema.Type, room int) []schema.Field {
	value := schema.Field{Name: valueName, Type: schema.Type{Kind: schema.Binary}}
	if !isTyped(shredding, room) {
		return []schema.Field{value}
	}
	typed := schema.Field{Name: typedName, Type: shredding}
	if typed.Type.Kind == schema.TimestampTZ && typed.Type.Precision > 6 && d == Paimon {
		typed.Type.Kind = schema.Timestamp // as INT96 is read
	}
	var parts []schema.Field
	for _, f := range shredding.Fields {
		pair := d.numbered(d.pair(f.Type, room-2))
		part := schema.Field{Name: f.Name, Required: true, Type: schema.Type{Kind: schema.Struct, Fields: pair}}
		if shredding.Kind == schema.List && d == Paimon {
			part.Required = false
			pair[0].Required = len(pair) == 1
		}
		parts = append(parts, part)
	}
	typed.Type.Fields = d.numbered(parts)
	return []schema.Field{value, typed}
}

// numbered gives parts their ids. Paimon's reader fails on a part without one, and does not use it.
func (d Dialect) numbered(parts []schema.Field) []schema.Field {
	for i := range parts {
		parts[i].ID = column.NoID
		if d == Paimon {
			parts[i].ID = i
		}
	}
	return parts
}
