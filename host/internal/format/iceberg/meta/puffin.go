package meta

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go/puffin"
	"github.com/klauspost/compress/zstd"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/deletionvector"
	"maintd/host/internal/engine/sketch/theta"
	"maintd/host/internal/store"
)

const (
	ThetaBlobType = string(puffin.BlobTypeDataSketchesTheta)
	// maxSketchFileBytes holds the sketches of 12,000 columns.
	maxSketchFileBytes = 384 << 20
)

// SketchFile is the content of a Puffin file, uncompressed.
type SketchFile struct {
	blobs      []*sketchBlob
	sketches   map[int][]*sketchBlob // those of blobs that count one field, by its id
	properties map[string]string
}

type sketchBlob struct {
	puffin.BlobMetadataInput
	data       []byte
	isReplaced bool
}

// NewSketchFile returns a file without blobs.
func NewSketchFile() *SketchFile {
	return &SketchFile{sketches: map[int][]*sketchBlob{}, properties: map[string]string{}}
}

// sketchTypeKey names the property in which maintd records the type that it
// hashed a field as. Widening an int changes every hash, and Spark hashes a UUID
// as text, so no other sketch is known to be safe to add to.
func sketchTypeKey(fieldID int) string { return "maintd.v1.type." + strconv.Itoa(fieldID) }

// ReadSketchFile loads a statistics file.
func ReadSketchFile(ctx context.Context, st store.Store, location string) (*SketchFile, error) {
	data, err := st.Read(ctx, location, maxSketchFileBytes)
	if err != nil {
		return nil, err
	}
	file, err := parseSketchFile(data)
	if err != nil {
		return nil, fmt.Errorf("statistics file %s: %w", location, err)
	}
	return file, nil
}

func parseSketchFile(data []byte) (*SketchFile, error) {
	reader, err := puffin.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxSketchFileBytes))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	file, size := NewSketchFile(), 0
	maps.Copy(file.properties, reader.Properties())
	for _, b := range reader.Blobs() {
		content := data[b.Offset : b.Offset+b.Length] // the reader has checked the range
		if codec := b.CompressionCodec; codec != nil && *codec != "zstd" {
			return nil, fault.Unsupportedf("blobs compressed with %q are not supported", *codec)
		} else if codec != nil {
			if content, err = decoder.DecodeAll(content, nil); err != nil {
				return nil, err
			}
		}
		size += len(content)
		if size > maxSketchFileBytes {
			return nil, fmt.Errorf("its blobs are larger than the limit of %d MiB", maxSketchFileBytes>>20)
		}
		file.add(puffin.BlobMetadataInput{
			Type: b.Type, SnapshotID: b.SnapshotID, SequenceNumber: b.SequenceNumber, Fields: b.Fields, Properties: b.Properties,
		}, content)
	}
	return file, nil
}

func (f *SketchFile) add(metadata puffin.BlobMetadataInput, data []byte) {
	b := &sketchBlob{BlobMetadataInput: metadata, data: data}
	f.blobs = append(f.blobs, b)
	if string(b.Type) == ThetaBlobType && len(b.Fields) == 1 {
		id := int(b.Fields[0])
		f.sketches[id] = append(f.sketches[id], b)
	}
}

// SketchOf returns a field's sketch if further values can be added to it.
func (f *SketchFile) SketchOf(field schema.Field, snapshotID int64) (*theta.Sketch, error) {
	own := f.sketches[field.ID]
	at := slices.IndexFunc(own, func(b *sketchBlob) bool { return b.SnapshotID == snapshotID })
	if at < 0 || f.properties[sketchTypeKey(field.ID)] != field.Type.String() {
		return nil, fmt.Errorf("column %q has no sketch that maintd made of its present type", field.Name)
	}
	return theta.Parse(own[at].data)
}

// Set adds a field's sketch, in place of any that the file has.
func (f *SketchFile) Set(field schema.Field, snapshot *Snapshot, sketch *theta.Sketch) {
	f.properties[sketchTypeKey(field.ID)] = field.Type.String()
	for _, b := range f.sketches[field.ID] {
		b.isReplaced = true
	}
	delete(f.sketches, field.ID)
	f.add(puffin.BlobMetadataInput{
		Type:       puffin.BlobTypeDataSketchesTheta,
		SnapshotID: snapshot.ID, SequenceNumber: snapshot.SequenceNumber, Fields: []int32{int32(field.ID)},
		Properties: map[string]string{"ndv": strconv.FormatInt(int64(sketch.Estimate()), 10)},
	}, sketch.Bytes())
}

// Encode returns the file, and fills in what the table's metadata says of it.
// Hashes hardly compress, so the blobs are stored as they are.
func (f *SketchFile) Encode(described *StatisticsFile, createdBy string) ([]byte, error) {
	const describingBytes = 256 // for a blob, in the footer
	blobs, size := slices.DeleteFunc(slices.Clone(f.blobs), func(b *sketchBlob) bool { return b.isReplaced }), 0
	for _, b := range blobs {
		size += len(b.data) + describingBytes
	}
	var out bytes.Buffer
	out.Grow(size)
	writer, err := puffin.NewWriter(&out)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(writer.AddProperties(f.properties), writer.SetCreatedBy(createdBy)); err != nil {
		return nil, err
	}
	for _, b := range blobs {
		if _, err := writer.AddBlob(b.BlobMetadataInput, b.data); err != nil {
			return nil, err
		}
		fields := make([]int, len(b.Fields))
		for i, id := range b.Fields {
			fields[i] = int(id)
		}
		described.Blobs = append(described.Blobs, Blob{
			Type: string(b.Type), SnapshotID: b.SnapshotID, SequenceNumber: b.SequenceNumber, Fields: fields, Properties: b.Properties,
		})
	}
	footerStart := out.Len()
	if err := writer.Finish(); err != nil {
		return nil, err
	}
	if out.Len() > maxSketchFileBytes {
		return nil, fault.Usagef("the sketches take more than the limit of %d MiB; choose fewer --columns", maxSketchFileBytes>>20)
	}
	described.Size, described.FooterSize = int64(out.Len()), int64(out.Len()-footerStart)
	return out.Bytes(), nil
}

// DeletionVector is the deleted rows of one data file.
type DeletionVector struct {
	DataFile     string
	Positions    *roaring64.Bitmap
	Offset, Size int64 // in the Puffin file
}

// EncodeVectors returns a Puffin file of the vectors, and fills in their Offset and Size.
func EncodeVectors(vectors []DeletionVector) ([]byte, error) {
	const rowPositionColumn = 2147483645 // the field id of _pos
	var data bytes.Buffer
	w, err := puffin.NewWriter(&data)
	if err != nil {
		return nil, err
	}
	for i, v := range vectors {
		frame, err := deletionvector.Encode(v.Positions, deletionvector.Bits64)
		if err != nil {
			return nil, err
		}
		cardinality := strconv.FormatUint(v.Positions.GetCardinality(), 10)
		blob, err := w.AddBlob(puffin.BlobMetadataInput{
			Type: puffin.BlobTypeDeletionVector, SnapshotID: -1, SequenceNumber: -1, Fields: []int32{rowPositionColumn},
			Properties: map[string]string{"referenced-data-file": v.DataFile, "cardinality": cardinality},
		}, frame)
		if err != nil {
			return nil, err
		}
		vectors[i].Offset, vectors[i].Size = blob.Offset, blob.Length
	}
	if err := errors.Join(w.SetCreatedBy("maintd"), w.Finish()); err != nil {
		return nil, err
	}
	return data.Bytes(), nil
}
