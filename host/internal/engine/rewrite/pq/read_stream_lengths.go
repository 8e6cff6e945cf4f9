package pq

import (
	"encoding/binary"
	"slices"
)

// maxLengthsBlock is far above the 128 to 2,048 values that writers give a block.
const maxLengthsBlock = 1 << 16

// readLengths takes at most so many lengths in DELTA_BINARY_PACKED, and not a byte more, from a stream.
func readLengths(s *pageStream, most int) ([]int32, error) {
	var header [3]uint64
	for i := range header {
		var err error
		if header[i], err = binary.ReadUvarint(s); err != nil {
			return nil, err
		}
	}
	block, miniblocks, count := header[0], header[1], header[2]
	if block == 0 || block > maxLengthsBlock || miniblocks == 0 || miniblocks > block || block%(8*miniblocks) != 0 || count > uint64(most) {
		return nil, errDelta
	}
	first, err := binary.ReadVarint(s)
	if err != nil {
		return nil, err
	}
	lengths := append(make([]int32, 0, count+block), int32(first))
	widths, each := make([]byte, miniblocks), int(block/miniblocks)
	packed := make([]byte, 8*each)
	for len(lengths) < int(count) {
		least, err := binary.ReadVarint(s)
		if err != nil {
			return nil, err
		}
		if err := s.fill(widths); err != nil {
			return nil, err
		}
		for i := 0; i < len(widths) && len(lengths) < int(count); i++ {
			width := int(widths[i])
			if width > 64 {
				return nil, errDelta
			}
			if err := s.fill(packed[:each*width/8]); err != nil {
				return nil, err
			}
			for at := range each {
				delta := bitsAt(packed, uint(at*width), uint(width))
				lengths = append(lengths, lengths[len(lengths)-1]+int32(least)+int32(delta))
			}
		}
	}
	lengths = lengths[:count]
	if slices.ContainsFunc(lengths, func(n int32) bool { return n < 0 }) {
		return nil, errDelta
	}
	return lengths, nil
}
