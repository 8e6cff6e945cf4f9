package sharedmap

import (
	"slices"
	"unicode/utf8"

	"maintd/host/internal/base/fault"
)

// Placement is how a row's entries are spread over the columns.
type Placement int

const (
	// LeastRecentlyUsed keeps a key in its column until another key needs that.
	LeastRecentlyUsed Placement = iota
	// Plain fills the columns in the order of the entries.
	Plain
	// Sequential fills them in the order in which the keys first appeared.
	Sequential
)

// Shredding is how one map is written.
type Shredding struct {
	Columns   int
	Placement Placement
}

// MaxColumns limits Shredding.Columns.
const MaxColumns = 16384

// placer numbers the keys of one map, and chooses their columns.
type placer struct {
	Shredding
	ids       map[string]int32
	keys      []placedKey // by id
	bytes     int64
	widestRow int

	residents []int32 // the last key in each column
	lastUsed  []int64
	rows      int64

	// The last row: the id of each entry and its column, and the id in each column. Either may be unused.
	entryIDs, entryColumns, mapping []int32
	order                           []int
}

type placedKey struct {
	home      int32   // the column that it last had, or unused
	columns   []int32 // all that it has had, ascending
	overflows bool
}

func newPlacer(shredding Shredding) *placer {
	none := slices.Repeat([]int32{unused}, shredding.Columns)
	return &placer{
		Shredding: shredding, ids: map[string]int32{},
		residents: none, mapping: slices.Clone(none), lastUsed: make([]int64, shredding.Columns),
	}
}

func (p *placer) idOf(key []byte) (int32, error) {
	if id, isKnown := p.ids[string(key)]; isKnown {
		return id, nil
	}
	if !utf8.Valid(key) {
		return 0, fault.Unsupportedf("it has a key that is not UTF-8, which a shredded map cannot store")
	}
	// The footer has the key again, as JSON, compressed and in base 64.
	const keyBytes, copies = 200, 6
	id := int32(len(p.keys))
	p.ids[string(key)] = id
	p.keys = append(p.keys, placedKey{home: unused})
	p.bytes += int64(keyBytes + copies*len(key))
	return id, nil
}

// place fills entryColumns and mapping for entryIDs.
func (p *placer) place() {
	p.rows++
	p.widestRow = max(p.widestRow, len(p.entryIDs))
	for i := range p.mapping {
		p.mapping[i] = unused
	}
	p.entryColumns, p.order = p.entryColumns[:0], p.order[:0]
	for entry, id := range p.entryIDs {
		p.entryColumns = append(p.entryColumns, unused)
		home := p.keys[id].home
		if p.Placement == LeastRecentlyUsed && home != unused && p.residents[home] == id && p.mapping[home] == unused {
			p.assign(entry, home)
		} else {
			p.order = append(p.order, entry)
		}
	}
	if p.Placement == Sequential {
		slices.SortStableFunc(p.order, func(a, b int) int { return int(p.entryIDs[a] - p.entryIDs[b]) })
	}
	free := p.Columns - (len(p.entryIDs) - len(p.order))
	for _, entry := range p.order {
		key := &p.keys[p.entryIDs[entry]]
		switch {
		// Of a key that comes twice, a look-up must find the first, so the second overflows.
		case free == 0 || key.home != unused && p.mapping[key.home] == p.entryIDs[entry]:
			key.overflows = true
			continue
		case p.Placement == LeastRecentlyUsed:
			p.assign(entry, int32(slices.Index(p.lastUsed, slices.Min(p.lastUsed))))
		default:
			p.assign(entry, int32(p.Columns-free))
		}
		free--
	}
}

func (p *placer) assign(entry int, column int32) {
	id := p.entryIDs[entry]
	key := &p.keys[id]
	p.entryColumns[entry] = column
	p.mapping[column], p.residents[column] = id, id
	p.lastUsed[column] = p.rows
	key.home = column
	if at, isListed := slices.BinarySearch(key.columns, column); !isListed {
		const columnBytes = 32
		key.columns = slices.Insert(key.columns, at, column)
		p.bytes += columnBytes
	}
}
