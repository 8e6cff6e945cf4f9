package rewrite_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/store"
	"maintd/host/internal/store/storetest"
)

var pairs = schema.Schema{field(1, schema.Int64), field(2, schema.Binary)}

// pairFile writes an uncompressed input of numbered payloads.
func pairFile(t testing.TB, rows int, payload func() []byte) rewrite.Input {
	values := make([][]schema.Value, rows)
	for i := range values {
		values[i] = []schema.Value{int64(i), payload()}
	}
	task, _ := newTask(t, pairs)
	task.Writer = rewrite.WriterSettings{Codec: "uncompressed", NoDictionary: true}
	output := must(rewrite.WriteRows(t.Context(), store.New(nil), task, values))[0]
	return rewrite.Input{Location: output.Location, Size: output.Size, Rows: output.Rows}
}

func noise(size int) func() []byte {
	g := newGenerator(size)
	return func() []byte { return g.bytes(size) }
}

func totalRows(outputs []rewrite.Output) (rows int64) {
	for _, output := range outputs {
		rows += output.Rows
	}
	return rows
}

func TestOutputsCloseNearTheSplitSize(t *testing.T) {
	g, same := newGenerator(0), make([]byte, 100)
	mostlySame := func() []byte { return append(g.bytes(25), same[25:]...) }
	for name, c := range map[string]struct {
		first, later func() []byte
		outputs      int
	}{
		"random":                 {noise(100), noise(100), 6},
		"repetitive":             {func() []byte { return same }, func() []byte { return same }, 1},
		"partly repetitive":      {mostlySame, mostlySame, 2},
		"repetitive then random": {func() []byte { return same }, noise(100), 3},
	} {
		t.Run(name, func(t *testing.T) {
			task, _ := newTask(t, pairs)
			for _, payload := range []func() []byte{c.first, c.later} {
				for range 5 {
					task.Inputs = append(task.Inputs, pairFile(t, 6000, payload))
				}
			}
			task.Sizes = rewrite.Sizes{Split: mib, Max: mib * 14 / 10}
			outputs := run(t, newEngine(256*mib), task)
			if len(outputs) != c.outputs || totalRows(outputs) != 60_000 {
				t.Errorf("got %d outputs with %d rows", len(outputs), totalRows(outputs))
			}
			for i, output := range outputs {
				if output.Size > mib*15/10 || i < len(outputs)-1 && output.Size < mib*99/100 {
					t.Errorf("output %d has %d bytes", i, output.Size)
				}
			}
		})
	}
}

func TestTheLastRowsAreAbsorbedIfTheyFit(t *testing.T) {
	for rows, want := range map[int]int{13_000: 1, 16_000: 2} {
		task, _ := newTask(t, pairs, pairFile(t, rows, noise(100)))
		task.Sizes = rewrite.Sizes{Split: mib, Max: mib * 14 / 10}
		if got := len(run(t, newEngine(64*mib), task)); got != want {
			t.Errorf("%d rows gave %d outputs, want %d", rows, got, want)
		}
	}
}

func TestProgressAddsUpAndSmallInputsCostOneRequest(t *testing.T) {
	empty := foreignFile{}.write(t, pairs, nil)
	task, _ := newTask(t, pairs, pairFile(t, 20_000, noise(8)), empty, pairFile(t, 3, noise(8)))
	engine, files := newEngine(256*mib), storetest.Wrap(store.New(nil))
	engine.Store = files
	var left int64
	must(engine.Run(t.Context(), task, func(bytes int64) { left -= bytes }))
	for _, input := range task.Inputs {
		left += input.Size
		calls := slices.DeleteFunc(files.Calls(), func(c storetest.Call) bool { return c.Location != input.Location })
		if len(calls) != 1 {
			t.Errorf("made the calls %v", calls)
		}
	}
	if left != 0 {
		t.Errorf("progress is off by %d bytes", left)
	}
	task.Inputs = []rewrite.Input{empty}
	if outputs := run(t, engine, task); len(outputs) > 0 {
		t.Errorf("no rows gave %v", outputs)
	}
}

func TestAFailureAtAnyStepLeavesNothing(t *testing.T) {
	inputs := []rewrite.Input{pairFile(t, 1000, noise(100)), pairFile(t, 1000, noise(100))}
	wantNothingLeftAtAnyStep(t, inputs, func(*rewrite.Task) {})
}

// wantNothingLeftAtAnyStep disturbs each of a task's calls to the store in turn.
func wantNothingLeftAtAnyStep(t *testing.T, inputs []rewrite.Input, adjust func(*rewrite.Task)) {
	for _, how := range []string{"fail", "lose the reply", "cancel"} {
		for step := 1; ; step++ {
			task, dir := newTask(t, pairs, inputs...)
			task.Sizes.Split = 80 << 10
			adjust(&task)
			engine, files := newEngine(64*mib), storetest.Wrap(store.New(nil))
			engine.Store = files
			ctx, cancel := context.WithCancel(t.Context())
			switch how {
			case "fail":
				files.FailAt(step, storetest.Any, "")
			case "lose the reply":
				files.LoseReplyAt(step, storetest.Any, "")
			default:
				files.Before(step, storetest.Any, "", func(storetest.Call) error { cancel(); return nil })
			}
			_, err := engine.Run(ctx, task, nil)
			cancel()
			if engine.Budget.Used() != 0 {
				t.Fatalf("%s at step %d: memory is still reserved", how, step)
			}
			if err == nil && step > len(files.Calls()) {
				break
			}
			wantFailure(t, err, dir, "")
		}
	}
}

func TestOutputsThatCannotBeRemovedAreNamed(t *testing.T) {
	task, dir := newTask(t, pairs, pairFile(t, 2000, noise(100)))
	task.Sizes.Split = 80 << 10
	engine, files := newEngine(64*mib), storetest.Wrap(store.New(nil))
	engine.Store = files
	files.FailAt(1, storetest.WriterClose, "output-2")
	files.FailAt(storetest.Every, storetest.Delete, "output-0")
	_, err := engine.Run(t.Context(), task, nil)
	check(os.Remove(task.Locate(0)))
	wantFailure(t, err, dir, "could not remove the unused file "+task.Locate(0))
}

func TestAnOutputThatChangedFailsVerification(t *testing.T) {
	input := pairFile(t, 100, noise(20))
	flip := func(at func(data []byte) int) func([]byte) []byte {
		return func(data []byte) []byte { data[at(data)] ^= 1; return data }
	}
	for phrase, damage := range map[string]func([]byte) []byte{
		"checksum":          flip(func(data []byte) int { return len(data) / 2 }),
		"footer or indexes": flip(func(data []byte) int { return strings.LastIndex(string(data), "maintd") }),
		"should have":       func(data []byte) []byte { return data[1:] },
		"column c2 differs": func(data []byte) []byte { // a sound file, with one value changed
			payloads, n := noise(20), 0
			return must(os.ReadFile(pairFile(t, 100, func() []byte {
				payload := payloads()
				if n++; n == 50 {
					payload[19] ^= 1
				}
				return payload
			}).Location))
		},
	} {
		task, dir := newTask(t, pairs, input)
		task.Writer = rewrite.WriterSettings{Codec: "uncompressed"}
		engine, files := newEngine(64*mib), storetest.Wrap(store.New(nil))
		engine.Store = files
		files.Before(1, storetest.Read, dir, func(c storetest.Call) error {
			return os.WriteFile(c.Location, damage(must(os.ReadFile(c.Location))), 0o600)
		})
		_, err := engine.Run(t.Context(), task, nil)
		wantFailure(t, err, dir, "verifying", task.Locate(0), phrase)
		if fault.ClassOf(err) != fault.Failed {
			t.Errorf("%s: the class is %s", phrase, fault.ClassOf(err).Code())
		}
	}
}

func TestAnInputMustMatchTheTablesRecord(t *testing.T) {
	for _, rows := range []int{10, 30_000} { // read whole, and in ranges
		good := pairFile(t, rows, noise(100))
		for _, wrong := range []rewrite.Input{
			{Size: good.Size + 1, Rows: good.Rows}, {Size: good.Size - 1, Rows: good.Rows}, {Size: good.Size, Rows: good.Rows - 1},
		} {
			wrong.Location = good.Location
			task, dir := newTask(t, pairs, good, wrong)
			_, err := newEngine(64*mib).Run(t.Context(), task, nil)
			wantFailure(t, err, dir, good.Location, "should have")
			if culprit := rewrite.Blame(err); culprit == nil || fault.ClassOf(culprit.Cause) != fault.Unsupported {
				t.Errorf("a whole file counts as damaged: %v", err)
			}
		}
	}
}

func TestADamagedInputFailsByNameOrReadsTheSame(t *testing.T) {
	g := newGenerator(7)
	input := pairFile(t, 8, func() []byte { return g.bytes(3) })
	sound, want := must(os.ReadFile(input.Location)), readRows(input.Location, pairs)
	task, dir := newTask(t, pairs, input)
	task.Inputs[0].IgnoreFileIDs, task.Inputs[0].Names = true, namesOf(structOf(pairs).Type)
	for at := range sound {
		damaged := slices.Clone(sound)
		damaged[at] = pick(g, 0xff, 0x7f, sound[at]^1, sound[at]^0x10)
		check(os.WriteFile(input.Location, damaged, 0o600))
		outputs, err := newEngine(64*mib).Run(t.Context(), task, nil)
		if err != nil {
			wantFailure(t, err, dir, input.Location)
			continue
		}
		wantRows(t, readRows(outputs[0].Location, pairs), want)
		check(os.Remove(outputs[0].Location))
	}
}

func TestRowGroupsShrinkToFitTheBudget(t *testing.T) {
	task, _ := newTask(t, pairs, pairFile(t, 12_000, noise(1000)))
	if groups := run(t, newEngine(512*mib), task)[0].RowGroupOffsets; len(groups) != 1 {
		t.Errorf("with room: %d row groups", len(groups))
	}
	task, _ = newTask(t, pairs, task.Inputs...)
	output := run(t, newEngine(24*mib), task)[0]
	if len(output.RowGroupOffsets) < 3 {
		t.Errorf("without room: %d row groups", len(output.RowGroupOffsets))
	}
	wantRows(t, readRows(output.Location, pairs), readRows(task.Inputs[0].Location, pairs))
}

func TestATaskThatCannotFitSaysSo(t *testing.T) {
	for limit, input := range map[int64]rewrite.Input{mib: pairFile(t, 1, noise(1)), 32 * mib: pairFile(t, 1, noise(6*mib))} {
		task, dir := newTask(t, pairs, input)
		_, err := newEngine(limit).Run(t.Context(), task, nil)
		if _, ok := errors.AsType[*budget.TooLargeError](err); !ok {
			t.Errorf("got %v", err)
		}
		wantFailure(t, err, dir, "--memory-limit", fmt.Sprintf("limit is %d MiB", limit/mib))
	}
}

func TestTasksThatOutgrowTheirShareAllFinish(t *testing.T) {
	huge := make([]byte, 3*mib)
	source, _ := newTask(t, pairs, pairFile(t, 2, func() []byte { return huge }))
	small := run(t, newEngine(256*mib), source)[0] // its size gives nothing away
	engine := newEngine(80 * mib)
	var tasks sync.WaitGroup
	for range 6 {
		task, dir := newTask(t, pairs, rewrite.Input{Location: small.Location, Size: small.Size, Rows: small.Rows})
		tasks.Go(func() {
			outputs, err := engine.Run(t.Context(), task, nil)
			if err != nil || totalRows(outputs) != 2 || len(must(os.ReadDir(dir))) != 1 {
				t.Errorf("got %d rows and the error %v", totalRows(outputs), err)
			}
		})
	}
	tasks.Wait()
}
