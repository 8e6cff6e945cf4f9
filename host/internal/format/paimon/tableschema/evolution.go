package tableschema

import (
	"fmt"
	"slices"

	"maintd/host/internal/base/schema"
)

// CheckProjects says why rows that were written under s cannot be copied into
// the current schema with exactly the values that Java reads from them. Fields
// match by id, at every depth.
func (s *Schema) CheckProjects(current *Schema) error {
	return s.checkFields(s.Columns, current.Columns, current, "")
}

func (s *Schema) checkFields(written, wanted []schema.Field, current *Schema, prefix string) error {
	for _, to := range wanted {
		name := prefix + to.Name
		i := slices.IndexFunc(written, func(f schema.Field) bool { return f.ID == to.ID })
		switch {
		case to.Required && (i < 0 || !written[i].Required):
			return fmt.Errorf("column %q became NOT NULL, and the file may hold nulls", name)
		case i < 0:
		case !s.KeepsValues(written[i], current, to):
			return fmt.Errorf("column %q changed from %s to %s, which readers cast", name, s.declared[to.ID], current.declared[to.ID])
		default:
			if err := s.checkFields(written[i].Type.Fields, to.Type.Fields, current, name+"."); err != nil {
				return err
			}
		}
	}
	return nil
}

// KeepsValues reports whether Java's cast from a field of s to the same field
// of the current schema leaves every value as it is. It does not look at the
// parts of a nested field.
func (s *Schema) KeepsValues(from schema.Field, current *Schema, to schema.Field) bool {
	declared := current.declared[to.ID]
	switch {
	case s.declared[from.ID] == declared:
		return true
	case to.Type.Kind == schema.String || to.Type.Kind == schema.Binary:
		// Writers do not enforce a length, but a cast cuts or pads to it.
		unbounded := []string{"STRING", "BYTES", "VARCHAR(2147483647)", "VARBINARY(2147483647)"}
		return from.Type.Kind == to.Type.Kind && slices.Contains(unbounded, declared)
	default:
		return schema.Widens(from.Type, to.Type)
	}
}
