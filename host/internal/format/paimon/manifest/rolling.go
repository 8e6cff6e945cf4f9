package manifest

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/binaryrow"
)

// RollingWriter streams entries into manifests, of which all but the last reach
// a target size. It holds only the compressed bytes of one manifest.
type RollingWriter struct {
	// Save stores a manifest, whose summary lacks only its name.
	Save func(data []byte, meta Meta) error

	types   []schema.Type
	codec   Codec
	target  int64
	unknown []avro.SchemaField

	file       *bytes.Buffer
	writer     *ocf.Writer // nil between manifests
	tail       *avro.Schema
	headerSize int
	datum      []byte
	meta       Meta
	partitions map[string]int64 // how many entries each has
}

// NewRollingWriter returns a writer that needs its Save set.
func NewRollingWriter(partitionTypes []schema.Type, codec Codec, targetSize int64) *RollingWriter {
	return &RollingWriter{types: partitionTypes, codec: codec, target: targetSize}
}

// Expect makes room for an entry's unknown fields. Every entry must be shown to
// it before the first is appended.
func (w *RollingWriter) Expect(entry *Entry) {
	for _, field := range entry.unknown.fields {
		if !slices.ContainsFunc(w.unknown, func(f avro.SchemaField) bool { return f.Name == field.Name }) {
			w.unknown = append(w.unknown, field)
		}
	}
}

func (w *RollingWriter) start() error {
	whole, tail, err := entryLayout.extend(w.unknown)
	if err != nil {
		return errNotCarried(err)
	}
	w.file, w.tail, w.partitions = &bytes.Buffer{}, tail, map[string]int64{}
	w.writer, err = ocf.NewWriter(w.file, whole, append(w.codec.avro(), ocf.WithSchema(whole.String()))...)
	w.headerSize = w.file.Len()
	return err
}

// Append adds an entry that was read from a manifest.
func (w *RollingWriter) Append(entry *Entry) (err error) {
	if one := summarise([]Entry{*entry}); w.writer != nil {
		w.meta.widen(one)
	} else if w.meta, err = one, w.start(); err != nil {
		return err
	}
	w.partitions[string(entry.Partition)]++
	if w.datum, err = entryLayout.schema.AppendEncode(w.datum[:0], entry); err != nil {
		return err
	}
	if w.tail != nil {
		if w.datum, err = w.tail.AppendEncode(w.datum, entry.unknown.valuesOrEmpty()); err != nil {
			return errNotCarried(err)
		}
	}
	if _, err := w.writer.Write(w.datum); err != nil {
		return err
	}
	if size := w.file.Len(); size > w.headerSize && int64(size) >= w.target {
		return w.Flush()
	}
	return nil
}

// Flush saves the open manifest, if there is one.
func (w *RollingWriter) Flush() error {
	if w.writer == nil {
		return nil
	}
	err := w.writer.Close()
	if w.writer = nil; err != nil {
		return err
	}
	w.meta.Size = int64(w.file.Len())
	if w.meta.PartitionStats, err = w.partitionStats(); err != nil {
		return err
	}
	return w.Save(w.file.Bytes(), w.meta)
}

func (w *RollingWriter) partitionStats() (Stats, error) {
	lower, upper := make([]schema.Value, len(w.types)), make([]schema.Value, len(w.types))
	nulls := make([]*int64, len(w.types))
	for i := range nulls {
		nulls[i] = new(int64)
	}
	for partition, entries := range w.partitions {
		values, err := binaryrow.Decode([]byte(partition), w.types)
		if err != nil {
			return Stats{}, fmt.Errorf("a partition: %w", err)
		}
		for i, value := range values {
			if value == nil {
				*nulls[i] += entries
				continue
			}
			if lower[i] == nil || schema.Compare(value, lower[i]) < 0 {
				lower[i] = value
			}
			if schema.Compare(value, upper[i]) > 0 {
				upper[i] = value
			}
		}
	}
	return NewStats(w.types, lower, upper, nulls)
}

// widen makes a summary cover the entries of another too, but for their partitions.
func (m *Meta) widen(other Meta) {
	m.Added, m.Deleted, m.SchemaID = m.Added+other.Added, m.Deleted+other.Deleted, max(m.SchemaID, other.SchemaID)
	*m.MinBucket, *m.MaxBucket = min(*m.MinBucket, *other.MinBucket), max(*m.MaxBucket, *other.MaxBucket)
	*m.MinLevel, *m.MaxLevel = min(*m.MinLevel, *other.MinLevel), max(*m.MaxLevel, *other.MaxLevel)
	if m.TotalBuckets == nil || other.TotalBuckets == nil || *m.TotalBuckets != *other.TotalBuckets {
		m.TotalBuckets = nil
	}
	if m.MinRowID == nil || other.MinRowID == nil {
		m.MinRowID, m.MaxRowID = nil, nil
	} else {
		*m.MinRowID, *m.MaxRowID = min(*m.MinRowID, *other.MinRowID), max(*m.MaxRowID, *other.MaxRowID)
	}
}
