package icebergexport

import (
	"context"
	"maps"
	"path"
	"slices"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
)

// fileKey is equal for one file, however its table's folder is spelled. It is a hash, so that a million are small.
type fileKey [16]byte

func (e *Export) keyOf(file *entry) fileKey {
	bucket, name := path.Split(file.path)
	return xxh3.HashString128(file.partition.key(e.schema.PartitionTypes()) + path.Base(bucket) + "/" + name).Bytes()
}

// fileDiff says how the data files of an Iceberg snapshot differ from those of the one before.
type fileDiff struct {
	// files is true for a file that must be listed. False keeps a file only if it is listed already.
	files map[fileKey]bool
	// removed is nil if files has the whole table, so that any other file goes.
	removed map[fileKey]bool
	// partitions are those of the removed files.
	partitions map[string]partition
	// eachFile visits at least the Paimon entries of files.
	eachFile func(ctx context.Context, visit func(*manifest.Entry) error) error

	// deltaList and totals are set if the diff is a snapshot's delta.
	deltaList string
	totals    meta.DeltaTotals
	// unaffected are Iceberg manifests that were read, and have none of the diff's files.
	unaffected map[string]bool
}

func (f *fileDiff) removes(key fileKey) bool {
	if f.removed != nil {
		return f.removed[key]
	}
	_, isLive := f.files[key]
	return !isLive
}

// mayAffect is false for a manifest that need not be read.
func (f *fileDiff) mayAffect(m *listedManifest) bool {
	if f.removed == nil {
		return true
	}
	return !f.unaffected[m.path] && slices.ContainsFunc(slices.Collect(maps.Values(f.partitions)), m.mayHold)
}

// isExported reports whether Iceberg readers, which merge nothing, can take a file's rows as they are.
// That may not hold in a bucket with a level above topLevel: see keepOldestRuns.
func (e *Export) isExported(file *manifest.DataFile) bool {
	switch {
	case len(e.schema.PrimaryKeys) == 0:
		return true
	case e.withVectors:
		return file.Level > 0
	default:
		return file.Level >= e.topLevel
	}
}

// exportsOneRun reports whether two exported levels of a bucket would show a key twice.
func (e *Export) exportsOneRun() bool { return len(e.schema.PrimaryKeys) > 0 && !e.withVectors }

// mayExceedTopLevel reports whether a snapshot can have files from before the number of levels was lowered.
// Then a file's level alone does not tell whether it is of its bucket's oldest run.
func (e *Export) mayExceedTopLevel(ctx context.Context, s *meta.Snapshot) (bool, error) {
	if !e.exportsOneRun() {
		return false, nil
	}
	manifests, err := e.branch.ReadManifests(ctx, s)
	mayExceed := func(m manifest.Meta) bool { return m.MaxLevel == nil || *m.MaxLevel > e.topLevel }
	return slices.ContainsFunc(manifests, mayExceed), err
}

// runs has the files of one bucket by level.
type runs map[int32][]fileKey

func (r runs) highestLevel() (highest int32) {
	for level := range r {
		highest = max(highest, level)
	}
	return highest
}

// keepOldestRuns leaves only the highest level of each bucket listed. The others can repeat its keys.
func (f *fileDiff) keepOldestRuns(buckets map[meta.BucketKey]runs) {
	for _, levels := range buckets {
		highest := levels.highestLevel()
		for level, files := range levels {
			if level == highest {
				continue
			}
			for _, key := range files {
				delete(f.files, key)
			}
		}
	}
}

func hasRetractions(file *manifest.DataFile) bool {
	return file.DeleteRows != nil && *file.DeleteRows > 0
}

// diffOfDelta reads only the manifests that a snapshot has added.
func (d *describer) diffOfDelta(ctx context.Context, s *meta.Snapshot) (*fileDiff, error) {
	if d.delta != nil && d.delta.deltaList == s.DeltaManifestList {
		return d.delta, nil
	}
	manifests, err := d.branch.ReadManifestList(ctx, s.DeltaManifestList, s.DeltaManifestListSize)
	if err != nil {
		return nil, err
	}
	diff := &fileDiff{
		files: map[fileKey]bool{}, removed: map[fileKey]bool{}, partitions: map[string]partition{},
		deltaList: s.DeltaManifestList, unaffected: map[string]bool{},
		eachFile: func(ctx context.Context, visit func(*manifest.Entry) error) error {
			isAdded := func(file *manifest.Entry) bool { return file.Kind == manifest.Add }
			return meta.EachSelected(ctx, d.branch.ReadEntries, manifests, isAdded, visit)
		},
	}
	var failure error
	diff.totals, err = d.branch.ReadDeltaTotals(ctx, manifests, func(file *manifest.Entry) {
		if failure == nil {
			failure = d.addToDelta(ctx, diff, file)
		}
	})
	if err != nil {
		return nil, err
	} else if failure != nil {
		return nil, failure
	}
	// A file that only changes its level is deleted and added.
	maps.DeleteFunc(diff.removed, func(key fileKey, _ bool) bool { return diff.files[key] })
	d.delta = diff
	return diff, nil
}

func (d *describer) addToDelta(ctx context.Context, diff *fileDiff, file *manifest.Entry) error {
	if file.Kind == manifest.Add && !d.isExported(&file.File) {
		return nil
	}
	placed, err := d.place(ctx, file)
	if err != nil {
		return err
	}
	if file.Kind == manifest.Delete {
		diff.removed[d.keyOf(placed)] = true
		diff.partitions[placed.partition.key(d.schema.PartitionTypes())] = placed.partition
		return nil
	}
	if hasRetractions(&file.File) {
		return fault.Unsupportedf("%s holds %d retractions at level %d, which Iceberg readers would take for rows; "+
			"compact its bucket fully with Paimon", file.File.Name, *file.File.DeleteRows, file.File.Level)
	}
	diff.files[d.keyOf(placed)] = true
	return nil
}

// diffOfTable reads all of a snapshot's manifests. It is right whatever the Iceberg snapshot before it lists.
func (d *describer) diffOfTable(ctx context.Context, s *meta.Snapshot, isFirst bool) (*fileDiff, error) {
	manifests, err := d.branch.ReadManifests(ctx, s)
	if err != nil {
		return nil, err
	}
	diff := &fileDiff{files: map[fileKey]bool{}, unaffected: map[string]bool{}}
	diff.eachFile = func(ctx context.Context, visit func(*manifest.Entry) error) (failure error) {
		err := d.branch.EachLive(ctx, manifests, func(file *manifest.Entry) {
			if failure == nil {
				failure = visit(file)
			}
		})
		if err != nil {
			return err
		}
		return failure
	}
	buckets := map[meta.BucketKey]*bucketShape{}
	topRuns := map[meta.BucketKey]runs{}
	withRetractions := map[meta.BucketKey]int32{} // the highest level that has any
	err = diff.eachFile(ctx, func(file *manifest.Entry) error {
		placed, err := d.place(ctx, file)
		if err != nil {
			return err
		}
		key, bucket, level := d.keyOf(placed), meta.BucketOfEntry(file), file.File.Level
		if isExported := d.isExported(&file.File); isExported && hasRetractions(&file.File) {
			withRetractions[bucket] = max(withRetractions[bucket], level)
		} else {
			diff.files[key] = isExported
		}
		if d.exportsOneRun() && level >= d.topLevel {
			if topRuns[bucket] == nil {
				topRuns[bucket] = runs{}
			}
			topRuns[bucket][level] = append(topRuns[bucket][level], key)
		}
		if isFirst && len(d.schema.PrimaryKeys) > 0 {
			buckets[bucket] = buckets[bucket].with(key, &file.File)
		}
		return nil
	})
	diff.keepOldestRuns(topRuns)
	// Retractions are normal in a newer run, which is hidden anyway.
	maps.DeleteFunc(withRetractions, func(bucket meta.BucketKey, level int32) bool {
		return level < topRuns[bucket].highestLevel()
	})
	if len(withRetractions) > 0 {
		d.branch.Log.Warn("Iceberg readers will lack the rows of files that hold retractions; run compact --full",
			"table", d.branch.Location(), "buckets", len(withRetractions))
	}
	// Without an earlier snapshot, Java lists every bucket that needs no merging, at whichever level it is.
	mode := meta.KeyedModeOf(d.schema)
	for bucket, shape := range buckets {
		if !shape.needsMerging && !mode.Vectors && bucket.Bucket >= 0 && (shape.level > 0 || !mode.HidesLevel0) {
			for _, key := range shape.files {
				diff.files[key] = true
			}
		}
	}
	return diff, err
}

// bucketShape tells whether a bucket of a primary-key table is one sorted run without retractions.
type bucketShape struct {
	files        []fileKey
	level        int32
	needsMerging bool
}

func (b *bucketShape) with(key fileKey, file *manifest.DataFile) *bucketShape {
	if b == nil {
		return &bucketShape{files: []fileKey{key}, level: file.Level, needsMerging: hasRetractions(file)}
	}
	b.files = append(b.files, key)
	b.needsMerging = b.needsMerging || file.Level == 0 || file.Level != b.level || hasRetractions(file)
	return b
}
