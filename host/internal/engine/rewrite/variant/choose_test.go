package variant

import (
	"fmt"
	"testing"

	"maintd/host/internal/base/schema"
)

func object(namesAndTypes ...any) schema.Type {
	t := schema.Type{Kind: schema.Struct}
	for i := 0; i < len(namesAndTypes); i += 2 {
		t.Fields = append(t.Fields, schema.Field{Name: namesAndTypes[i].(string), Type: namesAndTypes[i+1].(schema.Type)})
	}
	return t
}

func TestTheShreddingOfMostRowsIsChosen(t *testing.T) {
	long, text := schema.Type{Kind: schema.Int64}, schema.Type{Kind: schema.String}
	decimal := func(digits int) schema.Type { return schema.Type{Kind: schema.Decimal, Precision: digits, Scale: 1} }
	type file struct {
		shredding schema.Type
		rows      int64
	}
	for want, files := range map[string][]file{
		"variant":                      {{untyped, 5}},
		"struct<a: bigint>":            {{untyped, 5000}, {object("a", long), 1}},
		"struct<a: bigint, b: string>": {{object("b", text), 10}, {object("a", long), 20}},
		"struct<a: string>":            {{object("a", long), 10}, {object("a", text), 6}, {object("a", text), 6}},
		"struct<common: bigint>":       {{object("common", long), 100}, {object("rare", long), 5}},
		"decimal(7,1)":                 {{decimal(2), 4}, {decimal(7), 4}, {decimal(12), 5}},
		"bigint":                       {{object("a", long), 1}, {long, 2}},
	} {
		var tally Tally
		for _, f := range files {
			tally.Add(f.shredding, f.rows)
		}
		if got := tally.Shredding().String(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAUnionIsNoWiderThanJavaWouldInfer(t *testing.T) {
	var tally Tally
	for file := range 3 {
		var fields []any
		for i := range 200 {
			fields = append(fields, fmt.Sprint(file, "-", i), schema.Type{Kind: schema.Int64})
		}
		tally.Add(object(fields...), int64(10+file))
	}
	fields := tally.Shredding().Fields
	if len(fields) != maxFields || fields[0].Name[0] != '1' {
		t.Errorf("got %d fields from %s on, want %d of the two larger files", len(fields), fields[0].Name, maxFields)
	}
}
