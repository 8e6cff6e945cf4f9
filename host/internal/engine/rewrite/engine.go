package rewrite

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/stall"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/pq"
	"maintd/host/internal/engine/rewrite/spill"
	"maintd/host/internal/store"
)

// Engine runs tasks. It is safe for concurrent use, and must not be copied.
type Engine struct {
	Store  store.Store
	Budget *budget.Budget
	// Threads is how many columns all tasks together work on at once; each running
	// task has at least one. Zero means one for each core.
	Threads int
	// SpillDir is a folder on local disk for rows that do not fit in memory; by
	// default the system's temporary folder.
	SpillDir string
	// SpillSize caps what all tasks together keep there; by default 100 GiB.
	SpillSize int64

	busy    atomic.Int64
	spilled atomic.Int64
}

const (
	// DefaultSpillSize stands in for an Engine.SpillSize of zero.
	DefaultSpillSize = 100 << 30
	// maxRetreats is how often a pipeline that outgrew the whole budget is tried
	// again with half the room, so that it spills sooner and opens fewer files.
	maxRetreats = 2
)

// Run rewrites a task's inputs and verifies the outputs. If it fails, it leaves
// none behind. progress, which may be nil, is told of each further amount of
// input; the amounts add up to the inputs' sizes.
func (e *Engine) Run(ctx context.Context, task Task, progress func(inputBytes int64)) ([]Output, error) {
	shredding, choosingErr := e.chooseShredding(ctx, task)
	task.Writer.Shredding = shredding
	layout, options, err := prepare(task)
	if err != nil {
		return nil, err
	}
	if choosingErr != nil { // The memory that would do for the choice would not do for the rewrite.
		return nil, e.withNeed(ctx, task, len(layout.Leaves), &options, choosingErr)
	}
	var outputs []Output
	err = e.execute(ctx, task, len(layout.Leaves), &options, progress, func(ctx context.Context, w *Workspace) (err error) {
		options.ColumnMemory = int(w.share.plan.columnBytes)
		out := &roller{
			w: w, layout: layout, options: options, target: Target{Locate: w.task.Locate}, expected: -1,
			sortedGoal: sortedRowGroupBytes(task, len(layout.Leaves)),
		}
		if outputs, err = out.fill(ctx); err != nil {
			if leftOver := Remove(ctx, e.Store, out.created); leftOver != nil {
				return finalError{errors.Join(err, leftOver)}
			}
		}
		return err
	})
	if err != nil {
		err = e.withUnshreddable(ctx, task, layout, err)
		return nil, e.withNeed(ctx, task, len(layout.Leaves), &options, err)
	}
	if err := e.completeAll(ctx, task, len(layout.Leaves), outputs); err != nil {
		return nil, err
	}
	return outputs, nil
}

// finalError is a failure after which no further attempt is made.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// Consumer takes a batch in the task's schema, which is valid until it returns.
type Consumer func(batch *column.Batch) error

// Read hands a task's rows to a consumer instead of writing them. It uses only
// the task's Inputs, Schema, Dialect, Pipeline and Needs.
//
// start is called before the first row. If it is called again, the task had to
// give way for lack of memory and the rows come again from the first: what the
// earlier consumer gathered must be forgotten.
//
// Read waits for a share of the budget, so a running task never calls it; loaders
// and pipelines use Workspace.Scan.
func (e *Engine) Read(ctx context.Context, task Task, progress func(inputBytes int64), start func(*Workspace) (Consumer, error)) error {
	task.Trace = false
	layout, err := task.Dialect.layout(task.Schema)
	if err != nil {
		return err
	}
	err = e.execute(ctx, task, len(layout.Leaves), nil, progress, func(ctx context.Context, w *Workspace) error {
		consume, err := start(w)
		if err != nil {
			return err
		}
		return w.feed(ctx, &Sink{layout: w.layout, consume: consume})
	})
	return e.withNeed(ctx, task, len(layout.Leaves), nil, err)
}

func (e *Engine) threads() int {
	return int(positiveOr(int64(e.Threads), int64(runtime.GOMAXPROCS(0))))
}

func (e *Engine) disk() spill.Disk {
	return spill.Disk{Dir: e.SpillDir, Limit: positiveOr(e.SpillSize, DefaultSpillSize), Used: &e.spilled}
}

// learned is what a task's attempts have found out about its memory.
type learned struct {
	retreats int
	rowBytes int64 // of the largest batch that had outsize values
}

// execute makes attempts until one has the memory, and knows enough of its inputs, to finish.
// options is nil if nothing is written.
func (e *Engine) execute(
	ctx context.Context, task Task, leaves int, options *pq.WriteOptions, progress func(int64), attempt func(context.Context, *Workspace) error,
) error {
	stall.WorkAtStake(ctx)
	meter, narrowing, learned := &meter{tell: progress}, &narrowing{}, &learned{}
	plan := planMemory(task, leaves, options, e.Budget.Limit(), e.threads())
	for {
		memoryAccount, release, err := reserve(ctx, e.Budget, plan)
		w := &Workspace{
			share: share{memoryAccount: memoryAccount, workerPool: workerPool{busy: &e.busy, threads: e.threads(), workers: plan.workers}},
			store: e.Store, disk: e.disk(), task: task, meter: meter, narrowing: narrowing, learned: learned,
		}
		if err == nil {
			meter.restart(task.Inputs)
			err = w.run(ctx, attempt)
			release()
		}
		var tooLarge *budget.TooLargeError
		switch {
		case err == nil:
			meter.finish()
			return nil
		case LeftFiles(err):
			return err
		case errors.Is(err, errMixed):
		case errors.Is(err, budget.ErrContended):
			// Asking for twice what was missed keeps attempts few.
			plan.expected = max(memoryAccount.peak, min(2*memoryAccount.peak, e.Budget.Limit()/heapFactor-plan.fixed-plan.rowGroup))
		case w.moved && (errors.As(err, &tooLarge) || errors.Is(err, pq.ErrChunkSize)):
			task.Reencode = true // which holds less at once, and takes nothing on trust
		case errors.As(err, &tooLarge) && w.adapts && learned.retreats < maxRetreats && !plan.isFrugal:
			plan.spare /= 2
			learned.retreats++
		case errors.As(err, &tooLarge) && !plan.isFrugal:
			plan, task.Reencode = planFrugally(task, leaves, options, e.Budget.Limit()), true
		default:
			return err
		}
	}
}
