package compact

import (
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/deletionvector"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

var (
	positionColumns = schema.Schema{
		{ID: manifest.FilePathColumn, Name: "file_path", Required: true, Type: schema.Type{Kind: schema.String}},
		{ID: manifest.PositionColumn, Name: "pos", Required: true, Type: schema.Type{Kind: schema.Int64}},
	}
	positionNames = []rewrite.Name{
		{ID: manifest.FilePathColumn, Names: []string{"file_path"}}, {ID: manifest.PositionColumn, Names: []string{"pos"}},
	}
)

// positionDeletes is the position delete files and vectors of some data files.
type positionDeletes struct {
	store          store.Store
	data           map[string]*table.File
	files, vectors []*scan.DeleteFile
	// dates has, once they are loaded, the oldest of the position delete files that name each data file.
	dates map[*table.File]scan.Date
}

// deletedRows holds positions, by data file.
type deletedRows map[*table.File]*roaring64.Bitmap

// newPositionDeletes takes deletes that each apply to one of the files at least.
func newPositionDeletes(st store.Store, files []*table.File, deletes []*scan.DeleteFile) *positionDeletes {
	p := &positionDeletes{store: st, data: make(map[string]*table.File, len(files))}
	for _, f := range files {
		p.data[f.Location] = f
	}
	for _, d := range deletes {
		if d.IsVector {
			p.vectors = append(p.vectors, d)
		} else if !d.IsEquality {
			p.files = append(p.files, d)
		}
	}
	return p
}

func (p *positionDeletes) isEmpty() bool { return len(p.files)+len(p.vectors) == 0 }

// memory guesses what load charges: two bytes a position, or a bit a row.
func (p *positionDeletes) memory() int64 {
	var positions, rows, vectors int64
	for _, d := range p.files {
		positions += d.Rows
	}
	for _, f := range p.data {
		rows += f.Rows
	}
	for _, d := range p.vectors {
		vectors += 2 * d.Blob.Size
	}
	return min(2*positions, rows/8) + vectors
}

func (p *positionDeletes) inputs() []rewrite.Input {
	inputs := make([]rewrite.Input, len(p.files))
	for i, d := range p.files {
		inputs[i] = rewrite.Input{Location: d.Location, Size: d.Size, Rows: d.Rows, Leeway: rewrite.ReadWhole, Names: positionNames}
	}
	return inputs
}

// load reads each delete once, however many data files share it.
func (p *positionDeletes) load(ctx context.Context, w *rewrite.Workspace) (deletedRows, error) {
	deleted := deletedRows{}
	p.dates = map[*table.File]scan.Date{}
	if err := p.loadFiles(ctx, w, deleted); err != nil {
		return nil, fmt.Errorf("loading position deletes: %w", err)
	}
	// These come last, as a vector takes the place of its file's position deletes.
	return deleted, p.loadVectors(ctx, w, deleted)
}

func (p *positionDeletes) loadFiles(ctx context.Context, w *rewrite.Workspace, into deletedRows) error {
	layout, err := w.NewLayout(positionColumns)
	if err != nil || len(p.files) == 0 {
		return err
	}
	var positions []uint64
	return w.Scan(ctx, p.inputs(), layout, func(batch *column.Batch, place rewrite.Place) error {
		d, paths := p.files[place.Input], batch.Columns[0]
		for row := 0; row < batch.Rows; {
			path := paths.Value(row)
			for positions = positions[:0]; row < batch.Rows && string(paths.Value(row)) == string(path); row++ {
				position := column.Int(batch.Columns[1].Value(row))
				if position < 0 {
					return &rewrite.ReadError{Name: d.Location, Err: fmt.Errorf("it holds the negative position %d", position)}
				}
				positions = append(positions, uint64(position))
			}
			if f := p.data[string(path)]; f != nil && d.Covers(f) {
				p.dates[f] = scan.Earlier(p.dates[f], dateOf(d))
				if err := into.add(w, f, positions); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (r deletedRows) add(w *rewrite.Workspace, f *table.File, positions []uint64) error {
	var before uint64
	if r[f] == nil {
		r[f] = roaring64.New()
	} else {
		before = r[f].GetSizeInBytes()
	}
	r[f].AddMany(positions)
	return w.Charge(int64(r[f].GetSizeInBytes()) - int64(before))
}

func (p *positionDeletes) loadVectors(ctx context.Context, w *rewrite.Workspace, into deletedRows) error {
	var total int64
	for _, d := range p.vectors {
		if d.Blob.Size <= 0 || d.Blob.Size > deletionvector.MaxBytes {
			return fmt.Errorf("a deletion vector in %s is listed with %d bytes; from 1 to %d are supported",
				d.Location, d.Blob.Size, deletionvector.MaxBytes)
		}
		total += d.Blob.Size
	}
	// Once for the bitmaps, which stay, and once for their encodings.
	if err := w.Charge(2 * total); err != nil {
		return err
	}
	loaded, err := parallel.Map(ctx, scan.ParallelReads, p.vectors, func(ctx context.Context, d *scan.DeleteFile) (*roaring64.Bitmap, error) {
		positions, err := p.readVector(ctx, d)
		if err != nil {
			return nil, fmt.Errorf("loading the deletion vector of %s: %w", d.Referenced, &rewrite.ReadError{Name: d.Location, Err: err})
		}
		return positions, nil
	})
	if err != nil {
		return err
	}
	for i, d := range p.vectors {
		into[p.data[d.Referenced]] = loaded[i]
	}
	return w.Charge(-total)
}

func (p *positionDeletes) readVector(ctx context.Context, d *scan.DeleteFile) (*roaring64.Bitmap, error) {
	frame, err := rewrite.ReadRange(ctx, p.store, d.Location, d.Blob.Offset, d.Blob.Size)
	if err != nil {
		return nil, err
	}
	positions, width, err := deletionvector.Decode(frame)
	if err == nil && (width != deletionvector.Bits64 || int64(positions.GetCardinality()) != d.Rows) {
		err = fmt.Errorf("it has %d positions of %d bits, and should have %d of 64", positions.GetCardinality(), width, d.Rows)
	}
	return positions, err
}
