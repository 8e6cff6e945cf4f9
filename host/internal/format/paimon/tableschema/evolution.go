package tableschema

import (
	"fmt"
	"slices"
	"strconv"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/cast"
)

// Evolution is what Java's reader does to the values of a file that has an older schema. It goes
// straight to the current schema, whatever types a column had in between.
type Evolution struct {
	// Casts has, by field id, the fields at any depth whose values may change.
	Casts map[int]*cast.Cast
	// Refusals has, by the id of a top-level column, why its values cannot be cast.
	Refusals map[int]error
	// ForbidsNulls is set if some field has become NOT NULL.
	ForbidsNulls bool

	written, current *Schema
}

// EvolutionTo matches fields by id, at every depth.
func (s *Schema) EvolutionTo(current *Schema) *Evolution {
	e := &Evolution{Casts: map[int]*cast.Cast{}, Refusals: map[int]error{}, written: s, current: current}
	written := byID(s.Columns)
	for _, to := range current.Columns {
		if err := e.addField(written, to, to.Name); err != nil {
			e.Refusals[to.ID] = err
		}
	}
	return e
}

// CanFail reports whether some row may not fit the current schema.
func (e *Evolution) CanFail() bool {
	for _, c := range e.Casts {
		if c.CanFail() {
			return true
		}
	}
	return e.ForbidsNulls
}

func byID(fields []schema.Field) map[int]schema.Field {
	found := make(map[int]schema.Field, len(fields))
	for _, field := range fields {
		found[field.ID] = field
	}
	return found
}

func hasField(fields []schema.Field, id int) bool {
	return slices.ContainsFunc(fields, func(f schema.Field) bool { return f.ID == id })
}

func (e *Evolution) addField(written map[int]schema.Field, to schema.Field, name string) error {
	from, existed := written[to.ID]
	if to.Required && !from.Required {
		e.ForbidsNulls = true
	}
	if !existed {
		return nil
	}
	if !e.written.KeepsValues(from, e.current, to) {
		return e.addCast(from, to, name)
	}
	parts := byID(from.Type.Fields)
	for i, part := range to.Type.Fields {
		casts := len(e.Casts)
		if err := e.addField(parts, part, name+"."+part.Name); err != nil {
			return err
		}
		if isKey := to.Type.Kind == schema.Map && i == 0; isKey && len(e.Casts) > casts {
			return fmt.Errorf("the keys of column %q changed their type, %w", name, cast.ErrNoRule)
		}
	}
	return nil
}

// addCast also meets keys and partition columns. Today's Paimon does not let their types change,
// but older versions did.
func (e *Evolution) addCast(from, to schema.Field, name string) error {
	fromType, toType := e.written.castType(from), e.current.castType(to)
	if hasField(e.current.PartitionKeys, to.ID) {
		return fmt.Errorf("the partition column %q changed from %s to %s", name, fromType.Declared, toType.Declared)
	}
	c, err := cast.New(name, fromType, toType)
	if err != nil {
		return err
	}
	c.IsKey = hasField(e.current.PrimaryKeys, to.ID)
	e.Casts[to.ID] = c
	return nil
}

// castType describes a field's type to package cast.
func (s *Schema) castType(field schema.Field) cast.Type {
	t := cast.Type{Type: s.withOpaqueParts(field), Declared: s.declared[field.ID], MaxLength: cast.Unbounded}
	match := primitivePattern.FindStringSubmatch(t.Declared)
	if match == nil || !slices.Contains([]string{"CHAR", "VARCHAR", "BINARY", "VARBINARY"}, match[1]) {
		return t
	}
	t.MaxLength, t.Padded = 1, match[1] == "CHAR" || match[1] == "BINARY"
	if length, err := strconv.Atoi(match[2]); err == nil {
		t.MaxLength = length
	}
	return t
}

// withOpaqueParts hides, at any depth, the types that are stored as others are, but have no casts.
func (s *Schema) withOpaqueParts(field schema.Field) schema.Type {
	if declared := s.declared[field.ID]; declared == "MULTISET" || declared == vectorType || declared == blobType {
		return schema.Type{Kind: schema.Opaque, Name: declared}
	}
	t := field.Type
	t.Fields = slices.Clone(t.Fields)
	for i, part := range t.Fields {
		t.Fields[i].Type = s.withOpaqueParts(part)
	}
	return t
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

// HasSameType reports whether a field of s is declared alike, at every depth, in another schema.
// Names and NOT NULL do not count.
func (s *Schema) HasSameType(field schema.Field, other *Schema, otherField schema.Field) bool {
	isSame := func(a, b schema.Field) bool { return a.ID == b.ID && s.HasSameType(a, other, b) }
	return s.declared[field.ID] == other.declared[otherField.ID] &&
		slices.EqualFunc(field.Type.Fields, otherField.Type.Fields, isSame)
}

// CastsTwice returns the name of a column that may show other values if a file of s is first
// rewritten under an intermediate schema and then read under the latest, than if it is just read.
func (s *Schema) CastsTwice(intermediate, latest *Schema) (column string, mayDiffer bool) {
	var differ func(written, between, last []schema.Field) (string, bool)
	differ = func(written, between, last []schema.Field) (string, bool) {
		writtenByID, betweenByID := byID(written), byID(between)
		for _, to := range last {
			from, wasWritten := writtenByID[to.ID]
			via, isRewritten := betweenByID[to.ID]
			if !wasWritten || !isRewritten ||
				s.HasSameType(from, intermediate, via) || intermediate.HasSameType(via, latest, to) {
				continue
			}
			isLossless := s.KeepsValues(from, intermediate, via) && intermediate.KeepsValues(via, latest, to) &&
				s.KeepsValues(from, latest, to)
			// A row of which a file has no field left reads as null, unlike one whose fields are all null.
			isKept := func(part schema.Field) bool { return hasField(to.Type.Fields, part.ID) }
			isEmptied := to.Type.Kind == schema.Struct && !slices.ContainsFunc(from.Type.Fields, isKept)
			_, inParts := differ(from.Type.Fields, via.Type.Fields, to.Type.Fields)
			if inParts || isEmptied || !isLossless {
				return to.Name, true
			}
		}
		return "", false
	}
	return differ(s.Columns, intermediate.Columns, latest.Columns)
}
