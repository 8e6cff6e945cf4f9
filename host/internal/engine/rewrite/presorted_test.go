package rewrite_test

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/parquet/file"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/merge"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
)

func orderOf(fields ...merge.SortField) merge.Plan {
	return merge.Plan{Order: merge.Order{Fields: fields}}
}

var byFirstColumn = orderOf(merge.SortField{Term: merge.Term{ID: 1}})

// wasSorted tells a task that sorted its rows, which decodes every value, from one that moved pages.
func wasSorted(outputs []rewrite.Output) bool {
	paths := pathsOf(outputs)
	return paths.Spliced+paths.Copied+paths.Remapped+paths.Repaged == 0
}

func TestOnlyFilesThatAreInOrderAreConcatenated(t *testing.T) {
	type rows = [][]schema.Value
	ascending := merge.SortField{Term: merge.Term{ID: 1}}
	descending := merge.SortField{Term: merge.Term{ID: 1}, Descending: true, NullsLast: true}
	second := merge.SortField{Term: merge.Term{ID: 2}}
	byLength := merge.SortField{Term: merge.Term{ID: 2, Transform: func(v schema.Value) (schema.Value, error) {
		return int64(len(v.(string))), nil
	}}}
	long, minusZero := strings.Repeat("x", 3000), math.Copysign(0, -1)
	for name, c := range map[string]struct {
		order   []merge.SortField
		files   []rows
		isMoved bool
	}{
		"newest first":        {nil, []rows{{{5.0, ""}, {6.0, ""}}, {}, {{3.0, ""}}, {{1.0, ""}, {2.0, ""}}}, true},
		"a shared boundary":   {nil, []rows{{{2.0, ""}, {3.0, ""}}, {{2.0, ""}}, {{1.0, ""}, {2.0, ""}}}, true},
		"one inside another":  {nil, []rows{{{1.0, ""}, {3.0, ""}}, {{9.0, ""}}, {{2.0, ""}}}, false},
		"unsorted inside":     {nil, []rows{{{1.0, ""}, {3.0, ""}, {2.0, ""}, {4.0, ""}}, {{5.0, ""}}}, false},
		"nulls in one file":   {nil, []rows{{{2.0, ""}}, {{nil, ""}, {1.0, ""}}}, true},
		"nulls in each file":  {nil, []rows{{{nil, ""}, {1.0, ""}}, {{nil, ""}, {2.0, ""}}}, false},
		"NaN in one file":     {nil, []rows{{{2.0, ""}, {math.NaN(), ""}}, {{1.0, ""}}}, true},
		"NaN in each file":    {nil, []rows{{{1.0, ""}, {math.NaN(), ""}}, {{2.0, ""}, {math.NaN(), ""}}}, false},
		"zeros as Spark sees": {nil, []rows{{{0.0, ""}, {minusZero, ""}}, {{1.0, ""}}}, false},
		"descending": {
			[]merge.SortField{descending}, []rows{{{2.0, ""}, {nil, ""}}, {{4.0, ""}, {3.0, ""}}}, true,
		},
		"the wrong direction": {
			[]merge.SortField{descending}, []rows{{{3.0, ""}, {4.0, ""}}, {{1.0, ""}, {2.0, ""}}}, false,
		},
		"a second key that agrees": {
			[]merge.SortField{ascending, second}, []rows{{{2.0, "b"}, {3.0, "a"}}, {{1.0, "z"}, {2.0, "a"}}}, true,
		},
		"a second key that does not": {
			[]merge.SortField{ascending, second}, []rows{{{1.0, "a"}, {2.0, "b"}}, {{2.0, "a"}, {3.0, "a"}}}, false,
		},
		"text that differs late": {
			[]merge.SortField{second}, []rows{{{1.0, long + "c"}}, {{1.0, long + "a"}, {1.0, long + "b"}}}, true,
		},
		"text that overlaps late": {
			[]merge.SortField{second}, []rows{{{1.0, long + "a"}, {1.0, long + "c"}}, {{1.0, long + "b"}}}, false,
		},
		"in a transform's order": {[]merge.SortField{byLength}, []rows{{{1.0, "aaa"}}, {{1.0, "z"}, {1.0, "bb"}}}, true},
		"in its column's order":  {[]merge.SortField{byLength}, []rows{{{1.0, "aa"}, {1.0, "b"}}, {{1.0, "c"}}}, false},
	} {
		t.Run(name, func(t *testing.T) {
			columns := schema.Schema{field(1, schema.Double), field(2, schema.String)}
			columns[0].Required = false
			if c.order == nil {
				c.order = []merge.SortField{ascending}
			}
			task, _ := newTask(t, columns)
			task.Trace = true
			var want []placed
			for i, rows := range c.files {
				var stored []any
				for position, row := range rows {
					stored = append(stored, record{1: row[0], 2: row[1]})
					want = append(want, placed{record{1: row[0], 2: row[1]}, i, position})
				}
				task.Inputs = append(task.Inputs, foreignFile{}.write(t, columns, stored))
			}
			orderOf(c.order...).Install(&task)
			outputs := run(t, newEngine(64*mib), task)
			if wasSorted(outputs) == c.isMoved {
				t.Errorf("the values took the paths %+v; want pages moved: %v", pathsOf(outputs), c.isMoved)
			}
			task.Trace = false // rows that tie may be in any order
			slices.SortStableFunc(want, comparePlaced(c.order, columns))
			wantPlaced(t, nil, task, outputs, want)
		})
	}
}

func comparePlaced(fields []merge.SortField, columns schema.Schema) func(a, b placed) int {
	keyOf := func(p placed) (key []schema.Value) {
		for _, f := range fields {
			key = append(key, valueOf(f.Term, columns, p.row))
		}
		return key
	}
	return func(a, b placed) int { return compareBy(fields, keyOf(a), keyOf(b)) }
}

// Sorted rows are cut into files, which are shuffled, written under an older schema, and lose
// some rows. Every second case has two rows of one file swapped.
func TestSortedFilesInAnyOrderGiveSortedRowsThatCanBeFollowed(t *testing.T) {
	var moved, sorted int
	for seed := range 40 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g := newGenerator(seed)
			old := structOf(append([]schema.Field{g.field(0), g.field(0)}, g.fields(2)...)).Type
			current := g.evolve(old)
			serial := field(900, schema.Int64)
			old.Fields, current.Fields = append(old.Fields, serial), append(current.Fields, serial)
			var fields []merge.SortField
			for len(fields) == 0 || g.oneIn(2) {
				fields = append(fields, merge.SortField{Term: g.term(current.Fields), Descending: g.oneIn(2), NullsLast: g.oneIn(2)})
			}
			fields = append(fields, merge.SortField{Term: merge.Term{ID: serial.ID}})
			compare := comparePlaced(fields, current.Fields)
			read := func(row any) placed { return placed{row: projected(row, old, current, nil).(record)} }

			rows := g.rows(old.Fields, 120)
			for i, row := range rows {
				row.(record)[serial.ID] = int64(i)
			}
			slices.SortFunc(rows, func(a, b any) int { return compare(read(a), read(b)) })
			files := slices.Collect(slices.Chunk(rows, 20))
			g.Shuffle(len(files), func(i, j int) { files[i], files[j] = files[j], files[i] })
			isSwapped := seed%2 == 1
			if isSwapped {
				files[5][18], files[5][19] = files[5][19], files[5][18]
			}
			task, _ := newTask(t, current.Fields)
			task.Trace, task.Sizes.Split = true, pick[int64](g, 0, 2<<10)
			var want []placed
			for i, rows := range files {
				input, dead := foreignFile{groupRows: 19}.write(t, old.Fields, rows), roaring64.New()
				if i < 3 {
					dead = g.somePositions(len(rows))
					input.Deleted = deleting(dead)
				}
				task.Inputs = append(task.Inputs, input)
				for position, row := range rows {
					if !dead.ContainsInt(position) {
						want = append(want, placed{read(row).row, i, position})
					}
				}
			}
			slices.SortFunc(want, compare)
			orderOf(fields...).Install(&task)
			engine := newEngine(64 * mib)
			outputs := run(t, engine, task)
			defer rewrite.Release(outputs)
			if wasSorted(outputs) {
				sorted++
			} else {
				moved++
			}

			var handover bytes.Buffer // as from a worker
			must(0, rewrite.Pack(gob.NewEncoder(&handover), outputs))
			wantPlaced(t, g, task, must(engine.Unpack(gob.NewDecoder(&handover))), want)
		})
	}
	if moved != 20 || sorted != 20 {
		t.Errorf("%d tasks moved pages and %d sorted rows; want 20 of each", moved, sorted)
	}
}

// numberedFile has rows of about 100 bytes that do not compress, with the keys first, first+step and so on.
func numberedFile(t testing.TB, first, step, rows int) rewrite.Input {
	g, values := newGenerator(first), make([][]schema.Value, rows)
	for i := range values {
		values[i] = []schema.Value{int64(first + i*step), g.bytes(100)}
	}
	task, _ := newTask(t, pairs)
	return asInput(must(rewrite.WriteRows(t.Context(), store.New(nil), task, values))[0])
}

func TestSmallInputsOfASortCostOneRequest(t *testing.T) {
	for name, inputs := range map[string][]rewrite.Input{
		"in order":    {numberedFile(t, 10, 1, 10), numberedFile(t, 0, 1, 10)},
		"overlapping": {numberedFile(t, 1, 2, 10), numberedFile(t, 0, 2, 10)},
	} {
		task, _ := newTask(t, pairs, inputs...)
		byFirstColumn.Install(&task)
		engine, files := newEngine(64*mib), storetest.Wrap(store.New(nil))
		engine.Store = files
		run(t, engine, task)
		for _, input := range inputs {
			calls := slices.DeleteFunc(files.Calls(), func(c storetest.Call) bool { return c.Location != input.Location })
			if len(calls) != 1 {
				t.Errorf("%s: an input took the calls %v; want one", name, calls)
			}
		}
	}
}

// rowGroupSizes reads a footer with another reader than the engine's.
func rowGroupSizes(location string) (sizes []int64) {
	reader := must(file.OpenParquetFile(location, false))
	defer func() { _ = reader.Close() }()
	for i := range reader.NumRowGroups() {
		sizes = append(sizes, reader.MetaData().RowGroup(i).TotalCompressedSize())
	}
	return sizes
}

func TestSortedOutputsHaveSmallRowGroupsUnlessTheTableSetsASize(t *testing.T) {
	var disjoint, overlapping, tiny []rewrite.Input
	for i := range 8 {
		disjoint = append(disjoint, numberedFile(t, (7-i)*7000, 1, 7000))
		overlapping = append(overlapping, numberedFile(t, i, 8, 7000))
	}
	for i := range 100 {
		tiny = append(tiny, numberedFile(t, i*560, 1, 560))
	}
	rewritten := func(inputs []rewrite.Input, rowGroupBytes int64) rewrite.Output {
		task, _ := newTask(t, pairs, inputs...)
		task.Writer.RowGroupBytes = rowGroupBytes
		task.Writer.PageRows = 4000 // wantSoundIndexes reads no longer pages
		byFirstColumn.Install(&task)
		return run(t, newEngine(256*mib), task)[0]
	}

	output := rewritten(disjoint, 0)
	if groups := len(output.RowGroupOffsets); groups != 8 || output.Paths != (rewrite.Paths{Spliced: 2 * output.Rows}) {
		t.Errorf("8 files in order gave %d row groups, by the paths %+v; want each spliced", groups, output.Paths)
	}
	for name, inputs := range map[string][]rewrite.Input{"overlapping": overlapping, "tiny": tiny} {
		output := rewritten(inputs, 0)
		sizes := rowGroupSizes(output.Location)
		if len(sizes) < 3 || slices.Max(sizes) > 2*mib || slices.Min(sizes[:len(sizes)-1]) < mib {
			t.Errorf("%s files gave row groups of %v bytes; want 1 to 2 MiB", name, sizes)
		}
		wantSoundIndexes(t, output.Location)
		if groups := len(rewritten(inputs, 32*mib).RowGroupOffsets); groups != 1 {
			t.Errorf("%s files gave %d row groups under a size of 32 MiB; want 1", name, groups)
		}
	}
}
