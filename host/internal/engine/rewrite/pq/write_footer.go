package pq

import (
	"encoding/binary"
	"maps"
	"slices"

	"maintd/host/internal/engine/rewrite/thrift"
)

// createdBy has the form that parquet-java must be able to parse before it
// trusts a file's statistics. The version is that of this writer.
const createdBy = "maintd version 1.0.0 (build parquet)"

// writtenChunk is what the end of the file says about a chunk.
type writtenChunk struct {
	metadata                        *thrift.Record
	stored, plain                   int64
	bloom, columnIndex, offsetIndex []byte
}

func (c *writtenChunk) tailBytes() int64 {
	const placesBytes = 20
	return int64(c.metadata.Len() + len(c.bloom) + len(c.columnIndex) + len(c.offsetIndex) + placesBytes)
}

type writtenGroup struct {
	offset, rows int64
	chunks       []writtenChunk
}

// describe sums up a sealed chunk that is written at the offset.
func (w *chunkWriter) describe(offset int64) writtenChunk {
	c := writtenChunk{stored: int64(w.dictionaryPage.size()), plain: int64(w.dictionaryPage.plainBytes)}
	firstPage := offset + c.stored
	var locations []*thrift.Record
	var row int64
	for _, page := range w.pages {
		locations = append(locations, thrift.New().I64(1, offset+c.stored).I32(2, page.size()).I64(3, row))
		c.stored, c.plain, row = c.stored+int64(page.size()), c.plain+int64(page.plainBytes), row+int64(page.rows)
	}
	c.offsetIndex = thrift.New().Structs(1, locations).Encode()

	var path [][]byte
	for _, name := range w.leaf.Path {
		path = append(path, []byte(name))
	}
	encodings, counts := w.encodings()
	c.metadata = thrift.New().I32(1, int(w.leaf.Physical)).I32s(2, encodings).Binaries(3, path).
		I32(4, int(w.options.Codec.id)).I64(5, w.stats.Levels).I64(6, c.plain).I64(7, c.stored).I64(9, firstPage)
	if w.indexedPages > 0 {
		c.metadata.I64(11, offset)
	}
	if !w.options.NoStatistics[w.leaf.ID] {
		c.metadata.Struct(12, chunkStatistics(w.leaf, w.stats, !w.looseBounds))
		c.columnIndex = w.index.encode(w.leaf)
		if w.stats.Extent.IsKnown() {
			c.metadata.Struct(17, geospatialStatistics(w.stats.Extent))
		}
	}
	c.metadata.Structs(13, counts)
	if w.bloomRate > 0 {
		c.bloom = encodeBloom(appendBloomHashes(w.hashes, &w.dictionary.Column), w.bloomRate)
	}
	return c
}

// encodings lists those in use, and how many pages have each. Readers filter by
// the dictionary when these say that every page refers to it.
func (w *chunkWriter) encodings() (used []int, counts []*thrift.Record) {
	used = []int{runLength}
	count := func(kind, encoding, pages int) {
		if pages == 0 {
			return
		}
		counts = append(counts, thrift.New().I32(1, kind).I32(2, encoding).I32(3, pages))
		if !slices.Contains(used, encoding) {
			used = append(used, encoding)
		}
	}
	count(dictionaryPage, w.dictionaryPage.encoding, min(w.indexedPages, 1))
	pages := map[int]int{}
	for _, page := range w.pages {
		pages[page.encoding]++
	}
	for _, encoding := range slices.Sorted(maps.Keys(pages)) {
		count(w.options.pages().kind, encoding, pages[encoding])
	}
	return used, counts
}

// tail encodes all that follows the last row group.
func (w *Writer) tail() []byte {
	tail := make([]byte, 0, w.tailBytes+w.tailBytes/8)
	var records []*thrift.Record
	var chunks []*writtenChunk
	for _, group := range w.groups {
		for i := range group.chunks {
			chunks = append(chunks, &group.chunks[i])
		}
	}
	// Parts of one kind stay together, so that a reader fetches them at once.
	place := func(record *thrift.Record, id int16, part []byte) {
		if part != nil {
			record.I64(id, w.offset+int64(len(tail))).I32(id+1, len(part))
			tail = append(tail, part...)
		}
	}
	for _, c := range chunks {
		place(c.metadata, 14, c.bloom)
		records = append(records, thrift.New().I64(2, 0).Struct(3, c.metadata))
	}
	for i, c := range chunks {
		place(records[i], 6, c.columnIndex)
	}
	for i, c := range chunks {
		place(records[i], 4, c.offsetIndex)
	}
	var groups []*thrift.Record
	for _, group := range w.groups {
		var stored, plain int64
		for _, c := range group.chunks {
			stored, plain = stored+c.stored, plain+c.plain
		}
		n := len(group.chunks)
		groups = append(groups, thrift.New().Structs(1, records[:n]).I64(2, plain).I64(3, group.rows).I64(5, group.offset).I64(6, stored))
		records = records[n:]
	}
	typeOrder := thrift.New().Struct(1, thrift.New())
	record := thrift.New().I32(1, 1).Structs(2, w.schema).I64(3, w.summary.Rows).Structs(4, groups)
	if len(w.keyValues) > 0 {
		record.Structs(5, w.keyValues)
	}
	footer := record.Binary(6, []byte(createdBy)).Structs(7, slices.Repeat([]*thrift.Record{typeOrder}, len(w.chunks))).Encode()
	return append(binary.LittleEndian.AppendUint32(append(tail, footer...), uint32(len(footer))), magic...)
}
