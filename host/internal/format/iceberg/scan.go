package iceberg

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// parallelReads is how many manifests are in flight at once.
const parallelReads = 16

// scan is a table.Scan. Each file's Entry is a *fileEntry, and its MinSequence its
// data sequence number.
type scan struct {
	table      *handle
	reader     *manifest.Reader
	metadata   *meta.Table
	layout     *meta.Layout
	branch     string
	snapshot   *meta.Snapshot // nil if the table has none
	list       *manifest.List
	deletes    *deleteIndex
	keyColumns []schema.Field // those that its equality deletes compare
	units      []table.Unit
}

// fileEntry is what a manifest says of a data file beyond table.File.
type fileEntry struct {
	entryPlace
	firstRowID int64      // or table.Unknown
	keys       []keyRange // of the scan's keyColumns
	// isCompacted marks an output of maintd that took an earlier sequence number
	// than its commit's.
	isCompacted bool
}

func entryOf(f *table.File) *fileEntry { return f.Entry.(*fileEntry) }

func (h *handle) Scan(ctx context.Context, options table.ScanOptions) (table.Scan, error) {
	s, err := h.startScan(ctx, options)
	if err != nil {
		return nil, err
	}
	wanted, err := statsFields(s.layout.Schema.Fields, options)
	if err != nil {
		return nil, err
	}
	if s.list, err = s.reader.List(ctx, s.snapshot); err != nil {
		return nil, err
	}
	files, err := s.readLive(ctx, s.list.Files, wanted)
	if err != nil {
		return nil, err
	}
	s.arrange(files)
	return s, nil
}

// readLive indexes the deletes that the manifests hold, and returns their data files.
func (s *scan) readLive(ctx context.Context, manifests []*manifest.File, wanted map[int]schema.Type) ([]*table.File, error) {
	deletes, err := readDeletes(ctx, s.reader, s.layout, s.layout, manifests)
	if err != nil {
		return nil, err
	}
	s.deletes = newDeleteIndex(slices.Concat(deletes...))
	if s.keyColumns, err = s.deletes.keyColumns(s.layout); err != nil {
		return nil, err
	}
	files, err := s.readFiles(ctx, s.reader, s.layout, manifests, wanted)
	return slices.Concat(files...), err
}

// readFiles returns the live files of each data manifest, with the wanted Stats.
func (s *scan) readFiles(ctx context.Context, reader *manifest.Reader, layout *meta.Layout, manifests []*manifest.File,
	wanted map[int]schema.Type,
) ([][]*table.File, error) {
	files := make([][]*table.File, len(manifests))
	err := eachManifest(ctx, reader, layout, manifests, holdsData, func(i int, m *manifest.Manifest) error {
		return m.EachLive(func(e *manifest.Entry) error {
			files[i] = append(files[i], s.newFile(m, e, wanted))
			return nil
		})
	})
	return files, err
}

func (h *handle) startScan(ctx context.Context, options table.ScanOptions) (s *scan, err error) {
	s = &scan{table: h, reader: &manifest.Reader{Store: h.store}, branch: cmp.Or(options.Branch, meta.MainBranch)}
	if s.metadata, err = h.pointer.Load(ctx); err != nil {
		return nil, err
	}
	if s.layout, err = s.metadata.Layout(); err != nil {
		return nil, err
	}
	if s.snapshot, err = headOf(s.metadata, s.branch); err != nil {
		return nil, err
	}
	if id := options.SnapshotID; id != nil {
		if s.snapshot = s.metadata.Snapshot(*id); s.snapshot == nil {
			return nil, fault.Usagef("the table has no snapshot %d; it may have expired", *id)
		}
	}
	return s, nil
}

func statsFields(columns schema.Schema, options table.ScanOptions) (map[int]schema.Type, error) {
	if options.StatsFor == nil {
		return nil, nil
	}
	ids, err := options.StatsFor(columns)
	fields := map[int]schema.Type{}
	for _, f := range columns.Scalars() {
		if slices.Contains(ids, f.ID) {
			fields[f.ID] = f.Type
		}
	}
	return fields, err
}

func holdsData(f *manifest.File) bool    { return !f.HasDeletes && f.LiveFiles != 0 }
func holdsDeletes(f *manifest.File) bool { return f.HasDeletes && f.LiveFiles != 0 }

// eachManifest visits, in parallel, the manifests that are wanted.
func eachManifest(ctx context.Context, reader *manifest.Reader, layout *meta.Layout, files []*manifest.File,
	wanted func(*manifest.File) bool, visit func(i int, m *manifest.Manifest) error,
) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for i, f := range files {
		if !wanted(f) {
			continue
		}
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			m, err := reader.Open(ctx, f, layout)
			if err != nil {
				return err
			}
			return visit(i, m)
		})
	}
	return group.Wait()
}

func (s *scan) newFile(m *manifest.Manifest, e *manifest.Entry, wanted map[int]schema.Type) *table.File {
	f := &table.File{
		Location: e.Location, Size: e.Size, Rows: e.Rows, Partition: e.Partition,
		MinSequence: e.Sequence, MaxSequence: e.Sequence, SortOrderID: e.SortOrderID,
		Entry: &fileEntry{
			entryPlace: entryPlace{m.File, e.Ordinal}, firstRowID: e.FirstRowID, keys: keyRanges(e, s.keyColumns),
			isCompacted: len(s.deletes.all) > 0 && e.FileSequence > e.Sequence && originOf(e.Location).task != "",
		},
	}
	if added := s.metadata.Snapshot(e.SnapshotID); added != nil {
		f.Created = time.UnixMilli(added.TimestampMs).UTC()
	}
	if len(wanted) > 0 {
		f.Stats = e.Stats(wanted)
	}
	deletes := s.deletes.find(f, nil)
	f.DeleteFiles, f.DeletedRows = deletes.files, deletes.rows
	switch {
	case !strings.EqualFold(e.Format, "parquet"):
		f.SkipReason = &table.Skip{Code: "file_format", Reason: fmt.Sprintf("only Parquet files are rewritten, not %s", e.Format)}
	case e.Encrypted:
		f.SkipReason = &table.Skip{Code: "encrypted_file", Reason: "encrypted files are not rewritten"}
	case e.Rows < 0:
		f.SkipReason = &table.Skip{Code: "unknown_row_count", Reason: "the manifest has no row count to verify a rewrite by"}
	case deletes.problem != "":
		f.SkipReason = &table.Skip{Code: "unreadable_deletes", Reason: deletes.problem}
	}
	return f
}

var duplicated = &table.Skip{Code: "duplicate_entry", Reason: "the table lists the file more than once"}

// arrange sorts files into units as Java does: by partition, with all those of
// other specs under the current spec's partition of nulls.
func (s *scan) arrange(files []*table.File) {
	current := &s.layout.Spec.Spec
	nulls := &table.Partition{Spec: current, Values: make([]schema.Value, len(current.Fields))}
	byKey, interned := map[string]*table.Partition{}, map[*table.Partition]*table.Partition{}
	intern := func(p *table.Partition) *table.Partition {
		if interned[p] == nil {
			key := manifest.PartitionKey(p)
			byKey[key] = cmp.Or(byKey[key], p)
			interned[p] = byKey[key]
		}
		return interned[p]
	}
	intern(nulls)

	members := map[*table.Partition][]*table.File{}
	seen := make(map[string]*table.File, len(files))
	for _, f := range files {
		if first := seen[f.Location]; first != nil {
			first.SkipReason, f.SkipReason = duplicated, duplicated
		}
		seen[f.Location], f.Partition = f, intern(f.Partition)
		if f.Partition.Spec == current {
			members[f.Partition] = append(members[f.Partition], f)
		} else {
			members[nulls] = append(members[nulls], f)
		}
	}
	byValues := func(a, b *table.Partition) int { return slices.CompareFunc(a.Values, b.Values, schema.Compare) }
	for _, p := range slices.SortedFunc(maps.Keys(members), byValues) {
		s.units = append(s.units, table.Unit{Partition: p, Bucket: table.Unknown, Files: members[p]})
	}
}

func (s *scan) Units() []table.Unit { return s.units }

func (s *scan) Info() table.Info {
	properties := s.metadata.Properties
	return table.Info{
		Version: s.metadata.FormatVersion, Snapshot: describe(s.snapshot), Schema: s.layout.Schema.Fields,
		Spec: &s.layout.Spec.Spec, SpecIDs: slices.Sorted(maps.Keys(s.layout.Specs)),
		Properties: sharedProperties(properties), PlannerDefaults: plannerDefaults(properties), TargetFileSize: targetFileSize(properties),
		SortOrder: s.layout.Order, CanSort: true, Manifests: len(s.list.Files), DeleteFiles: len(s.deletes.all),
	}
}
