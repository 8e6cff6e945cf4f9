package fileindex

import (
	"math/bits"

	"maintd/host/internal/base/schema"
)

const (
	// rangeVersion is that of the index, and of each of its parts.
	rangeVersion = 1

	defaultChunkBytes = 16 << 10
	// maxLongDigits is the precision of the widest decimal that always fits in 64 bits.
	maxLongDigits = 18
)

// rangeBitmap numbers a column's keys in their order. It has a dictionary of those codes, in
// chunks, and a bit-sliced index of each row's code.
type rangeBitmap struct {
	*dictionary
	chunkBytes int64
}

func defineRangeBitmap(t schema.Type, s settings) (startBuilder, error) {
	isNumber := isCounted(t) && !hasNanos(t) || isFloat(t) || t.Kind == schema.Decimal && t.Precision <= maxLongDigits
	if !isNumber && t.Kind != schema.String && t.Kind != schema.Boolean {
		return nil, unsupported(t)
	}
	chunkBytes := int64(defaultChunkBytes)
	if t.Kind == schema.Boolean || t.Kind == schema.Int8 || t.Kind == schema.Int16 {
		chunkBytes = 0 // a chunk for each key
	}
	chunkBytes = s.Size(s.key("chunk-size"), chunkBytes)
	return func(work *account, keys keyFormat, rows int) builder {
		return &rangeBitmap{newDictionary(work, keys, rows), chunkBytes}
	}, nil
}

// putHeader writes a header behind its length.
func putHeader(to, header *buffer) {
	to.putInts(header.size)
	to.join(header)
}

func (x *rangeBitmap) write(to *buffer) {
	ids := x.sortedIDs()
	dictionary := to.section()
	x.writeDictionary(dictionary, ids)

	header := to.section()
	header.putByte(rangeVersion)
	header.putInts(x.rows(), len(ids))
	if len(ids) > 0 {
		x.keys.write(header, x.key(ids[0]))
		x.keys.write(header, x.key(ids[len(ids)-1]))
	}
	header.putInts(dictionary.size)
	putHeader(to, header)
	to.join(dictionary)
	x.writeCodes(to, ids)
}

// writeDictionary writes where each chunk's description is, the descriptions, and the chunks' keys.
// The first key of a chunk is in its description.
func (x *rangeBitmap) writeDictionary(to *buffer, ids []uint32) {
	offsets, descriptions, keys := to.section(), to.section(), to.section()
	chunks := 0
	for code := 0; code < len(ids); chunks++ {
		others := ids[code+1:]
		others = others[:x.chunkLength(others)]
		offsets.putInts(descriptions.size)
		descriptions.putByte(rangeVersion)
		x.keys.write(descriptions, x.key(ids[code]))
		descriptions.putInts(code, keys.size, len(others))
		x.writeChunk(descriptions, keys, others)
		code += 1 + len(others)
	}
	header := to.section()
	header.putByte(rangeVersion)
	header.putInts(chunks, offsets.size, descriptions.size)
	putHeader(to, header)
	to.join(offsets, descriptions, keys)
}

// chunkLength returns how many of the keys fit in one chunk.
func (x *rangeBitmap) chunkLength(ids []uint32) int {
	var size int64
	for i, id := range ids {
		size += int64(x.keys.size(x.key(id)))
		if size > x.chunkBytes {
			return i
		}
	}
	return len(ids)
}

// writeChunk writes a chunk's keys, after the offset of each if they differ in width, and ends its description.
func (x *rangeBitmap) writeChunk(description, keys *buffer, ids []uint32) {
	if width := x.keys.width; width > 0 {
		description.putInts(len(ids)*width, width)
	} else {
		size := 0
		for _, id := range ids {
			keys.putInts(size)
			size += x.keys.size(x.key(id))
		}
		description.putInts(len(ids)*intBytes, size)
	}
	for _, id := range ids {
		x.keys.write(keys, x.key(id))
	}
}

func (x *rangeBitmap) writeCodes(to *buffer, ids []uint32) {
	codes := x.sliceCodes(ids)
	// Java counts the bits of the highest code, which is -1 if there is none.
	count := max(bits.Len64(uint64(len(ids)-1)), 1)
	header, present, slices := to.section(), to.section(), to.section()
	header.putByte(rangeVersion)
	header.putByte(byte(count))
	header.putInts(codes.move(&codes.present, present), 2*intBytes*count)
	for i := range count {
		offset := slices.size
		header.putInts(offset, codes.move(&codes.slices[i], slices))
	}
	putHeader(to, header)
	to.join(present, slices)
}

// sliceCodes uses up the dictionary. It first puts each row's code in place of its link, so
// that the slices are filled in the order of the rows, which is far faster.
func (x *rangeBitmap) sliceCodes(ids []uint32) *bitSlices {
	for code, id := range ids {
		for row := range x.rowsOf(id) {
			x.links[row] = uint32(code) + 1
		}
	}
	free(x.work, &x.stored)
	free(x.work, &x.ends)
	free(x.work, &x.chains)
	codes := &bitSlices{work: x.work, rows: x.rows()}
	for row, link := range x.links {
		if link != 0 {
			codes.set(row, uint64(link-1))
		}
	}
	return codes
}
