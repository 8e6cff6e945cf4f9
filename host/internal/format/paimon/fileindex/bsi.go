package fileindex

import (
	"math"
	"math/bits"

	"maintd/host/internal/base/schema"
)

const bsiVersion = 1

// bsi is a bit-sliced index of the values themselves. The negative ones are apart, by their magnitude.
type bsi struct{ positive, negative bitSlices }

func defineBSI(t schema.Type, _ settings) (startBuilder, error) {
	if !isCounted(t) && t.Kind != schema.Decimal {
		return nil, unsupported(t)
	}
	if hasNanos(t) {
		return nil, errLosesNanos
	}
	return func(work *account, _ keyFormat, rows int) builder {
		return &bsi{positive: bitSlices{work: work, rows: rows}, negative: bitSlices{work: work, rows: rows}}
	}, nil
}

func (x *bsi) add(row int, key []byte) error {
	switch n := signed(key); {
	case n == math.MinInt64:
		return errBeyond64Bits
	case n < 0:
		x.negative.set(row, uint64(-n))
	default:
		x.positive.set(row, uint64(n))
	}
	return nil
}

func (x *bsi) write(to *buffer) {
	to.putByte(bsiVersion)
	to.putInts(x.positive.rows)
	for _, half := range []*bitSlices{&x.positive, &x.negative} {
		to.putBool(half.present != nil)
		if half.present == nil {
			continue
		}
		to.putByte(bsiVersion)
		to.putLong(0) // what was subtracted from each value
		to.putLong(int64(half.largest))
		half.move(&half.present, to)
		count := bits.Len64(half.largest)
		to.putInts(count)
		for i := range count {
			half.move(&half.slices[i], to)
		}
	}
}
