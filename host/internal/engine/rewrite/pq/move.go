package pq

import (
	"context"
	"fmt"
	"iter"

	"maintd/host/internal/engine/rewrite/column"
)

// Projection makes a writer's leaves, which it knows by index, from a file's.
type Projection interface {
	// Source returns the leaf to read, if any, and whether it needs no change.
	Source(leaf int) (source *column.Leaf, asStored bool)
	// Make projects rows of the source, which start at a position in the file.
	Make(leaf int, source *column.Column, rows int, position int64) (*column.Column, error)
}

// Paths counts values, one for each row and leaf, by the way that they took.
type Paths struct {
	// Spliced and Copied values stayed in their compressed pages: the first in their
	// own row group, the others in one that joins several.
	Spliced, Copied int64
	// Remapped values went from one dictionary to another as indices.
	Remapped int64
	// Repaged values went into new pages as they were.
	Repaged int64
	// Decoded values came as batches, or had to be converted or made up.
	Decoded int64
}

// Add takes in further counts.
func (p *Paths) Add(more Paths) {
	*p = Paths{p.Spliced + more.Spliced, p.Copied + more.Copied, p.Remapped + more.Remapped, p.Repaged + more.Repaged, p.Decoded + more.Decoded}
}

// Group is a row group on its way to a writer.
type Group struct {
	Name     string // of its file, for errors
	Rows     int64
	Position int64 // of its first row in the file
	Deleted  Mask  // nil if no row is

	// Stored and Plain are its bytes with and without compression, and Largest is
	// those of its largest chunk.
	Stored, Plain, Largest int64

	file       *File
	projection Projection
	chunks     []chunk
	sources    []*column.Leaf // for each of the writer's leaves; some may be nil
	set        chunkSet
	indexes    []byte
	indexStart int64
	// entire says that all its rows are expected in one row group. Only then is a
	// dictionary taken over whole: a value must not outlive its rows in one.
	entire bool
}

// Groups iterates over a file's row groups that have rows, for a writer of so many leaves.
func (f *File) Groups(name string, projection Projection, leaves int) iter.Seq2[*Group, error] {
	return func(yield func(*Group, error) bool) {
		sources := make([]*column.Leaf, leaves)
		for i := range sources {
			sources[i], _ = projection.Source(i)
		}
		var position int64
		for _, record := range f.groups {
			g := &Group{Name: name, Rows: record.Int(3), Position: position, file: f, projection: projection, sources: sources}
			position += g.Rows
			if g.Rows == 0 {
				continue
			}
			var err error
			if g.chunks, err = f.chunks(record); err != nil {
				yield(nil, err)
				return
			}
			for _, source := range sources {
				if source != nil {
					c := &g.chunks[source.Index]
					g.Stored, g.Plain, g.Largest = g.Stored+c.end-c.start, g.Plain+min(c.plain, 1<<40), max(g.Largest, c.end-c.start)
				}
			}
			if !yield(g, nil) {
				return
			}
		}
	}
}

// IsInMemory reports whether the group's whole file is, so that it can wait for others.
func (g *Group) IsInMemory() bool { return g.file.bytes.Whole != nil }

// HasCodec reports whether the group is compressed in the given way.
func (g *Group) HasCodec(codec Codec) bool {
	for i := range g.chunks {
		if g.chunks[i].codec != codec.id {
			return false
		}
	}
	return true
}

func (g *Group) weight(leaf int) int64 {
	if source := g.sources[leaf]; source != nil {
		return g.chunks[source.Index].plain
	}
	return 0
}

func (g *Group) failed(err error) error {
	if err == nil {
		return nil
	}
	return &ReadError{Name: g.Name, Err: err}
}

// ReadError is a failure to move a group's rows.
type ReadError struct {
	Name string
	Err  error
}

func (e *ReadError) Error() string { return fmt.Sprintf("reading %s: %v", e.Name, e.Err) }
func (e *ReadError) Unwrap() error { return e.Err }

// Part is the rows From..To of a group. A column may go on as far as Limit, to keep
// a page whole.
type Part struct {
	Group           *Group
	From, To, Limit int64
}

// Move adds parts to a writer's open row group. A group's parts come in order, and
// only groups that are in memory can share a call. It returns the furthest row of
// the last group that any column has reached: all must get there before a flush.
func (r *Reader) Move(ctx context.Context, w *Writer, parts []Part) (furthest int64, err error) {
	for _, part := range parts {
		g := part.Group
		g.entire = (g.entire || part.From == 0) && g.Deleted == nil && part.Limit == g.Rows
		if part.From == 0 {
			if err := r.fetchIndexes(ctx, g); err != nil {
				return 0, g.failed(err)
			}
			if g.set, err = r.fetch(ctx, g.file, g.chunks, g.sources); err != nil {
				return 0, g.failed(err)
			}
		}
		w.count(g.Deleted.Kept(part.From, part.To))
	}
	lanes := r.lanesFor(len(w.chunks))
	err = heaviestFirst(r.resources, 0, len(lanes), parts[0].Group.weight, func(i int) error {
		for _, part := range parts {
			if err := lanes[i].move(ctx, w.chunks[i], part, false); err != nil {
				return err
			}
		}
		return nil
	})
	for _, l := range lanes {
		furthest = max(furthest, l.mover.row)
	}
	return furthest, err
}

// Splice writes a group as a row group of its own, and holds about so many bytes of
// it at once.
func (r *Reader) Splice(ctx context.Context, w *Writer, g *Group, bytes int64) error {
	if err := w.Flush(); err != nil {
		return err
	}
	if err := r.fetchIndexes(ctx, g); err != nil {
		return g.failed(err)
	}
	w.count(g.Rows)
	g.entire = true
	lanes := r.lanesFor(len(w.chunks))
	var writing bool
	err := r.inWaves(ctx, g.file, g.chunks, g.sources, min(bytes, r.limits.RangeBytes), func(set *chunkSet, first, end int) error {
		g.set, writing = *set, true
		err := heaviestFirst(r.resources, first, end, g.weight, func(i int) error {
			chunk := w.chunks[i]
			if err := lanes[i].move(ctx, chunk, Part{g, 0, g.Rows, g.Rows}, true); err != nil {
				return err
			}
			return chunk.seal()
		})
		if err == nil {
			err = w.emitChunks(first, end)
		}
		writing = err != nil
		return err
	})
	if !writing {
		return g.failed(err)
	}
	return err
}

// fetchIndexes reads a group's column indexes, which writers keep side by side.
func (r *Reader) fetchIndexes(ctx context.Context, g *Group) (err error) {
	f := g.file
	start, end := f.dataEnd, int64(0)
	for i := range g.chunks {
		if c := &g.chunks[i]; c.indexEnd > 0 {
			start, end = min(start, c.indexStart), max(end, c.indexEnd)
		}
	}
	switch tailStart := f.bytes.Size - int64(len(f.bytes.Tail)); {
	case !f.soundIndexes || end == 0 || end-start > r.limits.RangeBytes:
	case start >= tailStart:
		g.indexes = f.bytes.Tail[start-tailStart : end-tailStart]
	default:
		g.indexes, err = r.indexes.get(ctx, f.bytes, start, end, min(r.limits.RangeBytes/8, maxIndexBytes), f.dataEnd)
	}
	g.indexStart = start
	return err
}
