package paimon

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/deletionvector"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/store"
)

const (
	vectorFileVersion = 1
	// maxVectorFileBytes bounds an index file that is rewritten. Writers roll them
	// at 2 MiB, except that a bucket has only one.
	maxVectorFileBytes = 512 << 20
)

// vectorFile is an index file in the making.
type vectorFile struct {
	data    []byte
	vectors []*manifest.DeletionVector
}

func (f *vectorFile) add(dataFile string, frame []byte, width deletionvector.Width, cardinality *int64) {
	if f.data == nil {
		f.data = []byte{vectorFileVersion}
	}
	f.vectors = append(f.vectors, &manifest.DeletionVector{
		DataFile: dataFile, Offset: int32(len(f.data)), Length: recordedLength(len(frame), width), Cardinality: cardinality,
	})
	f.data = append(f.data, frame...)
}

// indexEdit makes the index manifest of one commit attempt from its parent's.
type indexEdit struct {
	vectorFiles
	base    *base
	files   *metadataFiles
	paths   outputPaths
	dirs    map[bucketKey]string
	entries []manifest.IndexEntry
	// open has, for each bucket, the new vectors that are not written yet.
	open map[bucketKey]*vectorFile
}

// carryOver takes the parent's index files without the vectors of some data
// files. A file that loses some is replaced by one with the rest, so that a bucket
// still has only one.
func (e *indexEdit) carryOver(ctx context.Context, removed map[vectorKey]bool) error {
	var indexes []manifest.IndexEntry
	err := e.table.readManifestFile(ctx, e.base.snapshot.IndexManifest, func(data []byte) (err error) {
		indexes, err = manifest.ReadIndexToRewrite(data)
		return err
	})
	if err != nil {
		return err
	}
	for _, index := range indexes {
		bucket := bucketOfIndex(&index)
		kept := slices.DeleteFunc(slices.Clone(index.Vectors), func(v *manifest.DeletionVector) bool { return removed[vectorKey{bucket, v.DataFile}] })
		switch len(kept) {
		case len(index.Vectors):
			e.entries = append(e.entries, index)
		case 0:
		default:
			location := e.location(&index, e.dirs[bucket])
			file, err := e.copyVectors(ctx, &index, location, kept)
			if err != nil {
				return fmt.Errorf("reading %s: %w", location, err)
			}
			if err := e.write(ctx, index, file); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *indexEdit) copyVectors(ctx context.Context, index *manifest.IndexEntry, location string, kept []*manifest.DeletionVector) (*vectorFile, error) {
	data, err := e.table.store.Read(ctx, location, maxVectorFileBytes)
	switch {
	case err != nil:
		return nil, err
	case int64(len(data)) != index.Size || len(data) == 0:
		return nil, fmt.Errorf("the index file has %d bytes, but its entry records %d", len(data), index.Size)
	case data[0] != vectorFileVersion:
		return nil, fault.Unsupportedf("deletion vector files of version %d are not supported, only version %d", data[0], vectorFileVersion)
	}
	file := &vectorFile{}
	for _, place := range kept {
		frame, width, err := verifiedFrame(vector{place, index}, data)
		if err != nil {
			return nil, fmt.Errorf("the vector of %s: %w", place.DataFile, err)
		}
		if file.add(place.DataFile, frame, width, place.Cardinality); len(file.data) > len(data) {
			return nil, fmt.Errorf("the vector of %s overlaps another", place.DataFile)
		}
	}
	return file, nil
}

func verifiedFrame(v vector, indexFile []byte) ([]byte, deletionvector.Width, error) {
	size, err := v.span()
	if err != nil {
		return nil, 0, err
	}
	frame, err := v.frameIn(indexFile[v.Offset:][:size])
	if err != nil {
		return nil, 0, err
	}
	width, err := deletionvector.Verify(frame)
	return frame, width, err
}

// add gives a data file of a table without buckets a new vector.
func (e *indexEdit) add(ctx context.Context, key vectorKey, positions *roaring64.Bitmap) error {
	options, width := e.base.schema.Options, deletionvector.Bits32
	if options.Bool("deletion-vectors.bitmap64", false) {
		width = deletionvector.Bits64
	}
	frame, err := deletionvector.Encode(positions, width)
	if err != nil {
		return err
	}
	if e.open[key.bucketKey] == nil {
		e.open[key.bucketKey] = &vectorFile{}
	}
	file := e.open[key.bucketKey]
	file.add(key.name, frame, width, new(int64(positions.GetCardinality())))
	target := options.Numbers().Size("deletion-vector.index-file.target-size", 2<<20)
	if int64(len(file.data)) < min(target, maxVectorFileBytes-deletionvector.MaxBytes) {
		return nil
	}
	return e.flush(ctx, key.bucketKey)
}

func (e *indexEdit) flush(ctx context.Context, bucket bucketKey) error {
	file := e.open[bucket]
	delete(e.open, bucket)
	return e.write(ctx, manifest.IndexEntry{Partition: []byte(bucket.partition), Bucket: bucket.number, Type: manifest.DeletionVectorIndex}, file)
}

// write stores a file where Java would, and lists it in a copy of an entry.
func (e *indexEdit) write(ctx context.Context, entry manifest.IndexEntry, file *vectorFile) error {
	entry.Name, entry.ExternalPath = e.files.newName("index-"), nil
	entry.Size, entry.Rows, entry.Vectors = int64(len(file.data)), int64(len(file.vectors)), file.vectors
	dir := e.dirs[bucketOfIndex(&entry)]
	if e.inDataDir {
		entry.ExternalPath = e.paths.externalPath(e.paths.place(dir, entry.Name))
	} else if root := e.base.schema.Options.Text("global-index.external-path", ""); strings.Contains(root, ":/") {
		entry.ExternalPath = new(store.Join(root, entry.Name))
	}
	e.entries = append(e.entries, entry)
	return e.files.writeAt(ctx, e.location(&entry, dir), file.data)
}

// finish writes the index manifest and returns its name, or "" if it would be empty.
func (e *indexEdit) finish(ctx context.Context) (string, error) {
	for bucket := range e.open {
		if err := e.flush(ctx, bucket); err != nil {
			return "", err
		}
	}
	if len(e.entries) == 0 {
		return "", nil
	}
	data, err := manifest.EncodeIndex(e.entries, manifestCodec(e.base))
	if err != nil {
		return "", err
	}
	name := e.files.newName("index-manifest-")
	return name, e.files.write(ctx, name, data)
}
