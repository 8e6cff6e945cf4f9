package tableschema

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
)

// Lists and maps have no field ids in a schema file. Data files give their parts
// ids that derive from the nearest named field and the depth below it.
const (
	derivedIDBase   = 536870911
	derivedIDStride = 1024
)

// position is where a type stands in a schema.
type position struct {
	id      int
	owner   int // the nearest named field
	depth   int // lists and maps below the owner
	nesting int // levels below the column
}

func (p position) part(sign int) position {
	id := derivedIDBase + sign*(p.owner*derivedIDStride+p.depth+1)
	return position{id: id, owner: p.owner, depth: p.depth + 1, nesting: p.nesting + 1}
}

func (s *Schema) parseField(name string, t *Type, at position) (schema.Field, error) {
	if at.nesting > schema.MaxDepth {
		return schema.Field{}, fault.Unsupportedf("types nested more than %d deep are not supported", schema.MaxDepth)
	}
	if t == nil || t.declared == "" {
		return schema.Field{}, errors.New("a type is missing")
	}
	declared, notNull := strings.CutSuffix(strings.ToUpper(t.declared), " NOT NULL")
	declared = strings.TrimSuffix(declared, " NULL")
	field := schema.Field{ID: at.id, Name: name, Required: notNull || t.notNull}
	var err error
	if t.parts != nil {
		field.Type, err = s.parseNested(declared, t, at)
	} else if geospatial, ok := parseGeospatial(t.declared); ok {
		field.Type = geospatial
	} else {
		field.Type = parsePrimitive(declared)
	}
	if _, taken := s.declared[at.id]; taken {
		s.AmbiguousIDs = true
	}
	s.declared[at.id] = declared
	return field, err
}

func (s *Schema) parseNested(root string, t *Type, at position) (schema.Type, error) {
	if root == vectorType && HasSnapshots(s.Options.Word("type", "table")) {
		root = "ARRAY" // as it is stored. Loading a format table would have to check the length too.
	}
	switch root {
	case "ARRAY":
		element, err := s.parseField("element", t.parts.Element, at.part(+1))
		return schema.Type{Kind: schema.List, Fields: []schema.Field{element}}, err
	case "MAP":
		return s.parseMap(t.parts.Key, t.parts.Value, at)
	case "MULTISET":
		return s.parseMap(t.parts.Element, &Type{declared: "INT", notNull: true}, at)
	case "ROW":
		return s.parseRow(t, at)
	default:
		return schema.Type{Kind: schema.Opaque, Name: root}, nil
	}
}

func (s *Schema) parseMap(keyType, valueType *Type, at position) (schema.Type, error) {
	key, keyErr := s.parseField("key", keyType, at.part(-1))
	key.Required = true // Parquet has no null keys, whatever the schema says
	value, valueErr := s.parseField("value", valueType, at.part(+1))
	return schema.Type{Kind: schema.Map, Fields: []schema.Field{key, value}}, errors.Join(keyErr, valueErr)
}

func (s *Schema) parseRow(t *Type, at position) (schema.Type, error) {
	row := schema.Type{Kind: schema.Struct}
	for _, member := range t.members() {
		if member.lacksIDOrName {
			return row, errors.New("a field of a ROW lacks its id or its name")
		}
		field, err := s.parseField(member.Name, &member.Type, position{id: member.ID, owner: member.ID, nesting: at.nesting + 1})
		if err != nil {
			return row, err
		}
		row.Fields = append(row.Fields, field)
	}
	return row, nil
}

var (
	primitivePattern = regexp.MustCompile(`^([A-Z_]+)(?:\((\d{1,10})(?:, *(\d{1,2}))?\))?( WITH LOCAL TIME ZONE| WITHOUT TIME ZONE)?$`)

	// CHAR and BINARY are stored like their variable-length kin.
	primitiveKinds = map[string]schema.Kind{
		"BOOLEAN": schema.Boolean, "TINYINT": schema.Int8, "SMALLINT": schema.Int16, "INT": schema.Int32,
		"INTEGER": schema.Int32, "BIGINT": schema.Int64, "FLOAT": schema.Float, "DOUBLE": schema.Double,
		"DECIMAL": schema.Decimal, "NUMERIC": schema.Decimal, "DATE": schema.Date, "TIME": schema.Time,
		"TIMESTAMP": schema.Timestamp, "TIMESTAMP_LTZ": schema.TimestampTZ,
		"CHAR": schema.String, "VARCHAR": schema.String, "STRING": schema.String,
		"BINARY": schema.Binary, "VARBINARY": schema.Binary, "BYTES": schema.Binary, "VARIANT": schema.Variant,
	}
)

func parsePrimitive(declared string) schema.Type {
	opaque := schema.Type{Kind: schema.Opaque, Name: declared}
	match := primitivePattern.FindStringSubmatch(declared)
	if match == nil || primitiveKinds[match[1]] == schema.Opaque {
		return opaque
	}
	parameter := func(group, fallback int) int {
		if n, err := strconv.Atoi(match[group]); err == nil {
			return n
		}
		return fallback
	}
	t := schema.Type{Kind: primitiveKinds[match[1]]}
	switch t.Kind {
	case schema.Decimal:
		t.Precision = parameter(2, 10)
		t.Scale = parameter(3, 0)
		if t.Precision < 1 || t.Precision > 38 || t.Scale > t.Precision {
			return opaque
		}
	case schema.Time:
		t.Precision = min(parameter(2, 0), 3) // always stored as milliseconds
	case schema.Timestamp, schema.TimestampTZ:
		t.Precision = parameter(2, 6)
		if t.Precision > 9 {
			return opaque
		}
		if match[4] == " WITH LOCAL TIME ZONE" {
			t.Kind = schema.TimestampTZ
		}
	}
	return t
}

// declare spells a primitive column's type as a schema file does, without NOT NULL.
func declare(column schema.Field) (string, error) {
	t := column.Type
	declared := strings.ToUpper(t.String())
	switch {
	case t.Kind == schema.Binary:
		declared = "BYTES"
	case t.Kind == schema.Decimal:
		declared = fmt.Sprintf("DECIMAL(%d, %d)", t.Precision, t.Scale)
	case t.Kind == schema.TimestampTZ:
		declared = fmt.Sprintf("TIMESTAMP(%d) WITH LOCAL TIME ZONE", t.Precision)
	case !t.Kind.IsPrimitive() || t.Kind == schema.Fixed || t.Kind == schema.UUID:
		return "", fault.Unsupportedf("a new Paimon table cannot have the column %q of type %s", column.Name, t)
	}

	return declared, nil
}
