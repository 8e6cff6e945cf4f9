package merge

import (
	"cmp"
	"unicode/utf8"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// ZOrder interleaves the bits of some fields, as Iceberg's Spark action does.
type ZOrder struct {
	IDs []int
	// VarLength is how many bytes of a text or binary value count; zero means 8.
	VarLength int
	// MaxBytes cuts the interleaved key; zero does not.
	MaxBytes int
}

const (
	numberBytes  = 8
	maxVarLength = 1024
)

type zKeyer struct {
	leaves   []*column.Leaf
	parts    [][]byte // the current row's bytes, for each leaf
	longest  int
	maxBytes int
}

func (z *ZOrder) bind(layout *column.Layout) (*zKeyer, error) {
	if len(z.IDs) == 0 || z.VarLength < 0 || z.VarLength > maxVarLength || z.MaxBytes < 0 {
		return nil, fault.Unsupportedf("a z-order needs a column, from 1 to %d bytes of each text, and a positive size", maxVarLength)
	}
	k, total := &zKeyer{}, 0
	for _, id := range z.IDs {
		leaf, err := orderedLeaf(layout, id)
		if err != nil {
			return nil, err
		}
		if leaf.Type.Kind == schema.Decimal {
			return nil, fault.Unsupportedf("a z-order cannot use the decimal column %s; sort by it instead", leaf.Name())
		}
		width := numberBytes
		if leaf.Physical == column.ByteArray || leaf.Physical == column.FixedBytes {
			width = cmp.Or(z.VarLength, numberBytes)
		}
		k.leaves, k.parts = append(k.leaves, leaf), append(k.parts, make([]byte, width))
		k.longest, total = max(k.longest, width), total+width
	}
	k.maxBytes = min(cmp.Or(z.MaxBytes, total), total)
	return k, nil
}

func (z *zKeyer) appendKey(key []byte, batch *column.Batch, row int) ([]byte, error) {
	for i, leaf := range z.leaves {
		clear(z.parts[i])
		if c := batch.Columns[leaf.Index]; !c.IsNull(row) {
			putCoordinate(z.parts[i], leaf, c.Scalar(row))
		}
	}
	end := len(key) + z.maxBytes
	var pending byte
	for at, bits := 0, 0; at < z.longest && len(key) < end; at++ {
		for shift := 7; shift >= 0; shift-- {
			for _, part := range z.parts {
				if at >= len(part) {
					continue
				}
				pending = pending<<1 | part[at]>>shift&1
				bits++
				if bits%8 == 0 {
					key = append(key, pending)
				}
			}
		}
	}
	return key[:end], nil
}

// putCoordinate writes a value's place on its axis over zeros.
func putCoordinate(into []byte, leaf *column.Leaf, value []byte) {
	switch leaf.Type.Kind {
	case schema.Boolean:
		into[0] = 0x81 * value[0]
	case schema.Float, schema.Double:
		appendFloat(into[:0], column.Real(value))
	case schema.TimestampTZ:
		seconds, _ := leaf.Instant(value)
		appendInt(into[:0], seconds)
	case schema.Timestamp:
		seconds, nanos := leaf.Instant(value)
		appendInt(into[:0], seconds*1e6+nanos/1e3)
	case schema.String:
		n := min(len(into), len(value))
		for n > 0 && n < len(value) && !utf8.RuneStart(value[n]) { // only whole characters count
			n--
		}
		copy(into, value[:n])
	case schema.Binary, schema.Fixed, schema.UUID:
		copy(into, value)
	default:
		appendInt(into[:0], column.Int(value))
	}
}
