package fileindex

import (
	"fmt"
	"math"

	"github.com/cespare/xxhash/v2"

	"maintd/host/internal/base/schema"
)

const (
	defaultItems = 1_000_000
	defaultFPP   = 0.1

	maxBloomBits = math.MaxInt32 - 8
	// maxBloomHashes is the most that Java reads back rightly.
	maxBloomHashes = 127
)

// bloomFilter is sized by the table's options, whatever the file holds.
type bloomFilter struct {
	keys   keyFormat
	hashes int
	bits   []byte
}

func defineBloomFilter(t schema.Type, s settings) (startBuilder, error) {
	if !isCounted(t) && !isFloat(t) && t.Kind != schema.String && t.Kind != schema.Binary {
		return nil, unsupported(t)
	}
	items := float64(s.Int(s.key("items"), defaultItems))
	fpp := s.Ratio(s.key("fpp"), defaultFPP)
	wantedBits := -items * math.Log(fpp) / (math.Ln2 * math.Ln2)
	unusable := fmt.Errorf("%s and %s must give a filter of at most 256 MiB and %d hashes",
		s.key("items"), s.key("fpp"), maxBloomHashes)
	if items < 1 || wantedBits > maxBloomBits {
		return nil, unusable
	}
	size := int(wantedBits)/8 + 1
	hashes := max(int(math.Round(float64(8*size)/items*math.Ln2)), 1)
	if hashes > maxBloomHashes {
		return nil, unusable
	}
	return func(work *account, keys keyFormat, _ int) builder {
		return &bloomFilter{keys: keys, hashes: hashes, bits: allocate[byte](work, size)}
	}, nil
}

func (f *bloomFilter) add(_ int, key []byte) error {
	var hash uint64
	if f.keys.width == 0 {
		hash = xxhash.Sum64(key)
	} else {
		hash = uint64(wangHash(signed(key)))
	}
	// Each further hash is the one before, plus the upper half.
	combined, step, size := int32(hash), int32(hash>>32), uint32(8*len(f.bits))
	for range f.hashes {
		combined += step
		bit := uint32(max(combined, ^combined)) % size
		f.bits[bit/8] |= 1 << (bit % 8)
	}
	return nil
}

// wangHash is Thomas Wang's 64-bit mix. Paimon's shifts to the right keep the sign.
func wangHash(n int64) int64 {
	n = n<<21 - n - 1
	n ^= n >> 24
	n *= 265
	n ^= n >> 14
	n *= 21
	n ^= n >> 28
	return n + n<<31
}

func (f *bloomFilter) write(to *buffer) {
	to.putInts(f.hashes)
	to.put(f.bits)
}
