// Package deletionvector encodes and decodes sets of deleted row positions as
// Paimon's index files and Iceberg's Puffin files store them. It does no I/O.
//
// A vector is a frame: a big-endian length, a magic number and a bitmap of that
// length together, and the big-endian CRC-32 of those two.
package deletionvector

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/engine/sketch/bitmap"
)

// Width is how many bits a position has in an encoding.
type Width int

// The encodings. Bits64 is also Iceberg's deletion-vector-v1 blob.
const (
	Bits32 Width = 32
	Bits64 Width = 64
)

const (
	// Overhead is the size of a frame's length and checksum.
	Overhead = 8
	// MaxBytes bounds a frame. The worst vector of two billion rows fits.
	MaxBytes = 272 << 20
	// HeaderBytes is how much of a frame Inspect needs.
	HeaderBytes = 8

	magic32, magic64 = "\x5e\x43\xf2\xd0", "\xd1\xd3\x39\x64"
)

// Inspect reads the encoding and the whole size of a frame from its start.
func Inspect(header []byte) (width Width, size int, err error) {
	if len(header) < HeaderBytes {
		return 0, 0, fmt.Errorf("the deletion vector is cut short after %d bytes", len(header))
	}
	switch string(header[4:8]) {
	case magic32:
		width = Bits32
	case magic64:
		width = Bits64
	default:
		return 0, 0, fmt.Errorf("the deletion vector has the unknown magic number %x", header[4:8])
	}
	length := binary.BigEndian.Uint32(header)
	if length < 4 || length > MaxBytes-Overhead {
		return 0, 0, fmt.Errorf("the deletion vector claims %d bytes; from 4 to %d are supported", length, MaxBytes-Overhead)
	}
	return width, int(length) + Overhead, nil
}

// Verify checks that data is exactly one frame, with a true checksum.
func Verify(frame []byte) (Width, error) {
	width, size, err := Inspect(frame)
	switch {
	case err != nil:
		return 0, err
	case size != len(frame):
		return 0, fmt.Errorf("the deletion vector claims %d bytes, but has %d", size, len(frame))
	case crc32.ChecksumIEEE(frame[4:size-4]) != binary.BigEndian.Uint32(frame[size-4:]):
		return 0, errors.New("the deletion vector does not match its checksum")
	}
	return width, nil
}

// Decode verifies one frame and returns its positions, which do not refer to it.
func Decode(frame []byte) (*roaring64.Bitmap, Width, error) {
	width, err := Verify(frame)
	if err != nil {
		return nil, 0, err
	}
	positions, err := decodeBitmap(frame[HeaderBytes:len(frame)-4], width)
	if err != nil {
		return nil, 0, fmt.Errorf("the deletion vector's bitmap is malformed: %w", err)
	}
	return positions, width, nil
}

func decodeBitmap(body []byte, width Width) (*roaring64.Bitmap, error) {
	parts := uint64(1)
	if width == Bits64 {
		if len(body) < 8 {
			return nil, errors.New("it is cut short")
		}
		parts, body = binary.LittleEndian.Uint64(body), body[8:]
	}
	// Java writes empty parts, which a roaring64 bitmap must not hold.
	filled, count, key := make([]byte, 8, len(body)+12), uint64(0), uint32(0)
	for i := range parts {
		if previous := key; width == Bits64 {
			if len(body) < 4 {
				return nil, errors.New("it has fewer parts than it counts")
			}
			key = binary.LittleEndian.Uint32(body)
			body = body[4:]
			if i > 0 && key <= previous || key > math.MaxInt32 {
				return nil, fmt.Errorf("the part with key %d is out of order or range", key)
			}
		}
		size, err := bitmap.CheckPortable(body)
		if err != nil {
			return nil, err
		}
		if size > len(bitmap.EmptyPortable) {
			filled, count = append(binary.LittleEndian.AppendUint32(filled, key), body[:size]...), count+1
		}
		body = body[size:]
	}
	if len(body) > 0 {
		return nil, fmt.Errorf("%d bytes follow it", len(body))
	}
	binary.LittleEndian.PutUint64(filled, count)
	positions := roaring64.New()
	_, err := positions.ReadFrom(bytes.NewReader(filled))
	return positions, err
}

// Encode returns the frame for some positions, which it leaves unchanged.
func Encode(positions *roaring64.Bitmap, width Width) ([]byte, error) {
	magic, limit := magic64, uint64(math.MaxInt64)
	if width == Bits32 {
		magic, limit = magic32, math.MaxInt32
	}
	if !positions.IsEmpty() && positions.Maximum() > limit {
		return nil, fmt.Errorf("position %d does not fit in a %d-bit deletion vector", positions.Maximum(), width)
	}
	compact := positions.Clone()
	compact.RunOptimize()
	body, err := compact.ToBytes()
	switch {
	case err != nil:
		return nil, err
	case width == Bits32 && compact.IsEmpty():
		body = []byte(bitmap.EmptyPortable)
	case width == Bits32:
		body = body[12:] // the count of parts, and the only part's key
	}
	if len(body) > MaxBytes-Overhead-len(magic) {
		return nil, fmt.Errorf("a deletion vector of %d bytes is over the limit of %d", len(body), MaxBytes)
	}
	frame := binary.BigEndian.AppendUint32(make([]byte, 0, len(body)+len(magic)+Overhead), uint32(len(magic)+len(body)))
	frame = append(append(frame, magic...), body...)
	return binary.BigEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame[4:])), nil
}
