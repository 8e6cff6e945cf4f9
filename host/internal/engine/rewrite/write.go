package rewrite

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math"
	"sort"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/pq"
	"maintd/host/internal/store"
)

// roller writes a stream of rows to a sequence of files, and decides where row
// groups and files end.
type roller struct {
	w        *Workspace
	layout   *column.Layout
	options  pq.WriteOptions
	trace    *trace
	shredder shredder
	// sortedGoal, unless 0, ends a row group once so much of it is encoded. Open pages
	// do not count, since at this scale they would end it far too soon.
	sortedGoal int64

	target   Target
	numbered int // files so far under target
	given    int64
	// expected is what given will come to under this target, or -1 if not told.
	expected int64
	// rowsLeft is how many more rows are expected. Being wrong costs only a less
	// even last file.
	rowsLeft int64

	created []string
	files   []writtenFile
	current *openFile
	// attached are verified already.
	attached []Output
}

type writtenFile struct {
	Output
	tailOffset int64
	tailHash   uint64
	proof      pq.Proof
}

type openFile struct {
	location string
	target   store.Writer
	buffered *bufio.Writer
	writer   *pq.Writer
	observer Observer
	// The file is closed once it is known to have goal bytes. Open pages are sealed
	// to find that out whenever they could take it past ceiling.
	goal, ceiling int64
	isLast        bool
}

// fill writes the task's rows, and verifies the files.
func (r *roller) fill(ctx context.Context) (_ []Output, err error) {
	if r.w.task.Trace {
		r.trace = newTrace(r.w)
	}
	defer func() {
		if err != nil {
			r.abort()
			r.trace.release()
		}
	}()
	defer recoverInto(&err)
	if err := r.w.feed(ctx, &Sink{layout: r.w.layout, roller: r}); err != nil {
		return nil, err
	}
	if err := r.finish(); err != nil {
		return nil, r.named(err)
	}
	r.shredder.release()
	if err := r.trace.seal(r.w); err != nil {
		return nil, err
	}
	if err := r.verify(ctx); fault.ClassOf(err) == fault.Unsupported { // no excuse for a file of our own
		return nil, fault.Errorf(fault.Failed, "verifying the new files: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("verifying the new files: %w", err)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var outputs []Output
	var rows int64
	for _, f := range r.files {
		f.trace, f.firstRow = r.trace, rows
		outputs, rows = append(outputs, f.Output), rows+f.Rows
	}
	return append(outputs, r.attached...), nil
}

func (r *roller) named(err error) error {
	if _, reading := errors.AsType[*pq.ReadError](err); reading || err == nil || r.current == nil {
		return err
	}
	return fmt.Errorf("writing %s: %w", r.current.location, err)
}

func (r *roller) write(ctx context.Context, batch *column.Batch) error {
	if r.trace != nil {
		last := len(batch.Columns) - 1
		if err := r.trace.add(r.w, batch.Columns[last]); err != nil {
			return err
		}
		batch = &column.Batch{Rows: batch.Rows, Columns: batch.Columns[:last]}
	}
	return r.shredder.each(r.w, r.layout, batch, func(stored *column.Batch) error { return r.writeStored(ctx, stored) })
}

// writeStored takes a batch in the roller's own layout.
func (r *roller) writeStored(ctx context.Context, batch *column.Batch) error {
	r.count(int64(batch.Rows))
	r.rowsLeft += int64(batch.Rows)
	for from := 0; from < batch.Rows; {
		if err := r.ensureFile(ctx); err != nil {
			return err
		}
		f, rows := r.current, batch.Rows-from
		size := f.writer.Size()
		room := min(f.ceiling-size.File, r.rowGroupGoal()-size.RowGroup) - size.Open
		if batch.RangeBytes(from, batch.Rows) > room {
			rows = min(sort.Search(rows, func(i int) bool { return batch.RangeBytes(from, from+i+1) > room })+1, rows)
		}
		if err := f.writer.Write(batch, from, from+rows); err != nil {
			return err
		}
		if f.observer != nil {
			f.observer.Observe(batch, from, from+rows)
		}
		from, r.rowsLeft = from+rows, r.rowsLeft-int64(rows)
		if err := r.roll(nil); err != nil {
			return err
		}
	}
	return nil
}

// count notes that more rows were given, and guesses how many follow them.
func (r *roller) count(rows int64) {
	r.given += rows
	r.rowsLeft = r.expected - r.given
	if r.expected < 0 {
		r.rowsLeft = r.w.meter.rowsToCome(r.given)
	}
	r.rowsLeft = max(r.rowsLeft, 0)
}

func (r *roller) rowGroupGoal() int64 {
	return positiveOr(r.w.task.Writer.RowGroupBytes, defaultRowGroupBytes)
}

// roll ends the file or the row group, if it is time. level, if set, first brings
// all columns to the same row.
func (r *roller) roll(level func() error) error {
	end := func(how func() error) error {
		if level != nil {
			if err := level(); err != nil {
				return err
			}
		}
		return how()
	}
	f := r.current
	size := f.writer.Size()
	if size.File >= f.goal || size.File+size.Open >= f.ceiling {
		if err := f.writer.Seal(); err != nil {
			return err
		}
		size = f.writer.Size()
	}
	if size.File >= f.goal {
		expected := float64(size.File) * (1 + float64(r.rowsLeft)/float64(f.writer.Rows()))
		limit := positiveOr(r.w.task.Sizes.Max, 0)
		if f.isLast || expected > float64(limit) {
			return end(r.finish)
		}
		// A little over Max is better than a sliver of a file.
		f.isLast, f.goal, f.ceiling = true, limit+limit/32, limit+limit/16+1
	}
	isFull := size.RowGroup+size.Open >= r.rowGroupGoal() || r.sortedGoal > 0 && size.RowGroup >= r.sortedGoal
	if isFull || size.Held >= r.w.share.rowGroupBytes() {
		return end(f.writer.Flush)
	}
	return nil
}

func (r *roller) ensureFile(ctx context.Context) error {
	if r.current != nil {
		return nil
	}
	options, err := r.targetOptions()
	if err != nil {
		return err
	}
	location := r.target.Locate(r.numbered)
	r.created, r.numbered = append(r.created, location), r.numbered+1
	target, err := r.w.store.Create(ctx, location)
	if err != nil {
		return err
	}
	f := &openFile{location: location, target: target, goal: math.MaxInt64, ceiling: math.MaxInt64}
	f.buffered = bufio.NewWriterSize(target, 64*kib)
	f.writer = pq.NewWriter(r.w.share, f.buffered, r.layout, options)
	if observe := r.w.task.Observe; observe != nil {
		f.observer = observe()
	}
	if sizes := r.w.task.Sizes; sizes.Split > 0 {
		f.goal = positiveOr(sizes.Split, 0)
		f.ceiling = max(min(f.goal+f.goal/8, sizes.Max), f.goal+f.goal/32+1)
	}
	r.current = f
	return nil
}

func (r *roller) targetOptions() (options pq.WriteOptions, err error) {
	options = r.options
	if settings := r.w.task.Writer; r.target.Codec != "" && r.target.Codec != settings.Codec {
		options.Codec, err = pq.NewCodec(r.target.Codec, 0)
	}
	return options, err
}

func nullsOf(layout *column.Layout, summary pq.Summary) map[int]int64 {
	nulls := make(map[int]int64, len(layout.Root.Children))
	for _, top := range layout.Root.Children {
		nulls[top.ID] = 0
		if top.Optional {
			nulls[top.ID] = summary.Absent[top.Leaves()[0].Index]
		}
	}
	return nulls
}

func (r *roller) finish() error {
	f := r.current
	if f == nil {
		return nil
	}
	if err := r.shredder.describeMaps(f.writer); err != nil {
		return err
	}
	summary, err := f.writer.Finish()
	if err != nil {
		return err
	}
	if err := f.buffered.Flush(); err != nil {
		return err
	}
	if err := f.target.Close(); err != nil {
		return err
	}
	f.writer.Release()
	r.current = nil
	r.files = append(r.files, writtenFile{
		Output: Output{
			Location: f.location, Size: summary.Size, Rows: summary.Rows, RowGroupOffsets: summary.RowGroupOffsets,
			Columns: metricsOf(r.layout, summary), Nulls: nullsOf(r.layout, summary), Paths: summary.Paths,
			Tag: r.target.Tag, Aside: r.target.Aside, Observer: f.observer, PlainSize: summary.PlainSize, Shredded: shreddedIn(r.layout),
		},
		tailOffset: summary.TailOffset, tailHash: summary.TailHash, proof: summary.Proof,
	})
	return nil
}

func (r *roller) abort() {
	if f := r.current; f != nil {
		f.target.Abort()
		f.writer.Release()
	}
}

func metricsOf(layout *column.Layout, summary pq.Summary) map[int]ColumnMetrics {
	columns := make(map[int]ColumnMetrics, len(layout.Leaves))
	for i, leaf := range layout.Leaves {
		if leaf.ID == column.NoID {
			continue
		}
		stats := summary.Stats[i]
		metrics := ColumnMetrics{Values: stats.Levels, Bytes: summary.Bytes[i]}
		metrics.Nulls, metrics.NaNs = stats.Nulls, stats.NaNs
		if stats.Min != nil {
			metrics.Lower, metrics.Upper = leaf.Decode(stats.Min), leaf.Decode(stats.Max)
		} else if stats.Extent.IsKnown() {
			metrics.Lower, metrics.Upper = stats.Extent.Corners()
		}
		columns[leaf.ID] = metrics
	}
	return columns
}
