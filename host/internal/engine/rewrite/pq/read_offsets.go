package pq

import (
	"context"

	"maintd/host/internal/engine/rewrite/thrift"
)

const (
	// indexBlockBytes is how much of a remote file's indexes is fetched at once. Those
	// of the next columns and row groups follow.
	indexBlockBytes = 64 << 10
	// locationBytes is what a pageLocation takes, with room for its list to grow.
	locationBytes = 64
)

// pageLocation is where a data page is, and which rows of its row group it has.
type pageLocation struct {
	span
	from, to int64
}

// readIndex returns a column index or an offset index. It is valid until held is used again.
func (f *File) readIndex(ctx context.Context, held *heldRange, at span) ([]byte, error) {
	bytes := f.bytes
	if tailStart := bytes.Size - int64(len(bytes.Tail)); at.start >= tailStart {
		return bytes.Tail[at.start-tailStart : at.end-tailStart], nil
	}
	var block int64
	if bytes.Remote {
		block = indexBlockBytes
	}
	bytes.Remote = false // the block after this one may never be wanted
	return held.get(ctx, bytes, at.start, at.end, block, f.dataEnd)
}

// appendLocations decodes a chunk's offset index. It appends nothing unless the pages
// cover the chunk's bytes and rows without a gap. Each page that is read is checked too.
func appendLocations(pages []pageLocation, raw []byte, c chunk, rows int64) []pageLocation {
	index, _, err := thrift.Parse(raw)
	if err != nil {
		return pages
	}
	none := pages
	for record := range index.Structs(1) {
		page := pageLocation{span: span{record.Int(1), record.Int(1) + record.Int(2)}, from: record.Int(3), to: rows}
		follows := page.start >= c.start && page.from == 0
		if len(pages) > len(none) {
			previous := &pages[len(pages)-1]
			previous.to = page.from
			follows = page.start == previous.end && page.from > previous.from
		}
		if !follows || page.end <= page.start || page.from >= rows {
			return none
		}
		pages = append(pages, page)
	}
	if len(pages) == len(none) || pages[len(pages)-1].end != c.end {
		return none
	}
	return pages
}

// indexedPages counts the data pages that refer to a chunk's dictionary, which come
// first. It is 0 if the footer does not say.
func (c *chunk) indexedPages() (pages int) {
	for count := range c.metadata.Structs(13) {
		if count.Int(1) != dictionaryPage && isIndexEncoding(int(count.Int(2))) {
			pages += int(count.Int(3))
		}
	}
	return pages
}
