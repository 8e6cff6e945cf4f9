package keyed

import (
	"context"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

// passes takes one attempt at a merge through as many passes as its memory demands.
type passes struct {
	*Merge
	w     *rewrite.Workspace
	shape *shape
	held  *rewrite.MemoryCharge // for the output of whichever pass is running
}

// spilledRun is the result of an earlier pass.
type spilledRun struct {
	spill *rewrite.Spill
	rows  int64
}

func (p *passes) mergeAll(ctx context.Context, runs [][]rewrite.Input, out *sinkWriter) error {
	if err := p.held.Raise(3 * p.w.BatchBytes()); err != nil {
		return err
	}
	var spilled []spilledRun
	for len(runs) > 0 {
		n := p.w.Fit(runs[:min(len(runs), maxReaders)], p.shape.layout)
		cursors := p.openFiles(runs[:n])
		runs = runs[n:]
		if len(runs) == 0 && len(spilled) == 0 {
			return p.lastPass(ctx, cursors, out)
		}
		run, err := p.spill(ctx, cursors)
		if err != nil {
			return err
		}
		spilled = append(spilled, run)
	}
	for n := p.fitSpills(spilled); n < len(spilled); n = p.fitSpills(spilled) {
		run, err := p.spill(ctx, p.openSpills(spilled[:n]))
		if err != nil {
			return err
		}
		for _, done := range spilled[:n] {
			done.spill.Close()
		}
		spilled = append(spilled[n:], run)
	}
	var longest int64
	for _, run := range spilled {
		longest = max(longest, run.rows)
	}
	out.sink.Expect(longest)
	return p.lastPass(ctx, p.openSpills(spilled), out)
}

func (p *passes) lastPass(ctx context.Context, cursors []*cursor, out *sinkWriter) error {
	output := p.newOutput(func(batch *column.Batch) error { return out.write(ctx, batch) })
	output.dropRetractions = p.DropRetractions
	if p.Rules.Engine.folds() {
		return p.shape.pass(ctx, cursors, output, newFolder(p.Merge, p.shape, output).reduce)
	}
	return p.shape.pass(ctx, cursors, output, picker{p.Rules, p.shape, output}.reduce)
}

// spill is an earlier pass. It sees only some of a key's versions, so it keeps
// them all unless the last one is all that counts.
func (p *passes) spill(ctx context.Context, cursors []*cursor) (spilledRun, error) {
	run := spilledRun{spill: p.w.NewSpill(p.shape.layout.Leaves)}
	output := p.newOutput(func(batch *column.Batch) error {
		run.rows += int64(batch.Rows)
		return run.spill.Write(batch)
	})
	reduce := output.copyAll
	if p.Rules.Engine == Deduplicate {
		reduce = picker{p.Rules, p.shape, output}.reduce
	}
	err := p.shape.pass(ctx, cursors, output, reduce)
	return run, err
}

func (p *passes) newOutput(emit func(*column.Batch) error) *output {
	return &output{shape: p.shape, batch: column.NewBatch(p.shape.layout.Leaves), limit: p.w.BatchBytes(), held: p.held, emit: emit}
}

func (p *passes) openFiles(runs [][]rewrite.Input) []*cursor {
	cursors := make([]*cursor, len(runs))
	for i, run := range runs {
		files := p.w.Open(run, p.shape.layout)
		cursors[i] = &cursor{source: files, check: &fileCheck{files: files, inputs: run, shape: p.shape}, held: p.w.Hold()}
	}
	return cursors
}

func (p *passes) openSpills(runs []spilledRun) []*cursor {
	cursors := make([]*cursor, len(runs))
	for i, run := range runs {
		cursors[i] = &cursor{source: run.spill.Read(), held: p.w.Hold()}
		if p.Rules.Engine != Deduplicate {
			cursors[i].source, cursors[i].repeats = newWholeKeys(cursors[i].source, p.shape, p.w.Hold()), true
		}
	}
	return cursors
}

// fitSpills returns how many of the runs, from the first, can be read at once.
func (p *passes) fitSpills(runs []spilledRun) int {
	room := p.w.Room()
	for i, run := range runs {
		room -= 2 * run.spill.ReaderBytes()
		if i == maxReaders || room < 0 && i >= 2 {
			return i
		}
	}
	return len(runs)
}
