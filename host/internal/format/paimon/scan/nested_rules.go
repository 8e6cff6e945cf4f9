package scan

import (
	"slices"
	"strconv"
	"strings"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/merge/keyed"
	"maintd/host/internal/format/paimon/binaryrow"
)

// readNestedTable reads the options of nested_update and nested_partial_update.
func (r *ruleReader) readNestedTable(aggregate *keyed.Aggregate, column schema.Field) {
	prefix := "fields." + column.Name + "."
	aggregate.NestedKey = fieldNames(r.Options[prefix+"nested-key"])
	aggregate.NullKeys = keyed.NullKeys(r.Options.Word(prefix+"nested-key-null-strategy", string(keyed.MergeNullKeys)))
	if aggregate.Function != "nested_update" {
		return
	}
	aggregate.NestedSequence = fieldNames(r.Options[prefix+"nested-sequence-field"])
	text, isLimited := r.Options[prefix+"count-limit"]
	if !isLimited {
		return
	}
	limit, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
	if err != nil {
		r.refuse("the table option %scount-limit, since %q is not a whole number of 32 bits", prefix, text)
	}
	aggregate.CountLimit = new(int(limit))
	types := nestedTypes(column, aggregate.NestedKey)
	aggregate.HashNestedKey = func(key []schema.Value) (uint32, error) {
		row, err := binaryrow.Encode(types, key)
		if err != nil {
			return 0, err
		}
		return binaryrow.Hash(row), nil
	}
}

func fieldNames(list string) (names []string) {
	if list == "" {
		return nil
	}
	for name := range strings.SplitSeq(strings.TrimRight(list, ","), ",") {
		names = append(names, strings.TrimSpace(name))
	}
	return names
}

// nestedTypes returns the types of some fields of a list's rows. It leaves out the
// names that keyed.Rules.Check refuses.
func nestedTypes(column schema.Field, names []string) (types []schema.Type) {
	if column.Type.Kind != schema.List {
		return nil
	}
	fields := column.Type.Fields[0].Type.Fields
	for _, name := range names {
		if at := slices.IndexFunc(fields, func(f schema.Field) bool { return f.Name == name }); at >= 0 {
			types = append(types, fields[at].Type)
		}
	}
	return types
}
