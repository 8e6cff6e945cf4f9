// Package erasure dates the deletes whose rows a Paimon table's live files still hold.
//
// Paimon records no such date, and soon expires the snapshot that made a delete. So the package follows the
// commits, remembers when each delete came, and hands that date on when a compaction moves the delete to
// another file. For a delete that it did not see, it guesses a time that cannot be later than the truth.
package erasure

import (
	"bytes"
	"encoding/gob"
	"time"

	"github.com/zeebo/xxh3"

	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/table"
)

// version changes when a stored field changes its meaning.
const version = 1

// Dates is what is known of the unapplied deletes at one snapshot. Its exported fields are stored.
type Dates struct {
	Version  int
	Rules    rules
	Head     meta.HeadMark
	HeadTime date
	Buckets  map[meta.BucketKey]*bucket
	// Departed has the dates of files and vectors that have lately gone, since a rollback can bring them back.
	Departed map[fileID]departure
	// Witness is a file that came no earlier than the last commit that removed any. While it is live, no
	// rollback has brought files back. It is zero if there is none.
	Witness fileID
	// HasUncheckedVectors says that some vector may be of a file that is not live.
	HasUncheckedVectors bool
}

// bucket has the three ways in which a row is deleted without a rewrite of its file.
type bucket struct {
	// Files are all those of a primary-key bucket.
	Files []*runFile
	// Vectors are keyed by their data files. One whose file is not live has no date.
	Vectors map[fileID]date
	// Overlays are the files of a data-evolution table that replace values of older files.
	Overlays map[fileID]overlay
	// OldestInFiles is the oldest delete among Files, so that a bucket costs nothing until it changes.
	OldestInFiles date
}

// fileID is a hash of a data file's bucket and name.
type fileID uint64

func idOf(key meta.BucketKey, name string) fileID {
	return fileID(xxh3.HashStringSeed(name, xxh3.HashStringSeed(key.Partition, uint64(key.Bucket))))
}

// at tells a file at a level from the same file at another, and from its vector.
func (id fileID) at(level int32) fileID { return id + fileID(level) + 1 }

// date is when a delete was committed. The zero value stands for none.
type date struct {
	Millis int64
	// isGuess marks a date that older snapshots could improve. It is not stored, so they are read only once.
	isGuess bool
}

func dateOf(s *meta.Snapshot) date { return date{Millis: max(s.TimeMillis, table.LongAgo.UnixMilli())} }

func (d date) exists() bool { return d.Millis != 0 }

func (d date) time() time.Time {
	if !d.exists() {
		return time.Time{}
	}
	return time.UnixMilli(d.Millis).UTC()
}

func earlier(a, b date) date {
	if !a.exists() || b.exists() && b.Millis < a.Millis {
		return b
	}
	return a
}

// decode returns nil for what it cannot use.
func decode(saved []byte) *Dates {
	d := &Dates{Buckets: map[meta.BucketKey]*bucket{}, Departed: map[fileID]departure{}}
	if err := gob.NewDecoder(bytes.NewReader(saved)).Decode(d); err != nil || d.Version != version {
		return nil
	}
	return d
}

// Encode returns what Update takes as Known.Dates.
func (d *Dates) Encode() ([]byte, error) {
	if d.Head.ID == 0 {
		return nil, nil
	}
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(d)
	return encoded.Bytes(), err
}

// bucket creates one that is missing.
func (d *Dates) bucket(key meta.BucketKey) *bucket {
	b := d.Buckets[key]
	if b == nil {
		b = &bucket{}
		d.Buckets[key] = b
	}
	if b.Vectors == nil {
		b.Vectors = map[fileID]date{}
	}
	if b.Overlays == nil {
		b.Overlays = map[fileID]overlay{}
	}
	return b
}

// oldest leaves out expired records, which no commit dates.
func (b *bucket) oldest() date {
	if b == nil {
		return date{}
	}
	oldest := b.OldestInFiles
	for _, since := range b.Vectors {
		oldest = earlier(oldest, since)
	}
	for _, o := range b.Overlays {
		oldest = earlier(oldest, o.Since)
	}
	return oldest
}

// ByPartition returns the oldest delete of each partition that has one, by its binary row.
func (d *Dates) ByPartition(s *scan.Scan) map[string]time.Time {
	partitions := map[string]time.Time{}
	for key, b := range d.Buckets {
		oldest := b.oldest()
		for _, file := range b.Files {
			oldest = earlier(oldest, file.expiredSince(s))
		}
		if oldest.exists() {
			partitions[key.Partition] = table.Earlier(partitions[key.Partition], oldest.time())
		}
	}
	return partitions
}

// NextExpiry returns when a record will expire in a partition that has no date yet, or zero if none will.
func (d *Dates) NextExpiry(s *scan.Scan, byPartition map[string]time.Time) (next time.Time) {
	const furthest = 365 * 24 * 3600 // seconds, so that any value of the time field gives a time that can be stored
	if s.Expiry == nil {
		return next
	}
	lifetime := s.RecordLifetime()
	for key, b := range d.Buckets {
		for _, f := range b.Files {
			if f.HasOldestRecord && byPartition[key.Partition].IsZero() {
				seconds := min(f.OldestRecord, s.Expiry.Cutoff+furthest)
				next = table.Earlier(next, time.Unix(seconds+1, 0).Add(lifetime))
			}
		}
	}
	return next
}

// ByFile dates the files of the scan that Update was given.
func (d *Dates) ByFile(s *scan.Scan) table.DeleteDates {
	dates, types := table.DeleteDates{}, keyTypes(s)
	for _, unit := range s.Units() {
		key := scan.LiveFileOf(unit.Files[0]).Bucket.BucketKey
		b := d.Buckets[key]
		if b == nil {
			continue
		}
		b.decodeKeys(types)
		inRuns := b.holders(d.Rules, s)
		for _, f := range unit.Files {
			file := scan.LiveFileOf(f)
			id := idOf(key, file.Name())
			oldest := earlier(inRuns[id], b.Vectors[id])
			if r := file.RowRange; r != nil { // Its files share a vector, and are rewritten together.
				oldest = earlier(b.Vectors[idOf(key, r.Files[0].Name())], b.overlaidSince(rowSpan{r.First, r.End()}))
			}
			if oldest.exists() {
				dates[f] = table.DeleteDate{Held: oldest.time()}
			}
		}
	}
	return dates
}
