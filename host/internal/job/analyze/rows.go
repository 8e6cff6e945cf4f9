package analyze

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	columnar "maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/job"
	"maintd/host/internal/job/compact"
	"maintd/host/internal/table"
)

// A task of plain files is cut at whichever comes first, so that even one large
// partition keeps every thread busy.
const (
	sliceBytes = 128 << 20
	sliceFiles = 256
)

// passColumns is the most columns that are read at once. The summaries of more would crowd out the readers.
const passColumns = 1000

// maxAttempts bounds how often one slice is read to find out which of its columns fail.
const maxAttempts = 32

// rowReader sums up the columns of a reading. Each task has summaries of its own, since it may have to start again.
type rowReader struct {
	engine  *rewrite.Engine
	reading *table.Reading

	mu      sync.Mutex
	total   *table.Summaries
	indexOf map[int]int // of each field id in total
	found   gaps
	// isCounted has the slices whose rows are in the total.
	isCounted map[sliceKey]bool

	shortage budget.Shortage
}

// sliceKey names the n-th of the tasks that read a unit.
type sliceKey struct {
	unit *table.Unit
	n    int
}

// slice is one pass over such a task's rows.
type slice struct {
	sliceKey
	progress func(int64)
	attempts int
	found    gaps
}

// summarizeRows reads some columns of the units in parallel, and goes on past files that fail.
// The summary of a column that a gap hides is incomplete.
func summarizeRows(
	ctx context.Context, engine *rewrite.Engine, reading *table.Reading, columns schema.Schema, progress func(int64),
) (*table.Summaries, gaps, error) {
	r := &rowReader{engine: engine, reading: reading, total: newSummaries(reading, reading.Columns)}
	r.indexOf, r.isCounted = map[int]int{}, map[sliceKey]bool{}
	for i, column := range reading.Columns {
		r.indexOf[column.ID] = i
	}
	passes := (len(columns) + passColumns - 1) / passColumns
	for pass := range passes {
		some := columns[pass*len(columns)/passes : (pass+1)*len(columns)/passes]
		if err := r.readPass(ctx, some, shareOf(progress, pass, passes)); err != nil {
			return nil, nil, err
		}
		for _, column := range some {
			r.total.Columns[r.indexOf[column.ID]].Finish()
		}
	}
	return r.total, onePerFile(r.found), r.shortage.Err()
}

// shareOf divides each amount of progress among the passes.
func shareOf(progress func(int64), pass, passes int) func(int64) {
	return func(bytes int64) {
		if progress != nil {
			progress(bytes*int64(pass+1)/int64(passes) - bytes*int64(pass)/int64(passes))
		}
	}
}

// onePerFile sorts the gaps of all passes by their files, and unites those of each.
func onePerFile(found gaps) (united gaps) {
	slices.SortStableFunc(found, func(a, b gap) int { return strings.Compare(a.Location, b.Location) })
	for _, g := range found {
		switch last := len(united) - 1; {
		case last < 0 || united[last].Location != g.Location:
			united = append(united, g)
		case g.Columns == nil || united[last].Columns == nil:
			united[last].Columns = nil
		default:
			united[last].Columns = append(united[last].Columns, g.Columns...)
		}
	}
	return united
}

// readPass goes on past a task that lacks memory, since a later one may need more.
func (r *rowReader) readPass(ctx context.Context, columns schema.Schema, progress func(int64)) error {
	running, ctx := errgroup.WithContext(ctx)
	running.SetLimit(cmp.Or(r.engine.Threads, runtime.GOMAXPROCS(0)))
	for i := 0; i < len(r.reading.Units) && ctx.Err() == nil; i++ {
		unit := &r.reading.Units[i]
		tasks, err := r.reading.Reader.ReadTasks(ctx, unit, columns)
		if err != nil {
			running.Go(func() error { return fmt.Errorf("reading %s: %w", compact.Place(unit), err) })
			break
		}
		for n, task := range sliceTasks(tasks) {
			running.Go(func() error {
				s := &slice{sliceKey: sliceKey{unit, n}, progress: progress}
				err := r.read(ctx, s, task, columns)
				if tooLarge, ok := errors.AsType[*budget.TooLargeError](err); ok {
					r.shortage.Note(tooLarge)
				} else if err != nil {
					return fmt.Errorf("reading %s: %w", compact.Place(unit), err)
				}
				r.noteGaps(s, len(columns))
				return nil
			})
		}
	}
	// A loop that was cut short must not pass for all the rows.
	interrupted := ctx.Err()
	return cmp.Or(running.Wait(), interrupted)
}

// read halves the columns for as long as a file fails.
func (r *rowReader) read(ctx context.Context, s *slice, task rewrite.Task, columns schema.Schema) error {
	part, failure := summarizeTask(ctx, r.engine, task, r.reading, columns, s.progress)
	s.attempts, s.progress = s.attempts+1, nil
	if failure == nil {
		r.add(s, columns, part)
		return nil
	}
	culprit := rewrite.Blame(failure)
	if culprit == nil {
		return failure
	}
	victims, err := job.Victims(ctx, r.engine.Store, r.reading.Reader, s.unit.Files, culprit)
	if err != nil || len(victims) == 0 {
		return cmp.Or(err, failure)
	}
	if len(columns) == 1 || s.attempts >= maxAttempts || victims[0].Code == job.MissingFile {
		s.noteGaps(victims, columns)
		return nil
	}
	for half := range slices.Chunk(columns, (len(columns)+1)/2) {
		tasks, err := r.reading.Reader.ReadTasks(ctx, s.unit, half)
		if err != nil {
			return err
		}
		if err := r.read(ctx, s, sliceTasks(tasks)[s.n], half); err != nil {
			return err
		}
	}
	return nil
}

func (r *rowReader) add(s *slice, columns schema.Schema, part *table.Summaries) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.isCounted[s.sliceKey] {
		r.total.Rows += part.Rows
	}
	r.isCounted[s.sliceKey] = true
	for i, column := range columns {
		r.total.Columns[r.indexOf[column.ID]].Merge(part.Columns[i])
	}
}

// noteGaps keeps one gap for each file.
func (s *slice) noteGaps(victims []job.BadFile, columns schema.Schema) {
	for _, victim := range victims {
		at := slices.IndexFunc(s.found, func(g gap) bool { return g.Location == victim.Location })
		if at < 0 {
			at, s.found = len(s.found), append(s.found, gap{victim, compact.Place(s.unit)})
		}
		for _, column := range columns {
			s.found[at].Columns = append(s.found[at].Columns, column.Name)
		}
	}
}

// noteGaps takes a file in which several columns were tried, and all failed, to be bad as a whole.
func (r *rowReader) noteGaps(s *slice, tried int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, g := range s.found {
		if tried > 1 && len(g.Columns) == tried {
			g.Columns = nil
		}
		r.found = append(r.found, g)
	}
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

func newSummaries(reading *table.Reading, columns schema.Schema) *table.Summaries {
	summaries := &table.Summaries{Columns: make([]table.Summary, len(columns))}
	for i, field := range columns {
		summaries.Columns[i] = reading.NewSummary(field)
	}
	return summaries
}

func summarizeTask(
	ctx context.Context, engine *rewrite.Engine, task rewrite.Task, reading *table.Reading, columns schema.Schema, progress func(int64),
) (part *table.Summaries, err error) {
	var rows int64
	for _, input := range task.Inputs {
		rows += input.Rows
	}
	task.Needs.Least += int64(len(columns)) * min(table.SummaryBytes, (rows+1)*table.SummaryValueBytes)
	err = engine.Read(ctx, task, progress, func(w *rewrite.Workspace) (rewrite.Consumer, error) {
		leaves, scalars := make([]*columnar.Leaf, len(columns)), w.Layout().Scalars()
		for i, field := range columns {
			leaves[i] = scalars[field.ID]
			if leaves[i] == nil {
				return nil, fmt.Errorf("the rows come without column %q", field.Name)
			}
		}
		part = newSummaries(reading, columns)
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
