// Package hll unites HyperLogLog sketches of Apache DataSketches, so that the result
// has the registers and the estimate that its Java library gives.
//
// A small sketch is sparse: it keeps a coupon for each value, in a list and later in
// a hash set. A large one is dense: it keeps registers.
//
// The project's own Go library cannot unite sketches of different sizes, and trusts
// the lengths that it reads.
package hll

import "math"

const (
	minLgK, maxLgK = 4, 21

	// A coupon has a register's value above the bits that choose the register.
	slotBits = 26
	slotMask = 1<<slotBits - 1
	maxValue = 1<<(32-slotBits) - 1

	lgListSize, lgFirstSetSize = 3, 5
	// A set grows to an eighth of the registers at most.
	lgRegistersPerCoupon = 3
)

type sketch struct {
	lgK int

	// coupons is the list or the set, in which 0 is free.
	coupons []uint32
	count   int

	registers []byte // nil while it is sparse
	// powers is the sum of 2^-register. It is in two parts, for registers below 32 and
	// the others, so that it stays exact.
	powers [2]float64
	// running is the historic inverse probability estimate, which depends on the order
	// of the coupons. It is void if outOfOrder, after a union of two dense sketches.
	running    float64
	outOfOrder bool
}

// Union adds one stored sketch to another, and returns a compact HLL_4 sketch. It
// has as many registers as base, or as added if that is dense and has fewer.
func Union(base, added []byte) ([]byte, error) {
	united, err := parse(base)
	if err != nil {
		return nil, err
	}
	other, err := parse(added)
	if err != nil {
		return nil, err
	}
	switch {
	case !other.isDense() && !united.isDense() && united.count == 0 && united.lgK == other.lgK:
		united = other // whose coupons keep their places
	case !other.isDense():
		united.addAll(other.coupons)
	case !united.isDense():
		other.shrink(united.lgK)
		other.addAll(united.coupons)
		united = other
	default:
		united.shrink(other.lgK)
		united.absorb(other.registers)
		united.running, united.outOfOrder = 0, true
	}
	return united.bytes(), nil
}

func newSparse(lgK int) *sketch { return &sketch{lgK: lgK, coupons: make([]uint32, 1<<lgListSize)} }

func (s *sketch) isDense() bool { return s.registers != nil }
func (s *sketch) isList() bool  { return len(s.coupons) == 1<<lgListSize }

func (s *sketch) addAll(coupons []uint32) {
	for _, coupon := range coupons {
		switch {
		case coupon == 0:
		case s.isDense():
			s.raise(coupon)
		default:
			s.collect(coupon)
		}
	}
}

// placeOf returns where a coupon is, or the free place where it belongs. The places
// are Java's, since they give the order in which coupons reach the registers.
func (s *sketch) placeOf(coupon uint32) uint32 {
	size := uint32(len(s.coupons))
	at, stride := coupon&(size-1), (coupon&slotMask)/size|1
	if s.isList() {
		at, stride = 0, 1
	}
	for s.coupons[at] != 0 && s.coupons[at] != coupon {
		at = (at + stride) & (size - 1)
	}
	return at
}

func (s *sketch) collect(coupon uint32) {
	at := s.placeOf(coupon)
	if s.coupons[at] == coupon {
		return
	}
	s.coupons[at] = coupon
	s.count++

	size := len(s.coupons)
	switch {
	case s.isList() && s.count == size:
		s.grow(1 << lgFirstSetSize)
	case !s.isList() && 4*s.count > 3*size:
		s.grow(2 * size)
	}
}

// grow moves the coupons to a set of that size, or to registers if it would be too large.
func (s *sketch) grow(size int) {
	coupons, count := s.coupons, s.count
	if size <= 1<<(s.lgK-lgRegistersPerCoupon) {
		s.coupons, s.count = make([]uint32, size), 0
		s.addAll(coupons)
		return
	}
	*s = sketch{lgK: s.lgK, registers: make([]byte, 1<<s.lgK)}
	s.sumPowers()
	s.addAll(coupons)
	s.running = valuesBehind(count)
}

// valuesBehind estimates how many values gave so many distinct coupons. Two values
// have the same slot once in 2^26 times, and then the same register once in three.
func valuesBehind(coupons int) float64 {
	n := float64(coupons)
	return n + n*(n-1)/2/(3<<slotBits)
}

func (s *sketch) raise(coupon uint32) {
	slot, value := int(coupon)&(len(s.registers)-1), byte(coupon>>slotBits)
	before := s.registers[slot]
	if value <= before {
		return
	}
	s.running += float64(len(s.registers)) / (s.powers[0] + s.powers[1])
	s.powers[before/32] -= math.Ldexp(1, -int(before))
	s.powers[value/32] += math.Ldexp(1, -int(value))
	s.registers[slot] = value
}

// shrink leaves a dense sketch with 2^lgK registers at most.
func (s *sketch) shrink(lgK int) {
	if lgK < s.lgK {
		registers := s.registers
		s.lgK, s.registers = lgK, make([]byte, 1<<lgK)
		s.absorb(registers)
	}
}

// absorb takes in at least as many registers as the sketch has.
func (s *sketch) absorb(registers []byte) {
	for slot, value := range registers {
		slot &= len(s.registers) - 1
		s.registers[slot] = max(s.registers[slot], value)
	}
	s.sumPowers()
}

func (s *sketch) histogram() (counts [maxValue + 1]int) {
	for _, value := range s.registers {
		counts[value]++
	}
	return counts
}

func (s *sketch) sumPowers() {
	s.powers = [2]float64{}
	for value, count := range s.histogram() {
		s.powers[value/32] += math.Ldexp(float64(count), -value)
	}
}
