package merge

import (
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/zeebo/xxh3"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/engine/rewrite/column"
)

const (
	// filterBitsPerKey lets about one other row in 200 through.
	filterBitsPerKey = 32
	minFilterBytes   = 1 << 10
	// hashedRows is how many rows are hashed at once. Their hashes stay in the nearest cache.
	hashedRows = 1024
)

// rowFilter is a bloom filter of the deletes' keys, in all scopes. Most rows match nothing, and it
// finds that out for a fraction of what building their keys would cost, a column at a time.
type rowFilter struct {
	words  []uint64
	hashes [hashedRows]uint64
	passed []int32
	value  []byte
}

func newRowFilter(held *rewrite.MemoryCharge, keys, limit int64) (*rowFilter, error) {
	wanted := max(min(keys, limit)*filterBitsPerKey/8, minFilterBytes)
	bytes := int64(1) << bits.Len64(uint64(wanted-1))
	for bytes > max(limit, minFilterBytes) {
		bytes /= 2
	}
	if err := held.Raise(bytes); err != nil {
		return nil, err
	}
	return &rowFilter{words: make([]uint64, bytes/8)}, nil
}

func filterBits(hash uint64) uint64 { return 1<<(hash>>58) | 1<<(hash>>52&63) }

func (f *rowFilter) add(batch *column.Batch) {
	for from := 0; from < batch.Rows; from += hashedRows {
		for _, hash := range f.hash(batch, from) {
			f.words[hash&uint64(len(f.words)-1)] |= filterBits(hash)
		}
	}
}

// pass returns the rows that may have a key that was added. They are valid until the next call.
func (f *rowFilter) pass(batch *column.Batch) []int32 {
	passed := slices.Grow(f.passed[:0], batch.Rows)[:batch.Rows]
	words, count := f.words, 0
	for from := 0; from < batch.Rows; from += hashedRows {
		for i, hash := range f.hash(batch, from) {
			if wanted := filterBits(hash); words[hash&uint64(len(words)-1)]&wanted == wanted {
				passed[count] = int32(from + i)
				count++
			}
		}
	}
	f.passed = passed
	return passed[:count]
}

// hash returns those of the next rows. Equal keys have equal hashes.
func (f *rowFilter) hash(batch *column.Batch, from int) []uint64 {
	hashes := f.hashes[:min(hashedRows, batch.Rows-from)]
	clear(hashes)
	for _, c := range batch.Columns {
		hasNoNulls := c.Values() == c.Rows
		switch {
		case hasNoNulls && c.Leaf.Physical == column.Int64:
			mixAll(hashes, arrow.GetData[int64](c.Data)[from:])
		case hasNoNulls && c.Leaf.Physical == column.Int32:
			mixAll(hashes, arrow.GetData[int32](c.Data)[from:])
		default:
			f.mixEach(hashes, c, from)
		}
	}
	return hashes
}

func mixAll[T int32 | int64](hashes []uint64, values []T) {
	values = values[:len(hashes)]
	for i, hash := range hashes {
		hashes[i] = mix(hash, uint64(values[i]))
	}
}

func (f *rowFilter) mixEach(hashes []uint64, c *column.Column, from int) {
	for i := range hashes {
		var number uint64 // 0 for null
		if !c.IsNull(from + i) {
			number = f.numberOf(c.Leaf, c.Scalar(from+i))
		}
		hashes[i] = mix(hashes[i], number)
	}
}

func (f *rowFilter) numberOf(leaf *column.Leaf, value []byte) uint64 {
	switch leaf.Physical {
	case column.Int32, column.Int64:
		return uint64(column.Int(value))
	case column.Float, column.Double, column.Int96: // which have several spellings of a value
		f.value = appendStored(f.value[:0], leaf, value)
		return xxh3.Hash(f.value)
	default:
		return xxh3.Hash(value)
	}
}

func mix(hash, number uint64) uint64 {
	high, low := bits.Mul64(hash^number^0xa0761d6478bd642f, 0x9e3779b97f4a7c15)
	return high ^ low
}
