package icebergexport

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/avro"
	"maintd/host/internal/format/paimon/binaryrow"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan/reach"
)

// describer turns Paimon's files into the entries of Iceberg manifests.
type describer struct {
	*Export
	// location is the writers' spelling of the table's folder.
	location string
	refs     *reach.BranchRefs
	locator  *reach.Locator
	schemas  *meta.SchemaHistory
}

func (e *Export) newDescriber(location string) *describer {
	return &describer{
		Export: e, location: location, refs: &reach.BranchRefs{Branch: e.branch, Schema: e.schema},
		locator: reach.NewLocator(e.branch.Table), schemas: meta.NewSchemaHistory(e.branch, e.schema),
	}
}

// spell writes a file's location as Java would.
func (d *describer) spell(location string, isExternal bool) string {
	if inside, ok := strings.CutPrefix(location, d.branch.Location()); ok && !isExternal {
		return d.location + inside
	}
	if local, ok := strings.CutPrefix(location, "file:///"); ok {
		return "file:/" + local
	}
	return location
}

// place returns an entry that has only its path and its partition.
func (d *describer) place(ctx context.Context, file *manifest.Entry) (*entry, error) {
	place, err := d.locator.LocateEntry(ctx, d.refs, file)
	if err != nil {
		return nil, err
	}
	values, err := binaryrow.Decode(file.Partition, d.schema.PartitionTypes())
	return &entry{path: d.spell(place.Location, file.File.ExternalPath != nil), partition: values}, err
}

// describe completes the entry that place gave for a data file.
func (d *describer) describe(ctx context.Context, placed *entry, file *manifest.DataFile) error {
	written, err := d.schemas.Get(ctx, file.SchemaID)
	if err != nil {
		return err
	}
	placed.rows, placed.size = file.Rows, file.Size
	placed.file.Set = avro.Values{
		idContent: contentData, idPath: placed.path, idFormat: strings.TrimPrefix(path.Ext(file.Name), "."),
		idPartition: placed.partition.stored(d.schema.PartitionTypes()), idRows: file.Rows, idSize: file.Size,
	}
	addStats(placed.file.Set, file, written.Columns, d.schema.Columns)
	return nil
}

// addStats leaves out what it cannot read, which only keeps readers from skipping the file.
func addStats(values avro.Values, file *manifest.DataFile, columns, current schema.Schema) {
	var names []string
	switch {
	case file.ValueStatsColumns != nil:
		names = *file.ValueStatsColumns
	case file.WriteColumns != nil:
		names = *file.WriteColumns
	default:
		for _, column := range columns {
			names = append(names, column.Name)
		}
	}
	stats := file.ValueStats
	least, leastErr := binaryrow.Parse(stats.Min)
	most, mostErr := binaryrow.Parse(stats.Max)
	hasBounds := leastErr == nil && mostErr == nil && least.Len() == len(names) && most.Len() == len(names)
	hasCounts := stats.NullCounts != nil && len(*stats.NullCounts) == len(names)

	positions := make(map[string]int, len(names))
	for i, name := range names {
		positions[name] = i
	}
	currentTypes := make(map[int]schema.Type, len(current))
	for _, column := range current {
		currentTypes[column.ID] = column.Type
	}
	// Java's writers fail on a map that is null.
	nulls, lowers, uppers := []any{}, []any{}, []any{}
	pair := func(keyID int, column schema.Field, value any) avro.Values {
		return avro.Values{keyID: column.ID, keyID + 1: value}
	}
	for _, column := range columns {
		i, isMeasured := positions[column.Name]
		if isMeasured && hasCounts && (*stats.NullCounts)[i] != nil {
			nulls = append(nulls, pair(idNullCountKey, column, *(*stats.NullCounts)[i]))
		}
		if !isMeasured || !hasBounds || !column.Type.Kind.IsPrimitive() {
			continue
		}
		// Readers decode a bound by the column's current type, and know only Iceberg's own promotions.
		if now, isKept := currentTypes[column.ID]; isKept && !isPromotion(column.Type, now) {
			continue
		}
		lower, lowerErr := least.Value(i, column.Type)
		upper, upperErr := most.Value(i, column.Type)
		isUnknown := func(bound schema.Value) bool { return bound == nil || schema.IsNaN(bound) }
		if lowerErr == nil && upperErr == nil && !slices.ContainsFunc([]schema.Value{lower, upper}, isUnknown) {
			lowers = append(lowers, pair(idLowerBoundKey, column, encodeBound(column.Type, lower)))
			uppers = append(uppers, pair(idUpperBoundKey, column, encodeBound(column.Type, upper)))
		}
	}
	values[idNullCounts], values[idLowerBounds], values[idUpperBounds] = nulls, lowers, uppers
}

func isPromotion(from, to schema.Type) bool { return schema.Widens(from, to) && from.Scale == to.Scale }

// eachVector visits an entry for each deletion vector of a snapshot. It points into Paimon's own index file.
func (d *describer) eachVector(ctx context.Context, s *meta.Snapshot, visit func(*entry) error) error {
	indexes, err := d.branch.ReadIndexEntries(ctx, s)
	if err != nil {
		return err
	}
	external, err := d.externalPaths(ctx, s, indexes)
	if err != nil {
		return err
	}
	for i := range indexes {
		index := &indexes[i]
		if index.Type != manifest.DeletionVectorIndex {
			continue
		}
		place, err := d.locator.LocateIndex(ctx, &reach.Root{Snapshot: s, Branch: d.refs}, index)
		if err != nil {
			return err
		}
		for key, vector := range meta.Vectors(indexes[i : i+1]) {
			if vector.Cardinality == nil {
				return fault.Unsupportedf("the deletion vector of %s does not record how many rows it deletes, "+
					"which Iceberg requires; compact that file with Paimon", vector.DataFile)
			}
			data, err := d.place(ctx, &manifest.Entry{
				Partition: index.Partition, Bucket: index.Bucket,
				File: manifest.DataFile{Name: vector.DataFile, SchemaID: d.schema.ID, ExternalPath: external[key]},
			})
			if err != nil {
				return err
			}
			found := &entry{
				path:      d.spell(place.Location, index.ExternalPath != nil),
				partition: data.partition, rows: *vector.Cardinality,
			}
			found.file.Set = avro.Values{
				idContent: contentDeletes, idPath: found.path, idFormat: "puffin",
				idRows: found.rows, idSize: index.Size,
				idPartition: data.partition.stored(d.schema.PartitionTypes()), idReferencedFile: data.path,
				idContentOffset: int64(vector.Offset), idContentSize: int64(vector.Length),
			}
			if err := visit(found); err != nil {
				return err
			}
		}
	}
	return nil
}

// externalPaths finds those files with vectors that lie outside the table's folder. A vector has only the file's name.
func (d *describer) externalPaths(ctx context.Context, s *meta.Snapshot, indexes []manifest.IndexEntry,
) (map[meta.VectorKey]*string, error) {
	if d.schema.Options.Text("data-file.external-paths", "") == "" {
		return nil, nil
	}
	paths := map[meta.VectorKey]*string{}
	for key := range meta.Vectors(indexes) {
		paths[key] = nil
	}
	manifests, err := d.branch.ReadManifests(ctx, s)
	if err != nil {
		return nil, fmt.Errorf("finding the files that have deletion vectors: %w", err)
	}
	return paths, d.branch.EachLive(ctx, manifests, func(file *manifest.Entry) {
		key := meta.VectorKey{BucketKey: meta.BucketOfEntry(file), Name: file.File.Name}
		if _, hasVector := paths[key]; hasVector {
			paths[key] = file.File.ExternalPath
		}
	})
}
