package manifest

import (
	"bytes"
	"encoding/binary"
	"strconv"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/avro"
)

const indexVersion = 1

// DeletionVectorIndex is the type of an index file that holds deletion vectors.
const DeletionVectorIndex = "DELETION_VECTORS"

// IndexEntry is one index file. An index manifest lists all that are live.
type IndexEntry struct {
	Version      int32             `avro:"_VERSION"`
	Kind         int32             `avro:"_KIND"`
	Partition    []byte            `avro:"_PARTITION"`
	Bucket       int32             `avro:"_BUCKET"`
	Type         string            `avro:"_INDEX_TYPE"`
	Name         string            `avro:"_FILE_NAME"`
	Size         int64             `avro:"_FILE_SIZE"`
	Rows         int64             `avro:"_ROW_COUNT"`
	Vectors      []*DeletionVector `avro:"-"`
	ExternalPath *string           `avro:"_EXTERNAL_PATH"`
	Global       *GlobalIndex      `avro:"_GLOBAL_INDEX"`

	unknown avro.Unknown
}

// indexRecord keeps a null list of vectors apart from an empty one.
type indexRecord struct {
	IndexEntry
	Ranges *[]*DeletionVector `avro:"_DELETIONS_VECTORS_RANGES"`
}

// DeletionVector says where in an index file a data file's vector lies.
type DeletionVector struct {
	DataFile    string `avro:"f0"`
	Offset      int32  `avro:"f1"`
	Length      int32  `avro:"f2"`
	Cardinality *int64 `avro:"_CARDINALITY"`
}

// GlobalIndex describes an index from a column's values to row ids.
type GlobalIndex struct {
	FirstRowID    int64    `avro:"_ROW_RANGE_START"`
	LastRowID     int64    `avro:"_ROW_RANGE_END"`
	FieldID       int32    `avro:"_INDEX_FIELD_ID"`
	ExtraFieldIDs *[]int32 `avro:"_EXTRA_FIELD_IDS"`
	Meta          *[]byte  `avro:"_INDEX_META"`
	SourceMeta    *[]byte  `avro:"_SOURCE_META"`
}

// ReadIndex decodes an index manifest.
func ReadIndex(data []byte) ([]IndexEntry, error) {
	var entries []IndexEntry
	err := readRecords(data, indexLayout, func(record *indexRecord, unknown avro.Unknown) error {
		record.unknown = unknown
		if record.Ranges != nil {
			record.Vectors = append([]*DeletionVector{}, *record.Ranges...)
		}
		entries = append(entries, record.IndexEntry)
		return checkVersion(record.Version, indexVersion)
	})
	return entries, err
}

// fullBlock is a little under the 64,000 bytes at which Java's Avro writer ends a block.
const fullBlock = 63_000

// entriesKey is where the header of an index manifest that maintd wrote counts its entries.
const entriesKey = "maintd.entries"

// IndexMayBeCut reports whether an index manifest, which has been read, ends where a longer
// one could have been cut: after its header, or after a full block.
func IndexMayBeCut(data []byte, entries []IndexEntry) bool {
	if header, _ := avro.Header(data); header[entriesKey] != "" {
		return header[entriesKey] != strconv.Itoa(len(entries))
	}
	const markerBytes = 16
	body, marker := data[:len(data)-markerBytes], data[len(data)-markerBytes:]
	previous := bytes.LastIndex(body, marker)
	if len(entries) == 0 || previous < 0 {
		return true
	}
	count, _ := binary.Varint(body[previous+markerBytes:])
	last := entries[len(entries)-int(min(max(count, 0), int64(len(entries)))):]
	block, blockErr := EncodeIndex(last, "null")
	header, headerErr := EncodeIndex(nil, "null")
	return blockErr == nil && headerErr == nil && len(block)-len(header) >= fullBlock
}

// ReadIndexToRewrite is ReadIndex for entries that go back through EncodeIndex.
// Unknown fields of an entry survive that; it refuses those of a nested record.
func ReadIndexToRewrite(data []byte) ([]IndexEntry, error) {
	entries, err := ReadIndex(data)
	if err != nil {
		return nil, err
	}
	field, err := indexLayout.UnknownNestedField(data)
	if field != "" {
		return nil, fault.Unsupportedf("the index manifest field %s is not supported; a newer maintd may know it", field)
	}
	return entries, err
}

// EncodeIndex writes an index manifest.
func EncodeIndex(entries []IndexEntry, codec Codec) ([]byte, error) {
	records := make([]indexRecord, len(entries))
	for i, entry := range entries {
		entry.Version = indexVersion
		records[i].IndexEntry = entry
		if entry.Vectors != nil {
			records[i].Ranges = &entry.Vectors
		}
	}
	return writeRecords(records, indexLayout, func(record *indexRecord) avro.Unknown { return record.unknown }, codec,
		map[string]string{entriesKey: strconv.Itoa(len(entries))})
}
