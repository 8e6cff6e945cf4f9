package rewrite

import (
	"context"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/spill"
	"maintd/host/internal/store"
)

// Workspace is one attempt's files, memory and disk. One goroutine uses it. What
// is still open or charged when the pipeline returns is released.
type Workspace struct {
	share share
	store store.Store
	disk  spill.Disk
	task  Task
	meter *meter
	// These outlast the attempt.
	narrowing *narrowing
	learned   *learned

	inputs []Input
	layout *column.Layout

	open        map[interface{ Close() }]struct{}
	operators   int64 // charged through Charge
	readers     int64 // what the open sources are expected to take
	adapts      bool  // whether the pipeline asked how much room there is
	moved       bool  // whether pages were moved
	scratch     spill.Scratch
	scratchHeld *MemoryCharge
}

func (w *Workspace) run(ctx context.Context, attempt func(context.Context, *Workspace) error) (err error) {
	w.share.busy.Add(1)
	defer w.share.busy.Add(-1)
	w.open, w.scratchHeld = map[interface{ Close() }]struct{}{}, w.Hold()
	defer w.clear()
	defer recoverInto(&err)
	columns := w.task.Schema
	w.inputs = w.task.Inputs
	if w.task.Trace {
		w.inputs, columns = withOrigins(w.inputs, columns)
	}
	if w.layout, err = w.NewLayout(columns); err != nil {
		return err
	}
	return attempt(ctx, w)
}

func (w *Workspace) feed(ctx context.Context, sink *Sink) error {
	defer w.clear()
	if w.task.Pipeline != nil {
		return w.task.Pipeline(ctx, w, sink)
	}
	return sink.Drain(ctx, w.Open(w.inputs, w.layout))
}

func (w *Workspace) clear() {
	for thing := range w.open {
		thing.Close()
	}
	w.scratch = spill.Scratch{}
	w.scratchHeld.Release()
	_ = w.Charge(-w.operators) // giving back cannot fail
}

// Inputs returns the task's inputs, which must not be changed. Under Task.Trace
// they also fill the last column of Layout.
func (w *Workspace) Inputs() []Input { return w.inputs }

// Layout returns the columns that the sink takes: the task's and, under
// Task.Trace, one more that tells where each row came from.
func (w *Workspace) Layout() *column.Layout { return w.layout }

// Schema returns the task's columns.
func (w *Workspace) Schema() schema.Schema { return w.task.Schema }

// NewLayout lays out any other schema in the task's dialect.
func (w *Workspace) NewLayout(columns schema.Schema) (*column.Layout, error) {
	return w.task.Dialect.layout(columns)
}

// Open streams the rows of some files, one after another. Several sources may be
// open at once; Fit says how many. Reading the task's inputs counts as progress.
func (w *Workspace) Open(inputs []Input, layout *column.Layout) *Files {
	files := w.newFiles(inputs, layout, w.task.Needs.Readers)
	files.meter = w.meter
	return files
}

// OpenAside is Open for a first look at some inputs, which does not count as progress.
func (w *Workspace) OpenAside(inputs []Input, layout *column.Layout) *Files {
	return w.newFiles(inputs, layout, w.task.Needs.Readers)
}

// Scan reads files on the side, such as delete files, and does not count as
// progress. A batch is valid until use returns.
func (w *Workspace) Scan(ctx context.Context, inputs []Input, layout *column.Layout, use func(*column.Batch, Place) error) error {
	readers := 1
	if w.readers > 0 {
		readers = max(w.task.Needs.Readers, 4)
	}
	files := w.newFiles(inputs, layout, readers)
	defer files.Close()
	return column.Each(ctx, files, func(batch *column.Batch) error { return use(batch, files.Place()) })
}

// Fit returns how many of the lists, from the first, can each be opened as a
// source at once, beside what is open and charged now. It is at least two if there
// are two, unless that has proved too much. Charge what operators need first.
func (w *Workspace) Fit(lists [][]Input, layout *column.Layout) int {
	w.adapts = true
	if w.share.plan.isFrugal {
		return min(len(lists), 1)
	}
	least := 2
	if w.learned.retreats > 0 {
		least = 1
	}
	room := w.share.plan.reader + w.share.plan.spare - w.readers - w.operators
	for i, inputs := range lists {
		plan := w.share.plan.read(inputs, len(layout.Leaves), w.task.Needs.Readers)
		room -= plan.buffers + plan.pages + w.learned.rowBytes
		if room < 0 && i >= least {
			return i
		}
	}
	return len(lists)
}

// Room returns how much more operators should charge before they spill. It keeps
// room for one source. Charging more may succeed, at the cost of smaller row groups.
func (w *Workspace) Room() int64 {
	w.adapts = true
	return max(w.share.plan.spare-w.operators-max(w.readers-w.share.plan.reader, 0), 0)
}

// Charge counts live bytes against the budget, or gives them back if negative,
// which cannot fail. It may wait for other tasks.
func (w *Workspace) Charge(bytes int64) error {
	if err := w.share.Charge(bytes); err != nil {
		return err
	}
	w.operators += bytes
	return nil
}

// MemoryCharge is a charge that follows the size of some buffers.
type MemoryCharge struct {
	account interface{ Charge(bytes int64) error }
	bytes   int64
}

// Hold returns a charge of zero bytes.
func (w *Workspace) Hold() *MemoryCharge { return &MemoryCharge{account: w} }

// Raise makes the charge at least so large.
func (c *MemoryCharge) Raise(bytes int64) error {
	if bytes <= c.bytes {
		return nil
	}
	if err := c.account.Charge(bytes - c.bytes); err != nil {
		return err
	}
	c.bytes = bytes
	return nil
}

// Release gives all of it back. It can be raised again.
func (c *MemoryCharge) Release() {
	_ = c.account.Charge(-c.bytes) // giving back cannot fail
	c.bytes = 0
}
