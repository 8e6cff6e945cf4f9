package pq

import (
	"bytes"
	"hash/crc32"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/parquet/compress"

	"maintd/host/internal/engine/rewrite/column"
)

// largePages pays for the pages that a single row makes far larger than WriteOptions.ColumnMemory
// allows for. All the chunks of a writer share it.
type largePages struct {
	resources Resources
	// outsize is held while an outsize page is encoded, so that memory does not grow with the cores.
	outsize sync.Mutex
	stored  atomic.Int64 // charged for sealed pages
}

// begin pays for a page before and after compression. The caller then tells end how much it keeps.
func (l *largePages) begin(size int, codec Codec) (end func(kept int), err error) {
	unlock := func() {}
	if size >= column.OutsizeBytes {
		l.outsize.Lock()
		unlock = l.outsize.Unlock
	}
	charged := int64(size + codec.bound(size))
	if err := l.resources.Charge(charged); err != nil {
		unlock()
		return nil, err
	}
	return func(kept int) {
		defer unlock()
		kept64 := min(int64(kept), charged)
		l.stored.Add(kept64)
		_ = l.resources.Charge(kept64 - charged) // giving back cannot fail
	}, nil
}

// release is called once the pages have been written out.
func (l *largePages) release() {
	_ = l.resources.Charge(-l.stored.Swap(0)) // giving back cannot fail
}

// bound is the most that so many bytes take once compressed.
func (c Codec) bound(size int) int {
	if c.id == compress.Codecs.Snappy {
		return size + size/6 + 1024
	}
	return size + size/128 + 1024
}

// encodeOutsize is encode without a copy of the result, unless that frees most of its memory.
func (w *chunkWriter) encodeOutsize(h pageHeader, body []byte) (storedPage, error) {
	verbatim := body[:h.repBytes+h.defBytes]
	room := append(make([]byte, 0, w.options.Codec.bound(len(body))), verbatim...)
	packed, err := w.options.Codec.compress(room[len(verbatim):], body[len(verbatim):])
	if err != nil {
		return storedPage{}, err
	}
	packed = append(room, packed...) // onto itself, if the codec used the room
	if len(packed) < cap(packed)/2 {
		packed = bytes.Clone(packed)
	}
	h.size, h.checksum = len(body), crc32.ChecksumIEEE(packed)
	return store(h, packed), nil
}
