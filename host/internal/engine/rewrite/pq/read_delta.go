package pq

import (
	"encoding/binary"
	"errors"
	"math"

	"maintd/host/internal/engine/rewrite/column"
)

var errDelta = errors.New("a delta-encoded page is damaged")

// deltaInts decodes DELTA_BINARY_PACKED: a first value, and then blocks of the differences
// between neighbours. A block has its least difference, and miniblocks of what each adds to that.
//
// All sums wrap around in 64 bits, and an INT32 is their lower half. That is right whether
// the writer let its differences overflow 32 bits or not. It takes no memory for a block.
type deltaInts struct {
	rest []byte // after the current miniblock
	left int    // values

	miniblocks, miniblockValues int
	last, minDelta              uint64
	isFirst                     bool
	widths                      []byte // of the block's later miniblocks

	packed      []byte // from the current miniblock's start to the end of the data
	width, bit  uint
	inMiniblock int

	widest uint
	// isIrregular says that parquet-java would not have laid the values out in this way.
	isIrregular bool
}

// start reads the header of values in a page of so many levels.
func (d *deltaInts) start(data []byte, levels int) error {
	const usualBlockValues, usualMiniblocks = 128, 4
	var header [3]uint64
	for i := range header {
		value, size := binary.Uvarint(data)
		if size <= 0 || value > math.MaxInt32 {
			return errDelta
		}
		header[i], data = value, data[size:]
	}
	blockValues, miniblocks, total := int(header[0]), int(header[1]), int(header[2])
	first, size := binary.Varint(data)
	if size <= 0 || total > levels || blockValues == 0 || miniblocks == 0 || blockValues%(miniblocks*groupValues) != 0 {
		return errDelta
	}
	*d = deltaInts{
		rest: data[size:], left: total, last: uint64(first), isFirst: true,
		miniblocks: miniblocks, miniblockValues: blockValues / miniblocks,
		isIrregular: blockValues != usualBlockValues || miniblocks != usualMiniblocks,
	}
	return nil
}

// nextMiniblock expects that some of the values that are left are in it. The widths
// of miniblocks beyond the last value may be anything, and are never looked at.
func (d *deltaInts) nextMiniblock() error {
	if len(d.widths) == 0 {
		minDelta, size := binary.Varint(d.rest)
		if size <= 0 || len(d.rest)-size < d.miniblocks {
			return errDelta
		}
		d.minDelta = uint64(minDelta)
		d.widths, d.rest = d.rest[size:size+d.miniblocks], d.rest[size+d.miniblocks:]
	}
	d.width, d.widths = uint(d.widths[0]), d.widths[1:]
	d.inMiniblock = min(d.miniblockValues, d.left)
	if d.width > 64 || d.inMiniblock*int(d.width) > 8*len(d.rest) {
		return errDelta
	}
	size := d.miniblockValues / 8 * int(d.width)
	if size > len(d.rest) { // some writers leave off the last one's padding
		size, d.isIrregular = len(d.rest), true
	}
	d.packed, d.bit, d.rest = d.rest, 0, d.rest[size:]
	d.widest = max(d.widest, d.width)
	return nil
}

// following returns the bytes after all the values of a decoder that was just started.
func (d deltaInts) following() ([]byte, error) {
	for d.left--; d.left > 0; d.left -= d.inMiniblock {
		if err := d.nextMiniblock(); err != nil {
			return nil, err
		}
	}
	return d.rest, nil
}

func readDeltas[T int32 | int64](d *deltaInts, out []T) error {
	if len(out) > d.left {
		return errLevels
	}
	if d.isFirst && len(out) > 0 {
		out[0], out = T(d.last), out[1:]
		d.isFirst = false
		d.left--
	}
	for len(out) > 0 {
		if d.inMiniblock == 0 {
			if err := d.nextMiniblock(); err != nil {
				return err
			}
		}
		run := out[:min(len(out), d.inMiniblock)]
		value, bit := d.last, d.bit
		for i := range run {
			value += d.minDelta + bitsAt(d.packed, bit, d.width)
			run[i] = T(value)
			bit += d.width
		}
		d.last, d.bit = value, bit
		d.inMiniblock -= len(run)
		d.left -= len(run)
		out = out[len(run):]
	}
	return nil
}

// bitsAt reads a number of up to 64 bits, which may lie in nine bytes.
func bitsAt(data []byte, bit, width uint) uint64 {
	data = data[bit>>3:]
	var padded [9]byte
	if len(data) < len(padded) {
		copy(padded[:], data)
		data = padded[:]
	}
	shift := bit & 7
	return (le.Uint64(data)>>shift | uint64(data[8])<<(64-shift)) & (1<<width - 1)
}

// deltaArrays decodes DELTA_LENGTH_BYTE_ARRAY, which is all lengths and then all bytes,
// and DELTA_BYTE_ARRAY. That begins with how much each value shares with the one before.
type deltaArrays struct {
	hasPrefixes       bool
	prefixes, lengths deltaInts
	rest              []byte // the bytes of the values that are left

	prefixBuffer, lengthBuffer []int32
	previous                   []byte
	held                       holding // for previous
}

func (d *deltaArrays) start(c *cursor, data []byte) (err error) {
	d.hasPrefixes = c.page.encoding == deltaByteArray
	if !c.chunk.carriesPrefixes {
		d.previous = d.previous[:0]
	}
	if d.hasPrefixes {
		if err := d.prefixes.start(data, c.page.levels); err != nil {
			return err
		}
		if data, err = d.prefixes.following(); err != nil {
			return err
		}
	}
	if err := d.lengths.start(data, c.page.levels); err != nil {
		return err
	}
	d.rest, err = d.lengths.following()
	return err
}

// read appends n values.
func (d *deltaArrays) read(c *cursor, to *column.Column, n int) error {
	if err := readDeltas(&d.lengths, sized(&d.lengthBuffer, n)); err != nil {
		return err
	}
	if d.hasPrefixes {
		if err := readDeltas(&d.prefixes, sized(&d.prefixBuffer, n)); err != nil {
			return err
		}
	}
	for i, length := range d.lengthBuffer {
		if length < 0 || int(length) > len(d.rest) {
			return errDelta
		}
		value := d.rest[:length]
		d.rest = d.rest[length:]
		if d.hasPrefixes {
			if err := d.join(c.resources, int(d.prefixBuffer[i]), value); err != nil {
				return err
			}
			value = d.previous
		}
		if width := to.Leaf.Width; width > 0 && len(value) != width {
			return errDelta
		}
		if err := c.admit(to, len(value)); err != nil {
			return err
		}
		to.AppendValue(value)
	}
	return nil
}

// join turns the previous value into the next.
func (d *deltaArrays) join(resources Resources, prefix int, suffix []byte) error {
	if prefix < 0 || prefix > len(d.previous) {
		return errDelta
	}
	if size := prefix + len(suffix); size > cap(d.previous) {
		if err := d.held.raise(resources, 2*int64(size)); err != nil {
			return err
		}
	}
	d.previous = append(d.previous[:prefix], suffix...)
	return nil
}
