package meta

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf16"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
)

// Schema is one version of a table's columns.
type Schema struct {
	ID     int
	Fields schema.Schema
	// Names holds the dotted name of every field, by id.
	Names map[int]string
	// BadDefaults holds the fields whose initial default is not a value of their type, or
	// contradicts the defaults of its own fields.
	BadDefaults []int
	JSON        json.RawMessage
}

func parseLazily(raw json.RawMessage) lazySchema {
	return sync.OnceValues(func() (*Schema, error) {
		var root typeJSON
		if err := json.Unmarshal(raw, &root); err != nil {
			return nil, fmt.Errorf("schema: %w", err)
		}
		s := &Schema{ID: root.SchemaID, Names: map[int]string{}, JSON: raw}
		t, err := s.nested(root, "", 0)
		s.Fields = t.Fields
		return s, err
	})
}

type typeJSON struct {
	SchemaID int         `json:"schema-id"`
	Type     string      `json:"type"`
	Fields   []fieldJSON `json:"fields"`

	ElementID       int             `json:"element-id"`
	Element         json.RawMessage `json:"element"`
	ElementRequired bool            `json:"element-required"`
	KeyID           int             `json:"key-id"`
	Key             json.RawMessage `json:"key"`
	ValueID         int             `json:"value-id"`
	Value           json.RawMessage `json:"value"`
	ValueRequired   bool            `json:"value-required"`
}

type fieldJSON struct {
	ID             int             `json:"id"`
	Name           string          `json:"name"`
	Required       bool            `json:"required"`
	Type           json.RawMessage `json:"type"`
	InitialDefault json.RawMessage `json:"initial-default"`
}

func (s *Schema) nested(j typeJSON, prefix string, depth int) (schema.Type, error) {
	t, fields := schema.Type{Kind: schema.Struct}, j.Fields
	switch {
	case depth > schema.MaxDepth:
		return t, fault.Unsupportedf("columns nested deeper than %d levels are not supported", schema.MaxDepth)
	case j.Type == "list":
		t.Kind = schema.List
		fields = []fieldJSON{{ID: j.ElementID, Name: "element", Required: j.ElementRequired, Type: j.Element}}
	case j.Type == "map":
		t.Kind = schema.Map
		fields = []fieldJSON{
			{ID: j.KeyID, Name: "key", Required: true, Type: j.Key},
			{ID: j.ValueID, Name: "value", Required: j.ValueRequired, Type: j.Value},
		}
	case j.Type != "struct":
		return schema.Type{Name: j.Type}, nil
	}
	for _, f := range fields {
		if _, taken := s.Names[f.ID]; taken {
			return t, fmt.Errorf("schema %d uses field id %d twice", s.ID, f.ID)
		}
		s.Names[f.ID] = prefix + f.Name
		typ, err := s.typeOf(f, prefix, depth)
		if err != nil {
			return t, err
		}
		value, ok := defaultValue(typ, f.InitialDefault)
		if !ok || contradictsFields(typ, value) {
			s.BadDefaults = append(s.BadDefaults, f.ID)
		}
		t.Fields = append(t.Fields, schema.Field{ID: f.ID, Name: f.Name, Required: f.Required, Type: typ, Default: value})
	}
	return t, nil
}

func (s *Schema) typeOf(f fieldJSON, prefix string, depth int) (schema.Type, error) {
	var name string
	if json.Unmarshal(f.Type, &name) == nil {
		return primitive(name), nil
	}
	var j typeJSON
	if err := json.Unmarshal(f.Type, &j); err != nil {
		return schema.Type{}, fmt.Errorf("the type of column %q: %w", prefix+f.Name, err)
	}
	return s.nested(j, prefix+f.Name+".", depth+1)
}

var primitives = map[string]schema.Type{
	"boolean": {Kind: schema.Boolean}, "int": {Kind: schema.Int32}, "long": {Kind: schema.Int64},
	"float": {Kind: schema.Float}, "double": {Kind: schema.Double}, "date": {Kind: schema.Date},
	"time":      {Kind: schema.Time, Precision: 6},
	"timestamp": {Kind: schema.Timestamp, Precision: 6}, "timestamptz": {Kind: schema.TimestampTZ, Precision: 6},
	"timestamp_ns": {Kind: schema.Timestamp, Precision: 9}, "timestamptz_ns": {Kind: schema.TimestampTZ, Precision: 9},
	"string": {Kind: schema.String}, "binary": {Kind: schema.Binary}, "uuid": {Kind: schema.UUID},
	"variant": {Kind: schema.Variant},
}

var (
	decimalType = regexp.MustCompile(`^decimal\(\s*(\d{1,2})\s*,\s*(\d{1,2})\s*\)$`)
	fixedType   = regexp.MustCompile(`^fixed\[\s*(\d{1,9})\s*\]$`)
)

const maxDecimalDigits = 38

func primitive(name string) schema.Type {
	lower := strings.ToLower(name)
	if t, ok := primitives[lower]; ok {
		return t
	}
	if m := decimalType.FindStringSubmatch(lower); m != nil {
		precision, _ := strconv.Atoi(m[1])
		scale, _ := strconv.Atoi(m[2])
		if precision >= 1 && precision <= maxDecimalDigits {
			return schema.Type{Kind: schema.Decimal, Precision: precision, Scale: scale}
		}
	}
	if m := fixedType.FindStringSubmatch(lower); m != nil {
		length, _ := strconv.Atoi(m[1])
		return schema.Type{Kind: schema.Fixed, Length: length}
	}
	if t, ok := parseGeospatial(name); ok {
		return t
	}
	return schema.Type{Name: name}
}

// TypeName returns Iceberg's name for a primitive type.
func TypeName(t schema.Type) (string, error) {
	switch t.Kind {
	case schema.Decimal:
		return fmt.Sprintf("decimal(%d, %d)", t.Precision, t.Scale), nil
	case schema.Fixed:
		return fmt.Sprintf("fixed[%d]", t.Length), nil
	default:
		for name, known := range primitives {
			if known.Kind == t.Kind && known.Precision == t.Precision {
				return name, nil
			}
		}
		return "", errors.New("the Iceberg format has no type " + t.String())
	}
}

// StoredName spells a field's name as Java does in Avro and Parquet files.
func StoredName(name string) string {
	var out strings.Builder
	for i, unit := range utf16.Encode([]rune(name)) {
		switch r := rune(unit); {
		case r == '_' || unicode.IsLetter(r) || i > 0 && unicode.IsDigit(r):
			out.WriteRune(r)
		case unicode.IsDigit(r):
			out.WriteString("_" + string(r))
		default:
			fmt.Fprintf(&out, "_x%X", unit)
		}
	}
	return out.String()
}

// StoredNames gives fields their StoredName at any depth, and keeps siblings apart that would share one.
func StoredNames(fields []schema.Field) []schema.Field {
	stored, taken := slices.Clone(fields), map[string]bool{}
	for i := range stored {
		f := &stored[i]
		f.Name = StoredName(f.Name)
		for taken[f.Name] {
			f.Name += "_"
		}
		taken[f.Name], f.Type.Fields = true, StoredNames(f.Type.Fields)
	}
	return stored
}
