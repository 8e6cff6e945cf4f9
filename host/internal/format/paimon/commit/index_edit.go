package commit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/deletionvector"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/store"
)

const (
	vectorFileVersion = 1
	// maxVectorFileBytes bounds an index file that is rewritten. Writers roll them
	// at 2 MiB, except that a bucket has only one.
	maxVectorFileBytes = 512 << 20
)

// VectorFile is an index file in the making.
type VectorFile struct {
	data    []byte
	vectors []*manifest.DeletionVector
}

func (f *VectorFile) add(dataFile string, frame []byte, width deletionvector.Width, cardinality *int64) {
	if f.data == nil {
		f.data = []byte{vectorFileVersion}
	}
	f.vectors = append(f.vectors, &manifest.DeletionVector{
		DataFile: dataFile, Offset: int32(len(f.data)), Length: scan.RecordedLength(len(frame), width), Cardinality: cardinality,
	})
	f.data = append(f.data, frame...)
}

// IndexEdit makes the index manifest of one commit attempt from its parent's.
type IndexEdit struct {
	scan.VectorFiles
	Base    *Base
	Files   *MetadataFiles
	Paths   OutputPaths
	Dirs    map[meta.BucketKey]string
	Entries []manifest.IndexEntry
	// Open has, for each bucket, the new vectors that are not written yet.
	Open map[meta.BucketKey]*VectorFile
}

// CarryOver takes the parent's index files without the vectors of some data
// files. A file that loses some is replaced by one with the rest, so that a bucket
// still has only one.
func (e *IndexEdit) CarryOver(ctx context.Context, removed map[meta.VectorKey]bool) error {
	indexes, err := e.parentEntries(ctx)
	if err != nil {
		return err
	}
	for _, index := range indexes {
		bucket := meta.BucketOfIndex(&index)
		kept := slices.DeleteFunc(slices.Clone(index.Vectors), func(v *manifest.DeletionVector) bool {
			return removed[meta.VectorKey{BucketKey: bucket, Name: v.DataFile}]
		})
		switch len(kept) {
		case len(index.Vectors):
			e.Entries = append(e.Entries, index)
		case 0:
		default:
			location := e.Location(&index, e.Dirs[bucket])
			file, err := e.copyVectors(ctx, &index, location, kept)
			if err != nil {
				return &rewrite.ReadError{Name: location, Err: err}
			}
			if err := e.write(ctx, index, file); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *IndexEdit) parentEntries(ctx context.Context) (indexes []manifest.IndexEntry, err error) {
	if e.Base.Snapshot.IndexManifest == "" {
		return nil, nil
	}
	err = e.Table.ReadManifestFile(ctx, e.Base.Snapshot.IndexManifest, func(data []byte) (err error) {
		indexes, err = manifest.ReadIndexToRewrite(data)
		return err
	})
	return indexes, err
}

func (e *IndexEdit) readVectorFile(ctx context.Context, index *manifest.IndexEntry, location string) ([]byte, error) {
	data, err := e.Table.Store().Read(ctx, location, maxVectorFileBytes)
	switch {
	case err != nil:
		return nil, rewrite.FromStorage(err)
	case int64(len(data)) != index.Size || len(data) == 0:
		return nil, fmt.Errorf("the index file has %d bytes, but its entry records %d", len(data), index.Size)
	case data[0] != vectorFileVersion:
		return nil, fault.Unsupportedf("deletion vector files of version %d are not supported, only version %d", data[0], vectorFileVersion)
	}
	return data, nil
}

func (e *IndexEdit) copyVectors(ctx context.Context, index *manifest.IndexEntry, location string, kept []*manifest.DeletionVector) (*VectorFile, error) {
	data, err := e.readVectorFile(ctx, index, location)
	if err != nil {
		return nil, err
	}
	file := &VectorFile{}
	for _, place := range kept {
		frame, width, err := verifiedFrame(scan.Vector{DeletionVector: place, Index: index}, data)
		if err != nil {
			return nil, fmt.Errorf("the vector of %s: %w", place.DataFile, err)
		}
		file.add(place.DataFile, frame, width, place.Cardinality)
		if len(file.data) > len(data) {
			return nil, fmt.Errorf("the vector of %s overlaps another", place.DataFile)
		}
	}
	return file, nil
}

func verifiedFrame(v scan.Vector, indexFile []byte) ([]byte, deletionvector.Width, error) {
	size, err := v.Span()
	if err != nil {
		return nil, 0, err
	}
	frame, err := v.FrameIn(indexFile[v.Offset:][:size])
	if err != nil {
		return nil, 0, err
	}
	width, err := deletionvector.Verify(frame)
	return frame, width, err
}

// Add gives a data file of a table without buckets a new vector.
func (e *IndexEdit) Add(ctx context.Context, key meta.VectorKey, positions *roaring64.Bitmap) error {
	if e.Open[key.BucketKey] == nil {
		e.Open[key.BucketKey] = &VectorFile{}
	}
	file := e.Open[key.BucketKey]
	if err := e.encode(file, key.Name, positions); err != nil {
		return err
	}
	target := e.Base.Schema.Options.Numbers().Size("deletion-vector.index-file.target-size", 2<<20)
	if int64(len(file.data)) < min(target, maxVectorFileBytes-deletionvector.MaxBytes) {
		return nil
	}
	return e.flush(ctx, key.BucketKey)
}

func (e *IndexEdit) encode(file *VectorFile, dataFile string, positions *roaring64.Bitmap) error {
	width := deletionvector.Bits32
	if e.Base.Schema.Options.Bool("deletion-vectors.bitmap64", false) {
		width = deletionvector.Bits64
	}
	frame, err := deletionvector.Encode(positions, width)
	if err == nil {
		file.add(dataFile, frame, width, new(int64(positions.GetCardinality())))
	}
	return err
}

func (e *IndexEdit) flush(ctx context.Context, bucket meta.BucketKey) error {
	file := e.Open[bucket]
	delete(e.Open, bucket)
	return e.write(ctx, vectorEntry(bucket), file)
}

func vectorEntry(bucket meta.BucketKey) manifest.IndexEntry {
	return manifest.IndexEntry{Partition: []byte(bucket.Partition), Bucket: bucket.Bucket, Type: manifest.DeletionVectorIndex}
}

// write stores a file, and lists it in a copy of an entry.
func (e *IndexEdit) write(ctx context.Context, entry manifest.IndexEntry, file *VectorFile) error {
	err := e.store(ctx, &entry, file)
	e.Entries = append(e.Entries, entry)
	return err
}

// store puts a file where Java would, and describes it in an entry.
func (e *IndexEdit) store(ctx context.Context, entry *manifest.IndexEntry, file *VectorFile) error {
	entry.Name, entry.ExternalPath = e.Files.NewName("index-"), nil
	entry.Size, entry.Rows, entry.Vectors = int64(len(file.data)), int64(len(file.vectors)), file.vectors
	dir := e.Dirs[meta.BucketOfIndex(entry)]
	if e.InDataDir {
		entry.ExternalPath = e.Paths.ExternalPath(e.Paths.place(dir, entry.Name))
	} else if root := e.Base.Schema.Options.Text("global-index.external-path", ""); strings.Contains(root, ":/") {
		entry.ExternalPath = new(store.Join(root, entry.Name))
	}
	return e.Files.WriteAt(ctx, e.Location(entry, dir), file.data)
}

// Finish writes the index manifest and returns its name, or "" if it would be empty.
func (e *IndexEdit) Finish(ctx context.Context) (string, error) {
	for bucket := range e.Open {
		if err := e.flush(ctx, bucket); err != nil {
			return "", err
		}
	}
	if len(e.Entries) == 0 {
		return "", nil
	}
	data, err := manifest.EncodeIndex(e.Entries, manifestCodec(e.Base))
	if err != nil {
		return "", err
	}
	name := e.Files.NewName("index-manifest-")
	return name, e.Files.write(ctx, name, data)
}
