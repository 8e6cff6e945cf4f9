package rewrite_test

import (
	"testing"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/project"
)

// paddingCast declares a padding, and leaves text as it is.
type paddingCast int

func (paddingCast) From() schema.Type { return schema.Type{Kind: schema.String} }
func (c paddingCast) Padding() int    { return int(c) }

func (paddingCast) Start(*column.Node, *column.Leaf) project.Caster {
	return func(parts []*column.Column) (*column.Column, error) { return parts[0], nil }
}

func TestAFileWithAPaddingCastIsReadInBatches(t *testing.T) {
	columns := schema.Schema{
		{ID: 1, Name: "id", Type: schema.Type{Kind: schema.Int64}},
		{ID: 2, Name: "text", Type: schema.Type{Kind: schema.String}},
	}
	engine := newEngine(256 * mib)
	task, _ := newTask(t, columns)
	written, err := rewrite.WriteRows(t.Context(), engine.Store, task, [][]schema.Value{{int64(1), "a"}})
	if err != nil {
		t.Fatal(err)
	}
	for padding, wantDecoded := range map[paddingCast]int64{0: 1, 60_000: 2} {
		input := asInput(written[0])
		input.Casts = map[int]rewrite.Cast{2: padding}
		task, _ := newTask(t, columns, input)
		if paths := pathsOf(run(t, engine, task)); paths.Decoded != wantDecoded {
			t.Errorf("with a padding of %d, the paths are %+v; want %d values decoded", padding, paths, wantDecoded)
		}
	}
}
