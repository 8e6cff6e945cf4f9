package compact

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sort"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/table"
)

// joinedFile is an output, and the ranges that it has the rows of.
type joinedFile struct {
	entry  manifest.Entry
	ranges []*scan.RowRange
}

func (j *joinedFile) first() int64 { return j.ranges[0].First }
func (j *joinedFile) end() int64   { return j.ranges[len(j.ranges)-1].End() }

func (c evolutionCompaction) Commit(ctx context.Context, rewritten []table.Rewritten, origin table.Origin) (int64, error) {
	var outputs []joinedFile
	files, err := c.replacementFor(ctx, rewritten, func(done table.Rewritten) (entries []manifest.Entry, _ error) {
		joined, err := c.joinedFiles(done)
		for _, file := range joined {
			outputs, entries = append(outputs, file), append(entries, file.entry)
		}
		return entries, err
	})
	if err != nil {
		return 0, err
	}
	change := &rangeReplacement{vectorReplacement: files, joined: map[string][]joinedFile{}, scanned: c.dedicatedRowIDs()}
	slices.SortFunc(outputs, func(a, b joinedFile) int { return cmp.Compare(a.first(), b.first()) })
	for _, output := range outputs {
		partition := string(output.entry.Partition)
		change.joined[partition] = append(change.joined[partition], output)
	}
	files.conflictsWith = change.conflictingInputs
	return commit.Run(ctx, c.scan.Branch, change, origin)
}

// dedicatedRowIDs returns the first row id of each blob and vector file of the scan.
func (c evolutionCompaction) dedicatedRowIDs() map[manifest.Identity]int64 {
	firstRowIDs := make(map[manifest.Identity]int64, len(c.scan.Dedicated))
	for _, file := range c.scan.Dedicated {
		firstRowIDs[file.Identity] = meta.OrUnknown(file.FirstRowID)
	}
	return firstRowIDs
}

// joinedFiles matches a group's outputs with its ranges.
func (c evolutionCompaction) joinedFiles(done table.Rewritten) ([]joinedFile, error) {
	ranges, err := contiguousRanges(done.Group.Files)
	if err != nil {
		return nil, err
	}
	var joined []joinedFile
	for _, output := range done.Outputs {
		last := slices.IndexFunc(ranges, func(r *scan.RowRange) bool { return r.End()-ranges[0].First == output.Rows })
		if last < 0 {
			return nil, fmt.Errorf("%s has %d rows, and so does not end where a row range does", output.Location, output.Rows)
		}
		file, err := c.writer.AppendFile(output, 0, manifest.SourceCompact)
		if err != nil {
			return nil, fmt.Errorf("recording %s: %w", output.Location, err)
		}
		file.WriteColumns = c.writer.Schema.OrdinaryWriteColumns()
		file.FirstRowID, file.MinSequence, file.MaxSequence = new(ranges[0].First), math.MaxInt64, math.MinInt64
		for _, r := range ranges[:last+1] {
			for _, input := range r.Files {
				file.MinSequence, file.MaxSequence = min(file.MinSequence, input.MinSequence), max(file.MaxSequence, input.MaxSequence)
			}
		}
		joined = append(joined, joinedFile{entryBeside(ranges[0].Files[0], file), ranges[:last+1]})
		ranges = ranges[last+1:]
	}
	if len(ranges) > 0 {
		return nil, fmt.Errorf("no output has the rows of %s", ranges[0].Files[0].Location)
	}
	return joined, nil
}

// rangeReplacement replaces row ranges. No row moves, so a delete since the scan
// is no conflict: the outputs get the vectors that the base has.
type rangeReplacement struct {
	*vectorReplacement
	// joined has each partition's outputs, in the order of their row ids.
	joined map[string][]joinedFile
	// scanned has the dedicated files that the plan allowed for, with their first row ids.
	scanned map[manifest.Identity]int64
}

// conflictingInputs returns an input of each output that readers could not join with
// another writer's file. They can if it has exactly the output's rows, and is newer.
// A new blob or vector file always conflicts, as it may bring a column that other rows lack.
func (r *rangeReplacement) conflictingInputs(entry *manifest.Entry) (inputs []*scan.LiveFile) {
	file, outputs := &entry.File, r.joined[string(entry.Partition)]
	if !scan.HasRowRange(file.FirstRowID, file.Rows) {
		return nil
	}
	first, end := *file.FirstRowID, *file.FirstRowID+file.Rows
	isDedicated := manifest.IsDedicated(file.Name)
	if isDedicated {
		if was, isScanned := r.scanned[entry.Identity()]; isScanned && was == first {
			return nil // a merged manifest repeats it
		}
	}
	for i := sort.Search(len(outputs), func(i int) bool { return outputs[i].end() > first }); i < len(outputs) && outputs[i].first() < end; i++ {
		output := &outputs[i]
		linesUp := output.first() == first && output.end() == end && file.MaxSequence > output.entry.File.MaxSequence
		if isDedicated || !linesUp {
			inputs = append(inputs, output.ranges[0].Files[0])
		}
	}
	return inputs
}

func (r *rangeReplacement) Check(ctx context.Context, base *commit.Base) error {
	if err := r.checkFiles(ctx, base); err != nil {
		return err
	}
	conflicting := map[manifest.Identity][]*scan.LiveFile{}
	for _, meta := range base.Manifests {
		for _, file := range r.effects[meta.Name].conflicting {
			conflicting[file.identity] = file.inputs
		}
	}
	// A merged manifest can repeat a file that was deleted long ago.
	for _, meta := range base.Manifests {
		if len(conflicting) == 0 || meta.Deleted == 0 {
			continue
		}
		err := r.scan.Branch.ReadAndCacheEntries(ctx, meta, func(entry *manifest.Entry) error {
			if entry.Kind == manifest.Delete {
				delete(conflicting, entry.Identity())
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	var updated []*scan.LiveFile
	for _, inputs := range conflicting {
		updated = append(updated, inputs...)
	}
	if len(updated) == 0 {
		return nil
	}
	return r.groupConflict(updated,
		fault.Conflictf("another commit wrote columns for rows that were being merged with those of %s; run the job again",
			updated[0].Location))
}

func (r *rangeReplacement) Amend(ctx context.Context, base *commit.Base, files *commit.MetadataFiles, next *meta.Snapshot) error {
	edit, err := r.dropVectors(ctx, base, files)
	if edit == nil || err != nil {
		return err
	}
	for _, outputs := range r.joined {
		for i := range outputs {
			if err := r.moveVectors(ctx, &outputs[i], edit); err != nil {
				return err
			}
		}
	}
	next.IndexManifest, err = edit.Finish(ctx)
	return err
}

// moveVectors gives an output the vectors of its ranges, each shifted to its place.
func (r *rangeReplacement) moveVectors(ctx context.Context, output *joinedFile, edit *commit.IndexEdit) error {
	united, bucket := roaring64.New(), output.ranges[0].Files[0].Bucket.BucketKey
	for _, rows := range output.ranges {
		v, exists := r.current[rows.Files[0].VectorKey()]
		if !exists {
			continue
		}
		positions, err := edit.Read(ctx, v, r.dirs[bucket], rows.Rows)
		if err != nil {
			return err
		}
		addShifted(united, positions, uint64(rows.First-output.first()))
	}
	if united.IsEmpty() {
		return nil
	}
	return edit.Add(ctx, meta.VectorKey{BucketKey: bucket, Name: output.entry.File.Name}, united)
}

func addShifted(to, positions *roaring64.Bitmap, offset uint64) {
	buffer, iterator := make([]uint64, min(positions.GetCardinality(), 4096)), positions.ManyIterator()
	for n := iterator.NextMany(buffer); n > 0; n = iterator.NextMany(buffer) {
		for i := range buffer[:n] {
			buffer[i] += offset
		}
		to.AddMany(buffer[:n])
	}
}
