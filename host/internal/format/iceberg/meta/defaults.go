package meta

import (
	"encoding/json"
	"reflect"
	"strconv"

	"maintd/host/internal/base/schema"
)

// defaultValue reads the specification's JSON form of a value, and reports false if it is none of type t.
func defaultValue(t schema.Type, raw json.RawMessage) (schema.Value, bool) {
	text := string(raw)
	if text == "" || text == "null" {
		return nil, true
	}
	switch t.Kind {
	case schema.Struct:
		return structDefault(t, raw)
	case schema.List:
		var elements []json.RawMessage
		if json.Unmarshal(raw, &elements) != nil {
			return nil, false
		}
		return entriesDefault(t, elements)
	case schema.Map:
		var m struct{ Keys, Values []json.RawMessage }
		if json.Unmarshal(raw, &m) != nil || m.Keys == nil || len(m.Keys) != len(m.Values) {
			return nil, false
		}
		return entriesDefault(t, m.Keys, m.Values)
	default:
	}
	if raw[0] == '{' || raw[0] == '[' || raw[0] == '"' && json.Unmarshal(raw, &text) != nil {
		return nil, false
	}
	value, err := schema.Parse(t, text)
	return value, err == nil
}

// structDefault gives a field that the JSON leaves out its own default. The specification wants all left out.
func structDefault(t schema.Type, raw json.RawMessage) (schema.Value, bool) {
	var byID map[string]json.RawMessage
	if json.Unmarshal(raw, &byID) != nil {
		return nil, false
	}
	values := schema.StructValue{}
	for _, field := range t.Fields {
		value := field.Default
		if given, isGiven := byID[strconv.Itoa(field.ID)]; isGiven {
			var ok bool
			if value, ok = defaultValue(field.Type, given); !ok {
				return nil, false
			}
		}
		if value == nil && field.Required {
			return nil, false
		}
		values[field.ID] = value
	}
	return values, true
}

// entriesDefault takes a list's elements, or a map's keys and its values.
func entriesDefault(t schema.Type, parts ...[]json.RawMessage) (schema.Value, bool) {
	entries := make(schema.Entries, len(parts[0]))
	for part, field := range t.Fields {
		for i, raw := range parts[part] {
			value, ok := defaultValue(field.Type, raw)
			if !ok || value == nil && field.Required {
				return nil, false
			}
			entries[i] = append(entries[i], value)
		}
	}
	return entries, true
}

// contradictsFields reports whether a struct's default gives a field another value than the field's own
// default does. Readers that keep to the specification take the latter, and others the former.
func contradictsFields(t schema.Type, value schema.Value) bool {
	values, _ := value.(schema.StructValue)
	for _, field := range t.Fields {
		if values != nil && field.Default != nil && !reflect.DeepEqual(values[field.ID], field.Default) {
			return true
		}
	}
	return false
}
