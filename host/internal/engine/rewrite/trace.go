package rewrite

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/arrow-go/v18/arrow"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/spill"
)

const (
	// originID is the field id of the column that carries each row's origin: its
	// number among the rows of all inputs, deleted or not. No file stores it.
	originID = column.NoID + 1

	traceFrameBytes = 64 * kib
	// tidyRows is how many rows are noted between turning their bits into runs.
	tidyRows = 1 << 22
)

// ErrNoTrace says that the outputs' task did not ask for a trace, or that it was released.
var ErrNoTrace = errors.New("there is no record of where the rewritten rows went")

func withOrigins(inputs []Input, columns schema.Schema) ([]Input, schema.Schema) {
	inputs = slices.Clone(inputs)
	numberOrigins(inputs)
	return inputs, append(slices.Clip(columns), schema.Field{ID: originID, Name: "origin", Required: true, Type: schema.Type{Kind: schema.Int64}})
}

func numberOrigins(inputs []Input) {
	var base int64
	for i := range inputs {
		fills := map[int]Fill{}
		maps.Copy(fills, inputs[i].Fill)
		fills[originID] = Fill{Base: base, PlusPosition: true}
		inputs[i].Fill, base = fills, base+inputs[i].Rows
	}
}

// trace holds the origins of a task's rows, in the order written. As long as they
// ascend they are a bitmap; the rest are a list on disk.
type trace struct {
	inputs    []originRange // by index in Task.Inputs
	ascending *roaring64.Bitmap
	next      uint64 // the lowest origin that would still ascend
	untidy    int
	charged   int64
	listed    *spill.File
	pending   []byte // the end of the list
	scratch   spill.Scratch
}

// originRange is the origins of one input's rows.
type originRange struct{ First, Rows int64 }

func newTrace(w *Workspace) *trace {
	t := &trace{ascending: roaring64.New(), listed: w.disk.NewFile()}
	for _, input := range w.inputs {
		t.inputs = append(t.inputs, originRange{input.Fill[originID].Base, input.Rows})
	}
	return t
}

// renumber gives the task's inputs new origins, which ascend in the order that they
// are now in. indexes says where each is in Task.Inputs.
func (t *trace) renumber(inputs []Input, indexes []int) {
	numberOrigins(inputs)
	for i, input := range inputs {
		t.inputs[indexes[i]].First = input.Fill[originID].Base
	}
}

func (t *trace) add(w *Workspace, c *column.Column) error {
	origins, n := arrow.GetData[uint64](c.Data), 0
	if len(t.pending) == 0 && t.listed.Size() == 0 {
		for ; n < len(origins) && origins[n] >= t.next; n++ {
			t.next = origins[n] + 1
		}
		t.ascending.AddMany(origins[:n])
	}
	t.untidy += n
	if t.untidy >= tidyRows {
		if err := t.tidy(w); err != nil {
			return err
		}
	}
	t.pending = append(t.pending, c.Data[8*n:]...)
	if len(t.pending) < traceFrameBytes {
		return nil
	}
	return t.flush()
}

// addRange notes that the origins from..end come next, but for some of them.
func (t *trace) addRange(w *Workspace, from, end uint64, deleted []uint64) error {
	if len(deleted) == 0 {
		t.ascending.AddRange(from, end)
	} else {
		kept := roaring64.New()
		kept.AddRange(from, end)
		kept.AndNot(roaring64.BitmapOf(deleted...))
		t.ascending.Or(kept)
	}
	t.next = end
	t.untidy += int(end - from)
	if t.untidy >= tidyRows {
		return t.tidy(w)
	}
	return nil
}

// ascends reports whether the rows of some inputs would keep the origins in order.
func (t *trace) ascends(inputs []Input) bool {
	next := t.next
	for _, input := range inputs {
		origin, ok := input.Fill[originID]
		if !ok || uint64(origin.Base) < next {
			return false
		}
		next = uint64(origin.Base + input.Rows)
	}
	return len(t.pending) == 0 && t.listed.Size() == 0
}

func (t *trace) tidy(w *Workspace) error {
	t.ascending.RunOptimize()
	before := t.charged
	t.untidy, t.charged = 0, int64(t.ascending.GetSizeInBytes())
	return w.share.Charge(t.charged - before)
}

func (t *trace) flush() error {
	frame := t.pending
	t.pending = t.pending[:0]
	if len(frame) == 0 {
		return nil
	}
	return t.listed.Append(&t.scratch, frame)
}

func (t *trace) seal(w *Workspace) error {
	if t == nil {
		return nil
	}
	err := errors.Join(t.tidy(w), t.flush())
	t.pending, t.scratch = nil, spill.Scratch{}
	return err
}

func (t *trace) release() {
	if t != nil {
		t.ascending = nil
		t.listed.Close()
	}
}

// Release frees what Task.Trace keeps for some outputs, and for all others of their
// tasks. Otherwise that is left to the garbage collector.
func Release(outputs []Output) {
	for _, output := range outputs {
		output.trace.release()
	}
}

// Follow finds rows of a task's inputs in its outputs. positions has, by index in
// Task.Inputs, positions before deletes. The answer has a bitmap of positions for
// each output; rows that were dropped are in none.
func Follow(ctx context.Context, outputs []Output, positions map[int]*roaring64.Bitmap) ([]*roaring64.Bitmap, error) {
	if len(outputs) == 0 {
		return nil, nil
	}
	t, found := outputs[0].trace, make([]*roaring64.Bitmap, len(outputs))
	if t == nil || t.ascending == nil {
		return nil, ErrNoTrace
	}
	var rows int64
	for i, output := range outputs {
		if output.trace != t || output.firstRow != rows {
			return nil, errors.New("rows can be followed only into the outputs of one task, in their order")
		}
		found[i], rows = roaring64.New(), rows+output.Rows
	}
	wanted, err := t.origins(positions)
	if err != nil {
		return nil, err
	}
	return found, t.find(ctx, wanted, func(row int64) {
		n := sort.Search(len(outputs), func(i int) bool { return outputs[i].firstRow+outputs[i].Rows > row })
		if n < len(outputs) {
			found[n].Add(uint64(row - outputs[n].firstRow))
		}
	})
}

func (t *trace) origins(positions map[int]*roaring64.Bitmap) (*roaring64.Bitmap, error) {
	origins := roaring64.New()
	for input, set := range positions {
		if input < 0 || input >= len(t.inputs) {
			return nil, fmt.Errorf("the task has no input %d", input)
		}
		base, rows := uint64(t.inputs[input].First), uint64(t.inputs[input].Rows)
		for each := set.Iterator(); each.HasNext() && each.PeekNext() < rows; {
			origins.Add(base + each.Next())
		}
	}
	return origins, nil
}

// find gives the number, among all outputs, of each row that has a wanted origin.
func (t *trace) find(ctx context.Context, wanted *roaring64.Bitmap, found func(row int64)) error {
	var row int64
	next, origins := wanted.Iterator(), make([]uint64, batchRows)
	each := t.ascending.ManyIterator()
	for n := each.NextMany(origins); n > 0; n = each.NextMany(origins) {
		for next.HasNext() && next.PeekNext() <= origins[n-1] {
			if at, ok := slices.BinarySearch(origins[:n], next.Next()); ok {
				found(row + int64(at))
			}
		}
		row += int64(n)
	}
	var scratch spill.Scratch
	for offset := int64(0); offset < t.listed.Size() && ctx.Err() == nil; {
		frame, end, err := t.listed.Read(&scratch, offset)
		if err != nil {
			return err
		}
		for offset = end; len(frame) > 0; frame, row = frame[8:], row+1 {
			if wanted.Contains(binary.LittleEndian.Uint64(frame)) {
				found(row)
			}
		}
	}
	return ctx.Err()
}
