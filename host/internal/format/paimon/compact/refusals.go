package compact

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/merge/keyed"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

// unmergeable features need more of a primary-key compaction than merged rows.
var unmergeable = []meta.Feature{
	{Name: "ordering by snapshot", Option: "sequence.snapshot-ordering", Off: "false"},
	{Name: "clustering by other columns than the key", Option: "pk-clustering-override", Off: "false"},
	{Name: "primary-key indexes", Option: "pk-*.index.columns", Off: ""},
}

// refuseKeyed refuses a primary-key table that maintd cannot merge as Java reads it.
func refuseKeyed(s *tableschema.Schema) error {
	var reasons table.Reasons
	reasons.Note(meta.RefuseFeatures(s.Options, appendOnly, "compaction of primary-key tables"))
	reasons.Note(refuseMode(s))
	if s.Options.Word("bucket", "") == "-2" {
		reasons.Notef("compaction does not support postponed buckets (bucket=-2)")
	}
	reasons.Note(meta.RefuseFeatures(s.Options, unmergeable, "compaction"))
	formats, err := perLevel(s.Options, "file.format.per.level")
	reasons.Note(err)
	for _, level := range slices.Sorted(maps.Keys(formats)) {
		if format := strings.ToLower(formats[level]); format != "parquet" {
			reasons.Notef("compaction does not support %s files, which file.format.per.level puts at level %d", format, level)
		}
	}
	_, err = scan.MergeRules(s)
	reasons.Note(err)
	_, err = scan.RecordExpiry(s, time.Time{})
	reasons.Note(err)
	return reasons.Err()
}

// refuseMode refuses what Java cannot compact either, and a changelog that maintd cannot write.
func refuseMode(s *tableschema.Schema) error {
	var reasons table.Reasons
	mode := meta.KeyedModeOf(s)
	if !logsChanges(mode) && mode.Producer != meta.NoProducer && mode.Producer != meta.InputProducer {
		reasons.Notef("compaction does not support changelog-producer=%s; use none, input, lookup or full-compaction", mode.Producer)
	}
	if mode.Lookup && mode.Producer == meta.FullCompactionProducer {
		reasons.Notef("compaction does not support changelog-producer=full-compaction together with force-lookup, " +
			"first-row or deletion vectors; use changelog-producer=lookup")
	}
	if mode.Vectors && s.Options.Word("merge-engine", "") == string(keyed.FirstRow) {
		reasons.Notef("compaction does not support deletion vectors under first-row, which needs none; turn them off")
	}
	if (mode.Lookup || logsChanges(mode)) && s.Options.Numbers().Int("num-levels", 2) < 2 {
		reasons.Notef("compaction does not support lookups or a changelog with fewer than two levels; raise num-levels")
	}
	if format := s.Options.Word("changelog-file.format", "parquet"); logsChanges(mode) && format != "parquet" {
		reasons.Notef("compaction does not support changelog-file.format=%s, only parquet", format)
	}
	return reasons.Err()
}

// appendOnly features are implemented for tables without a primary key.
var appendOnly = []meta.Feature{
	{Name: "data evolution", Option: "data-evolution.enabled", Off: "false"},
	{Name: "row tracking", Option: "row-tracking.enabled", Off: "false"},
}

// uncompactable features change what a data file's rows mean, or how they are stored.
var uncompactable = []meta.Feature{
	{Name: "nested-field evolution", Option: "data-evolution.nested-field.enabled", Off: "false"},
	{Name: "incremental clustering", Option: "clustering.incremental", Off: "false"},
	{Name: "Parquet encryption", Option: "parquet.encryption.*", Off: ""},
	{Name: "Parquet encryption", Option: "parquet.crypto.factory.class", Off: ""},
}

// refuseCompaction refuses a table whose rows a plain rewrite would change.
func refuseCompaction(s *tableschema.Schema) error {
	var reasons table.Reasons
	if len(s.PrimaryKeys) > 0 {
		reasons.Note(refuseKeyed(s))
	}
	reasons.Note(meta.RefuseFeatures(s.Options, uncompactable, "compaction"))
	if format := s.Options.Word("file.format", "parquet"); format != "parquet" {
		reasons.Notef("compaction does not support file.format=%s, only parquet", format)
	}
	if mode := meta.ModeOf(s); mode.Evolution && !mode.Tracking || mode.Tracking && s.Options.Word("bucket", "-1") != "-1" {
		reasons.Notef("compaction does not support data evolution without row tracking, or row tracking with buckets")
	}
	if s.AmbiguousIDs {
		reasons.Notef("compaction does not support columns whose parts share a field id, as in a map from maps to maps")
	}
	_, err := shreddingOf(s)
	reasons.Note(err)
	reasons.Note(refuseDedicated(s))
	for _, column := range s.Ordinary().Columns {
		if name := opaqueTypeIn(column.Type); name != "" {
			reasons.Notef("compaction does not support the type %s, which column %q uses", name, column.Name)
		}
	}
	return reasons.Err()
}

// refuseDedicated refuses blob and vector files that readers would not join with other files by row id.
func refuseDedicated(s *tableschema.Schema) error {
	switch {
	case len(s.Dedicated) > 0 && !meta.ModeOf(s).Evolution:
		return fault.Unsupportedf("compaction does not support blob or vector files without data evolution, and column %q has them",
			s.Dedicated[0].Name)
	case len(s.Dedicated) == len(s.Columns):
		return fault.Unsupportedf("compaction does not support a table that has only blob and vector columns")
	}
	return nil
}

// Unsupported implements table.SupportReader.
func (c Compactor) Unsupported(ctx context.Context, branch string) (table.Unsupported, error) {
	b, err := c.Table.OpenBranch(ctx, branch)
	if err != nil {
		return table.Unsupported{}, err
	}
	return meta.RetryIfExpired(ctx, func() (table.Unsupported, error) {
		s, err := scan.Start(ctx, b, nil)
		if err == nil {
			s.Indexes, err = b.ReadIndexEntries(ctx, s.Snapshot)
		}
		if err != nil {
			return table.Unsupported{}, err
		}
		return unsupportedIn(s), nil
	})
}

func unsupportedIn(s *scan.Scan) (unsupported table.Unsupported) {
	unsupported.Commits.Note(meta.RefuseCommit(s.Schemas.Current, s.Snapshot))
	unsupported.Rewrites.Note(refuseCompaction(s.Schemas.Current))
	unsupported.Rewrites.Note(refuseIndexes(s.Indexes, s.Mode))
	return unsupported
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
func refuseIndexes(indexes []manifest.IndexEntry, mode meta.AppendMode) error {
	for _, index := range indexes {
		switch {
		case index.Type == meta.HashIndex:
		case index.Type == manifest.DeletionVectorIndex:
			if !mode.Vectors {
				return fault.Unsupportedf("the table has deletion vectors, but deletion-vectors.enabled is off, so readers disagree about its rows; turn it on to compact the table")
			}
		case index.Global != nil && mode.Evolution:
			// It maps values to row ids, and a compaction changes neither.
		default:
			return fault.Unsupportedf("compaction does not support indexes of type %q, and the table has one", index.Type)
		}
	}
	return nil
}
