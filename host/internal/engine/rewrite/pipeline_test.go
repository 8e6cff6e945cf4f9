package rewrite_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

func deleting(positions *roaring64.Bitmap) rewrite.Positions {
	return func(context.Context, *rewrite.Workspace) (*roaring64.Bitmap, error) { return positions, nil }
}

// somePositions are none, scattered, most or all of a file's, and may lie past its end.
func (g *generator) somePositions(rows int) *roaring64.Bitmap {
	positions, share := roaring64.New(), pick(g, 0, 0.05, 0.05, 0.6, 1)
	for position := range uint64(rows + 2) {
		if g.Float64() < share {
			positions.Add(position)
		}
	}
	return positions
}

func (g *generator) rows(columns schema.Schema, n int) []any {
	rows := make([]any, n)
	for i := range rows {
		rows[i] = g.value(structOf(columns))
	}
	return rows
}

// placed is a row of the model with where it comes from.
type placed struct {
	row             record
	input, position int
}

// wantPlaced compares the outputs with the model, and follows some rows into them.
func wantPlaced(t *testing.T, g *generator, task rewrite.Task, outputs []rewrite.Output, want []placed) {
	t.Helper()
	defer rewrite.Release(outputs)
	var got, rows []any
	for _, output := range outputs {
		got = append(got, readRows(output.Location, task.Schema)...)
	}
	for _, p := range want {
		rows = append(rows, p.row)
	}
	wantRows(t, got, rows)
	if !task.Trace {
		return
	}
	asked := map[int]*roaring64.Bitmap{}
	for i, input := range task.Inputs {
		asked[i] = g.somePositions(int(input.Rows))
	}
	for n, found := range must(rewrite.Follow(t.Context(), outputs, asked)) {
		expected := roaring64.New()
		for position, p := range want[:outputs[n].Rows] {
			if asked[p.input].ContainsInt(p.position) {
				expected.AddInt(position)
			}
		}
		if want = want[outputs[n].Rows:]; !found.Equals(expected) {
			t.Fatalf("output %d: followed to %.200s, want %.200s", n, found, expected)
		}
	}
}

func TestDeletedRowsGoAndFilledColumnsCountThem(t *testing.T) {
	for seed := range 30 {
		g := newGenerator(seed)
		payload, rowID, version := g.fields(2), field(900, schema.Int64), field(901, schema.Int64)
		task, _ := newTask(t, append(slices.Clip(payload), rowID, version))
		task.Schema[len(payload)].Required, task.Trace, task.Sizes.Split = g.oneIn(2), true, pick[int64](g, 0, 4<<10)
		var want []placed
		var size int64
		for i := range 3 {
			stored := pick(g, payload, append(slices.Clip(payload), version, rowID))
			rows := g.rows(stored, pick(g, 0, 1, 300, 300))
			input, dead := foreignFile{groupRows: pick(g, 0, 70)}.write(t, stored, rows), g.somePositions(len(rows))
			input.Deleted, input.Fill = deleting(dead), map[int]rewrite.Fill{900: {Base: int64(1000 * i), PlusPosition: true}, 901: {Base: 7}, 902: {}}
			task.Inputs, size = append(task.Inputs, input), size+input.Size
			for position, row := range rows {
				r := row.(record)
				for id, fill := range map[int]int{900: 1000*i + position, 901: 7} {
					if r[id] == nil {
						r[id] = fill
					}
				}
				if !dead.ContainsInt(position) {
					want = append(want, placed{r, i, position})
				}
			}
		}
		outputs := must(newEngine(64*mib).Run(t.Context(), task, func(bytes int64) { size -= bytes }))
		if wantPlaced(t, g, task, outputs, want); size != 0 {
			t.Fatalf("seed %d: progress is off by %d bytes", seed, size)
		}
		if _, err := rewrite.Follow(t.Context(), outputs, nil); len(outputs) > 0 && !errors.Is(err, rewrite.ErrNoTrace) {
			t.Fatalf("after release: %v", err)
		}
	}
}

func TestTheLastRowsAreAbsorbedWhenManyAreDeleted(t *testing.T) {
	input, dead := pairFile(t, 52_000, noise(100)), roaring64.New()
	for position := range uint64(input.Rows) {
		if position%4 != 0 {
			dead.Add(position)
		}
	}
	input.Deleted = deleting(dead)
	task, _ := newTask(t, pairs, input)
	task.Sizes = rewrite.Sizes{Split: mib, Max: mib * 14 / 10}
	if outputs := run(t, newEngine(64*mib), task); len(outputs) != 1 || outputs[0].Rows != 13_000 {
		t.Errorf("got %d outputs with %d rows", len(outputs), totalRows(outputs))
	}
}

func TestOneStoredColumnFeedsTwoFields(t *testing.T) {
	input := foreignFile{}.write(t, pairs[:1], []any{record{1: int64(5)}})
	input.IgnoreFileIDs, input.Names = true, []rewrite.Name{{ID: 1, Names: []string{"c1"}}, {ID: 9, Names: []string{"c1"}}}
	task, _ := newTask(t, schema.Schema{field(9, schema.Int64), pairs[0]}, input)
	wantRows(t, readRows(run(t, newEngine(64*mib), task)[0].Location, task.Schema), []any{record{1: 5, 9: 5}})
}

func TestALoaderReadsFilesWithinItsTasksShare(t *testing.T) {
	input, deletes := pairFile(t, 10, noise(1)), pairFile(t, 4, noise(1))
	input.Deleted = func(ctx context.Context, w *rewrite.Workspace) (*roaring64.Bitmap, error) {
		dead := roaring64.New()
		return dead, w.Scan(ctx, []rewrite.Input{deletes}, must(w.NewLayout(pairs[:1])), func(batch *column.Batch, _ rewrite.Place) error {
			for row := range batch.Rows {
				dead.Add(uint64(column.Int(batch.Columns[0].Scalar(row))))
			}
			return nil
		})
	}
	task, dir := newTask(t, pairs, input)
	outputs := run(t, newEngine(16*mib), task)
	wantRows(t, readRows(outputs[0].Location, pairs), readRows(input.Location, pairs)[4:])
	check(os.Remove(outputs[0].Location))
	check(os.Remove(deletes.Location))
	_, err := newEngine(16*mib).Run(t.Context(), task, nil)
	wantFailure(t, err, dir, input.Location, deletes.Location)
}

type numbers struct{ seen []any }

func (n *numbers) Observe(batch *column.Batch, from, to int) {
	for row := from; row < to; row++ {
		n.seen = append(n.seen, record{1: column.Int(batch.Columns[0].Scalar(row))})
	}
}

func TestEachOutputHasItsTargetsTagAndItsOwnObserver(t *testing.T) {
	task, dir := newTask(t, pairs, pairFile(t, 2000, noise(100)), pairFile(t, 5, noise(100)))
	task.Sizes.Split, task.Observe = 80<<10, func() rewrite.Observer { return &numbers{} }
	task.Pipeline = func(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink) error {
		for i := range w.Inputs() {
			check(sink.Start(rewrite.Target{Tag: i, Locate: func(n int) string { return fmt.Sprint(dir, "/", i, "-", n) }}))
			check(sink.Drain(ctx, w.Open(w.Inputs()[i:i+1], w.Layout())))
		}
		return nil
	}
	var got []string
	for _, output := range run(t, newEngine(64*mib), task) {
		got = append(got, fmt.Sprint(output.Tag, output.Location[len(dir):]))
		wantRows(t, output.Observer.(*numbers).seen, readRows(output.Location, pairs[:1]))
	}
	if want := []string{"0/0-0", "0/0-1", "0/0-2", "1/1-0"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRowsInAnotherLayoutAreRefused(t *testing.T) {
	task, dir := newTask(t, pairs, pairFile(t, 5, noise(8)))
	task.Pipeline = func(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink) error {
		return sink.Drain(ctx, w.Open(w.Inputs(), must(w.NewLayout(schema.Schema{pairs[1], pairs[0]}))))
	}
	_, err := newEngine(64*mib).Run(t.Context(), task, nil)
	wantFailure(t, err, dir, "column c1 in another type")
}

func TestAsManySourcesAsFitCanBeOpenAtOnce(t *testing.T) {
	for _, c := range []struct{ rows, least, most int }{{10, 100, 100}, {20_000, 3, 20}} {
		input := pairFile(t, c.rows, noise(100))
		task, _ := newTask(t, pairs, slices.Repeat([]rewrite.Input{input}, 100)...)
		attempts, fit := 0, 0
		task.Needs.Readers = 100
		task.Pipeline = func(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink) error {
			lists := slices.Collect(slices.Chunk(w.Inputs(), 1))
			attempts, fit = attempts+1, w.Fit(lists, w.Layout())
			for _, list := range lists[:fit] {
				batch, err := w.Open(list, w.Layout()).Next(ctx)
				if err != nil {
					return err
				}
				check(sink.Write(ctx, batch))
			}
			return nil
		}
		if run(t, newEngine(64*mib), task); attempts != 1 || fit < c.least || fit > c.most {
			t.Errorf("files of %d rows: %d fit, in attempt %d", c.rows, fit, attempts)
		}
	}
}

func TestAPipelineThatOutgrowsTheBudgetIsGivenLessRoom(t *testing.T) {
	task, _ := newTask(t, pairs, pairFile(t, 5, noise(8)))
	task.Pipeline = func(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink) error {
		check(sink.Drain(ctx, w.Open(w.Inputs(), w.Layout())))
		return w.Charge(2 * w.Room())
	}
	if outputs := run(t, newEngine(64*mib), task); totalRows(outputs) != 5 {
		t.Errorf("got %d rows", totalRows(outputs))
	}
}

func TestAReadThatGivesWayStartsItsConsumerAgain(t *testing.T) {
	task, _ := newTask(t, pairs, pairFile(t, 100, noise(8)))
	engine := newEngine(64 * mib)
	var tasks, holding sync.WaitGroup
	var starts atomic.Int64
	holding.Add(2)
	for range 2 {
		tasks.Go(func() {
			var rows int
			var progress int64
			meet := sync.OnceFunc(func() { holding.Done(); holding.Wait() })
			err := engine.Read(t.Context(), task, func(bytes int64) { progress += bytes }, func(w *rewrite.Workspace) (rewrite.Consumer, error) {
				starts.Add(1)
				rows = 0
				return func(batch *column.Batch) error {
					rows += batch.Rows
					if err := w.Charge(10 * mib); err != nil {
						return err
					}
					meet()
					return w.Charge(15 * mib)
				}, nil
			})
			if err != nil || rows != 100 || progress != task.Inputs[0].Size {
				t.Errorf("got %d rows, %d bytes and the error %v", rows, progress, err)
			}
		})
	}
	if tasks.Wait(); starts.Load() != 3 || engine.Budget.Used() != 0 {
		t.Errorf("%d starts, and %d bytes still reserved", starts.Load(), engine.Budget.Used())
	}
	err := engine.Read(t.Context(), task, nil, func(w *rewrite.Workspace) (rewrite.Consumer, error) { return nil, w.Charge(math.MaxInt32) })
	if _, ok := errors.AsType[*budget.TooLargeError](err); !ok {
		t.Errorf("got %v", err)
	}
}
