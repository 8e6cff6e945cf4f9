package pq

import (
	"context"
	"errors"

	"maintd/host/internal/base/budget"
	"maintd/host/internal/engine/rewrite/column"
)

// ChunkNeed is what reading one chunk takes. Each figure is the most at any time, in bytes.
type ChunkNeed struct {
	// These are charged for a page before and after decompression, its dictionary, and its decoders.
	Stored, Plain, Dictionary, Decoder int64
	// Row is the size of a row, once decoded, and Burst that of the rows that one page can give at once.
	Row, Burst int64
	// Decoded is the size of all its rows.
	Decoded int64
}

// Raise makes each figure at least the other's.
func (n *ChunkNeed) Raise(other ChunkNeed) {
	*n = ChunkNeed{
		Stored: max(n.Stored, other.Stored), Plain: max(n.Plain, other.Plain),
		Dictionary: max(n.Dictionary, other.Dictionary), Decoder: max(n.Decoder, other.Decoder),
		Row: max(n.Row, other.Row), Burst: max(n.Burst, other.Burst), Decoded: max(n.Decoded, other.Decoded),
	}
}

// LaneMemory returns the most that a Reader charges for a leaf with that need, among so many.
func (l ReadLimits) LaneMemory(need ChunkNeed, leaves int) int64 {
	atOnce := need.Row + min(int64(l.step(leaves))*need.Row, need.Burst)
	return need.Stored + need.Plain + need.Dictionary + need.Decoder + oversizeCopies*atOnce
}

// ScanMemory returns what Scan takes beside what it charges.
func (l ReadLimits) ScanMemory(leaves int) int64 { return l.Memory(1) + int64(leaves)*chunkRecordBytes }

// Scan decodes every page of a file. It takes one chunk at a time and keeps no large value,
// so its memory depends on neither the width nor the size of the rows.
func (r *Reader) Scan(ctx context.Context, f *File) error {
	return r.eachChunk(ctx, f, func(c *cursor, rows int64) error {
		return c.skim(ctx, rows, r.lanesFor(1)[0].ahead, func(*column.Column) {})
	})
}

// Measure is Scan that tells what each chunk needs. If a chunk does not fit in memory even by
// itself, its need is reckoned from the footer.
func (r *Reader) Measure(ctx context.Context, f *File, note func(*column.Leaf, ChunkNeed)) error {
	return r.eachChunk(ctx, f, func(c *cursor, rows int64) error {
		whole := c.chunk
		need, err := c.measure(ctx, rows, r.lanesFor(1)[0].ahead)
		if _, isTooLarge := errors.AsType[*budget.TooLargeError](err); isTooLarge {
			need, err = reckon(c.leaf, whole, need), nil
		}
		note(c.leaf, need)
		return err
	})
}

// reckon takes a chunk for one page that has one row.
func reckon(leaf *column.Leaf, c chunk, seen ChunkNeed) ChunkNeed {
	const perLevel = 48 // for levels, indices, lengths and dictionary entries
	row := c.plain
	if leaf.MaxRep > 0 {
		row += c.levels * int64(perLevel+leaf.Width)
	}
	stored, plain := c.end-c.start, c.plain
	need := ChunkNeed{
		Stored: stored + stored/8, Plain: plain + plain/8, Dictionary: stored + plain, Decoder: perLevel*c.levels + usualWindowBytes,
		Row: row, Decoded: row,
	}
	need.Raise(seen)
	return need
}

// eachChunk starts a cursor on one chunk after another.
func (r *Reader) eachChunk(ctx context.Context, f *File, visit func(c *cursor, rows int64) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = Undecodable(cause)
		}
	}()
	leaves, c := f.Layout.Leaves, &r.lanesFor(1)[0].cursor
	for _, group := range f.groups {
		if group.Int(3) == 0 {
			continue
		}
		chunks, err := f.chunks(group)
		if err != nil {
			return err
		}
		err = r.inWaves(ctx, f, chunks, leaves, r.limits.RangeBytes, func(set *chunkSet, first, end int) error {
			for _, leaf := range leaves[first:end] {
				set.start(c, leaf)
				c.readAt, c.skims = f.readerAt(ctx), true
				c.allowance, c.step = r.limits.BatchBytes, r.limits.step(1)
				if err := visit(c, group.Int(3)); err != nil {
					return inColumn(leaf, err)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// skim decodes a chunk that has so many rows. The values of streamed pages come as empty ones,
// a row at a time, and c.skimmed has their size.
func (c *cursor) skim(ctx context.Context, rows int64, into *column.Column, see func(*column.Column)) error {
	for c.more() {
		if err := errors.Join(ctx.Err(), c.turn()); err != nil {
			return err
		}
		atOnce := 4 * c.step
		if c.page.streamed && c.leaf.Width == 0 {
			atOnce = 1
		}
		c.skimmed = 0
		if err := c.decode(into, atOnce, false); err != nil {
			return err
		}
		rows -= int64(into.Rows)
		see(into)
	}
	if rows != 0 {
		return errRowCount
	}
	return nil
}

func (c *cursor) measure(ctx context.Context, rows int64, into *column.Column) (need ChunkNeed, err error) {
	defer c.forget()
	// A reader may have to fetch what is held here, and to keep a prefix that is passed over here.
	fetched, prefix := min(c.chunk.end-c.chunk.start, minRangeBytes), int64(0)
	c.seen = func(p *page) {
		size := int64(len(p.header)+len(p.body)) + p.unheld.size()
		if p.streamed && p.kind != dictionaryPage {
			size = min(size, int64(c.streamAbove))
		}
		fetched = max(fetched, size)
	}
	err = c.skim(ctx, rows, into, func(decoded *column.Column) {
		size := int64(decoded.Bytes() + c.skimmed)
		need.Decoded += size
		need.Row = max(need.Row, int64(largestRow(decoded)+c.skimmed))
		switch p := &c.page; {
		case p.encoding == deltaByteArray && p.streamed:
			prefix = max(prefix, int64(c.skimmed))
		case p.encoding == deltaByteArray:
			need.Burst = max(need.Burst, min(deltaStep, int64(p.levels))*need.Row)
		case !p.streamed && !p.isIndexed() && c.leaf.Width == 0: // the others know what a step will take
			need.Burst = max(need.Burst, int64(p.size+12*p.levels))
		}
	})
	need.Stored, need.Plain, need.Dictionary = fetched+fetched/8, c.data.bytes, c.entries.bytes
	need.Decoder = c.values.arrays.held.bytes + c.prefix.bytes + prefix
	if c.hasStreamed > 0 {
		need.Decoder += c.hasStreamed + maxStreamBuffer
	}
	return need, err
}

// forget frees all that a cursor holds, so that the next chunk is measured by itself.
func (c *cursor) forget() {
	c.release()
	*c = cursor{window: window{resources: c.resources}, leaf: c.leaf}
}

func largestRow(c *column.Column) (largest int) {
	if c.Leaf.Width > 0 && c.Leaf.MaxRep == 0 {
		return c.Leaf.Width + levelBytes/2
	}
	for row := range c.Rows {
		largest = max(largest, c.RangeBytes(row, row+1))
	}
	return largest
}
