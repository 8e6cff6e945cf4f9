package manifest

import (
	"errors"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/avro"
)

// Encode writes a manifest, with any unknown fields that its entries were read
// with, and returns the summary for its list.
func Encode(name string, entries []Entry, partitionTypes []schema.Type, codec Codec) ([]byte, Meta, error) {
	if len(entries) == 0 {
		return nil, Meta{}, errors.New("a manifest needs at least one entry")
	}
	summary := newSummary(&entries[0])
	for i := range entries {
		entries[i].Version = recordVersion
		summary.add(&entries[i])
	}
	data, err := writeRecords(entries, entryLayout, func(entry *Entry) avro.Unknown { return entry.unknown }, codec, nil)
	if err != nil {
		return nil, Meta{}, err
	}
	meta, err := summary.finish(data, partitionTypes)
	meta.Name = name
	return data, meta, err
}

// RollingWriter streams entries into manifests, of which all but the last reach
// a target size. It holds only the compressed bytes of one manifest.
type RollingWriter struct {
	// Save stores a manifest, whose summary lacks only its name.
	Save func(data []byte, meta Meta) error

	types   []schema.Type
	codec   Codec
	target  int64
	unknown avro.Unknown

	writer     *avro.StructWriter // nil between manifests
	headerSize int64
	summary    *summary
}

// NewRollingWriter returns a writer that needs its Save set.
func NewRollingWriter(partitionTypes []schema.Type, codec Codec, targetSize int64) *RollingWriter {
	return &RollingWriter{types: partitionTypes, codec: codec, target: targetSize}
}

// Expect makes room for an entry's unknown fields. Every entry must be shown to
// it before the first is appended.
func (w *RollingWriter) Expect(entry *Entry) { w.unknown.Include(entry.unknown) }

// Append adds an entry that was read from a manifest.
func (w *RollingWriter) Append(entry *Entry) (err error) {
	if w.writer == nil {
		if w.writer, err = entryLayout.NewWriter(w.codec.avro(), w.unknown, nil); err != nil {
			return err
		}
		w.headerSize, w.summary = w.writer.Len(), newSummary(entry)
	}
	w.summary.add(entry)
	if err := w.writer.Append(entry, entry.unknown); err != nil {
		return err
	}
	if size := w.writer.Len(); size > w.headerSize && size >= w.target {
		return w.Flush()
	}
	return nil
}

// Flush saves the open manifest, if there is one.
func (w *RollingWriter) Flush() error {
	if w.writer == nil {
		return nil
	}
	data := w.writer.Bytes()
	w.writer = nil
	meta, err := w.summary.finish(data, w.types)
	if err != nil {
		return err
	}
	return w.Save(data, meta)
}
