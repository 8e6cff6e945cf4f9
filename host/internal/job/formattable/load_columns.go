package formattable

import (
	"fmt"
	"slices"
	"strings"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// checkColumns refuses a Parquet file that was plainly not written for the table. Readers
// match columns by name, so they would show only nulls for it, or fail.
func (l *loader) checkColumns(stored []*column.Node) error {
	var wanted []string
	sharesAny := false
	for _, own := range l.Columns {
		if slices.Contains(l.Keys, own.Name) {
			continue
		}
		wanted = append(wanted, own.Name)
		at := slices.IndexFunc(stored, func(n *column.Node) bool { return strings.EqualFold(n.Name, own.Name) })
		if at < 0 {
			continue
		}
		sharesAny = true
		has, wants := familyOf(stored[at].Kind), familyOf(own.Type.Kind)
		if has != "" && wants != "" && has != wants {
			return fmt.Errorf("it stores the column %s as %s, and the table has it as %s", own.Name, stored[at].Kind, own.Type)
		}
	}
	if len(wanted) > 0 && !sharesAny {
		return fmt.Errorf("it has none of the table's columns, such as %s", wanted[0])
	}
	return nil
}

// familyOf is equal for the kinds that a reader may convert between, and empty if that is not known.
func familyOf(kind schema.Kind) string {
	switch kind {
	case schema.Opaque, schema.Variant:
		return ""
	case schema.String, schema.Binary, schema.Fixed, schema.UUID, schema.Geometry, schema.Geography:
		return "bytes"
	case schema.Boolean, schema.Struct, schema.List, schema.Map:
		return kind.String()
	default:
		return "number"
	}
}
