package manifest

import (
	"context"
	"fmt"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/avro"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// Status says what a snapshot did with a file.
type Status int

// The statuses of an entry.
const (
	Existing Status = iota
	Added
	Deleted
)

// Content is what a file holds.
type Content int

// The kinds of content.
const (
	Data Content = iota
	PositionDeletes
	EqualityDeletes
)

// The field ids of a position delete file's columns.
const (
	FilePathColumn = 2147483546
	PositionColumn = 2147483545
)

// Entry is a live file, with inherited values filled in.
type Entry struct {
	SnapshotID   int64
	Sequence     int64 // of its data
	FileSequence int64 // table.Unknown if an old writer left it out
	Content      Content
	Location     string
	Format       string
	Partition    *table.Partition // shared by equal entries of a manifest
	Rows, Size   int64
	SortOrderID  int
	Encrypted    bool
	FirstRowID   int64 // table.Unknown if its rows have no ids yet
	Ordinal      int   // among its manifest's live entries

	entry, file *avro.Record
}

// Manifest is a manifest in memory, still compressed.
type Manifest struct {
	File *File
	Spec *meta.Spec
	content
	reader *Reader
}

type content struct {
	avro   *avro.File
	length int64 // as stored
}

// Open fetches a manifest, and checks that it is whole.
func (r *Reader) Open(ctx context.Context, f *File, layout *meta.Layout) (*Manifest, error) {
	spec := layout.Specs[f.SpecID]
	if spec == nil {
		return nil, fmt.Errorf("manifest %s has partition spec %d, which the table does not have", f.Location, f.SpecID)
	}
	read, err := r.fetch(ctx, f, spec)
	if err != nil {
		return nil, err
	}
	if read.length != f.Length {
		counted, err := countEntries(read.avro, read.length)
		if err != nil {
			return nil, fmt.Errorf("manifest %s: %w", f.Location, err)
		}
		if err := r.checkWhole(ctx, f, counted); err != nil {
			return nil, err
		}
	}
	return &Manifest{f, spec, read, r}, nil
}

func (r *Reader) fetch(ctx context.Context, f *File, spec *meta.Spec) (content, error) {
	if kept, ok := r.kept.Load(f.Location); ok {
		return kept.(content), nil
	}
	model, err := r.modelFor(spec)
	if err != nil {
		return content{}, err
	}
	data, err := r.Store.Read(ctx, f.Location, MaxBytes)
	if err != nil {
		return content{}, err
	}
	file, err := r.parse(f.Location, data, model)
	if err != nil {
		return content{}, err
	}
	r.correctFixedPartitions(f, file)
	read := content{file, int64(len(data))}
	if r.keptBytes.Add(read.length) <= r.Keep {
		r.kept.Store(f.Location, read)
	}
	return read, nil
}

// EachLive visits the live entries in order. An entry is valid during its
// visit only; the values of its fields stay valid.
func (m *Manifest) EachLive(visit func(*Entry) error) error {
	var e Entry
	var live int64
	partitions, nextRowID := map[string]*table.Partition{}, m.File.firstRowID
	counted := newContents(m.avro, m.length)
	err := m.avro.Each(func(r *avro.Record) error {
		if err := counted.add(r); err != nil || Status(r.Int(idStatus, -1)) == Deleted {
			return err
		}
		if err := m.decode(r, &e, partitions); err != nil {
			return err
		}
		e.Ordinal = int(live)
		e.FirstRowID = table.Unknown
		if nextRowID != table.Unknown {
			e.FirstRowID = e.file.Int(idFirstRow, table.Unknown)
			if e.FirstRowID == table.Unknown {
				e.FirstRowID, nextRowID = nextRowID, nextRowID+e.Rows
			}
		}
		live++
		return visit(&e)
	})
	if err != nil {
		return fmt.Errorf("manifest %s: %w", m.File.Location, err)
	}
	m.reader.counted.LoadOrStore(m.File.Location, counted)
	return nil
}

func (m *Manifest) decode(r *avro.Record, e *Entry, partitions map[string]*table.Partition) error {
	status := Status(r.Int(idStatus, -1))
	file := r.Get(idDataFile).(*avro.Record)
	inherited := int64(table.Unknown)
	if status == Added || m.File.Sequence == 0 {
		inherited = m.File.Sequence
	}
	*e = Entry{
		SnapshotID: r.Int(idSnapshot, m.File.SnapshotID),
		Sequence:   r.Int(idSequence, inherited), FileSequence: r.Int(idFileSequence, inherited),
		Content: Content(file.Int(idContent, 0)), Location: file.String(idPath), Format: file.String(idFormat),
		Rows: file.Int(idRows, -1), Size: file.Int(idSize, -1), SortOrderID: int(file.Int(idSortOrder, table.Unknown)),
		Encrypted: hasKey(file, idKey), entry: r, file: file,
	}
	if e.Location == "" || e.Size < 0 || e.Sequence < 0 {
		return fmt.Errorf("entry %q lacks its path, size or sequence number", e.Location)
	}
	if e.Content < Data || e.Content > EqualityDeletes || (e.Content != Data) != m.File.HasDeletes {
		return fmt.Errorf("entry %q has content %d, which does not belong here", e.Location, e.Content)
	}
	var err error
	e.Partition, err = m.partitionOf(file, partitions)
	return err
}

// partitionOf decodes the partition of an entry's file, unless known has it under its encoding.
func (m *Manifest) partitionOf(file *avro.Record, known map[string]*table.Partition) (*table.Partition, error) {
	encoded := file.Raw(idPartition)
	if partition := known[string(encoded)]; partition != nil {
		return partition, nil
	}
	tuple, _ := file.Get(idPartition).(*avro.Record)
	values, err := decodePartition(m.Spec, tuple)
	if err != nil {
		return nil, err
	}
	partition := &table.Partition{Spec: &m.Spec.Spec, Values: values}
	known[string(encoded)] = partition
	return partition, nil
}

// Stats returns what the entry says of the given fields, by id.
func (e *Entry) Stats(fields map[int]schema.Type) map[int]schema.Stats {
	var all map[int]schema.Stats
	for _, m := range []metric{nullCounts, nanCounts, lowerBounds, upperBounds} {
		e.file.Each(m.id, func(pair *avro.Record) {
			id := int(pair.Int(m.key, -1))
			t, wanted := fields[id]
			if !wanted {
				return
			}
			stats, ok := all[id]
			if !ok {
				stats = schema.UnknownStats
				if !t.Kind.IsFloating() {
					stats.NaNs = 0
				}
			}
			switch m {
			case nullCounts:
				stats.Nulls = pair.Int(m.value, -1)
			case nanCounts:
				stats.NaNs = pair.Int(m.value, -1)
			case lowerBounds:
				stats.Lower = bound(t, pair.Get(m.value))
			default:
				stats.Upper = bound(t, pair.Get(m.value))
			}
			if all == nil {
				all = make(map[int]schema.Stats, len(fields))
			}
			all[id] = stats
		})
	}
	return all
}

// ValueCount returns how many values, nulls included, the entry counts for a
// field, or table.Unknown.
func (e *Entry) ValueCount(id int) int64 {
	count := int64(table.Unknown)
	e.file.Each(valueCounts.id, func(pair *avro.Record) {
		if pair.Int(valueCounts.key, -1) == int64(id) {
			count = pair.Int(valueCounts.value, table.Unknown)
		}
	})
	return count
}

func bound(t schema.Type, stored any) schema.Value {
	data, ok := stored.([]byte)
	if !ok {
		return nil
	}
	if value := meta.DecodeValue(t, data); !schema.IsNaN(value) {
		return value
	}
	return nil
}

// ReferencedFile returns the one data file that a position delete file or a
// deletion vector covers, or "" if it may cover several.
func (e *Entry) ReferencedFile() string {
	if e.Content != PositionDeletes {
		return ""
	}
	if path := e.file.String(idReferencedFile); path != "" {
		return path
	}
	bounds := e.Stats(map[int]schema.Type{FilePathColumn: {Kind: schema.String}})[FilePathColumn]
	if path, ok := bounds.Lower.(string); ok && bounds.Upper == path {
		return path
	}
	return ""
}

// IsVector reports whether the entry is a deletion vector.
func (e *Entry) IsVector() bool { return isVector(e.file) }

// Blob is the place of a deletion vector in its Puffin file.
type Blob struct{ Offset, Size int64 }

// Blob is zero unless the entry is a deletion vector.
func (e *Entry) Blob() Blob {
	if !e.IsVector() {
		return Blob{}
	}
	return Blob{e.file.Int(idContentOffset, 0), e.file.Int(idContentSize, 0)}
}

// EqualityIDs returns the columns that an equality delete file compares.
func (e *Entry) EqualityIDs() []int {
	stored, _ := e.file.Get(idEqualityIDs).([]any)
	ids := make([]int, len(stored))
	for i, v := range stored {
		id, _ := v.(int64)
		ids[i] = int(id)
	}
	return ids
}
