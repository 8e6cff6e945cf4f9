package keyed

import (
	"cmp"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// record is one version of a key.
type record struct {
	batch *column.Batch
	row   int
	run   int32 // among the cursors of a pass
}

// exists is false for the zero record, which stands for none.
func (r record) exists() bool { return r.batch != nil }

func (r record) scalar(leaf int) []byte { return r.batch.Columns[leaf].Scalar(r.row) }

// number reads one of the integer columns that every record has.
func (r record) number(leaf int) int64 { return column.Int(r.batch.Columns[leaf].Value(r.row)) }

// shape says where a batch has the columns that order its records.
type shape struct {
	layout              *column.Layout
	key, orderBy        []*column.Leaf
	sequence, kind, age int // leaves
	descending          bool
	prefixed            []prefixPart
	// prefixIsKey is set if keys with the same prefix are the same.
	prefixIsKey bool
}

func newShape(m *Merge, layout *column.Layout) *shape {
	leaves := len(layout.Leaves)
	s := &shape{
		layout: layout, sequence: leaves - 3, kind: leaves - 2, age: leaves - 1,
		descending: m.Rules.Descending,
	}
	for _, id := range m.Rules.Key {
		s.key = append(s.key, layout.Scalar(id))
	}
	for _, id := range m.Rules.OrderBy {
		s.orderBy = append(s.orderBy, layout.Scalar(id))
	}
	s.prefixed, s.prefixIsKey = planPrefix(s.key)
	return s
}

func (s *shape) compareKeys(a, b record) int {
	for _, leaf := range s.key {
		if order := compareValues(leaf, a.scalar(leaf.Index), b.scalar(leaf.Index)); order != 0 {
			return order
		}
	}
	return 0
}

// compareValues puts null, which is nil, first.
func compareValues(leaf *column.Leaf, a, b []byte) int {
	switch {
	case a == nil || b == nil:
		return schema.CompareBools(a != nil, b != nil)
	case leaf.Physical == column.Int96: // which has two spellings for a time before 1970
		aSeconds, aNanos := leaf.Instant(a)
		bSeconds, bNanos := leaf.Instant(b)
		return cmp.Or(cmp.Compare(aSeconds, bSeconds), cmp.Compare(aNanos, bNanos))
	default:
		return leaf.Compare(a, b)
	}
}

func (s *shape) retracts(r record) bool { return IsRetraction(r.number(s.kind)) }

// isLive reports whether readers would show a record, which may be none.
func (s *shape) isLive(r record) bool { return r.exists() && !s.retracts(r) }

func (s *shape) isSettled(r record) bool { return r.number(s.age) >= settledAge }

// sameValues reports whether two records store the same in some leaves.
func sameValues(a, b record, leaves []*column.Leaf) bool {
	for _, leaf := range leaves {
		if !a.batch.Columns[leaf.Index].SameRow(a.row, b.batch.Columns[leaf.Index], b.row) {
			return false
		}
	}
	return true
}

// compareVersions gives the order in which the versions of one key apply.
func (s *shape) compareVersions(a, b record) int {
	for _, leaf := range s.orderBy {
		x, y := a.scalar(leaf.Index), b.scalar(leaf.Index)
		if s.descending && x != nil && y != nil {
			x, y = y, x
		}
		if order := compareValues(leaf, x, y); order != 0 {
			return order
		}
	}
	if order := cmp.Compare(a.number(s.sequence), b.number(s.sequence)); order != 0 {
		return order
	}
	return cmp.Or(schema.CompareBools(s.retracts(b), s.retracts(a)), cmp.Compare(b.number(s.age), a.number(s.age)))
}
