package pq

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite/column"
)

// deltaStep is small because prefixes let a few bytes decode to very many.
const deltaStep = 32

// checkEncoding fails unless the current page's values can be decoded.
func (c *cursor) checkEncoding() error {
	physical, fits := c.leaf.Physical, false
	switch c.page.encoding {
	case plain, plainDictionary, rleDictionary:
		fits = true
	case runLength:
		fits = physical == column.Boolean
	case deltaBinaryPacked:
		fits = physical == column.Int32 || physical == column.Int64
	case deltaLengthByteArray, deltaByteArray:
		fits = physical == column.ByteArray || physical == column.FixedBytes
	case byteStreamSplit:
		fits = physical != column.Boolean && physical != column.Int96 && physical != column.ByteArray
	case bitPacked: // only for levels
	default:
		return c.unknownEncoding(c.page.encoding)
	}
	if !fits {
		return fmt.Errorf("%w: the encoding %d is not for values of this type", errPageHeader, c.page.encoding)
	}
	return nil
}

// unknownEncoding tells a newer writer from a damaged header by the footer's list of encodings.
func (c *cursor) unknownEncoding(encoding int) error {
	if !slices.Contains(c.chunk.metadata.AppendInts(nil, 2), int64(encoding)) {
		return fmt.Errorf("%w: it names the encoding %d, and the footer does not", errPageHeader, encoding)
	}
	return fault.Unsupportedf("it uses the Parquet encoding number %d, which maintd cannot read", encoding)
}

// pageValues decodes the non-null values of one page.
type pageValues struct {
	rest    []byte // plain values that are left, or all the streams of split ones
	taken   int    // split values
	runs    hybrid // indices or booleans
	indices []uint32
	ints    deltaInts
	arrays  deltaArrays

	isEmpty bool
}

func (v *pageValues) start(c *cursor, data []byte) error {
	v.rest, v.taken, v.runs, v.isEmpty = data, 0, hybrid{}, len(data) == 0
	switch encoding := c.page.encoding; {
	case v.isEmpty: // fit only for nulls
	case c.page.isIndexed():
		v.runs = hybrid{width: uint(data[0]), rest: data[1:]}
		if v.runs.width > 32 {
			return errRuns
		}
	case encoding == plain && c.leaf.Physical == column.Boolean:
		v.runs = hybrid{width: 1, packed: data, left: 8 * len(data)}
	case encoding == runLength && len(data) >= 4:
		v.runs = hybrid{width: 1, rest: data[4:]}
	case encoding == deltaBinaryPacked:
		return v.ints.start(data, c.page.levels)
	case encoding == deltaLengthByteArray, encoding == deltaByteArray:
		return v.arrays.start(c, data)
	case encoding == byteStreamSplit && len(data)%c.leaf.Width != 0:
		return errLevels
	}
	return nil
}

// isIrregular reports whether what has been decoded of the page is stored in a way that
// parquet-java never writes, and on which some readers fail.
func (v *pageValues) isIrregular(c *cursor) bool {
	switch {
	case v.isEmpty:
		return c.page.encoding != plain
	case c.page.encoding == deltaBinaryPacked:
		return v.ints.isIrregular || v.ints.widest > 8*uint(c.leaf.Width)
	case c.page.encoding == deltaByteArray:
		prefixes, lengths := &v.arrays.prefixes, &v.arrays.lengths
		return prefixes.isIrregular || lengths.isIrregular || max(prefixes.widest, lengths.widest) > 32
	default:
		return v.runs.isIrregular
	}
}

// step returns how many levels are expected to fit a column's allowance.
func (v *pageValues) step(c *cursor, to *column.Column) int {
	each := to.Leaf.Width
	switch {
	case each > 0:
	case c.page.encoding == deltaByteArray:
		return deltaStep
	case c.page.isIndexed():
		each = c.longest
	case c.page.encoding == deltaLengthByteArray:
		each = len(v.arrays.rest)/c.left + 12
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
	switch encoding := c.page.encoding; {
	case v.isEmpty:
		return errLevels
	case to.Leaf == &c.indexLeaf:
		_, err = readHybrid(&v.runs, extendIndices(to, n), uint32(c.dictionary.Rows), false)
	case c.page.isIndexed():
		if _, err = readHybrid(&v.runs, sized(&v.indices, n), uint32(c.dictionary.Rows), false); err == nil {
			err = c.appendEntries(to, v.indices)
		}
	case c.leaf.Physical == column.Boolean:
		_, err = readHybrid(&v.runs, to.Extend(n), 2, false)
	case encoding == plain:
		err = v.readPlain(c, to, n)
	case encoding == byteStreamSplit:
		err = v.readSplit(to, n)
	case encoding != deltaBinaryPacked:
		err = v.arrays.read(c, to, n)
	case c.leaf.Physical == column.Int32:
		err = readDeltas(&v.ints, arrow.GetData[int32](to.Extend(n)))
	default:
		err = readDeltas(&v.ints, arrow.GetData[int64](to.Extend(n)))
	}
	return err
}

func (v *pageValues) readPlain(c *cursor, to *column.Column, n int) error {
	size := c.leaf.PlainSize(v.rest, n)
	if size < 0 {
		return errLevels
	}
	if err := c.admit(to, size); err != nil {
		return err
	}
	to.AppendPlain(v.rest[:size])
	v.rest = v.rest[size:]
	return nil
}

// readSplit decodes BYTE_STREAM_SPLIT: the first bytes of all values, then all second bytes, and so on.
func (v *pageValues) readSplit(to *column.Column, n int) error {
	width := to.Leaf.Width
	total := len(v.rest) / width
	if n > total-v.taken {
		return errLevels
	}
	out := to.Extend(n)
	for stream := range width {
		for i, b := range v.rest[stream*total+v.taken:][:n] {
			out[i*width+stream] = b
		}
	}
	v.taken += n
	return nil
}
