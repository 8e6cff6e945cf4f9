// Package manifest reads and writes manifest lists and manifests.
package manifest

import (
	"encoding/json"
	"fmt"
	"sync"

	"maintd/host/internal/engine/avro"
	"maintd/host/internal/format/iceberg/meta"
)

// Field ids of a manifest list's records.
const (
	idManifestPath   = 500
	idManifestLength = 501
	idSpecID         = 502
	idAddedSnapshot  = 503
	idAddedFiles     = 504
	idExistingFiles  = 505
	idDeletedFiles   = 506
	idPartitions     = 507
	idContainsNull   = 509
	idLowerBound     = 510
	idUpperBound     = 511
	idAddedRows      = 512
	idExistingRows   = 513
	idDeletedRows    = 514
	idListSequence   = 515
	idMinSequence    = 516
	idListContent    = 517
	idContainsNaN    = 518
	idListKey        = 519
	idListFirstRow   = 520
)

// The fields of a manifest list that count entries and their rows, by Status.
var (
	fileCountIDs = [...]int{Existing: idExistingFiles, Added: idAddedFiles, Deleted: idDeletedFiles}
	rowCountIDs  = [...]int{Existing: idExistingRows, Added: idAddedRows, Deleted: idDeletedRows}
)

// Field ids of a manifest's entries.
const (
	idStatus         = 0
	idSnapshot       = 1
	idDataFile       = 2
	idSequence       = 3
	idFileSequence   = 4
	idPath           = 100
	idFormat         = 101
	idPartition      = 102
	idRows           = 103
	idSize           = 104
	idBlockSize      = 105
	idKey            = 131
	idSplitOffsets   = 132
	idContent        = 134
	idEqualityIDs    = 135
	idSortOrder      = 140
	idFirstRow       = 142
	idReferencedFile = 143
	idContentOffset  = 144
	idContentSize    = 145
)

// metric is a map from column ids, stored as an array of pairs.
type metric struct {
	name           string
	id, key, value int
	valueType      string
}

var (
	columnSizes = metric{"column_sizes", 108, 117, 118, "long"}
	valueCounts = metric{"value_counts", 109, 119, 120, "long"}
	nullCounts  = metric{"null_value_counts", 110, 121, 122, "long"}
	nanCounts   = metric{"nan_value_counts", 137, 138, 139, "long"}
	lowerBounds = metric{"lower_bounds", 125, 126, 127, "bytes"}
	upperBounds = metric{"upper_bounds", 128, 129, 130, "bytes"}
)

type object = map[string]any

func required(id int, name string, typ any) object {
	return object{"name": name, "type": typ, "field-id": id}
}

func optional(id int, name string, typ any) object {
	return object{"name": name, "type": []any{"null", typ}, "default": nil, "field-id": id}
}

func record(name string, fields ...object) object {
	return object{"type": "record", "name": name, "fields": append([]object{}, fields...)}
}

func list(elementID int, items any) object {
	return object{"type": "array", "items": items, "element-id": elementID}
}

func (m metric) field() object {
	pair := record(fmt.Sprintf("k%d_v%d", m.key, m.value), required(m.key, "key", "int"), required(m.value, "value", m.valueType))
	return optional(m.id, m.name, object{"type": "array", "logicalType": "map", "items": pair})
}

func compile(schema object) (*avro.Type, error) {
	text, err := json.Marshal(schema)
	if err != nil {
		return nil, err
	}
	return avro.Parse(text)
}

// The models name the fields of files whose Avro schemas have no ids.
var (
	listModel  = sync.OnceValue(func() *avro.Type { return mustCompile(listType(meta.NewestWritableVersion)) })
	entryModel = sync.OnceValue(func() *avro.Type { return mustCompile(entryType(meta.NewestWritableVersion, nil)) })
)

func mustCompile(t *avro.Type, err error) *avro.Type {
	if err != nil {
		panic(err)
	}
	return t
}

// modelFor is entryModel with a spec's partition fields.
func (r *Reader) modelFor(spec *meta.Spec) (*avro.Type, error) {
	model, ok := r.models.Load(spec.ID)
	if !ok {
		compiled, err := entryType(meta.NewestWritableVersion, partitionFields(spec))
		if err != nil {
			return nil, err
		}
		model, _ = r.models.LoadOrStore(spec.ID, compiled)
	}
	return model.(*avro.Type), nil
}

func listType(version int) (*avro.Type, error) {
	fields := []object{
		required(idManifestPath, "manifest_path", "string"),
		required(idManifestLength, "manifest_length", "long"),
		required(idSpecID, "partition_spec_id", "int"),
	}
	count := optional
	if version > 1 {
		count = required
		fields = append(fields,
			required(idListContent, "content", "int"),
			required(idListSequence, "sequence_number", "long"),
			required(idMinSequence, "min_sequence_number", "long"))
	}
	fields = append(fields,
		count(idAddedSnapshot, "added_snapshot_id", "long"),
		count(idAddedFiles, "added_files_count", "int"),
		count(idExistingFiles, "existing_files_count", "int"),
		count(idDeletedFiles, "deleted_files_count", "int"),
		count(idAddedRows, "added_rows_count", "long"),
		count(idExistingRows, "existing_rows_count", "long"),
		count(idDeletedRows, "deleted_rows_count", "long"),
		optional(idPartitions, "partitions", list(508, record("r508",
			required(idContainsNull, "contains_null", "boolean"),
			optional(idContainsNaN, "contains_nan", "boolean"),
			optional(idLowerBound, "lower_bound", "bytes"),
			optional(idUpperBound, "upper_bound", "bytes")))),
		optional(idListKey, "key_metadata", "bytes"))
	if version > 2 {
		fields = append(fields, optional(idListFirstRow, "first_row_id", "long"))
	}
	return compile(record("manifest_file", fields...))
}

func entryType(version int, partition []object) (*avro.Type, error) {
	entry := []object{required(idStatus, "status", "int"), required(idSnapshot, "snapshot_id", "long")}
	var file []object
	if version > 1 {
		entry = []object{
			entry[0], optional(idSnapshot, "snapshot_id", "long"),
			optional(idSequence, "sequence_number", "long"), optional(idFileSequence, "file_sequence_number", "long"),
		}
		file = append(file, required(idContent, "content", "int"))
	}
	file = append(file,
		required(idPath, "file_path", "string"), required(idFormat, "file_format", "string"),
		required(idPartition, "partition", record("r102", partition...)),
		required(idRows, "record_count", "long"), required(idSize, "file_size_in_bytes", "long"))
	if version == 1 {
		file = append(file, required(idBlockSize, "block_size_in_bytes", "long"))
	}
	file = append(file,
		columnSizes.field(), valueCounts.field(), nullCounts.field(), nanCounts.field(), lowerBounds.field(), upperBounds.field(),
		optional(idKey, "key_metadata", "bytes"), optional(idSplitOffsets, "split_offsets", list(133, "long")))
	if version > 1 {
		file = append(file, optional(idEqualityIDs, "equality_ids", list(136, "int")))
	}
	file = append(file, optional(idSortOrder, "sort_order_id", "int"))
	if version > 1 {
		file = append(file, optional(idReferencedFile, "referenced_data_file", "string"))
	}
	if version > 2 {
		file = append(file, optional(idFirstRow, "first_row_id", "long"),
			optional(idContentOffset, "content_offset", "long"), optional(idContentSize, "content_size_in_bytes", "long"))
	}
	return compile(record("manifest_entry", append(entry, required(idDataFile, "data_file", record("r2", file...)))...))
}
