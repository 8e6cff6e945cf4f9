package pq

import (
	"cmp"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/thrift"
)

// WriteOptions say how a file is written. Every size must be set.
type WriteOptions struct {
	RootName     string
	TimeIsUTC    bool
	PlainVariant bool

	Codec           Codec
	PageBytes       int
	PageRows        int
	DictionaryBytes int
	NoDictionary    bool
	PageV2          bool
	BloomFilters    map[int]float64
	NoStatistics    map[int]bool

	// ColumnMemory bounds a leaf's open page and dictionary together. The caller
	// sets it aside, and room for the row groups that it lets grow.
	ColumnMemory int
}

// pageFormat is where the two versions of data pages differ in their headers.
type pageFormat struct{ kind, indexEncoding, dictionaryEncoding int }

func (o *WriteOptions) pages() pageFormat {
	if o.PageV2 {
		return pageFormat{kind: dataPageV2, indexEncoding: rleDictionary, dictionaryEncoding: plain}
	}
	return pageFormat{kind: dataPage, indexEncoding: plainDictionary, dictionaryEncoding: plainDictionary}
}

// Summary describes a finished file.
type Summary struct {
	Size, Rows      int64
	PlainSize       int64 // of the pages before compression
	RowGroupOffsets []int64
	// Stats, Bytes and Absent have an entry for each leaf. Long bounds are cut, and stay bounds.
	// Absent counts the rows in which the outermost optional or repeated field above it is null or empty.
	Stats         []column.Stats
	Bytes, Absent []int64
	Paths         Paths
	Proof         Proof
	// The indexes and the footer start at TailOffset, and have this XXH3 hash.
	TailOffset int64
	TailHash   uint64
}

// Size is how large a file in the making is.
type Size struct {
	// File and RowGroup count what is encoded.
	File, RowGroup int64
	// Open is what is not encoded yet; it will take about that, or much less.
	Open int64
	// Held is the memory that Flush would free.
	Held int64
}

// TailCopies is how often a file's indexes and footer are in memory at once: as chunks, as
// proofs, as row groups, as the footer, and laid out.
const TailCopies = 5

// Writer writes one file. The caller decides where row groups end.
type Writer struct {
	resources Resources
	sink      io.Writer
	schema    []*thrift.Record
	chunks    []*chunkWriter
	keyValues []*thrift.Record
	large     largePages

	offset    int64
	groupRows int64
	groups    []writtenGroup
	tailBytes int64
	tailHeld  holding
	summary   Summary
}

// NewWriter returns a writer, which must be released.
func NewWriter(resources Resources, sink io.Writer, layout *column.Layout, options WriteOptions) *Writer {
	w := &Writer{resources: resources, sink: sink, schema: schemaRecords(layout, &options)}
	w.large.resources = resources
	for _, leaf := range layout.Leaves {
		w.chunks = append(w.chunks, newChunkWriter(leaf, &options, &w.large))
	}
	for _, record := range w.schema {
		w.tailBytes += int64(record.Len())
	}
	w.summary.Bytes = make([]int64, len(w.chunks))
	return w
}

// Release gives back the writer's memory.
func (w *Writer) Release() {
	w.tailHeld.release(w.resources)
	w.large.release()
}

// Rows returns how many rows were written.
func (w *Writer) Rows() int64 { return w.summary.Rows }

// GroupRows returns how many rows the open row group has.
func (w *Writer) GroupRows() int64 { return w.groupRows }

func (w *Writer) count(rows int64) {
	w.groupRows += rows
	w.summary.Rows += rows
}

// Write adds rows from..to of a batch.
func (w *Writer) Write(batch *column.Batch, from, to int) error {
	w.count(int64(to - from))
	w.summary.Paths.Decoded += int64(to-from) * int64(len(w.chunks))
	weight := func(i int) int64 { return int64(len(batch.Columns[i].Data)) }
	return heaviestFirst(w.resources, 0, len(w.chunks), weight, func(i int) error { return w.chunks[i].append(batch.Columns[i], from, to) })
}

// Size measures the file so far.
func (w *Writer) Size() Size {
	const pageRecordBytes = 128
	var s Size
	for _, c := range w.chunks {
		known, open := c.size()
		s.RowGroup += int64(known)
		s.Open += int64(open)
		s.Held += int64(known + 8*cap(c.hashes) + pageRecordBytes*len(c.pages))
	}
	s.File = w.offset + w.tailBytes + s.RowGroup
	return s
}

// Seal ends every column's page, so that nothing is Open.
func (w *Writer) Seal() error {
	return w.resources.Each(len(w.chunks), func(i int) error { return w.chunks[i].seal() })
}

// Flush ends the row group and writes it out.
func (w *Writer) Flush() error {
	if w.offset == 0 {
		if err := w.emit([]byte(magic)); err != nil {
			return err
		}
	}
	if err := w.Seal(); err != nil || w.groupRows == 0 {
		return err
	}
	return w.emitChunks(0, len(w.chunks))
}

// emitChunks writes out sealed chunks. The last leaf's ends the row group.
func (w *Writer) emitChunks(first, end int) error {
	if first == 0 {
		w.groups = append(w.groups, writtenGroup{offset: w.offset, rows: w.groupRows})
		w.summary.RowGroupOffsets, w.summary.Proof = append(w.summary.RowGroupOffsets, w.offset), append(w.summary.Proof, nil)
	}
	group, proof := &w.groups[len(w.groups)-1], &w.summary.Proof[len(w.groups)-1]
	for _, c := range w.chunks[first:end] {
		written, rows := c.describe(w.offset), int64(0)
		for _, page := range append([]storedPage{c.dictionaryPage}, c.pages...) {
			if err := cmp.Or(w.emit(page.header), w.emit(page.body)); err != nil {
				return err
			}
			rows += int64(page.rows)
		}
		if rows != group.rows {
			return fmt.Errorf("column %s has %d rows in a row group of %d", c.leaf.Name(), rows, group.rows)
		}
		group.chunks, *proof = append(group.chunks, written), append(*proof, c.proof())
		w.tailBytes += written.tailBytes()
		w.summary.Bytes[c.leaf.Index] += written.stored
		w.summary.PlainSize += written.plain
		c.reset()
	}
	if end == len(w.chunks) {
		w.groupRows = 0
	}
	w.large.release()
	return w.tailHeld.raise(w.resources, TailCopies*w.tailBytes)
}

func (w *Writer) emit(data []byte) error {
	w.offset += int64(len(data))
	_, err := w.sink.Write(data)
	return err
}

// Finish writes the last row group and the footer.
func (w *Writer) Finish() (Summary, error) {
	if err := w.Flush(); err != nil {
		return Summary{}, err
	}
	for _, c := range w.chunks {
		w.summary.Stats, w.summary.Absent = append(w.summary.Stats, roundedOutwards(c.leaf, c.total)), append(w.summary.Absent, c.absent)
		w.summary.Paths.Add(c.paths)
	}
	tail := w.tail()
	w.summary.TailOffset, w.summary.TailHash, w.summary.Size = w.offset, xxh3.Hash(tail), w.offset+int64(len(tail))
	return w.summary, w.emit(tail)
}
