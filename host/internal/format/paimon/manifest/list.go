package manifest

import "maintd/host/internal/engine/avro"

// Meta is a manifest list's summary of one manifest. It covers ADD and DELETE
// entries alike, and readers skip manifests on its word.
type Meta struct {
	Version        int32     `avro:"_VERSION"`
	Name           string    `avro:"_FILE_NAME"`
	Size           int64     `avro:"_FILE_SIZE"`
	Added          int64     `avro:"_NUM_ADDED_FILES"`
	Deleted        int64     `avro:"_NUM_DELETED_FILES"`
	PartitionStats Stats     `avro:"_PARTITION_STATS"`
	SchemaID       int64     `avro:"_SCHEMA_ID"`
	MinBucket      *int32    `avro:"_MIN_BUCKET"`
	MaxBucket      *int32    `avro:"_MAX_BUCKET"`
	MinLevel       *int32    `avro:"_MIN_LEVEL"`
	MaxLevel       *int32    `avro:"_MAX_LEVEL"`
	MinRowID       *int64    `avro:"_MIN_ROW_ID"`
	MaxRowID       *int64    `avro:"_MAX_ROW_ID"`
	TotalBuckets   *int32    `avro:"_TOTAL_BUCKETS"`
	ExtraFiles     *[]string `avro:"_EXTRA_FILES"` // the manifest's sidecars

	unknown avro.Unknown
}

// ReadList decodes a manifest list.
func ReadList(data []byte) ([]Meta, error) {
	var list []Meta
	err := readRecords(data, listLayout, func(meta *Meta, unknown avro.Unknown) error {
		meta.unknown = unknown
		list = append(list, *meta)
		return checkVersion(meta.Version, recordVersion)
	})
	return list, err
}

// EncodeList writes a manifest list, with any unknown fields that its records
// were read with.
func EncodeList(list []Meta, codec Codec) ([]byte, error) {
	return writeRecords(list, listLayout, func(meta *Meta) avro.Unknown { return meta.unknown }, codec, nil)
}
