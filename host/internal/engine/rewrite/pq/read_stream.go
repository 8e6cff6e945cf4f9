package pq

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"hash/crc32"
	"io"
	"math/bits"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/zstd"
	"github.com/zeebo/xxh3"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite/column"
)

// parquet-java first looks at a page's size after 100 rows, so a page of large values can be
// larger than all memory. Such a page is streamed: decompressed as its values are taken.

const (
	// DefaultPageBytes stands in for a ReadLimits.PageBytes of zero.
	DefaultPageBytes = maxInspectedBytes

	minStreamBuffer, maxStreamBuffer = 256 << 10, 4 << 20
	// usualWindowBytes is what brotli may look back, and zstd below its "ultra" levels.
	usualWindowBytes = 16 << 20
)

// streamedBody is what a page has if it is streamed.
type streamedBody struct {
	streamed bool
	// unheld is where the body lies in the file, unless it happens to be in memory.
	unheld         span
	unheldChecksum uint32
	unheldHash     uint64
}

// streamState is what a cursor has for streamed pages.
type streamState struct {
	stream            *pageStream // nil unless the current page is streamed, and unpacked
	streaming, prefix holding
	hasStreamed       int64 // the most that streaming has been
	// skims passes over streamed values, and adds their size to skimmed.
	skims   bool
	skimmed int
}

// canStream reports whether a chunk's pages can be decompressed bit by bit.
func canStream(leaf *column.Leaf, c chunk) bool {
	switch c.codec {
	case compress.Codecs.Uncompressed, compress.Codecs.Zstd, compress.Codecs.Snappy, compress.Codecs.Gzip, compress.Codecs.Brotli:
		return leaf.Physical != column.Boolean && !c.carriesPrefixes
	default:
		return false
	}
}

func (w *window) wouldStream(p *page) bool {
	if w.streamAbove == 0 || p.size <= w.streamAbove {
		return false
	}
	isDelta := p.encoding == deltaByteArray || p.encoding == deltaLengthByteArray
	return p.kind == dictionaryPage || p.encoding == plain || isDelta && w.streamsDeltas
}

// passOver checks the body of a streamed page and moves past it, holding little of it at once.
func (w *window) passOver(p *page, headerBytes int, bodyBytes int64) error {
	p.header, w.unread = bytes.Clone(w.unread[:headerBytes]), w.unread[headerBytes:]
	start := w.next - int64(len(w.unread))
	p.unheld = span{start, start + bodyBytes}
	var hash xxh3.Hasher
	for left := bodyBytes; left > 0; {
		if err := w.need(min(left, minStreamBuffer)); err != nil {
			return err
		}
		part := w.unread[:min(left, int64(len(w.unread)))]
		p.unheldChecksum = crc32.Update(p.unheldChecksum, crc32.IEEETable, part)
		_, _ = hash.Write(part) // never fails
		w.unread, left = w.unread[len(part):], left-int64(len(part))
	}
	p.unheldHash = hash.Sum64()
	if p.hasChecksum && p.checksum != p.unheldChecksum {
		return errChecksum
	}
	return nil
}

// hash is hashPage, whether or not the body is held.
func (p *page) hash() uint64 {
	if p.unheld.size() > 0 {
		return xxh3.Hash(p.header) ^ p.unheldHash
	}
	return hashPage(p.header, p.body)
}

// storedBody reads a page's body from the file a second time.
type storedBody struct {
	cursor   *cursor
	left     span
	checksum uint32
	// failure is the store's, which a decompressor might report as damage.
	failure error
}

func (b *storedBody) Read(into []byte) (int, error) {
	into = into[:min(int64(len(into)), b.left.size())]
	if len(into) == 0 {
		return 0, io.EOF
	}
	if b.failure = b.cursor.readAt(into, b.left.start); b.failure != nil {
		return 0, b.failure
	}
	b.left.start += int64(len(into))
	b.checksum = crc32.Update(b.checksum, crc32.IEEETable, into)
	if b.left.size() == 0 && b.checksum != b.cursor.page.unheldChecksum {
		b.failure = errors.New("a page was read twice, and had other bytes the second time")
		return 0, b.failure
	}
	return len(into), nil
}

// pageStream gives the decompressed bytes of a cursor's current page.
type pageStream struct {
	body   storedBody
	stored *bufio.Reader
	plain  *bufio.Reader
	left   int // decompressed bytes

	// Of delta encodings: what each further value shares with the one before, and adds to it.
	prefixes, suffixes []int32
	shared             []byte // the next value's prefix
}

func (c *cursor) storedBody(s *pageStream) io.Reader {
	if c.page.unheld.size() == 0 {
		return bytes.NewReader(c.page.body)
	}
	s.body = storedBody{cursor: c, left: c.page.unheld}
	return &s.body
}

// openStream leaves the levels of a version 2 page, which are not compressed, in c.data.
func (c *cursor) openStream() (_ *pageStream, err error) {
	p, codec := &c.page, c.chunk.codec
	if p.uncompressed {
		codec = compress.Codecs.Uncompressed
	}
	buffered := min(max(c.window.step, minStreamBuffer), maxStreamBuffer)
	charge := func(window int64) error {
		c.hasStreamed = max(c.hasStreamed, buffered+window+minStreamBuffer)
		return c.streaming.raise(c.resources, buffered+window+minStreamBuffer)
	}
	if err := cmp.Or(charge(0), c.data.resize(c.resources, int64(p.repBytes+p.defBytes))); err != nil {
		return nil, err
	}
	s := &pageStream{left: p.size - len(c.data.data)}
	s.stored = bufio.NewReaderSize(c.storedBody(s), int(buffered))
	if _, err := io.ReadFull(s.stored, c.data.data); err != nil {
		return nil, s.failed(err)
	}
	var plain io.Reader = s.stored
	switch codec {
	case compress.Codecs.Zstd:
		plain, err = s.openZstd(charge)
	case compress.Codecs.Snappy:
		var reach int
		if reach, err = snappyReach(s.stored, s.left); err != nil {
			return nil, s.failed(err)
		}
		s.stored.Reset(c.storedBody(s))
		if _, err = s.stored.Discard(len(c.data.data)); err == nil {
			err = charge(int64(snappyHistoryBytes(reach, s.left)))
		}
		if err == nil {
			plain, err = newSnappyStream(s.stored, reach, s.left)
		}
	case compress.Codecs.Gzip:
		plain, err = openCodec(codec, s.stored)
	case compress.Codecs.Brotli:
		if err = charge(usualWindowBytes); err == nil {
			plain, err = openCodec(codec, s.stored)
		}
	}
	if err != nil {
		return nil, cmp.Or(s.body.failure, err)
	}
	s.plain = bufio.NewReader(plain)
	return s, nil
}

func openCodec(id compress.Compression, stored *bufio.Reader) (io.Reader, error) {
	codec, err := compress.GetCodec(id)
	if err != nil {
		return nil, err
	}
	if _, err := stored.Peek(1); err != nil {
		return nil, errPageSize
	}
	return codec.(compress.StreamingCodec).NewReader(stored), nil
}

func (s *pageStream) openZstd(charge func(window int64) error) (io.Reader, error) {
	start, _ := s.stored.Peek(zstd.HeaderMaxSize) // Decode says if it is too short
	var frame zstd.Header
	if err := frame.Decode(start); err != nil {
		return nil, s.failed(err)
	}
	window := frame.WindowSize
	if frame.SingleSegment {
		window = frame.FrameContentSize
	}
	if window > max(uint64(s.left), 1<<27) { // 128 MiB is the window of zstd's highest level
		return nil, errPageSize
	}
	const blockBytes = 2 << 20 // what the decoder holds beside its window
	if err := charge(int64(window) + blockBytes); err != nil {
		return nil, err
	}
	// With one thread the decoder starts no goroutine, and so needs no closing.
	return zstd.NewReader(s.stored, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true),
		zstd.WithDecoderMaxWindow(max(window, usualWindowBytes)))
}

// failed never lets an io.EOF through, and tells a failure of the store from damage.
func (s *pageStream) failed(err error) error {
	switch {
	case s.body.failure != nil:
		return s.body.failure
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return errPageSize
	default:
		return err
	}
}

// fill takes the next bytes.
func (s *pageStream) fill(into []byte) error {
	if len(into) > s.left {
		return errLevels
	}
	s.left -= len(into)
	_, err := io.ReadFull(s.plain, into)
	return s.failed(err)
}

func (s *pageStream) skip(n int) error {
	if n > s.left {
		return errLevels
	}
	s.left -= n
	_, err := s.plain.Discard(n)
	return s.failed(err)
}

// ReadByte implements io.ByteReader.
func (s *pageStream) ReadByte() (byte, error) {
	if s.left == 0 {
		return 0, errLevels
	}
	s.left--
	b, err := s.plain.ReadByte()
	return b, s.failed(err)
}

// length takes the four bytes that say how many follow.
func (s *pageStream) length() (int, error) {
	prefix, err := s.plain.Peek(4)
	if err != nil {
		return 0, s.failed(err)
	}
	n := int(le.Uint32(prefix))
	if n > s.left-4 {
		return 0, errLevels
	}
	return n, s.skip(4)
}

// finish reads on to the end, which checks the page's size and the codec's own checksum.
func (s *pageStream) finish() error {
	if err := s.skip(s.left); err != nil {
		return err
	}
	if _, err := s.plain.ReadByte(); !errors.Is(err, io.EOF) {
		return cmp.Or(s.failed(err), errPageSize)
	}
	return s.body.failure
}

// streamDictionary holds the entries once, and not their page as well.
func (c *cursor) streamDictionary(overhead int) error {
	p := &c.page
	if err := c.entries.raise(c.resources, int64(overhead+p.size)); err != nil {
		return err
	}
	s, err := c.openStream()
	if err != nil {
		return err
	}
	defer c.streaming.release(c.resources)
	entries := make([]byte, p.size)
	if err := s.fill(entries); err != nil {
		return err
	}
	size := c.leaf.PlainSize(entries, p.levels)
	if size < 0 {
		return errDictionary
	}
	c.dictionary.AdoptPlain(entries[:size])
	c.hasSurplus = size < p.size
	c.dictionary.Rows, c.dictionaryPage, c.longest = p.levels, *p, c.dictionary.Longest()
	return s.finish()
}

// streamLevels is decompress for a streamed data page: it leaves only the levels in c.data.
func (c *cursor) streamLevels() (err error) {
	if c.stream, err = c.openStream(); err != nil {
		return err
	}
	if c.page.kind != dataPage {
		return nil
	}
	if err := c.appendStreamedLevels(c.leaf.MaxRep, c.page.repEncoding); err != nil {
		return err
	}
	return c.appendStreamedLevels(c.leaf.MaxDef, c.page.defEncoding)
}

func (c *cursor) appendStreamedLevels(highest int16, encoding int) (err error) {
	if highest == 0 {
		return nil
	}
	var prefix []byte
	size := (c.page.levels*bits.Len16(uint16(highest)) + 7) / 8
	if encoding != bitPacked {
		if size, err = c.stream.length(); err != nil {
			return err
		}
		prefix = le.AppendUint32(nil, uint32(size))
	}
	if size > c.stream.left {
		return errRuns
	}
	before := c.data.data
	if err := c.data.resize(c.resources, int64(len(before)+len(prefix)+size)); err != nil {
		return err
	}
	rest := c.data.data[copy(c.data.data, before):]
	return c.stream.fill(rest[copy(rest, prefix):])
}

// readStreamed appends the next n values of a streamed page.
func (c *cursor) readStreamed(to *column.Column, n int) (err error) {
	if width := c.leaf.Width; width > 0 {
		if err = c.admit(to, n*width); err == nil {
			err = c.stream.fill(to.Extend(n))
		}
	} else {
		for ; n > 0 && err == nil; n-- {
			err = c.streamValue(to)
		}
	}
	if err != nil || c.left > 0 {
		return err
	}
	s := c.stream
	c.stream = nil
	defer c.streaming.release(c.resources)
	return s.finish()
}

func (c *cursor) streamValue(to *column.Column) error {
	s := c.stream
	prefix, suffix, err := c.nextLengths()
	if err != nil {
		return err
	}
	if prefix+suffix >= maxPageBytes {
		return fault.Unsupportedf("it has a value of %d bytes, and maintd's limit for a value is 1 GiB (%d bytes)", prefix+suffix, maxPageBytes)
	}
	if c.skims {
		c.skimmed += prefix + suffix
		to.AppendValue(nil)
		return s.skip(suffix)
	}
	if err := c.admit(to, prefix+suffix); err != nil {
		return err
	}
	value := to.ExtendValue(prefix + suffix)
	if err := s.fill(value[copy(value, s.shared):]); err != nil {
		return err
	}
	if len(s.prefixes) > 0 {
		if err := c.prefix.raise(c.resources, int64(s.prefixes[0])); err != nil {
			return err
		}
		s.shared = append(s.shared[:0], value[:s.prefixes[0]]...)
	}
	return nil
}

// nextLengths returns how much the next value shares with the one before, and how much it adds.
func (c *cursor) nextLengths() (prefix, suffix int, err error) {
	s := c.stream
	if c.page.encoding == plain {
		suffix, err = s.length()
		return 0, suffix, err
	}
	if s.suffixes == nil {
		if err := c.streamLengths(); err != nil {
			return 0, 0, err
		}
	}
	if len(s.suffixes) == 0 {
		return 0, 0, errLevels
	}
	suffix, s.suffixes = int(s.suffixes[0]), s.suffixes[1:]
	if len(s.prefixes) > 0 {
		prefix, s.prefixes = int(s.prefixes[0]), s.prefixes[1:]
	}
	if suffix > s.left || len(s.prefixes) > 0 && int(s.prefixes[0]) > prefix+suffix {
		return 0, 0, errLevels
	}
	return prefix, suffix, nil
}

func (c *cursor) streamLengths() (err error) {
	s := c.stream
	if err := c.prefix.raise(c.resources, 8*int64(c.page.levels)); err != nil {
		return err
	}
	if c.page.encoding == deltaByteArray {
		if s.prefixes, err = readLengths(s, c.page.levels); err != nil {
			return err
		}
	}
	if s.suffixes, err = readLengths(s, c.page.levels); err != nil {
		return err
	}
	if c.page.encoding == deltaByteArray && (len(s.prefixes) != len(s.suffixes) || len(s.prefixes) > 0 && s.prefixes[0] != 0) {
		return errLevels
	}
	return nil
}
