package fileindex

import (
	"encoding/binary"

	"github.com/RoaringBitmap/roaring/v2"
)

const (
	intBytes = 4

	minPartBytes = 256
	maxPartBytes = 256 << 10
)

// buffer gathers the bytes of an index in parts, so that growing copies nothing.
// It drops what its account has no room for.
type buffer struct {
	account *account
	parts   [][]byte
	size    int
}

func (b *buffer) put(data []byte) {
	for len(data) > 0 {
		last := len(b.parts) - 1
		if last < 0 || len(b.parts[last]) == cap(b.parts[last]) {
			part := allocate[byte](b.account, min(max(b.size, minPartBytes), maxPartBytes))
			if part == nil {
				return
			}
			b.parts, last = append(b.parts, part[:0]), last+1
		}
		n := min(len(data), cap(b.parts[last])-len(b.parts[last]))
		b.parts[last] = append(b.parts[last], data[:n]...)
		b.size += n
		data = data[n:]
	}
}

// Write implements io.Writer.
func (b *buffer) Write(data []byte) (int, error) {
	b.put(data)
	return len(data), nil
}

func (b *buffer) putByte(value byte) { b.put([]byte{value}) }

func (b *buffer) putBool(value bool) {
	if value {
		b.putByte(1)
	} else {
		b.putByte(0)
	}
}

// putInts writes 32 bits of each value.
func (b *buffer) putInts(values ...int) {
	var room [intBytes]byte
	for _, value := range values {
		b.put(binary.BigEndian.AppendUint32(room[:0], uint32(value)))
	}
}

func (b *buffer) putLong(value int64) {
	var room [8]byte
	b.put(binary.BigEndian.AppendUint64(room[:0], uint64(value)))
}

// putBitmap writes Roaring's portable format, and returns how many bytes that took.
func (b *buffer) putBitmap(rows *roaring.Bitmap) int {
	rows.RunOptimize()
	size, _ := rows.WriteTo(b) // Write never fails
	return int(size)
}

// section returns an empty buffer, for bytes that must be measured before they are joined to b.
func (b *buffer) section() *buffer { return &buffer{account: b.account} }

// join moves the bytes of other buffers to the end of b.
func (b *buffer) join(sections ...*buffer) {
	for _, section := range sections {
		b.parts = append(b.parts, section.parts...)
		b.size += section.size
	}
}

// bitmapScratch is the most that a Roaring bitmap over so many rows takes while it is built.
func bitmapScratch(rows int) int64 { return int64(rows)/2 + 1024 }
