package pq

import (
	"errors"
	"hash/crc32"
	"math"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite/thrift"
)

const (
	maxPageBytes       = 1 << 30
	maxPageHeaderBytes = 64 << 20 // old writers put whole values in it as bounds
	// maxUnvouchedBytes is how large a page may be if the footer says that its whole chunk
	// is smaller. parquet-java never looks at that figure, and some writers get it wrong.
	maxUnvouchedBytes = 16 << 20
)

var errPageHeader = errors.New("a page header is damaged")

var errChecksum = errors.New("a page does not match its checksum")

// window walks over a range of a file, holding a bounded part of it.
type window struct {
	resources  Resources
	readAt     func(p []byte, offset int64) error
	next, end  int64 // what has not been read yet
	step       int64
	plainTotal int64 // what the footer says that all the pages decompress to
	unread     []byte
	buffer     buffer

	streamAbove   int // the size of the largest page that is decompressed whole; 0 if all are
	streamsDeltas bool
}

func (w *window) left() int64 { return int64(len(w.unread)) + w.end - w.next }

// need makes n bytes available, or all that are left.
func (w *window) need(n int64) error {
	kept := w.unread
	if int64(len(kept)) >= n || w.next == w.end {
		return nil
	}
	if err := w.buffer.resize(w.resources, min(max(n, w.step), w.left())); err != nil {
		return err
	}
	w.unread = w.buffer.data
	fresh := w.unread[copy(w.unread, kept):]
	w.next += int64(len(fresh))
	return w.readAt(fresh, w.next-int64(len(fresh)))
}

// page is a page as it is stored. Its bytes are valid until the next is read.
type page struct {
	pageHeader
	streamedBody
	header, body []byte
	hasChecksum  bool
	// Of the levels in a version 1 page.
	repEncoding, defEncoding int
}

// pageHeader is all that a reader needs to know of a page.
type pageHeader struct {
	kind, encoding int
	levels         int // or a dictionary's entries
	size           int // once decompressed
	checksum       uint32

	// Of version 2 pages.
	nulls, rows, defBytes, repBytes int
	uncompressed                    bool
}

func (h *pageHeader) isIndexed() bool { return isIndexEncoding(h.encoding) }

func isIndexEncoding(encoding int) bool {
	return encoding == plainDictionary || encoding == rleDictionary
}

// page returns the next page, checked against its checksum if it has one.
func (w *window) page() (p page, err error) {
	header, length, err := thrift.Parse(w.unread)
	for errors.Is(err, thrift.ErrShort) && w.next < w.end && len(w.unread) < maxPageHeaderBytes {
		if err := w.need(2*int64(len(w.unread)) + 256); err != nil {
			return p, err
		}
		header, length, err = thrift.Parse(w.unread)
	}
	if errors.Is(err, thrift.ErrShort) && w.next < w.end {
		return p, fault.Unsupportedf("a page header has more than 64 MiB, which is maintd's limit")
	}
	size := header.Int(3)
	if err != nil || size < 0 || size > w.left()-int64(length) {
		return p, errPageHeader
	}
	if err := p.parse(header); err != nil {
		return p, err
	}
	p.streamed = w.wouldStream(&p)
	if err := p.checkSize(w.plainTotal); err != nil {
		return p, err
	}
	end := int64(length) + size
	if p.streamed && end > int64(len(w.unread)) {
		err := w.passOver(&p, length, size)
		return p, err
	}
	if err := w.need(end); err != nil {
		return p, err
	}
	p.header, p.body, w.unread = w.unread[:length], w.unread[length:end], w.unread[end:]
	if p.hasChecksum && p.checksum != crc32.ChecksumIEEE(p.body) {
		return p, errChecksum
	}
	return p, nil
}

func (p *page) parse(header thrift.Struct) error {
	sound := true
	count := func(of thrift.Struct, id int16) int {
		n := of.Int(id)
		sound = sound && n >= 0 && n <= math.MaxInt32
		return int(n)
	}
	p.kind, p.size = count(header, 1), count(header, 2)
	p.hasChecksum, p.checksum = header.Has(4), uint32(header.Int(4))
	switch p.kind {
	case dictionaryPage:
		h := header.Struct(7)
		p.levels, p.encoding = count(h, 1), count(h, 2)
	case dataPage:
		h := header.Struct(5)
		p.levels, p.encoding = count(h, 1), count(h, 2)
		p.defEncoding, p.repEncoding = count(h, 3), count(h, 4)
	case dataPageV2:
		h := header.Struct(8)
		p.levels, p.nulls, p.rows, p.encoding = count(h, 1), count(h, 2), count(h, 3), count(h, 4)
		p.defBytes, p.repBytes, p.uncompressed = count(h, 5), count(h, 6), h.Has(7) && !h.Bool(7)
	}
	if !sound || p.defBytes+p.repBytes > min(p.size, count(header, 3)) {
		return errPageHeader
	}
	return nil
}

// checkSize tells a page that is too large for maintd from a header that claims too much.
func (p *page) checkSize(plainTotal int64) error {
	switch {
	case int64(p.size) > max(plainTotal, maxUnvouchedBytes):
		return errPageHeader
	case p.size > maxPageBytes && (!p.streamed || p.kind == dictionaryPage):
		return fault.Unsupportedf("it has a page of %d bytes, and maintd's limit for a page, "+
			"and so for a value, is 1 GiB (%d bytes)", p.size, maxPageBytes)
	}
	return nil
}
