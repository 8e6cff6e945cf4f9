// Package theta counts distinct values in a sketch that Apache DataSketches can
// read and merge, with that library's default size and seed.
//
// A sketch keeps the smallest hashes that it has seen. What it reports depends
// only on the set of values: not on their order, nor on how they were divided
// among sketches that were merged.
package theta

import (
	"math"
	"slices"

	"github.com/twmb/murmur3"
)

const (
	seed = 9001
	// nominal hashes give a relative standard error of 1.6%.
	nominal  = 4096
	minSlots = 16
	maxSlots = 2 * nominal
	// everything is the theta of a sketch that has dropped no hash.
	everything = math.MaxInt64
)

// Sketch is a sample of a set.
type Sketch struct {
	theta uint64   // every hash below it is kept
	slots []uint64 // a table with linear probing, in which 0 is free
	count int
	// isShrunk says that slots is a plain list.
	isShrunk bool
}

// New returns an empty sketch.
func New() *Sketch { return &Sketch{theta: everything, slots: make([]uint64, minSlots)} }

// Add takes in a value. An empty one does not count, as in DataSketches.
func (s *Sketch) Add(value []byte) {
	if len(value) > 0 {
		hash, _ := murmur3.SeedSum128(seed, seed, value)
		s.insert(hash >> 1)
	}
}

func (s *Sketch) insert(hash uint64) {
	if hash >= s.theta || hash == 0 {
		return
	}
	if s.isShrunk {
		s.rebuild(maxSlots)
	}
	mask := uint64(len(s.slots) - 1)
	at := hash & mask
	for ; s.slots[at] != 0; at = (at + 1) & mask {
		if s.slots[at] == hash {
			return
		}
	}
	s.slots[at] = hash
	s.count++
	if s.count > len(s.slots)*3/4 {
		s.rebuild(min(2*len(s.slots), maxSlots))
	}
}

func (s *Sketch) rebuild(slots int) {
	hashes, theta := s.sample()
	*s = Sketch{theta: theta, slots: make([]uint64, slots)}
	for _, hash := range hashes {
		s.insert(hash)
	}
}

// sample returns, ascending, no more than the nominal number of hashes, and
// their theta.
func (s *Sketch) sample() (hashes []uint64, theta uint64) {
	hashes = make([]uint64, 0, s.count)
	for _, hash := range s.slots {
		if hash != 0 && hash < s.theta {
			hashes = append(hashes, hash)
		}
	}
	slices.Sort(hashes)
	if len(hashes) > nominal {
		return hashes[:nominal], hashes[nominal]
	}
	return hashes, s.theta
}

// Union takes in another sketch's values.
func (s *Sketch) Union(other *Sketch) {
	s.theta = min(s.theta, other.theta)
	for _, hash := range other.slots {
		s.insert(hash)
	}
}

// Estimate is the number of distinct values, which is exact up to 4,096.
func (s *Sketch) Estimate() float64 {
	hashes, theta := s.sample()
	return float64(len(hashes)) * (everything / float64(theta))
}

// Memory is how many bytes the sketch holds: at most 64 KiB.
func (s *Sketch) Memory() int64 { return 8 * int64(len(s.slots)) }

// Shrink halves the memory of a full sketch, until it is given further values.
func (s *Sketch) Shrink() {
	hashes, theta := s.sample()
	*s = Sketch{theta: theta, slots: slices.Clone(hashes), count: len(hashes), isShrunk: true}
}
