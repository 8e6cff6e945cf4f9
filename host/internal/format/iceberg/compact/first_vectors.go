package compact

import (
	"slices"

	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// After an upgrade to format version 3, Spark's rewrite_position_delete_files turns position delete files into
// vectors. It does not look for vectors that arrive meanwhile, and no reader opens a file that has two. But it
// fails if one of its inputs has gone. So a plan takes all the files under a shared position delete file, or none.
// The commit does not insist on that, as partial progress could then never finish.

// underSharedPositions returns, by partition, those of the files that such a delete file applies to.
func (c *compaction) underSharedPositions(files []*table.File) map[*table.Partition][]*table.File {
	if c.Metadata.FormatVersion < 3 {
		return nil
	}
	isOther := func(d *scan.DeleteFile) bool { return d.IsEquality || !isShared(d) }
	shared := c.Deletes.Without(isOther)
	found := map[*table.Partition][]*table.File{}
	for _, f := range files {
		if c.applies(shared, f) {
			found[f.Partition] = append(found[f.Partition], f)
		}
	}
	return found
}

// withholdFirstVectors withholds the files whose shared position deletes would stay, and marks the chosen ones as stuck.
func (c *compaction) withholdFirstVectors(choice table.DeleteChoice, selection table.DeleteSelection) table.DeleteChoice {
	staying, isHeld := c.underSharedPositions(choice.Withheld), map[*table.File]bool{}
	withheld := slices.Clone(choice.Withheld)
	for partition, files := range c.underSharedPositions(choice.Available) {
		if len(staying[partition]) == 0 {
			continue
		}
		withheld = append(withheld, files...)
		for _, f := range files {
			isHeld[f] = true
		}
	}
	for _, f := range choice.Chosen {
		if isHeld[f] {
			selection.Stuck[f] = true
		}
	}
	without := func(files []*table.File) []*table.File {
		return slices.DeleteFunc(slices.Clone(files), func(f *table.File) bool { return isHeld[f] })
	}
	return table.DeleteChoice{Available: without(choice.Available), Chosen: without(choice.Chosen), Withheld: withheld}
}

// takeFirstVectorsTogether takes all the files under a partition's shared position deletes, if one of them is taken.
func (c *compaction) takeFirstVectorsTogether(available []*table.File, selection table.DeleteSelection) {
	for _, files := range c.underSharedPositions(available) {
		if !slices.ContainsFunc(files, func(f *table.File) bool { return selection.Taken[f] }) {
			continue
		}
		for _, f := range files {
			selection.Taken[f] = true
			delete(selection.Stuck, f)
		}
	}
}
