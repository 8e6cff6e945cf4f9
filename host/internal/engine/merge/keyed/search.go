package keyed

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

// search joins the keys of some files with some sorted runs. It reads only keys, and of the
// runs only the pages that may hold them.
type search struct {
	// wanted are the files whose keys are looked for.
	wanted []File
	// onlyRepeated leaves out the keys that just one of those has.
	onlyRepeated bool
	// runs are newest first.
	runs [][]File
	// firstHit stops at the newest run that has a key.
	firstHit bool

	finders []*Finder
	// positions has, by run and file, the rows that were found.
	positions [][]*roaring64.Bitmap
	// foundKeys counts the wanted keys from 0, and has those that were found.
	foundKeys roaring64.Bitmap
	keys      uint64 // so far
	rows      []int  // of the current batch, those that are still wanted
}

// run leaves its findings charged until the attempt ends.
func (s *search) run(ctx context.Context, w *rewrite.Workspace, m *Merge) error {
	keysOnly := m.keysOnly()
	p, err := keysOnly.newPasses(w)
	if err != nil {
		return err
	}
	defer p.held.Release()
	p.open, p.keepsVersions = w.OpenAside, s.onlyRepeated
	keyLayout, err := w.NewLayout(keysOnly.Values[:len(m.Rules.Key)])
	if err != nil {
		return err
	}
	cursors, _, err := p.prepare(ctx, runsOf(aged(s.wanted)))
	if err != nil {
		return err
	}
	for i, run := range s.runs {
		s.runs[i] = inKeyOrder(run)
		finder := NewFinder(w, s.runs[i], keyLayout)
		defer finder.Close()
		s.finders, s.positions = append(s.finders, finder), append(s.positions, make([]*roaring64.Bitmap, len(run)))
	}
	keys, findings := column.NewBatch(keyLayout.Leaves), w.Hold()
	out := p.newOutput(func(batch *column.Batch) error {
		keys.Rows = batch.Rows
		for i, leaf := range keyLayout.Leaves {
			keys.Columns[i].Share(leaf, batch.Columns[i])
		}
		if err := s.find(ctx, keys); err != nil {
			return err
		}
		return findings.Raise(s.footprint())
	})
	if err := p.shape.pass(ctx, cursors, s.distinctKeys(out)); err != nil {
		return err
	}
	return out.flush()
}

// keysOnly returns a merge of the key's columns, in their order, that sees the same records.
func (m *Merge) keysOnly() *Merge {
	ids := slices.Clone(m.Rules.Key)
	if m.Expiry != nil && !slices.Contains(ids, m.Expiry.Column) {
		ids = append(ids, m.Expiry.Column)
	}
	return &Merge{
		Rules: &Rules{Engine: Deduplicate, Key: m.Rules.Key}, Values: m.columns(ids), Sequence: m.Sequence, Kind: m.Kind, Expiry: m.Expiry,
	}
}

func (m *Merge) columns(ids []int) (columns schema.Schema) {
	for _, id := range ids {
		columns = append(columns, m.Values[slices.IndexFunc(m.Values, func(f schema.Field) bool { return f.ID == id })])
	}
	return columns
}

func (s *search) distinctKeys(out *output) reduction {
	r := reduction{lone: out.copyRange, outputs: []*output{out}}
	if s.onlyRepeated {
		r.lone = skipLone
	}
	r.several = func(versions []record) error {
		out.copyOne(versions[0])
		return nil
	}
	return r
}

func skipLone(record, int, int64) error { return nil }

func (s *search) find(ctx context.Context, keys *column.Batch) error {
	s.rows = s.rows[:0]
	for row := range keys.Rows {
		s.rows = append(s.rows, row)
	}
	found := make([]bool, keys.Rows)
	for run, finder := range s.finders {
		positions := s.positions[run]
		err := finder.Find(ctx, keys, s.rows, func(row, file int, position int64) {
			if positions[file] == nil {
				positions[file] = roaring64.New()
			}
			positions[file].Add(uint64(position))
			s.foundKeys.Add(s.keys + uint64(row))
			found[row] = true
		})
		if err != nil {
			return err
		}
		if s.firstHit {
			s.rows = slices.DeleteFunc(s.rows, func(row int) bool { return found[row] })
		}
	}
	s.keys += uint64(keys.Rows)
	return nil
}

func (s *search) footprint() int64 {
	bytes := s.foundKeys.GetSizeInBytes()
	for _, positions := range slices.Concat(s.positions...) {
		if positions != nil {
			bytes += positions.GetSizeInBytes()
		}
	}
	return int64(bytes)
}

// hit is a file with the positions of the rows that were found in it.
type hit struct {
	File
	positions *roaring64.Bitmap
}

// hits are newest first.
func (s *search) hits() (hits []hit) {
	for run, files := range s.runs {
		for i, file := range files {
			if positions := s.positions[run][i]; positions != nil {
				hits = append(hits, hit{file, positions})
			}
		}
	}
	return hits
}

// foundRows returns a file that gives only the rows that were found.
func (h hit) foundRows() File {
	file := h.File
	file.Input.Deleted = nil // no deleted row is found
	file.Input.Only = func(context.Context, *rewrite.Workspace) (*roaring64.Bitmap, error) { return h.positions, nil }
	return file
}
