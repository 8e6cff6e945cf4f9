package theta

import (
	"errors"
	"slices"
)

const (
	// The families whose serial form is a hash table, in which 0 is free.
	alphaFamily, quickSelectFamily = 1, 2
	compressedVersion              = 4
	// minBytes is the shortest form that DataSketches' union does not take for empty.
	minBytes = 16
)

// UnionBytes unites two stored sketches as DataSketches' default union does. Each
// may be compact, compressed or updatable, and of any size. The result is compact.
func UnionBytes(a, b []byte) ([]byte, error) {
	var united []uint64
	var theta uint64 = everything
	for _, data := range [][]byte{a, b} {
		hashes, bound, err := readSample(data)
		if err != nil {
			return nil, err
		}
		if bound == 0 || bound > everything {
			return nil, errDamaged
		}
		if slices.ContainsFunc(hashes, func(hash uint64) bool { return hash == 0 || hash > everything }) {
			return nil, errDamaged
		}
		united, theta = append(united, hashes...), min(theta, bound)
	}
	slices.Sort(united)
	below, _ := slices.BinarySearch(united, theta)
	united = slices.Compact(united[:below])
	if len(united) > nominal {
		united, theta = united[:nominal], united[nominal]
	}
	return compactForm(united, theta), nil
}

// readSample returns a sketch's hashes, in any order. Only those below theta count.
func readSample(data []byte) (hashes []uint64, theta uint64, err error) {
	if len(data) < minBytes {
		return nil, everything, nil
	}
	words, version, family, flags := int(data[0]&0x3f), data[1], data[2], data[5]
	switch {
	case version != serialVersion && version != compressedVersion || family < alphaFamily || family > compactFamily:
		return nil, 0, errors.New("it is not a Theta sketch of serial version 3 or 4")
	case flags&flagEmpty != 0:
		return nil, everything, nil
	case le.Uint16(data[6:]) != seedHash:
		return nil, 0, errSeed
	case words < 1 || words > 3 || len(data) < 8*words:
		return nil, 0, errDamaged
	case version == compressedVersion:
		return readCompressed(data, words)
	}
	count, theta := uint64(1), uint64(everything)
	if words > 1 {
		count = uint64(le.Uint32(data[8:]))
	}
	if words > 2 {
		theta = le.Uint64(data[16:])
	}
	slots, isTable := count, family == alphaFamily || family == quickSelectFamily
	if isTable {
		slots = 1 << min(data[4], 32)
	}
	body := data[8*words:]
	if slots > uint64(len(body)/8) {
		return nil, 0, errDamaged
	}
	hashes = make([]uint64, 0, min(count, slots))
	for i := range slots {
		if hash := le.Uint64(body[8*i:]); hash != 0 || !isTable {
			hashes = append(hashes, hash)
		}
	}
	return hashes, theta, nil
}

// readCompressed reads theta, if there is a second word; the count, in as many
// bytes as the header says; and the gaps between the hashes, highest bit first.
func readCompressed(data []byte, words int) (hashes []uint64, theta uint64, err error) {
	gapBits, countBytes, body := uint64(data[3]), int(data[4]), data[8*words:]
	if words > 2 || gapBits < 1 || gapBits > 63 || countBytes > 4 || countBytes > len(body) {
		return nil, 0, errDamaged
	}
	theta = everything
	if words == 2 {
		theta = le.Uint64(data[8:])
	}
	var stored [4]byte
	copy(stored[:], body[:countBytes])
	count, body := uint64(le.Uint32(stored[:])), body[countBytes:]
	if count*gapBits > 8*uint64(len(body)) {
		return nil, 0, errDamaged
	}
	var hash uint64
	for i := range min(count, nominal+1) { // no later hash can be in a union
		var gap uint64
		for bit := i * gapBits; bit < (i+1)*gapBits; bit++ {
			gap = gap<<1 | uint64(body[bit/8]>>(7-bit%8)&1)
		}
		hash += gap
		if gap == 0 || hash >= theta {
			return nil, 0, errDamaged
		}
		hashes = append(hashes, hash)
	}
	return hashes, theta, nil
}
