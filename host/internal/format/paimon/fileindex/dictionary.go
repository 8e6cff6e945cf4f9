package fileindex

import (
	"bytes"
	"iter"
	"slices"

	"github.com/zeebo/xxh3"
)

const minSlots = 64

// dictionary gathers a column's distinct keys, and the rows of each. It takes four bytes
// for each row, and a few flat arrays where a map of bitmaps would take ten times as much.
type dictionary struct {
	work *account
	keys keyFormat

	// A key's id is its place in the order of arrival.
	stored []byte   // all keys, by id
	ends   []uint32 // of each in stored, unless they have one width
	chains []chain  // by id
	// slots is a hash table of ids plus one.
	slots []uint32
	// links has, for each row, the next row with the same key. The last links to itself. Rows count
	// from 1 here, so that 0 can mark a null.
	links []uint32
}

// chain is the first and the last row that has a key.
type chain struct{ first, last uint32 }

func newDictionary(work *account, keys keyFormat, rows int) *dictionary {
	return &dictionary{
		work: work, keys: keys, slots: allocate[uint32](work, minSlots), links: allocate[uint32](work, rows),
	}
}

func (d *dictionary) rows() int { return len(d.links) }

func (d *dictionary) key(id uint32) []byte {
	if width := d.keys.width; width > 0 {
		return d.stored[int(id)*width:][:width]
	}
	if id == 0 {
		return d.stored[:d.ends[0]]
	}
	return d.stored[d.ends[id-1]:d.ends[id]]
}

// slotOf returns the slot that has a key, or the empty one where it belongs.
func (d *dictionary) slotOf(key []byte) *uint32 {
	mask := uint64(len(d.slots) - 1)
	at := xxh3.Hash(key) & mask
	for d.slots[at] != 0 && !bytes.Equal(d.key(d.slots[at]-1), key) {
		at = (at + 1) & mask
	}
	return &d.slots[at]
}

func (d *dictionary) add(row int, key []byte) error {
	d.links[row] = uint32(row) + 1
	slot := d.slotOf(key)
	if *slot != 0 {
		rows := &d.chains[*slot-1]
		d.links[rows.last] = uint32(row) + 1
		rows.last = uint32(row)
		return nil
	}
	if len(d.stored)+len(key) > maxBodyBytes {
		return errTooLong
	}
	extend(d.work, &d.stored, key...)
	if d.keys.width == 0 {
		extend(d.work, &d.ends, uint32(len(d.stored)))
	}
	extend(d.work, &d.chains, chain{uint32(row), uint32(row)})
	*slot = uint32(len(d.chains))
	if len(d.chains) > len(d.slots)/4*3 {
		d.doubleSlots()
	}
	return nil
}

func (d *dictionary) doubleSlots() {
	size := 2 * len(d.slots)
	free(d.work, &d.slots)
	d.slots = allocate[uint32](d.work, size)
	if d.slots == nil {
		return
	}
	for id := range uint32(len(d.chains)) {
		*d.slotOf(d.key(id)) = id + 1
	}
}

// sortedIDs returns the ids in the order of their keys. No key can be added afterwards.
func (d *dictionary) sortedIDs() []uint32 {
	ids := d.slots[:len(d.chains)]
	for i := range ids {
		ids[i] = uint32(i)
	}
	slices.SortFunc(ids, func(a, b uint32) int { return d.keys.compare(d.key(a), d.key(b)) })
	return ids
}

// rowsOf yields the rows that have a key, in order. The caller may overwrite the link of the row that it is given.
func (d *dictionary) rowsOf(id uint32) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		for row := d.chains[id].first; ; {
			next := d.links[row] - 1
			if !yield(row) || next == row {
				return
			}
			row = next
		}
	}
}

// nulls yields the rows that have no key, in order.
func (d *dictionary) nulls(yield func(uint32) bool) {
	for row, link := range d.links {
		if link == 0 && !yield(uint32(row)) {
			return
		}
	}
}
