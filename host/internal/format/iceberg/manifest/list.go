package manifest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/avro"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/store"
	"maintd/host/internal/table"
)

// MaxBytes limits a manifest list or a manifest, as stored.
const MaxBytes = 1 << 30

// File is a manifest, as a manifest list describes it.
type File struct {
	Location   string
	Length     int64
	SpecID     int
	HasDeletes bool // its entries are delete files
	Encrypted  bool
	SnapshotID int64
	Sequence   int64
	// LiveFiles is table.Unknown in some lists of version 1.
	LiveFiles int64
	// DeletedFiles is how many entries record a removal, or 0 if that is unknown.
	DeletedFiles int64
	// firstRowID starts the ids of the rows whose entries give none. It is
	// table.Unknown until a list of version 3 has the manifest.
	firstRowID int64

	listedRows int64          // of the live files, or table.Unknown
	listedBy   *meta.Snapshot // nil until it is in a list
	stored     *avro.Record   // likewise
	// counts is set for a new manifest, and for one that was recounted.
	counts *entryCounts
}

// List is a snapshot's manifests.
type List struct {
	Files []*File
	typ   *avro.Type
}

// Live returns the manifests that may list a live file.
func (l *List) Live() []*File {
	return slices.DeleteFunc(slices.Clone(l.Files), func(f *File) bool { return f.LiveFiles == 0 })
}

// Reader reads the manifests of one table. It is safe for concurrent use.
type Reader struct {
	Store store.Store
	// Keep is how many bytes of manifests stay in memory once they were opened.
	Keep int64

	schemas   avro.Schemas
	models    sync.Map // *avro.Type by partition spec id
	kept      sync.Map // content by location
	keptBytes atomic.Int64
	counted   sync.Map // *contents by location

	fixedAsBytes sync.Map // *avro.Type by *avro.Type

	adding sync.Mutex
	totals map[int64]Totals // by snapshot id
}

// List reads a snapshot's manifest list. A nil snapshot's is empty.
func (r *Reader) List(ctx context.Context, snapshot *meta.Snapshot) (*List, error) {
	if snapshot == nil {
		return &List{}, nil
	}
	if snapshot.ManifestList == "" {
		return r.listEmbedded(ctx, snapshot)
	}
	data, err := r.Store.Read(ctx, snapshot.ManifestList, MaxBytes)
	if err != nil {
		return nil, err
	}
	file, err := r.parse(snapshot.ManifestList, data, listModel())
	if err != nil {
		return nil, err
	}
	list := &List{typ: file.Type}
	err = file.Each(func(record *avro.Record) error {
		f := describe(record.Clone(), snapshot)
		if f.Location == "" || f.SpecID == table.Unknown {
			return errors.New("a record lacks its manifest's path or partition spec")
		}
		list.Files = append(list.Files, f)
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("manifest list %s: %w", snapshot.ManifestList, err)
	}
	return list, nil
}

// listEmbedded makes up the list of an early snapshot of version 1, which names its manifests itself.
func (r *Reader) listEmbedded(ctx context.Context, snapshot *meta.Snapshot) (*List, error) {
	named, err := r.Manifests(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	typ, err := listType(1)
	if err != nil {
		return nil, err
	}
	all, err := r.countAll(ctx, named)
	if err != nil {
		return nil, err
	}
	list := &List{}
	for i, f := range named {
		if err := r.checkWhole(ctx, f, all[i]); err != nil {
			return nil, err
		}
		f = f.withFigures(all[i])
		values := f.figures()
		values[idManifestPath], values[idSpecID] = f.Location, all[i].specID
		encoded, err := typ.Encode(values)
		if err != nil {
			return nil, err
		}
		list.Files = append(list.Files, describe(typ.Decode(encoded), snapshot))
	}
	return list, nil
}

func (r *Reader) parse(location string, data []byte, model *avro.Type) (*avro.File, error) {
	if string(data[:min(len(data), 4)]) == "AGS1" {
		return nil, fault.Unsupportedf("%s is encrypted, and encryption is not supported", location)
	}
	file, err := r.schemas.OpenAs(data, model)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	return file, nil
}

func describe(r *avro.Record, listedBy *meta.Snapshot) *File {
	sum := func(ids [Deleted + 1]int) int64 {
		if added, existing := r.Int(ids[Added], -1), r.Int(ids[Existing], -1); added >= 0 && existing >= 0 {
			return added + existing
		}
		return table.Unknown
	}
	return &File{
		Location: r.String(idManifestPath), Length: max(r.Int(idManifestLength, 0), 0), SpecID: int(r.Int(idSpecID, table.Unknown)),
		HasDeletes: r.Int(idListContent, 0) != 0, Encrypted: hasKey(r, idListKey),
		SnapshotID: r.Int(idAddedSnapshot, table.Unknown), Sequence: r.Int(idListSequence, 0),
		LiveFiles: sum(fileCountIDs), DeletedFiles: r.Int(idDeletedFiles, 0), firstRowID: r.Int(idListFirstRow, table.Unknown),
		listedRows: sum(rowCountIDs), listedBy: listedBy, stored: r,
	}
}

// hasKey allows for writers that give a plain file an empty key.
func hasKey(r *avro.Record, id int) bool {
	key, _ := r.Get(id).([]byte)
	return len(key) > 0
}

func (f *File) hasAllCounts() bool {
	return f.SnapshotID != table.Unknown && f.LiveFiles != table.Unknown && f.listedRows != table.Unknown &&
		f.stored.Int(idDeletedFiles, -1) >= 0 && f.stored.Int(idDeletedRows, -1) >= 0
}

// AddsOnlyAfter reports whether all of a manifest's files are new, and have a
// data sequence number above the given one. Writers have been known to overstate
// the lowest sequence number of files that they carried over.
func (f *File) AddsOnlyAfter(sequence int64) bool {
	return f.stored != nil && f.stored.Int(idExistingFiles, -1) == 0 && f.stored.Int(idMinSequence, 0) > sequence
}

// Next encodes the manifest list of a child of l's snapshot. The files are l's
// own, which keep all their fields, and those that a Writer made. If the
// snapshot has a FirstRowID, Next gives out row ids and sets its AddedRows.
func (l *List) Next(version int, snapshot *meta.Snapshot, files []*File) ([]byte, error) {
	typ, err := listType(version)
	if err != nil {
		return nil, err
	}
	if l.typ != nil {
		typ = typ.Extend(l.typ)
	}
	header := map[string]string{
		"format-version": strconv.Itoa(version), "snapshot-id": strconv.FormatInt(snapshot.ID, 10), "parent-snapshot-id": "null",
	}
	if snapshot.ParentID != nil {
		header["parent-snapshot-id"] = strconv.FormatInt(*snapshot.ParentID, 10)
	}
	if version > 1 {
		header["sequence-number"] = strconv.FormatInt(snapshot.SequenceNumber, 10)
	}
	if snapshot.FirstRowID != nil {
		header["first-row-id"], snapshot.AddedRows = strconv.FormatInt(*snapshot.FirstRowID, 10), new(int64)
	}
	w, err := avro.NewWriter(typ, header)
	if err != nil {
		return nil, err
	}
	for _, f := range files {
		record := f.record(snapshot.SequenceNumber)
		if snapshot.FirstRowID != nil && !f.HasDeletes && f.firstRowID == table.Unknown {
			record.Set[idListFirstRow] = *snapshot.FirstRowID + *snapshot.AddedRows
			*snapshot.AddedRows += f.LiveRows()
		}
		if err := w.Append(record); err != nil {
			return nil, fault.Unsupportedf("cannot list manifest %s: %w", f.Location, err)
		}
	}
	return w.Bytes(), nil
}

// LiveRows is the sum of the live files' row counts, or 0 if that is unknown.
func (f *File) LiveRows() int64 {
	if f.counts != nil {
		return max(f.counts.rows[Added]+f.counts.rows[Existing], 0)
	}
	return max(f.listedRows, 0)
}

func (f *File) record(sequence int64) avro.Edit {
	values, content := f.figures(), 0
	if f.HasDeletes {
		content = 1
	}
	values[idListContent] = content
	if f.stored == nil {
		values[idManifestPath], values[idSpecID] = f.Location, f.SpecID
		values[idListSequence], values[idMinSequence] = sequence, min(f.counts.minSequence, sequence)
		if f.counts.partitions != nil {
			values[idPartitions] = f.counts.partitions
		}
		return avro.Edit{Set: values}
	}
	lowest := f.stored.Int(idMinSequence, 0)
	if f.counts != nil {
		lowest = min(lowest, f.counts.minSequence)
	}
	values[idListSequence], values[idMinSequence] = f.Sequence, lowest
	return avro.Edit{Base: f.stored, Set: values}
}

// figures returns the fields of a list's record that were counted, if any were.
func (f *File) figures() avro.Values {
	if f.counts == nil {
		return avro.Values{}
	}
	values := avro.Values{idManifestLength: f.Length, idAddedSnapshot: f.SnapshotID}
	for status := range f.counts.files {
		values[fileCountIDs[status]], values[rowCountIDs[status]] = f.counts.files[status], f.counts.rows[status]
	}
	return values
}
