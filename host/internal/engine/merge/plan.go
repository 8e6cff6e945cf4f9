// Package merge holds operators on column batches, which pipelines of the rewrite
// engine are made of. It knows no table format.
package merge

import (
	"context"

	"maintd/host/internal/engine/rewrite"
)

// Plan is what to do to a task's rows, in this order. Any part may be left out.
type Plan struct {
	Deletes *EqualityDeletes
	Routing *Routing
	// Order sorts the rows, within each partition if they are routed.
	Order Order
}

// rowsAtOnce is for rows and their keys: in two spilled runs, in the output, and as a frame
// before and after compression.
const rowsAtOnce = 10

// Install sets the Pipeline, Needs and Sorted of a task whose Inputs are complete. It
// serves Engine.Run and Engine.Read, with or without Task.Trace.
func (p Plan) Install(task *rewrite.Task) {
	deletes, sorts := p.Deletes != nil && len(p.Deletes.Files) > 0, p.Routing != nil || !p.Order.isZero()
	if !deletes && !sorts {
		return
	}
	if deletes {
		p.Deletes.AddNeeds(&task.Needs)
		task.Needs.Memory += rewrite.PreloadBytes(task.Inputs)
	}
	if sorts {
		task.Needs.Memory = max(task.Needs.Memory, sortMemory(task.Inputs))
	}
	task.Needs.Rows = rowsAtOnce
	task.Sorted = !p.Order.isZero()
	task.Pipeline = func(ctx context.Context, w *rewrite.Workspace, sink *rewrite.Sink) (err error) {
		inputs := w.Inputs()
		if deletes {
			if inputs, err = w.Preload(ctx, inputs); err != nil {
				return err
			}
			if inputs, err = p.Deletes.Apply(ctx, w, inputs); err != nil {
				return err
			}
		}
		switch {
		case p.Routing != nil:
			return p.Routing.write(ctx, w, w.Open(inputs, w.Layout()), p.Order, sink)
		case sorts:
			return p.Order.write(ctx, w, inputs, sink)
		default:
			return sink.Drain(ctx, w.Open(inputs, w.Layout()))
		}
	}
}

// AddNeeds is for a task whose pipeline calls Apply.
func (d *EqualityDeletes) AddNeeds(needs *rewrite.Needs) {
	needs.Memory += d.memory()
	needs.Rows = rowsAtOnce
	for _, file := range d.Files {
		needs.Others = append(needs.Others, file.Input)
	}
}

// write sorts the inputs' rows, unless putting the files in order is enough.
func (o Order) write(ctx context.Context, w *rewrite.Workspace, inputs []rewrite.Input, sink *rewrite.Sink) error {
	keys, err := o.bind(w.Layout())
	if err != nil {
		return err
	}
	if inputs, err = w.Preload(ctx, inputs); err != nil {
		return err
	}
	indexes, isPresorted, err := o.presorted(ctx, w, inputs)
	if err != nil {
		return err
	}
	if isPresorted {
		return sink.Concatenate(ctx, w, inputs, indexes)
	}
	sorted, rows, err := sortBy(ctx, w, w.Open(inputs, w.Layout()), keys)
	if err != nil {
		return err
	}
	sink.Expect(rows)
	return sink.Drain(ctx, sorted)
}
