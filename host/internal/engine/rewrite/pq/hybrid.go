package pq

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// Parquet stores levels and indices as a mix of repeated runs and bit-packed groups.
const groupValues = 8

var (
	le      = binary.LittleEndian
	errRuns = errors.New("a page's levels or indices are damaged")
)

type small interface{ uint8 | int16 | uint32 }

// hybrid decodes runs of values of up to 32 bits.
type hybrid struct {
	rest  []byte // after the current run
	width uint

	left   int // in the current run
	value  uint32
	packed []byte // from a packed run's start to the end of the data; nil in a repeated one
	bit    uint

	// highBitFirst is for the deprecated BIT_PACKED levels, which are one packed run.
	highBitFirst bool
	// isIrregular says that a run so far was empty or cut short, on which some readers fail.
	isIrregular bool
}

func (h *hybrid) nextRun() error {
	header, n := binary.Uvarint(h.rest)
	if n <= 0 || header>>1 > 1<<31 {
		return errRuns
	}
	count, body := int(header>>1), h.rest[n:]
	size := int(h.width+7) / 8
	h.left, h.value, h.packed, h.bit = count, 0, nil, 0
	h.isIrregular = h.isIrregular || count == 0
	switch {
	case header&1 == 0:
		if size > len(body) {
			return errRuns
		}
		for i, b := range body[:size] {
			h.value |= uint32(b) << (8 * i)
		}
	case h.width == 0:
		h.left *= groupValues
	default: // some writers leave off the last group's padding
		size = min(count*int(h.width), len(body))
		h.left, h.packed = 8*size/int(h.width), body
		h.isIrregular = h.isIrregular || h.left < count*groupValues
	}
	h.rest = body[size:]
	return nil
}

// skip passes over n values.
func (h *hybrid) skip(n int) error {
	for n > 0 {
		for h.left == 0 {
			if err := h.nextRun(); err != nil {
				return err
			}
		}
		passed := min(h.left, n)
		h.left -= passed
		h.bit += uint(passed) * h.width
		n -= passed
	}
	return nil
}

// readHybrid fills out with values below a limit. It counts those that are the
// highest allowed, if asked to.
func readHybrid[T small](h *hybrid, out []T, limit uint32, count bool) (highest int, err error) {
	for len(out) > 0 {
		for h.left == 0 {
			if err := h.nextRun(); err != nil {
				return 0, err
			}
		}
		run := out[:min(h.left, len(out))]
		h.left, out = h.left-len(run), out[len(run):]
		if h.packed == nil {
			if h.value >= limit {
				return 0, errRuns
			}
			repeat(run, T(h.value))
			if h.value == limit-1 {
				highest += len(run)
			}
			continue
		}
		if h.highBitFirst {
			unpackHighBitFirst(run, h.packed, h.bit, h.width)
		} else {
			unpack(run, h.packed, h.bit, h.width)
		}
		h.bit += uint(len(run)) * h.width
		if uint64(limit) < 1<<h.width && !allBelow(run, limit) {
			return 0, errRuns
		}
		if count {
			highest += occurrences(run, T(limit-1))
		}
	}
	return highest, nil
}

func allBelow[T small](values []T, limit uint32) bool {
	for ; len(values) >= 4; values = values[4:] {
		if uint32(values[0]) >= limit || uint32(values[1]) >= limit || uint32(values[2]) >= limit || uint32(values[3]) >= limit {
			return false
		}
	}
	for _, v := range values {
		if uint32(v) >= limit {
			return false
		}
	}
	return true
}

func occurrences[T small](values []T, value T) (n int) {
	for _, v := range values {
		if v == value {
			n++
		}
	}
	return n
}

func repeat[T small](out []T, value T) {
	n := min(len(out), 32)
	for i := range out[:n] {
		out[i] = value
	}
	for ; n < len(out); n *= 2 {
		copy(out[n:], out[:n])
	}
}

// unpack takes as many values from each load of eight bytes as it is sure to hold.
func unpack[T small](out []T, data []byte, bit, width uint) {
	width &= 63
	mask := uint64(1)<<width - 1
	if width <= 14 {
		for ; len(out) >= 4 && bit>>3+8 <= uint(len(data)); out, bit = out[4:], bit+4*width {
			a := le.Uint64(data[bit>>3:]) >> (bit & 7)
			b := a >> width
			c := b >> width
			out[0], out[1], out[2], out[3] = T(a&mask), T(b&mask), T(c&mask), T(c>>width&mask)
		}
	}
	for ; len(out) >= 1 && bit>>3+8 <= uint(len(data)); out, bit = out[1:], bit+width {
		out[0] = T(le.Uint64(data[bit>>3:]) >> (bit & 7) & mask)
	}
	for i := range out {
		var padded [8]byte
		copy(padded[:], data[bit>>3:])
		out[i], bit = T(le.Uint64(padded[:])>>(bit&7)&mask), bit+width
	}
}

func unpackHighBitFirst[T small](out []T, data []byte, bit, width uint) {
	for i := range out {
		out[i] = 0
		for end := bit + width; bit < end; bit++ {
			out[i] = out[i]<<1 | T(data[bit>>3]>>(7-bit&7)&1)
		}
	}
}

// appendHybrid encodes values. Only runs that save some bytes are kept apart, as
// every change of run costs the reader time.
func appendHybrid[T small](dst []byte, values []T, width int) []byte {
	const maxPacked = 63 * groupValues // some readers expect a one-byte header on packed runs
	shortest := groupValues * max(8/width, 1)
	for len(values) > 0 {
		n := runAt(values)
		if n >= shortest || n == len(values) {
			dst = binary.AppendUvarint(dst, uint64(n)<<1)
			for shift := 0; shift < width; shift += 8 {
				dst = append(dst, byte(uint32(values[0])>>shift))
			}
		} else {
			for n = groupValues; n < min(len(values), maxPacked); n += groupValues {
				if next := values[n:]; len(next) >= shortest && isUniform(next) && runAt(next[:shortest]) == shortest {
					break
				}
			}
			dst = append(dst, byte(n/groupValues<<1|1))
			end := len(dst) + n/groupValues*width
			n = min(n, len(values))
			dst = appendPacked(dst, values[:n], width)
			dst = append(dst, make([]byte, end-len(dst))...)
		}
		values = values[n:]
	}
	return dst
}

// isUniform reports whether a group's values are all the same.
func isUniform[T small](v []T) bool {
	a := v[7]
	return (v[0]^a)|(v[1]^a)|(v[2]^a)|(v[3]^a)|(v[4]^a)|(v[5]^a)|(v[6]^a) == 0
}

func runAt[T small](values []T) int {
	n := 0
	if len(values) >= groupValues && isUniform(values) {
		// A run is at least twice as long if what follows it is the same bytes again.
		for n = groupValues; 2*n <= len(values) && bytes.Equal(arrow.GetBytes(values[:n]), arrow.GetBytes(values[n:2*n])); {
			n *= 2
		}
		if rest := values[n:]; len(rest) <= n && bytes.Equal(arrow.GetBytes(values[:len(rest)]), arrow.GetBytes(rest)) {
			return len(values)
		}
	}
	for n < len(values) && values[n] == values[0] {
		n++
	}
	return n
}

func appendPacked[T small](dst []byte, values []T, width int) []byte {
	if width <= 16 {
		w, at := uint(width)&31, len(dst)
		dst = slices.Grow(dst, len(values)/groupValues*width+16)
		room := dst[:cap(dst)]
		for ; len(values) >= groupValues; values, at = values[groupValues:], at+width {
			low := uint64(values[0]) | (uint64(values[1])|(uint64(values[2])|uint64(values[3])<<w)<<w)<<w
			high := uint64(values[4]) | (uint64(values[5])|(uint64(values[6])|uint64(values[7])<<w)<<w)<<w
			group := room[at : at+16]
			le.PutUint64(group, low|high<<(4*w))
			le.PutUint64(group[8:], high>>(64-4*w))
		}
		dst = room[:at]
	}
	var pending uint64
	var count uint
	for _, v := range values {
		pending |= uint64(v) << (count & 31)
		count += uint(width)
		if count >= 32 {
			dst = le.AppendUint32(dst, uint32(pending))
			pending, count = pending>>32, count-32
		}
	}
	for i := uint(0); i < count; i += 8 {
		dst = append(dst, byte(pending>>i))
	}
	return dst
}
