package pq

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/thrift"
)

// handmade writes a file of one column bit by bit after the specification, in ways that
// no library at hand does. Its pages are not compressed, and have no checksum.
type handmade struct {
	encoding     int
	isVersion2   bool
	packedLevels bool // BIT_PACKED
	pageLevels   int  // in version 1, a page ends there even within a row
	emptyPages   bool // before each other page
	offsetIndex  bool
	createdBy    string

	blockValues, miniblocks int
	wideDeltas              bool // differences of INT32 are taken in 64 bits, as by DuckDB
	carriesPrefixes         bool
	previous                []byte

	// These change what is recorded.
	totalRows int64
	header    func(h *pageHeader)
	chunk     func(c *handmadeChunk)
}

type handmadeChunk struct{ codec, encoding, plain, stored, rows int }

func packBits(values []uint64, width int, highBitFirst bool) []byte {
	packed := make([]byte, (len(values)*width+7)/8)
	for i, value := range values {
		for b := range width {
			at := i*width + b
			if highBitFirst {
				packed[at/8] |= byte(value>>(width-1-b)&1) << (7 - at%8)
			} else {
				packed[at/8] |= byte(value>>b&1) << (at % 8)
			}
		}
	}
	return packed
}

// packedRun is one bit-packed run of the hybrid encoding.
func packedRun(values []uint64, width int) []byte {
	if len(values) == 0 {
		return nil
	}
	groups := (len(values) + 7) / 8
	padded := slices.Concat(values, make([]uint64, 8*groups-len(values)))
	return append(binary.AppendUvarint(nil, uint64(groups<<1|1)), packBits(padded, width, false)...)
}

func withLength(data []byte) []byte { return append(le.AppendUint32(nil, uint32(len(data))), data...) }

func (h *handmade) deltas(values []int64, isInt32 bool) []byte {
	var out []byte
	for _, figure := range []int{h.blockValues, h.miniblocks, len(values)} {
		out = binary.AppendUvarint(out, uint64(figure))
	}
	if len(values) == 0 {
		return append(out, 0)
	}
	out = binary.AppendVarint(out, values[0])
	var differences []int64
	for i := 1; i < len(values); i++ {
		difference := values[i] - values[i-1]
		if isInt32 && !h.wideDeltas {
			difference = int64(int32(difference))
		}
		differences = append(differences, difference)
	}
	size := h.blockValues / h.miniblocks
	for block := range slices.Chunk(differences, h.blockValues) {
		least := slices.Min(block)
		widths, body := bytes.Repeat([]byte{0xee}, h.miniblocks)[:0], []byte{} // unused widths may be anything
		for miniblock := range slices.Chunk(block, size) {
			above := make([]uint64, size)
			for i, difference := range miniblock {
				above[i] = uint64(difference - least)
			}
			width := bits.Len64(slices.Max(above))
			widths, body = append(widths, byte(width)), append(body, packBits(above, width, false)...)
		}
		out = slices.Concat(binary.AppendVarint(out, least), widths[:h.miniblocks], body)
	}
	return out
}

func (h *handmade) values(leaf *column.Leaf, encoding int, values, dictionary [][]byte) []byte {
	var numbers, lengths []int64
	var small []uint64
	var out []byte
	for _, value := range values {
		switch {
		case isIndexEncoding(encoding):
			small = append(small, uint64(slices.IndexFunc(dictionary, func(e []byte) bool { return bytes.Equal(e, value) })))
		case leaf.Physical == column.Boolean:
			small = append(small, uint64(value[0]))
		case encoding == deltaBinaryPacked:
			numbers = append(numbers, column.Int(value))
		case encoding == deltaByteArray:
			shared := 0
			for shared < min(len(value), len(h.previous)) && value[shared] == h.previous[shared] {
				shared++
			}
			numbers, lengths = append(numbers, int64(shared)), append(lengths, int64(len(value)-shared))
			out, h.previous = append(out, value[shared:]...), value
		case encoding == plain && leaf.Width == 0:
			out = append(out, withLength(value)...)
		default:
			out, lengths = append(out, value...), append(lengths, int64(len(value)))
		}
	}
	if !h.carriesPrefixes {
		h.previous = nil
	}
	switch encoding {
	case plainDictionary, rleDictionary:
		width := bits.Len(uint(max(len(dictionary), 1) - 1))
		return append([]byte{byte(width)}, packedRun(small, width)...)
	case runLength:
		return withLength(packedRun(small, 1))
	case deltaBinaryPacked:
		return h.deltas(numbers, leaf.Physical == column.Int32)
	case deltaLengthByteArray:
		return append(h.deltas(lengths, true), out...)
	case deltaByteArray:
		return slices.Concat(h.deltas(numbers, true), h.deltas(lengths, true), out)
	case byteStreamSplit:
		split := make([]byte, len(out))
		for i, b := range out {
			split[i%leaf.Width*len(values)+i/leaf.Width] = b
		}
		return split
	default:
		return append(out, packBits(small, 1, false)...)
	}
}

func (h *handmade) levels(levels []int16, from, to int, highest int16) []byte {
	if highest == 0 {
		return nil
	}
	var wide []uint64
	for _, level := range levels[from:to] {
		wide = append(wide, uint64(level))
	}
	switch width := bits.Len(uint(highest)); {
	case h.isVersion2:
		return packedRun(wide, width)
	case h.packedLevels:
		return packBits(wide, width, true)
	default:
		return withLength(packedRun(wide, width))
	}
}

func (h *handmade) page(p pageHeader, body []byte) []byte {
	p.size = len(body)
	if h.header != nil {
		h.header(&p)
	}
	header := thrift.New().I32(1, p.kind).I32(2, p.size).I32(3, len(body))
	levelEncoding := runLength
	if h.packedLevels {
		levelEncoding = bitPacked
	}
	switch details := thrift.New().I32(1, p.levels); p.kind {
	case dictionaryPage:
		header.Struct(7, details.I32(2, p.encoding))
	case dataPage:
		header.Struct(5, details.I32(2, p.encoding).I32(3, levelEncoding).I32(4, levelEncoding))
	default:
		header.Struct(8, details.I32(2, p.nulls).I32(3, p.rows).I32(4, p.encoding).I32(5, p.defBytes).I32(6, p.repBytes))
	}
	return append(header.Encode(), body...)
}

// dataPage stores the levels from..to, and takes their values from the front of rest.
func (h *handmade) dataPage(c *column.Column, from, to int, rest *[][]byte, dictionary [][]byte) (page []byte, rows int) {
	leaf := c.Leaf
	p := pageHeader{kind: dataPage, encoding: h.encoding, levels: to - from, rows: to - from}
	if leaf.MaxDef > 0 {
		p.nulls = p.levels - occurrences(c.Def[from:to], leaf.MaxDef)
	}
	if leaf.MaxRep > 0 {
		p.rows = occurrences(c.Rep[from:to], 0)
	}
	reps, defs := h.levels(c.Rep, from, to, leaf.MaxRep), h.levels(c.Def, from, to, leaf.MaxDef)
	if h.isVersion2 {
		p.kind, p.repBytes, p.defBytes = dataPageV2, len(reps), len(defs)
	}
	values := (*rest)[:p.levels-p.nulls]
	*rest = (*rest)[len(values):]
	return h.page(p, slices.Concat(reps, defs, h.values(leaf, h.encoding, values, dictionary))), p.rows
}

// rowGroup appends a chunk to a file, and returns the row group's record.
func (h *handmade) rowGroup(file *[]byte, c *column.Column) *thrift.Record {
	leaf, start := c.Leaf, len(*file)
	var values, dictionary [][]byte
	for i := range c.Values() {
		values = append(values, c.Value(i))
	}
	h.previous = nil
	if isIndexEncoding(h.encoding) {
		dictionary = slices.CompactFunc(slices.SortedFunc(slices.Values(values), bytes.Compare), bytes.Equal)
		header := pageHeader{kind: dictionaryPage, encoding: plain, levels: len(dictionary)}
		*file = append(*file, h.page(header, h.values(leaf, plain, dictionary, nil))...)
	}
	var locations []*thrift.Record
	var row int
	for from, to := 0, 0; from < c.Levels(); from = to {
		to = min(from+h.pageLevels, c.Levels())
		for (h.isVersion2 || h.offsetIndex) && to < len(c.Rep) && c.Rep[to] > 0 {
			to++
		}
		if h.emptyPages {
			empty, _ := h.dataPage(c, from, from, &values, dictionary)
			*file = append(*file, empty...)
		}
		page, rows := h.dataPage(c, from, to, &values, dictionary)
		locations = append(locations, thrift.New().I64(1, int64(len(*file))).I32(2, len(page)).I64(3, int64(row)))
		*file, row = append(*file, page...), row+rows
	}
	recorded := handmadeChunk{encoding: h.encoding, plain: len(*file) - start, stored: len(*file) - start, rows: c.Rows}
	if h.chunk != nil {
		h.chunk(&recorded)
	}
	var path [][]byte
	for _, name := range leaf.Path {
		path = append(path, []byte(name))
	}
	metadata := thrift.New().I32(1, int(leaf.Physical)).I32s(2, []int{recorded.encoding}).Binaries(3, path).
		I32(4, recorded.codec).I64(5, int64(c.Levels())).I64(6, int64(recorded.plain)).I64(7, int64(recorded.stored)).
		I64(9, int64(start))
	chunk := thrift.New().I64(2, 0).Struct(3, metadata)
	if h.offsetIndex {
		index := thrift.New().Structs(1, locations).Encode()
		chunk.I64(4, int64(len(*file))).I32(5, len(index))
		*file = append(*file, index...)
	}
	return thrift.New().Structs(1, []*thrift.Record{chunk}).I64(2, 0).I64(3, int64(recorded.rows))
}

// file has a row group for each column. Like some old writers, it leaves the total of rows at 0.
func (h handmade) file(layout *column.Layout, groups ...*column.Column) []byte {
	file := []byte(magic)
	var records []*thrift.Record
	for _, group := range groups {
		records = append(records, h.rowGroup(&file, group))
	}
	footer := thrift.New().I32(1, 1).Structs(2, schemaRecords(layout, &WriteOptions{RootName: "root"})).I64(3, h.totalRows).
		Structs(4, records).Binary(6, []byte(h.createdBy)).Encode()
	return append(le.AppendUint32(append(file, footer...), uint32(len(footer))), magic...)
}
