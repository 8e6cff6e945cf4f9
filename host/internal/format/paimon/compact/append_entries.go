package compact

import (
	"fmt"
	"math"
	"sort"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/table"
)

// entriesFor returns the ADD entries of a group's outputs. Their sequence
// numbers count on from the first input's, which puts them in the inputs' place;
// under row tracking they are those of the rows.
func (c *appendCompaction) entriesFor(r table.Rewritten) ([]manifest.Entry, error) {
	first := scan.LiveFileOf(r.Group.Files[0])
	var rowsIn, rowsOut int64
	for _, file := range r.Group.Files {
		if scan.LiveFileOf(file).Bucket != first.Bucket {
			return nil, fmt.Errorf("%s and %s are in different buckets, and cannot be merged", first.Location, file.Location)
		}
		rowsIn += file.Rows - c.vectors.appliedTo(scan.LiveFileOf(file)).rows
	}
	ceiling := max(first.MinSequence, lastSequenceInPlace(r.Group))
	var entries []manifest.Entry
	for _, output := range r.Outputs {
		file, err := c.writer.AppendFile(output, min(first.MinSequence+rowsOut, ceiling), manifest.SourceCompact)
		if err == nil && c.scan.Mode.Tracking {
			err = c.writer.recordTracking(&file, output)
		}
		if err != nil {
			return nil, fmt.Errorf("recording %s: %w", output.Location, err)
		}
		entries = append(entries, entryBeside(first, file))
		rowsOut += output.Rows
	}
	if rowsIn != rowsOut {
		return nil, fmt.Errorf("the group of %s has %d rows that are not deleted, but its outputs have %d", first.Location, rowsIn, rowsOut)
	}
	return entries, nil
}

// entryBeside adds a file to an input's bucket. The bucket option may have changed
// since the input was written.
func entryBeside(input *scan.LiveFile, file manifest.DataFile) manifest.Entry {
	return manifest.Entry{
		Kind: manifest.Add, Partition: []byte(input.Bucket.Partition),
		Bucket: input.Bucket.Bucket, TotalBuckets: input.TotalBuckets, File: file,
	}
}

// lastSequenceInPlace is the highest number at which an output may start and
// still be read before whatever follows the group. Counting rows passes it only
// where two writers have used the same numbers.
func lastSequenceInPlace(group table.Group) int64 {
	if group.Unit.Order != table.Ordered {
		return math.MaxInt64
	}
	files, last := group.Unit.Files, group.Files[len(group.Files)-1]
	next := sort.Search(len(files), func(i int) bool { return files[i].MinSequence > last.MinSequence })
	if next == len(files) {
		return last.MaxSequence
	}
	return min(last.MaxSequence, files[next].MinSequence-1)
}
