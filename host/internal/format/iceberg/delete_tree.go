package iceberg

import (
	"cmp"
	"fmt"
	"slices"
	"sort"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/table"
)

// keyRange is what a file's metrics say of a column that equality deletes compare.
type keyRange struct {
	id                 int
	mayBeNull, allNull bool
	lower, upper       schema.Value // both or neither
}

func keyRanges(e *manifest.Entry, fields []schema.Field) []keyRange {
	if len(fields) == 0 {
		return nil
	}
	types := make(map[int]schema.Type, len(fields))
	for _, f := range fields {
		types[f.ID] = f.Type
	}
	all, ranges := e.Stats(types), make([]keyRange, len(fields))
	for i, f := range fields {
		stats, ok := all[f.ID]
		if !ok {
			stats = schema.UnknownStats
		}
		r := keyRange{id: f.ID, mayBeNull: !f.Required && stats.Nulls != 0}
		r.allNull = r.mayBeNull && stats.Nulls > 0 && stats.Nulls == e.ValueCount(f.ID)
		// Writers order UUIDs in two ways, so their bounds prove nothing.
		if stats.Lower != nil && stats.Upper != nil && f.Type.Kind != schema.UUID {
			r.lower, r.upper = stats.Lower, stats.Upper
		}
		ranges[i] = r
	}
	return ranges
}

// shape is equal for the deletes that only sequence numbers and bounds tell apart.
func (d *deleteFile) shape() string {
	shape := fmt.Append(nil, d.isEquality, d.unreadable)
	for _, key := range d.keys {
		shape = fmt.Appendln(shape, key.id, key.mayBeNull, key.allNull, key.lower == nil)
	}
	return string(shape)
}

// probe is what a delete of a certain shape needs in order to apply to a file.
type probe struct {
	sequence int64      // at least
	overlaps []keyRange // by key column; one without bounds asks nothing
}

// newProbe reports false if null counts rule out all deletes of the shape.
func newProbe(f *table.File, like *deleteFile) (probe, bool) {
	entry := entryOf(f)
	p := probe{sequence: f.MinSequence, overlaps: make([]keyRange, len(like.keys))}
	// A shared position delete with the sequence number that a compaction started
	// from was there before the outputs, so it cannot name them. Counting it, as
	// Java does, would have them rewritten once more.
	if like.isEquality || entry.isCompacted {
		p.sequence++
	}
	for i, deleted := range like.keys {
		at := slices.IndexFunc(entry.keys, func(r keyRange) bool { return r.id == deleted.id })
		if at < 0 {
			continue
		}
		switch data := entry.keys[at]; {
		case data.mayBeNull && deleted.mayBeNull:
		case data.allNull || deleted.allNull:
			return p, false
		case deleted.lower != nil:
			p.overlaps[i] = data
		}
	}
	return p, true
}

// deleteTree is a k-d tree of deletes of one scope and shape. A streaming writer
// leaves as many delete files as data files, which are too many to compare in pairs.
type deleteTree struct {
	like *deleteFile
	// axes holds, in order, all the deletes' sequence numbers, and then their lower
	// and their upper bounds of each key column.
	axes [][]schema.Value
	root *box
}

// point is a delete with its rank on each axis.
type point struct {
	*deleteFile
	ranks []int
}

// box is a node of the tree. It has halves unless its points are all equal.
type box struct {
	points []point
	spans  []span // by axis
	halves [2]*box
}

// span is the ranks from first to last, both included.
type span struct{ first, last int }

func (d *deleteFile) coordinate(axis int) schema.Value {
	switch {
	case axis == 0:
		return d.sequence
	case axis%2 == 1:
		return d.keys[axis/2].lower
	default:
		return d.keys[axis/2-1].upper
	}
}

func newDeleteTree(deletes []*deleteFile) *deleteTree {
	t := &deleteTree{like: deletes[0], axes: make([][]schema.Value, 1+2*len(deletes[0].keys))}
	points := make([]point, len(deletes))
	for axis := range t.axes {
		for _, d := range deletes {
			t.axes[axis] = append(t.axes[axis], d.coordinate(axis))
		}
		slices.SortFunc(t.axes[axis], schema.Compare)
		for i, d := range deletes {
			points[i] = point{d, append(points[i].ranks, t.below(axis, d.coordinate(axis)))}
		}
	}
	t.root = newBox(points)
	return t
}

// below counts the values on an axis that are less than the given one.
func (t *deleteTree) below(axis int, value schema.Value) int {
	n, _ := slices.BinarySearchFunc(t.axes[axis], value, schema.Compare)
	return n
}

func newBox(points []point) *box {
	b, widest := &box{points: points, spans: make([]span, len(points[0].ranks))}, 0
	for axis := range b.spans {
		s := span{points[0].ranks[axis], points[0].ranks[axis]}
		for _, p := range points {
			s = span{min(s.first, p.ranks[axis]), max(s.last, p.ranks[axis])}
		}
		if b.spans[axis] = s; s.last-s.first > b.spans[widest].last-b.spans[widest].first {
			widest = axis
		}
	}
	if s := b.spans[widest]; s.last > s.first {
		slices.SortFunc(points, func(p, q point) int { return cmp.Compare(p.ranks[widest], q.ranks[widest]) })
		b.halves = [2]*box{newBox(points[:len(points)/2]), newBox(points[len(points)/2:])}
	}
	return b
}

// find counts the deletes that meet a probe. Given a set, it adds them to it, and
// may leave out of the count those that were there.
func (t *deleteTree) find(p probe, set *deleteSet) int {
	count := len(t.root.points)
	wanted := slices.Repeat([]span{{0, count}}, len(t.axes))
	wanted[0].first = t.below(0, p.sequence)
	for i, data := range p.overlaps {
		if lowers := t.axes[2*i+1]; data.lower != nil {
			wanted[2*i+1].last = sort.Search(count, func(n int) bool { return schema.Compare(lowers[n], data.upper) > 0 }) - 1
			wanted[2*i+2].first = t.below(2*i+2, data.lower)
		}
	}
	return t.root.find(wanted, set)
}

func (b *box) find(wanted []span, set *deleteSet) int {
	all := true
	for axis, s := range b.spans {
		if s.last < wanted[axis].first || s.first > wanted[axis].last {
			return 0
		}
		all = all && s.first >= wanted[axis].first && s.last <= wanted[axis].last
	}
	switch {
	case set != nil && set.whole[b]:
		return 0
	case !all:
		n := b.halves[0].find(wanted, set) + b.halves[1].find(wanted, set)
		if set != nil && set.whole[b.halves[0]] && set.whole[b.halves[1]] {
			set.whole[b] = true
		}
		return n
	case set != nil:
		for _, p := range b.points {
			set.add(p.deleteFile)
		}
		set.whole[b] = true
	}
	return len(b.points)
}

// deleteSet gathers deletes. A nil one ignores them.
type deleteSet struct {
	list  []*deleteFile
	has   map[*deleteFile]bool
	whole map[*box]bool // those that need no further search
}

func (s *deleteSet) add(d *deleteFile) {
	if s != nil && !s.has[d] {
		s.has[d], s.list = true, append(s.list, d)
	}
}
