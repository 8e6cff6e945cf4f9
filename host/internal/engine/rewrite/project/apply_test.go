package project

import (
	"strconv"
	"testing"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// requiredAsOptional returns the projection of a required column of text into an optional one.
func requiredAsOptional(t testing.TB) (*Projection, *column.Layout) {
	layout := func(isRequired bool) *column.Layout {
		key := schema.Field{ID: 1, Name: "key", Type: schema.Type{Kind: schema.String}, Required: isRequired}
		l, err := column.NewLayout(schema.Schema{key}, column.Storage{})
		if err != nil {
			t.Fatal(err)
		}
		return l
	}
	file := layout(true)
	p, err := New(file, layout(false), Hints{})
	if err != nil {
		t.Fatal(err)
	}
	return p, file
}

func rowNumbers(layout *column.Layout, rows int) *column.Batch {
	batch := column.NewBatch(layout.Leaves)
	for ; batch.Rows < rows; batch.Rows++ {
		batch.Columns[0].AppendScalar([]byte(strconv.Itoa(batch.Rows)))
	}
	return batch
}

func TestARequiredColumnIsReadAsAnOptionalOneWithoutNulls(t *testing.T) {
	p, file := requiredAsOptional(t)
	for _, rows := range []int{5, 0, 1, 100, 64, 3} {
		batch, err := p.Apply(rowNumbers(file, rows), 0)
		if err != nil {
			t.Fatal(err)
		}
		out := batch.Columns[0]
		if out.Rows != rows || len(out.Def) != rows {
			t.Fatalf("got %d rows and %d levels, wanted %d of each", out.Rows, len(out.Def), rows)
		}
		for row := range rows {
			if got := string(out.Scalar(row)); got != strconv.Itoa(row) {
				t.Fatalf("row %d of %d is %q, wanted its number", row, rows, got)
			}
		}
	}
}
