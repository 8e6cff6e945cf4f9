package binaryrow

import (
	"testing"

	"maintd/host/internal/base/fuzztest"
	"maintd/host/internal/base/schema"
)

// Each byte of choices is the type of a field.
func FuzzRowsOfManyFields(f *testing.F) {
	var choices []byte
	var types []schema.Type
	var values []schema.Value
	for i := range 70 { // more than the first word of null bits holds
		worked := workedRows[i%len(workedRows)]
		choices, types, values = append(choices, byte(i)), append(types, worked.t), append(values, worked.value)
		if i%23 == 0 {
			row, err := Encode(types, values)
			if err != nil {
				f.Fatal(err)
			}
			f.Add(row, choices)
		}
	}
	f.Fuzz(func(t *testing.T, row, choices []byte) {
		types := make([]schema.Type, len(choices))
		for i, choice := range choices {
			types[i] = workedRows[int(choice)%len(workedRows)].t
		}
		var values []schema.Value
		var err error
		fuzztest.Bounded(t, len(row), func() { values, err = Decode(row, types) })
		if err != nil {
			return
		}
		again, err := Encode(types, values)
		if err != nil {
			t.Fatal(err)
		}
		got, err := Decode(again, types)
		for i := range values {
			if err != nil || schema.Compare(got[i], values[i]) != 0 {
				t.Fatalf("%v came back as %v, %v", values, got, err)
			}
		}
	})
}
