package fileindex

import (
	"math/bits"

	"github.com/RoaringBitmap/roaring/v2"
)

// bitSlices holds a number for some rows, as one set of rows for each bit. A set is a plain
// array of bits, made when it gets its first row.
type bitSlices struct {
	work *account
	rows int

	present []uint64
	slices  [64][]uint64
	largest uint64
}

func (s *bitSlices) set(row int, number uint64) {
	s.largest = max(s.largest, number)
	s.mark(&s.present, row)
	for ; number != 0; number &= number - 1 {
		s.mark(&s.slices[bits.TrailingZeros64(number)], row)
	}
}

func (s *bitSlices) mark(set *[]uint64, row int) {
	if *set == nil {
		*set = allocate[uint64](s.work, (s.rows+63)/64)
		if *set == nil {
			return
		}
	}
	(*set)[row>>6] |= 1 << (row & 63)
}

// move writes a set as a bitmap and frees it. It returns how many bytes were written.
func (s *bitSlices) move(set *[]uint64, to *buffer) int {
	defer free(s.work, set)
	return to.putBitmap(roaring.FromDense(*set, false))
}
