package scan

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
	ID                 int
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
		r := keyRange{ID: f.ID, mayBeNull: !f.Required && stats.Nulls != 0}
		r.allNull = r.mayBeNull && stats.Nulls > 0 && stats.Nulls == e.ValueCount(f.ID)
		// Writers order UUIDs in two ways, so their bounds prove nothing.
		if stats.Lower != nil && stats.Upper != nil && f.Type.Kind != schema.UUID {
			r.lower, r.upper = stats.Lower, stats.Upper
		}
		ranges[i] = r
	}
	return ranges
}

// shape is equal for deletes that differ only in their sequence numbers and bounds.
func (d *DeleteFile) shape() string {
	shape := fmt.Append(nil, d.IsEquality, d.problem)
	for _, key := range d.Keys {
		shape = fmt.Appendln(shape, key.ID, key.mayBeNull, key.allNull, key.lower == nil)
	}
	return string(shape)
}

// deleteQuery is the conditions under which a delete of a given shape applies to a data file.
type deleteQuery struct {
	sequence int64      // at least
	overlaps []keyRange // by key column; one without bounds asks nothing
}

// newDeleteQuery reports false if null counts rule out all deletes of the shape.
func newDeleteQuery(f *table.File, example *DeleteFile) (deleteQuery, bool) {
	entry := EntryOf(f)
	q := deleteQuery{sequence: f.MinSequence, overlaps: make([]keyRange, len(example.Keys))}
	// A shared position delete with the sequence number that a compaction started
	// from was there before the outputs, so it cannot name them. Counting it, as
	// Java does, would have them rewritten once more.
	if example.IsEquality || entry.isCompacted {
		q.sequence++
	}
	for i, deleted := range example.Keys {
		at := slices.IndexFunc(entry.keys, func(r keyRange) bool { return r.ID == deleted.ID })
		if at < 0 {
			continue
		}
		switch data := entry.keys[at]; {
		case data.mayBeNull && deleted.mayBeNull:
		case data.allNull || deleted.allNull:
			return q, false
		case deleted.lower != nil:
			q.overlaps[i] = data
		}
	}
	return q, true
}

// deleteTree is a k-d tree of deletes of one scope and shape. A streaming writer
// leaves as many delete files as data files, which are too many to compare in pairs.
type deleteTree struct {
	example *DeleteFile
	// axes holds, in order, all the deletes' sequence numbers, and then their lower
	// and their upper bounds of each key column.
	axes [][]schema.Value
	root *treeNode
}

// point is a delete with its rank on each axis.
type point struct {
	*DeleteFile
	ranks []int
}

// treeNode has children unless its points are all equal.
type treeNode struct {
	points   []point
	spans    []rankRange // by axis
	children [2]*treeNode
}

// rankRange is the ranks from first to last, both included.
type rankRange struct{ first, last int }

func (d *DeleteFile) coordinate(axis int) schema.Value {
	switch {
	case axis == 0:
		return d.Sequence
	case axis%2 == 1:
		return d.Keys[axis/2].lower
	default:
		return d.Keys[axis/2-1].upper
	}
}

func newDeleteTree(deletes []*DeleteFile) *deleteTree {
	t := &deleteTree{example: deletes[0], axes: make([][]schema.Value, 1+2*len(deletes[0].Keys))}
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
	t.root = newTreeNode(points)
	return t
}

// below counts the values on an axis that are less than the given one.
func (t *deleteTree) below(axis int, value schema.Value) int {
	n, _ := slices.BinarySearchFunc(t.axes[axis], value, schema.Compare)
	return n
}

func newTreeNode(points []point) *treeNode {
	b, widest := &treeNode{points: points, spans: make([]rankRange, len(points[0].ranks))}, 0
	for axis := range b.spans {
		s := rankRange{points[0].ranks[axis], points[0].ranks[axis]}
		for _, p := range points {
			s = rankRange{min(s.first, p.ranks[axis]), max(s.last, p.ranks[axis])}
		}
		b.spans[axis] = s
		if s.last-s.first > b.spans[widest].last-b.spans[widest].first {
			widest = axis
		}
	}
	if s := b.spans[widest]; s.last > s.first {
		slices.SortFunc(points, func(p, q point) int { return cmp.Compare(p.ranks[widest], q.ranks[widest]) })
		b.children = [2]*treeNode{newTreeNode(points[:len(points)/2]), newTreeNode(points[len(points)/2:])}
	}
	return b
}

// find counts the deletes that meet a query. Given a set, it adds them to it, and
// may leave out of the count those that were there.
func (t *deleteTree) find(q deleteQuery, set *DeleteSet) int { return t.root.find(t.ranksOf(q), set) }

// ranksOf returns, by axis, the ranks of the deletes that meet a query.
func (t *deleteTree) ranksOf(q deleteQuery) []rankRange {
	count := len(t.root.points)
	wanted := slices.Repeat([]rankRange{{0, count}}, len(t.axes))
	wanted[0].first = t.below(0, q.sequence)
	for i, data := range q.overlaps {
		if data.lower != nil {
			lowers := t.axes[2*i+1]
			wanted[2*i+1].last = sort.Search(count, func(n int) bool { return schema.Compare(lowers[n], data.upper) > 0 }) - 1
			wanted[2*i+2].first = t.below(2*i+2, data.lower)
		}
	}
	return wanted
}

// meets reports whether some of a node's points may be among the wanted, and whether all are.
func (b *treeNode) meets(wanted []rankRange) (some, all bool) {
	all = true
	for axis, s := range b.spans {
		if s.last < wanted[axis].first || s.first > wanted[axis].last {
			return false, false
		}
		all = all && s.first >= wanted[axis].first && s.last <= wanted[axis].last
	}
	return true, all
}

func (b *treeNode) find(wanted []rankRange, set *DeleteSet) int {
	switch some, all := b.meets(wanted); {
	case !some, set != nil && set.complete[b]:
		return 0
	case !all:
		n := b.children[0].find(wanted, set) + b.children[1].find(wanted, set)
		if set != nil && set.complete[b.children[0]] && set.complete[b.children[1]] {
			set.complete[b] = true
		}
		return n
	case set != nil:
		for _, p := range b.points {
			set.add(p.DeleteFile)
		}
		set.complete[b] = true
	}
	return len(b.points)
}

// DeleteSet gathers deletes. A nil one ignores them.
type DeleteSet struct {
	List     []*DeleteFile
	Has      map[*DeleteFile]bool
	complete map[*treeNode]bool // those that need no further search
}

func (s *DeleteSet) add(d *DeleteFile) {
	if s != nil && !s.Has[d] {
		s.Has[d] = true
		s.List = append(s.List, d)
	}
}
