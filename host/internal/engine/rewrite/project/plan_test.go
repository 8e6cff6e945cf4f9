package project

import (
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

func TestANameThatDiffersOnlyInCaseIsNotTakenForAbsent(t *testing.T) {
	layout := func(second string) *column.Layout {
		long := schema.Type{Kind: schema.Int64}
		l, err := column.NewLayout(schema.Schema{{ID: 1, Name: "id", Type: long}, {ID: 2, Name: second, Type: long}}, column.Storage{})
		if err != nil {
			t.Fatal(err)
		}
		return l
	}
	hints := Hints{IgnoreFileIDs: true, Names: []Name{{ID: 1, Names: []string{"id"}}, {ID: 2, Names: []string{"total"}}}}
	if _, err := New(layout("Total"), layout("total"), hints); fault.ClassOf(err) != fault.Unsupported {
		t.Errorf("got %v", err)
	}
	if _, err := New(layout("other"), layout("total"), hints); err != nil {
		t.Errorf("a column that is really absent: %v", err)
	}
}
