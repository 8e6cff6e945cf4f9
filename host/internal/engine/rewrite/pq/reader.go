package pq

import (
	"cmp"
	"context"
	"fmt"

	"maintd/host/internal/engine/rewrite/column"
)

// ReadLimits bound what a Reader holds. It charges for pages and for ranges of
// the file as it meets them; the caller sets aside Memory for the rest.
type ReadLimits struct {
	BatchRows  int
	BatchBytes int   // exceeded only by a batch of very few large rows
	RangeBytes int64 // fetched at once, for all columns together
	PageBytes  int   // a larger page is streamed, if its codec and encoding allow
}

// Memory returns what batches and decoders take in a file of so many leaves.
func (l ReadLimits) Memory(leaves int) int64 {
	return int64(3*l.BatchBytes + leaves*(laneBytes+chunkRecordBytes+28*l.step(leaves)))
}

// HeldBytes returns the size of the largest row group that is fetched at once. In a wide one, the
// columns would hold as much if each made a request of its own.
func (l ReadLimits) HeldBytes(leaves int) int64 {
	return max(l.RangeBytes, int64(leaves)*minRangeBytes)
}

func (l ReadLimits) step(leaves int) int { return min(max(l.BatchBytes/max(leaves, 1)/16, 64), 2048) }

const (
	// laneBytes is about what a lane and its leaf's projection take beside their buffers.
	laneBytes = 3 << 10
	// chunkRecordBytes is about what a chunk's metadata takes once parsed.
	chunkRecordBytes = 1 << 10
	minRangeBytes    = 16 << 10
	minAllowance     = 256
)

// Reader reads one file after another, and reuses its memory. After Select it is
// a column.Source.
type Reader struct {
	resources Resources
	limits    ReadLimits

	footer           buffer
	data             heldRange
	indexes, offsets heldRange // column indexes, and offset indexes
	shared           heldSpans // the pages of a group's chosen rows
	parsed, summary  holding
	schema           []byte // as the last footer had it; files in a row mostly agree
	layout           *column.Layout
	lanes            []*lane

	file      *File
	leaves    []*column.Leaf
	choice    choice
	nextGroup int
	rowsLeft  int64 // in the current row group
	rowsGoal  int   // follows the last batch, so that narrow columns do not run far ahead
	batch     column.Batch
}

// lane is what one column needs, so that columns can be worked on side by side.
type lane struct {
	cursor
	rows, ahead *column.Column // those of the current batch, and those read beyond it
	mover       mover
	seeker      seeker
	zones       holding // of a Probe
}

// NewReader returns a reader, which must be released.
func NewReader(resources Resources, limits ReadLimits) *Reader {
	held := heldRange{resources: resources}
	return &Reader{resources: resources, limits: limits, rowsGoal: limits.BatchRows, data: held, indexes: held, offsets: held}
}

// Release gives back the reader's memory.
func (r *Reader) Release() {
	for _, l := range r.lanes {
		l.release()
		l.mover.held.release(r.resources)
		l.seeker.release(r.resources)
		l.zones.release(r.resources)
	}
	r.data.release()
	r.indexes.release()
	r.offsets.release()
	r.shared.buffer.release(r.resources)
	r.choice.held.release(r.resources)
	r.footer.release(r.resources)
	r.parsed.release(r.resources)
	r.summary.release(r.resources)
	*r = *NewReader(r.resources, r.limits)
}

func (r *Reader) lanesFor(columns int) []*lane {
	for len(r.lanes) < columns {
		l := &lane{rows: &column.Column{}, ahead: &column.Column{}}
		l.resources = r.resources
		r.lanes = append(r.lanes, l)
	}
	return r.lanes[:columns]
}

// Select starts to read some of a file's leaves; batches have them in this order.
func (r *Reader) Select(f *File, leaves []*column.Leaf) {
	r.file, r.leaves, r.nextGroup, r.rowsLeft = f, leaves, 0, 0
	r.choice.waiting, r.choice.pruner = nil, nil
	sized(&r.batch.Columns, len(leaves))
}

// Next implements column.Source.
func (r *Reader) Next(ctx context.Context) (*column.Batch, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	lanes := r.lanesFor(len(r.leaves))
	for _, l := range lanes {
		l.rows.DropOutsize()
	}
	for r.rowsLeft == 0 {
		if r.nextGroup == len(r.file.groups) {
			return nil, nil
		}
		if err := r.startGroup(ctx, lanes); err != nil {
			return nil, err
		}
	}
	goal := int(min(int64(r.rowsGoal), r.rowsLeft))
	if r.choice.pruner != nil {
		goal = r.choice.runLength(goal)
	}
	err := r.resources.Each(len(lanes), func(i int) error {
		lanes[i].readAt = r.file.readerAt(ctx)
		if r.isSeeking() {
			return inColumn(r.leaves[i], r.choice.fill(ctx, lanes[i], goal))
		}
		return inColumn(r.leaves[i], lanes[i].fill(lanes[i].ahead, goal, false))
	})
	if err != nil {
		return nil, err
	}
	rows := goal
	for _, l := range lanes {
		rows = min(rows, l.ahead.Rows)
	}
	r.rowsLeft -= int64(rows)
	r.rowsGoal = min(r.limits.BatchRows, 2*r.rowsGoal)
	if rows < goal {
		r.rowsGoal = max(rows, 1)
	}
	for i, l := range lanes {
		if l.ahead.Rows == 0 || r.rowsLeft == 0 && (l.ahead.Rows > rows || l.more() && !r.isSeeking()) {
			return nil, inColumn(r.leaves[i], errRowCount)
		}
		l.cut(rows)
		r.batch.Columns[i] = l.rows
	}
	if r.choice.pruner != nil {
		r.choice.giveRun(rows)
	} else if r.isSeeking() {
		r.choice.give(rows)
	}
	r.batch.Rows = rows
	return &r.batch, nil
}

func (r *Reader) isSeeking() bool { return r.choice.waiting != nil || r.choice.pruner != nil }

func inColumn(leaf *column.Leaf, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("column %s: %w", leaf.Name(), err)
}

func (f *File) readerAt(ctx context.Context) func(p []byte, offset int64) error {
	return func(p []byte, offset int64) error { return f.bytes.ReadAt(ctx, p, offset) }
}

// cut makes the first rows ahead the current ones.
func (l *lane) cut(rows int) {
	l.rows, l.ahead = l.ahead, l.rows
	l.ahead.Reset(l.rows.Leaf)
	if rows < l.rows.Rows {
		l.ahead.AppendRows(l.rows, rows, l.rows.Rows)
		l.rows.Truncate(rows)
	}
}

func (r *Reader) startGroup(ctx context.Context, lanes []*lane) (err error) {
	group := r.file.groups[r.nextGroup]
	r.nextGroup++
	r.rowsLeft = group.Int(3)
	if r.choice.waiting != nil {
		if r.rowsLeft, err = r.choice.nextGroup(r.resources, group.Int(3), r.limits.BatchRows); err != nil {
			return err
		}
	}
	if r.rowsLeft == 0 {
		return nil
	}
	chunks, err := r.file.chunks(group)
	if err != nil {
		return err
	}
	if r.choice.pruner != nil {
		if r.rowsLeft, err = r.prune(ctx, r.rowsLeft, chunks); r.rowsLeft == 0 {
			return err
		}
	}
	var set chunkSet
	if r.isSeeking() {
		set = newChunkSet(r.limits, chunks, r.leaves)
	} else if set, err = r.fetch(ctx, r.file, chunks, r.leaves); err != nil {
		return err
	}
	for i, l := range lanes {
		set.start(&l.cursor, r.leaves[i])
		l.rows.Reset(r.leaves[i])
		l.ahead.Reset(r.leaves[i])
	}
	if r.isSeeking() {
		return r.startSeeking(ctx, lanes)
	}
	return nil
}

// chunkSet is the chunks of a row group that are read side by side.
type chunkSet struct {
	limits        ReadLimits
	chunks        []chunk // of all leaves
	count         int
	stored, plain float64
	held          []byte // nil if each chunk is read bit by bit
	heldFrom      int64
}

// newChunkSet weighs some leaves' chunks, and holds none. Nil leaves are passed over.
func newChunkSet(limits ReadLimits, chunks []chunk, leaves []*column.Leaf) chunkSet {
	set := chunkSet{limits: limits, chunks: chunks, count: len(leaves)}
	for _, leaf := range leaves {
		if leaf != nil {
			c := &chunks[leaf.Index]
			set.stored, set.plain = set.stored+float64(c.end-c.start), set.plain+float64(c.plain)+1
		}
	}
	return set
}

// fetch reads some leaves' chunks at once, if they are small enough. They are valid
// until the next call. Nil leaves are passed over.
func (r *Reader) fetch(ctx context.Context, f *File, chunks []chunk, leaves []*column.Leaf) (set chunkSet, err error) {
	set = newChunkSet(r.limits, chunks, leaves)
	set.heldFrom = f.dataEnd
	var end, all int64
	for _, leaf := range leaves {
		if leaf != nil {
			c := &chunks[leaf.Index]
			set.heldFrom, end = min(set.heldFrom, c.start), max(end, c.end)
		}
	}
	if end == 0 || f.bytes.Whole == nil && end-set.heldFrom > r.limits.HeldBytes(len(leaves)) {
		return set, nil
	}
	for i := range chunks {
		all += chunks[i].end - chunks[i].start
	}
	var block int64
	if 2*(end-set.heldFrom) >= min(all, r.limits.RangeBytes/2) { // most of the file is wanted
		block = r.limits.RangeBytes / 2
	}
	set.held, err = r.data.get(ctx, f.bytes, set.heldFrom, end, block, f.dataEnd)
	return set, err
}

// start turns a cursor to a leaf's chunk, with its share of the limits.
func (s *chunkSet) start(c *cursor, leaf *column.Leaf) {
	chunk := s.chunks[leaf.Index]
	// Half of a batch is shared equally, and half by the columns' sizes.
	share := (1/float64(s.count) + float64(chunk.plain)/s.plain) / 2
	c.allowance, c.step = max(int(share*float64(s.limits.BatchBytes)), minAllowance), s.limits.step(s.count)
	c.window.step = max(int64(float64(s.limits.RangeBytes)*float64(chunk.end-chunk.start)/s.stored), minRangeBytes)
	c.streamAbove, c.streamsDeltas = 0, leaf.Physical == column.ByteArray
	if canStream(leaf, chunk) {
		c.streamAbove = cmp.Or(s.limits.PageBytes, DefaultPageBytes)
	}
	var held []byte
	if s.held != nil {
		held = s.held[chunk.start-s.heldFrom : chunk.end-s.heldFrom]
	}
	c.start(leaf, chunk, held)
}
