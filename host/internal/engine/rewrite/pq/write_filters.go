package pq

import (
	"bytes"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"unicode/utf8"

	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/rewrite/thrift"
)

// The longest bounds, and the largest bloom filter, that parquet-java writes by default.
const (
	chunkBoundBytes = 2047
	pageBoundBytes  = 64
	maxBloomBytes   = 1 << 20
)

// filterBounds returns bounds that readers may skip data by, or false if there
// are none. Engines disagree on where NaN and INT96 sort, so these get none.
func filterBounds(leaf *column.Leaf, s column.Stats, limit int) (low, high []byte, ok bool) {
	low, high = s.Min, s.Max
	switch {
	case low == nil || s.NaNs > 0 || leaf.Physical == column.Int96 || leaf.Width > chunkBoundBytes:
		return nil, nil, false
	case leaf.Physical == column.ByteArray:
		if len(high) > limit {
			high = above(prefix(high, limit))
			if high == nil {
				return nil, nil, false
			}
		}
		low = prefix(low, limit)
	}
	low, high = bytes.Clone(low), bytes.Clone(high)
	if leaf.Physical == column.Float || leaf.Physical == column.Double {
		const sign = 0x80 // a zero bound must cover both zeros
		if column.Real(low) == 0 {
			low[len(low)-1] = sign
		}
		if column.Real(high) == 0 {
			high[len(high)-1] = 0
		}
	}
	return low, high, true
}

// roundedOutwards makes bounds of those that column.Stats.Add has cut.
func roundedOutwards(leaf *column.Leaf, s column.Stats) column.Stats {
	if leaf.Physical != column.ByteArray {
		return s
	}
	s.Min = prefix(s.Min, column.MaxBoundBytes-1)
	if len(s.Max) == column.MaxBoundBytes {
		if s.Max = above(prefix(s.Max, column.MaxBoundBytes-1)); s.Max == nil {
			s.Min = nil
		}
	}
	return s
}

// prefix shortens a value, between characters if it is text.
func prefix(value []byte, limit int) []byte {
	if len(value) <= limit {
		return value
	}
	for end := limit; end > limit-utf8.UTFMax; end-- {
		if utf8.RuneStart(value[end]) {
			return value[:end]
		}
	}
	return value[:limit]
}

// above returns a short value that sorts after all that start with the given
// one, or nil. Text stays text.
func above(start []byte) []byte {
	isText := utf8.Valid(start)
	for len(start) > 0 {
		if isText {
			last, size := utf8.DecodeLastRune(start)
			start = start[:len(start)-size]
			if utf8.ValidRune(last + 1) {
				return utf8.AppendRune(slices.Clip(start), last+1)
			}
		} else {
			last := start[len(start)-1]
			start = start[:len(start)-1]
			if last < 0xff {
				return append(slices.Clip(start), last+1)
			}
		}
	}
	return nil
}

func chunkStatistics(leaf *column.Leaf, s column.Stats, exact bool) *thrift.Record {
	r := thrift.New().I64(3, s.Nulls)
	if low, high, ok := filterBounds(leaf, s, chunkBoundBytes); ok {
		r.Binary(5, high).Binary(6, low)
		r.Bool(7, exact && len(s.Max) <= chunkBoundBytes).Bool(8, exact && len(s.Min) <= chunkBoundBytes)
	}
	return r
}

// columnIndex gathers the bounds of a chunk's pages.
type columnIndex struct {
	unusable    bool
	allNull     []bool
	lows, highs [][]byte
	nulls       []int64
	bytes       int
}

func (x *columnIndex) add(leaf *column.Leaf, s column.Stats) {
	low, high, ok := filterBounds(leaf, s, pageBoundBytes)
	allNull := s.Nulls == s.Levels
	if x.unusable || !ok && !allNull || leaf.Type.Kind.IsGeospatial() {
		*x = columnIndex{unusable: true}
		return
	}
	x.allNull, x.nulls = append(x.allNull, allNull), append(x.nulls, s.Nulls)
	x.lows, x.highs = append(x.lows, low), append(x.highs, high)
	x.bytes += len(low) + len(high) + 5
}

func (x *columnIndex) encode(leaf *column.Leaf) []byte {
	if x.unusable {
		return nil
	}
	ascending, descending, previous := true, true, -1
	for i, allNull := range x.allNull {
		if allNull {
			continue
		}
		if previous >= 0 {
			low, high := leaf.Compare(x.lows[previous], x.lows[i]), leaf.Compare(x.highs[previous], x.highs[i])
			ascending, descending = ascending && low <= 0 && high <= 0, descending && low >= 0 && high >= 0
		}
		previous = i
	}
	order := 0
	if ascending {
		order = 1
	} else if descending {
		order = 2
	}
	return thrift.New().Bools(1, x.allNull).Binaries(2, x.lows).Binaries(3, x.highs).I32(4, order).I64s(5, x.nulls).Encode()
}

func appendBloomHashes(hashes []uint64, values *column.Column) []uint64 {
	for i := range values.Values() {
		hashes = append(hashes, BloomHash(values.Value(i)))
	}
	return hashes
}

var bloomSalts = [8]uint32{0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d, 0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31}

const bloomBlockBytes = 32

func bloomBytes(distinct int, falsePositives float64) int {
	wanted := -float64(distinct) / math.Log(1-math.Pow(falsePositives, 1.0/8))
	return 1 << bits.Len(uint(min(max(wanted, bloomBlockBytes), maxBloomBytes))-1)
}

// encodeBloom builds a split-block filter with its header, sized for the distinct hashes.
func encodeBloom(hashes []uint64, falsePositives float64) []byte {
	slices.Sort(hashes)
	hashes = slices.Compact(hashes)
	filter := make([]byte, bloomBytes(len(hashes), falsePositives))
	for _, hash := range hashes {
		block := filter[(hash>>32)*uint64(len(filter)/bloomBlockBytes)>>32*bloomBlockBytes:]
		for i, salt := range bloomSalts {
			word := block[4*i:]
			binary.LittleEndian.PutUint32(word, binary.LittleEndian.Uint32(word)|1<<(uint32(hash)*salt>>27))
		}
	}
	first := thrift.New().Struct(1, thrift.New()) // the one algorithm, hash and compression there is
	return append(thrift.New().I32(1, len(filter)).Struct(2, first).Struct(3, first).Struct(4, first).Encode(), filter...)
}
