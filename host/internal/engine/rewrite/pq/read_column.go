package pq

import (
	"bytes"
	"errors"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite/column"
)

const (
	// oversizeCopies is how often a large value is in a reader's memory at once: in a lane's
	// two columns, which keep their memory, and in a projection. An outsize one is there once.
	oversizeCopies = 3
	maxRowLevels   = 1 << 28
	levelBytes     = 4 // for both levels
)

var (
	errLevels     = errors.New("its levels and values do not agree")
	errDictionary = errors.New("its dictionary is missing, misplaced or damaged")
	errRowCount   = errors.New("it does not have as many rows as its row group")
)

// cursor walks over one chunk's pages, and decodes those that it is asked to into
// whole rows.
type cursor struct {
	window
	streamState
	chunk     chunk // its levels and its plain size count down
	leaf      *column.Leaf
	indexLeaf column.Leaf
	step      int // levels to decode at once
	allowance int // bytes to hold at once, unless one row is larger
	// seen, if set, is told of each page that is read.
	seen func(p *page)

	dictionary     column.Dictionary
	dictionaryPage page // with no header if there is none
	longest        int  // of its entries
	hasSurplus     bool // whether bytes follow its last entry, as when their count is damaged

	page     page
	number   int // of the page, among the chunk's data pages
	left     int // levels in it
	unpacked bool
	data     buffer
	rep, def hybrid
	reps     []int16 // decoded and not yet taken
	values   pageValues
	// sawIrregular is set when what is decoded is stored in a way on which some readers fail.
	sawIrregular bool

	repBuffer         []int16
	entries, oversize holding
}

// start turns to a chunk. held is its bytes, if they are in memory.
func (c *cursor) start(leaf *column.Leaf, chunk chunk, held []byte) {
	c.leaf, c.indexLeaf, c.chunk = leaf, leaf.IndexLeaf(), chunk
	c.unread, c.next, c.end = held, chunk.start+int64(len(held)), chunk.end
	c.plainTotal = chunk.plain
	c.page, c.dictionaryPage, c.number, c.left = page{}, page{}, -1, 0
	c.dictionary.Reset(leaf)
	c.values.arrays.previous = c.values.arrays.previous[:0]
	c.stream = nil
	c.longest, c.hasSurplus = leaf.Width, false
}

// more reports whether any of the chunk is left.
func (c *cursor) more() bool { return c.left > 0 || c.chunk.levels > 0 }

// isAtPageStart reports whether nothing of the current page has been taken.
func (c *cursor) isAtPageStart() bool { return c.left == c.page.levels }

// turn goes to the next data page, if the current one is used up. There must be more.
func (c *cursor) turn() error {
	for c.left == 0 {
		p, err := c.window.page()
		if err != nil {
			return err
		}
		c.page = p
		c.chunk.plain -= int64(len(p.header) + p.size)
		if c.seen != nil {
			c.seen(&c.page)
		}
		switch p.kind {
		case dictionaryPage:
			if err := c.readDictionary(); err != nil {
				return err
			}
		case dataPage, dataPageV2:
			switch {
			case int64(p.levels) > c.chunk.levels:
				return errPageHeader
			case p.isIndexed() && p.levels > 0 && c.dictionaryPage.header == nil:
				return errDictionary
			}
			if err := c.checkEncoding(); err != nil {
				return err
			}
			c.chunk.levels -= int64(p.levels)
			c.left, c.unpacked, c.number = p.levels, false, c.number+1
		}
	}
	return nil
}

func (c *cursor) readDictionary() error {
	const entryBytes = 24 // its end, its digest and its translation
	p := &c.page
	isBoolean := c.leaf.Physical == column.Boolean
	mostEntries := p.size
	if isBoolean {
		mostEntries = min(8*p.size, groupValues)
	}
	switch {
	case c.dictionaryPage.header != nil || c.number >= 0 || p.levels > mostEntries:
		return errDictionary
	case p.encoding > byteStreamSplit:
		return c.unknownEncoding(p.encoding)
	case p.encoding != plain && p.encoding != plainDictionary:
		return errDictionary
	}
	overhead := min(p.levels*entryBytes, 6*p.size)
	if p.streamed {
		return c.streamDictionary(overhead)
	}
	if err := c.entries.raise(c.resources, int64(overhead+p.size+len(p.body))); err != nil {
		return err
	}
	if err := c.decompress(); err != nil {
		return err
	}
	if isBoolean {
		unpack(c.dictionary.Extend(p.levels), c.data.data, 0, 1)
	} else {
		size := c.leaf.PlainSize(c.data.data, p.levels)
		if size < 0 {
			return errDictionary
		}
		c.dictionary.AppendPlain(c.data.data[:size])
		c.hasSurplus = size < p.size
	}
	c.dictionary.Rows, c.dictionaryPage, c.longest = p.levels, *p, c.dictionary.Longest()
	if c.next < c.end { // the window will move on
		c.dictionaryPage.body = bytes.Clone(p.body)
	}
	return nil
}

func (c *cursor) decompress() error {
	p, codec := &c.page, c.chunk.codec
	c.stream = nil
	if p.streamed {
		return c.streamLevels()
	}
	if err := c.data.resize(c.resources, int64(p.size)); err != nil {
		return err
	}
	verbatim := copy(c.data.data, p.body[:p.repBytes+p.defBytes])
	if p.size == verbatim {
		return nil
	}
	if p.uncompressed {
		codec = compress.Codecs.Uncompressed
	}
	return decompress(codec, c.data.data[verbatim:], p.body[verbatim:])
}

// unpack makes the current page ready to be decoded.
func (c *cursor) unpack() error {
	if c.unpacked {
		return nil
	}
	if err := c.decompress(); err != nil {
		return err
	}
	rest, err := c.startLevels(&c.rep, c.data.data, c.leaf.MaxRep, c.page.repEncoding, c.page.repBytes)
	if err != nil {
		return err
	}
	if rest, err = c.startLevels(&c.def, rest, c.leaf.MaxDef, c.page.defEncoding, c.page.defBytes); err != nil {
		return err
	}
	c.unpacked, c.reps = true, nil
	if c.stream != nil {
		return nil
	}
	return c.values.start(c, rest)
}

// startLevels turns a decoder to the levels that data begins with, and returns what follows
// them. A header of version 1 gives their encoding, and one of version 2 their size.
func (c *cursor) startLevels(levels *hybrid, data []byte, highest int16, encoding, size int) ([]byte, error) {
	width := bits.Len16(uint16(highest))
	*levels = hybrid{width: uint(width)}
	switch {
	case c.page.kind == dataPageV2 || highest == 0:
		levels.rest = data[:size]
	case encoding == runLength:
		if len(data) < 4 || int(le.Uint32(data)) > len(data)-4 {
			return nil, errRuns
		}
		size = 4 + int(le.Uint32(data))
		levels.rest = data[4:size]
	case encoding == bitPacked:
		size = (c.page.levels*width + 7) / 8
		if size > len(data) {
			return nil, errRuns
		}
		levels.packed, levels.left, levels.highBitFirst = data[:size], c.page.levels, true
	case encoding > byteStreamSplit:
		return nil, c.unknownEncoding(encoding)
	default:
		return nil, errPageHeader
	}
	return data[size:], nil
}

// startsRow reports whether the next level does. There must be more.
func (c *cursor) startsRow() (bool, error) {
	if c.leaf.MaxRep == 0 {
		return true, nil
	}
	if err := c.turn(); err != nil {
		return false, err
	}
	if err := c.unpack(); err != nil {
		return false, err
	}
	if len(c.reps) == 0 {
		c.reps = sized(&c.repBuffer, min(c.left, c.step))
		if _, err := readHybrid(&c.rep, c.reps, uint32(c.leaf.MaxRep)+1, false); err != nil {
			return false, err
		}
	}
	return c.reps[0] == 0, nil
}

// fill decodes until a column has so many rows or the allowance, or the chunk ends.
// With onePage it also stops at a page's end, or at the first row's end after it.
func (c *cursor) fill(to *column.Column, rows int, onePage bool) error {
	for c.more() {
		turned := c.left == 0
		startsRow, err := c.startsRow()
		if err != nil {
			return err
		}
		if to.Rows > 0 && (turned && onePage || to.Bytes() >= c.allowance) {
			rows = to.Rows
		}
		if startsRow && to.Rows >= rows {
			break
		}
		if !startsRow && to.Rows == 0 {
			return errLevels
		}
		if turned && to.Leaf == &c.indexLeaf { // the row's rest may have no indices
			indexed := *to
			*to = column.Column{Leaf: c.leaf}
			if err := c.expand(to, &indexed, 0, indexed.Rows); err != nil {
				return err
			}
		}
		if err := c.take(to, rows); err != nil {
			return err
		}
	}
	return nil
}

// take decodes the next levels of one page, and starts no more than the given rows.
func (c *cursor) take(to *column.Column, rows int) error {
	if err := c.turn(); err != nil {
		return err
	}
	if err := c.unpack(); err != nil {
		return err
	}
	n := min(c.left, c.levelsAtOnce(to))
	if c.leaf.MaxRep == 0 {
		n = min(n, rows-to.Rows)
		to.Rows += n
	} else {
		n = min(n, len(c.reps))
		for i, rep := range c.reps[:n] {
			if rep == 0 {
				if to.Rows >= rows {
					n = i
					break
				}
				to.Rows++
			}
		}
		to.Rep, c.reps = append(to.Rep, c.reps[:n]...), c.reps[n:]
	}
	values := n
	if c.leaf.MaxDef > 0 {
		start := len(to.Def)
		if start > maxRowLevels {
			return fault.Unsupportedf("a row has more than 268 million values, which is maintd's limit")
		}
		to.Def = slices.Grow(to.Def, n)[:start+n]
		var err error
		if values, err = readHybrid(&c.def, to.Def[start:], uint32(c.leaf.MaxDef)+1, true); err != nil {
			return err
		}
	}
	c.left -= n
	if c.stream != nil {
		return c.readStreamed(to, values)
	}
	err := c.values.read(c, to, values)
	c.sawIrregular = c.sawIrregular || c.rep.isIrregular || c.def.isIrregular || c.values.isIrregular(c)
	return err
}

// admit charges for a column that is about to grow far past the allowance.
func (c *cursor) admit(to *column.Column, more int) error {
	held := to.Bytes()
	size := held + more
	charge := oversizeCopies * (size - 2*c.allowance)
	if size >= column.OutsizeBytes { // what it holds is copied when it grows
		charge = size + held + held/4
	}
	return c.oversize.raise(c.resources, int64(charge))
}

// levelsAtOnce returns how many levels are expected to fit a column's allowance.
func (c *cursor) levelsAtOnce(to *column.Column) int {
	switch {
	case c.stream != nil && c.leaf.Width == 0: // any of its values may be a large one
		return 1
	case c.leaf.Width == 0 && !c.page.isIndexed() && c.page.size > c.allowance*c.page.levels:
		return 1
	default:
		return c.values.step(c, to)
	}
}

// expand appends rows from..end of a column of indices as their values.
func (c *cursor) expand(to, indexed *column.Column, from, end int) error {
	s := to.AppendLevels(indexed, from, end)
	return c.appendEntries(to, indexed.Indices()[s.FirstValue:s.EndValue])
}

func (c *cursor) appendEntries(to *column.Column, indices []uint32) error {
	if to.Bytes()+len(indices)*c.longest > 2*c.allowance {
		if err := c.admit(to, c.dictionary.SizeOf(indices)); err != nil {
			return err
		}
	}
	to.AppendEntries(&c.dictionary, indices)
	return nil
}

// extendIndices adds room for n indices, and returns it to be filled in.
func extendIndices(to *column.Column, n int) []uint32 { return arrow.GetData[uint32](to.Extend(n)) }

func sized[T any](s *[]T, n int) []T {
	*s = slices.Grow((*s)[:0], n)[:n]
	return *s
}

func (c *cursor) release() {
	for _, h := range []*holding{&c.oversize, &c.buffer.holding, &c.data.holding, &c.entries, &c.values.arrays.held, &c.streaming, &c.prefix} {
		h.release(c.resources)
	}
}
