package pq

import (
	"context"
	"errors"
	"math"
	"sort"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

const (
	// A page of values is copied from this size on. Smaller ones compress badly, and
	// slow readers down.
	minCopiedBytes = 8 << 10
	// From this size on, a page shows that its writer had no use for a dictionary.
	fullPageBytes = 64 << 10
	// A page of indices is copied from this many levels on: half of parquet-java's rows.
	minCopiedIndices = 10_000
	// Pages that have to be looked into are held whole, and so are copied only up to here.
	maxInspectedBytes = 16 << 20
	madeRows          = 2048 // of a leaf that is not stored, at once
)

// ErrChunkSize says that a page was copied whose header may be wrong. Decoding tells.
var ErrChunkSize = errors.New("its pages do not add up to the size in its footer")

// mover takes one leaf from a group to a writer. Page by page it copies what it can,
// and decodes the rest no further than it must.
type mover struct {
	group    *Group
	asStored bool
	row      int64 // the next, in the group
	index    pageIndex
	unseen   bool // whether a page was copied on the word of its header

	pending *column.Column // decoded rows, from that at taken on
	taken   int
	kept    column.Column
	held    holding
}

func (l *lane) move(ctx context.Context, w *chunkWriter, part Part, splicing bool) (err error) {
	m, g := &l.mover, part.Group
	source := g.sources[w.leaf.Index]
	defer func() {
		if cause := recover(); cause != nil { // only here is it known which file it was
			err = Undecodable(cause)
		}
		err = g.failed(inColumn(w.leaf, err))
	}()
	if m.group != g {
		m.group, m.row, m.pending, m.index.loaded, m.unseen = g, 0, nil, false, false
		_, m.asStored = g.projection.Source(w.leaf.Index)
		if source != nil {
			g.set.start(&l.cursor, source)
		}
	}
	l.readAt = g.file.readerAt(ctx)
	for m.row < part.To {
		if m.pending == nil {
			l.dropOutsize()
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := l.advance(w, source, part, splicing); err != nil {
				return err
			}
		}
		if m.pending != nil {
			if err := l.give(w, int(min(int64(m.pending.Rows-m.taken), part.To-m.row))); err != nil {
				return err
			}
		}
	}
	switch {
	case m.row < g.Rows || source == nil:
	case m.pending != nil || l.more():
		return errRowCount
	case m.unseen && l.chunk.plain != 0:
		return ErrChunkSize
	}
	return nil
}

// advance copies the next page, or leaves some rows pending.
func (l *lane) advance(w *chunkWriter, source *column.Leaf, part Part, splicing bool) (err error) {
	m, g := &l.mover, part.Group
	m.taken = 0
	if source == nil {
		m.pending, err = g.projection.Make(w.leaf.Index, nil, int(min(g.Rows-m.row, madeRows)), g.Position+m.row)
		if err != nil {
			return err
		}
		return m.held.raise(l.resources, int64(m.pending.Bytes()))
	}
	if !l.more() {
		return errRowCount
	}
	if err := l.turn(); err != nil {
		return err
	}
	if m.asStored && l.isAtPageStart() && l.isWorthCopying(w, splicing) && (source.MaxRep > 0 || m.isWhole(part, l.page.levels)) {
		return l.copyPage(w, part, splicing)
	}
	if err := l.decode(l.ahead, 4*l.step, m.asStored && !w.plainOnly); err != nil {
		return err
	}
	m.pending = l.ahead
	if !m.asStored {
		m.pending, err = g.projection.Make(w.leaf.Index, l.ahead, l.ahead.Rows, g.Position+m.row)
	}
	return err
}

// isWhole reports whether so many further rows all belong in the open row group.
func (m *mover) isWhole(part Part, rows int) bool {
	end := m.row + int64(rows)
	return end <= part.Limit && part.Group.Deleted.nextDeleted(m.row, end) == end
}

func (l *lane) isWorthCopying(w *chunkWriter, splicing bool) bool {
	p, g, options := &l.page, l.mover.group, w.options
	if l.chunk.codec != options.Codec.id || p.kind != options.pages().kind || p.streamed || l.inspectionBytes() > maxInspectedBytes {
		return false
	}
	if !l.isReadEverywhere() {
		return false
	}
	endsRowGroup := splicing && l.chunk.levels == 0 && w.open.Rows == 0
	isUndecided := !w.plainOnly && w.dictionary.Rows == 0 && w.open.Rows == 0
	isLong := p.levels >= min(minCopiedIndices, options.PageRows/2)
	isAdopted := w.translation.of == g && w.translation.adopted
	switch {
	case p.isIndexed() && isAdopted:
		return !w.plainOnly && (isLong || endsRowGroup || p.size >= minCopiedBytes)
	case p.isIndexed():
		return isUndecided && (isLong || endsRowGroup || p.size >= fullPageBytes) && g.entire &&
			l.dictionary.Rows > 0 && !l.dictionaryPage.streamed && len(l.dictionary.Data) <= w.dictionary.maxMemory
	case w.plainOnly || isAdopted || splicing:
		return isLong || endsRowGroup || p.size >= min(minCopiedBytes, options.PageBytes/2)
	default:
		return isUndecided && p.size >= min(fullPageBytes, options.PageBytes/2)
	}
}

// isReadEverywhere reports whether, going by its header, every Java reader of a table with
// such pages reads the current one. A page that one fails on would spoil all rows beside it.
func (c *cursor) isReadEverywhere() bool {
	p, leaf := &c.page, c.leaf
	isVersion2 := p.kind == dataPageV2
	switch {
	case !isVersion2 && (leaf.MaxRep > 0 && p.repEncoding != runLength || leaf.MaxDef > 0 && p.defEncoding != runLength):
		return false
	case isVersion2 && len(p.body) == p.repBytes+p.defBytes && !p.uncompressed: // no codec makes no bytes
		return false
	case p.encoding == deltaBinaryPacked:
		return isVersion2
	case p.encoding == deltaByteArray: // Paimon fails on nested ones, and cannot skip those of a fixed length
		return isVersion2 && leaf.Physical == column.ByteArray && len(leaf.Path) == 1 && !c.chunk.carriesPrefixes
	default: // Iceberg's vectorized reader knows no RLE booleans, and older ones no other encoding
		return p.encoding == plain || p.isIndexed()
	}
}

// inspectionBytes is the most that the current page is expected to decode to.
func (c *cursor) inspectionBytes() int {
	const perLevel = levelBytes + 8
	switch p := &c.page; {
	case p.isIndexed():
		return p.levels * perLevel
	case c.leaf.Width > 0:
		return p.levels * (perLevel + c.leaf.Width)
	case p.encoding == deltaByteArray:
		return p.levels*(perLevel+4) + 4*p.size
	default:
		return p.levels*(perLevel+4) + p.size
	}
}

// copyPage copies the current page if it holds whole rows that all stay. Unless its
// checksum and its index vouch for it, it is decoded to be checked and measured.
func (l *lane) copyPage(w *chunkWriter, part Part, splicing bool) error {
	m, header, number := &l.mover, l.page.pageHeader, l.number
	stats, recorded := l.recordedStats(w)
	if err := m.held.raise(l.resources, int64(len(l.page.body))); err != nil {
		return err
	}
	stored, rows := storeCopy(&l.page, splicing && l.next == l.end), header.levels
	if recorded {
		l.left, m.unseen = 0, true
	} else {
		if err := l.inspect(); err != nil {
			return err
		}
		rows = l.ahead.Rows
		isExactly := l.ahead.Levels() == header.levels && (l.number > number || l.left == 0)
		agrees := header.kind == dataPage || header.rows == rows && header.nulls == header.levels-l.ahead.Values()
		if !isExactly || !agrees || l.sawIrregular || !m.isWhole(part, rows) {
			m.pending = l.ahead
			return nil
		}
	}
	if err := l.makeWay(w, header.isIndexed()); err != nil {
		return err
	}
	if recorded {
		w.note(stats)
		w.looseBounds = w.looseBounds || w.leaf.Width == 0
	} else {
		var entries *column.Dictionary
		if header.isIndexed() {
			entries = &l.dictionary
		}
		s := scratches.Get().(*scratch)
		w.measure(s, l.ahead, entries)
		scratches.Put(s)
	}
	stored.rows = rows
	w.add(stored)
	w.digest.AddPage(stored.hash)
	m.row += int64(rows)
	if splicing {
		w.paths.Spliced += int64(rows)
	} else {
		w.paths.Copied += int64(rows)
	}
	return nil
}

// recordedStats returns the current page's figures, if they can be had without
// decompressing it.
func (l *lane) recordedStats(w *chunkWriter) (column.Stats, bool) {
	m, g, p := &l.mover, l.mover.group, &l.page
	if !p.hasChecksum || g.indexes == nil || l.chunk.indexEnd == 0 || w.bloomRate > 0 && !p.isIndexed() {
		return column.Stats{}, false
	}
	if w.leaf.Type.Kind.IsGeospatial() { // no index has its extent
		return column.Stats{}, false
	}
	// No checksum covers a header. Only decoding tells whether it is right about the
	// levels and the encoding of version 2, or about a dictionary that looks too short.
	if p.kind != dataPage || l.hasSurplus {
		return column.Stats{}, false
	}
	if !isOrderedAlike(l.leaf, w.leaf) {
		return column.Stats{}, false
	}
	if !m.index.loaded {
		m.index.load(w.leaf, l.chunk.metadata, g.indexes[l.chunk.indexStart-g.indexStart:l.chunk.indexEnd-g.indexStart])
	}
	s, ok := m.index.stats(w.leaf, l.number, p)
	if ok && w.leaf.Width == 0 && s.Min != nil {
		// Bounds that may have been cut must not become the file's, which are exact.
		ok = w.total.Min != nil && w.leaf.Compare(s.Min, w.total.Min) >= 0 && w.leaf.Compare(s.Max, w.total.Max) <= 0
	}
	return s, ok
}

// isOrderedAlike reports whether a stored leaf's bounds hold for the same bytes as values of another.
func isOrderedAlike(stored, wanted *column.Leaf) bool {
	isSigned := func(l *column.Leaf) bool { return l.Physical < column.ByteArray || l.Type.Kind == schema.Decimal }
	return !stored.Unsigned && stored.Type.Name == "" && isSigned(stored) == isSigned(wanted)
}

// inspect decodes the current page whole, unless it turns out too large.
func (l *lane) inspect() error {
	allowance := l.allowance
	defer func() { l.allowance = allowance }()
	l.sawIrregular = false
	l.allowance = max(allowance, l.inspectionBytes()+1)
	if err := l.mover.held.raise(l.resources, int64(l.allowance-allowance+len(l.page.body))); err != nil {
		return err
	}
	return l.decode(l.ahead, math.MaxInt, true)
}

// makeWay readies a writer for a copied page.
func (l *lane) makeWay(w *chunkWriter, indexed bool) error {
	t, d := &w.translation, &w.dictionary
	switch {
	case !indexed:
		return w.closeDictionary()
	case t.of == l.mover.group && t.adopted:
		return w.sealPage()
	}
	d.AppendRows(&l.dictionary.Column, 0, l.dictionary.Rows)
	w.dictionaryPage, w.dictionaryBytes = storeCopy(&l.dictionaryPage, false), len(d.Data)
	w.adopted = prefixProof{len(l.dictionary.Data), xxh3.Hash(l.dictionary.Data)}
	t.of, t.adopted = l.mover.group, true
	for i := range sized(&t.indices, d.Rows) {
		t.indices[i] = uint32(i)
	}
	return nil
}

// give hands the next pending rows to the writer, but for those that are deleted.
func (l *lane) give(w *chunkWriter, n int) error {
	m := &l.mover
	rows, from, to := m.pending, m.taken, m.taken+n
	indexed := rows.Leaf == &l.indexLeaf
	if deleted, end := m.group.Deleted, m.row+int64(n); deleted.nextDeleted(m.row, end) < end {
		m.kept.Reset(rows.Leaf)
		for row := m.row; row < end; {
			next := deleted.nextDeleted(row, end)
			m.kept.AppendRows(rows, from+int(row-m.row), from+int(next-m.row))
			row = next + 1
		}
		rows, from, to = &m.kept, 0, m.kept.Rows
	}
	m.row = m.row + int64(n)
	m.taken += n
	if m.taken == m.pending.Rows {
		m.pending = nil
	}
	if !m.asStored {
		w.paths.Decoded += int64(to - from)
		return w.append(rows, from, to)
	}
	if !indexed {
		w.paths.Repaged += int64(to - from)
		return w.append(rows, from, to)
	}
	reached, err := w.appendIndexed(rows, from, to, m.group, &l.dictionary)
	w.paths.Remapped, w.paths.Repaged = w.paths.Remapped+int64(reached-from), w.paths.Repaged+int64(to-reached)
	for from = reached; from < to && err == nil; {
		n := max(sort.Search(to-from, func(i int) bool {
			s := rows.Span(from, from+i+1)
			return (s.EndLevel-s.FirstLevel)*(l.longest+levelBytes) > l.allowance
		}), 1)
		l.rows.Reset(l.leaf)
		if err = l.expand(l.rows, rows, from, from+n); err == nil {
			err = w.append(l.rows, 0, n)
		}
		from += n
	}
	return err
}
