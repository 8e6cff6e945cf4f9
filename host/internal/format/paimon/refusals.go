package paimon

import (
	"maps"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/tableschema"
)

// feature is something that a table option turns on.
type feature struct {
	name string
	// option is a key, or a pattern with one * in it.
	option string
	// off is the value that turns the feature off, besides the empty one.
	off string
}

// uncommittable features need more of a commit than maintd does.
var uncommittable = []feature{
	{"Iceberg metadata", "metadata.iceberg.storage", "disabled"},
	{"chain tables", "chain-table.enabled", "false"},
}

// appendOnly features are implemented for tables without a primary key.
var appendOnly = []feature{
	{"data evolution", "data-evolution.enabled", "false"},
	{"row tracking", "row-tracking.enabled", "false"},
	{"deletion vectors", "deletion-vectors.enabled", "false"},
}

// uncompactable features change what a data file's rows mean, or how they are stored.
var uncompactable = []feature{
	{"nested-field evolution", "data-evolution.nested-field.enabled", "false"},
	{"incremental clustering", "clustering.incremental", "false"},
	{"blob columns", "blob-*field", ""},
	{"vector columns", "vector-field", ""},
	{"vector columns", "vector.file.format", ""},
	{"shredded variants", "*variant.shreddingSchema", ""},
	{"shredded variants", "variant.inferShreddingSchema", "false"},
	{"shredded maps", "fields.*.map.storage-layout", "default"},
	{"Parquet encryption", "parquet.encryption.*", ""},
	{"Parquet encryption", "parquet.crypto.factory.class", ""},
}

// enabledBy returns the option that turns the feature on, if one does.
func (f feature) enabledBy(options tableschema.Options) (string, bool) {
	prefix, suffix, isPattern := strings.Cut(f.option, "*")
	for _, key := range slices.Sorted(maps.Keys(options)) {
		matches := key == f.option || isPattern && strings.HasPrefix(key, prefix) && strings.HasSuffix(key, suffix)
		if value := options.Word(key, ""); matches && value != "" && value != f.off {
			return key, true
		}
	}
	return "", false
}

func refuseFeatures(options tableschema.Options, features []feature, job string) error {
	for _, f := range features {
		if key, enabled := f.enabledBy(options); enabled {
			return fault.Unsupportedf("%s does not support %s, which the table option %s turns on", job, f.name, key)
		}
	}
	return nil
}

// refuseTableType refuses tables that have no snapshots to scan.
func refuseTableType(s *tableschema.Schema) error {
	if kind := s.Options.Word("type", "table"); kind != "table" && kind != "materialized-table" {
		return fault.Unsupportedf("Paimon tables with type=%s are not supported", kind)
	}
	return nil
}

// refuseCommit refuses a table to which no snapshot can be added correctly.
func refuseCommit(s *tableschema.Schema, parent *snapshot) error {
	switch format := s.Options.Word("manifest.format", "avro"); {
	case s.Version > tableschema.Version:
		return fault.Unsupportedf("schema version %d is not supported; this maintd knows versions up to %d", s.Version, tableschema.Version)
	case parent != nil && parent.Version > snapshotVersion:
		return fault.Unsupportedf("snapshot version %d is not supported; this maintd knows versions up to %d", parent.Version, snapshotVersion)
	case parent != nil && parent.TotalRecordCount == nil:
		return fault.Unsupportedf("snapshots without totalRecordCount are not supported; commit once with a newer Paimon")
	case format != "avro":
		return fault.Unsupportedf("manifest.format=%s is not supported, only avro", format)
	}
	if err := refuseTableType(s); err != nil {
		return err
	}
	return refuseFeatures(s.Options, uncommittable, "maintd")
}

// refuseCompaction refuses a table whose rows a plain rewrite would change.
func refuseCompaction(s *tableschema.Schema) error {
	if len(s.PrimaryKeys) > 0 {
		if err := refuseFeatures(s.Options, appendOnly, "compaction of primary-key tables"); err != nil {
			return err
		}
		if err := refuseKeyed(s); err != nil {
			return err
		}
	}
	if err := refuseFeatures(s.Options, uncompactable, "compaction"); err != nil {
		return err
	}
	if format := s.Options.Word("file.format", "parquet"); format != "parquet" {
		return fault.Unsupportedf("compaction does not support file.format=%s, only parquet", format)
	}
	if mode := modeOf(s); mode.evolution && !mode.tracking || mode.tracking && s.Options.Word("bucket", "-1") != "-1" {
		return fault.Unsupportedf("compaction does not support data evolution without row tracking, or row tracking with buckets")
	}
	if s.AmbiguousIDs {
		return fault.Unsupportedf("compaction does not support columns whose parts share a field id, as in a map from maps to maps")
	}
	for _, column := range s.Columns {
		if name := opaqueTypeIn(column.Type); name != "" {
			return fault.Unsupportedf("compaction does not support the type %s, which column %q uses", name, column.Name)
		}
	}
	return nil
}

func opaqueTypeIn(t schema.Type) string {
	for _, part := range t.Fields {
		if name := opaqueTypeIn(part.Type); name != "" {
			return name
		}
	}
	return t.Name
}

// refuseIndexes looks at the index files themselves, since a job can turn a
// feature on without changing the schema.
func refuseIndexes(indexes []manifest.IndexEntry, mode appendMode) error {
	for _, index := range indexes {
		switch {
		case index.Type == hashIndex:
		case index.Type == manifest.DeletionVectorIndex:
			if !mode.vectors {
				return fault.Unsupportedf("the table has deletion vectors, but deletion-vectors.enabled is off, so readers disagree about its rows; turn it on to compact the table")
			}
		case index.Global != nil && mode.evolution:
			// It maps values to row ids, and a compaction changes neither.
		default:
			return fault.Unsupportedf("compaction does not support indexes of type %q, and the table has one", index.Type)
		}
	}
	return nil
}
