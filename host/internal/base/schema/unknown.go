package schema

import "slices"

// IsUnknown reports whether t is Iceberg's type of a field that is always null.
func (t Type) IsUnknown() bool { return t.Kind == Opaque && t.Name == "unknown" }

// HasNoStoredForm reports whether Iceberg's files leave out a field of type t. That goes for unknown, for a
// struct of nothing else, and for a list or a map with such a part.
func (t Type) HasNoStoredForm() bool {
	isLeftOut := func(f Field) bool { return f.Type.HasNoStoredForm() }
	switch t.Kind {
	case Struct:
		return len(t.Fields) > 0 && !slices.ContainsFunc(t.Fields, func(f Field) bool { return !isLeftOut(f) })
	case List, Map:
		return slices.ContainsFunc(t.Fields, isLeftOut)
	default:
		return t.IsUnknown()
	}
}
