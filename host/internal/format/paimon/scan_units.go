package paimon

import (
	"bytes"
	"cmp"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/table"
)

var (
	skipMixedBuckets = &table.Skip{
		Code:   "mixed_buckets",
		Reason: "the partition's files disagree on the number of buckets; rescale it with INSERT OVERWRITE",
	}
	skipDuplicate = &table.Skip{Code: "duplicate_entry", Reason: "the manifests add this file more than once, so readers see its rows repeated"}
)

// groupIntoUnits makes a unit of each bucket, ordered by partition and bucket.
func (s *scan) groupIntoUnits(files []*liveFile) []table.Unit {
	withholdMixedBuckets(files)
	s.countDeletions(files)
	filesOf := map[*bucket][]*table.File{}
	var buckets []*bucket
	for _, file := range files {
		if filesOf[file.bucket] == nil {
			buckets = append(buckets, file.bucket)
		}
		filesOf[file.bucket] = append(filesOf[file.bucket], &file.File)
	}
	slices.SortFunc(buckets, func(a, b *bucket) int {
		return cmp.Or(slices.CompareFunc(a.values.Values, b.values.Values, schema.Compare),
			cmp.Compare(a.partition, b.partition), cmp.Compare(a.number, b.number))
	})
	units := make([]table.Unit, len(buckets))
	for i, bucket := range buckets {
		units[i] = table.Unit{Partition: bucket.values, Bucket: int(bucket.number), Files: filesOf[bucket]}
		withholdDuplicates(units[i].Files)
		if len(s.schemas.current.PrimaryKeys) > 0 {
			s.orderAsSortedRuns(&units[i])
		} else {
			s.orderAsAppended(&units[i])
		}
	}
	return units
}

// orderAsAppended gives the order in which Java reads a bucket.
func (s *scan) orderAsAppended(unit *table.Unit) {
	slices.SortStableFunc(unit.Files, func(a, b *table.File) int { return cmp.Compare(a.MinSequence, b.MinSequence) })
	options := s.schemas.current.Options
	if options.Word("bucket", "-1") == "-1" && liveFileOf(unit.Files[0]).totalBuckets <= 0 {
		unit.Bucket = table.Unknown
	} else if options.Bool("bucket-append-ordered", true) {
		unit.Order = table.Ordered
	}
}

func (s *scan) orderAsSortedRuns(unit *table.Unit) {
	slices.SortStableFunc(unit.Files, func(a, b *table.File) int {
		if a.Level == 0 && b.Level == 0 {
			return cmp.Compare(b.MaxSequence, a.MaxSequence)
		}
		return cmp.Compare(a.Level, b.Level)
	})
	numbers := s.schemas.current.Options.Numbers()
	levels := numbers.Int("num-levels", numbers.Int("num-sorted-run.compaction-trigger", 5)+1)
	unit.Order, unit.MaxLevel = table.SortedRuns, max(levels-1, unit.Files[len(unit.Files)-1].Level)
}

// withholdMixedBuckets spares partitions in which Java refuses to commit.
func withholdMixedBuckets(files []*liveFile) {
	totals, mixed := map[*table.Partition]int32{}, map[*table.Partition]bool{}
	for _, file := range files {
		if file.totalBuckets <= 0 {
			continue
		}
		if total, seen := totals[file.Partition]; seen && total != file.totalBuckets {
			mixed[file.Partition] = true
		}
		totals[file.Partition] = file.totalBuckets
	}
	for _, file := range files {
		if mixed[file.Partition] {
			file.SkipReason = skipMixedBuckets
		}
	}
}

// withholdDuplicates spares a file that was committed twice, since one DELETE
// would cancel both of its entries.
func withholdDuplicates(files []*table.File) {
	sorted := slices.SortedFunc(slices.Values(files), func(a, b *table.File) int {
		return bytes.Compare(liveFileOf(a).identity[:], liveFileOf(b).identity[:])
	})
	for i := 1; i < len(sorted); i++ {
		if liveFileOf(sorted[i-1]).identity == liveFileOf(sorted[i]).identity {
			sorted[i-1].SkipReason, sorted[i].SkipReason = skipDuplicate, skipDuplicate
		}
	}
}

func (s *scan) countDeletions(files []*liveFile) {
	if s.info.DeleteFiles == 0 {
		return
	}

	deletedRows := map[vectorKey]*int64{}
	for _, index := range s.indexes {
		key := bucketOfIndex(&index)
		for _, vector := range index.Vectors {
			if vector != nil {
				deletedRows[vectorKey{key, vector.DataFile}] = vector.Cardinality
			}
		}
	}
	for _, file := range files {
		if rows, hasVector := deletedRows[file.vectorKey()]; hasVector {
			file.DeleteFiles = 1
			if rows != nil {
				file.DeletedRows = *rows
			}
		}
	}
}
