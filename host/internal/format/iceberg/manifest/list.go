package manifest

import (
	"context"
	"errors"
	"fmt"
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

	stored *avro.Record // nil until it is in a list
	fresh  *entryCounts
}

// List is a snapshot's manifests.
type List struct {
	Files []*File
	typ   *avro.Type
}

// Reader reads the manifests of one table. It is safe for concurrent use.
type Reader struct {
	Store store.Store
	// Keep is how many bytes of manifests stay in memory once they were opened.
	Keep int64

	schemas   avro.Schemas
	kept      sync.Map // content by location
	keptBytes atomic.Int64
}

// List reads a snapshot's manifest list. A nil snapshot's is empty.
func (r *Reader) List(ctx context.Context, snapshot *meta.Snapshot) (*List, error) {
	if snapshot == nil {
		return &List{}, nil
	}
	if snapshot.ManifestList == "" {
		return nil, fault.Unsupportedf("snapshot %d has no manifest list; any commit by a current Iceberg writer adds one", snapshot.ID)
	}
	data, err := r.Store.Read(ctx, snapshot.ManifestList, MaxBytes)
	if err != nil {
		return nil, err
	}
	file, err := r.parse(snapshot.ManifestList, data)
	if err != nil {
		return nil, err
	}
	list := &List{typ: file.Type}
	err = file.Each(func(record *avro.Record) error {
		f := describe(record.Clone())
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

func (r *Reader) parse(location string, data []byte) (*avro.File, error) {
	if string(data[:min(len(data), 4)]) == "AGS1" {
		return nil, fault.Unsupportedf("%s is encrypted, and encryption is not supported", location)
	}
	file, err := r.schemas.Open(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", location, err)
	}
	return file, nil
}

func describe(r *avro.Record) *File {
	f := &File{
		Location: r.String(idManifestPath), Length: r.Int(idManifestLength, 0), SpecID: int(r.Int(idSpecID, table.Unknown)),
		HasDeletes: r.Int(idListContent, 0) != 0, Encrypted: r.Get(idListKey) != nil,
		SnapshotID: r.Int(idAddedSnapshot, table.Unknown), Sequence: r.Int(idListSequence, 0),
		LiveFiles: table.Unknown, DeletedFiles: r.Int(idDeletedFiles, 0), firstRowID: r.Int(idListFirstRow, table.Unknown), stored: r,
	}
	if added, existing := r.Int(idAddedFiles, -1), r.Int(idExistingFiles, -1); added >= 0 && existing >= 0 {
		f.LiveFiles = added + existing
	}
	return f
}

// checkWhole finds a manifest that is cut at the end of a block, which still decodes. Some
// writers record a wrong count and some a wrong length, so it takes both to disagree.
func (f *File) checkWhole(length, liveEntries int64) error {
	switch {
	case length != f.Length && liveEntries < f.LiveFiles:
		return fmt.Errorf("it has %d live entries, but the manifest list counts %d", liveEntries, f.LiveFiles)
	case length < f.Length && f.LiveFiles == table.Unknown:
		return fmt.Errorf("it has %d bytes, but the manifest list counts %d", length, f.Length)
	default:
		return nil
	}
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

// LiveRows is the sum of the live files' row counts, or 0 if LiveFiles is unknown.
func (f *File) LiveRows() int64 {
	if f.stored == nil {
		return f.fresh.rows[Added] + f.fresh.rows[Existing]
	}
	return f.stored.Int(idAddedRows, 0) + f.stored.Int(idExistingRows, 0)
}

func (f *File) record(sequence int64) avro.Edit {
	if f.stored != nil && f.stored.Has(idListSequence) {
		return avro.Edit{Base: f.stored, Set: avro.Values{}}
	} else if f.stored != nil {
		return avro.Edit{Base: f.stored, Set: avro.Values{idListContent: 0, idListSequence: 0, idMinSequence: 0}}
	}
	t, content := f.fresh, 0
	if f.HasDeletes {
		content = 1
	}
	return avro.Edit{Set: avro.Values{
		idManifestPath: f.Location, idManifestLength: f.Length, idSpecID: f.SpecID, idListContent: content,
		idListSequence: sequence, idMinSequence: min(t.minSequence, sequence), idAddedSnapshot: f.SnapshotID,
		idAddedFiles: t.files[Added], idExistingFiles: t.files[Existing], idDeletedFiles: t.files[Deleted],
		idAddedRows: t.rows[Added], idExistingRows: t.rows[Existing], idDeletedRows: t.rows[Deleted],
		idPartitions: t.partitions,
	}}
}
