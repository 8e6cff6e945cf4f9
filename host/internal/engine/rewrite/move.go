package rewrite

import (
	"context"
	"errors"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/pq"
	"maintd/host/internal/engine/rewrite/project"
)

const (
	// A row group scans as fast as a larger one once it has both of these.
	properRows  = 100_000
	properBytes = 4 * mib

	// stepRows is the most that is moved between two looks at the output's size.
	stepRows = 1 << 16
	// waitingLeafBytes is about what a group that waits for others holds for each leaf.
	waitingLeafBytes = 2 * kib
)

// mover takes whole files to a roller as row groups and pages, without making
// batches of them.
type mover struct {
	*roller
	files *Files

	hasLayout bool
	columns   schema.Schema // the task's, after narrowing
	narrowed  []int         // optional fields that the outputs store as required

	// Small groups wait to be moved together, which keeps every thread busy.
	waiting                   []pq.Part
	waitingRows               int64
	waitingBytes, waitingHeld int64
	mask                      *MemoryCharge
}

func (r *roller) canMove(files *Files) bool {
	return !r.w.task.Reencode && r.w.task.Observe == nil && files.layout == r.w.layout && files.fetcher == nil && !files.closed &&
		!slices.ContainsFunc(files.inputs, Input.isPartial) && !slices.ContainsFunc(files.inputs, Input.joinsLeaves) &&
		!slices.ContainsFunc(files.inputs, Input.pads) &&
		len(r.w.task.Writer.Shredding.Maps) == 0 && (r.trace == nil || r.trace.ascends(files.inputs))
}

func (r *roller) move(ctx context.Context, files *Files) error {
	m := &mover{roller: r, files: files, columns: r.w.task.Schema, mask: r.w.Hold()}
	defer files.Close()
	defer m.mask.Release()
	defer func(table *column.Layout) { r.layout = table }(r.layout)
	r.w.moved = true
	for _, input := range files.inputs {
		if err := m.moveFile(ctx, input); err != nil {
			return err
		}
	}
	if err := m.moveWaiting(ctx); err != nil || len(m.narrowed) == 0 {
		return err
	}
	return r.finish() // further rows would come in the table's layout
}

func (m *mover) moveFile(ctx context.Context, input Input) error {
	failed := func(err error) error { return &pq.ReadError{Name: input.Location, Err: err} }
	file, err := m.files.openFile(ctx, input)
	if err == nil {
		err = m.follow(file.Layout, input)
	}
	if err != nil {
		return failed(err)
	}
	projection, err := projectionOf(file, input, m.layout)
	if errors.Is(err, project.ErrOtherShredding) || err == nil && (projection.Assembles() || m.files.maps != nil) {
		return m.reshred(ctx, file, input)
	}
	if err != nil {
		return failed(err)
	}
	deleted, err := m.w.NewDropper(ctx, input.Deleted, m.layout)
	defer deleted.Release()
	if err != nil {
		return failed(err)
	}
	projection.IgnoreMisfits(deleted.has())
	// A file that waits stays in memory, with its columns that are not read.
	m.waitingHeld += input.Size
	for g, err := range file.Groups(input.Location, projection, len(m.layout.Leaves)) {
		if err = errors.Join(err, ctx.Err()); err != nil {
			return failed(err)
		}
		if err := m.drop(g, deleted, input); err != nil {
			return err
		}
		if err := m.moveGroup(ctx, g, input); err != nil {
			return err
		}
	}
	return nil
}

// drop marks a group's deleted rows, and traces the others.
func (m *mover) drop(g *pq.Group, deleted *Dropper, input Input) error {
	first := uint64(input.Fill[originID].Base + g.Position)
	var gone []uint64
	next := first
	trace := func(end uint64) (err error) {
		if m.trace != nil {
			err = m.trace.addRange(m.w, next, end, gone)
		}
		next, gone = end, gone[:0]
		return err
	}
	for position := range deleted.before(g.Position + g.Rows) {
		if g.Deleted == nil {
			if err := m.mask.Raise(g.Rows/8 + 8*stepRows); err != nil {
				return err
			}
			g.Deleted = pq.NewMask(g.Rows)
		}
		row := position - g.Position
		g.Deleted.Delete(row)
		gone = append(gone, first+uint64(row))
		if len(gone) == stepRows {
			if err := trace(first + uint64(row) + 1); err != nil {
				return err
			}
		}
	}
	return trace(first + uint64(g.Rows))
}

func (m *mover) moveGroup(ctx context.Context, g *pq.Group, input Input) error {
	reached := func(row int64) {
		if m.files.meter != nil {
			m.files.meter.reached(input, g.Position+row)
		}
	}
	defer reached(g.Rows)
	if g.Deleted.Kept(0, g.Rows) == 0 {
		return nil
	}
	// What it will take in the output. Another codec may do far worse.
	bytes := g.Stored + g.Stored/8 + 1
	hasCodec := g.HasCodec(m.options.Codec)
	if !hasCodec {
		bytes = max(bytes, g.Plain)
	}
	isSmall := g.IsInMemory() && g.Rows <= stepRows && !m.isProper(g.Rows, g.Stored)
	step := int64(m.files.plan.limits.BatchBytes)
	if !isSmall || m.waitingRows+g.Rows > stepRows || m.waitingHeld > step || m.waitingBytes+bytes > m.room() {
		if err := m.moveWaiting(ctx); err != nil {
			return err
		}
	}
	if err := m.ensureFile(ctx); err != nil {
		return err
	}
	switch {
	case isSmall && bytes <= min(m.room(), step):
		m.waiting = append(m.waiting, pq.Part{Group: g, To: g.Rows, Limit: g.Rows})
		m.waitingRows, m.waitingBytes = m.waitingRows+g.Rows, m.waitingBytes+bytes
		m.waitingHeld += g.Rows/8 + int64(len(m.layout.Leaves))*waitingLeafBytes
		return nil
	case len(m.waiting) > 0:
		if err := m.moveWaiting(ctx); err != nil {
			return err
		}
		return m.moveGroup(ctx, g, input)
	case hasCodec && m.canSplice(g):
		if err := m.files.reader.Splice(ctx, m.current.writer, g, m.w.share.rowGroupBytes()); err != nil {
			return err
		}
		reached(g.Rows)
		m.count(g.Rows)
		return m.roll(nil)
	default:
		return m.moveInSteps(ctx, g, float64(bytes)/float64(g.Rows), reached)
	}
}

func (m *mover) isProper(rows, bytes int64) bool {
	return rows >= properRows && bytes >= properBytes || bytes >= m.rowGroupGoal()/2 ||
		m.sortedGoal > 0 && bytes >= m.sortedGoal/2
}

// canSplice reports whether a group can stay one. A small one that is still open is
// better joined with it.
func (m *mover) canSplice(g *pq.Group) bool {
	f := m.current
	size, largest := f.writer.Size(), positiveOr(m.w.task.Writer.RowGroupBytes, javaRowGroupBytes)
	return g.Deleted == nil && m.isProper(g.Rows, g.Stored) && g.Stored <= largest+largest/4 &&
		g.Largest <= m.w.share.rowGroupBytes() && g.Stored <= f.ceiling-size.File-size.Open &&
		(f.writer.GroupRows() == 0 || m.isProper(f.writer.GroupRows(), size.RowGroup+size.Open))
}

// room returns how many more bytes the open file and row group take. A row group
// may go a little over, which saves cutting an input's.
func (m *mover) room() int64 {
	f := m.current
	if f == nil {
		return 0
	}
	size, goal, held := f.writer.Size(), m.rowGroupGoal(), m.w.share.rowGroupBytes()
	// Aiming past the file's goal by a little gets there in few steps.
	inFile := max(f.goal+(f.ceiling-f.goal)/16-size.File-size.Open, (f.ceiling-size.File-size.Open)/4)
	inGroup := goal + goal/8 - size.RowGroup - size.Open
	if m.sortedGoal > 0 {
		inGroup = min(inGroup, m.sortedGoal+m.sortedGoal/8-size.RowGroup)
	}
	return max(min(inFile, inGroup, max(held-size.Held, held/16)), 1)
}

func (m *mover) moveWaiting(ctx context.Context) error {
	parts := m.waiting
	m.waiting = nil
	m.waitingRows = 0
	m.waitingBytes = 0
	m.waitingHeld = 0
	if len(parts) == 0 {
		return nil
	}
	if _, err := m.files.reader.Move(ctx, m.current.writer, parts); err != nil {
		return err
	}
	var rows int64
	for _, part := range parts {
		rows += part.Group.Deleted.Kept(0, part.To)
	}
	m.count(rows)
	return m.roll(nil)
}

// moveInSteps joins a group to the open one, and cuts it where that or the file ends.
func (m *mover) moveInSteps(ctx context.Context, g *pq.Group, rowBytes float64, reached func(row int64)) error {
	var row, furthest int64
	moveTo := func(to, limit int64) (err error) {
		if g.Deleted.Kept(to, g.Rows) == 0 { // a chunk's counts are checked at its end
			to, limit = g.Rows, g.Rows
		}
		if furthest, err = m.files.reader.Move(ctx, m.current.writer, []pq.Part{{Group: g, From: row, To: to, Limit: limit}}); err != nil {
			return err
		}
		reached(to)
		m.count(g.Deleted.Kept(row, to))
		row = to
		return nil
	}
	for left := g.Deleted.Kept(0, g.Rows); left > 0; {
		if err := m.ensureFile(ctx); err != nil {
			return err
		}
		from, before := row, m.current.writer.Size()
		fitting := int64(max(min(float64(m.room())/rowBytes, float64(g.Rows-row)), 1))
		step := int64(max(min(float64(m.files.plan.limits.BatchBytes)/rowBytes, float64(min(fitting, stepRows))), 1))
		if err := moveTo(row+step, row+fitting); err != nil {
			return err
		}
		// Values that leave a dictionary can take far more than they did.
		grown := float64(m.current.writer.Size().File-before.File) / float64(furthest-from)
		rowBytes = max(rowBytes, min(grown/2, 4*rowBytes))
		if m.current.writer.GroupRows() > 0 {
			if err := m.roll(func() error { return moveTo(furthest, furthest) }); err != nil {
				return err
			}
		}
		left -= g.Deleted.Kept(from, row)
	}
	return nil
}
