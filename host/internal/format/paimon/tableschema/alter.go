package tableschema

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const maxChanges = 10_000

// Change is any of the protocol's schema changes; Action says which.
type Change struct {
	Action, Key, Value, NewName          string
	FieldNames                           []string
	DataType, NewDataType                Type
	Comment, NewComment, NewDefaultValue *string
	KeepNullability, NewNullability      bool
	Move                                 *Move
}

// Move places a field FIRST, LAST, or BEFORE or AFTER another.
type Move struct{ FieldName, ReferenceFieldName, Type string }

// ColumnError is about a column that is missing, or that exists and should not.
type ColumnError struct {
	Name   string
	Exists bool
}

func (e ColumnError) Error() string {
	if e.Exists {
		return fmt.Sprintf("column %q already exists", e.Name)
	}
	return fmt.Sprintf("column %q does not exist", e.Name)
}

// alteration is a table that is being changed. The rules come from the options that it had before.
type alteration struct {
	*File
	before  Options
	hasData bool
}

// Alter makes t its own next version. After an error, t is of no use.
func (t *File) Alter(changes []Change, hasData bool) error {
	if len(changes) > maxChanges {
		return fmt.Errorf("%d changes are more than the limit of %d at once", len(changes), maxChanges)
	}
	a := alteration{t, maps.Clone(t.Options), hasData}
	for _, change := range changes {
		if err := a.apply(change); err != nil {
			return err
		}
	}
	t.ID++
	return nil
}

func (a alteration) apply(c Change) error {
	switch c.Action {
	case "setOption":
		return a.setOption(c.Key, c.Value)
	case "removeOption":
		return a.removeOption(c.Key)
	case "updateComment":
		a.Comment = c.Comment
		return nil
	case "dropPrimaryKey":
		a.PrimaryKeys = nil
		if a.hasData {
			return errors.New("the primary key of a table with snapshots cannot be dropped")
		}
		return nil
	case "updateColumnPosition":
		return a.moveColumn(c.Move)
	}
	change, ok := map[string]func(Change, place) error{
		"addColumn": a.addColumn, "renameColumn": a.renameColumn, "dropColumn": a.dropColumn,
		"updateColumnType": a.updateType, "updateColumnNullability": a.updateNullability,
		"updateColumnComment": updateComment, "updateColumnDefaultValue": updateDefault,
	}[c.Action]
	if !ok {
		return fmt.Errorf("the change %q is not supported", c.Action)
	}
	at, err := find(&a.Fields, c.FieldNames)
	if err != nil {
		return err
	}
	at.name = strings.Join(c.FieldNames, ".")
	if adding := c.Action == "addColumn"; adding != (at.index < 0) {
		return ColumnError{at.name, adding}
	}
	return change(c, at)
}

// place is where a path of names leads.
type place struct {
	name     string
	siblings *[]Field
	index    int   // negative if there is no such field
	part     *Type // the field's type, or the element or value within it that the path goes on to
}

func (p place) field() *Field { return &(*p.siblings)[p.index] }

func indexOf(fields []Field, name string) int {
	return slices.IndexFunc(fields, func(f Field) bool { return f.Name == name })
}

// find follows a path, in which an array or a map takes up one name: element, or value.
func find(fields *[]Field, names []string) (place, error) {
	if len(names) == 0 {
		return place{}, errors.New("a change to a column needs its fieldNames")
	}
	at, rest := place{siblings: fields, index: indexOf(*fields, names[0])}, names[1:]
	if at.index >= 0 {
		at.part = &at.field().Type
	}
	for ; len(rest) > 0; rest = rest[1:] {
		switch {
		case at.part == nil || at.part.parts == nil:
			return at, ColumnError{Name: strings.Join(names, ".")}
		case at.part.declared == "ROW":
			return find(at.part.parts.Fields, rest)
		case at.part.declared == "ARRAY" && rest[0] == "element":
			at.part = at.part.parts.Element
		case at.part.declared == "MAP" && rest[0] == "value":
			at.part = at.part.parts.Value
		default:
			return at, ColumnError{Name: strings.Join(names, ".")}
		}
	}
	return at, nil
}

func (a alteration) addColumn(c Change, at place) error {
	if c.DataType.notNull {
		return fmt.Errorf("the new column %q cannot be NOT NULL", at.name)
	}
	a.HighestFieldID++
	field := Field{ID: a.HighestFieldID, Name: c.FieldNames[len(c.FieldNames)-1], Type: c.DataType, Description: c.Comment}
	_ = field.Type.walk(func(f *Field) error { a.HighestFieldID++; f.ID = a.HighestFieldID; return nil })
	index, err := len(*at.siblings), checkNoDirective(c.Comment)
	if c.Move != nil && err == nil {
		index, err = c.Move.target(*at.siblings)
	} else if len(c.FieldNames) == 1 && len(a.PartitionKeys) > 0 && a.before.Bool("add-column-before-partition", false) {
		index = max(0, slices.IndexFunc(a.Fields, func(f Field) bool { return slices.Contains(a.PartitionKeys, f.Name) }))
	}
	if err == nil {
		*at.siblings = slices.Insert(*at.siblings, index, field)
	}
	return err
}

// target is the index at which to insert a field among the others.
func (m *Move) target(others []Field) (int, error) {
	reference := indexOf(others, m.ReferenceFieldName)
	switch {
	case m.Type == "FIRST":
		return 0, nil
	case m.Type == "LAST":
		return len(others), nil
	case m.Type != "BEFORE" && m.Type != "AFTER":
		return 0, fmt.Errorf("the move %q is not one of FIRST, LAST, BEFORE and AFTER", m.Type)
	case reference < 0:
		return 0, ColumnError{Name: m.ReferenceFieldName}
	case m.Type == "AFTER":
		return reference + 1, nil
	default:
		return reference, nil
	}
}

func (a alteration) moveColumn(m *Move) error {
	if m == nil {
		return errors.New("updateColumnPosition needs a move")
	}
	from := indexOf(a.Fields, m.FieldName)
	if from < 0 {
		return ColumnError{Name: m.FieldName}
	}
	if m.FieldName == m.ReferenceFieldName || m.Type == "FIRST" && from == 0 || m.Type == "LAST" && from == len(a.Fields)-1 {
		return fmt.Errorf("column %q cannot be moved to its own place", m.FieldName)
	}
	field := a.Fields[from]
	a.Fields = slices.Delete(a.Fields, from, from+1)
	to, err := m.target(a.Fields)
	a.Fields = slices.Insert(a.Fields, to, field)
	return err
}

// checkFree refuses to touch a column that the table's layout depends on.
func (a alteration) checkFree(c Change, verb string, primaryToo bool) error {
	if len(c.FieldNames) > 1 {
		return nil
	}
	name := c.FieldNames[0]
	if slices.Contains(a.PartitionKeys, name) {
		return fmt.Errorf("cannot %s partition column %q", verb, name)
	}
	if primaryToo && slices.Contains(a.PrimaryKeys, name) {
		return fmt.Errorf("cannot %s primary key column %q", verb, name)
	}
	for key, value := range a.before {
		if strings.HasPrefix(key, "pk-") && strings.HasSuffix(key, ".index.columns") && slices.Contains(splitList(value), name) {
			return fmt.Errorf("cannot %s column %q, which %s names", verb, name, key)
		}
	}
	return nil
}

func (a alteration) renameColumn(c Change, at place) error {
	if indexOf(*at.siblings, c.NewName) >= 0 {
		return ColumnError{c.NewName, true}
	}
	if at.field().Type.root() == "BLOB" {
		return fmt.Errorf("cannot rename BLOB column %q", at.name)
	}
	at.field().Name = c.NewName
	if len(c.FieldNames) == 1 {
		a.renameInKeysAndOptions(c.FieldNames[0], c.NewName)
	}
	return a.checkFree(c, "rename", false)
}

func (a alteration) dropColumn(c Change, at place) error {
	*at.siblings = slices.Delete(*at.siblings, at.index, at.index+1)
	if len(*at.siblings) == 0 {
		return fmt.Errorf("cannot drop %q, as no field would be left", at.name)
	}
	return a.checkFree(c, "drop", true)
}

func (a alteration) updateType(c Change, at place) error {
	target := c.NewDataType
	if c.KeepNullability {
		target.notNull = at.part.notNull
	}
	if !canCast(*at.part, target, !a.before.Bool("disable-explicit-type-casting", false)) {
		return fmt.Errorf("column %q cannot be converted from %s to %s", at.name, at.part.declared, target.declared)
	}
	if err := errors.Join(a.checkFree(c, "change the type of", true), a.setNotNull(at, target.notNull)); err != nil {
		return err
	}
	if target.parts == nil { // a nested one is the same as before, and must keep its fields' ids
		*at.part = target
	}
	return nil
}

func (a alteration) updateNullability(c Change, at place) error {
	if c.NewNullability && len(c.FieldNames) == 1 && slices.Contains(a.PrimaryKeys, at.name) {
		return fmt.Errorf("primary key column %q cannot be made nullable", at.name)
	}
	return a.setNotNull(at, !c.NewNullability)
}

func (a alteration) setNotNull(at place, notNull bool) error {
	const guard = "alter-column-null-to-not-null.disabled"
	if notNull && !at.part.notNull && a.before.Bool(guard, true) {
		return fmt.Errorf("column %q may hold nulls; to make it NOT NULL all the same, set %s to false", at.name, guard)
	}
	at.part.notNull = notNull
	return nil
}

func updateComment(c Change, at place) error {
	at.field().Description = c.NewComment
	return checkNoDirective(c.NewComment)
}

func updateDefault(c Change, at place) error {
	at.field().DefaultValue = c.NewDefaultValue
	return nil
}
