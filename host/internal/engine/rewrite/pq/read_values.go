package pq

import (
	"encoding/binary"
	"errors"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	arrowschema "github.com/apache/arrow-go/v18/parquet/schema"

	"maintd/host/internal/engine/rewrite/column"
)

const (
	// deltaStep is small because prefixes let a few bytes decode to very many.
	deltaStep     = 32
	maxDeltaBlock = 1 << 16
)

var decoderPools = sync.Pool{New: func() any { return memory.NewResizableBuffer(memory.DefaultAllocator) }}

// pageValues decodes the non-null values of one page. Plain values, indices and
// booleans are read here; the delta and split encodings by arrow-go.
type pageValues struct {
	rest    []byte
	runs    hybrid
	indices []uint32

	decoder     file.ColumnChunkReader // nil until a value is wanted
	arrays      []parquet.ByteArray
	fixedArrays []parquet.FixedLenByteArray
	lengths     holding // what the decoder builds from a delta page
}

func (v *pageValues) start(c *cursor, data []byte) error {
	v.rest, v.runs, v.decoder = data, hybrid{}, nil
	switch isBoolean := c.leaf.Physical == column.Boolean; {
	case len(data) == 0: // fit only for nulls
	case c.page.isIndexed():
		v.runs = hybrid{width: uint(data[0]), rest: data[1:]}
		if v.runs.width > 32 {
			return errRuns
		}
	case isBoolean && c.page.encoding == plain:
		v.runs = hybrid{width: 1, packed: data, left: 8 * len(data)}
	case isBoolean && c.page.encoding == runLength && len(data) >= 4:
		v.runs = hybrid{width: 1, rest: data[4:]}
	}
	return nil
}

// step returns how many levels are expected to fit a column's allowance.
func (v *pageValues) step(c *cursor, to *column.Column) int {
	each := to.Leaf.Width
	switch {
	case c.page.encoding == deltaByteArray:
		return deltaStep
	case each > 0:
	case c.page.isIndexed():
		each = c.longest
	default:
		each = len(v.rest)/c.left + 8
	}
	return min(max(c.allowance-to.Bytes(), c.allowance/8)/(each+levelBytes)+1, c.step)
}

// read appends n values, or their indices if that is what the column holds.
func (v *pageValues) read(c *cursor, to *column.Column, n int) error {
	if err := c.admit(to, n*to.Leaf.Width); err != nil || n == 0 {
		return err
	}
	var err error
	switch {
	case to.Leaf == &c.indexLeaf:
		_, err = readHybrid(&v.runs, extendIndices(to, n), uint32(c.dictionary.Rows), false)
	case c.page.isIndexed():
		if _, err = readHybrid(&v.runs, sized(&v.indices, n), uint32(c.dictionary.Rows), false); err == nil {
			err = c.appendEntries(to, v.indices)
		}
	case c.leaf.Physical == column.Boolean:
		_, err = readHybrid(&v.runs, to.Extend(n), 2, false)
	case c.page.encoding == plain:
		size := c.leaf.PlainSize(v.rest, n)
		if size < 0 {
			return errLevels
		}
		if err = c.admit(to, size); err == nil {
			to.AppendPlain(v.rest[:size])
			v.rest = v.rest[size:]
		}
	default:
		err = v.readWithArrow(c, to, n)
	}
	return err
}

// onePage hands a page's values to arrow-go as those of a required column.
type onePage struct {
	file.PageReader // nil: the decoder calls only what is defined below
	page            file.Page
	given           bool
}

func (p *onePage) Page() file.Page { return p.page }
func (p *onePage) Err() error      { return nil }

func (p *onePage) Next() bool {
	first := !p.given
	p.given = true
	return first
}

func (v *pageValues) startArrow(c *cursor) error {
	p := &c.page
	if p.encoding >= deltaBinaryPacked && p.encoding <= deltaByteArray {
		// The decoder allocates a block of the size that the values begin with.
		if block, _ := binary.Uvarint(v.rest); block > maxDeltaBlock {
			return errors.New("a delta-encoded page is damaged")
		}
		if p.encoding != deltaBinaryPacked {
			if err := v.lengths.raise(c.resources, 8*int64(p.levels)); err != nil {
				return err
			}
		}
	}
	node, err := arrowschema.NewPrimitiveNode("", parquet.Repetitions.Required, parquet.Type(c.leaf.Physical), -1, int32(c.leaf.Width))
	if err != nil {
		return err
	}
	pages := &onePage{page: file.NewDataPageV1(memory.NewBufferBytes(v.rest), int32(p.levels),
		parquet.Encoding(p.encoding), parquet.Encodings.RLE, parquet.Encodings.RLE, int32(len(v.rest)))}
	//nolint:staticcheck // No other constructor takes pages that were checked and charged for first.
	v.decoder = file.NewColumnReader(arrowschema.NewColumn(node, 0, 0), pages, memory.DefaultAllocator, &decoderPools)
	return nil
}

func (v *pageValues) readWithArrow(c *cursor, to *column.Column, n int) (err error) {
	if v.decoder == nil {
		if err := v.startArrow(c); err != nil {
			return err
		}
	}
	if !v.decoder.HasNext() {
		return errors.Join(errLevels, v.decoder.Err())
	}
	var read int
	switch d := v.decoder.(type) {
	case *file.Int32ColumnChunkReader:
		_, read, err = d.ReadBatchInPage(int64(n), arrow.GetData[int32](to.Extend(n)), nil, nil)
	case *file.Int64ColumnChunkReader:
		_, read, err = d.ReadBatchInPage(int64(n), arrow.GetData[int64](to.Extend(n)), nil, nil)
	case *file.Float32ColumnChunkReader:
		_, read, err = d.ReadBatchInPage(int64(n), arrow.GetData[float32](to.Extend(n)), nil, nil)
	case *file.Float64ColumnChunkReader:
		_, read, err = d.ReadBatchInPage(int64(n), arrow.GetData[float64](to.Extend(n)), nil, nil)
	case *file.ByteArrayColumnChunkReader:
		if _, read, err = d.ReadBatchInPage(int64(n), sized(&v.arrays, n), nil, nil); err == nil {
			err = appendArrays(c, to, v.arrays[:read])
		}
	case *file.FixedLenByteArrayColumnChunkReader:
		if _, read, err = d.ReadBatchInPage(int64(n), sized(&v.fixedArrays, n), nil, nil); err == nil {
			err = appendArrays(c, to, v.fixedArrays[:read])
		}
	}
	if err == nil && read != n {
		return errLevels
	}
	return err
}

func appendArrays[T ~[]byte](c *cursor, to *column.Column, values []T) error {
	for _, value := range values {
		if width := to.Leaf.Width; width > 0 && len(value) != width {
			return errLevels
		}
		if err := c.admit(to, len(value)); err != nil {
			return err
		}
		to.AppendValue(value)
	}
	return nil
}
