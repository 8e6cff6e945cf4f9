package project

import (
	"fmt"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// AmbiguousError says why readers disagree about what a file holds. A rewrite would
// settle that for good, so the file is left alone.
type AmbiguousError struct{ Reason string }

func (e *AmbiguousError) Error() string { return e.Reason }

func ambiguousf(format string, args ...any) error {
	return ambiguous(fmt.Sprintf(format, args...) + ", on which readers disagree; rewrite it with the engine that reads it right")
}

func ambiguous(reason string) error {
	return fault.Errorf(fault.Unsupported, "%w", &AmbiguousError{reason})
}

// TableIDs tells the field ids of a table from those that a file's writer made up.
type TableIDs struct {
	columns schema.Schema
	// current has the fields of the schema, at any depth.
	current map[int]placedField
	// lastAssigned is the highest id that a field has had. From firstReserved on, ids
	// belong to the format's own columns.
	lastAssigned, firstReserved int
}

type placedField struct {
	schema.Field
	parent int // column.NoID at the top level
}

// NewTableIDs takes all the columns of the current schema, whichever of them are read.
func NewTableIDs(columns schema.Schema, lastAssigned, firstReserved int) *TableIDs {
	t := &TableIDs{columns, map[int]placedField{}, lastAssigned, firstReserved}
	t.index(columns, column.NoID)
	return t
}

func (t *TableIDs) index(fields []schema.Field, parent int) {
	for _, field := range fields {
		t.current[field.ID] = placedField{field, parent}
		t.lastAssigned = max(t.lastAssigned, field.ID)
		t.index(field.Type.Fields, field.ID)
	}
}

// check fails if a reader that goes by field ids passes over a column of the file that a
// reader who goes by names shows.
func (t *TableIDs) check(root *column.Node, hints Hints) error {
	whole := schema.Field{ID: column.NoID, Type: schema.Type{Kind: schema.Struct, Fields: t.columns}}
	return t.checkField(root, whole, hints.Names, hints.Constants, "")
}

func (t *TableIDs) checkField(stored *column.Node, field schema.Field, names []Name, constants map[int]schema.Value, prefix string) error {
	if stored.Kind != field.Type.Kind {
		return nil // a variant, or a mismatch that the projection reports
	}
	for i, child := range stored.Children {
		var own schema.Field
		switch placed, isCurrent := t.current[child.ID]; {
		case stored.Kind != schema.Struct && i < len(field.Type.Fields):
			own = field.Type.Fields[i]
		case isCurrent && placed.parent == field.ID:
			own = placed.Field
		case !isCurrent && t.wasDroppedOrIsReserved(child.ID):
			continue
		default:
			if err := t.checkStranger(stored, child, field, names, constants, prefix); err != nil {
				return err
			}
			continue
		}
		if len(child.Children) == 0 {
			continue
		}
		if err := t.checkField(child, own, namesBelow(names, own), constants, prefix+child.Name+"."); err != nil {
			return err
		}
	}
	return nil
}

// wasDroppedOrIsReserved cannot ask older schemas, as an expiry may have removed them.
func (t *TableIDs) wasDroppedOrIsReserved(id int) bool {
	return id >= 1 && id <= t.lastAssigned || id >= t.firstReserved
}

// checkStranger looks at a column that has no id, or one that no field in its place has had.
func (t *TableIDs) checkStranger(parent, child *column.Node, field schema.Field, names []Name, constants map[int]schema.Value, prefix string) error {
	meant, isMeant := fieldCalled(child.Name, field.Type.Fields, names)
	if _, isConstant := constants[meant.ID]; isMeant && isConstant {
		return nil
	}
	isOurs := func(sibling *column.Node) bool {
		_, isCurrent := t.current[sibling.ID]
		return isCurrent || t.wasDroppedOrIsReserved(sibling.ID)
	}
	switch {
	case !isMeant && slices.ContainsFunc(parent.Children, isOurs):
		return nil // an extra column, which no reader shows
	case child.ID == column.NoID:
		return ambiguousf("it has field ids on some columns and none on %s", prefix+child.Name)
	default:
		return ambiguousf("it gives %s the field id %d, which no column in that place has", prefix+child.Name, child.ID)
	}
}

// fieldCalled finds a field by its present name, or by one that the name mapping gives it.
func fieldCalled(name string, fields []schema.Field, names []Name) (schema.Field, bool) {
	isMapped := map[int]bool{}
	for _, n := range names {
		if slices.Contains(n.Names, name) {
			isMapped[n.ID] = true
		}
	}
	for _, field := range fields {
		if isMapped[field.ID] || strings.EqualFold(field.Name, name) {
			return field, true
		}
	}
	return schema.Field{}, false
}

func namesBelow(names []Name, field schema.Field) []Name {
	for _, name := range names {
		if name.ID == field.ID {
			return name.Children
		}
	}
	return nil
}
