package icebergexport

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"maintd/host/internal/engine/avro"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/store"
)

// listedManifest is a record of a manifest list.
type listedManifest struct {
	path                           string
	size, content                  int64
	sequence, minSequence, addedBy int64
	// files and rows are by status.
	files, rows [3]int64
	ranges      []valueRange
	// firstRowID is nil until the manifest has been given row ids.
	firstRowID *int64
}

var (
	fileCountIDs = [3]int{statusExisting: idExistingFiles, statusAdded: idAddedFiles, statusDeleted: idDeletedFiles}
	rowCountIDs  = [3]int{statusExisting: idExistingRows, statusAdded: idAddedRows, statusDeleted: idDeletedRows}
)

func (m *listedManifest) liveFiles() int64 { return m.files[statusExisting] + m.files[statusAdded] }
func (m *listedManifest) liveRows() int64  { return m.rows[statusExisting] + m.rows[statusAdded] }

// mayHold reports whether the manifest can have a file of the partition.
func (m *listedManifest) mayHold(p partition) bool {
	for i := range m.ranges {
		if m.ranges[i].excludes(p[i]) {
			return false
		}
	}
	return true
}

// unusableError is a manifest or a list on the Iceberg side that is missing or cannot be understood.
// The export can be made anew without it.
type unusableError struct {
	location string
	cause    error
}

func (e *unusableError) Error() string { return fmt.Sprintf("reading %s: %v", e.location, e.cause) }

func (e *Export) openAvro(ctx context.Context, named string) (*avro.File, error) {
	data, err := e.store().Read(ctx, e.inDir(named), manifest.MaxFileBytes)
	if errors.Is(err, store.ErrNotFound) {
		return nil, &unusableError{named, err}
	} else if err != nil {
		return nil, err
	}
	file, err := new(avro.Schemas).Open(data)
	if err != nil {
		return nil, &unusableError{named, err}
	}
	return file, nil
}

func (e *Export) readList(ctx context.Context, named string) (list []listedManifest, err error) {
	file, err := e.openAvro(ctx, named)
	if err != nil {
		return nil, err
	}
	types := e.schema.PartitionTypes()
	err = file.Each(func(r *avro.Record) error {
		m := listedManifest{
			path: r.String(idManifestPath), size: r.Int(idManifestSize, 0),
			content:  r.Int(idManifestContent, contentData),
			sequence: r.Int(idManifestSequence, 0), minSequence: r.Int(idMinSequence, 0), addedBy: r.Int(idAddedBy, 0),
		}
		for status := range m.files {
			m.files[status] = r.Int(fileCountIDs[status], -1)
			m.rows[status] = r.Int(rowCountIDs[status], -1)
		}
		if first := r.Int(idManifestFirstRowID, -1); first >= 0 {
			m.firstRowID = &first
		}
		summaries := 0
		r.Each(idSummaries, func(summary *avro.Record) {
			if summaries < len(types) {
				m.ranges = append(m.ranges, readRange(summary, types[summaries]))
			}
			summaries++
		})
		lacksCounts := slices.Contains(m.files[:], -1) || slices.Contains(m.rows[:], -1)
		if m.path == "" || lacksCounts || summaries != len(types) {
			return errors.New("a record lacks its path, its counts or its partitions")
		}
		if m.content != contentData && m.content != contentDeletes {
			return fmt.Errorf("a manifest has the unknown content %d", m.content)
		}
		list = append(list, m)
		return nil
	})
	if err != nil {
		return nil, &unusableError{named, err}
	}
	return list, nil
}

func (d *Draft) writeList(ctx context.Context, list []listedManifest) (named string, err error) {
	layout, err := d.listLayout()
	if err != nil {
		return "", err
	}
	writer, err := avro.NewWriter(layout, map[string]string{"format-version": strconv.Itoa(d.formatVersion)})
	if err != nil {
		return "", err
	}
	types := d.schema.PartitionTypes()
	for _, m := range list {
		summaries := []any{}
		for i := range m.ranges {
			summaries = append(summaries, m.ranges[i].stored(types[i]))
		}
		values := avro.Values{
			idManifestPath: m.path, idManifestSize: m.size, idSpec: 0, idManifestContent: m.content,
			idManifestSequence: m.sequence, idMinSequence: m.minSequence, idAddedBy: m.addedBy, idSummaries: summaries,
		}
		for status := range m.files {
			values[fileCountIDs[status]] = m.files[status]
			values[rowCountIDs[status]] = m.rows[status]
		}
		if m.firstRowID != nil {
			values[idManifestFirstRowID] = *m.firstRowID
		}
		if err := writer.Append(values); err != nil {
			return "", err
		}
	}
	return d.writeFile(ctx, fmt.Sprintf("snap-%d-%s%s", len(d.written)+1, d.id, listSuffix), writer.Bytes())
}

// entry is a file in a manifest.
type entry struct {
	status, snapshot, sequence, fileSequence int64
	path                                     string
	partition                                partition
	rows, size                               int64
	// file is all of the file's fields. One that was read is valid during its visit only.
	file avro.Edit
}

// eachLiveEntry gives each file the row id that readers would have it inherit, so that it keeps it in another manifest.
// It fails with an unusableError, unless visit fails.
func (e *Export) eachLiveEntry(file *avro.File, m *listedManifest, visit func(*entry) error) error {
	types := e.schema.PartitionTypes()
	var inherited, live int64
	var visitErr error
	err := file.Each(func(r *avro.Record) (err error) {
		stored, _ := r.Get(idFile).(*avro.Record)
		if stored == nil || stored.String(idPath) == "" {
			return errors.New("an entry has no file")
		}
		found := &entry{
			status: r.Int(idStatus, statusAdded), snapshot: r.Int(idSnapshot, m.addedBy),
			sequence: r.Int(idSequence, m.sequence), fileSequence: r.Int(idFileSequence, m.sequence),
			path: stored.String(idPath), rows: stored.Int(idRows, 0), size: stored.Int(idSize, 0),
			file: avro.Edit{Base: stored},
		}
		if found.status == statusDeleted {
			return nil
		}
		live++
		values, _ := stored.Get(idPartition).(*avro.Record)
		if found.partition, err = readPartition(values, types); err != nil {
			return err
		}
		if m.firstRowID != nil && stored.Get(idFirstRowID) == nil {
			found.file.Set = avro.Values{idFirstRowID: *m.firstRowID + inherited}
			inherited += found.rows
		}
		visitErr = visit(found)
		return visitErr
	})
	if err == nil && live != m.liveFiles() {
		err = fmt.Errorf("it has %d live files, but its list records %d", live, m.liveFiles())
	}
	if err != nil && visitErr == nil {
		return &unusableError{m.path, err}
	}
	return err
}

// manifestWriter streams the entries of one snapshot into manifests of the table's target size.
type manifestWriter struct {
	draft             *Draft
	snapshot, content int64

	writer  *avro.Writer // nil between manifests
	open    listedManifest
	written []listedManifest
}

func (w *manifestWriter) start() error {
	d := w.draft
	layout, err := d.entryLayout()
	if err != nil {
		return err
	}
	header, err := d.manifestHeader(w.content)
	if err != nil {
		return err
	}
	w.open = listedManifest{
		content: w.content, sequence: w.snapshot, minSequence: w.snapshot, addedBy: w.snapshot,
		ranges: make([]valueRange, len(d.schema.PartitionKeys)),
	}
	w.writer, err = avro.NewWriter(layout, header)
	return err
}

// add appends a file that is new in the snapshot.
func (w *manifestWriter) add(ctx context.Context, e *entry) error {
	e.status = statusAdded
	e.snapshot, e.sequence, e.fileSequence = w.snapshot, w.snapshot, w.snapshot
	return w.append(ctx, e)
}

func (w *manifestWriter) append(ctx context.Context, e *entry) error {
	if w.writer == nil {
		if err := w.start(); err != nil {
			return err
		}
	}
	before := w.writer.Len()
	err := w.writer.Append(avro.Values{
		idStatus: e.status, idSnapshot: e.snapshot, idSequence: e.sequence, idFileSequence: e.fileSequence,
		idFile: e.file,
	})
	if err != nil && e.file.Base != nil {
		return &unusableError{"the entry of " + e.path, err}
	} else if err != nil {
		return fmt.Errorf("describing %s: %w", e.path, err)
	}
	w.open.files[e.status]++
	w.open.rows[e.status] += e.rows
	w.open.minSequence = min(w.open.minSequence, e.sequence)
	for i, value := range e.partition {
		w.open.ranges[i].Add(value)
	}
	if size := w.writer.Len(); size > before && size >= w.draft.manifestSize {
		return w.flush(ctx)
	}
	return nil
}

func (w *manifestWriter) flush(ctx context.Context) (err error) {
	if w.writer == nil {
		return nil
	}
	d, data := w.draft, w.writer.Bytes()
	w.writer = nil
	w.open.size = int64(len(data))
	w.open.path, err = d.writeFile(ctx, fmt.Sprintf("%s-m%d.avro", d.id, len(d.written)+1), data)
	w.written = append(w.written, w.open)
	return err
}
