package keyed

import (
	"context"
	"slices"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

// passes takes one attempt at a merge through as many passes as its memory demands.
type passes struct {
	*Merge
	w     *rewrite.Workspace
	shape *shape
	held  *rewrite.MemoryCharge // for the output of whichever pass is running
	// keepsVersions is set unless a key's last version is all that counts.
	keepsVersions bool
	// thinsVersions keeps only two of them: the last fresh one, and the newest settled one.
	thinsVersions bool
	// open is how the files are read.
	open func([]rewrite.Input, *column.Layout) *rewrite.Files
}

func (m *Merge) newPasses(w *rewrite.Workspace) (*passes, error) {
	layout, err := w.NewLayout(append(slices.Clone(m.Values), m.Sequence, m.Kind, ageField))
	if err != nil {
		return nil, err
	}
	p := &passes{Merge: m, w: w, shape: newShape(m, layout), held: w.Hold(), open: w.Open}
	p.keepsVersions = m.Rules.Engine != Deduplicate || m.hasSettledRecords()
	return p, p.held.Raise(3 * w.BatchBytes())
}

// spilledRun is the result of an earlier pass.
type spilledRun struct {
	spill *rewrite.Spill
	rows  int64
}

// prepare merges runs on disk until the rest fit into one pass, and opens those. If it
// has used the disk, it also tells the length of the longest run.
func (p *passes) prepare(ctx context.Context, runs [][]rewrite.Input) (_ []*cursor, longest int64, _ error) {
	var spilled []spilledRun
	for len(runs) > 0 {
		n := p.w.Fit(runs[:min(len(runs), maxReaders)], p.shape.layout)
		cursors := p.openFiles(runs[:n])
		runs = runs[n:]
		if len(runs) == 0 && len(spilled) == 0 {
			return cursors, 0, nil
		}
		run, err := p.spill(ctx, cursors)
		if err != nil {
			return nil, 0, err
		}
		spilled = append(spilled, run)
	}
	for n := p.fitSpills(spilled); n < len(spilled); n = p.fitSpills(spilled) {
		run, err := p.spill(ctx, p.openSpills(spilled[:n]))
		if err != nil {
			return nil, 0, err
		}
		for _, done := range spilled[:n] {
			done.spill.Close()
		}
		spilled = append(spilled[n:], run)
	}
	for _, run := range spilled {
		longest = max(longest, run.rows)
	}
	return p.openSpills(spilled), longest, nil
}

// spill is an earlier pass, which sees only some of a key's versions.
func (p *passes) spill(ctx context.Context, cursors []*cursor) (spilledRun, error) {
	run := spilledRun{spill: p.w.NewSpill(p.shape.layout.Leaves)}
	out := p.newOutput(func(batch *column.Batch) error {
		run.rows += int64(batch.Rows)
		return run.spill.Write(batch)
	})
	r := reduction{lone: out.copyRange, several: out.copyAll, outputs: []*output{out}}
	if !p.keepsVersions {
		r.several = picker{p.Rules, p.shape, out}.reduce
	} else if p.thinsVersions {
		r.several = func(versions []record) error { return out.copyAll(p.shape.thin(versions)) }
	}
	if err := p.shape.pass(ctx, cursors, r); err != nil {
		return run, err
	}
	err := out.flush()
	return run, err
}

func (p *passes) newOutput(emit func(*column.Batch) error) *output {
	return &output{shape: p.shape, batch: column.NewBatch(p.shape.layout.Leaves), limit: p.w.BatchBytes(), held: p.held, emit: emit}
}

func (p *passes) openFiles(runs [][]rewrite.Input) []*cursor {
	cursors := make([]*cursor, len(runs))
	for i, run := range runs {
		files := p.open(run, p.shape.layout)
		cursors[i] = &cursor{source: files, check: &fileCheck{files: files, inputs: run, shape: p.shape}, held: p.w.Hold()}
		if p.Expiry != nil {
			cursors[i].source = p.Expiry.filter(files, p.shape.layout, p.w.Hold())
		}
	}
	return cursors
}

func (p *passes) openSpills(runs []spilledRun) []*cursor {
	cursors := make([]*cursor, len(runs))
	for i, run := range runs {
		cursors[i] = &cursor{source: run.spill.Read(), held: p.w.Hold()}
		if p.keepsVersions {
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
		if p.keepsVersions {
			room -= run.spill.ReaderBytes()
		}
		if i == maxReaders || room < 0 && i >= 2 {
			return i
		}
	}
	return len(runs)
}
