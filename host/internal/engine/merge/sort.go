package merge

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

const (
	maxBatchRows = 8192
	// expansion is a guess at how much larger rows are in memory than in a file.
	expansion = 6
	// sortRowBytes is what sorting takes for each row: its entry and its size.
	sortRowBytes = 28
)

func sortMemory(inputs []rewrite.Input) (bytes int64) {
	const keyBytes = 32
	for _, input := range inputs {
		bytes += expansion*input.Size + (sortRowBytes+keyBytes)*input.Rows
	}
	return bytes
}

// sortBy reads all of a source in the workspace's layout, and returns its rows in order, and their number.
// What does not fit in the workspace's room goes through the disk.
func sortBy(ctx context.Context, w *rewrite.Workspace, source column.Source, keys keyer) (column.Source, int64, error) {
	leaves := append(slices.Clip(w.Layout().Leaves), keyLeaf)
	s := &sorter{w: w, keys: keys, staged: column.NewBatch(leaves), staging: w.Hold(), runs: runs{w: w, leaves: leaves}}
	s.buffer = newSortBuffer(w, leaves)
	if err := column.Each(ctx, source, func(batch *column.Batch) error { return s.add(ctx, batch) }); err != nil {
		return nil, 0, err
	}
	sorted, err := s.finish(ctx)
	if err != nil {
		return nil, 0, err
	}
	return &withoutKey{source: sorted}, s.rows, nil
}

// sorter gathers rows, each with its key as a last column, and spills its buffer
// as a sorted run whenever it fills the room.
type sorter struct {
	w       *rewrite.Workspace
	keys    keyer
	key     []byte
	rows    int64
	staged  *column.Batch // so that tiny batches do not each become a chunk
	staging *rewrite.MemoryCharge
	buffer  *sortBuffer
	runs    runs
}

func (s *sorter) add(ctx context.Context, batch *column.Batch) (err error) {
	if s.staged.Rows > 0 && batch.HasOutsize() { // which only an empty batch takes without a copy
		if err := s.stack(ctx); err != nil {
			return err
		}
	}
	for i, c := range batch.Columns {
		s.staged.Columns[i].AppendRows(c, 0, batch.Rows)
	}
	keys := keysOf(s.staged)
	for row := range batch.Rows {
		if s.key, err = s.keys.appendKey(s.key[:0], batch, row); err != nil {
			return err
		}
		keys.AppendScalar(s.key)
	}
	s.staged.Rows, s.rows = s.staged.Rows+batch.Rows, s.rows+int64(batch.Rows)
	if err := s.staging.Raise(s.staged.OwnFootprint()); err != nil || s.staged.RangeBytes(0, s.staged.Rows) < s.w.BatchBytes() {
		return err
	}
	return s.stack(ctx)
}

func (s *sorter) stack(ctx context.Context) error {
	chunk := s.staged.Clone()
	s.staged.Reset()
	if err := s.buffer.add(chunk); err != nil {
		return err
	}
	const spillingBatches = 6 // one that is gathered, and its frame before and after compression
	if s.w.Room() >= chunk.Footprint()+sortRowBytes*int64(chunk.Rows)+spillingBatches*s.w.BatchBytes() {
		return nil
	}
	return s.spill(ctx)
}

func (s *sorter) spill(ctx context.Context) error {
	if s.buffer.rows == 0 {
		return nil
	}
	full := s.buffer
	s.buffer = newSortBuffer(s.w, s.runs.leaves)
	return s.runs.add(ctx, full.sort())
}

func (s *sorter) finish(ctx context.Context) (column.Source, error) {
	if err := s.buffer.add(s.staged.Clone()); err != nil {
		return nil, err
	}
	s.staged = nil
	s.staging.Release()
	if len(s.runs.list) == 0 {
		return s.buffer.sort(), nil
	}
	if err := s.spill(ctx); err != nil {
		return nil, err
	}
	return s.runs.read(ctx)
}

func keysOf(batch *column.Batch) *column.Column { return batch.Columns[len(batch.Columns)-1] }

// sortBuffer is rows in memory. Once sorted it is a source, which frees them at its end.
type sortBuffer struct {
	w       *rewrite.Workspace
	held    *rewrite.MemoryCharge
	bytes   int64
	rows    int
	chunks  []*column.Batch
	sizes   [][]int32
	entries []entry
	refs    []column.Ref
	out     *column.Batch
}

// entry holds the start of a row's key, which settles most comparisons.
type entry struct {
	high, low uint64
	column.Ref
}

func newSortBuffer(w *rewrite.Workspace, leaves []*column.Leaf) *sortBuffer {
	return &sortBuffer{w: w, held: w.Hold(), out: column.NewBatch(leaves)}
}

func (p *sortBuffer) add(chunk *column.Batch) error {
	p.chunks, p.sizes = append(p.chunks, chunk), append(p.sizes, chunk.RowBytes(nil))
	p.rows, p.bytes = p.rows+chunk.Rows, p.bytes+chunk.Footprint()+sortRowBytes*int64(chunk.Rows)
	return p.held.Raise(p.bytes)
}

func (p *sortBuffer) sort() *sortBuffer {
	var cut bool // whether some key is longer than an entry holds
	p.entries = make([]entry, 0, p.rows)
	for i, chunk := range p.chunks {
		for row := range chunk.Rows {
			var start [16]byte
			key := keysOf(chunk).Value(row)
			cut = copy(start[:], key) < len(key) || cut
			p.entries = append(p.entries, entry{be.Uint64(start[:]), be.Uint64(start[8:]), column.Ref{Batch: int32(i), Row: int32(row)}})
		}
	}
	key := func(e entry) []byte { return keysOf(p.chunks[e.Batch]).Value(int(e.Row)) }
	slices.SortFunc(p.entries, func(a, b entry) int {
		if a.high != b.high {
			return cmp.Compare(a.high, b.high)
		}
		order := cmp.Compare(a.low, b.low)
		if order == 0 && cut {
			order = bytes.Compare(key(a), key(b))
		}
		return cmp.Or(order, cmp.Compare(a.Batch, b.Batch), cmp.Compare(a.Row, b.Row))
	})
	return p
}

// Next implements column.Source.
func (p *sortBuffer) Next(ctx context.Context) (*column.Batch, error) {
	if err := ctx.Err(); err != nil || len(p.entries) == 0 {
		p.chunks, p.sizes, p.entries, p.out = nil, nil, nil, nil
		p.held.Release()
		return nil, err
	}
	p.refs = p.refs[:0]
	for room := p.w.BatchBytes(); room > 0 && len(p.refs) < min(len(p.entries), maxBatchRows); {
		ref := p.entries[len(p.refs)].Ref
		size := p.sizes[ref.Batch][ref.Row]
		if size >= column.OutsizeBytes && len(p.refs) > 0 { // in a batch of its own it is not copied
			break
		}
		p.refs, room = append(p.refs, ref), room-int64(size)
	}
	p.entries = p.entries[len(p.refs):]
	p.out.Reset()
	p.out.Gather(p.chunks, p.refs)
	return p.out, p.held.Raise(p.bytes + p.out.OwnFootprint())
}

type withoutKey struct {
	source column.Source
	view   column.Batch
}

// Next implements column.Source.
func (s *withoutKey) Next(ctx context.Context) (*column.Batch, error) {
	batch, err := s.source.Next(ctx)
	if err != nil || batch == nil {
		return nil, err
	}
	s.view = column.Batch{Rows: batch.Rows, Columns: batch.Columns[:len(batch.Columns)-1]}
	return &s.view, nil
}
