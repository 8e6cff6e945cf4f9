package meta

import (
	"fmt"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
)

// readNames is StoredNames for a file of an older schema. Java reads only the leaves that
// both schemas have. A field with none left is not read at all and shows as null, even a
// row that had a value, and with it any array or map of such rows. So it gets no name.
func readNames(written, current []schema.Field) ([]rewrite.Name, error) {
	names := StoredNames(written)
	for i, from := range written {
		to, isKept := fieldByID(current, from.ID)
		switch {
		case !isKept:
		case hasCommonLeaf(from, to):
			children, err := readNames(from.Type.Fields, to.Type.Fields)
			if err != nil {
				return nil, err
			}
			names[i].Children = children
		case to.Required:
			return nil, fmt.Errorf("column %q is NOT NULL, but readers show null for it, as all that the file has in it was dropped", to.Name)
		default:
			names[i].Names = nil
		}
	}
	return names, nil
}

func hasCommonLeaf(from, to schema.Field) bool {
	isRead := func(part schema.Field) bool {
		counterpart, isKept := fieldByID(to.Type.Fields, part.ID)
		return isKept && hasCommonLeaf(part, counterpart)
	}
	switch to.Type.Kind { // a field that has become text is read whole
	case schema.Struct:
		return slices.ContainsFunc(from.Type.Fields, isRead)
	case schema.List, schema.Map:
		return !slices.ContainsFunc(from.Type.Fields, func(part schema.Field) bool { return !isRead(part) })
	default:
		return true
	}
}

func fieldByID(fields []schema.Field, id int) (schema.Field, bool) {
	for _, field := range fields {
		if field.ID == id {
			return field, true
		}
	}
	return schema.Field{}, false
}
