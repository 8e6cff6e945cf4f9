package rewrite_test

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
)

// listNumbers makes an index that lists the first column, a line for each row.
func listNumbers(embedUpTo int64) *rewrite.Indexer {
	build := func(ctx context.Context, w *rewrite.Workspace, file rewrite.Input) (rewrite.BuiltIndex, error) {
		var lines []byte
		layout := must(w.NewLayout(w.Schema()[:1]))
		err := w.Scan(ctx, []rewrite.Input{file}, layout, func(batch *column.Batch, _ rewrite.Place) error {
			for row := range batch.Rows {
				lines = fmt.Appendln(lines, column.Int(batch.Columns[0].Scalar(row)))
			}
			return nil
		})
		return rewrite.BuiltIndex{Parts: [][]byte{lines[:1], lines[1:]}}, err
	}
	return &rewrite.Indexer{Build: build, EmbedUpTo: embedUpTo, Suffix: ".index"}
}

func TestEachOutputIsIndexedByItsOwnRowsThoughPagesAreMoved(t *testing.T) {
	task, _ := newTask(t, pairs, pairFile(t, 1200, noise(100)), pairFile(t, 400, noise(100)))
	task.Inputs[0].Deleted = deleting(newGenerator(1).somePositions(1200))
	task.Writer = rewrite.WriterSettings{Codec: "uncompressed", NoDictionary: true}
	task.Sizes.Split = 30 << 10
	task.Indexer = listNumbers(0)
	plain := task
	plain.Indexer = nil
	unindexed := run(t, newEngine(64*mib), plain)

	outputs := run(t, newEngine(64*mib), task)

	if len(outputs) < 2 {
		t.Fatalf("got %d outputs, want several", len(outputs))
	}
	for i, output := range outputs {
		var want []byte
		for _, row := range readRows(output.Location, pairs[:1]) {
			want = fmt.Appendln(want, row.(record)[1])
		}
		if got := must(os.ReadFile(output.Location + ".index")); !bytes.Equal(got, want) {
			t.Errorf("output %d has the index %q, want %q", i, got, want)
		}
		if want := []string{output.Location, output.Location + ".index"}; !slices.Equal(output.Locations(), want) {
			t.Errorf("output %d has the files %v, want %v", i, output.Locations(), want)
		}
		if output.Paths != unindexed[i].Paths {
			t.Errorf("output %d took the paths %+v, want %+v as without an index", i, output.Paths, unindexed[i].Paths)
		}
	}
}

func TestAnIndexIsEmbeddedUpToItsThresholdAndSurvivesPacking(t *testing.T) {
	const index = "0\n1\n2\n"
	for _, threshold := range []int64{int64(len(index)), int64(len(index)) - 1} {
		task, _ := newTask(t, pairs, pairFile(t, 3, noise(8)))
		task.Indexer = listNumbers(threshold)
		engine := newEngine(64 * mib)
		var packed bytes.Buffer
		check(rewrite.Pack(gob.NewEncoder(&packed), run(t, engine, task)))
		want := rewrite.Index{Location: task.Locate(0) + ".index"}
		if threshold == int64(len(index)) {
			want = rewrite.Index{Embedded: []byte(index)}
		}
		if got := must(engine.Unpack(gob.NewDecoder(&packed)))[0].Index; !reflect.DeepEqual(got, want) {
			t.Errorf("a threshold of %d gave %+v, want %+v", threshold, got, want)
		}
	}
}

func TestFilesThatAreWrittenAsideGetNoIndex(t *testing.T) {
	task, _ := newTask(t, pairs, pairFile(t, 3, noise(8)))
	task.Indexer = listNumbers(0)
	task.Pipeline = func(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink) error {
		for _, aside := range []bool{true, false} {
			check(sink.Start(rewrite.Target{Aside: aside}))
			check(sink.Drain(ctx, w.Open(w.Inputs(), w.Layout())))
		}
		return nil
	}
	var files []int
	for _, output := range run(t, newEngine(64*mib), task) {
		files = append(files, len(output.Locations()))
	}
	if want := []int{1, 2}; !slices.Equal(files, want) {
		t.Errorf("the outputs have %v files, want %v", files, want)
	}
}

func TestAFailureAtAnyStepLeavesNoIndex(t *testing.T) {
	inputs := []rewrite.Input{pairFile(t, 1000, noise(100))}
	wantNothingLeftAtAnyStep(t, inputs, func(task *rewrite.Task) { task.Indexer = listNumbers(0) })
}

func TestAnIndexThatChangedFailsVerification(t *testing.T) {
	task, dir := newTask(t, pairs, pairFile(t, 3, noise(8)))
	task.Indexer = listNumbers(0)
	engine, files := newEngine(64*mib), storetest.Wrap(store.New(nil))
	engine.Store = files
	files.Before(1, storetest.ReadAt, ".index", func(call storetest.Call) error {
		return os.WriteFile(call.Location, []byte("0\n2\n1\n"), 0o644)
	})
	_, err := engine.Run(t.Context(), task, nil)
	wantFailure(t, err, dir, ".index differs from what was written")
}

func TestAnIndexerThatOutgrowsTheBudgetCostsOnlyTheIndex(t *testing.T) {
	task, _ := newTask(t, pairs, pairFile(t, 3, noise(8)))
	task.Indexer = &rewrite.Indexer{
		Build: func(_ context.Context, w *rewrite.Workspace, _ rewrite.Input) (rewrite.BuiltIndex, error) {
			return rewrite.BuiltIndex{Parts: [][]byte{{1}}}, w.Charge(64 * mib)
		},
	}
	output := run(t, newEngine(64*mib), task)[0]
	if len(output.Locations()) != 1 || !strings.Contains(fmt.Sprint(output.Index.Warnings), "--memory-limit") {
		t.Errorf("got the index %+v, want only a warning about memory", output.Index)
	}
}
