package hll

import (
	"bytes"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// couponsOf stands for distinct values.
func couponsOf(count int) []uint32 {
	random, coupons := rand.New(rand.NewPCG(1, 2)), make([]uint32, count)
	for i := range coupons {
		coupons[i] = uint32(bits.LeadingZeros64(random.Uint64()|2)+1)<<slotBits | random.Uint32()&slotMask
	}
	return coupons
}

func stored(lgK int, coupons []uint32) []byte {
	s := newSparse(lgK)
	s.addAll(coupons)
	return s.bytes()
}

func content(s *sketch) ([]uint32, []byte) {
	return slices.Sorted(slices.Values(s.coupons)), s.registers
}

func TestAUnionHasTheContentOfOneSketchOfAllValues(t *testing.T) {
	sizes := []int{0, 1, 7, 8, 90, 400, 50_000}
	for _, lgKs := range [][2]int{{4, 4}, {7, 12}, {12, 12}, {12, 10}, {10, 12}} {
		for _, baseSize := range sizes {
			for _, addedSize := range sizes {
				all := couponsOf(baseSize + addedSize)
				added := stored(lgKs[1], all[baseSize/2:])
				lgK := lgKs[0]
				if must(parse(added)).isDense() {
					lgK = min(lgK, lgKs[1])
				}

				got := must(parse(must(Union(stored(lgKs[0], all[:baseSize]), added))))

				want := newSparse(lgK)
				if must(parse(added)).isDense() {
					want.grow(math.MaxInt)
				}
				want.addAll(all)
				gotCoupons, gotRegisters := content(got)
				wantCoupons, wantRegisters := content(want)
				if !slices.Equal(gotCoupons, wantCoupons) || !bytes.Equal(gotRegisters, wantRegisters) {
					t.Errorf("lgK %v, %d and %d values: the content differs", lgKs, baseSize, addedSize)
				}
			}
		}
	}
}

func TestTheRunningEstimateLastsUntilTwoDenseSketchesMeet(t *testing.T) {
	all := couponsOf(3300)
	dense := must(Union(stored(12, all[3000:]), stored(12, all[:3000])))
	if got := must(parse(dense)); got.outOfOrder || math.Abs(got.running-3300) > 100 {
		t.Errorf("got the estimate %f, out of order: %t; want about 3300, in order", got.running, got.outOfOrder)
	}
	if !must(parse(must(Union(dense, dense)))).outOfOrder {
		t.Error("the union of two dense sketches is not marked as out of order")
	}
}

func soundSketches() [][]byte {
	withException := append(couponsOf(20), 40<<slotBits)
	return [][]byte{stored(12, couponsOf(3)), stored(12, couponsOf(9)), stored(4, withException)}
}

func TestASketchThatIsCutShortIsAnError(t *testing.T) {
	for _, data := range soundSketches() {
		for size := range len(data) {
			if _, err := Union(data, data[:size]); err == nil {
				t.Errorf("%d of the bytes %x were accepted", size, data)
			}
		}
	}
}

func FuzzUnion(f *testing.F) {
	sound := soundSketches()
	for _, data := range sound {
		for i := range data {
			f.Add(slices.Concat(data[:i], []byte{^data[i]}, data[i+1:]))
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, other := range sound {
			united, err := Union(data, other)
			if err != nil {
				return
			}
			if _, err := Union(united, data); err != nil {
				t.Errorf("the result cannot be united again: %v", err)
			}
		}
	})
}
