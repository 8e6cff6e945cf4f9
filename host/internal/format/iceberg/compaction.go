package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

const (
	newestWritableVersion = 3
	// keptManifestBytes spares a commit's attempts from fetching a manifest twice.
	keptManifestBytes = 64 << 20
)

var _ table.DanglingDeleteRemover = (*compaction)(nil)

// compaction is a table.Compaction.
type compaction struct {
	*scan
	output       *output
	names        []rewrite.Name
	holdings     *holdings     // from the first commit on
	upsertWriter *upsertWriter // or nil
}

func (s *scan) Compaction(ctx context.Context) (table.Compaction, error) {
	if err := s.refuseUnsupported(); err != nil {
		return nil, err
	}
	if err := s.table.refuseMirror(ctx, s.metadata); err != nil {
		return nil, err
	}
	if err := s.verify(ctx); err != nil {
		return nil, err
	}
	c, err := s.newCompaction()
	if err != nil {
		return nil, err
	}
	c.upsertWriter = s.findUpsertWriter()
	return c, nil
}

func (s *scan) newCompaction() (*compaction, error) {
	output, err := newOutput(s.metadata, s.layout)
	if err != nil {
		return nil, err
	}
	var mapping iceberg.NameMapping
	if err := json.Unmarshal([]byte(s.metadata.Properties.Get("schema.name-mapping.default", "[]")), &mapping); err != nil {
		return nil, fault.Unsupportedf("table property schema.name-mapping.default is not a name mapping: %w", err)
	}
	return &compaction{scan: s, output: output, names: mappedNames(mapping)}, nil
}

func (s *scan) refuseUnsupported() error {
	t := s.metadata
	switch fileFormat := t.Properties.Get("write.format.default", "parquet"); {
	case t.FormatVersion > newestWritableVersion:
		return fault.Unsupportedf("compacting Iceberg format version %d is not supported", t.FormatVersion)
	case t.IsEncrypted() || slices.ContainsFunc(s.list.Files, func(f *manifest.File) bool { return f.Encrypted }):
		return fault.Unsupportedf("compacting Iceberg tables with encryption is not supported")
	case !strings.EqualFold(fileFormat, "parquet"):
		return fault.Unsupportedf("write.format.default is %q, and only Parquet can be written", fileFormat)
	case t.Properties["write.location-provider.impl"] != "":
		return fault.Unsupportedf("write.location-provider.impl names a Java class, so the place of new files is not known")
	case len(s.layout.Schema.BadDefaults) > 0:
		return fault.Unsupportedf("the initial default of column %q is not a primitive value of its type, and no other can be filled in",
			s.layout.Schema.Names[s.layout.Schema.BadDefaults[0]])
	case t.Head(s.branch) != nil && t.Refs[s.branch].Type != "branch":
		return fault.Usagef("%q is a tag, and only a branch can be compacted", s.branch)
	}
	if _, err := t.Suffix(); err != nil {
		return err
	}
	for _, f := range s.list.Files {
		if spec := s.layout.Specs[f.SpecID]; spec != nil && holdsData(f) {
			if err := refuseSpec(spec); err != nil {
				return err
			}
		}
	}
	return refuseSpec(s.layout.Spec)
}

func refuseSpec(spec *meta.Spec) error {
	for _, f := range spec.Fields {
		if meta.HasUnknownTransform(f) {
			return fault.Unsupportedf("the partition transform %q of field %q is not supported", f.Transform, f.Name)
		}
		if !f.Type.Kind.IsPrimitive() && !meta.IsVoid(f) {
			return fault.Unsupportedf("partition field %q of spec %d has type %s, which is not supported", f.Name, spec.ID, f.Type)
		}
	}
	return nil
}

// mappedNames leaves out what the mapping gives no id, as readers do.
func mappedNames(mapping []iceberg.MappedField) []rewrite.Name {
	var names []rewrite.Name
	for _, f := range mapping {
		if f.FieldID != nil {
			names = append(names, rewrite.Name{ID: *f.FieldID, Names: f.Names, Children: mappedNames(f.Fields)})
		}
	}
	return names
}

func (c *compaction) CheckWritable(ctx context.Context) error {
	if c.snapshot != nil && !c.metadata.DescendsFrom(c.metadata.Head(c.branch), c.snapshot.ID) {
		return notAnAncestor(c.snapshot, c.branch)
	}
	return c.table.authorizeCommit(ctx, c.metadata)
}

func (c *compaction) Commit(ctx context.Context, rewritten []table.Rewritten, origin table.Origin) (int64, error) {
	if len(rewritten) == 0 {
		return 0, errNothingToDo
	}
	id, _, err := c.replace(ctx, rewritten, origin)
	return id, err
}

// RemoveDanglingDeletes is a replace of no data files, planned on the head.
func (c *compaction) RemoveDanglingDeletes(ctx context.Context, origin table.Origin) (snapshotID int64, removed int, err error) {
	head, err := c.table.Scan(ctx, table.ScanOptions{Branch: c.branch})
	if err != nil || head.Info().DeleteFiles == 0 {
		return 0, 0, err
	}
	snapshotID, changes, err := (&compaction{scan: head.(*scan)}).replace(ctx, nil, origin)
	if errors.Is(err, errNothingToDo) && fault.ClassOf(err) != fault.Unknown {
		return 0, 0, nil
	}
	return snapshotID, int(changes.deletes["removed-delete-files"]), err
}

func (c *compaction) replace(ctx context.Context, rewritten []table.Rewritten, origin table.Origin) (int64, summary, error) {
	if err := c.CheckWritable(ctx); err != nil {
		return 0, summary{}, err
	}
	operation, err := c.newReplace(rewritten, origin)
	if err != nil {
		return 0, summary{}, err
	}
	id, err := c.table.commit(ctx, &manifest.Reader{Store: c.table.store, Keep: keptManifestBytes}, c.metadata, c.branch, operation)
	return id, operation.changes, err
}
