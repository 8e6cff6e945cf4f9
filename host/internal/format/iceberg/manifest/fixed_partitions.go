package manifest

import (
	"errors"
	"slices"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/avro"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// A partition value of type fixed has two forms under one Avro schema. The Java library writes and reads
// it with its length in front, as if it were bytes. Other libraries keep to Avro, and store the bare value.
// maintd reads both. It writes the length, and declares the field as bytes, which makes that valid Avro.

// javaHeaderKey is in the header of every Avro file that the Java library writes.
const javaHeaderKey = "iceberg.schema"

var (
	partitionPath = []int{idDataFile, idPartition}
	errWrongSize  = errors.New("a partition value has another size than its type")
)

// correctFixedPartitions gives a manifest the type that it was really written as.
func (r *Reader) correctFixedPartitions(f *File, file *avro.File) {
	if _, isFromJava := file.Header[javaHeaderKey]; !isFromJava {
		return
	}
	// Manifests of one schema must share a Type.
	asBytes, isKnown := r.fixedAsBytes.Load(file.Type)
	if !isKnown {
		asBytes, _ = r.fixedAsBytes.LoadOrStore(file.Type, file.Type.FixedAsBytes(partitionPath...))
	}
	declared, withLengths := *file, *file
	if withLengths.Type = asBytes.(*avro.Type); withLengths.Type == declared.Type {
		return
	}
	// A later Java may keep to Avro, and by chance a file can decode in both ways. A byte then moves between
	// a value and the row count that follows it, so the manifest list's sum of rows tells which is right.
	rows, err := sumLiveRows(&withLengths, declared.Type)
	if err != nil {
		return
	}
	if f.listedRows != table.Unknown && rows != f.listedRows {
		if bareRows, err := sumLiveRows(&declared, declared.Type); err == nil && bareRows == f.listedRows {
			return
		}
	}
	file.Type = withLengths.Type
}

// sumLiveRows fails unless the whole file decodes, with partition values of the declared sizes.
func sumLiveRows(file *avro.File, declared *avro.Type) (rows int64, err error) {
	err = file.Each(func(entry *avro.Record) error {
		if !declared.Fits(entry, partitionPath...) {
			return errWrongSize
		}
		if Status(entry.Int(idStatus, -1)) != Deleted {
			rows += entry.Get(idDataFile).(*avro.Record).Int(idRows, 0)
		}
		return nil
	})
	return rows, err
}

// typeToCarry is the type that a manifest's entries are written as when they are carried over.
func (m *Manifest) typeToCarry() *avro.Type {
	if hasFixedPartitions(m.Spec) {
		return m.avro.Type.FixedAsBytes(partitionPath...)
	}
	return m.avro.Type
}

func hasFixedPartitions(spec *meta.Spec) bool {
	return slices.ContainsFunc(spec.Fields, func(f table.PartitionField) bool { return f.Type.Kind == schema.Fixed })
}
