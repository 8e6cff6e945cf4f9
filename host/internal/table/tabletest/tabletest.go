// Package tabletest has checks that every format must pass.
package tabletest

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/store/storetest"
	"maintd/host/internal/table"
)

// RewriteElsewhere rewrites a part as a worker does, from a task that went through JSON.
// It fails the test if that reads a manifest, or writes other rows than the planning process
// would. The table's store must be a *storetest.Faulty. The result is ready for Commit.
func RewriteElsewhere(t testing.TB, worker table.Table, planned table.Compaction, part table.Group) table.Rewritten {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	files := worker.Store().(*storetest.Faulty)
	run := func(rewriter table.Rewriter, part table.Group) table.Rewritten {
		task, err := rewriter.EngineTask(t.Context(), part)
		check(err)
		engine := rewrite.Engine{Store: files, Budget: budget.New(256 << 20)}
		outputs, err := engine.Run(t.Context(), task, nil)
		check(err)
		return table.Rewritten{Group: part, Outputs: outputs}
	}

	sent, err := planned.Task(part)
	check(err)
	encoded, err := json.Marshal(sent)
	check(err)
	var task table.Task
	check(json.Unmarshal(encoded, &task))

	before := len(files.Calls())
	open, err := worker.OpenTasks(t.Context(), task.Baseline.Branch, task.Baseline.SnapshotID)
	check(err)
	rewriter, theirPart, err := open(t.Context(), task)
	check(err)
	theirs := run(rewriter, theirPart)
	for _, call := range files.Calls()[before:] {
		if strings.Contains(call.Location, "/manifest/") || strings.HasSuffix(call.Location, ".avro") {
			t.Errorf("the worker asked for %s", call.Location)
		}
	}

	// A scan of its own, so that planned learns of the rewrite only through ImportResult.
	scan, err := worker.Scan(t.Context(), table.ScanOptions{Branch: task.Baseline.Branch, SnapshotID: &task.Baseline.SnapshotID})
	check(err)
	local, err := scan.Compaction(t.Context())
	check(err)
	ours := run(local, part)
	if got, want := contents(theirs), contents(ours); !reflect.DeepEqual(got, want) {
		t.Errorf("the worker wrote %+v, want %+v", got, want)
	}
	check(rewrite.Remove(t.Context(), files, locations(ours)))

	result := rewriter.ExportResult(theirs)
	theirs.Group = part
	for i := range theirs.Outputs {
		theirs.Outputs[i].Tag, theirs.Outputs[i].Observer = nil, nil
	}
	check(planned.ImportResult(theirs, result))
	return theirs
}

func contents(done table.Rewritten) (metrics []map[int]rewrite.ColumnMetrics) {
	for _, output := range done.Outputs {
		metrics = append(metrics, output.Columns)
	}
	return metrics
}

func locations(done table.Rewritten) (all []string) {
	for _, output := range done.Outputs {
		all = append(all, output.Locations()...)
	}
	return all
}
