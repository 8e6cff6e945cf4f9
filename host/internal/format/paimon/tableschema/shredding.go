package tableschema

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
)

// shreddingOptions are the names of the option that declares a shredding, the preferred one first.
var shreddingOptions = []string{"variant.shreddingSchema", "parquet.variant.shreddingSchema"}

// DeclaredShreddings returns, by field id, the types into which the table shreds its variant
// columns. It returns nil if the table declares none.
func (s *Schema) DeclaredShreddings() (map[int]schema.Type, error) {
	for _, option := range shreddingOptions {
		text, isSet := s.Options[option]
		if !isSet {
			continue
		}
		shreddings, err := s.parseShreddings(text)
		if err != nil {
			return nil, fault.Unsupportedf("the table option %s is not valid: %w; correct it or unset it", option, err)
		}
		return shreddings, nil
	}
	return nil, nil
}

func (s *Schema) parseShreddings(text string) (map[int]schema.Type, error) {
	var row Type
	if err := json.Unmarshal([]byte(text), &row); err != nil {
		return nil, err
	}
	if !strings.EqualFold(row.declared, "ROW") {
		return nil, errors.New("it is no ROW type")
	}
	shreddings, members := map[int]schema.Type{}, row.members()
	for _, column := range s.Columns {
		at := slices.IndexFunc(members, func(member Field) bool { return member.Name == column.Name })
		if at < 0 || column.Type.Kind != schema.Variant {
			continue
		}
		shredding, err := parseShredding(&members[at].Type)
		if err != nil {
			return nil, err
		}
		shreddings[column.ID] = shredding
	}
	return shreddings, nil
}

// parseShredding goes no deeper than the JSON parser did.
func parseShredding(t *Type) (schema.Type, error) {
	declared := strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(t.declared), " NOT NULL"), " NULL")
	switch {
	case t.parts == nil:
		if primitive := parsePrimitive(declared); primitive.Kind != schema.Opaque && primitive.Kind != schema.Time {
			return primitive, nil
		}
	case declared == "ARRAY" && t.parts.Element != nil:
		element, err := parseShredding(t.parts.Element)
		return schema.Type{Kind: schema.List, Fields: []schema.Field{{Type: element}}}, err
	case declared == "ROW":
		object, names := schema.Type{Kind: schema.Struct}, map[string]bool{}
		for _, member := range t.members() {
			if member.Name == "" || names[member.Name] {
				return object, fmt.Errorf("the field name %q is empty or is given twice", member.Name)
			}
			names[member.Name] = true
			field, err := parseShredding(&member.Type)
			if err != nil {
				return object, err
			}
			object.Fields = append(object.Fields, schema.Field{Name: member.Name, Type: field})
		}
		return object, nil
	}
	return schema.Type{}, fmt.Errorf("a variant cannot be shredded as %q", t.declared)
}
