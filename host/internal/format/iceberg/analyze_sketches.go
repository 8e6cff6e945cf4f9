package iceberg

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/apache/iceberg-go/puffin"
	"github.com/klauspost/compress/zstd"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/rewrite/column"
	"maintd/host/internal/engine/sketch/theta"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

const (
	thetaBlobType = string(puffin.BlobTypeDataSketchesTheta)
	// maxSketchFileBytes holds the sketches of 8,000 columns.
	maxSketchFileBytes = 256 << 20
)

// columnSketch is a table.Summary of a column's single-value serialisations.
type columnSketch struct{ *theta.Sketch }

func newColumnSketch(schema.Field) table.Summary { return columnSketch{theta.New()} }

func (s columnSketch) Merge(other table.Summary) { s.Union(other.(columnSketch).Sketch) }

// Add relies on Parquet's plain encoding being Iceberg's serialisation for every
// type but decimal.
func (s columnSketch) Add(c *column.Column) {
	var room [8]byte
	for i := range c.Values() {
		value := c.Value(i)
		if c.Leaf.Type.Kind == schema.Decimal {
			if c.Leaf.Physical != column.FixedBytes {
				value = binary.BigEndian.AppendUint64(room[:0], uint64(column.Int(value)))
			}
			value = withoutSignExtension(value)
		}
		s.Sketch.Add(value)
	}
}

func withoutSignExtension(number []byte) []byte {
	for len(number) > 1 && int8(number[0]) == int8(number[1])>>7 {
		number = number[1:]
	}
	return number
}

// sketchFile is the content of a Puffin file, uncompressed.
type sketchFile struct {
	blobs      []sketchBlob
	properties map[string]string
}

type sketchBlob struct {
	puffin.BlobMetadataInput
	data []byte
}

// sketchTypeKey names the property in which maintd records the type that it
// hashed a field as. Widening an int changes every hash, and Spark hashes a UUID
// as text, so no other sketch is known to be safe to add to.
func sketchTypeKey(fieldID int) string { return "maintd.v1.type." + strconv.Itoa(fieldID) }

func readSketchFile(ctx context.Context, st store.Store, location string) (*sketchFile, error) {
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

func parseSketchFile(data []byte) (*sketchFile, error) {
	reader, err := puffin.NewReader(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	decoder, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxSketchFileBytes))
	if err != nil {
		return nil, err
	}
	defer decoder.Close()
	file, size := &sketchFile{properties: map[string]string{}}, 0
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
		if size += len(content); size > maxSketchFileBytes {
			return nil, fmt.Errorf("its blobs are larger than the limit of %d MiB", maxSketchFileBytes>>20)
		}
		file.blobs = append(file.blobs, sketchBlob{puffin.BlobMetadataInput{
			Type: b.Type, SnapshotID: b.SnapshotID, SequenceNumber: b.SequenceNumber, Fields: b.Fields, Properties: b.Properties,
		}, content})
	}
	return file, nil
}

func (b sketchBlob) counts(field schema.Field) bool {
	return string(b.Type) == thetaBlobType && slices.Equal(b.Fields, []int32{int32(field.ID)})
}

// sketchOf returns a field's sketch if further values can be added to it.
func (f *sketchFile) sketchOf(field schema.Field, snapshotID int64) (*theta.Sketch, error) {
	at := slices.IndexFunc(f.blobs, func(b sketchBlob) bool { return b.counts(field) && b.SnapshotID == snapshotID })
	if at < 0 || f.properties[sketchTypeKey(field.ID)] != field.Type.String() {
		return nil, fmt.Errorf("column %q has no sketch that maintd made of its present type", field.Name)
	}
	return theta.Parse(f.blobs[at].data)
}

func (f *sketchFile) set(field schema.Field, snapshot *meta.Snapshot, sketch *theta.Sketch) {
	f.properties[sketchTypeKey(field.ID)] = field.Type.String()
	f.blobs = append(slices.DeleteFunc(f.blobs, func(b sketchBlob) bool { return b.counts(field) }), sketchBlob{puffin.BlobMetadataInput{
		Type: puffin.BlobTypeDataSketchesTheta, SnapshotID: snapshot.ID, SequenceNumber: snapshot.SequenceNumber, Fields: []int32{int32(field.ID)},
		Properties: map[string]string{"ndv": strconv.FormatInt(int64(sketch.Estimate()), 10)},
	}, sketch.Bytes()})
}

// encode returns the file, and fills in what the table's metadata says of it.
// Hashes hardly compress, so the blobs are stored as they are.
func (f *sketchFile) encode(described *meta.StatisticsFile, createdBy string) ([]byte, error) {
	var out bytes.Buffer
	writer, err := puffin.NewWriter(&out)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(writer.AddProperties(f.properties), writer.SetCreatedBy(createdBy)); err != nil {
		return nil, err
	}
	for _, b := range f.blobs {
		if _, err := writer.AddBlob(b.BlobMetadataInput, b.data); err != nil {
			return nil, err
		}
		fields := make([]int, len(b.Fields))
		for i, id := range b.Fields {
			fields[i] = int(id)
		}
		described.Blobs = append(described.Blobs, meta.Blob{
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
