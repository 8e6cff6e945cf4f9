package compact

import (
	"bytes"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/iceberg/meta"
)

var textType, binaryType = schema.Type{Kind: schema.String}, schema.Type{Kind: schema.Binary}

func TestBoundsAreTruncatedToTwoUnits(t *testing.T) {
	const none = "no bound"
	for _, c := range []struct {
		typ          schema.Type
		value        schema.Value
		lower, upper string
	}{
		{textType, "", "", ""},
		{textType, "é😀", "é😀", "é😀"},
		{textType, "é😀x", "é😀", "é😁"},
		{textType, "a\uD7FFx", "a\uD7FF", "a\uE000"},
		{textType, "a\U0010FFFFx", "a\U0010FFFF", "b"},
		{textType, strings.Repeat("\U0010FFFF", 3), "\U0010FFFF\U0010FFFF", none},
		{textType, "a\xffx", none, none},
		{binaryType, []byte{1, 255, 0}, "\x01\xff", "\x02"},
		{binaryType, []byte{255, 255, 0}, "\xff\xff", none},
		{schema.Type{Kind: schema.Fixed, Length: 3}, []byte("abc"), "abc", "abc"},
	} {
		show := func(bound []byte, ok bool) string { return map[bool]string{true: string(bound), false: none}[ok] }
		if lower, upper := show(lowerBound(c.typ, c.value, 2)), show(upperBound(c.typ, c.value, 2)); lower != c.lower || upper != c.upper {
			t.Errorf("%q has the bounds %q and %q, want %q and %q", c.value, lower, upper, c.lower, c.upper)
		}
	}
}

func TestTruncatedBoundsEncloseTheirValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value, length := rapid.String().Draw(t, "value"), rapid.IntRange(1, 5).Draw(t, "length")
		lower, _ := lowerBound(textType, value, length)
		upper, bounded := upperBound(textType, value, length)
		if bytes.Compare(lower, []byte(value)) > 0 || bounded && (string(upper) < value || !utf8.Valid(upper)) {
			t.Fatalf("%q is not within %q and %q", value, lower, upper)
		}
	})
}

func TestMetricsFollowTheModesAndTheCap(t *testing.T) {
	layout := &meta.Layout{SortedBy: []int{3}, Schema: &meta.Schema{Names: map[int]string{}}}
	output := rewrite.Output{Columns: map[int]rewrite.ColumnMetrics{}}
	for id, name := range []string{"first", "second", "capped", "sorted", "counted"} {
		layout.Schema.Fields, layout.Schema.Names[id] = append(layout.Schema.Fields, schema.Field{ID: id, Name: name, Type: textType}), name
		output.Columns[id] = rewrite.ColumnMetrics{Values: 1, Stats: schema.Stats{Lower: "a", Upper: "a"}}
	}
	config, err := newMetricsConfig(meta.Properties{
		"write.metadata.metrics.max-inferred-column-defaults": "2", "write.metadata.metrics.column.counted": "Counts",
	}, layout)
	if err != nil {
		t.Fatal(err)
	}
	m := config.of(output)
	for id, want := range [][2]bool{{true, true}, {true, true}, {false, false}, {true, true}, {true, false}} {
		if got := [2]bool{m.Values[id] == 1, m.Upper[id] != nil}; got != want {
			t.Errorf("%s has counts and bounds %v, want %v", layout.Schema.Names[id], got, want)
		}
	}
}
