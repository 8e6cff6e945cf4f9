package rewrite_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/sharedmap"
)

const mapID, mapKeyID = 1001, 1002

func mapColumns(value schema.Field) schema.Schema {
	key, m := field(mapKeyID, schema.String), field(mapID, schema.Map)
	key.Required, value.Required = true, false
	m.Type.Fields = []schema.Field{key, value}
	return schema.Schema{field(1000, schema.Int64), m, field(1003, schema.String)}
}

func shreddedMap(columns int, placement sharedmap.Placement) rewrite.Shredding {
	return rewrite.Shredding{Maps: map[int]sharedmap.Shredding{mapID: {Columns: columns, Placement: placement}}}
}

// withSortedEntries keeps entries with the same key in their order.
func withSortedEntries(rows []any) []any {
	for _, row := range rows {
		entries, _ := row.(record)[mapID].([]any)
		slices.SortStableFunc(entries, func(a, b any) int {
			return cmp.Compare(a.(record)[mapKeyID].(string), b.(record)[mapKeyID].(string))
		})
	}
	return rows
}

func TestMapsKeepTheirEntriesFromOneShreddingToAnother(t *testing.T) {
	for seed := range 30 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := newGenerator(seed)
			table := variantTable{t, mapColumns(g.field(2)), rewrite.Dialect{}}
			table.columns[1].Required = g.oneIn(3)
			anyShredding := func() rewrite.Shredding {
				return shreddedMap(1+g.IntN(4), pick(g, sharedmap.LeastRecentlyUsed, sharedmap.Plain, sharedmap.Sequential))
			}
			var inputs []rewrite.Input
			var want []any
			for file := range 3 {
				rows := make([]any, 1+g.IntN(100))
				for i := range rows {
					rows[i] = g.value(structOf(table.columns))
					entries, _ := rows[i].(record)[mapID].([]any)
					for _, entry := range entries {
						entry.(record)[mapKeyID] = pick(g, "", "a", "b", "<é>", "\"", fmt.Sprint(file))
					}
				}
				input := foreignFile{}.write(t, table.columns, rows)
				if !g.oneIn(4) {
					input = asInput(table.rewrite(anyShredding(), input))
				}
				inputs, want = append(inputs, input), append(want, rows...)
			}
			task := table.task(anyShredding(), inputs...)
			task.Sizes.Split = pick[int64](g, 0, 4<<10)
			inputs = nil
			for _, output := range run(t, newEngine(64*mib), task) {
				if len(output.Columns) != 2 {
					t.Errorf("got metrics for %d fields, want them for the two beside the map", len(output.Columns))
				}
				inputs = append(inputs, asInput(output))
			}
			got := readRows(table.rewrite(rewrite.Shredding{}, inputs...).Location, table.columns)
			wantRows(t, withSortedEntries(got), withSortedEntries(want))
		})
	}
}

func TestAKeyThatAShreddedMapCannotStoreLeavesItsFileAlone(t *testing.T) {
	table := variantTable{t, mapColumns(field(5, schema.Int64)), paimonDialect}
	input := foreignFile{}.write(t, table.columns, []any{record{mapID: []any{record{mapKeyID: "\xff"}}}})

	_, err := newEngine(64*mib).Run(t.Context(), table.task(shreddedMap(2, sharedmap.Plain), input), nil)

	if culprit := rewrite.Blame(err); culprit == nil || fault.ClassOf(culprit.Cause) != fault.Unsupported {
		t.Errorf("got the error %v, want one that calls the file unsupported", err)
	}
}
