package tableschema

import (
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
)

// Field is a column, or a member of a ROW.
type Field struct {
	ID           int     `json:"id"`
	Name         string  `json:"name"`
	Type         Type    `json:"type"`
	Description  *string `json:"description,omitempty"`
	DefaultValue *string `json:"defaultValue,omitempty"`

	lacksIDOrName bool
	// notText is set if the description or the default is not a string, which Java reads all the same.
	notText error
}

// UnmarshalJSON implements json.Unmarshaler.
func (f *Field) UnmarshalJSON(data []byte) error {
	type plain Field
	var given struct{ ID, Name any }
	err := cmp.Or(json.Unmarshal(data, (*plain)(f)), json.Unmarshal(data, &given))
	f.lacksIDOrName = given.ID == nil || given.Name == nil
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && (wrong.Field == "description" || wrong.Field == "defaultValue") {
		f.notText = err
		return nil
	}
	return err
}

// Type is a string in JSON if it is simple, and an object if it has parts.
type Type struct {
	declared string // without NOT NULL
	notNull  bool
	parts    *parts
}

type parts struct {
	Type    string   `json:"type"`
	Element *Type    `json:"element,omitempty"`
	Length  *int     `json:"length,omitempty"`
	Key     *Type    `json:"key,omitempty"`
	Value   *Type    `json:"value,omitempty"`
	Fields  *[]Field `json:"fields,omitempty"`
}

// UnmarshalJSON implements json.Unmarshaler.
func (t *Type) UnmarshalJSON(data []byte) error {
	var text string
	if data[0] == '{' {
		if err := json.Unmarshal(data, &t.parts); err != nil {
			return err
		}
		text = t.parts.Type
	} else if err := json.Unmarshal(data, &text); err != nil {
		return err
	}
	t.declared, t.notNull = strings.CutSuffix(strings.TrimSpace(text), " NOT NULL")
	if t.parts != nil {
		t.declared, _, _ = strings.Cut(t.declared, "<") // pypaimon repeats the parts there
	}
	return nil
}

// CheckComplete refuses a nested type that is unknown or lacks a part. Only a type that
// passes may be altered.
func (t *Type) CheckComplete() error {
	if t.parts == nil {
		return nil
	}
	complete := map[string]bool{
		"ARRAY": t.parts.Element != nil, "MULTISET": t.parts.Element != nil, "VECTOR": t.parts.Element != nil && t.parts.Length != nil,
		"MAP": t.parts.Key != nil && t.parts.Value != nil, "ROW": t.parts.Fields != nil,
	}
	if !complete[t.declared] {
		return errors.New("a nested type is unknown, or lacks a part")
	}
	var err error
	for _, inner := range t.inner() {
		err = cmp.Or(err, inner.CheckComplete())
	}
	return cmp.Or(err, CheckComplete(t.members()))
}

// CheckComplete refuses fields that could not be written back as they were declared.
func CheckComplete(fields []Field) (err error) {
	for _, field := range fields {
		err = cmp.Or(err, field.notText, field.Type.CheckComplete())
	}
	return err
}

// MarshalJSON implements json.Marshaler.
func (t Type) MarshalJSON() ([]byte, error) {
	text := t.declared
	if t.notNull {
		text += " NOT NULL"
	}
	if t.parts == nil {
		return json.Marshal(text)
	}
	nested := *t.parts
	nested.Type = text
	return json.Marshal(nested)
}

// inner are the types directly within an array, a multiset or a map.
func (t *Type) inner() []*Type {
	if t.parts == nil {
		return nil
	}
	return slices.DeleteFunc([]*Type{t.parts.Element, t.parts.Key, t.parts.Value}, func(t *Type) bool { return t == nil })
}

func (t *Type) members() []Field {
	if t.parts == nil || t.parts.Fields == nil {
		return nil
	}
	return *t.parts.Fields
}

// walk visits each field after those within it, the order in which Java numbers a new column's.
func walk(fields []Field, visit func(*Field) error) error {
	for i := range fields {
		if err := fields[i].Type.walk(visit); err != nil {
			return err
		}
		if err := visit(&fields[i]); err != nil {
			return err
		}
	}
	return nil
}

func (t *Type) walk(visit func(*Field) error) error {
	for _, inner := range t.inner() {
		if err := inner.walk(visit); err != nil {
			return err
		}
	}
	return walk(t.members(), visit)
}

func sameFields(a, b []Field) bool {
	return slices.EqualFunc(a, b, func(a, b Field) bool { return a.Name == b.Name && sameType(&a.Type, &b.Type) })
}

func sameType(a, b *Type) bool {
	return a.declared == b.declared && a.notNull == b.notNull && slices.EqualFunc(a.inner(), b.inner(), sameType) &&
		sameFields(a.members(), b.members())
}

var simpleType = regexp.MustCompile(`^([A-Z_]+)(\([^()]*\))?( WITH LOCAL TIME ZONE| WITHOUT TIME ZONE)?$`)

// families group the simple types by what they can be cast to.
var families = map[string]string{
	"CHAR": "text", "VARCHAR": "text", "STRING": "text", "BINARY": "binary", "VARBINARY": "binary", "BYTES": "binary",
	"TINYINT": "integer", "SMALLINT": "integer", "INT": "integer", "INTEGER": "integer", "BIGINT": "integer",
	"DECIMAL": "fraction", "NUMERIC": "fraction", "FLOAT": "fraction", "DOUBLE": "fraction", "BOOLEAN": "boolean",
	"DATE": "date", "TIME": "time", "TIMESTAMP": "timestamp", "TIMESTAMP_LTZ": "timestamp",
	"VARIANT": "opaque", "BLOB": "opaque", "GEOMETRY": "opaque", "GEOGRAPHY": "opaque",
}

// root is a simple type's name without its parameters.
func (t *Type) root() string {
	if match := simpleType.FindStringSubmatch(strings.ToUpper(t.declared)); match != nil && t.parts == nil {
		return match[1]
	}
	return ""
}

// explicitCasts are, by family, those that Java both allows and can carry out when it reads old files.
var explicitCasts = map[string][]string{
	"text":      {"text", "binary", "boolean", "integer", "fraction", "date", "time", "timestamp"},
	"binary":    {"text", "binary"},
	"boolean":   {"text", "boolean", "integer", "fraction"},
	"integer":   {"text", "boolean", "integer", "fraction"},
	"fraction":  {"text", "integer", "fraction"},
	"date":      {"text", "date", "timestamp"},
	"time":      {"text", "time", "timestamp"},
	"timestamp": {"text", "date", "time", "timestamp"},
}

func canCast(from, to Type, explicit bool) bool {
	from.notNull, to.notNull = false, false
	if sameType(&from, &to) {
		return true
	}
	source, target := families[from.root()], families[to.root()]
	if !explicit {
		return widens(from.root(), to.root())
	}
	wide := []string{"INT", "INTEGER", "BIGINT"}
	return slices.Contains(explicitCasts[source], target) || from.parts != nil && target == "text" ||
		slices.Contains(wide, from.root()) && target == "timestamp" || source == "timestamp" && slices.Contains(wide, to.root())
}

// widens reports whether Java makes a cast without being told to.
func widens(from, to string) bool {
	source, target := families[from], families[to]
	sizes := map[string]int{"TINYINT": 1, "SMALLINT": 2, "INT": 4, "INTEGER": 4, "BIGINT": 8}
	switch target {
	case "integer":
		return source == target && sizes[from] <= sizes[to]
	case "fraction":
		return source == "integer" || source == target && (from != "DOUBLE" || to != "FLOAT")
	case "text", "binary":
		return source == target && (from == to || to != "CHAR" && to != "BINARY")
	case "date", "time", "timestamp":
		return source == target || source == "timestamp"
	default:
		return false
	}
}
