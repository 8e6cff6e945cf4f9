package scan

import (
	"maps"
	"slices"
	"strings"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/merge/keyed"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

// MergeRules reads what a table's options say of merging. Its error has every
// reason against them, for table.Reasons.
func MergeRules(s *tableschema.Schema) (*keyed.Rules, error) {
	options, r := s.Options, &ruleReader{Schema: s}
	rules := &keyed.Rules{
		Engine: keyed.Engine(options.Word("merge-engine", "deduplicate")), Key: IDsOf(SortKey(s)),
		OrderBy:    r.columns("sequence.field", options["sequence.field"]),
		Descending: options.Word("sequence.field.sort-order", "ascending") == "descending",
	}
	rules.IgnoreRetractions = IgnoresRetractions(options)
	switch rules.Engine {
	case keyed.Aggregation:
		r.readAggregation(rules)
	case keyed.PartialUpdate:
		r.readPartialUpdate(rules)
	}
	if len(rules.Key) == 0 {
		r.refuse("a primary key that has only partition columns")
	}
	for _, refusal := range rules.Check(s.Columns) {
		r.reasons.Note(refusal)
	}
	if err := r.reasons.Err(); err != nil {
		return nil, err
	}
	return rules, nil
}

// IgnoresRetractions reads ignore-delete, under any of its names.
func IgnoresRetractions(options tableschema.Options) (ignores bool) {
	for _, prefix := range []string{"partial-update.", "deduplicate.", "first-row.", ""} { // the last one set counts
		ignores = options.Bool(prefix+"ignore-delete", ignores)
	}
	return ignores
}

func IDsOf(fields []schema.Field) []int {
	ids := make([]int, len(fields))
	for i, field := range fields {
		ids[i] = field.ID
	}
	return ids
}

// ruleReader notes what it must refuse, and reads on.
type ruleReader struct {
	*tableschema.Schema
	reasons table.Reasons
}

func (r *ruleReader) refuse(format string, args ...any) {
	r.reasons.Notef("compaction does not support "+format, args...)
}

// columns resolves the list of names that an option gives.
func (r *ruleReader) columns(option, list string) (ids []int) {
	if list == "" {
		return nil
	}
	for name := range strings.SplitSeq(strings.TrimRight(list, ","), ",") {
		at := slices.IndexFunc(r.Columns, func(f schema.Field) bool { return f.Name == strings.TrimSpace(name) })
		if at < 0 {
			r.refuse("the table option %s, since %q is not a column", option, name)
			continue
		}
		ids = append(ids, r.Columns[at].ID)
	}
	return ids
}

// aggregateOf has no Function if the options name none.
func (r *ruleReader) aggregateOf(column schema.Field) keyed.Aggregate {
	options, prefix := r.Options, "fields."+column.Name+"."
	function := options.Text(prefix+"aggregate-function", options["fields.default-aggregate-function"])
	aggregate := keyed.Aggregate{
		Function:       keyed.Function(function),
		IgnoreRetract:  options.Bool(prefix+"ignore-retract", false),
		FailOnOverflow: options.Bool(prefix+function+".fail-on-overflow", false),
		Delimiter:      options.Text(prefix+"list-agg-delimiter", ","),
		Distinct:       options.Bool(prefix+"distinct", false),
		TimeField:      options[prefix+"ts-field"],
	}
	if function == "nested_update" || function == "nested_partial_update" {
		r.readNestedTable(&aggregate, column)
	}
	if slices.Contains(IDsOf(r.PrimaryKeys), column.ID) {
		aggregate.Function = keyed.KeyValue
	} else if function == "first_not_null_value" {
		aggregate.Function = keyed.FirstNonNull
	}
	return aggregate
}

func (r *ruleReader) readAggregation(rules *keyed.Rules) {
	rules.RemoveOnDelete = r.Options.Bool("aggregation.remove-record-on-delete", false)
	rules.Aggregates = map[int]keyed.Aggregate{}
	for _, column := range r.Columns {
		aggregate := r.aggregateOf(column)
		switch {
		case aggregate.Function == keyed.KeyValue:
			aggregate.IgnoreRetract = false // readers have the key whatever becomes of its columns
		case slices.Contains(rules.OrderBy, column.ID):
			aggregate.Function = keyed.LastValue
		case aggregate.Function == "":
			aggregate.Function = keyed.LastNonNull
		}
		rules.Aggregates[column.ID] = aggregate
	}
}

func (r *ruleReader) readPartialUpdate(rules *keyed.Rules) {
	rules.RemoveOnDelete = r.Options.Bool("partial-update.remove-record-on-delete", false)
	rules.Groups, rules.Aggregates = r.sequenceGroups(), map[int]keyed.Aggregate{}
	if rules.RemoveOnDelete && len(rules.Groups) > 0 {
		r.refuse("partial-update.remove-record-on-delete together with sequence groups")
	}
	for _, column := range r.Columns {
		var orders, follows int
		for _, group := range rules.Groups {
			if slices.Contains(group.Sequence, column.ID) {
				orders++
			} else if slices.Contains(group.Columns, column.ID) {
				follows++
			}
		}
		switch aggregate := r.aggregateOf(column); {
		case orders+follows > 1:
			r.refuse("column %q being in more than one sequence group", column.Name)
		case aggregate.Function == keyed.KeyValue && orders+follows > 0:
			r.refuse("the key column %q being in a sequence group", column.Name)
		case aggregate.Function == "" || aggregate.Function == keyed.KeyValue || orders > 0:
		case follows > 0:
			rules.Aggregates[column.ID] = aggregate
		case aggregate.Function != keyed.LastNonNull:
			r.refuse("the aggregate function %q on column %q, which is in no sequence group", aggregate.Function, column.Name)
		}
	}
}

func (r *ruleReader) sequenceGroups() (groups []keyed.SequenceGroup) {
	const removeOption = "partial-update.remove-record-on-sequence-group"
	removing := r.columns(removeOption, r.Options[removeOption])
	for _, option := range slices.Sorted(maps.Keys(r.Options)) {
		names, hasPrefix := strings.CutPrefix(option, "fields.")
		if names, hasSuffix := strings.CutSuffix(names, ".sequence-group"); hasPrefix && hasSuffix {
			group := keyed.SequenceGroup{Sequence: r.columns(option, names), Columns: r.columns(option, r.Options[option])}
			group.RemovesRow = slices.ContainsFunc(group.Sequence, func(id int) bool { return slices.Contains(removing, id) })
			groups = append(groups, group)
		}
	}
	return groups
}
