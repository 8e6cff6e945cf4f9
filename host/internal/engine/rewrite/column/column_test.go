package column_test

import (
	"reflect"
	"testing"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// sample holds an optional string and an optional list of optional strings:
//
//	"a"   ["x", null, "yy"]
//	null  null
//	""    []
//	"d"   ["z"]
func sample(t *testing.T) (*column.Layout, *column.Batch) {
	text := schema.Type{Kind: schema.String}
	layout, err := column.NewLayout(schema.Schema{
		{ID: 1, Name: "s", Type: text},
		{ID: 2, Name: "l", Type: schema.Type{Kind: schema.List, Fields: []schema.Field{{ID: 3, Type: text}}}},
	}, column.Storage{})
	if err != nil {
		t.Fatal(err)
	}
	b := column.NewBatch(layout.Leaves)
	scalar, list := b.Columns[0], b.Columns[1]
	scalar.AppendScalar([]byte("a"))
	scalar.AppendNull()
	scalar.AppendScalar(nil)
	scalar.AppendScalar([]byte("d"))
	for _, level := range [][2]int16{{3, 0}, {2, 1}, {3, 1}, {0, 0}, {1, 0}, {3, 0}} {
		list.AppendLevel(level[0], level[1])
	}
	for _, value := range []string{"x", "yy", "z"} {
		list.AppendValue([]byte(value))
	}
	b.Rows = 4
	return layout, b
}

func TestRowsAreGatheredInAnyOrderWithoutAllocating(t *testing.T) {
	layout, source := sample(t)
	out := column.NewBatch(layout.Leaves)
	allocations := testing.AllocsPerRun(2, func() {
		out.Reset()
		out.AppendRows(source, 3, 4)
		out.AppendRows(source, 0, 3)
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
	scalar, list := out.Columns[0], out.Columns[1]
	got := []any{
		scalar.Scalar(0), scalar.Scalar(1), scalar.Scalar(2), scalar.Scalar(3),
		list.Def, list.Rep, string(list.Value(0)), string(list.Value(2)), out.Rows,
	}
	want := []any{
		[]byte("d"), []byte("a"), []byte(nil), []byte{},
		[]int16{3, 3, 2, 3, 0, 1}, []int16{0, 0, 1, 1, 0, 0}, "z", "yy", 4,
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
}

func TestADigestSeesLevelsAndValuesButNotBatches(t *testing.T) {
	_, source := sample(t)
	var whole column.Digest
	whole.Add(source.Columns[1], 0, source.Rows)
	rowByRow := func(b *column.Batch) column.Sum {
		var digest column.Digest
		for row := range b.Rows {
			digest.Add(b.Columns[1], row, row+1)
		}
		return digest.Sum()
	}
	if whole.Sum() != rowByRow(source) {
		t.Error("the digest depends on the batches")
	}
	for name, change := range map[string]func(list *column.Column){
		"a null list becomes empty": func(list *column.Column) { list.Def[3] = 1 },
		"an element changes rows":   func(list *column.Column) { list.Rep[2], list.Rep[5] = 0, 1 },
		"a value changes":           func(list *column.Column) { list.Value(1)[0] = 'q' },
	} {
		_, changed := sample(t)
		if change(changed.Columns[1]); whole.Sum() == rowByRow(changed) {
			t.Errorf("missed: %s", name)
		}
	}
}
