// Package binaryrow reads and writes Paimon's serialised rows, in which
// manifests keep partitions, keys and column bounds.
//
// A row is a big-endian field count, then, all little-endian: a header of null
// bits, a slot of eight bytes for each field, and the values that fit no slot.
package binaryrow

import "maintd/host/internal/base/schema"

const (
	countBytes = 4
	slotBytes  = 8
	// kindBits precede the null bits, and hold the row kind.
	kindBits = 8
	// inlineMark, in a slot's last byte, says that the value is in the slot.
	inlineMark = 0x80

	wideDecimalBytes = 16
	nanosPerMilli    = 1_000_000
)

// Empty returns the row of no fields.
func Empty() []byte { return make([]byte, countBytes+headerBytes(0)) }

func headerBytes(fields int) int { return (fields + kindBits + 63) / 64 * 8 }

func nullBit(field int) (index int, mask byte) {
	return (field + kindBits) / 8, 1 << ((field + kindBits) % 8)
}

// reserved is the room that a value of a fixed-size type takes outside its slot.
func reserved(t schema.Type) int {
	switch {
	case t.Kind == schema.Decimal && t.Precision > 18:
		return wideDecimalBytes
	case (t.Kind == schema.Timestamp || t.Kind == schema.TimestampTZ) && t.Precision > 3:
		return slotBytes
	default:
		return 0
	}
}
