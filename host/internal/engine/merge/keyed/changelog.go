package keyed

import (
	"context"
	"slices"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

// Changelog is the changes that a merge makes to settled records, in the order of the keys.
type Changelog struct {
	// Target takes them, in the task's columns, once the merged records are written.
	Target rewrite.Target
	// SkipsEqual leaves out an update that changes nothing but the Ignored columns.
	SkipsEqual bool
	Ignored    []int
}

// changeWriter gathers a changelog. A sink writes one file at a time, so all but the last
// batch wait on disk.
type changeWriter struct {
	*Changelog
	*output
	w        *rewrite.Workspace
	writer   *sinkWriter
	compared []*column.Leaf
	// keepsKinds is for FirstRow, under which Java logs a new key's record as it was written.
	keepsKinds bool

	kinds   []int8 // for the output's rows
	waiting *rewrite.Spill
	rows    int64
	number  []byte
}

func (p *passes) newChangeWriter(writer *sinkWriter) *changeWriter {
	c := &changeWriter{Changelog: p.Changelog, w: p.w, writer: writer, keepsKinds: p.Rules.Engine == FirstRow}
	c.output = p.newOutput(c.putAside)
	c.held, c.limit = p.w.Hold(), c.limit/2 // as a key can have two changes
	for _, node := range p.shape.layout.Root.Children[:len(p.Values)] {
		if !slices.Contains(c.Ignored, node.ID) {
			c.compared = append(c.compared, node.Leaves()...)
		}
	}
	return c
}

// note takes a key's records before and after the merge, either of which may be none.
func (c *changeWriter) note(before, after record) {
	wasLive, isLive := c.shape.isLive(before), c.shape.isLive(after)
	switch {
	case wasLive && isLive:
		if !c.SkipsEqual || !sameValues(before, after, c.compared) {
			c.change(updateBefore, before)
			c.change(updateAfter, after)
		}
	case wasLive:
		c.change(deletion, before)
	case isLive && c.keepsKinds:
		c.change(int8(after.number(c.shape.kind)), after)
	case isLive:
		c.change(insert, after)
	}
}

func (c *changeWriter) change(kind int8, r record) {
	c.kinds = append(c.kinds, kind)
	c.rows++
	if r.run != foldedRun {
		c.add(r, r.row+1)
		return
	}
	c.gather()
	c.batch.AppendRows(r.batch, r.row, r.row+1)
	c.expect(r.batch.RangeBytes(r.row, r.row+1)) // which can outgrow the versions
}

// label replaces the kinds that the records came with.
func (c *changeWriter) label(batch *column.Batch) {
	kinds := batch.Columns[c.shape.kind]
	kinds.Reset(kinds.Leaf)
	for _, kind := range c.kinds {
		c.number, _ = kinds.Leaf.AppendInt(c.number[:0], int64(kind))
		kinds.AppendScalar(c.number)
	}
	c.kinds = c.kinds[:0]
}

func (c *changeWriter) putAside(batch *column.Batch) error {
	if c.waiting == nil {
		c.waiting = c.w.NewSpill(c.shape.layout.Leaves)
	}
	c.label(batch)
	return c.waiting.Write(batch)
}

// finish writes the changelog. A nil writer has none.
func (c *changeWriter) finish(ctx context.Context) error {
	if c == nil {
		return nil
	}
	if err := c.writer.sink.Start(c.Target); err != nil {
		return err
	}
	c.writer.sink.Expect(c.rows)
	write := func(batch *column.Batch) error { return c.writer.write(ctx, batch) }
	if c.waiting != nil {
		if err := column.Each(ctx, c.waiting.Read(), write); err != nil {
			return err
		}
	}
	c.emit = func(batch *column.Batch) error {
		c.label(batch)
		return write(batch)
	}
	return c.flush()
}
