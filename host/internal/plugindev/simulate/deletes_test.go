package simulate

import (
	"testing"
	"time"

	"maintd/host/internal/job"
	"maintd/host/internal/job/assess"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/table"
)

func TestDeletesAreCompactedUntilEnoughOfAFileIsGone(t *testing.T) {
	const fileSize, rows = 1 << 20, (1 << 20) / syntheticRowBytes
	s := withPlanner(builtin("binpack"))
	s.Assess = assess.Request{Policy: builtin("threshold"), Jobs: []*job.Definition{compact.Job}}
	for _, c := range []struct {
		deletes, commits int
		isRewritten      bool
	}{{9, 0, false}, {29, 2, false}, {35, 4, true}} {
		in := steady(1, time.Minute)
		in.FileSize, in.TargetFileSize = fileSize, fileSize
		w := must(Synthesize(in))
		w.info.CanCompactDeletes = true
		for i := 1; i <= c.deletes; i++ {
			// Each deletes a little over 1% of the rows.
			byKey := rowDelete{RowDelete: table.RowDelete{Rows: rows / 99, Before: 2}, unit: -1}
			next := w.steps[0]
			next.time, next.added, next.deletes = next.time.Add(time.Duration(i)*time.Minute), nil, []rowDelete{byKey}
			w.steps = append(w.steps, next)
		}
		run := compare(w, Pace{Pause: time.Second}, s).Runs[0]
		if run.Commits != c.commits || (run.BytesRewritten > 0) != c.isRewritten || run.IdleJobs != 0 {
			t.Errorf("%+v: got %d commits, %d idle jobs and %d bytes rewritten", c, run.Commits, run.IdleJobs, run.BytesRewritten)
		}
	}
}
