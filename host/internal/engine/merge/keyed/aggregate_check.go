package keyed

import (
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
)

// refusals gathers the reasons against one column's aggregate.
type refusals struct {
	Aggregate
	column schema.Field
	errs   []error
}

func (r *refusals) add(format string, args ...any) {
	args = append([]any{r.Function, r.column.Name}, args...)
	const start = "compaction does not support the aggregate function %s on column %q, "
	r.errs = append(r.errs, fault.Unsupportedf(start+format, args...))
}

func (a Aggregate) check(column schema.Field) []error {
	var fits bool
	t := column.Type
	switch kind := t.Kind; a.Function {
	case KeyValue, LastValue, LastNonNull, firstValue, FirstNonNull:
		fits = true
	case sum, product:
		fits = kind.IsInteger() || kind.IsFloating() || kind == schema.Decimal
	case least, greatest:
		fits = kind.IsPrimitive()
	case listAgg:
		fits = kind == schema.String
	case boolAnd, boolOr:
		fits = kind == schema.Boolean
	case bitmap32, bitmap64, hllSketch, thetaSketch:
		fits = kind == schema.Binary
	case collect:
		fits = kind == schema.List
	case mergeMap: // Java compares nested keys by how they happen to be held
		fits = kind == schema.Map && t.Fields[0].Type.Kind.IsPrimitive()
	case mergeMapByTime:
		fits = kind == schema.Map && t.Fields[0].Type.Kind.IsPrimitive() && isStruct(t.Fields[1])
	case nestedUpdate, nestedPartialUpdate:
		fits = kind == schema.List && isStruct(t.Fields[0])
	default:
		const format = "compaction does not support the aggregate function %q, which column %q uses"
		return []error{fault.Unsupportedf(format, a.Function, column.Name)}
	}
	r := &refusals{Aggregate: a, column: column}
	switch {
	case !fits:
		r.add("of the type %s", t)
	case a.Function == mergeMapByTime:
		r.checkTimeField(t.Fields[1].Type.Fields)
	case a.Function == nestedUpdate || a.Function == nestedPartialUpdate:
		r.checkNestedTable(t.Fields[0].Type.Fields)
	}
	return r.errs
}

func isStruct(f schema.Field) bool { return f.Type.Kind == schema.Struct && len(f.Type.Fields) > 0 }

// find refuses a name that none of the fields has.
func (r *refusals) find(fields []schema.Field, option, name string) (schema.Field, bool) {
	at := slices.IndexFunc(fields, func(f schema.Field) bool { return f.Name == name })
	if at < 0 {
		r.add("since its %s %q is not one of its fields", option, name)
		return schema.Field{}, false
	}
	return fields[at], true
}

func (r *refusals) checkTimeField(fields []schema.Field) {
	field, found := fields[len(fields)-1], true
	if r.TimeField != "" {
		field, found = r.find(fields, "ts-field", r.TimeField)
	}
	if found && field.Type.Kind != schema.String {
		r.add("since its ts-field %q is not a string", field.Name)
	}
}

func (r *refusals) checkNestedTable(fields []schema.Field) {
	checkNames := func(option string, names []string) {
		for _, name := range names {
			if field, found := r.find(fields, option, name); found && !field.Type.Kind.IsPrimitive() {
				r.add("since its %s %q has the type %s", option, name, field.Type)
			}
		}
	}
	checkNames("nested-key", r.NestedKey)
	checkNames("nested-sequence-field", r.NestedSequence)
	if len(r.NestedKey) == 0 && (r.Function == nestedPartialUpdate || len(r.NestedSequence) > 0) {
		r.add("without a nested-key")
	}
	if !slices.Contains([]NullKeys{MergeNullKeys, IgnoreNullKeys, FailOnNullKeys}, r.NullKeys) {
		r.add("with the nested-key-null-strategy %q", r.NullKeys)
	}
}
