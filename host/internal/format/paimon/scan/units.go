package scan

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/table"
)

var (
	skipMixedBuckets = &table.Skip{
		Code:   "mixed_buckets",
		Reason: "the partition's files disagree on the number of buckets; rescale it with INSERT OVERWRITE",
	}
	skipDuplicate = &table.Skip{
		Code: "duplicate_entry", Reason: "the manifests add this file more than once, so readers see its rows repeated",
	}
)

// groupIntoUnits makes a unit of each bucket, ordered by partition and bucket.
func (s *Scan) groupIntoUnits(files []*LiveFile) []table.Unit {
	skipMixedBucketFiles(files)
	s.countDeletions(files)
	filesOf := map[*bucket][]*table.File{}
	var buckets []*bucket
	for _, file := range files {
		if filesOf[file.Bucket] == nil {
			buckets = append(buckets, file.Bucket)
		}
		filesOf[file.Bucket] = append(filesOf[file.Bucket], &file.File)
	}
	slices.SortFunc(buckets, func(a, b *bucket) int {
		return cmp.Or(slices.CompareFunc(a.PartitionValues.Values, b.PartitionValues.Values, schema.Compare),
			cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Bucket, b.Bucket))
	})
	units := make([]table.Unit, len(buckets))
	for i, bucket := range buckets {
		units[i] = table.Unit{Partition: bucket.PartitionValues, Bucket: int(bucket.Bucket), Files: filesOf[bucket]}
		skipDuplicateFiles(units[i].Files)
		if len(s.Schemas.Current.PrimaryKeys) > 0 {
			s.orderAsSortedRuns(&units[i])
		} else {
			s.orderAsAppended(&units[i])
		}
	}
	return units
}

// orderAsAppended gives the order in which Java reads a bucket.
func (s *Scan) orderAsAppended(unit *table.Unit) {
	slices.SortStableFunc(unit.Files, func(a, b *table.File) int { return cmp.Compare(a.MinSequence, b.MinSequence) })
	options := s.Schemas.Current.Options
	if options.Word("bucket", "-1") == "-1" && LiveFileOf(unit.Files[0]).TotalBuckets <= 0 {
		unit.Bucket = table.Unknown
	} else if options.Bool("bucket-append-ordered", true) {
		unit.Order = table.Ordered
	}
}

func (s *Scan) orderAsSortedRuns(unit *table.Unit) {
	slices.SortStableFunc(unit.Files, func(a, b *table.File) int {
		if a.Level == 0 && b.Level == 0 {
			return cmp.Compare(b.MaxSequence, a.MaxSequence)
		}
		return cmp.Compare(a.Level, b.Level)
	})
	unit.Order, unit.MaxLevel = table.SortedRuns, max(TopLevel(s.Schemas.Current), unit.Files[len(unit.Files)-1].Level)
}

// skipMixedBucketFiles spares partitions in which Java refuses to commit.
func skipMixedBucketFiles(files []*LiveFile) {
	totals, mixed := map[*table.Partition]int32{}, map[*table.Partition]bool{}
	for _, file := range files {
		if file.TotalBuckets <= 0 {
			continue
		}
		if total, seen := totals[file.Partition]; seen && total != file.TotalBuckets {
			mixed[file.Partition] = true
		}
		totals[file.Partition] = file.TotalBuckets
	}
	for _, file := range files {
		if mixed[file.Partition] {
			file.SkipReason = skipMixedBuckets
		}
	}
}

// skipDuplicateFiles spares a file that was committed twice, since one DELETE
// would cancel both of its entries.
func skipDuplicateFiles(files []*table.File) {
	sorted := slices.SortedFunc(slices.Values(files), func(a, b *table.File) int {
		return bytes.Compare(LiveFileOf(a).Identity[:], LiveFileOf(b).Identity[:])
	})
	for i := 1; i < len(sorted); i++ {
		if LiveFileOf(sorted[i-1]).Identity == LiveFileOf(sorted[i]).Identity {
			sorted[i-1].SkipReason, sorted[i].SkipReason = skipDuplicate, skipDuplicate
		}
	}
}

func (s *Scan) countDeletions(files []*LiveFile) {
	if s.info.DeleteFiles == 0 {
		return
	}

	vectors := maps.Collect(meta.Vectors(s.Indexes))
	for _, file := range files {
		if vector := vectors[file.VectorKey()]; vector != nil {
			file.HasVector, file.DeleteFiles = true, 1
			if vector.Cardinality != nil {
				file.DeletedRows = *vector.Cardinality
			}
		}
	}
}
