package variant

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"

	"maintd/host/internal/base/fault"
)

// The basic types, in the two low bits of a value's first byte.
const (
	basicPrimitive = iota
	basicShortString
	basicObject
	basicArray
)

// The primitive types, in its six high bits.
const (
	typeNull = iota
	typeTrue
	typeFalse
	typeInt8
	typeInt16
	typeInt32
	typeInt64
	typeDouble
	typeDecimal4
	typeDecimal8
	typeDecimal16
	typeDate
	typeTimestampTZ
	typeTimestamp
	typeFloat
	typeBinary
	typeString
	typeTime
	typeTimestampTZNanos
	typeTimestampNanos
	typeUUID
)

const (
	maxShortString = 63
	lengthBytes    = 4 // before a binary value or a long string
)

// payloadBytes is what follows the first byte, by primitive type.
var payloadBytes = [...]int{
	typeInt8: 1, typeInt16: 2, typeInt32: 4, typeInt64: 8, typeDouble: 8, typeFloat: 4,
	typeDecimal4: 1 + 4, typeDecimal8: 1 + 8, typeDecimal16: 1 + 16,
	typeDate: 4, typeTime: 8, typeTimestampTZ: 8, typeTimestamp: 8, typeTimestampTZNanos: 8, typeTimestampNanos: 8,
	typeBinary: lengthBytes, typeString: lengthBytes, typeUUID: 16,
}

var (
	le = binary.LittleEndian

	errCutShort = errors.New("a value is shorter than its header says")
	errOverlap  = fault.Unsupportedf("the parts of an object or array share their bytes, which maintd cannot rewrite")
)

func basicType(value []byte) int    { return int(value[0] & 3) }
func primitiveHeader(kind int) byte { return byte(kind << 2) }

func isBasic(value []byte, basic int) bool { return len(value) > 0 && basicType(value) == basic }

// unsignedAt reads the i-th of some little-endian numbers of one size.
func unsignedAt(numbers []byte, i, size int) (n int) {
	for b := size - 1; b >= 0; b-- {
		n = n<<8 | int(numbers[i*size+b])
	}
	return n
}

func putUnsigned(numbers []byte, i, size, n int) {
	for b := range size {
		numbers[i*size+b] = byte(n >> (8 * b))
	}
}

// bytesFor returns the size of the smallest unsigned number that holds n.
func bytesFor(n int) int { return max((bits.Len(uint(n))+7)/8, 1) }

// firstValue returns the value with which some bytes begin.
func firstValue(data []byte) ([]byte, error) {
	if len(data) == 0 {
		return nil, errCutShort
	}
	size, kind := 1, int(data[0]>>2)
	switch basicType(data) {
	case basicShortString:
		size += kind
	case basicPrimitive:
		if kind >= len(payloadBytes) {
			return nil, fault.Unsupportedf("a value has the primitive type %d, which maintd does not know", kind)
		}
		size += payloadBytes[kind]
		if (kind == typeBinary || kind == typeString) && size <= len(data) {
			size += int(le.Uint32(data[1:]))
		}
	default:
		c, err := parseContainer(data)
		return data[:c.size], err
	}
	if size > len(data) {
		return nil, errCutShort
	}
	return data[:size], nil
}

// container is an encoded object or array.
type container struct {
	size, count        int
	idSize, offsetSize int
	ids, offsets, data []byte
	given              int // the bytes of the items that were asked for
}

func parseContainer(value []byte) (container, error) {
	header := int(value[0] >> 2)
	c := container{offsetSize: header&3 + 1}
	isLarge := header>>2&1 == 1
	if basicType(value) == basicObject {
		c.idSize = header>>2&3 + 1
		isLarge = header>>4&1 == 1
	}
	idsAt := 1 + countBytes(isLarge)
	if idsAt > len(value) {
		return container{}, errCutShort
	}
	c.count = unsignedAt(value[1:], 0, idsAt-1)
	offsetsAt := idsAt + c.count*c.idSize
	dataAt := offsetsAt + (c.count+1)*c.offsetSize
	if dataAt > len(value) {
		return container{}, errCutShort
	}
	c.size = dataAt + unsignedAt(value[offsetsAt:], c.count, c.offsetSize)
	if c.size > len(value) {
		return container{}, errCutShort
	}
	c.ids, c.offsets, c.data = value[idsAt:offsetsAt], value[offsetsAt:dataAt], value[dataAt:c.size]
	return c, nil
}

func countBytes(isLarge bool) int {
	if isLarge {
		return 4
	}
	return 1
}

// item returns an element or a field's value. Each is asked for once: items that
// overlap could make a small value grow without bound.
func (c *container) item(i int) ([]byte, error) {
	offset := unsignedAt(c.offsets, i, c.offsetSize)
	item, err := firstValue(c.data[min(offset, len(c.data)):])
	c.given += len(item)
	if c.given > len(c.data) {
		return nil, errOverlap
	}
	return item, err
}

// member is a field of an encoded object.
type member struct {
	id          int
	name, value []byte
}

func (c *container) member(i int, names *dictionary) (m member, err error) {
	m.id = unsignedAt(c.ids, i, c.idSize)
	if m.name, err = names.name(m.id); err != nil {
		return m, err
	}
	m.value, err = c.item(i)
	return m, err
}

// builder encodes values. The items of an object or array are appended first, and its
// header is put before them when it is closed.
type builder struct {
	data    []byte
	entries []entry // of the containers that are open, the innermost last
}

type entry struct{ id, start uint32 }

// opening is where a container begins in a builder.
type opening struct{ start, firstEntry int }

func (b *builder) reset()        { b.data, b.entries = b.data[:0], b.entries[:0] }
func (b *builder) bytes() int    { return cap(b.data) + 8*cap(b.entries) }
func (b *builder) open() opening { return opening{len(b.data), len(b.entries)} }

// note records an item that was appended from start on. In an array, id is 0.
func (b *builder) note(id, start int) {
	b.entries = append(b.entries, entry{uint32(id), uint32(start)})
}

func (b *builder) addMember(m member) {
	b.note(m.id, len(b.data))
	b.data = append(b.data, m.value...)
}

func (b *builder) close(at opening, basic int) {
	entries, dataSize := b.entries[at.firstEntry:], len(b.data)-at.start
	isLarge := len(entries) > math.MaxUint8
	offsetSize, idSize := bytesFor(dataSize), 0
	header, largeBit := offsetSize-1, 2
	if basic == basicObject {
		idSize = 1
		for _, e := range entries {
			idSize = max(idSize, bytesFor(int(e.id)))
		}
		header, largeBit = header|(idSize-1)<<2, 4
	}
	if isLarge {
		header |= 1 << largeBit
	}
	idsAt := 1 + countBytes(isLarge)
	offsetsAt := idsAt + len(entries)*idSize
	dataAt := offsetsAt + (len(entries)+1)*offsetSize

	b.data = slices.Grow(b.data, dataAt)[:len(b.data)+dataAt]
	value := b.data[at.start:]
	copy(value[dataAt:], value[:dataSize])
	value[0] = byte(header<<2 | basic)
	putUnsigned(value[1:], 0, idsAt-1, len(entries))
	for i, e := range entries {
		putUnsigned(value[idsAt:], i, idSize, int(e.id))
		putUnsigned(value[offsetsAt:], i, offsetSize, int(e.start)-at.start)
	}
	putUnsigned(value[offsetsAt:], len(entries), offsetSize, dataSize)
	b.entries = b.entries[:at.firstEntry]
}
