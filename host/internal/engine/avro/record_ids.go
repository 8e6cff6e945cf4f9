package avro

import "slices"

// takeIDs gives a type that was just parsed the field ids that Iceberg's Java reader would give it.
// That reader goes by names if a schema has no ids at all. It always takes the two fields of a map's
// entries by their position.
func (t *Type) takeIDs(model *Type, byName bool) {
	t, model = t.withoutNull(), model.withoutNull()
	switch {
	case t.kind != model.kind:
	case t.kind == array:
		t.takeItemIDs(model, byName)
	case t.kind == record:
		for i, f := range t.fields {
			known := model.fieldNamed(f.name)
			if at, has := model.index[f.id]; has {
				known = model.fields[at]
			} else if known == nil || !byName {
				continue
			}
			f.id, f.json["field-id"], t.index[known.id] = known.id, known.id, i
			f.typ.takeIDs(known.typ, byName)
		}
	}
}

func (t *Type) takeItemIDs(model *Type, byName bool) {
	attributes, items, modelItems := t.json.(map[string]any), t.branches[0], model.branches[0]
	if model.attribute("logicalType") == "map" {
		sameKind := func(a, b *field) bool { return a.typ.kind == b.typ.kind }
		if !items.canHold(modelItems) && slices.EqualFunc(items.fields, modelItems.fields, sameKind) {
			t.branches[0], attributes["items"] = modelItems, modelItems.json
		}
		return
	}
	if id := model.attribute("element-id"); id != nil && attributes["element-id"] == nil {
		attributes["element-id"] = id
	}
	items.takeIDs(modelItems, byName)
}

func (t *Type) hasIDs() bool {
	return slices.ContainsFunc(t.branches, (*Type).hasIDs) ||
		slices.ContainsFunc(t.fields, func(f *field) bool { return f.id != noID || f.typ.hasIDs() })
}

// withoutNull returns the type of an optional value.
func (t *Type) withoutNull() *Type {
	if i := slices.IndexFunc(t.branches, func(b *Type) bool { return b.kind != null }); t.kind == union && i >= 0 {
		return t.branches[i]
	}
	return t
}

func (t *Type) fieldNamed(name string) *field {
	if i := slices.IndexFunc(t.fields, func(f *field) bool { return f.name == name }); i >= 0 {
		return t.fields[i]
	}
	return nil
}

func (t *Type) attribute(key string) any {
	attributes, _ := t.json.(map[string]any)
	return attributes[key]
}

// Field returns the type of a record's field, less its null, or nil if there is no such field.
func (t *Type) Field(id int) *Type {
	if t != nil {
		if i, has := t.index[id]; has {
			return t.fields[i].typ.withoutNull()
		}
	}
	return nil
}

// LogicalType returns the name of the type's logical type, or "".
func (t *Type) LogicalType() string {
	name, _ := t.attribute("logicalType").(string)
	return name
}
