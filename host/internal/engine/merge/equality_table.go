package merge

import (
	"bytes"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/engine/rewrite"
)

const (
	blockBits   = 15 // a block holds 32 KiB of entries, or one larger entry
	placeBits   = 40 // of a slot; the rest are bits of the key's hash
	placeMask   = 1<<placeBits - 1
	entryHeader = 20 // the highest and the lowest sequence, and the key's length
	firstSlots  = 1 << 10
	slotBytes   = 9 // with its share of the filter
)

// keyTable maps whole keys to their sequences. Unlike a Go map it knows
// its size, and allocates nothing for a key.
type keyTable struct {
	held       *rewrite.MemoryCharge
	limit      int64
	slots      []uint64 // 0 if free, else one more than an entry's place
	filter     []uint64 // a Bloom filter: most rows match nothing, and slots outgrow the cache
	count      int
	blocks     [][]byte
	blockBytes int64
}

func newKeyTable(w *rewrite.Workspace, limit int64) *keyTable {
	return &keyTable{held: w.Hold(), limit: limit, slots: make([]uint64, firstSlots), filter: make([]uint64, firstSlots/8)}
}

func (t *keyTable) filterBits(hash uint64) (word *uint64, bits uint64) {
	return &t.filter[hash&uint64(len(t.filter)-1)], 1<<(hash>>40&63) | 1<<(hash>>46&63) | 1<<(hash>>52&63)
}

func (t *keyTable) occupy(slot *uint64, hash, content uint64) {
	word, bits := t.filterBits(hash)
	*slot, *word = content, *word|bits
}

func (t *keyTable) entry(slot uint64) (header, key []byte) {
	place := slot&placeMask - 1
	entry := t.blocks[place>>blockBits][place&(1<<blockBits-1):]
	return entry[:entryHeader], entry[entryHeader:][:be.Uint32(entry[16:])]
}

// slot returns where a key is, or the free slot where it would go.
func (t *keyTable) slot(key []byte, hash uint64) *uint64 {
	for i := hash; ; i++ {
		slot := &t.slots[i&uint64(len(t.slots)-1)]
		if *slot == 0 {
			return slot
		}
		if *slot&^placeMask == hash&^placeMask {
			if _, stored := t.entry(*slot); bytes.Equal(stored, key) {
				return slot
			}
		}
	}
}

func (t *keyTable) find(key []byte) (lowest, highest int64, ok bool) {
	hash := xxh3.Hash(key)
	if word, bits := t.filterBits(hash); *word&bits != bits {
		return 0, 0, false
	}
	slot := *t.slot(key, hash)
	if slot == 0 {
		return 0, 0, false
	}
	header, _ := t.entry(slot)
	return int64(be.Uint64(header[8:])), int64(be.Uint64(header)), true
}

// add reports false if there is no room for the key. An empty table always has room.
func (t *keyTable) add(r record) (bool, error) {
	hash := xxh3.Hash(r.key)
	slot := t.slot(r.key, hash)
	if *slot != 0 {
		header, _ := t.entry(*slot)
		be.PutUint64(header, uint64(max(r.sequence, int64(be.Uint64(header)))))
		be.PutUint64(header[8:], uint64(min(r.sequence, int64(be.Uint64(header[8:])))))
		return true, nil
	}
	if 4*t.count >= 3*len(t.slots) {
		if fits, err := t.reserve(2 * slotBytes * int64(len(t.slots))); !fits {
			return false, err
		}
		t.grow()
		slot = t.slot(r.key, hash)
	}
	size, last := entryHeader+len(r.key), len(t.blocks)-1
	if last < 0 || len(t.blocks[last])+size > 1<<blockBits {
		size = max(size, 1<<blockBits)
		if fits, err := t.reserve(int64(size)); !fits {
			return false, err
		}
		t.blocks, t.blockBytes, last = append(t.blocks, make([]byte, 0, size)), t.blockBytes+int64(size), last+1
	}
	block := t.blocks[last]
	t.occupy(slot, hash, hash&^placeMask|uint64(last<<blockBits+len(block)+1))
	block = be.AppendUint64(be.AppendUint64(block, uint64(r.sequence)), uint64(r.sequence))
	t.blocks[last] = append(be.AppendUint32(block, uint32(len(r.key))), r.key...)
	t.count++
	return true, nil
}

func (t *keyTable) reserve(more int64) (bool, error) {
	total := slotBytes*int64(len(t.slots)) + t.blockBytes + more
	if total > min(t.limit, placeMask/2) && t.count > 0 {
		return false, nil
	}
	err := t.held.Raise(total)
	return err == nil, err
}

func (t *keyTable) grow() {
	old := t.slots
	t.slots, t.filter = make([]uint64, 2*len(old)), make([]uint64, 2*len(t.filter))
	for _, slot := range old {
		if slot != 0 {
			_, key := t.entry(slot)
			hash := xxh3.Hash(key)
			t.occupy(t.slot(key, hash), hash, slot)
		}
	}
}

func (t *keyTable) each(use func(record) error) error {
	for _, slot := range t.slots {
		if slot == 0 {
			continue
		}
		header, key := t.entry(slot)
		highest, lowest := int64(be.Uint64(header)), int64(be.Uint64(header[8:]))
		err := use(record{key: key, sequence: highest})
		if err == nil && lowest < highest {
			err = use(record{key: key, sequence: lowest})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *keyTable) clear() {
	clear(t.slots)
	clear(t.filter)
	t.count, t.blocks, t.blockBytes = 0, nil, 0
}

func (t *keyTable) release() {
	t.slots, t.filter, t.blocks = nil, nil, nil
	t.held.Release()
}
