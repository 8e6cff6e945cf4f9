package pq

import (
	"context"

	"maintd/host/internal/engine/rewrite/column"
)

// Pruner returns the rows of a row group that are worth reading, as ascending ranges that do not overlap.
type Pruner func(ctx context.Context, group *GroupSummary) ([]RowRange, error)

// SelectPruned is Select for the rows that a pruner leaves. Only the pages that have them
// are read, and the rows of a batch follow each other in the file.
func (r *Reader) SelectPruned(f *File, leaves []*column.Leaf, pruner Pruner) {
	r.Select(f, leaves)
	r.choice.pruner, r.choice.groupStart, r.choice.groupRows = pruner, 0, 0
}

// Position returns where the last batch starts in the file, after SelectPruned.
func (r *Reader) Position() int64 { return r.choice.positions[0] }

// prune moves on to a row group, and counts the rows that the pruner leaves.
func (r *Reader) prune(ctx context.Context, rows int64, chunks []chunk) (chosen int64, err error) {
	c := &r.choice
	c.advance(rows)
	ranges, err := c.pruner(ctx, r.summarize(rows, chunks))
	if err != nil || len(ranges) == 0 {
		return 0, err
	}
	if err := c.clear(r.resources, 1); err != nil {
		return 0, err
	}
	for _, wanted := range ranges {
		c.inGroup.add(wanted)
		chosen += wanted.To - wanted.From
	}
	if chosen == rows { // walking over all pages needs no index
		for i := range chunks {
			chunks[i].offsetIndex = span{}
		}
	}
	return chosen, nil
}

func (s rowSet) add(rows RowRange) {
	for from := rows.From; from < rows.To; from = from&^63 + 64 {
		count := min(rows.To-from, 64)
		s[from>>6] |= ^uint64(0) >> (64 - count) << (from & 63)
	}
}

// runLength returns how many chosen rows come next without a gap, up to a limit.
func (c *choice) runLength(limit int) int {
	from := c.inGroup.first(c.given, c.groupRows)
	return int(c.inGroup.firstMissing(from, min(from+int64(limit), c.groupRows)) - from)
}

// giveRun is give for rows without a gap. It notes only the first position.
func (c *choice) giveRun(rows int) {
	c.give(1)
	c.given += int64(rows - 1)
}
