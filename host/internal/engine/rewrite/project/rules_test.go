package project

import (
	"bytes"
	"errors"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

func layoutOf(t *testing.T, types ...schema.Type) *column.Layout {
	t.Helper()
	var columns schema.Schema
	for i, of := range types {
		columns = append(columns, schema.Field{ID: i + 1, Name: string(rune('a' + i)), Type: of, Required: true})
	}
	layout, err := column.NewLayout(columns, column.Storage{Int96: true})
	if err != nil {
		t.Fatal(err)
	}
	return layout
}

func int32Of(n int32) []byte { return le.AppendUint32(nil, uint32(n)) }
func int64Of(n int64) []byte { return le.AppendUint64(nil, uint64(n)) }

func int96Of(day int32, ofDay int64) []byte { return append(int64Of(ofDay), int32Of(2440588+day)...) }

// The values that are wanted are those that Java shows in test/interop/imported.
func TestValuesAreReadAsTheFormatReadsThem(t *testing.T) {
	timestamp := func(precision int) schema.Type { return schema.Type{Kind: schema.Timestamp, Precision: precision} }
	integer, long, tiny := schema.Type{Kind: schema.Int32}, schema.Type{Kind: schema.Int64}, schema.Type{Kind: schema.Int8}
	cents := schema.Type{Kind: schema.Decimal, Precision: 4, Scale: 2}
	iceberg, paimon := Rules{Format: Iceberg}, Rules{Format: Paimon}
	writtenAs := func(written schema.Type) Rules {
		return Rules{Format: Paimon, WrittenTypes: map[int]schema.Type{1: written}}
	}
	const lastNanosecond = 86_400e9 - 1
	for name, c := range map[string]struct {
		rules                              Rules
		stored, table                      schema.Type
		isUnsigned, isIndexed, isAmbiguous bool
		value, want                        []byte // want is nil if the value is refused
	}{
		"INT96 before 1970":        {rules: iceberg, stored: timestamp(9), table: timestamp(6), value: int96Of(-1, lastNanosecond), want: int64Of(-1)},
		"Iceberg, a negative time": {rules: iceberg, stored: timestamp(9), table: timestamp(6), value: int96Of(0, -1500), want: int64Of(-1)},
		"Paimon, a negative time":  {rules: paimon, stored: timestamp(9), table: timestamp(6), value: int96Of(0, -1500), want: int64Of(-2)},
		"INT96 past a long":        {rules: iceberg, stored: timestamp(9), table: timestamp(6), value: int96Of(2e9, 0)},
		"cut, then widened":        {rules: writtenAs(timestamp(0)), stored: timestamp(9), table: timestamp(6), value: int96Of(0, 1_999_999), want: int64Of(1000)},
		"no unit, then widened":    {rules: writtenAs(timestamp(3)), stored: long, table: timestamp(6), isIndexed: true, value: int64Of(7), want: int64Of(7000)},
		"no unit":                  {rules: iceberg, stored: long, table: timestamp(6), value: int64Of(7), want: int64Of(7)},
		"no unit and no rules":     {stored: long, table: timestamp(6), value: int64Of(7)},
		"milliseconds":             {rules: iceberg, stored: timestamp(3), table: timestamp(6), value: int64Of(7), want: int64Of(7000)},
		"indexed milliseconds":     {rules: paimon, stored: timestamp(3), table: timestamp(6), isIndexed: true, isAmbiguous: true},
		"Iceberg, unsigned":        {rules: iceberg, stored: integer, isUnsigned: true, table: long, value: int32Of(-1)},
		"Paimon, unsigned":         {rules: paimon, stored: integer, isUnsigned: true, table: long, value: int32Of(-1), want: int64Of(1<<32 - 1)},
		"wrapped, then widened":    {rules: writtenAs(tiny), stored: integer, table: integer, value: int32Of(200), want: int32Of(-56)},
		"an unscaled number":       {rules: paimon, stored: long, table: cents, value: int64Of(-125), want: int32Of(-125)},
		"too many digits":          {rules: paimon, stored: integer, table: cents, value: int32Of(10_000)},
		"a long under a date":      {rules: paimon, stored: long, table: schema.Type{Kind: schema.Date}, value: int64Of(1)},
		"another scale":            {rules: iceberg, stored: cents, table: schema.Type{Kind: schema.Decimal, Precision: 9, Scale: 3}, isAmbiguous: true},
	} {
		t.Run(name, func(t *testing.T) {
			file := layoutOf(t, c.stored)
			file.Leaves[0].Unsigned = c.isUnsigned
			p, err := New(file, layoutOf(t, c.table), Hints{Rules: c.rules, HasDictionary: func(*column.Leaf) bool { return c.isIndexed }})
			if _, isAmbiguous := errors.AsType[*AmbiguousError](err); isAmbiguous != c.isAmbiguous || err != nil && !isAmbiguous {
				t.Fatalf("got the error %v", err)
			}
			if c.isAmbiguous {
				return
			}
			in := column.NewBatch(file.Leaves)
			in.Columns[0].AppendScalar(c.value)
			in.Rows = 1
			out, err := p.Apply(in, 0)
			switch {
			case c.want == nil:
				if fault.ClassOf(err) != fault.Unsupported {
					t.Errorf("got the error %v, want a refusal", err)
				}
			case err != nil:
				t.Error(err)
			case !bytes.Equal(out.Columns[0].Value(0), c.want):
				t.Errorf("got %x, want %x", out.Columns[0].Value(0), c.want)
			}
		})
	}
}

func TestStoredBoundsAreNotUsedForValuesThatWrap(t *testing.T) {
	p, err := New(layoutOf(t, schema.Type{Kind: schema.Int32}), layoutOf(t, schema.Type{Kind: schema.Int8}), Hints{Rules: Rules{Format: Paimon}})
	if err != nil {
		t.Fatal(err)
	}
	if bound := p.Bound(0, int32Of(5)); bound != nil {
		t.Errorf("got the bound %x, which -200 exceeds once it wraps", bound)
	}
}

func TestAPositionIsAFieldIDAndNoPlaceInTheSchema(t *testing.T) {
	long := schema.Type{Kind: schema.Int64}
	file, table := layoutOf(t, long, long, long), layoutOf(t, long, long)
	for _, child := range file.Root.Children {
		child.ID = column.NoID
	}
	table.Root.Children[0].ID, table.Root.Children[1].ID = 3, 1
	p, err := New(file, table, Hints{Rules: Rules{Format: Iceberg, ByPosition: true}})
	if err != nil {
		t.Fatal(err)
	}
	if len(p.Reads) != 2 || p.Reads[0].Name() != "c" || p.Reads[1].Name() != "a" {
		t.Errorf("got the columns %v", p.Reads)
	}
	if file.Root.Children[0].ID != column.NoID {
		t.Error("the layout, which later files share, was changed")
	}
}

func TestAFileIsNotReadByPositionIfThatLosesANamedColumn(t *testing.T) {
	long := schema.Type{Kind: schema.Int64}
	file, table := layoutOf(t, long, long), layoutOf(t, long, long)
	for _, child := range file.Root.Children {
		child.ID = column.NoID
	}
	table.Root.Children[0].ID, table.Root.Children[1].ID = 1, 3
	columns := schema.Schema{{ID: 1, Name: "a", Type: long}, {ID: 3, Name: "b", Type: long}}
	for name, hints := range map[string]Hints{
		"data":    {Rules: Rules{Format: Iceberg, ByPosition: true}, TableIDs: NewTableIDs(columns, 3, 1000)},
		"deletes": {Rules: Rules{Format: Iceberg, ByPosition: true, NamesMustAgree: true}},
	} {
		_, err := New(file, table, hints)
		if _, isAmbiguous := errors.AsType[*AmbiguousError](err); !isAmbiguous {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
