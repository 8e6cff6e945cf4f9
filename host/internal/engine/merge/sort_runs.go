package merge

import (
	"bytes"
	"container/heap"
	"context"
	"slices"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

// maxFanIn also bounds the open spill files, to this many for each pass.
const maxFanIn = 64

// runs is sorted spills, oldest first. Only neighbours are merged, which keeps
// the sort stable.
type runs struct {
	w      *rewrite.Workspace
	leaves []*column.Leaf
	list   []run
}

type run struct {
	*rewrite.Spill
	passes int // how often its rows were merged
}

// add spills a run. Whenever more runs have been through as many passes than can
// be read at once, it merges the oldest of them.
func (r *runs) add(ctx context.Context, sorted column.Source) error {
	spill := r.w.NewSpill(r.leaves)
	r.list = append(r.list, run{Spill: spill})
	if err := column.Each(ctx, sorted, spill.Write); err != nil {
		return err
	}
	for at, n := 0, r.fanIn(); at+n < len(r.list); at++ {
		if r.list[at].passes == r.list[at+n].passes {
			if err := r.replace(ctx, at, at+n); err != nil {
				return err
			}
			at, n = -1, r.fanIn()
		}
	}
	return nil
}

func (r *runs) fanIn() int {
	var each int64
	for _, run := range r.list {
		each = max(each, run.ReaderBytes())
	}
	const forOutput = 2
	return int(min(max(r.w.Room()/each-forOutput, 2), maxFanIn))
}

// replace merges the runs from..to into one.
func (r *runs) replace(ctx context.Context, from, to int) error {
	merged, result := r.merge(r.list[from:to]), run{r.w.NewSpill(r.leaves), r.list[from].passes + 1}
	r.list = slices.Replace(r.list, from, to, result)
	return column.Each(ctx, merged, result.Write)
}

// read returns all rows in order.
func (r *runs) read(ctx context.Context) (column.Source, error) {
	for n := r.fanIn(); len(r.list) > n; n = r.fanIn() {
		// The newest runs are the smallest, and no more of them are merged than must be.
		if err := r.replace(ctx, max(len(r.list)-n, n-1), len(r.list)); err != nil {
			return nil, err
		}
	}
	return r.merge(r.list), nil
}

func (r *runs) merge(list []run) *merger {
	return &merger{w: r.w, held: r.w.Hold(), runs: slices.Clone(list), batches: make([]*column.Batch, len(list)), out: column.NewBatch(r.leaves)}
}

// merger is a source of several runs' rows in order. It closes each run at its end.
type merger struct {
	w       *rewrite.Workspace
	held    *rewrite.MemoryCharge
	runs    []run
	started bool
	heads   heads
	spent   bool            // whether the first head has passed its batch
	batches []*column.Batch // each run's current one
	refs    []column.Ref    // chosen and not yet copied
	out     *column.Batch
}

// head is a run's next row.
type head struct {
	column.Ref
	key    []byte
	sizes  []int32
	source column.Source
}

type heads []*head

func (h heads) Len() int      { return len(h) }
func (h heads) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h heads) Less(i, j int) bool {
	order := bytes.Compare(h[i].key, h[j].key)
	return order < 0 || order == 0 && h[i].Batch < h[j].Batch
}
func (h *heads) Push(x any) { *h = append(*h, x.(*head)) }
func (h *heads) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}

// load moves a head to its run's next batch, and reports whether there is one.
func (m *merger) load(ctx context.Context, h *head) (bool, error) {
	batch, err := h.source.Next(ctx)
	m.batches[h.Batch] = batch
	if err != nil || batch == nil {
		m.runs[h.Batch].Close()
		return false, err
	}
	h.Row, h.key, h.sizes = 0, keysOf(batch).Value(0), batch.RowBytes(h.sizes)
	return true, nil
}

func (m *merger) start(ctx context.Context) error {
	m.started = true
	for i, run := range m.runs {
		h := &head{Ref: column.Ref{Batch: int32(i)}, source: run.Read()}
		if more, err := m.load(ctx, h); err != nil {
			return err
		} else if more {
			heap.Push(&m.heads, h)
		}
	}
	return nil
}

func (m *merger) copyChosen() {
	m.out.Gather(m.batches, m.refs)
	m.refs = m.refs[:0]
}

// Next implements column.Source.
func (m *merger) Next(ctx context.Context) (*column.Batch, error) {
	if !m.started {
		if err := m.start(ctx); err != nil {
			return nil, err
		}
	}
	m.out.Reset()
	if m.spent {
		if err := m.loadFirst(ctx); err != nil {
			return nil, err
		}
	}
	if len(m.heads) == 0 {
		m.out = column.NewBatch(nil)
		m.held.Release()
		return nil, nil
	}
	for room, rows := m.w.BatchBytes(), 0; room > 0 && rows < maxBatchRows && len(m.heads) > 0; rows++ {
		h := m.heads[0]
		size := h.sizes[h.Row]
		if size >= column.OutsizeBytes && rows > 0 { // in a batch of its own it is not copied
			break
		}
		m.refs, room = append(m.refs, h.Ref), room-int64(size)
		h.Row++
		if int(h.Row) < len(h.sizes) {
			h.key = keysOf(m.batches[h.Batch]).Value(int(h.Row))
			heap.Fix(&m.heads, 0)
			continue
		}
		m.copyChosen()
		m.spent = true
		if room <= 0 { // the run's next row would be in memory beside this one
			break
		}
		if err := m.loadFirst(ctx); err != nil {
			return nil, err
		}
	}
	m.copyChosen()
	return m.out, m.held.Raise(m.out.OwnFootprint())
}

// loadFirst moves the first head, which is spent, to its next batch.
func (m *merger) loadFirst(ctx context.Context) error {
	m.spent = false
	more, err := m.load(ctx, m.heads[0])
	switch {
	case err != nil:
		return err
	case more:
		heap.Fix(&m.heads, 0)
	default:
		heap.Pop(&m.heads)
	}
	return nil
}
