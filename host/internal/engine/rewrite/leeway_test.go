package rewrite_test

import (
	"reflect"
	"testing"

	"maintd/host/internal/engine/rewrite"
)

func TestLeewayAllowsOneWrongFigure(t *testing.T) {
	for _, rows := range []int{100, 30_000} { // read whole, and in ranges
		good := pairFile(t, rows, noise(100))
		want := readRows(good.Location, pairs)
		for name, c := range map[string]struct {
			leeway      rewrite.Leeway
			bytes, rows int64 // by which the record is off
			failure     string
		}{
			"too many bytes":            {rewrite.ReadInSplits, 500, 0, ""},
			"a few bytes too few":       {rewrite.ReadInSplits, -50, 0, ""},
			"too many rows":             {rewrite.ReadInSplits, 0, 5, ""},
			"too few rows":              {rewrite.ReadInSplits, 0, -5, "should have"},
			"splits that miss rows":     {rewrite.ReadInSplits, 10 - good.Size, 0, "some readers miss its last rows"},
			"both":                      {rewrite.ReadInSplits, 500, 5, "should have"},
			"far too few bytes, whole":  {rewrite.ReadWhole, 10 - good.Size, 0, ""},
			"too few rows, whole":       {rewrite.ReadWhole, 0, -5, ""},
			"both, in a file read once": {rewrite.ReadWhole, 500, 5, "should have"},
		} {
			input := rewrite.Input{Location: good.Location, Size: good.Size + c.bytes, Rows: good.Rows + c.rows, Leeway: c.leeway}
			task, dir := newTask(t, pairs, input)
			task.Trace = c.leeway == rewrite.ReadInSplits
			outputs, err := newEngine(64*mib).Run(t.Context(), task, nil)
			switch {
			case c.failure != "":
				wantFailure(t, err, dir, good.Location, c.failure)
			case err != nil:
				t.Errorf("%s, %d rows: %v", name, rows, err)
			case len(outputs) != 1 || !reflect.DeepEqual(readRows(outputs[0].Location, pairs), want):
				t.Errorf("%s, %d rows: the %d outputs have other rows than the input", name, rows, len(outputs))
			}
		}
	}
}
