package rewrite

import (
	"context"
	"os"
	"slices"
	"sort"

	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/spill"
)

// Spill is rows on local disk. It is written, then read any number of times.
type Spill struct {
	w       *Workspace
	leaves  []*column.Leaf
	file    *spill.File
	largest int64 // frame, as a batch
	readers []*spillReader
}

// NewSpill returns an empty spill for batches of the given leaves.
func (w *Workspace) NewSpill(leaves []*column.Leaf) *Spill {
	s := &Spill{w: w, leaves: leaves, file: w.disk.NewFile()}
	w.open[s] = struct{}{}
	return s
}

// BatchBytes is a good size for the batches that operators make, and the most
// that a spill gives back at once, unless one row is larger.
func (w *Workspace) BatchBytes() int64 { return w.share.plan.batchBytes() }

// The values of a column that has more than a batch's worth follow their batch's frame, in
// frames of apartBytes. So a large row is never copied whole.
const apartBytes = 256 * kib

// Write adds a batch. Each call goes to the disk, so batches should not be tiny.
func (s *Spill) Write(batch *column.Batch) error {
	w := s.w
	for from, to := 0, 0; from < batch.Rows; from = to {
		to = from + max(sort.Search(batch.Rows-from, func(i int) bool { return batch.RangeBytes(from, from+i+1) > w.BatchBytes() }), 1)
		bytes := batch.RangeBytes(from, to)
		s.largest = max(s.largest, bytes)
		frame, apart := batch.AppendEncoded(w.scratch.Frame(batch.EncodedSize(from, to, s.inlineBytes())), from, to, s.inlineBytes())
		frames := [][]byte{frame}
		for _, values := range apart {
			frames = slices.AppendSeq(frames, slices.Chunk(values, apartBytes))
		}
		for _, frame := range frames {
			if err := s.file.Append(&w.scratch, frame); err != nil {
				return err
			}
		}
	}
	return w.scratchHeld.Raise(w.scratch.Bytes())
}

func (s *Spill) inlineBytes() int { return int(s.w.BatchBytes()) }

// ReaderBytes returns about what a source from Read will charge.
func (s *Spill) ReaderBytes() int64 {
	return s.largest + 2*min(s.largest, column.OutsizeBytes) + 256*int64(len(s.leaves))
}

// Read returns the rows in the order written. The source gives back its memory
// after the last.
func (s *Spill) Read() column.Source {
	r := &spillReader{spill: s, batch: column.NewBatch(s.leaves), held: s.w.Hold()}
	s.readers = append(s.readers, r)
	return r
}

// Close frees the disk space and the readers' memory.
func (s *Spill) Close() {
	for _, r := range s.readers {
		r.held.Release()
	}
	s.readers = nil
	s.file.Close()
	delete(s.w.open, s)
}

type spillReader struct {
	spill  *Spill
	offset int64
	batch  *column.Batch
	held   *MemoryCharge
}

// Next implements column.Source.
func (r *spillReader) Next(ctx context.Context) (*column.Batch, error) {
	s := r.spill
	if _, open := s.w.open[s]; !open {
		return nil, os.ErrClosed
	}
	if err := ctx.Err(); err != nil || r.offset == s.file.Size() {
		r.batch = nil
		r.held.Release()
		return nil, err
	}
	frame, next, err := s.file.Read(&s.w.scratch, r.offset)
	if err != nil {
		return nil, err
	}
	if r.batch.Footprint() > s.ReaderBytes() { // columns keep the memory of their largest frames
		r.batch = column.NewBatch(s.leaves)
	}
	r.offset = next
	if err := r.batch.SetEncoded(frame, s.inlineBytes(), r.readApart); err != nil {
		return nil, err
	}
	if err := r.held.Raise(r.batch.Footprint()); err != nil {
		return nil, err
	}
	return r.batch, nil
}

func (r *spillReader) readApart(size int) ([]byte, error) {
	if err := r.held.Raise(r.batch.Footprint() + int64(size)); err != nil {
		return nil, err
	}
	var scratch spill.Scratch // the workspace's still holds the batch's frame
	values := make([]byte, 0, size)
	for len(values) < size {
		frame, next, err := r.spill.file.Read(&scratch, r.offset)
		if err != nil {
			return nil, err
		}
		values, r.offset = append(values, frame...), next
	}
	return values, nil
}
