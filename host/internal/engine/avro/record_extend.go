package avro

import (
	"maps"
	"slices"
)

// Extend returns the record type t with all that records of type source hold beyond it. Whatever
// can be written as t can still be written, so the added fields are optional. Fields that have no
// id are left out, since no reader would find them.
func (t *Type) Extend(source *Type) *Type {
	extended := &Type{kind: record}
	for _, own := range t.fields {
		if i, shared := source.index[own.id]; shared {
			own = own.extend(source.fields[i])
		}
		extended.add(own)
	}
	for _, f := range source.fields {
		if _, shared := t.index[f.id]; !shared && f.id != noID && t.fieldNamed(f.name) == nil {
			extended.add(f.optional())
		}
	}
	return extended.namedAs(t)
}

// WithField returns the record type t, in which a field has another type.
func (t *Type) WithField(id int, typ *Type) *Type {
	changed := &Type{kind: record}
	for _, f := range t.fields {
		if f.id == id {
			f = f.withType(typ)
		}
		changed.add(f)
	}
	return changed.namedAs(t)
}

// namedAs finishes a record type that was put together from fields.
func (t *Type) namedAs(original *Type) *Type {
	fields := make([]any, len(t.fields))
	for i, f := range t.fields {
		fields[i] = f.json
	}
	attributes := maps.Clone(original.json.(map[string]any))
	attributes["fields"], t.json = fields, attributes
	return t
}

// extend prefers the source's field where values are large, since its bytes can then be copied.
// A record without fields stands for whatever record the source has.
func (f *field) extend(source *field) *field {
	areRecords := f.typ.kind == record && source.typ.kind == record
	switch {
	case areRecords && len(f.typ.fields) == 0:
		return f.withType(source.typ)
	case areRecords:
		return f.withType(f.typ.Extend(source.typ))
	case !f.typ.isScalar() && source.typ.canHold(f.typ):
		return source
	default:
		return f
	}
}

func (f *field) withType(t *Type) *field {
	changed := *f
	changed.typ, changed.json = t, maps.Clone(f.json)
	changed.json["type"] = t.json
	return &changed
}

func (f *field) optional() *field {
	branches := []*Type{f.typ}
	if f.typ.kind == union {
		branches = f.typ.branches
	}
	if slices.ContainsFunc(branches, func(b *Type) bool { return b.kind == null }) {
		return f
	}
	names := []any{"null"}
	for _, b := range branches {
		names = append(names, b.json)
	}
	changed := f.withType(&Type{kind: union, branches: append([]*Type{nullType}, branches...), json: names})
	changed.json["default"] = nil
	return changed
}

// canHold reports whether every value of type other can be written as t, with the same field ids.
func (t *Type) canHold(other *Type) bool {
	if t.kind != other.kind {
		return false
	}
	for _, f := range other.fields {
		if i, has := t.index[f.id]; !has || !t.fields[i].typ.canHold(f.typ) {
			return false
		}
	}
	for _, f := range t.fields {
		if _, isKnown := other.index[f.id]; !isKnown && f.optional() != f {
			return false
		}
	}
	return slices.EqualFunc(t.branches, other.branches, (*Type).canHold)
}

func (t *Type) isScalar() bool {
	if t.kind != union {
		return t.kind < record
	}
	for _, branch := range t.branches {
		if !branch.isScalar() {
			return false
		}
	}
	return true
}
