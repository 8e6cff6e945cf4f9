package schema

import (
	"math"
	"testing"
)

func TestValuesSurviveFormatAndParse(t *testing.T) {
	for _, c := range []struct {
		typ           Type
		input, output string
	}{
		{Type{Kind: Boolean}, "TRUE", "true"},
		{Type{Kind: Int8}, "-128", "-128"},
		{Type{Kind: Float}, "0.1", "0.1"},
		{Type{Kind: Decimal, Precision: 9, Scale: 2}, "-.5", "-0.50"},
		{Type{Kind: Date}, "1969-12-31", "1969-12-31"},
		{Type{Kind: Time, Precision: 6}, "13:45", "13:45:00"},
		{Type{Kind: Timestamp, Precision: 9}, "0001-01-01 00:00:00.000000001", "0001-01-01T00:00:00.000000001"},
		{Type{Kind: TimestampTZ, Precision: 6}, "2026-01-01 01:00:00+02:00", "2025-12-31T23:00:00Z"},
		{Type{Kind: UUID}, "00112233445566778899AABBCCDDEEFF", "00112233-4455-6677-8899-aabbccddeeff"},
	} {
		value, err := Parse(c.typ, c.input)
		if err != nil || Format(c.typ, value) != c.output {
			t.Errorf("%s %q: got %v, %v; want %s", c.typ, c.input, value, err, c.output)
			continue
		}
		if again, err := Parse(c.typ, c.output); err != nil || Compare(value, again) != 0 {
			t.Errorf("%s %q reads back as %v, %v", c.typ, c.output, again, err)
		}
	}
}

func TestParseRefusesWhatItWouldHaveToRound(t *testing.T) {
	for input, typ := range map[string]Type{
		"128": {Kind: Int8}, "1.5": {Kind: Int64}, "0.001": {Kind: Decimal, Precision: 9, Scale: 2},
		"01/02/2026": {Kind: Date}, "2026-01-01T00:00:00Z": {Kind: Timestamp}, "ff": {Kind: Fixed, Length: 2},
	} {
		if value, err := Parse(typ, input); err == nil {
			t.Errorf("%s %q gave %v; want an error", typ, input, value)
		}
	}
}

func TestFloatsSortAsInJava(t *testing.T) {
	ascending := []Value{nil, math.Inf(-1), math.Copysign(0, -1), 0.0, math.Inf(1), math.NaN()}
	for i, a := range ascending {
		for j, b := range ascending {
			if got := Compare(a, b); (got < 0) != (i < j) || (got == 0) != (i == j) {
				t.Errorf("Compare(%v, %v) = %d", a, b, got)
			}
		}
	}
}

func TestOnlyLosslessChangesWiden(t *testing.T) {
	decimal := func(p, s int) Type { return Type{Kind: Decimal, Precision: p, Scale: s} }
	for _, c := range [][2]Type{
		{{Kind: Int16}, {Kind: Int64}}, {{Kind: Float}, {Kind: Double}}, {decimal(9, 2), decimal(20, 4)},
		{{Kind: Timestamp, Precision: 3}, {Kind: Timestamp, Precision: 9}},
	} {
		if !Widens(c[0], c[1]) || Widens(c[1], c[0]) {
			t.Errorf("%s should widen to %s, and not back", c[0], c[1])
		}
	}
	if Widens(decimal(9, 2), decimal(10, 4)) || Widens(Type{Kind: Int64}, Type{Kind: Double}) {
		t.Error("a change that loses digits counts as widening")
	}
}
