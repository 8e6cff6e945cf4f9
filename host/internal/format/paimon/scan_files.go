package paimon

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/paimon/binaryrow"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// maxScannedEntries bounds the memory of a scan, at about 400 bytes an entry.
const maxScannedEntries = 50_000_000

// liveFile is what a scan keeps of an entry, and the Entry of its table.File.
// The whole record stays in its manifest until a commit needs it.
type liveFile struct {
	table.File
	identity     manifest.Identity
	bucket       *bucket
	schema       *fileSchema
	manifest     int32 // index into scan.manifests
	totalBuckets int32
	external     bool

	// These are set under row tracking, and rowRange under data evolution.
	firstRowID   *int64
	writeColumns *[]string // nil for all
	rowRange     *rowRange
}

func liveFileOf(file *table.File) *liveFile { return file.Entry.(*liveFile) }

func (f *liveFile) name() string { return path.Base(f.Location) }

// bucket is one bucket of one partition. A table without buckets has bucket 0.
type bucket struct {
	bucketKey
	values   *table.Partition
	location string
}

type bucketKey struct {
	partition string // the binary row, which is never encoded anew
	number    int32
}

// placement is a file at a level. While a manifest deletes one, readers ignore
// every entry that adds it, even a later one. A rollback that is committed as a
// new snapshot leaves such a DELETE above each file that it moves back down.
type placement struct {
	name  string
	level int
}

func placementOf(file *manifest.DataFile) placement { return placement{file.Name, int(file.Level)} }

// placementAt is where an upgrade would put a file.
func placementAt(file *table.File, level int) placement {
	return placement{path.Base(file.Location), level}
}

// liveFiles returns the added files that no entry deletes, in manifest order.
func (s *scan) liveFiles(ctx context.Context, statsFor []int) ([]*liveFile, error) {
	var entries int64
	for _, meta := range s.manifests {
		if entries += min(meta.Added, maxScannedEntries) + min(meta.Deleted, maxScannedEntries); entries >= maxScannedEntries {
			return nil, fault.Unsupportedf("snapshots of %d manifest entries or more are not supported", maxScannedEntries)
		}
	}
	reader := &entryReader{scan: s, statsFor: statsFor, buckets: map[bucketKey]*bucket{}, partitions: map[string]*table.Partition{}}
	added, deleted := make([][]*liveFile, len(s.manifests)), make([][]manifest.Identity, len(s.manifests))
	vacated := make([][]placement, len(s.manifests))
	err := parallel.Range(ctx, parallelReads, len(s.manifests), func(ctx context.Context, i int) error {
		return s.branch.eachEntry(ctx, s.manifests[i], func(entry *manifest.Entry) error {
			if entry.Kind == manifest.Delete {
				deleted[i] = append(deleted[i], entry.Identity())
				if entry.File.Level > 0 {
					vacated[i] = append(vacated[i], placementOf(&entry.File))
				}
				return nil
			}
			file, err := reader.read(ctx, entry, i)
			added[i] = append(added[i], file)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	s.vacated = map[placement]bool{}
	for _, place := range slices.Concat(vacated...) {
		s.vacated[place] = true
	}
	isDeleted := map[manifest.Identity]bool{}
	for _, identity := range slices.Concat(deleted...) {
		isDeleted[identity] = true
	}
	return slices.DeleteFunc(slices.Concat(added...), func(f *liveFile) bool { return isDeleted[f.identity] }), nil
}

// entryReader turns entries into files. It is safe for concurrent use.
type entryReader struct {
	*scan
	statsFor []int

	mu         sync.Mutex
	buckets    map[bucketKey]*bucket
	partitions map[string]*table.Partition
}

func (r *entryReader) read(ctx context.Context, entry *manifest.Entry, manifestIndex int) (*liveFile, error) {
	data := &entry.File
	written, err := r.schemas.get(ctx, data.SchemaID)
	if err != nil {
		return nil, err
	}
	bucket, err := r.bucketOf(entry)
	if err != nil {
		return nil, fmt.Errorf("the partition of %q: %w", data.Name, err)
	}
	file := &liveFile{
		File: table.File{
			Location: store.Join(bucket.location, data.Name), Size: data.Size, Rows: data.Rows, Partition: bucket.values,
			Level: int(data.Level), MinSequence: data.MinSequence, MaxSequence: data.MaxSequence,
			SortOrderID: table.Unknown, SkipReason: whyWithheld(data, written, r.mode),
		},
		identity: entry.Identity(), bucket: bucket, schema: written,
		manifest: int32(manifestIndex), totalBuckets: entry.TotalBuckets, external: data.ExternalPath != nil,
		firstRowID: data.FirstRowID, writeColumns: data.WriteColumns,
	}
	file.Entry = file
	if file.external {
		file.Location = *data.ExternalPath
	}
	if data.Created != nil {
		file.Created = *data.Created
	}
	if len(r.schemas.current.PrimaryKeys) > 0 {
		r.describeKeys(file, data)
	}
	if len(r.statsFor) > 0 {
		file.Stats = readStats(data, written.Schema, r.schemas.current, r.statsFor)
	}
	return file, nil
}

func (r *entryReader) bucketOf(entry *manifest.Entry) (*bucket, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key := bucketOfEntry(entry)
	if known, ok := r.buckets[key]; ok {
		return known, nil
	}
	partition := r.partitions[key.partition]
	if partition == nil {
		values, err := binaryrow.Decode(entry.Partition, r.schemas.current.PartitionTypes())
		if err != nil {
			return nil, err
		}
		partition = &table.Partition{Spec: r.info.Spec, Values: values}
		r.partitions[key.partition] = partition
	}
	r.buckets[key] = &bucket{key, partition, store.Join(r.branch.location, r.layout.bucketDir(partition, key.number))}
	return r.buckets[key], nil
}

var (
	skipORC         = &table.Skip{Code: "file_format", Reason: "ORC files cannot be rewritten, only Parquet files"}
	skipAvro        = &table.Skip{Code: "file_format", Reason: "Avro files cannot be rewritten, only Parquet files"}
	skipOtherFormat = &table.Skip{Code: "file_format", Reason: "only Parquet files can be rewritten"}
	skipClustered   = &table.Skip{Code: "clustered", Reason: "the file was sorted by incremental clustering"}
)

func whyWithheld(file *manifest.DataFile, written *fileSchema, mode appendMode) *table.Skip {
	switch {
	case strings.HasSuffix(file.Name, ".orc"):
		return skipORC
	case strings.HasSuffix(file.Name, ".avro"):
		return skipAvro
	case !strings.HasSuffix(file.Name, ".parquet"):
		return skipOtherFormat
	case file.Level != 0 && len(written.PrimaryKeys) == 0:
		return skipClustered
	default:
		return cmp.Or(mode.withholds(file, written), written.withheld)
	}
}
