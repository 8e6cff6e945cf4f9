package fileindex

import (
	"fmt"
	"iter"

	"github.com/RoaringBitmap/roaring/v2"

	"maintd/host/internal/base/schema"
)

const defaultBlockBytes = 16 << 10

// bitmapIndex has a bitmap of rows for each key, and one for null. Version 1 lists the keys
// in one piece. Version 2 lists them in sorted blocks, behind the first key of each.
type bitmapIndex struct {
	*dictionary
	version    int
	blockBytes int64
}

func defineBitmap(t schema.Type, s settings) (startBuilder, error) {
	if !isCounted(t) && !isFloat(t) && t.Kind != schema.String && t.Kind != schema.Boolean {
		return nil, unsupported(t)
	}
	if hasNanos(t) {
		return nil, errLosesNanos
	}
	version := s.Int(s.key("version"), 2)
	if version != 1 && version != 2 {
		return nil, fmt.Errorf("%s is %d, and maintd writes versions 1 and 2", s.key("version"), version)
	}
	blockBytes := s.Size(s.key("index-block-size"), defaultBlockBytes)
	return func(work *account, keys keyFormat, rows int) builder {
		return &bitmapIndex{newDictionary(work, keys, rows), version, blockBytes}
	}, nil
}

// place is where a bitmap is among all. A single row needs no bitmap: its offset is -1 minus the row.
type place struct{ offset, length int }

func singleRow(row uint32) place { return place{offset: -1 - int(row), length: -1} }

func bitmapOf(rows iter.Seq[uint32]) *roaring.Bitmap {
	bitmap := roaring.New()
	for row := range rows {
		bitmap.Add(row)
	}
	return bitmap
}

func (x *bitmapIndex) write(to *buffer) {
	bitmaps := to.section()
	to.putByte(byte(x.version))
	to.putInts(x.rows(), len(x.chains))
	x.writeNulls(to, bitmaps)
	if x.version == 1 {
		for _, id := range x.sortedIDs() {
			x.keys.write(to, x.key(id))
			to.putInts(x.writeRows(id, bitmaps).offset)
		}
	} else {
		x.writeBlocks(to, bitmaps)
	}
	to.join(bitmaps)
}

func (x *bitmapIndex) writeNulls(to, bitmaps *buffer) {
	nulls := bitmapOf(x.nulls)
	to.putBool(!nulls.IsEmpty())
	var at place
	switch nulls.GetCardinality() {
	case 0:
		return
	case 1:
		at = singleRow(nulls.Minimum())
		at.length = int(nulls.GetSerializedSizeInBytes()) // as Java records it, though nothing is stored
	default:
		at.length = bitmaps.putBitmap(nulls)
	}
	to.putInts(at.offset)
	if x.version == 2 {
		to.putInts(at.length)
	}
}

func (x *bitmapIndex) writeRows(id uint32, bitmaps *buffer) place {
	if rows := x.chains[id]; rows.first == rows.last {
		return singleRow(rows.first)
	}
	offset := bitmaps.size
	return place{offset, bitmaps.putBitmap(bitmapOf(x.rowsOf(id)))}
}

func (x *bitmapIndex) writeBlocks(to, bitmaps *buffer) {
	firstKeys, blocks, count := to.section(), to.section(), 0
	for ids := x.sortedIDs(); len(ids) > 0; count++ {
		block := ids[:x.blockLength(ids)]
		ids = ids[len(block):]
		x.keys.write(firstKeys, x.key(block[0]))
		firstKeys.putInts(blocks.size)
		blocks.putInts(len(block))
		for _, id := range block {
			at := x.writeRows(id, bitmaps)
			x.keys.write(blocks, x.key(id))
			blocks.putInts(at.offset, at.length)
		}
	}
	firstKeys.putInts(blocks.size)
	to.putInts(count)
	to.join(firstKeys, blocks)
}

// blockLength returns how many of the keys go into one block. A key that fits in none gets its own.
func (x *bitmapIndex) blockLength(ids []uint32) int {
	size := int64(intBytes)
	for i, id := range ids {
		size += int64(x.keys.size(x.key(id)) + 2*intBytes)
		if size > x.blockBytes {
			return max(i, 1)
		}
	}
	return len(ids)
}
