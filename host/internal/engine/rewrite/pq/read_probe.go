package pq

import (
	"bytes"
	"context"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/thrift"
)

// zoneBytes is what a Zone and its entries in a pageIndex take, with room for their lists to grow.
const zoneBytes = 256

// Zone is the rows From..To of a file, and what its statistics say of one column there.
// No value is below Low or above High in the order of Leaf.Compare, though none need
// equal them. A nil bound is unknown, as Low is wherever there may be a null.
type Zone struct {
	From, To  int64
	Low, High []byte
}

// Probe moves forward through one column of a file that is in no list or map. It tells
// the bounds of row groups and pages, and reads only those that it is asked for.
type Probe struct {
	reader *Reader
	lane   *lane
	file   *File
	leaf   *column.Leaf
	share  int // how many probes divide the reader's limits

	nextGroup int
	group     Zone
	chunks    []chunk
	pages     []Zone // empty until they are asked for
}

// Probes starts on some of a file's leaves, in place of Select. They are valid until
// the next Open.
func (r *Reader) Probes(f *File, leaves []*column.Leaf) []*Probe {
	r.shared.forget()
	probes := make([]*Probe, len(leaves))
	for i, l := range r.lanesFor(len(leaves)) {
		probes[i] = &Probe{reader: r, lane: l, file: f, leaf: leaves[i], share: len(leaves)}
	}
	return probes
}

// Group moves on to the row group that has a row of the file.
func (p *Probe) Group(row int64) (_ Zone, err error) {
	if row < p.group.To {
		return p.group, nil
	}
	for p.group.To <= row {
		p.group = Zone{From: p.group.To, To: p.group.To + p.file.groups[p.nextGroup].Int(3)}
		p.nextGroup++
	}
	p.pages = p.pages[:0]
	if p.chunks, err = p.file.chunks(p.file.groups[p.nextGroup-1]); err != nil {
		return Zone{}, err
	}
	if p.file.hasSoundBounds(p.leaf) {
		recorded := p.chunks[p.leaf.Index].metadata.Struct(12)
		mayHaveNulls := p.leaf.MaxDef > 0 && (!recorded.Has(3) || recorded.Int(3) != 0)
		p.group.bound(p.leaf, recorded.Bytes(6), recorded.Bytes(5), mayHaveNulls)
	}
	return p.group, nil
}

// bound takes recorded bounds, if they make sense.
func (z *Zone) bound(leaf *column.Leaf, low, high []byte, mayHaveNulls bool) {
	if low == nil || high == nil || leaf.Width > 0 && (len(low) != leaf.Width || len(high) != leaf.Width) {
		return
	}
	if leaf.Compare(low, high) > 0 {
		return
	}
	z.High = high
	if !mayHaveNulls {
		z.Low = low
	}
}

// Pages divides the current row group into its pages, or leaves it whole if it has no
// offset index. They are valid until the probe moves to another group.
func (p *Probe) Pages(ctx context.Context) ([]Zone, error) {
	if len(p.pages) > 0 {
		return p.pages, nil
	}
	l, limits := p.lane, p.reader.limits
	limits.BatchBytes, limits.RangeBytes = limits.BatchBytes/p.share, limits.RangeBytes/int64(p.share)
	set := newChunkSet(limits, p.chunks, []*column.Leaf{p.leaf})
	set.start(&l.cursor, p.leaf)
	if err := l.seeker.begin(ctx, p.reader, p.file, &l.cursor, p.group.To-p.group.From); err != nil {
		return nil, inColumn(p.leaf, err)
	}
	if len(l.seeker.pages) == 0 {
		p.pages = append(p.pages, p.group)
		return p.pages, nil
	}
	index, err := p.readColumnIndex(ctx)
	if err != nil {
		return nil, inColumn(p.leaf, err)
	}
	for i, at := range l.seeker.pages {
		zone := Zone{From: p.group.From + at.from, To: p.group.From + at.to}
		if index.sound && len(index.lows) == len(l.seeker.pages) && !index.allNull[i] {
			zone.bound(p.leaf, index.lows[i], index.highs[i], index.nulls[i] != 0)
		}
		p.pages = append(p.pages, zone)
	}
	return p.pages, nil
}

func (p *Probe) readColumnIndex(ctx context.Context) (index pageIndex, err error) {
	c := p.chunks[p.leaf.Index]
	at := span{c.indexStart, c.indexEnd}
	if err := p.lane.zones.raise(p.lane.resources, 2*at.size()+zoneBytes*int64(len(p.lane.seeker.pages))); err != nil {
		return index, err
	}
	if at.size() == 0 || !p.file.hasSoundBounds(p.leaf) {
		return index, nil
	}
	raw, err := p.file.readIndex(ctx, &p.reader.indexes, at)
	if err == nil {
		index.load(p.leaf, c.metadata, bytes.Clone(raw))
	}
	return index, err
}

// Read returns at least one row, from a row of the current group's Pages up to the end
// of its page at most. Rows are asked for in order, and none twice. isWanted says which
// later pages are worth fetching at the same time. The column is valid until the next call.
func (p *Probe) Read(ctx context.Context, row int64, isWanted func(page int) bool) (*column.Column, error) {
	l := p.lane
	l.readAt, l.seeker.isWanted = p.file.readerAt(ctx), isWanted
	l.rows.Reset(p.leaf)
	end := min(row+int64(p.reader.limits.BatchRows), p.group.To)
	return l.rows, inColumn(p.leaf, l.seeker.read(ctx, l.rows, row-p.group.From, end-p.group.From))
}

// hasSoundBounds reports whether rows may be passed over on the word of a leaf's statistics.
func (f *File) hasSoundBounds(leaf *column.Leaf) bool {
	// The bounds of floats leave out NaN and may confuse the zeros, and INT96 has no order.
	if !isDescribedByIndex(leaf) || leaf.Unsigned || leaf.Type.Name != "" {
		return false
	}
	const typeOrder = 1
	orders := slices.Collect(f.footer.Structs(7))
	if len(orders) != len(f.Layout.Leaves) || orders[leaf.Index].Member() != typeOrder {
		return false
	}
	isDecimal := leaf.Type.Kind == schema.Decimal
	switch {
	case isDecimal && leaf.Physical == column.ByteArray: // Leaf.Compare needs one width
		return false
	case isWrittenBy(f.footer, "parquet-mr", "maintd"):
		return true
	case leaf.Physical == column.ByteArray && miscountsDictionaries(f.footer):
		return false
	default: // these have had releases that misordered decimals stored as bytes
		return isWrittenBy(f.footer, "parquet-cpp-arrow", "parquet-rs") && (!isDecimal || leaf.Physical != column.FixedBytes)
	}
}

func isWrittenBy(footer thrift.Struct, writers ...string) bool {
	name, _, _ := bytes.Cut(footer.Bytes(6), []byte(" version "))
	return slices.Contains(writers, string(name))
}
