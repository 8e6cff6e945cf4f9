package icebergexport

import (
	"encoding/json"
	"fmt"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/avro"
)

// Iceberg's readers find the fields of a manifest by id. Paimon's writers find them by name, inherit no
// value, and have their own types for partition values. These layouts serve both.

// The fields of a manifest entry, and of its file.
const (
	idStatus             = 0
	idSnapshot           = 1
	idFile               = 2
	idSequence           = 3
	idFileSequence       = 4
	idPath               = 100
	idFormat             = 101
	idPartition          = 102
	idRows               = 103
	idSize               = 104
	idNullCounts         = 110
	idLowerBounds        = 125
	idUpperBounds        = 128
	idContent            = 134
	idFirstRowID         = 142
	idReferencedFile     = 143
	idContentOffset      = 144
	idContentSize        = 145
	idFirstPartitionPart = 1000
)

// The keys of the three maps. Each value has the next id.
const (
	idNullCountKey  = 121
	idLowerBoundKey = 126
	idUpperBoundKey = 129
)

// The fields of a manifest list, and of a partition field's summary.
const (
	idManifestPath       = 500
	idManifestSize       = 501
	idSpec               = 502
	idAddedBy            = 503
	idAddedFiles         = 504
	idExistingFiles      = 505
	idDeletedFiles       = 506
	idSummaries          = 507
	idSummary            = 508
	idHasNull            = 509
	idLower              = 510
	idUpper              = 511
	idAddedRows          = 512
	idExistingRows       = 513
	idDeletedRows        = 514
	idManifestSequence   = 515
	idMinSequence        = 516
	idManifestContent    = 517
	idHasNaN             = 518
	idManifestFirstRowID = 520
)

// The status of an entry.
const (
	statusExisting = 0
	statusAdded    = 1
	statusDeleted  = 2
)

// The content of a file, and of a manifest.
const (
	contentData    = 0
	contentDeletes = 1
)

func required(id int, name string, fieldType any) object {
	return object{"field-id": id, "name": name, "type": fieldType}
}

func optional(id int, name string, fieldType any) object {
	return object{"field-id": id, "name": name, "type": []any{"null", fieldType}, "default": nil}
}

func record(name string, fields ...object) object {
	return object{"type": "record", "name": name, "fields": append([]object{}, fields...)}
}

func mapByColumn(keyID int, valueType string) object {
	name := fmt.Sprintf("k%d_v%d", keyID, keyID+1)
	pair := record(name, required(keyID, "key", "int"), required(keyID+1, "value", valueType))
	return object{"type": "array", "logicalType": "map", "items": pair}
}

func parseLayout(layout object) (*avro.Type, error) {
	encoded, err := json.Marshal(layout)
	if err != nil {
		return nil, err
	}
	return avro.Parse(encoded)
}

func (e *Export) entryLayout() (*avro.Type, error) {
	var partition []object
	for i, key := range e.schema.PartitionKeys {
		field := optional
		if key.Required {
			field = required
		}
		partition = append(partition, field(idFirstPartitionPart+i, key.Name, partitionLayout(key.Type)))
	}
	file := []object{
		required(idContent, "content", "int"),
		required(idPath, "file_path", "string"),
		required(idFormat, "file_format", "string"),
		required(idPartition, "partition", record("r102", partition...)),
		required(idRows, "record_count", "long"),
		required(idSize, "file_size_in_bytes", "long"),
		optional(idNullCounts, "null_value_counts", mapByColumn(idNullCountKey, "long")),
		optional(idLowerBounds, "lower_bounds", mapByColumn(idLowerBoundKey, "bytes")),
		optional(idUpperBounds, "upper_bounds", mapByColumn(idUpperBoundKey, "bytes")),
		optional(idReferencedFile, "referenced_data_file", "string"),
		optional(idContentOffset, "content_offset", "long"),
		optional(idContentSize, "content_size_in_bytes", "long"),
	}
	if e.formatVersion >= 3 {
		file = append(file, optional(idFirstRowID, "first_row_id", "long"))
	}
	return parseLayout(record("manifest_entry",
		required(idStatus, "status", "int"),
		optional(idSnapshot, "snapshot_id", "long"),
		optional(idSequence, "sequence_number", "long"),
		optional(idFileSequence, "file_sequence_number", "long"),
		required(idFile, "data_file", record("r2", file...)),
	))
}

func partitionLayout(t schema.Type) any {
	switch t.Kind {
	case schema.Binary:
		return "bytes"
	case schema.Decimal:
		return object{"type": "bytes", "logicalType": "decimal", "precision": t.Precision, "scale": t.Scale}
	case schema.Date:
		return object{"type": "int", "logicalType": "date"}
	case schema.Time:
		return object{"type": "int", "logicalType": "time-millis"}
	case schema.Timestamp, schema.TimestampTZ:
		logical := "timestamp-micros"
		if isInMillis(t) {
			logical = "timestamp-millis"
		}
		if t.Kind == schema.TimestampTZ {
			logical = "local-" + logical // Paimon has the two the other way round than Avro means them.
		}
		return object{"type": "long", "logicalType": logical}
	default:
		return simpleTypes[t.Kind]
	}
}

func (e *Export) listLayout() (*avro.Type, error) {
	files := "_files_count"
	if e.legacyListNames {
		files = "_data_files_count"
	}
	summary := record("r508",
		required(idHasNull, "contains_null", "boolean"),
		optional(idHasNaN, "contains_nan", "boolean"),
		optional(idLower, "lower_bound", "bytes"),
		optional(idUpper, "upper_bound", "bytes"),
	)
	fields := []object{
		required(idManifestPath, "manifest_path", "string"),
		required(idManifestSize, "manifest_length", "long"),
		required(idSpec, "partition_spec_id", "int"),
		required(idManifestContent, "content", "int"),
		required(idManifestSequence, "sequence_number", "long"),
		required(idMinSequence, "min_sequence_number", "long"),
		optional(idAddedBy, "added_snapshot_id", "long"),
		required(idAddedFiles, "added"+files, "int"),
		required(idExistingFiles, "existing"+files, "int"),
		required(idDeletedFiles, "deleted"+files, "int"),
		required(idAddedRows, "added_rows_count", "long"),
		required(idExistingRows, "existing_rows_count", "long"),
		required(idDeletedRows, "deleted_rows_count", "long"),
		optional(idSummaries, "partitions", object{"type": "array", "element-id": idSummary, "items": summary}),
	}
	if e.formatVersion >= 3 {
		fields = append(fields, optional(idManifestFirstRowID, "first_row_id", "long"))
	}
	return parseLayout(record("manifest_file", fields...))
}
