// Package partitionstats is Iceberg's partition statistics file: a row of
// counts for each partition of a snapshot.
package partitionstats

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// Counter is one of a partition's sums.
type Counter int

// The counters.
const (
	DataRecords Counter = iota
	DataFiles
	DataBytes
	PositionDeleteRecords // with those of deletion vectors
	PositionDeleteFiles   // without deletion vectors
	EqualityDeleteRecords
	EqualityDeleteFiles
	Vectors
	counters
)

// Counts has a sum for each Counter.
type Counts [counters]int64

type row struct {
	specID int
	values []schema.Value // in the unified type
	counts Counts
	// updatedAt and updatedBy are the newest known commit to the partition.
	updatedAt, updatedBy *int64
}

// Type is the union of the fields of all of a table's specs, by ascending id.
type Type struct {
	fields []table.PartitionField
	ids    []int
}

// UnifiedType leaves out fields whose column was dropped, as Java does. It
// returns nil if none is left.
func UnifiedType(layout *meta.Layout) (*Type, error) {
	byID, partitioned := map[int]table.PartitionField{}, false
	for _, specID := range slices.Sorted(maps.Keys(layout.Specs)) {
		spec := layout.Specs[specID]
		partitioned = partitioned || !spec.IsUnpartitioned()
		for i, field := range spec.Fields {
			if meta.HasUnknownTransform(field) {
				return nil, fault.Unsupportedf("the partition transform %q of field %q is not supported", field.Transform, field.Name)
			}
			if _, isLive := layout.Schema.Names[field.SourceID]; !isLive {
				continue
			}
			switch older, seen := byID[spec.FieldIDs[i]]; {
			case !field.Type.Kind.IsPrimitive():
				return nil, fault.Unsupportedf("partition field %q has the type %s, which is not supported", field.Name, field.Type)
			case !seen:
			case older.SourceID != field.SourceID ||
				!meta.IsVoid(older) && !meta.IsVoid(field) && meta.TransformName(older) != meta.TransformName(field):
				return nil, fault.Unsupportedf("partition fields %q and %q share the id %d", older.Name, field.Name, spec.FieldIDs[i])
			case meta.IsVoid(field): // how version 1 drops a field
				older.Name = field.Name
				field = older
			}
			byID[spec.FieldIDs[i]] = field
		}
	}
	if !partitioned || len(byID) == 0 {
		return nil, nil
	}
	t := &Type{ids: slices.Sorted(maps.Keys(byID))}
	for _, id := range t.ids {
		t.fields = append(t.fields, byID[id])
	}
	return t, nil
}

// Tally is the rows of a file. It is not safe for concurrent use.
type Tally struct {
	typ  *Type
	rows map[string]*row
}

// NewTally returns a tally of no partitions.
func (t *Type) NewTally() *Tally { return &Tally{typ: t, rows: map[string]*row{}} }

// Len is the number of partitions.
func (t *Tally) Len() int { return len(t.rows) }

func (t *Tally) row(specID int, values []schema.Value) *row {
	key := manifest.PartitionKey(&table.Partition{Spec: &table.Spec{ID: specID, Fields: t.typ.fields}, Values: values})
	if t.rows[key] == nil {
		t.rows[key] = &row{specID: specID, values: values}
	}
	return t.rows[key]
}

// Mode says which of a manifest's entries count.
type Mode int

// The modes.
const (
	Live    Mode = iota // all files that are in the table
	Changes             // what the manifest's own snapshot added, less what it deleted
)

// AddManifest takes in a manifest of the given table.
func (t *Tally) AddManifest(metadata *meta.Table, m *manifest.Manifest, mode Mode) error {
	rows, unknownCount := map[*table.Partition]*row{}, false
	err := m.EachChange(func(c manifest.FileChange) {
		r := rows[c.Partition]
		if r == nil {
			r = t.row(m.Spec.ID, t.typ.unify(m.Spec, c.Partition))
			rows[c.Partition] = r
		}
		unknownCount = unknownCount || c.Rows < 0 || c.Size < 0
		switch {
		case mode == Changes && c.Status == manifest.Existing:
			return
		case c.Status != manifest.Deleted:
			r.count(c, +1)
		case mode == Changes:
			r.count(c, -1)
		}
		if s := metadata.Snapshot(c.SnapshotID); s != nil {
			r.touch(&s.TimestampMs, &s.ID)
		}
	})
	if err == nil && unknownCount {
		return fault.Unsupportedf("manifest %s has a file without a row count or size", m.File.Location)
	}
	return err
}

func (t *Type) unify(spec *meta.Spec, p *table.Partition) []schema.Value {
	values := make([]schema.Value, len(t.ids))
	for i, id := range t.ids {
		if at := slices.Index(spec.FieldIDs, id); at >= 0 {
			values[i] = p.Values[at]
		}
	}
	return values
}

func (r *row) count(c manifest.FileChange, sign int64) {
	records, files := PositionDeleteRecords, PositionDeleteFiles
	switch {
	case c.Content == manifest.Data:
		records, files = DataRecords, DataFiles
		r.counts[DataBytes] += sign * c.Size
	case c.Content == manifest.EqualityDeletes:
		records, files = EqualityDeleteRecords, EqualityDeleteFiles
	case strings.EqualFold(c.Format, "puffin"):
		files = Vectors
	}
	r.counts[records] += sign * c.Rows
	r.counts[files] += sign
}

func (r *row) touch(at, by *int64) {
	if at != nil && (r.updatedAt == nil || *r.updatedAt < *at) {
		r.updatedAt, r.updatedBy = at, by
	}
}

// Merge takes in another tally of the same type.
func (t *Tally) Merge(other *Tally) {
	for _, r := range other.rows {
		t.add(r)
	}
}

func (t *Tally) add(more *row) {
	r := t.row(more.specID, more.values)
	r.touch(more.updatedAt, more.updatedBy)
	for i, n := range more.counts {
		r.counts[i] += n
	}
}

// Totals sums the partitions, and reports whether each of them is possible.
func (t *Tally) Totals() (totals Counts, plausible bool) {
	for _, r := range t.rows {
		for i, n := range r.counts {
			if n < 0 {
				return totals, false
			}
			totals[i] += n
		}
	}
	return totals, true
}

func (t *Tally) sorted() []*row {
	return slices.SortedFunc(maps.Values(t.rows), func(a, b *row) int {
		return cmp.Or(slices.CompareFunc(a.values, b.values, schema.Compare), cmp.Compare(a.specID, b.specID))
	})
}
