package theta

import (
	"encoding/binary"
	"errors"
)

// A compact sketch starts with one to three words of eight bytes. The first has
// their number, the version, the family, two unused bytes, the flags and a hash
// of the seed; the second the count of hashes; the third theta.
const (
	serialVersion = 3
	compactFamily = 3
	seedHash      = 0x93cc

	flagReadOnly = 1 << 1
	flagEmpty    = 1 << 2
	flagCompact  = 1 << 3
	flagOrdered  = 1 << 4
	flagSingle   = 1 << 5
)

var le = binary.LittleEndian

// Bytes returns the compact, ordered serial form.
func (s *Sketch) Bytes() []byte { return compactForm(s.sample()) }

func compactForm(hashes []uint64, theta uint64) []byte {
	var flags byte = flagReadOnly | flagCompact | flagOrdered
	var preamble []uint64
	switch {
	case theta != everything:
		preamble = []uint64{uint64(len(hashes)), theta}
	case len(hashes) == 0:
		return []byte{1, serialVersion, compactFamily, 0, 0, flags | flagEmpty, 0, 0}
	case len(hashes) == 1:
		flags |= flagSingle
	default:
		preamble = []uint64{uint64(len(hashes))}
	}
	data := le.AppendUint16([]byte{byte(1 + len(preamble)), serialVersion, compactFamily, 0, 0, flags}, seedHash)
	for _, word := range append(preamble, hashes...) {
		data = le.AppendUint64(data, word)
	}
	return data
}

var (
	errDamaged = errors.New("the Theta sketch is damaged")
	errSeed    = errors.New("the Theta sketch was made with another seed")
)

// Parse reads a compact sketch.
func Parse(data []byte) (*Sketch, error) {
	if len(data) < 8 || data[1] != serialVersion || data[2] != compactFamily {
		return nil, errors.New("it is not a compact Theta sketch of serial version 3")
	}
	s, words, count := New(), int(data[0]&0x3f), int64(1)
	switch {
	case data[5]&flagEmpty != 0:
		return s, nil
	case le.Uint16(data[6:]) != seedHash:
		return nil, errSeed
	case words < 1 || words > 3 || len(data) < 8*words:
		return nil, errDamaged
	}
	if words > 1 {
		count = int64(le.Uint32(data[8:]))
	}
	if words > 2 {
		s.theta = le.Uint64(data[16:])
	}
	theta, hashes := s.theta, data[8*words:]
	if theta == 0 || theta > everything || int64(len(hashes)) != 8*count {
		return nil, errDamaged
	}
	for ; len(hashes) > 0; hashes = hashes[8:] {
		hash := le.Uint64(hashes)
		if hash == 0 || hash >= theta {
			return nil, errDamaged
		}
		s.insert(hash)
	}
	return s, nil
}
