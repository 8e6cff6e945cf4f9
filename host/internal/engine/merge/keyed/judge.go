package keyed

import (
	"math"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
)

// judge hears the keys of a Trial, one at a time.
type judge struct {
	*Trial
	shape         *shape
	regroups      bool
	onlyNewcomers bool
	verdict       int

	// folders is nil if the judge goes by the order of versions alone.
	folders      []*folder
	exact        []*column.Leaf
	rounded      []*column.Leaf
	merged, rest []record
}

// The results that a judge folds.
const (
	rowBefore = iota
	mergedRecord
	rowAfter
	results
)

func (j *judge) compareValuesIn(p *passes) {
	keepsAll := j.Merge
	keepsAll.DropRetractions = false
	for range results {
		j.folders = append(j.folders, newFolder(&keepsAll, j.shape, p.newOutput(nil)))
	}
	for i, node := range j.shape.layout.Root.Children[:len(j.Values)] {
		if j.Rules.Aggregates[node.ID].rounds(j.Values[i].Type) {
			j.rounded = append(j.rounded, node.Leaf)
		} else {
			j.exact = append(j.exact, node.Leaves()...)
		}
	}
}

func (j *judge) fileOf(r record) int { return int(r.number(j.shape.age)) }

func (j *judge) hear(versions []record) {
	slices.SortFunc(versions, j.shape.compareVersions)
	j.merged, j.rest = j.merged[:0], j.rest[:0]
	var first, last int // of the merged versions
	var hasNewcomer bool
	oldest := NoFile
	for i, r := range versions {
		role := j.Files[j.fileOf(r)].Role
		if role != Merged {
			j.rest, oldest = append(j.rest, r), max(oldest, j.fileOf(r))
			hasNewcomer = hasNewcomer || role == Newcomer
			continue
		}
		if len(j.merged) == 0 {
			first = i
		}
		j.merged, last = append(j.merged, r), i
	}
	retracts := slices.ContainsFunc(j.merged, j.shape.retracts)
	mayDrop := retracts && j.DropRetractions
	switch {
	case oldest <= j.verdict || j.onlyNewcomers && !hasNewcomer:
	case len(j.merged) <= 1 && !mayDrop: // nothing is done to the key
	case last+1 == len(j.merged): // the rest are as later writes
	case last+1-first == len(j.merged) && j.regroups && !retracts:
	case j.folders == nil || j.changesRow(versions):
		j.verdict = oldest
	}
}

// changesRow takes a key that cannot be merged for one that changes.
func (j *judge) changesRow(versions []record) bool {
	merged, err := j.read(j.merged, mergedRecord)
	if err != nil {
		return true
	}
	if j.shape.isLive(merged) || merged.exists() && !j.DropRetractions {
		j.rest = append(j.rest, merged)
	}
	before, errBefore := j.read(versions, rowBefore)
	after, errAfter := j.read(j.rest, rowAfter)
	if errBefore != nil || errAfter != nil {
		return true
	}
	wasLive, isLive := j.shape.isLive(before), j.shape.isLive(after)
	if !wasLive || !isLive {
		return wasLive != isLive
	}
	return !sameValues(before, after, j.exact) || slices.ContainsFunc(j.rounded, func(leaf *column.Leaf) bool {
		return !nearlyEqual(leaf, before.scalar(leaf.Index), after.scalar(leaf.Index))
	})
}

// read merges versions as a reader does. A folded record is valid until the same result is folded again.
func (j *judge) read(versions []record, result int) (record, error) {
	switch {
	case len(versions) == 1:
		return versions[0], nil
	case j.Rules.Engine.Folds():
		j.folders[result].out.batch.Reset()
		return j.folders[result].foldToRecord(versions)
	default:
		return picker{rules: j.Rules, shape: j.shape}.pick(versions)
	}
}

// nearlyEqual reports whether two floats, which may be null, agree in their first digits.
func nearlyEqual(leaf *column.Leaf, a, b []byte) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	tolerance := 1e-9
	if leaf.Type.Kind == schema.Float {
		tolerance = 1e-4
	}
	x, y := column.Real(a), column.Real(b)
	if math.IsNaN(x) || math.IsNaN(y) {
		return math.IsNaN(x) && math.IsNaN(y)
	}
	return x == y || math.Abs(x-y) <= tolerance*min(math.Abs(x), math.Abs(y))
}
