package simulate

import (
	"cmp"
	"slices"
	"sort"
)

// A writer's rows are numbered within their unit as they arrive. A file, real or
// simulated, is known by the numbers that it holds. That is how a later change to a
// real file finds the simulated files that hold the same rows.

// span is the rows of a unit that are numbered from up to to.
type span struct {
	unit     int
	from, to int64
}

// spans are ascending and do not touch.
type spans []span

func joined(all spans) spans {
	slices.SortFunc(all, func(a, b span) int { return cmp.Or(cmp.Compare(a.unit, b.unit), cmp.Compare(a.from, b.from)) })
	var result spans
	for _, s := range all {
		if last := len(result) - 1; last >= 0 && result[last].unit == s.unit && result[last].to >= s.from {
			result[last].to = max(result[last].to, s.to)
		} else {
			result = append(result, s)
		}
	}
	return result
}

func (ss spans) length() (rows int64) {
	for _, s := range ss {
		rows += s.to - s.from
	}
	return rows
}

func (ss spans) without(others spans) (rest spans) {
	for _, s := range ss {
		first := sort.Search(len(others), func(i int) bool {
			return others[i].unit > s.unit || others[i].unit == s.unit && others[i].to > s.from
		})
		for _, other := range others[first:] {
			if other.unit != s.unit || other.from >= s.to {
				break
			}
			if other.from > s.from {
				rest = append(rest, span{s.unit, s.from, other.from})
			}
			s.from = other.to
		}
		if s.from < s.to {
			rest = append(rest, s)
		}
	}
	return rest
}

// divide cuts the spans into parts, in proportion to the weights.
func (ss spans) divide(weights []int64) []spans {
	var weightLeft float64
	for _, weight := range weights {
		weightLeft += float64(weight)
	}
	parts, rest, left := make([]spans, len(weights)), slices.Clone(ss), ss.length()
	for i, weight := range weights {
		wanted := left
		if i < len(weights)-1 {
			wanted = min(left, max(1, int64(float64(left)*float64(weight)/max(1, weightLeft)+0.5)))
		}
		for left, weightLeft = left-wanted, weightLeft-float64(weight); wanted > 0; {
			head := &rest[0]
			n := min(wanted, head.to-head.from)
			parts[i] = append(parts[i], span{head.unit, head.from, head.from + n})
			wanted -= n
			head.from += n
			if head.from == head.to {
				rest = rest[1:]
			}
		}
	}
	return parts
}

func (ss spans) units() (units []int) {
	for _, s := range ss {
		units = append(units, s.unit)
	}
	return slices.Compact(units)
}
