package analyze

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite"
	columnar "maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/table"
)

// A task of plain files is cut at whichever comes first, so that even one large
// partition keeps every thread busy.
const (
	sliceBytes = 128 << 20
	sliceFiles = 256
)

// summarizeRows reads the units in parallel. Each task has summaries of its own,
// since it may have to start again.
func summarizeRows(ctx context.Context, engine *rewrite.Engine, reading *table.Reading, progress func(int64)) (*table.Summaries, error) {
	if err := refuseWithheld(reading.Units); err != nil {
		return nil, err
	}
	total := newSummaries(reading)
	var merging sync.Mutex
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(cmp.Or(engine.Threads, runtime.GOMAXPROCS(0)))
	for i := 0; i < len(reading.Units) && ctx.Err() == nil; i++ {
		unit := &reading.Units[i]
		tasks, err := reading.Reader.ReadTasks(ctx, unit, reading.Columns)
		if err != nil {
			running.Go(func() error { return fmt.Errorf("reading %s: %w", compact.Place(unit), err) })
			break
		}
		for _, task := range sliceTasks(tasks) {
			running.Go(func() error {
				part, err := summarizeTask(ctx, engine, task, reading, progress)
				if err != nil {
					return fmt.Errorf("reading %s: %w", compact.Place(unit), err)
				}
				merging.Lock()
				defer merging.Unlock()
				total.Rows += part.Rows
				for i, summary := range total.Columns {
					summary.Merge(part.Columns[i])
				}
				return nil
			})
		}
	}
	// A loop that was cut short must not pass for all the rows.
	interrupted := ctx.Err()
	if err := cmp.Or(running.Wait(), interrupted); err != nil {
		return nil, err
	}
	return total, nil
}

// refuseWithheld fails before any row is read, and not hours in.
func refuseWithheld(units []table.Unit) error {
	for _, unit := range units {
		for _, file := range unit.Files {
			if file.SkipReason != nil {
				return fault.Unsupportedf("%s: %s", file.Location, file.SkipReason.Reason)
			}
		}
	}
	return nil
}

func sliceTasks(tasks []rewrite.Task) (sliced []rewrite.Task) {
	for _, task := range tasks {
		if task.Pipeline != nil {
			sliced = append(sliced, task)
			continue
		}
		inputs, first, bytes := task.Inputs, 0, int64(0)
		for i, input := range inputs {
			bytes += input.Size
			if bytes >= sliceBytes || i+1-first == sliceFiles || i+1 == len(inputs) {
				task.Inputs = inputs[first : i+1]
				sliced, first, bytes = append(sliced, task), i+1, 0
			}
		}
	}
	return sliced
}

func newSummaries(reading *table.Reading) *table.Summaries {
	summaries := &table.Summaries{Columns: make([]table.Summary, len(reading.Columns))}
	for i, field := range reading.Columns {
		summaries.Columns[i] = reading.NewSummary(field)
	}
	return summaries
}

func summarizeTask(ctx context.Context, engine *rewrite.Engine, task rewrite.Task, reading *table.Reading, progress func(int64)) (part *table.Summaries, err error) {
	err = engine.Read(ctx, task, progress, func(w *rewrite.Workspace) (rewrite.Consumer, error) {
		leaves := make([]*columnar.Leaf, len(reading.Columns))
		for i, field := range reading.Columns {
			leaves[i] = w.Layout().Scalar(field.ID)
			if leaves[i] == nil {
				return nil, fmt.Errorf("the rows come without column %q", field.Name)
			}
		}
		part = newSummaries(reading)
		held := w.Hold()
		return func(batch *columnar.Batch) error {
			part.Rows += int64(batch.Rows)
			var memory int64
			for i, summary := range part.Columns {
				summary.Add(batch.Columns[leaves[i].Index])
				memory += summary.Memory()
			}
			return held.Raise(memory)
		}, nil
	})
	return part, err
}
