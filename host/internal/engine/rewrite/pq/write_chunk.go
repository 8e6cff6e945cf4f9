package pq

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"math/bits"
	"sort"
	"sync"

	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/thrift"
)

// storedPage is a page as it goes into the file.
type storedPage struct {
	pageProof
	header, body   []byte
	plainBytes     int
	rows, encoding int
}

func (p *storedPage) size() int { return len(p.header) + len(p.body) }

type scratch struct {
	body, packed []byte
	values       column.Column
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// chunkWriter builds one leaf's part of a row group in memory. Rows gather in an
// open page, as indices while the dictionary is in use, and are encoded when it is
// sealed. Pages that are copied join the sealed ones.
type chunkWriter struct {
	leaf      *column.Leaf
	indexLeaf column.Leaf
	options   *WriteOptions
	large     *largePages
	pageBytes int
	bloomRate float64 // 0 for no filter
	open      column.Column

	dictionary  dictionary
	translation translation

	// Of the whole file.
	total  column.Stats
	absent int64 // levels at which the top-level column is null
	paths  Paths

	chunkState
}

type chunkState struct {
	pages       []storedPage
	sealedBytes int
	stats       column.Stats
	looseBounds bool // they may be wider than the values
	index       columnIndex
	hashes      []uint64
	digest      column.Digest // of copied pages, and of all other rows

	plainOnly       bool // the dictionary is full, or did not pay
	indexedPages    int  // the first pages, which refer to the dictionary
	dictionaryPage  storedPage
	dictionaryBytes int // of the values that dictionaryPage holds
	adopted         prefixProof
}

func newChunkWriter(leaf *column.Leaf, options *WriteOptions, large *largePages) *chunkWriter {
	w := &chunkWriter{leaf: leaf, indexLeaf: leaf.IndexLeaf(), options: options, large: large}
	w.pageBytes = min(options.PageBytes, options.ColumnMemory/3)
	w.dictionary.maxBytes, w.dictionary.maxMemory = options.DictionaryBytes, options.ColumnMemory/2
	if rate, ok := options.BloomFilters[leaf.ID]; ok && leaf.Physical != column.Boolean && leaf.Physical != column.Int96 {
		w.bloomRate = rate
		if rate <= 0 || rate >= 1 {
			w.bloomRate = 0.01
		}
	}
	w.reset()
	return w
}

func (w *chunkWriter) reset() {
	w.dictionary.reset(w.leaf)
	w.translation.of = nil
	w.chunkState = chunkState{plainOnly: w.options.NoDictionary || w.leaf.Physical == column.Boolean}
	w.resetOpen()
}

func (w *chunkWriter) resetOpen() {
	if w.plainOnly {
		w.open.Reset(w.leaf)
	} else {
		w.open.Reset(&w.indexLeaf)
	}
}

// size returns the bytes that the chunk is known to take in the file, and those
// that have yet to be encoded.
func (w *chunkWriter) size() (known, open int) {
	const metadataBytes, locationBytes = 70, 12
	known = w.sealedBytes + w.dictionaryPage.size() + w.index.bytes + locationBytes*len(w.pages)
	if len(w.pages) > 0 {
		known += metadataBytes + min(len(w.stats.Min), chunkBoundBytes) + min(len(w.stats.Max), chunkBoundBytes)
	}
	if w.bloomRate > 0 && len(w.pages) > 0 {
		known += bloomBytes(len(w.hashes)+w.dictionary.Rows, w.bloomRate)
	}
	open = w.open.Bytes()
	if !w.plainOnly {
		open = w.open.Values()*w.dictionary.indexWidth()/8 + (len(w.open.Def)+len(w.open.Rep))/4
	}
	return known, open + len(w.dictionary.Data) - w.dictionaryBytes
}

// append adds rows from..to.
func (w *chunkWriter) append(source *column.Column, from, to int) error {
	w.digest.Add(source, from, to)
	from, err := w.appendIndices(source, from, to, func(out []uint32, first int) bool { return w.dictionary.index(out, source, first) })
	if err != nil {
		return err
	}
	return w.appendPlain(source, from, to)
}

// appendIndexed adds rows from..to of a column of indices into the dictionary of a
// group's chunk. It stops, and says where, if its own dictionary is given up.
func (w *chunkWriter) appendIndexed(source *column.Column, from, to int, g *Group, entries *column.Dictionary) (int, error) {
	// Looking up a small dictionary at once is faster than entry by entry.
	const eagerEntries = 1 << 13
	t := &w.translation
	if t.of != g && !w.plainOnly {
		t.of, t.adopted = g, false
		repeat(sized(&t.indices, entries.Rows), untranslated)
		eager := g.entire && entries.Rows <= eagerEntries && len(w.dictionary.Data)+len(entries.Data) <= w.dictionary.maxBytes
		if eager && !w.dictionary.index(t.indices, &entries.Column, 0) {
			repeat(t.indices, untranslated)
		}
	}
	reached, err := w.appendIndices(source, from, to, func(out []uint32, first int) bool {
		return w.dictionary.translate(out, source.Indices()[first:first+len(out)], t, entries)
	})
	w.digest.AddIndexed(source, from, reached, entries)
	return reached, err
}

// appendIndices adds rows for as long as the dictionary is in use, and returns the
// first that it did not. number gives the indices of values from the first on.
func (w *chunkWriter) appendIndices(source *column.Column, from, to int, number func(out []uint32, first int) bool) (int, error) {
	for from < to && !w.plainOnly {
		n := w.fit(from, to, func(end int) int {
			s := source.Span(from, end)
			return (4 + levelBytes) * (s.EndLevel - s.FirstLevel)
		})
		rows, entries := w.open.Rows, w.dictionary.Rows
		s := w.open.AppendLevels(source, from, from+n)
		if !number(extendIndices(&w.open, s.EndValue-s.FirstValue), s.FirstValue) {
			w.open.Truncate(rows)
			w.dictionary.Truncate(entries)
			return from, w.closeDictionary()
		}
		from += n
		if from < to || w.isPageFull() {
			if err := w.sealPage(); err != nil {
				return from, err
			}
		}
	}
	return from, nil
}

// fit returns how many rows the open page takes, which is at least one.
func (w *chunkWriter) fit(from, to int, bytesUpTo func(end int) int) int {
	n, room := min(to-from, w.options.PageRows-w.open.Rows), w.pageBytes-w.open.Bytes()
	if bytesUpTo(from+n) > room {
		n = max(sort.Search(n, func(i int) bool { return bytesUpTo(from+i+1) > room }), 1)
	}
	return n
}

func (w *chunkWriter) isPageFull() bool {
	return w.open.Rows >= w.options.PageRows || w.open.Bytes() >= w.pageBytes
}

func (w *chunkWriter) appendPlain(source *column.Column, from, to int) error {
	for from < to {
		n := w.fit(from, to, func(end int) int { return source.RangeBytes(from, end) })
		if n == 1 && source.RangeBytes(from, from+1) >= column.OutsizeBytes { // only an empty page borrows it
			if err := w.sealPage(); err != nil {
				return err
			}
		}
		w.open.AppendRows(source, from, from+n)
		from += n
		if from < to || w.isPageFull() {
			if err := w.sealPage(); err != nil {
				return err
			}
		}
	}
	return nil
}

// closeDictionary makes all further pages plain. Some readers fail on indices that
// follow plain values.
func (w *chunkWriter) closeDictionary() error {
	if err := w.sealPage(); err != nil || w.plainOnly {
		return err
	}
	w.plainOnly = true
	if w.indexedPages == 0 {
		w.dropDictionary()
	}
	w.resetOpen()
	return nil
}

func (w *chunkWriter) dropDictionary() {
	w.dictionary.reset(w.leaf)
	w.plainOnly, w.dictionaryPage, w.dictionaryBytes, w.adopted, w.translation.of = true, storedPage{}, 0, prefixProof{}, nil
}

// dictionaryPays follows parquet-java: a dictionary is kept if it shrinks the first
// values that it is given, and is then used until it is full.
func (w *chunkWriter) dictionaryPays() bool {
	d, indices := &w.dictionary, w.open.Indices()
	if w.indexedPages > 0 || w.adopted.size > 0 {
		return true
	}
	plainBytes := d.SizeOf(indices)
	if w.leaf.Width == 0 {
		plainBytes -= 8 * len(indices)
	}
	return 2+len(indices)*d.indexWidth()/8+len(d.Data) < plainBytes
}

func (w *chunkWriter) sealPage() error {
	if w.open.Rows > 0 && !w.plainOnly && !w.dictionaryPays() {
		values := column.Column{Leaf: w.leaf}
		values.AppendLevels(&w.open, 0, w.open.Rows)
		values.AppendEntries(&w.dictionary.Dictionary, w.open.Indices())
		w.dropDictionary()
		w.resetOpen()
		if err := w.appendPlain(&values, 0, values.Rows); err != nil {
			return err
		}
	}
	page := &w.open
	if page.Rows == 0 {
		return nil
	}
	if page.Bytes() > maxPageBytes {
		return fmt.Errorf("column %s has a row of more than 1 GiB", w.leaf.Name())
	}
	var stored storedPage
	isLarge := page.Bytes() > 2*w.pageBytes
	if isLarge {
		end, err := w.large.begin(page.Bytes(), w.options.Codec)
		if err != nil {
			return err
		}
		defer func() { end(cap(stored.body)) }()
	}
	s := scratches.Get().(*scratch)
	h := pageHeader{kind: w.options.pages().kind, levels: page.Levels(), rows: page.Rows, nulls: page.Levels() - page.Values()}
	s.body = w.appendLevels(s.body[:0], page.Rep, w.leaf.MaxRep)
	repBytes := len(s.body)
	s.body = w.appendLevels(s.body, page.Def, w.leaf.MaxDef)
	if w.options.PageV2 {
		h.repBytes, h.defBytes = repBytes, len(s.body)-repBytes
	}
	var entries *column.Dictionary
	switch d := &w.dictionary; {
	case !w.plainOnly:
		h.encoding, entries = w.options.pages().indexEncoding, &d.Dictionary
		s.body = appendHybrid(append(s.body, byte(d.indexWidth())), page.Indices(), d.indexWidth())
	case w.leaf.Physical == column.Boolean:
		s.body = appendPacked(s.body, page.Data, 1)
	default:
		s.body = append(s.body, page.Data...)
	}
	stored, err := w.encode(s, h, s.body)
	w.measure(s, page, entries)
	w.add(stored)
	if page.Bytes() <= 2*w.options.PageBytes {
		scratches.Put(s)
	}
	if isLarge { // the memory of a large row is not kept
		w.open = column.Column{}
	}
	w.resetOpen()
	return err
}

// measure takes in the figures of the next page, which has indices if entries is set.
func (w *chunkWriter) measure(s *scratch, page *column.Column, entries *column.Dictionary) {
	if entries != nil {
		w.note(entries.Stats(page, &s.values, w.leaf.Type.Kind))
	} else {
		w.note(page.StatsAs(w.leaf.Type.Kind))
		if w.bloomRate > 0 {
			w.hashes = appendBloomHashes(w.hashes, page)
		}
	}
	if w.leaf.MaxDef > 1 {
		w.absent += int64(occurrences(page.Def, 0))
	}
}

func (w *chunkWriter) note(stats column.Stats) {
	w.stats.Add(w.leaf, stats)
	w.total.Add(w.leaf, stats)
	w.index.add(w.leaf, stats)
	if w.leaf.MaxDef == 1 {
		w.absent += stats.Nulls
	}
}

func (w *chunkWriter) add(page storedPage) {
	if isIndexEncoding(page.encoding) {
		w.indexedPages++
	}
	w.pages, w.sealedBytes = append(w.pages, page), w.sealedBytes+page.size()
}

func (w *chunkWriter) appendLevels(dst []byte, levels []int16, highest int16) []byte {
	if highest == 0 {
		return dst
	}
	width := bits.Len16(uint16(highest))
	if w.options.PageV2 {
		return appendHybrid(dst, levels, width)
	}
	start := len(dst)
	dst = appendHybrid(append(dst, 0, 0, 0, 0), levels, width)
	le.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// seal encodes all that is open, which makes the chunk's size known.
func (w *chunkWriter) seal() error {
	d := &w.dictionary
	if err := w.sealPage(); err != nil {
		return err
	}
	if w.indexedPages == 0 { // entries may have been taken over for rows that never came
		wasPlain := w.plainOnly
		w.dropDictionary()
		w.plainOnly = wasPlain
	}
	if len(d.Data) == w.dictionaryBytes {
		return nil
	}
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	var err error
	header := pageHeader{kind: dictionaryPage, levels: d.Rows, encoding: w.options.pages().dictionaryEncoding}
	w.dictionaryPage, err = w.encode(s, header, d.Data)
	w.dictionaryBytes = len(d.Data)
	return err
}

// encode compresses a page, but for the levels of version 2.
func (w *chunkWriter) encode(s *scratch, h pageHeader, body []byte) (storedPage, error) {
	if len(body) >= column.OutsizeBytes {
		return w.encodeOutsize(h, body)
	}
	verbatim := body[:h.repBytes+h.defBytes]
	var err error
	if s.packed, err = w.options.Codec.compress(s.packed, body[len(verbatim):]); err != nil {
		return storedPage{}, err
	}
	packed := bytes.Join([][]byte{verbatim, s.packed}, nil)
	h.size, h.checksum = len(body), crc32.ChecksumIEEE(packed)
	return store(h, packed), nil
}

// storeCopy takes over an input's page, with a header of our own. lasts says that its
// bytes stay where they are until they are written.
func storeCopy(p *page, lasts bool) storedPage {
	h, body := p.pageHeader, p.body
	if !lasts {
		body = bytes.Clone(body)
	}
	if !p.hasChecksum {
		h.checksum = crc32.ChecksumIEEE(p.body)
	}
	stored := store(h, body)
	stored.copied = true
	return stored
}

func store(h pageHeader, body []byte) storedPage {
	record := thrift.New().I32(1, h.kind).I32(2, h.size).I32(3, len(body)).I32(4, int(h.checksum))
	switch details := thrift.New().I32(1, h.levels); h.kind {
	case dictionaryPage:
		record.Struct(7, details.I32(2, h.encoding))
	case dataPage:
		record.Struct(5, details.I32(2, h.encoding).I32(3, runLength).I32(4, runLength))
	default:
		details.I32(2, h.nulls).I32(3, h.rows).I32(4, h.encoding).I32(5, h.defBytes).I32(6, h.repBytes)
		if h.uncompressed {
			details.Bool(7, false)
		}
		record.Struct(8, details)
	}
	header := record.Encode()
	return storedPage{
		pageProof: pageProof{hash: hashPage(header, body)}, header: header, body: body,
		plainBytes: len(header) + h.size, rows: h.rows, encoding: h.encoding,
	}
}
