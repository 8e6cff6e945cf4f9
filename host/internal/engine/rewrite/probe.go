package rewrite

import (
	"context"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/pq"
	"maintd/host/internal/engine/rewrite/project"
)

// Zone is some rows of a file, with bounds on one column's values there.
type Zone = pq.Zone

// Prober is for searching files, one at a time. Each column moves forward on its own,
// and only the pages that it is asked for are read. Its memory counts as an operator's.
type Prober struct {
	w      *Workspace
	layout *column.Layout
	limits pq.ReadLimits
	reader *pq.Reader

	input      Input
	deleted    *roaring64.Bitmap // nil until it is asked about
	buffers    *MemoryCharge
	fileMemory *MemoryCharge
	vector     *MemoryCharge
}

// operatorResources charges a reader's memory as an operator's, from one goroutine.
type operatorResources struct {
	*Workspace
	workerPool
}

// NewProber returns a prober of top-level, primitive columns. It takes memory from its
// first file until it is closed.
func (w *Workspace) NewProber(layout *column.Layout) *Prober {
	p := &Prober{w: w, layout: layout, limits: planProbe(w.share.plan.limit), buffers: w.Hold(), fileMemory: w.Hold(), vector: w.Hold()}
	p.reader = pq.NewReader(operatorResources{w, w.share.workerPool}, p.limits)
	w.open[p] = struct{}{}
	return p
}

// Open turns to a file, and returns a probe for each of the layout's leaves. They see
// every row, whatever Input.Deleted and Input.Only say, and are valid until the next call.
func (p *Prober) Open(ctx context.Context, input Input) (_ []*Probe, err error) {
	defer recoverInto(&err)
	p.input, p.deleted = input, nil
	p.vector.Release()
	whole := isReadWhole(input, maxPartialWholeBytes)
	held := int64(pq.FooterGuess)
	if whole {
		held = input.Size
	}
	if err := p.fileMemory.Raise(held); err != nil {
		return nil, err
	}
	bytes, err := fetchFile(ctx, p.w.store, input, whole)
	if err != nil {
		return nil, err
	}
	file, err := openChecked(ctx, p.reader, bytes, input)
	if err != nil {
		return nil, err
	}
	projection, err := projectionOf(file, input, p.layout)
	if err != nil {
		return nil, err
	}
	if err := p.buffers.Raise(p.limits.Memory(len(p.layout.Leaves)) + projection.FilledBytes(p.limits.BatchRows)); err != nil {
		return nil, err
	}
	return p.newProbes(file, projection), nil
}

func (p *Prober) newProbes(file *pq.File, projection *project.Projection) []*Probe {
	var probes, stored []*Probe
	var sources []*column.Leaf
	for leaf := range p.layout.Leaves {
		probe := &Probe{projection: projection, leaf: leaf, batchRows: int64(p.limits.BatchRows), group: Zone{To: file.Rows}}
		probes = append(probes, probe)
		if source, _ := projection.Source(leaf); source != nil {
			stored, sources = append(stored, probe), append(sources, source)
		}
	}
	for i, source := range p.reader.Probes(file, sources) {
		stored[i].source = source
	}
	return probes
}

// IsDeleted reports whether Input.Deleted has a row of the open file. The first call loads it.
func (p *Prober) IsDeleted(ctx context.Context, position int64) (_ bool, err error) {
	if p.input.Deleted == nil {
		return false, nil
	}
	if p.deleted == nil {
		if p.deleted, err = p.input.Deleted.load(ctx, p.w); err != nil {
			return false, fmt.Errorf("loading its deleted rows: %w", err)
		}
		if err := p.vector.Raise(int64(p.deleted.GetSizeInBytes())); err != nil {
			return false, err
		}
	}
	return p.deleted.Contains(uint64(position)), nil
}

// Close gives back the prober's memory. Later calls do nothing.
func (p *Prober) Close() {
	p.reader.Release()
	p.buffers.Release()
	p.fileMemory.Release()
	p.vector.Release()
	p.input, p.deleted = Input{}, nil
	delete(p.w.open, p)
}

// Probe is a pq.Probe whose bounds and values are those of a layout's leaf, however the
// file stores them.
type Probe struct {
	source     *pq.Probe // nil if the file does not store the column
	projection *project.Projection
	leaf       int
	batchRows  int64
	group      Zone
	pages      []Zone
}

// Group moves on to the row group that has a row.
func (p *Probe) Group(row int64) (Zone, error) {
	if p.source == nil {
		return p.group, nil
	}
	group, err := p.source.Group(row)
	return p.projected(group), err
}

func (p *Probe) projected(zone Zone) Zone {
	zone.Low, zone.High = p.projection.Bound(p.leaf, zone.Low), p.projection.Bound(p.leaf, zone.High)
	return zone
}

// Pages divides the current row group as far as its indexes allow. The result is valid
// until the next call.
func (p *Probe) Pages(ctx context.Context) (_ []Zone, err error) {
	defer recoverInto(&err)
	if p.source == nil {
		return []Zone{p.group}, nil
	}
	pages, err := p.source.Pages(ctx)
	p.pages = p.pages[:0]
	for _, page := range pages {
		p.pages = append(p.pages, p.projected(page))
	}
	return p.pages, err
}

// Read is pq.Probe.Read.
func (p *Probe) Read(ctx context.Context, row int64, isWanted func(page int) bool) (_ *column.Column, err error) {
	defer recoverInto(&err)
	if p.source == nil {
		return p.projection.Make(p.leaf, nil, int(min(p.group.To-row, p.batchRows)), row)
	}
	stored, err := p.source.Read(ctx, row, isWanted)
	if err != nil {
		return nil, err
	}
	return p.projection.Make(p.leaf, stored, stored.Rows, row)
}
