// Package keyed merges files that are sorted by primary key, so that each key has
// one record. Its engines give the rows that Paimon's Java reader shows.
package keyed

import (
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
)

// The kinds of record. The odd ones retract their key.
const (
	insert       = 0
	updateBefore = 1
	updateAfter  = 2
	deletion     = 3
)

// IsRetraction reports whether a record of this kind takes back what came before.
func IsRetraction(kind int64) bool { return kind == updateBefore || kind == deletion }

// Engine says how the versions of a key become one. Whatever the engine, a key's
// only version stays as it is.
type Engine string

// The engines.
const (
	Deduplicate   Engine = "deduplicate"
	FirstRow      Engine = "first-row"
	PartialUpdate Engine = "partial-update"
	Aggregation   Engine = "aggregation"
)

// Folds reports whether the result is made of several versions, and not one of them.
func (e Engine) Folds() bool { return e == PartialUpdate || e == Aggregation }

// Rules are a table's way of merging. Columns are top-level ones, by field id.
type Rules struct {
	Engine Engine
	// Key is the columns that files are sorted by.
	Key []int
	// OrderBy orders a key's versions ahead of their sequence numbers. Null comes
	// first in either direction.
	OrderBy    []int
	Descending bool
	// IgnoreRetractions has no effect under Aggregation.
	IgnoreRetractions bool
	// RemoveOnDelete makes a deletion remove the row, and not retract its values.
	RemoveOnDelete bool
	// Aggregates has every column under Aggregation, and some under PartialUpdate.
	Aggregates map[int]Aggregate
	// Groups share no column.
	Groups []SequenceGroup
}

// SequenceGroup is columns that a partial update changes together, unless its
// Sequence columns are all null or are behind the row's.
type SequenceGroup struct {
	Sequence, Columns []int
	// RemovesRow makes a deletion that is not behind remove the whole row.
	RemovesRow bool
}

// Needs returns the columns without which no others can be merged.
func (r *Rules) Needs() []int {
	ids := slices.Concat(r.Key, r.OrderBy)
	for _, group := range r.Groups {
		ids = append(ids, group.Sequence...)
	}
	return ids
}

// Check returns every reason why these columns cannot be merged.
func (r *Rules) Check(columns schema.Schema) (refusals []error) {
	if !slices.Contains([]Engine{Deduplicate, FirstRow, PartialUpdate, Aggregation}, r.Engine) {
		refusals = append(refusals, fault.Unsupportedf("compaction does not support the merge engine %q", r.Engine))
	}
	ordered := r.Needs()
	for _, column := range columns {
		if slices.Contains(ordered, column.ID) && !column.Type.Kind.IsPrimitive() {
			const format = "compaction does not support a key or sequence column of the type %s, which %q has"
			refusals = append(refusals, fault.Unsupportedf(format, column.Type, column.Name))
		}
		if aggregate, ok := r.Aggregates[column.ID]; ok {
			refusals = append(refusals, aggregate.check(column)...)
		}
	}
	return refusals
}

// Regroups reports whether consecutive additions may be merged before the versions that
// precede them. Like Java, it accepts that floats are then rounded otherwise.
func (r *Rules) Regroups(columns schema.Schema) bool {
	for _, column := range columns {
		a, isAggregated := r.Aggregates[column.ID]
		if !isAggregated || a.rounds(column.Type) {
			continue
		}
		// A group also applies versions out of order.
		grouped := slices.ContainsFunc(r.Groups, func(g SequenceGroup) bool { return slices.Contains(g.Columns, column.ID) })
		if !a.isAssociative(column.Type) || grouped && !a.isCommutative() {
			return false
		}
	}
	return true
}

func (a Aggregate) rounds(t schema.Type) bool {
	return t.Kind.IsFloating() && (a.Function == sum || a.Function == product)
}
