package rewrite_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/merge"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
)

// These tests run the operators of package merge through the engine, on the model's nested rows.

// cramp leaves a task's operators only so much room.
func cramp(task *rewrite.Task, room int64) {
	pipeline := task.Pipeline
	task.Pipeline = func(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink) error {
		if err := w.Charge(max(w.Room()-room, 0)); err != nil {
			return err
		}
		if pipeline == nil {
			return sink.Drain(ctx, w.Open(w.Inputs(), w.Layout()))
		}
		return pipeline(ctx, w, sink)
	}
}

// runCramped also checks that the task needs the disk if it should.
func runCramped(t *testing.T, task rewrite.Task, room int64, mustSpill bool) []rewrite.Output {
	t.Helper()
	cramp(&task, room)
	engine := newEngine(24 * mib)
	if engine.SpillSize = 1; mustSpill {
		_, err := engine.Run(t.Context(), task, nil)
		wantFailure(t, err, filepath.Dir(task.Locate(0)), "limits.spill_size")
	}
	engine.SpillSize = 0
	return run(t, engine, task)
}

// lookUp returns a field's value, and how many of it and its structs are present.
func lookUp(fields []schema.Field, row any, id int) (value schema.Value, depth int) {
	for _, f := range fields {
		if _, inside := schema.Schema(f.Type.Fields).Find(id); f.ID != id && !inside {
			continue
		}
		if value = row.(record)[f.ID]; value == nil {
			return nil, 0
		}
		if f.ID != id {
			value, depth = lookUp(f.Type.Fields, value, id)
		}
	}
	return value, depth + 1
}

func (g *generator) term(columns schema.Schema) merge.Term {
	term := merge.Term{ID: pick(g, columns.Scalars()...).ID}
	switch g.IntN(4) {
	case 0:
		term.Transform = func(v schema.Value) (schema.Value, error) { return v, nil }
	case 1:
		term.Transform = func(v schema.Value) (schema.Value, error) {
			return []schema.Value{nil, "b", "a\x00", "a"}[len(fmt.Sprint(v))%4], nil
		}
	}
	return term
}

func valueOf(term merge.Term, columns schema.Schema, row record) schema.Value {
	value, _ := lookUp(columns, row, term.ID)
	if value != nil && term.Transform != nil {
		return must(term.Transform(value))
	}
	return value
}

func compareBy(fields []merge.SortField, a, b []schema.Value) int {
	for i, f := range fields {
		order := schema.Compare(a[i], b[i])
		if nulls := a[i] == nil || b[i] == nil; nulls && f.NullsLast || !nulls && f.Descending {
			order = -order
		}
		if order != 0 {
			return order
		}
	}
	return 0
}

func TestSortedAndRoutedRowsAreThoseOfAStableSort(t *testing.T) {
	for seed := range 24 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g, large := newGenerator(seed), seed%6 == 0
			columns := append(schema.Schema{g.field(0), g.field(0)}, g.fields(2)...)
			task, _ := newTask(t, columns)
			task.Trace, task.Sizes.Split = seed%4 != 3, pick[int64](g, 0, 30<<10)
			var plan merge.Plan
			var fields []merge.SortField
			if seed%2 == 1 || seed == 6 {
				plan.Routing = &merge.Routing{Target: func(values []schema.Value) (rewrite.Target, error) { return rewrite.Target{Tag: values}, nil }}
				for range 1 + seed%4/2 {
					term := g.term(columns)
					for large && term.Transform == nil || large && fmt.Sprint(must(term.Transform(1))) == "1" { // few partitions
						term = g.term(columns)
					}
					plan.Routing.Terms, fields = append(plan.Routing.Terms, term), append(fields, merge.SortField{Term: term})
				}
			}
			routed := len(fields)
			for len(fields) == 0 || !g.oneIn(3) {
				fields = append(fields, merge.SortField{Term: g.term(columns), Descending: g.oneIn(2), NullsLast: g.oneIn(2)})
			}
			plan.Order.Fields = fields[routed:]
			var want []placed
			keys := map[[2]int][]schema.Value{}
			keyOf := func(p placed) []schema.Value { return keys[[2]int{p.input, p.position}] }
			for i := range 4 {
				rows := g.rows(columns, map[bool]int{true: 2600, false: g.IntN(25)}[large])
				task.Inputs = append(task.Inputs, foreignFile{groupRows: 400}.write(t, columns, rows))
				for position, row := range rows {
					want = append(want, placed{row.(record), i, position})
					for _, f := range fields {
						keys[[2]int{i, position}] = append(keys[[2]int{i, position}], valueOf(f.Term, columns, row.(record)))
					}
				}
			}
			slices.SortStableFunc(want, func(a, b placed) int { return compareBy(fields, keyOf(a), keyOf(b)) })
			plan.Install(&task)
			outputs := runCramped(t, task, int64(300+seed/6%4*200)<<10, large)
			wantPlaced(t, g, task, outputs, want)
			for _, output := range outputs {
				for _, p := range want[:output.Rows] {
					if tag, _ := output.Tag.([]schema.Value); compareBy(fields[:routed], tag, keyOf(p)) != 0 {
						t.Fatalf("a row of %v is in a file of %v", keyOf(p)[:routed], tag)
					}
				}
				want = want[output.Rows:]
			}
		})
	}
}

func TestASortOfManyPassesIsStable(t *testing.T) {
	g := newGenerator(1)
	var inputs []rewrite.Input
	var want []placed
	for i := range 45 {
		inputs = append(inputs, pairFile(t, 150+g.IntN(100), func() []byte { return g.bytes(200) }))
		for position, row := range readRows(inputs[i].Location, pairs) {
			want = append(want, placed{row.(record), i, position})
		}
	}
	slices.SortStableFunc(want, func(a, b placed) int { return b.position - a.position })
	for _, room := range []int64{0, 600 << 10} {
		task, _ := newTask(t, pairs, inputs...)
		task.Trace = true
		merge.Plan{Order: merge.Order{Fields: []merge.SortField{{Term: merge.Term{ID: 1}, Descending: true}}}}.Install(&task)
		wantPlaced(t, g, task, runCramped(t, task, room, true), want)
	}
}

func TestEqualityDeletesRemoveExactlyTheRowsThatTheyReach(t *testing.T) {
	var removed, kept int
	for seed := range 24 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			g, large := newGenerator(seed), seed%12 == 0
			old := structOf(append([]schema.Field{g.field(0)}, g.fields(2)...)).Type
			all := g.evolve(old)
			all.Fields = append(all.Fields, field(900, schema.Binary))
			old.Fields = append(old.Fields, field(900, schema.Binary))
			columns, scalars := all.Fields[1:], schema.Schema(all.Fields).Scalars() // the first was dropped
			task, _ := newTask(t, columns)
			task.Trace = true
			reach := func() merge.Reach { return merge.Reach{Sequence: g.Int64N(4), Scope: pick(g, "", "a", "a", "b")} }
			write := func(rows int) (rewrite.Input, []any) {
				stored := pick(g, old, all)
				values := g.rows(stored.Fields, rows)
				for _, row := range values {
					if large {
						row.(record)[900] = fmt.Appendf(nil, "%0400d", g.IntN(8000))
					}
				}
				input := foreignFile{}.write(t, stored.Fields, values)
				for i, row := range values {
					values[i] = projected(row, stored, all, nil)
				}
				return input, values
			}
			keyOf := func(row any, ids []int) (key string) {
				for _, id := range ids {
					value, depth := lookUp(all.Fields, row, id)
					key += fmt.Sprintf("%d:%d:%q ", id, depth, fmt.Sprint(value))
				}
				return key
			}
			deletes := &merge.EqualityDeletes{Schema: all.Fields}
			keys := make([]map[string]bool, 8)
			fieldSets := [][]int{{pick(g, scalars...).ID}, {pick(g, scalars...).ID, pick(g, scalars...).ID}}
			for i := range keys {
				file, rows := merge.EqualityFile{Reach: reach(), Fields: []int{900}}, 1200
				if !large {
					file.Fields, rows = pick(g, fieldSets...), g.IntN(5)
				} else {
					file.Reach.Sequence = int64(4 - i%4) // older deletes of a key follow newer ones
				}
				var values []any
				file.Input, values = write(rows)
				deletes.Files, keys[i] = append(deletes.Files, file), map[string]bool{}
				for _, row := range values {
					keys[i][keyOf(row, file.Fields)] = true
				}
			}
			var want []placed
			for i := range 4 {
				input, rows := write(map[bool]int{true: 700, false: 60}[large])
				data, dead := reach(), g.somePositions(len(rows))
				if large && i < 2 {
					data = merge.Reach{Scope: "a", Sequence: int64(2 * i)}
					dead.Clear()
				}
				if !dead.IsEmpty() {
					input.Deleted = deleting(dead)
				}
				task.Inputs, deletes.Data = append(task.Inputs, input), append(deletes.Data, data)
				for position, row := range rows {
					matches := false
					for n, file := range deletes.Files {
						applies := file.Reach.Sequence > data.Sequence && (file.Reach.Scope == "" || file.Reach.Scope == data.Scope)
						matches = matches || applies && keys[n][keyOf(row, file.Fields)]
					}
					if matches {
						removed++
					} else if !dead.ContainsInt(position) {
						kept++
						want = append(want, placed{projected(row, all, structOf(columns).Type, nil).(record), i, position})
					}
				}
			}
			merge.Plan{Deletes: deletes}.Install(&task)
			wantPlaced(t, g, task, runCramped(t, task, 300<<10, large), want)
		})
	}
	if removed < 500 || kept < 500 {
		t.Errorf("the cases removed %d rows and kept %d", removed, kept)
	}
}

func TestEqualityDeletesThatCannotBeComparedAreRefused(t *testing.T) {
	input := pairFile(t, 5, noise(1))
	for phrase, fields := range map[string][]int{"names no fields": nil, "compares field 7": {1, 7}} {
		task, dir := newTask(t, pairs, input)
		files := []merge.EqualityFile{{Input: input, Fields: fields, Reach: merge.Reach{Sequence: 1}}}
		merge.Plan{Deletes: &merge.EqualityDeletes{Schema: pairs, Files: files, Data: make([]merge.Reach, 1)}}.Install(&task)
		_, err := newEngine(64*mib).Run(t.Context(), task, nil)
		wantFailure(t, err, dir, phrase, input.Location)
	}
}

func joining(t *testing.T, columns schema.Schema, ranges []merge.RowRange) (rewrite.Task, string) {
	task, dir := newTask(t, columns)
	for _, r := range ranges {
		for _, part := range r.Parts {
			task.Inputs = append(task.Inputs, part.Inputs...)
		}
		task.Needs.Readers = max(task.Needs.Readers, len(r.Parts))
	}
	task.Pipeline = func(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink) error {
		source, err := merge.Join(w, columns, ranges)
		if err != nil {
			return err
		}
		return sink.Drain(ctx, source)
	}
	return task, dir
}

func TestJoinedRowsTakeEachColumnFromItsPart(t *testing.T) {
	for seed := range 15 {
		g := newGenerator(seed)
		columns := append(g.fields(2), g.fields(1)...)
		var ranges []merge.RowRange
		var want []placed
		for range 3 {
			rows := pick(g, 0, 1, 90, 90)
			dead := g.somePositions(rows)
			r := merge.RowRange{Rows: int64(rows), Parts: make([]merge.Part, 3), Deleted: deleting(dead)}
			stored := make([][]any, 3) // every part stores every column, with values of its own
			for i := range r.Parts {
				stored[i] = g.rows(columns, rows)
				for part := range slices.Chunk(stored[i], 20+g.IntN(80)) {
					r.Parts[i].Inputs = append(r.Parts[i].Inputs, foreignFile{groupRows: pick(g, 0, 13)}.write(t, columns, part))
				}
			}
			joined := make([]record, rows)
			for position := range joined {
				joined[position] = record{}
			}
			for _, f := range columns {
				from, missing := g.IntN(3), !f.Required && g.oneIn(3)
				if !missing {
					r.Parts[from].Fields = append(r.Parts[from].Fields, f.ID)
				}
				for position, row := range joined {
					if row[f.ID] = nil; !missing {
						row[f.ID] = stored[from][position].(record)[f.ID]
					}
				}
			}
			for position, row := range joined {
				if !dead.ContainsInt(position) {
					want = append(want, placed{row: row})
				}
			}
			ranges = append(ranges, r)
		}
		task, _ := joining(t, columns, ranges)
		wantPlaced(t, g, task, run(t, newEngine(64*mib), task), want)
	}
}

func TestPartsThatDoNotAgreeAreNotJoined(t *testing.T) {
	five, four := []rewrite.Input{pairFile(t, 5, noise(1))}, []rewrite.Input{pairFile(t, 4, noise(1))}
	for phrase, second := range map[string]merge.Part{
		"have 4 rows":         {Inputs: four, Fields: []int{2}},
		"supplied by 2 lists": {Inputs: five, Fields: []int{1, 2}},
	} {
		task, dir := joining(t, pairs, []merge.RowRange{{Rows: 5, Parts: []merge.Part{{Inputs: five, Fields: []int{1}}, second}}})
		_, err := newEngine(64*mib).Run(t.Context(), task, nil)
		wantFailure(t, err, dir, phrase)
	}
}

// openSpills counts the files that the process has open in a folder.
func openSpills(dir string) (n int) {
	for _, descriptor := range must(filepath.Glob("/proc/self/fd/*")) {
		if target, _ := os.Readlink(descriptor); strings.HasPrefix(target, dir) {
			n++
		}
	}
	return n
}

func TestASpillingTaskThatFailsLeavesNothing(t *testing.T) {
	inputs := slices.Repeat([]rewrite.Input{pairFile(t, 1500, noise(100))}, 4)
	deletes := &merge.EqualityDeletes{Schema: pairs, Data: make([]merge.Reach, 4), Files: []merge.EqualityFile{
		{Input: pairFile(t, 4000, noise(101)), Fields: []int{2}, Reach: merge.Reach{Sequence: 1}},
	}}
	spills := t.TempDir()
	try := func(engine *rewrite.Engine, step int) (string, error) {
		task, dir := newTask(t, pairs, inputs...)
		task.Trace, task.Sizes.Split = true, 200<<10
		merge.Plan{Deletes: deletes, Order: merge.Order{ZOrder: &merge.ZOrder{IDs: []int{1, 2}}}}.Install(&task)
		cramp(&task, 300<<10)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		files := storetest.Wrap(store.New(nil))
		files.Before(step, storetest.Any, "", func(storetest.Call) error { cancel(); return nil })
		engine.Store = files
		outputs, err := engine.Run(ctx, task, nil)
		rewrite.Release(outputs)
		if openSpills(spills) > 0 || len(must(os.ReadDir(spills))) > 0 || engine.Budget.Used() > 0 {
			t.Fatalf("step %d: spill files or memory are left after the error %v", step, err)
		}
		return dir, err
	}
	const never = 1000
	engine := newEngine(24 * mib)
	engine.SpillDir, engine.SpillSize = filepath.Join(spills, "missing"), 3*mib
	dir, err := try(engine, never)
	wantFailure(t, err, dir, engine.SpillDir, "limits.spill_dir")
	engine.SpillDir, engine.SpillSize = spills, 600<<10
	dir, err = try(engine, never)
	wantFailure(t, err, dir, "limits.spill_size")
	engine.SpillSize = 3 * mib // enough only if every failure gave its space back
	for step := 1; err != nil; step += 4 {
		if dir, err = try(engine, step); err != nil {
			wantFailure(t, err, dir, "canceled")
		}
		if step > never {
			t.Fatal("the task never succeeds")
		}
	}
}
