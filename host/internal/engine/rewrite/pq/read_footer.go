package pq

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/parquet/compress"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/thrift"
)

const (
	maxFooterBytes = 256 << 20
	// FooterGuess is how much is read with the trailer, to save a request.
	FooterGuess = 64 << 10
	// parsedFieldBytes is about what a schema element or a row group takes once parsed.
	parsedFieldBytes = 768
)

var errEncrypted = fault.Unsupportedf("it uses Parquet encryption, which maintd does not support")

// Bytes is where a file's contents come from.
type Bytes struct {
	Size int64
	// Whole is the file, if it is in memory. Otherwise ReadAt fills p.
	Whole  []byte
	ReadAt func(ctx context.Context, p []byte, offset int64) error
	// Tail is the file's last bytes, if they were fetched already.
	Tail []byte
	// Remote says that requests are slow, so that reading ahead pays.
	Remote bool
}

// File is a Parquet file whose footer has been read.
type File struct {
	Layout *column.Layout
	Rows   int64

	bytes   Bytes
	dataEnd int64
	footer  thrift.Struct
	groups  []thrift.Struct
	// soundIndexes says that its writer's page indexes can be relied on.
	soundIndexes   bool
	quirks         quirks
	withDictionary []bool // by leaf; nil until it is asked for
}

// chunk is one leaf's part of a row group.
type chunk struct {
	codec           compress.Compression
	start, end      int64
	levels, plain   int64
	carriesPrefixes bool // see quirks

	metadata             thrift.Struct
	indexStart, indexEnd int64 // of its column index
	offsetIndex          span
}

// Open reads a footer. The file is valid until the next call, or for good if it is whole.
func (r *Reader) Open(ctx context.Context, bytes Bytes) (*File, error) {
	r.data.forget()
	r.indexes.forget()
	r.offsets.forget()
	raw, err := r.readFooter(ctx, bytes)
	if err != nil {
		return nil, err
	}
	footer, _, err := thrift.Parse(raw)
	if err != nil {
		return nil, fmt.Errorf("its footer is damaged: %w", err)
	}
	if footer.Has(8) {
		return nil, errEncrypted
	}
	if err := r.parsed.raise(r.resources, int64(footer.Len(2)+footer.Len(4))*parsedFieldBytes); err != nil {
		return nil, err
	}
	f := &File{bytes: bytes, dataEnd: bytes.Size - trailerBytes - int64(len(raw)), groups: slices.Collect(footer.Structs(4))}
	if schema := footer.Raw(2); r.layout == nil || !slices.Equal(schema, r.schema) {
		if r.layout, err = parseSchema(slices.Collect(footer.Structs(2))); err != nil {
			return nil, err
		}
		r.schema = slices.Clone(schema)
	}
	f.Layout, f.footer, f.quirks = r.layout, footer, quirksOf(footer)
	f.soundIndexes = hasSoundIndexes(footer, len(f.Layout.Leaves))
	for _, group := range f.groups {
		f.Rows += group.Int(3)
		if group.Int(3) < 0 || f.Rows < 0 {
			return nil, errors.New("its footer is damaged: a row count is negative")
		}
		if group.Int(3) == 0 && hasValues(group) {
			return nil, errors.New("its footer is damaged: a row group has values and no rows")
		}
	}
	// Some writers leave the total at 0. One that is too high may be all that tells of lost rows.
	if f.Rows < footer.Int(3) {
		return nil, fmt.Errorf("its footer is damaged: it counts %d rows, and its row groups %d", footer.Int(3), f.Rows)
	}
	return f, nil
}

func hasValues(group thrift.Struct) bool {
	for record := range group.Structs(1) {
		if record.Struct(3).Int(5) > 0 {
			return true
		}
	}
	return false
}

func (r *Reader) readFooter(ctx context.Context, bytes Bytes) ([]byte, error) {
	readTail := func(n int64) ([]byte, error) {
		if bytes.Whole != nil {
			return bytes.Whole, nil
		}
		if n <= int64(len(bytes.Tail)) {
			return bytes.Tail, nil
		}
		if err := r.footer.resize(r.resources, n); err != nil {
			return nil, err
		}
		return r.footer.data, bytes.ReadAt(ctx, r.footer.data, bytes.Size-n)
	}
	room := bytes.Size - trailerBytes - int64(len(magic))
	if room < 0 {
		return nil, errors.New("it is too short to be a Parquet file")
	}
	tail, err := readTail(min(bytes.Size, FooterGuess))
	if err != nil {
		return nil, err
	}
	trailer := tail[len(tail)-trailerBytes:]
	length := int64(binary.LittleEndian.Uint32(trailer))
	switch {
	case string(trailer[4:]) == encryptedMagic:
		return nil, errEncrypted
	case string(trailer[4:]) != magic:
		return nil, errors.New("it does not end as a Parquet file does")
	case length > room:
		return nil, fmt.Errorf("its footer claims %d bytes, and can have at most %d", length, room)
	case length > maxFooterBytes:
		return nil, fault.Unsupportedf("its footer has %d bytes, and maintd's limit is 256 MiB", length)
	case length+trailerBytes > int64(len(tail)):
		if tail, err = readTail(length + trailerBytes); err != nil {
			return nil, err
		}
	}
	end := len(tail) - trailerBytes
	return tail[end-int(length) : end], nil
}

func describes(meta thrift.Struct, leaf *column.Leaf) bool {
	return column.Physical(meta.Int(1)) == leaf.Physical && meta.IsStrings(3, leaf.Path)
}

// chunks returns where a row group keeps each leaf.
func (f *File) chunks(group thrift.Struct) ([]chunk, error) {
	all := make([]chunk, 0, len(f.Layout.Leaves))
	for record := range group.Structs(1) {
		if record.Has(8) || record.Has(9) {
			return nil, errEncrypted
		}
		meta := record.Struct(3)
		if len(all) == cap(all) || !describes(meta, f.Layout.Leaves[len(all)]) {
			return nil, errors.New("its footer is damaged: a row group does not match the schema")
		}
		c := chunk{codec: compress.Compression(meta.Int(4)), levels: meta.Int(5), plain: meta.Int(6), start: meta.Int(9)}
		if dictionary := meta.Int(11); dictionary > 0 && dictionary < c.start {
			c.start = dictionary
		}
		c.end, c.metadata = c.start+meta.Int(7), meta
		columnIndex := f.indexSpan(record.Int(6), record.Int(7))
		c.indexStart, c.indexEnd = columnIndex.start, columnIndex.end
		c.offsetIndex = f.indexSpan(record.Int(4), record.Int(5))
		// Like parquet-java, this looks for a chunk here even if it names a file.
		if c.end > f.dataEnd && len(record.Bytes(1)) > 0 {
			return nil, fault.Unsupportedf("it keeps columns in other files, which maintd does not support")
		}
		if c.start < int64(len(magic)) || c.end <= c.start || c.end > f.dataEnd || c.levels < group.Int(3) || c.plain < 0 {
			return nil, errors.New("its footer is damaged: a column's place or size is impossible")
		}
		f.quirks.allowFor(&c, f.dataEnd)
		all = append(all, c)
	}
	if len(all) != len(f.Layout.Leaves) {
		return nil, errors.New("its footer is damaged: a row group lacks columns")
	}
	return all, nil
}

// HasDictionary reports whether a leaf is dictionary-encoded in any row group.
func (f *File) HasDictionary(leaf *column.Leaf) bool {
	if f.withDictionary == nil {
		f.withDictionary = make([]bool, len(f.Layout.Leaves))
		isIndexed := func(encoding int64) bool { return isIndexEncoding(int(encoding)) }
		for _, group := range f.groups {
			for i, record := range slices.Collect(group.Structs(1)) {
				if i < len(f.withDictionary) && slices.ContainsFunc(record.Struct(3).AppendInts(nil, 2), isIndexed) {
					f.withDictionary[i] = true
				}
			}
		}
	}
	return f.withDictionary[leaf.Index]
}

// indexSpan is empty for an index that is missing, misplaced or too large.
func (f *File) indexSpan(start, size int64) span {
	if start <= 0 || size <= 0 || size > maxIndexBytes || start > f.dataEnd-size {
		return span{}
	}
	return span{start, start + size}
}
