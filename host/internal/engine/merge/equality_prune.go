package merge

import (
	"context"
	"slices"

	"maintd/host/internal/engine/rewrite"
)

const (
	// A key takes about as long to look at as a few rows to read. So looking at one key for
	// every rowsPerKey rows costs a small part of what it may save.
	rowsPerKey = 16
	minEffort  = 256
	// maxAsked is how many keys one row group's bloom filters are asked about, and askedBytes what each then takes.
	maxAsked   = 1 << 15
	askedBytes = 96
	// hashBytes is how much of a column takes as long to read as a key to ask about.
	hashBytes = 16
	// Bloom filters that rule nothing out may cost one part in so many of what is read.
	bloomWasteDivisor = 16
)

// pruner passes over the row groups and pages in which no delete can match. Whenever it
// cannot tell, or telling would cost more than reading, it has the rows read.
type pruner struct {
	index *keyIndex
	files []EqualityFile
	held  *rewrite.MemoryCharge

	data     Reach   // of the current file
	group    int32   // counts row groups, from 1
	absentIn []int32 // for each key, the last row group whose bloom filters ruled it out
	// credit is the bytes that bloom filters have saved or may waste, less what they have cost.
	credit int64
}

// of returns the pruner of a data file.
func (p *pruner) of(data Reach) rewrite.Pruner {
	return func(ctx context.Context, group *rewrite.RowGroup) ([]rewrite.RowRange, error) {
		p.data = data
		p.group++
		return p.choose(ctx, group)
	}
}

func (p *pruner) choose(ctx context.Context, group *rewrite.RowGroup) (_ []rewrite.RowRange, err error) {
	bounds := make([]rewrite.Bounds, len(p.index.leaves))
	for leaf := range bounds {
		if bounds[leaf], err = group.Bounds(ctx, leaf); err != nil {
			return nil, err
		}
	}
	if !p.mayMatch(bounds, group.Rows) {
		return nil, nil
	}
	pages := make([][]rewrite.PageBounds, len(bounds))
	for leaf := range pages {
		if pages[leaf], err = group.Pages(ctx, leaf); err != nil {
			return nil, err
		}
		if len(pages[leaf]) == 0 {
			pages[leaf] = []rewrite.PageBounds{{To: group.Rows, Bounds: bounds[leaf]}}
		}
	}
	ranges := p.rangesOf(pages, group.Rows)
	wanted := bytesOf(ranges, group)
	p.credit += wanted / bloomWasteDivisor
	if p.credit < 0 || p.index.keys == nil {
		return ranges, nil
	}
	left, err := p.askBlooms(ctx, group, bounds, wanted/2)
	if err != nil || left == nil {
		return ranges, err
	}
	if len(left) == 0 {
		ranges = nil
	} else {
		ranges = p.rangesOf(pages, group.Rows)
	}
	p.credit += wanted - bytesOf(ranges, group)
	return ranges, nil
}

// bytesOf estimates what some rows take in the file.
func bytesOf(ranges []rewrite.RowRange, group *rewrite.RowGroup) int64 {
	var rows int64
	for _, r := range ranges {
		rows += r.To - r.From
	}
	return int64(float64(group.Bytes) * float64(rows) / float64(group.Rows))
}

// rangesOf cuts a row group wherever a page of any column ends, and keeps the parts that may match.
func (p *pruner) rangesOf(pages [][]rewrite.PageBounds, rows int64) (ranges []rewrite.RowRange) {
	pages = slices.Clone(pages)
	bounds := make([]rewrite.Bounds, len(pages))
	for from, to := int64(0), rows; from < rows; from, to = to, rows {
		for leaf := range pages {
			if pages[leaf][0].To == from {
				pages[leaf] = pages[leaf][1:]
			}
			bounds[leaf], to = pages[leaf][0].Bounds, min(to, pages[leaf][0].To)
		}
		if !p.mayMatch(bounds, to-from) {
			continue
		}
		if last := len(ranges) - 1; last >= 0 && ranges[last].To == from {
			ranges[last].To = to
		} else {
			ranges = append(ranges, rewrite.RowRange{From: from, To: to})
		}
	}
	return ranges
}

func effortFor(rows int64) int64 { return minEffort + rows/rowsPerKey }

// mayMatch reports false if no delete can match any of so many rows within some bounds.
func (p *pruner) mayMatch(bounds []rewrite.Bounds, rows int64) bool {
	if overlaps := p.index.overlaps(bounds); !overlaps || p.index.keys == nil {
		return overlaps
	}
	effort := effortFor(rows)
	for key := range p.index.near(bounds) {
		if effort--; effort < 0 || p.isCandidate(key, bounds) {
			return true
		}
	}
	return false
}

func (p *pruner) isCandidate(key int32, bounds []rewrite.Bounds) bool {
	isAbsent := p.absentIn != nil && p.absentIn[key] == p.group
	return !isAbsent && p.files[p.index.files[key]].Reach.appliesTo(p.data) && p.index.isWithin(key, bounds)
}

// candidates returns all the keys that may match in a row group, or nil if they are more than so many.
func (p *pruner) candidates(group *rewrite.RowGroup, bounds []rewrite.Bounds, most int64) (keys []int32) {
	effort := effortFor(group.Rows)
	for key := range p.index.near(bounds) {
		if p.isCandidate(key, bounds) {
			keys = append(keys, key)
		}
		if effort--; effort < 0 || int64(len(keys)) > most {
			return nil
		}
	}
	return keys
}

// askBlooms marks the keys that a row group's bloom filters rule out, at a cost of at most so many
// bytes. It returns the candidates that are left, or nil if it ruled out none.
func (p *pruner) askBlooms(ctx context.Context, group *rewrite.RowGroup, bounds []rewrite.Bounds, worth int64) (left []int32, err error) {
	var keys []int32
	for leaf, c := range p.index.keys.Columns {
		if !group.HasBloom(leaf) {
			continue
		}
		if keys == nil {
			keys = p.candidates(group, bounds, min(worth/hashBytes, maxAsked))
		}
		if len(keys) == 0 {
			break
		}
		if err := p.held.Raise(askedBytes * int64(len(keys))); err != nil {
			return nil, err
		}
		values := make([][]byte, len(keys))
		for i, key := range keys {
			values[i] = c.Scalar(int(key))
		}
		absent, cost, err := group.Absent(ctx, leaf, values, worth)
		if err != nil {
			return nil, err
		}
		worth -= cost
		p.credit -= cost + hashBytes*int64(len(keys))
		if len(absent) > 0 {
			keys = p.without(keys, absent)
			left = keys
		}
	}
	return left, nil
}

// without marks the keys at some indexes as absent from the current row group, and returns the others.
func (p *pruner) without(keys []int32, absent []int) []int32 {
	if p.absentIn == nil {
		p.absentIn = make([]int32, p.index.keys.Rows)
	}
	for _, i := range absent {
		p.absentIn[keys[i]] = p.group
	}
	return slices.DeleteFunc(keys, func(key int32) bool { return p.absentIn[key] == p.group })
}
