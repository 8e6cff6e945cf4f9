package avro

import (
	"maps"
	"slices"
)

// FixedAsBytes returns the record type t with the type bytes for each fixed that has no logical type,
// in the record that a path of field ids leads to. It returns t itself if there is no such field.
func (t *Type) FixedAsBytes(path ...int) *Type {
	changed := &Type{kind: record}
	var fields []any
	for _, f := range t.fields {
		typ := f.typ
		if len(path) == 0 {
			typ = f.typ.plainFixedAsBytes()
		} else if f.id == path[0] && f.typ.kind == record {
			typ = f.typ.FixedAsBytes(path[1:]...)
		}
		if typ != f.typ {
			f = f.withType(typ)
		}
		changed.add(f)
		fields = append(fields, f.json)
	}
	if slices.Equal(changed.fields, t.fields) {
		return t
	}
	attributes := maps.Clone(t.json.(map[string]any))
	attributes["fields"], changed.json = fields, attributes
	return changed
}

func (t *Type) plainFixedAsBytes() *Type {
	if attributes, _ := t.json.(map[string]any); t.kind == fixed && attributes["logicalType"] == nil {
		return &Type{kind: blob, nodes: 1, json: "bytes"}
	}
	if t.kind != union {
		return t
	}
	changed := &Type{kind: union, nodes: t.nodes}
	var names []any
	for _, branch := range t.branches {
		branch = branch.plainFixedAsBytes()
		changed.branches, names = append(changed.branches, branch), append(names, branch.json)
	}
	if slices.Equal(changed.branches, t.branches) {
		return t
	}
	changed.json = names
	return changed
}

// Fits reports whether a record of a type from t.FixedAsBytes(path...) has values of the sizes that t fixes.
func (t *Type) Fits(r *Record, path ...int) bool {
	if len(path) > 0 {
		nested, _ := r.Get(path[0]).(*Record)
		return nested != nil && t.fields[t.index[path[0]]].typ.Fits(nested, path[1:]...)
	}
	for _, f := range t.fields {
		value, isBytes := r.Get(f.id).([]byte)
		hasOtherSize := func(t *Type) bool { return t.kind == fixed && t.size != len(value) }
		if isBytes && (hasOtherSize(f.typ) || slices.ContainsFunc(f.typ.branches, hasOtherSize)) {
			return false
		}
	}
	return true
}
