package rewrite

import (
	"context"
	"fmt"

	"maintd/host/internal/engine/rewrite/column"
)

// Sink takes a pipeline's rows. Those that are written are verified.
type Sink struct {
	layout  *column.Layout
	roller  *roller // nil under Engine.Read
	consume Consumer
}

// Target is where a part of a task's rows goes.
type Target struct {
	// Locate names the target's n-th output, from 0. Nil means the task's own, which
	// goes on counting.
	Locate func(n int) string
	// Tag comes back in each Output.
	Tag any
	// Aside marks files that go with the task's result and hold none of its data, such
	// as a changelog.
	Aside bool
	// Codec, if set, stands in for the task's.
	Codec string
}

// Write takes a batch with the columns of Workspace.Layout, and keeps nothing of it.
func (s *Sink) Write(ctx context.Context, batch *column.Batch) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := s.check(batch); err != nil || batch.Rows == 0 {
		return err
	}
	if s.roller == nil {
		return s.consume(batch)
	}
	return s.roller.named(s.roller.write(ctx, batch))
}

// check catches a pipeline's mistake that would come out as other values.
func (s *Sink) check(batch *column.Batch) error {
	if len(batch.Columns) != len(s.layout.Leaves) {
		return fmt.Errorf("a pipeline gave %d columns for a task of %d", len(batch.Columns), len(s.layout.Leaves))
	}
	for i, want := range s.layout.Leaves {
		c := batch.Columns[i]
		got := c.Leaf
		if c.Rows != batch.Rows || got.Physical != want.Physical || got.Width != want.Width || got.MaxDef != want.MaxDef || got.MaxRep != want.MaxRep {
			return fmt.Errorf("a pipeline gave column %s in another type, or with other rows than the rest", want.Name())
		}
	}
	return nil
}

// Drain writes all of a source's rows. Files that come straight from Workspace.Open
// are moved as pages.
func (s *Sink) Drain(ctx context.Context, source column.Source) error {
	if files, ok := source.(*Files); ok && s.roller != nil && s.roller.canMove(files) {
		return s.roller.named(s.roller.move(ctx, files))
	}
	return column.Each(ctx, source, func(batch *column.Batch) error { return s.Write(ctx, batch) })
}

// Concatenate writes all the task's inputs, one after another in the order of the given
// indexes, and moves their pages. inputs is Workspace.Inputs, perhaps with more rows
// deleted. The sink must have taken no rows yet.
func (s *Sink) Concatenate(ctx context.Context, w *Workspace, inputs []Input, indexes []int) error {
	ordered := make([]Input, len(indexes))
	for i, index := range indexes {
		ordered[i] = inputs[index]
	}
	if s.roller != nil && s.roller.trace != nil {
		s.roller.trace.renumber(ordered, indexes)
	}
	return s.Drain(ctx, w.Open(ordered, w.layout))
}

// Start ends the current output, if there is one. Further rows go to the target.
func (s *Sink) Start(target Target) error {
	r := s.roller
	if r == nil {
		return nil
	}
	if err := r.finish(); err != nil {
		return r.named(err)
	}
	r.target = target
	r.numbered = 0
	r.expected = -1
	if target.Locate == nil {
		r.target.Locate, r.numbered = r.w.task.Locate, len(r.created)
	}
	return nil
}

// Expect says about how many more rows will come before the next Start, so that
// the last file is not a sliver. A pipeline that streams need not: the number is
// then guessed from how much of the task's inputs has been read.
func (s *Sink) Expect(rows int64) {
	if r := s.roller; r != nil {
		r.expected = r.given + rows
	}
}
