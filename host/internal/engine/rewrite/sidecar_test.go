package rewrite_test

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"slices"
	"testing"

	"maintd/host/internal/engine/rewrite"
)

// countRows makes a sidecar with a file's number of rows, and needs so much memory for it.
func countRows(memory int64) *rewrite.Sidecar {
	build := func(_ context.Context, w *rewrite.Workspace, file rewrite.Input) ([]byte, error) {
		return fmt.Append(nil, file.Rows), w.Charge(memory)
	}
	return &rewrite.Sidecar{Build: build, Suffix: ".rows"}
}

func TestASidecarIsAFileOfItsOutputAndSurvivesPacking(t *testing.T) {
	task, _ := newTask(t, pairs, pairFile(t, 3, noise(8)))
	task.Indexer, task.Sidecar = listNumbers(0), countRows(0)
	engine := newEngine(64 * mib)
	var packed bytes.Buffer
	check(rewrite.Pack(gob.NewEncoder(&packed), run(t, engine, task)))

	output := must(engine.Unpack(gob.NewDecoder(&packed)))[0]

	if want := []string{output.Location, output.Location + ".index", output.Location + ".rows"}; !slices.Equal(output.Locations(), want) {
		t.Errorf("the output has the files %v, want %v", output.Locations(), want)
	}
	if got := string(must(os.ReadFile(output.Sidecar))); got != "3" {
		t.Errorf("the sidecar has %q, want 3", got)
	}
}

func TestASidecarThatDoesNotFitFailsTheTaskAndLeavesNothing(t *testing.T) {
	task, dir := newTask(t, pairs, pairFile(t, 3, noise(8)))
	task.Indexer, task.Sidecar = listNumbers(0), countRows(128*mib)
	if _, err := newEngine(64*mib).Run(t.Context(), task, nil); err == nil {
		t.Error("the task succeeded without its sidecar")
	}
	if left := must(os.ReadDir(dir)); len(left) > 0 {
		t.Errorf("the files %v are left", left)
	}
}
