// Package bitmap checks and unites Roaring bitmaps in the forms in which Java
// stores them.
//
// A union works on one container at a time, so it takes memory in proportion to
// the stored bytes, however many values they stand for.
package bitmap

import (
	"encoding/binary"
	"fmt"

	"github.com/RoaringBitmap/roaring/v2"
)

var le = binary.LittleEndian

// kind is how a container stores its values, numbered as in the 64-bit form.
type kind uint8

const (
	runs kind = iota
	bitset
	array
)

// container has the values that differ only in their low 16 bits.
type container struct {
	key    uint64 // the other bits
	kind   kind
	values int
	body   []byte // the same in both forms
}

// Union32 unites two bitmaps in the portable 32-bit form.
func Union32(a, b []byte) ([]byte, error) {
	containers, err := union(readPortable, a, b)
	if err != nil {
		return nil, fmt.Errorf("the 32-bit Roaring bitmap is damaged: %w", err)
	}
	return writePortable(containers...), nil
}

// Union64 unites two bitmaps in the form of Java's Roaring64Bitmap, which is not
// the portable 64-bit form.
func Union64(a, b []byte) ([]byte, error) {
	containers, err := union(readTree, a, b)
	if err != nil {
		return nil, fmt.Errorf("the 64-bit Roaring bitmap is damaged: %w", err)
	}
	return writeTree(containers), nil
}

func union(read func([]byte) ([]container, error), a, b []byte) ([]container, error) {
	left, err := read(a)
	if err != nil {
		return nil, err
	}
	right, err := read(b)
	if err != nil {
		return nil, err
	}
	united := make([]container, 0, max(len(left), len(right)))
	for len(left) > 0 && len(right) > 0 {
		switch {
		case left[0].key < right[0].key:
			united, left = append(united, left[0]), left[1:]
		case left[0].key > right[0].key:
			united, right = append(united, right[0]), right[1:]
		default:
			both, err := unite(left[0], right[0])
			if err != nil {
				return nil, err
			}
			united, left, right = append(united, both), left[1:], right[1:]
		}
	}
	return append(append(united, left...), right...), nil
}

// unite takes two containers with the same key.
func unite(a, b container) (container, error) {
	var left, right roaring.Bitmap
	if _, err := left.FromBuffer(writePortable(a)); err != nil {
		return container{}, err
	}
	if _, err := right.FromBuffer(writePortable(b)); err != nil {
		return container{}, err
	}
	both := roaring.Or(&left, &right)
	both.RunOptimize()
	stored, err := both.ToBytes()
	if err != nil {
		return container{}, err
	}
	var united container
	_, err = walkPortable(stored, func(c container) { united = c })
	united.key = a.key
	return united, err
}
