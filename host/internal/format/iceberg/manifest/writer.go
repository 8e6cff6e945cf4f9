package manifest

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"maintd/host/internal/engine/avro"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// InheritSequence gives a new file the sequence number of its commit.
const InheritSequence = math.MaxInt64

// legacyBlockSize fills a field that version 1 requires and nobody reads.
const legacyBlockSize = 64 << 20

// DataFile is a new Parquet file of rows or deletes, or a new deletion vector.
type DataFile struct {
	Location     string
	Partition    *table.Partition
	Rows, Size   int64
	SplitOffsets []int64
	Metrics      Metrics
	SortOrderID  int // 0 is unsorted

	Content     Content
	Referenced  string // the one data file of position deletes
	Vector      Blob
	EqualityIDs []int
}

// Metrics are a file's figures, by field id.
type Metrics struct {
	Sizes, Values, Nulls, NaNs map[int]int64
	Lower, Upper               map[int][]byte
}

type entryCounts struct {
	files, rows [Deleted + 1]int64
	minSequence int64 // of the live entries
	partitions  []any // nil if their ranges are unknown
}

// Writer writes the manifests of one snapshot, as few as possible. It keeps entries apart by partition
// spec and by the Avro schema that they came in, and starts a new manifest at TargetSize.
type Writer struct {
	Version    int
	SnapshotID int64
	Layout     *meta.Layout
	TargetSize int64
	// Save stores a manifest and returns its location.
	Save func(data []byte) (string, error)

	open  map[openKey]*openManifest
	order []openKey
	done  []*File
}

type openKey struct {
	group      string
	source     *avro.Type // nil for new files
	hasDeletes bool
}

type openManifest struct {
	entryCounts
	avro       *avro.Writer
	spec       *meta.Spec
	hasDeletes bool
	summaries  []summary // nil if the partitions are opaque
}

// Add records a new file with the given data sequence number.
func (w *Writer) Add(f DataFile, sequence int64) error {
	m, tuple := f.Metrics, encodePartition(w.Layout.Specs[f.Partition.Spec.ID], f.Partition)
	file := avro.Values{
		idContent: int(f.Content), idPath: f.Location, idFormat: "PARQUET", idPartition: tuple,
		idRows: f.Rows, idSize: f.Size, idBlockSize: legacyBlockSize,
		idSplitOffsets: items(f.SplitOffsets), idEqualityIDs: items(f.EqualityIDs),
		columnSizes.id: pairs(columnSizes, m.Sizes), valueCounts.id: pairs(valueCounts, m.Values),
		nullCounts.id: pairs(nullCounts, m.Nulls), nanCounts.id: pairs(nanCounts, m.NaNs),
		lowerBounds.id: pairs(lowerBounds, m.Lower), upperBounds.id: pairs(upperBounds, m.Upper),
	}
	if f.Content == PositionDeletes && f.Referenced != "" {
		file[idReferencedFile] = f.Referenced
	} else if f.Content != PositionDeletes {
		file[idSortOrder] = f.SortOrderID
	}
	if f.Vector != (Blob{}) {
		file[idFormat] = "PUFFIN"
		file[idContentOffset] = f.Vector.Offset
		file[idContentSize] = f.Vector.Size
	}
	entry := avro.Values{idStatus: int(Added), idSnapshot: w.SnapshotID, idDataFile: file}
	if sequence != InheritSequence {
		entry[idSequence] = sequence
	}
	return w.append(nil, entry, Added, &Entry{
		Content: f.Content, Location: f.Location, Partition: f.Partition, Rows: f.Rows, Sequence: sequence,
	})
}

// items gives null for an empty list.
func items[V any](values []V) any {
	if len(values) == 0 {
		return nil
	}
	list := make([]any, len(values))
	for i, value := range values {
		list[i] = value
	}
	return list
}

func pairs[V any](m metric, values map[int]V) []any {
	list := make([]any, 0, len(values))
	for _, id := range slices.Sorted(maps.Keys(values)) {
		list = append(list, avro.Values{m.key: id, m.value: values[id]})
	}
	return list
}

// Carry copies an entry of source as Existing or Deleted. What it inherited
// becomes explicit, and every other field stays as it is.
func (w *Writer) Carry(source *Manifest, e *Entry, status Status) error {
	return w.carry(source, e, status, avro.Values{})
}

// Erase is Carry as Deleted, without the file's bounds. Those can be values of deleted rows, and
// the entry stays in the head of an idle table for good.
func (w *Writer) Erase(source *Manifest, e *Entry) error {
	return w.carry(source, e, Deleted, avro.Values{lowerBounds.id: nil, upperBounds.id: nil})
}

func (w *Writer) carry(source *Manifest, e *Entry, status Status, file avro.Values) error {
	set := avro.Values{idStatus: int(status), idSnapshot: e.SnapshotID, idSequence: e.Sequence}
	if status == Deleted {
		set[idSnapshot] = w.SnapshotID
	}
	if e.FileSequence != table.Unknown {
		set[idFileSequence] = e.FileSequence
	}
	file[idContent], file[idBlockSize] = int(e.Content), e.file.Int(idBlockSize, legacyBlockSize)
	file[idFirstRow] = nil
	if e.FirstRowID != table.Unknown {
		file[idFirstRow] = e.FirstRowID
	}
	if !e.file.Has(idPartition) {
		file[idPartition] = avro.Values{}
	}
	set[idDataFile] = avro.Edit{Base: e.file, Set: file}
	return w.append(source, avro.Edit{Base: e.entry, Set: set}, status, e)
}

func (w *Writer) append(source *Manifest, record any, status Status, e *Entry) (err error) {
	key := openKey{group: GroupKey(e.Partition), hasDeletes: e.Content != Data}
	if source != nil {
		key.source = source.avro.Type
	}
	d := w.open[key]
	if d == nil {
		if d, err = w.start(source, w.Layout.Specs[e.Partition.Spec.ID], key.hasDeletes); err != nil {
			return err
		}
		if w.open == nil {
			w.open = map[openKey]*openManifest{}
		}
		w.open[key] = d
		w.order = append(w.order, key)
	}
	if err := d.avro.Append(record); err != nil {
		return fmt.Errorf("writing the entry of %s: %w", e.Location, err)
	}
	d.files[status]++
	d.rows[status] += e.Rows
	if status != Deleted {
		d.minSequence = min(d.minSequence, e.Sequence)
	}
	for i := range d.summaries {
		d.summaries[i].Add(e.Partition.Values[i])
	}
	if d.avro.Len() >= w.TargetSize {
		return w.finish(key)
	}
	return nil
}

func (w *Writer) start(source *Manifest, spec *meta.Spec, hasDeletes bool) (*openManifest, error) {
	d := &openManifest{
		spec: spec, hasDeletes: hasDeletes, summaries: make([]summary, len(spec.Fields)),
		entryCounts: entryCounts{minSequence: InheritSequence},
	}
	header, partition := map[string]string{}, partitionFields(spec)
	if source != nil {
		header, partition = maps.Clone(source.avro.Header), nil
	}
	typ, err := entryType(w.Version, partition)
	if err != nil {
		return nil, err
	}
	if source != nil {
		typ = typ.Extend(source.typeToCarry())
		if source.hasOpaquePartitions() {
			d.summaries = nil
		}
	}
	delete(header, javaHeaderKey) // it restates the source's Avro schema
	header["schema"], header["schema-id"] = string(spec.Schema.JSON), strconv.Itoa(spec.Schema.ID)
	header["partition-spec"] = string(spec.FieldsJSON)
	header["partition-spec-id"] = strconv.Itoa(spec.ID)
	header["format-version"] = strconv.Itoa(w.Version)
	if d.hasDeletes {
		header["content"] = "deletes"
	} else if w.Version > 1 {
		header["content"] = "data"
	}
	d.avro, err = avro.NewWriter(typ, header)
	return d, err
}

func (w *Writer) finish(key openKey) error {
	d := w.open[key]
	if d == nil {
		return nil
	}
	delete(w.open, key)
	data := d.avro.Bytes()
	location, err := w.Save(data)
	if err != nil {
		return err
	}
	figures := d.entryCounts
	if d.summaries != nil {
		figures.partitions = make([]any, len(d.summaries))
	}
	for i, s := range d.summaries {
		figures.partitions[i] = s.values(d.spec.Fields[i].Type)
	}
	w.done = append(w.done, &File{
		Location: location, Length: int64(len(data)), SpecID: d.spec.ID, HasDeletes: d.hasDeletes,
		SnapshotID: w.SnapshotID, LiveFiles: d.files[Added] + d.files[Existing], firstRowID: table.Unknown, counts: &figures,
	})
	return nil
}

// Close saves what is still open, and returns all the manifests.
func (w *Writer) Close() ([]*File, error) {
	for _, key := range w.order {
		if err := w.finish(key); err != nil {
			return nil, err
		}
	}
	return w.done, nil
}
