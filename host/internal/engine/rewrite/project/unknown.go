package project

import (
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// refuseUnknownParts fails for a file that stores a struct, list or map which outputs leave out, as it holds
// the type unknown. Java writes no such column, but other writers do, and its nulls and keys are data.
func refuseUnknownParts(stored *column.Node, fields []schema.Field, names []Name) error {
	for _, field := range fields {
		if !hasUnknown(field) || field.Type.IsUnknown() {
			continue
		}
		var mapped Name
		if at := slices.IndexFunc(names, func(n Name) bool { return n.ID == field.ID }); at >= 0 {
			mapped = names[at]
		}
		for _, child := range stored.Children {
			// The parts of lists and maps go by position, so any of them may be the field.
			hasItsName := stored.Kind != schema.Struct ||
				child.Name == field.Name || slices.Contains(mapped.Names, child.Name)
			if child.ID != field.ID && (child.ID != column.NoID || !hasItsName) {
				continue
			}
			if field.Type.HasNoStoredForm() {
				return fault.Unsupportedf("it stores %s, a %s, which has no form in Parquet that Java writes; "+
					"give the part that is unknown a type", child.Name, field.Type)
			}
			if err := refuseUnknownParts(child, field.Type.Fields, mapped.Children); err != nil {
				return err
			}
		}
	}
	return nil
}

func hasUnknown(f schema.Field) bool {
	return f.Type.IsUnknown() || slices.ContainsFunc(f.Type.Fields, hasUnknown)
}
