package manifest

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/engine/avro"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// parallelCounts is how many manifests are counted at once.
const parallelCounts = 8

// Totals are the sums of some live entries, in the order of TotalKeys. A sum is table.Unknown if any
// entry lacks its figure.
type Totals [len(TotalKeys)]int64

// TotalKeys are the totals of a snapshot's summary.
var TotalKeys = [...]string{
	"total-data-files", "total-records", "total-files-size", "total-delete-files", "total-position-deletes", "total-equality-deletes",
}

const (
	totalDataFiles = iota
	totalRecords
	totalBytes
	totalDeleteFiles
	totalPositions
	totalEqualities
)

// AddFile counts a file, given its SummaryBytes.
func (t *Totals) AddFile(content Content, rows, bytes int64) {
	files, records := totalDeleteFiles, totalEqualities
	switch content {
	case Data:
		files, records = totalDataFiles, totalRecords
	case PositionDeletes:
		records = totalPositions
	default:
	}
	t[files]++
	t.add(records, rows)
	t.add(totalBytes, bytes)
}

func (t *Totals) add(figure int, n int64) {
	if t[figure] < 0 || n < 0 {
		t[figure] = table.Unknown
	} else {
		t[figure] += n
	}
}

// Add counts more entries.
func (t *Totals) Add(more Totals) {
	for i, n := range more {
		t.add(i, n)
	}
}

// contents is what a manifest holds, whatever its lists say.
type contents struct {
	entryCounts
	totals Totals
	length int64
	// snapshotID is that of an entry which the manifest's own snapshot added or deleted, or table.Unknown.
	snapshotID int64
	specID     int // by the header, or 0
}

func newContents(file *avro.File, length int64) *contents {
	specID, _ := strconv.Atoi(file.Header["partition-spec-id"])
	return &contents{entryCounts: entryCounts{minSequence: InheritSequence}, length: length, snapshotID: table.Unknown, specID: specID}
}

func (c *contents) liveFiles() int64 { return c.files[Added] + c.files[Existing] }
func (c *contents) liveRows() int64  { return c.rows[Added] + c.rows[Existing] }

func (c *contents) add(entry *avro.Record) error {
	status := Status(entry.Int(idStatus, -1))
	file, _ := entry.Get(idDataFile).(*avro.Record)
	if file == nil || status < Existing || status > Deleted {
		return errors.New("an entry lacks its file or a known status")
	}
	rows := file.Int(idRows, table.Unknown)
	c.files[status]++
	c.rows[status] += rows
	if status != Existing && c.snapshotID == table.Unknown {
		c.snapshotID = entry.Int(idSnapshot, table.Unknown)
	}
	if status != Deleted {
		c.minSequence = min(c.minSequence, entry.Int(idSequence, InheritSequence))
		c.totals.AddFile(Content(file.Int(idContent, 0)), rows, summaryBytes(file))
	}
	return nil
}

func countEntries(file *avro.File, length int64) (*contents, error) {
	c := newContents(file, length)
	return c, file.Each(c.add)
}

// isVector goes by the format, since some writers put zeros where other files should have null.
func isVector(file *avro.Record) bool {
	return file.Int(idContentOffset, -1) >= 0 && strings.EqualFold(file.String(idFormat), "puffin")
}

func summaryBytes(file *avro.Record) int64 {
	size := file.Int(idSize, table.Unknown)
	if isVector(file) {
		return file.Int(idContentSize, size)
	}
	return size
}

// count reads each manifest once. It does not check that the manifest is whole.
func (r *Reader) count(ctx context.Context, f *File) (*contents, error) {
	if known, ok := r.counted.Load(f.Location); ok {
		return known.(*contents), nil
	}
	data, err := r.Store.Read(ctx, f.Location, MaxBytes)
	if err != nil {
		return nil, err
	}
	file, err := r.parseUnnamed(f.Location, data, entryModel())
	if err != nil {
		return nil, damaged(ctx, f.Location, err)
	}
	r.correctFixedPartitions(f, file)
	c, err := countEntries(file, int64(len(data)))
	if err != nil {
		return nil, damaged(ctx, f.Location, err)
	}
	r.counted.Store(f.Location, c)
	return c, nil
}

func (r *Reader) countAll(ctx context.Context, files []*File) ([]*contents, error) {
	return parallel.Map(ctx, parallelCounts, files, r.count)
}

// Inherit spares r from counting the manifests that another Reader has read.
func (r *Reader) Inherit(other *Reader) *Reader {
	other.counted.Range(func(location, c any) bool {
		r.counted.Store(location, c)
		return true
	})
	return r
}

// isRecorded reports whether a list has the manifest's true figures.
func (f *File) isRecorded(c *contents) bool {
	for status := range c.files {
		if f.stored.Int(fileCountIDs[status], -1) != c.files[status] || f.stored.Int(rowCountIDs[status], -1) != c.rows[status] {
			return false
		}
	}
	return f.Length == c.length && f.stored.Int(idMinSequence, 0) <= c.minSequence
}

// IsMiscounted reports whether a snapshot's list lacks a count, or whether its list or its summary
// is known to have a wrong figure. It goes by the manifests that r has read, and reads no others.
func (r *Reader) IsMiscounted(snapshot *meta.Snapshot, list *List) bool {
	var sums Totals
	hasReadAll := true
	for _, f := range list.Files {
		if known, ok := r.counted.Load(f.Location); ok {
			c := known.(*contents)
			if !f.isRecorded(c) {
				return true
			}
			sums.Add(c.totals)
			continue
		}
		switch {
		case !f.hasAllCounts():
			return true
		case f.HasDeletes:
			sums[totalDeleteFiles] += f.LiveFiles
		default:
			sums[totalDataFiles] += f.LiveFiles
			sums.add(totalRecords, f.LiveRows())
		}
		hasReadAll = hasReadAll && f.LiveFiles == 0
	}
	for i, key := range TotalKeys {
		isKnown := hasReadAll || i == totalDataFiles || i == totalRecords || i == totalDeleteFiles
		if stated := snapshot.Total(key); isKnown && stated != table.Unknown && stated != sums[i] {
			return true
		}
	}
	return false
}

// Recount returns the manifests with their true figures, for List.Next, and the totals of all.
//
// A manifest whose list counts no live file keeps its record. Java's reader passes over it
// whatever it holds, and would otherwise show more rows.
func (r *Reader) Recount(ctx context.Context, files []*File) (recounted []*File, totals Totals, _ error) {
	all, err := r.countAll(ctx, files)
	if err != nil {
		return nil, totals, err
	}
	for i, f := range files {
		c := all[i]
		if err := r.checkWhole(ctx, f, c); err != nil {
			return nil, totals, err
		}
		totals.Add(c.totals)
		if isHidden := f.LiveFiles == 0 && c.liveFiles() > 0; f.stored != nil && !isHidden {
			f = f.withFigures(c)
		}
		recounted = append(recounted, f)
	}
	return recounted, totals, nil
}

// Hidden returns the manifests that hold live files although their list counts none. Readers
// disagree about those files, so a commit keeps them as they are. It reads only the manifests that are
// listed as empty, and each of them once.
func (r *Reader) Hidden(ctx context.Context, files []*File) ([]*File, error) {
	empty := slices.DeleteFunc(slices.Clone(files), func(f *File) bool { return f.LiveFiles != 0 })
	hidden, err := parallel.Map(ctx, parallelCounts, empty, func(ctx context.Context, f *File) (*File, error) {
		switch c, err := r.count(ctx, f); {
		case err != nil && !IsLoss(err):
			return nil, err
		case err == nil && c.liveFiles() > 0:
			return f, nil
		default:
			return nil, nil
		}
	})
	return slices.DeleteFunc(hidden, func(f *File) bool { return f == nil }), err
}

func (f *File) withFigures(c *contents) *File {
	corrected := *f
	corrected.Length, corrected.LiveFiles, corrected.DeletedFiles = c.length, c.liveFiles(), c.files[Deleted]
	corrected.counts = &c.entryCounts
	if f.SnapshotID == table.Unknown {
		corrected.SnapshotID = c.snapshotID
	}
	if corrected.SnapshotID == table.Unknown {
		corrected.SnapshotID = f.listedBy.ID
	}
	return &corrected
}
