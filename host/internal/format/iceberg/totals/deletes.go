package totals

import (
	"context"
	"math"
	"slices"
	"strings"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/table"
)

// savedDelete is a live delete file or deletion vector.
type savedDelete struct {
	Cell           int // an index into its manifest's Cells
	Sequence, Rows int64
	// File is the one data file that it names, or zero.
	File     fileID
	IsVector bool
	// IsGlobal marks equality deletes that apply to every partition.
	IsGlobal bool
}

func newSavedDelete(m *manifest.Manifest, e *manifest.Entry, cell int) savedDelete {
	d := savedDelete{Cell: cell, Sequence: e.Sequence, Rows: e.Rows}
	if e.Content == manifest.EqualityDeletes {
		d.IsGlobal = m.Spec.IsUnpartitioned()
	} else if location := e.ReferencedFile(); location != "" {
		d.File, d.IsVector = idOf(location), strings.EqualFold(e.Format, "puffin")
	}
	return d
}

// deletedFile is a named data file, with the deletes that are its own.
type deletedFile struct {
	namedFile
	partition        int
	hasVector        bool
	deletes, deleted int64
}

// deleteCounter sorts deletes into the kinds of table.DeleteFigures. It follows the rules of
// scan.DeleteIndex, but takes any bounds for a match. So a compaction drops all that it calls dangling.
type deleteCounter struct {
	partitions []table.PartitionTally
	// oldest has the lowest sequence number of each partition's data files, and oldestOfAll the table's.
	oldest      []int64
	oldestOfAll int64
	files       map[fileID]*deletedFile
}

// countDeletes sets the Deletes of the partitions that have any. The cells must index the partitions.
func countDeletes(manifests []*manifestTally, partitions []table.PartitionTally) {
	c := deleteCounter{
		partitions: partitions, files: map[fileID]*deletedFile{},
		oldest: slices.Repeat([]int64{math.MaxInt64}, len(partitions)), oldestOfAll: math.MaxInt64,
	}
	for _, m := range manifests {
		c.noteData(m)
	}
	for _, m := range manifests {
		for _, d := range m.Deletes {
			if file := c.files[d.File]; file != nil && d.IsVector {
				file.hasVector = true
			}
		}
	}
	for _, m := range manifests {
		for _, d := range m.Deletes {
			c.count(d, &m.Cells[d.Cell])
		}
	}
	for _, file := range c.files {
		figures := c.figuresOf(file.partition)
		figures.Surplus += max(0, file.deletes-1)
		figures.CountShare(file.Size, file.Rows, file.deleted)
	}
}

func (c *deleteCounter) noteData(m *manifestTally) {
	for i := range m.Cells {
		if cell := &m.Cells[i]; cell.Content == manifest.Data {
			c.oldest[cell.Partition] = min(c.oldest[cell.Partition], cell.OldestSequence)
			c.oldestOfAll = min(c.oldestOfAll, cell.OldestSequence)
		}
	}
	for id, file := range m.Named {
		// Of a file that is listed twice, the older entry has all the deletes of the other.
		if other := c.files[id]; other == nil || file.Sequence < other.Sequence {
			c.files[id] = &deletedFile{namedFile: file, partition: m.Cells[file.Cell].Partition}
		}
	}
}

func (c *deleteCounter) count(d savedDelete, cell *tallyCell) {
	figures, file := c.figuresOf(cell.Partition), c.files[d.File]
	oldest := c.oldest[cell.Partition]
	if d.IsGlobal {
		oldest = c.oldestOfAll
	}
	switch {
	case cell.Content == manifest.EqualityDeletes && d.Sequence > oldest:
		figures.Equality++
	case cell.Content == manifest.PositionDeletes && d.File == 0 && d.Sequence >= oldest:
		figures.Surplus++
	case file != nil && (d.IsVector || !file.hasVector && d.Sequence >= file.Sequence):
		file.deletes++
		file.deleted += d.Rows
	default:
		figures.Dangling++
	}
}

func (c *deleteCounter) figuresOf(partition int) *table.DeleteFigures {
	p := &c.partitions[partition]
	if p.Deletes == nil {
		p.Deletes = &table.DeleteFigures{}
	}
	return p.Deletes
}

// totalDeletes adds up the partitions' figures. Where readers disagree on a table's entries, no delete
// is known to dangle and a compaction drops none, so it takes those out of the figures.
func (a *advance) totalDeletes(ctx context.Context, partitions []table.PartitionTally) (*table.DeleteFigures, error) {
	total := &table.DeleteFigures{}
	for i := range partitions {
		total.Add(partitions[i].Deletes)
	}
	if total.Dangling == 0 {
		return total, nil
	}
	hidden, err := a.Reader.Hidden(ctx, a.List.Files)
	if err != nil {
		return nil, err
	}
	if len(hidden) > 0 || slices.ContainsFunc(a.tallies, func(m *manifestTally) bool { return m.LacksPartitionField }) {
		total.Dangling = 0
		for i := range partitions {
			if figures := partitions[i].Deletes; figures != nil {
				figures.Dangling = 0
			}
		}
	}
	return total, nil
}

// hasValidDeletes guards against a damaged store.
func (m *manifestTally) hasValidDeletes() bool {
	isValid := func(cell int) bool { return cell >= 0 && cell < len(m.Cells) }
	for _, file := range m.Named {
		if !isValid(file.Cell) {
			return false
		}
	}
	return !slices.ContainsFunc(m.Deletes, func(d savedDelete) bool { return !isValid(d.Cell) })
}
