package scan

import (
	"strings"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

func TestMergeRulesGivesEveryReasonAtOnce(t *testing.T) {
	number := schema.Field{Name: "n", Type: schema.Type{Kind: schema.Int32}}
	nested := func(name string, kind schema.Kind, fields ...schema.Field) schema.Field {
		return schema.Field{Name: name, Type: schema.Type{Kind: kind, Fields: fields}}
	}
	row := nested("row", schema.Struct, nested("list", schema.List, number), number)
	columns := schema.Schema{
		nested("id", schema.Int32), nested("custom", schema.Int32), nested("bits", schema.String),
		nested("rows", schema.List, row), nested("patched", schema.List, row),
		nested("timed", schema.Map, number, row), nested("by_row", schema.Map, row, number),
	}
	for i := range columns {
		columns[i].ID = i
	}
	options := tableschema.Options{
		"merge-engine":                            "aggregation",
		"sequence.field":                          "gone,lost",
		"fields.custom.aggregate-function":        "median",
		"fields.bits.aggregate-function":          "rbm32",
		"fields.rows.aggregate-function":          "nested_update",
		"fields.rows.nested-key":                  "n, missing",
		"fields.rows.nested-sequence-field":       "list",
		"fields.rows.count-limit":                 "many",
		"fields.patched.aggregate-function":       "nested_partial_update",
		"fields.patched.nested-key-null-strategy": "guess",
		"fields.timed.aggregate-function":         "merge_map_with_keytime",
		"fields.by_row.aggregate-function":        "merge_map",
	}

	_, err := MergeRules(&tableschema.Schema{Columns: columns, PrimaryKeys: columns[:1], Options: options})

	var reasons table.Reasons
	reasons.Note(err)
	want := []string{
		`"gone" is not a column`, `"lost" is not a column`, `fields.rows.count-limit, since "many"`,
		`function "median"`, `rbm32 on column "bits"`,
		`nested-key "missing"`, `nested-sequence-field "list" has the type`,
		`"patched", without a nested-key`, `strategy "guess"`,
		`ts-field "n" is not a string`, `merge_map on column "by_row"`,
	}
	if len(reasons) != len(want) || fault.ClassOf(err) != fault.Unsupported {
		t.Fatalf("got %q, want %d reasons of the class unsupported", reasons, len(want))
	}
	for i, part := range want {
		if !strings.Contains(reasons[i], part) {
			t.Errorf("reason %d is %q, want one with %s", i, reasons[i], part)
		}
	}
}
