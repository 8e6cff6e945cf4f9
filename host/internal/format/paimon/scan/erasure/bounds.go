package erasure

import (
	"slices"
	"time"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/table"
)

// Bounds stands in for the Dates of a primary-key table that has no deadline. It has nothing about single
// files, and reads nothing of its own. Its dates can be earlier, as it takes any two runs to share keys, and
// forgets a date only when all the deletes that it stands for are applied. Its exported fields are stored.
type Bounds struct {
	Rules   rules
	Buckets map[meta.BucketKey]*bucketBound
	// Vectors has the partitions that have any, by their binary rows.
	Vectors map[string]vectorBound

	// These are about the commits since the last Finish.
	// mayBeInVectors has the oldest delete of each partition that one of them may have moved to a vector.
	mayBeInVectors        map[string]date
	firstIndexChange      date
	mayHaveRestoredVector bool
}

type bucketBound struct {
	// Since is in milliseconds, and zero if the runs have no delete.
	Since int64
	// Files is by level.
	Files []int64
	// These count the files that may hold deletes of their own.
	RetractingAtLevel0, RetractingAbove int64
	// Level0 is the sum of the ids of the files at that level. It shows which of Writes are still there.
	Level0 fileID
	Writes []level0Write
}

type level0Write struct {
	Millis int64
	Files  fileID // a sum
}

type vectorBound struct{ Since, Count int64 }

// maxWrites is how many of its latest writes a bucket remembers.
const maxWrites = 16

// unknown is earlier than any date. A Bounds that keeps it must be made anew.
var unknown = date{Millis: -1}

// CanBound reports whether a Bounds can stand in for a table's Dates. Only single files say when records expire.
func CanBound(s *scan.Scan) bool { return Applies(s) && rulesOf(s).IsKeyed && s.Expiry == nil }

// Fits reports whether the table's schema still means the same for its deletes.
func (bounds *Bounds) Fits(s *scan.Scan) bool { return CanBound(s) && bounds.Rules == rulesOf(s) }

// BoundsOf returns nil unless saved has the Dates of a snapshot.
func BoundsOf(saved []byte, at meta.HeadMark) *Bounds {
	if d := decode(saved); d != nil && d.Head == at {
		return d.Bounds()
	}
	return nil
}

// Bounds sums up the dates of a primary-key table.
func (d *Dates) Bounds() *Bounds {
	bounds := &Bounds{Rules: d.Rules, Buckets: map[meta.BucketKey]*bucketBound{}, Vectors: map[string]vectorBound{}}
	for key, b := range d.Buckets {
		bound := &bucketBound{Since: b.OldestInFiles.Millis}
		for _, f := range b.Files {
			bound.count(d.Rules, f, 1)
		}
		bounds.Buckets[key] = bound
		for _, since := range b.Vectors {
			others := bounds.Vectors[key.Partition]
			bounds.Vectors[key.Partition] = vectorBound{earlier(date{Millis: others.Since}, since).Millis, others.Count + 1}
		}
	}
	return bounds
}

func (b *bucketBound) count(r rules, f *runFile, n int64) {
	level := int(min(max(f.Level, 0), highestCountedLevel))
	for len(b.Files) <= level {
		b.Files = append(b.Files, 0)
	}
	b.Files[level] += n
	if level == 0 {
		b.Level0 += fileID(n) * f.ID
	}
	if r.holdsOwnDeletes(f) && level == 0 {
		b.RetractingAtLevel0 += n
	} else if r.holdsOwnDeletes(f) {
		b.RetractingAbove += n
	}
}

// highestCountedLevel keeps a damaged manifest from taking all memory. Paimon has 6 levels by default.
const highestCountedLevel = 1 << 16

// Delta is the files that one commit adds and removes.
type Delta struct{ added, removed byBucket }

// Note takes an entry of the commit's delta manifests.
func (d *Delta) Note(entry *manifest.Entry) {
	if d.added == nil {
		d.added, d.removed = byBucket{}, byBucket{}
	}
	f := fileOf(entry)
	f.describeRun(&entry.File)
	if entry.Kind == manifest.Delete {
		d.removed.add(f)
	} else {
		d.added.add(f)
	}
}

// Apply takes the next snapshot. Finish must follow the last.
func (bounds *Bounds) Apply(parent, s *meta.Snapshot, delta Delta) {
	if bounds.Buckets == nil {
		bounds.Buckets = map[meta.BucketKey]*bucketBound{}
	}
	if bounds.mayBeInVectors == nil {
		bounds.mayBeInVectors = map[string]date{}
	}
	if s.IndexManifest != parent.IndexManifest {
		bounds.firstIndexChange = earlier(bounds.firstIndexChange, dateOf(s))
		bounds.mayHaveRestoredVector = bounds.mayHaveRestoredVector || s.CommitKind == meta.KindOverwrite
	}
	for key, files := range delta.added {
		b := bounds.bucket(key)
		b.Since = earlier(date{Millis: b.Since}, bounds.firstWrite(key, files, s)).Millis
		write := level0Write{Millis: dateOf(s).Millis}
		for _, f := range files {
			b.count(bounds.Rules, f.runFile, 1)
			if f.Level == 0 {
				write.Files += f.ID
			}
		}
		if s.CommitKind == meta.KindAppend {
			b.Writes = append(b.Writes[max(0, len(b.Writes)+1-maxWrites):], write)
		}
	}
	for key, files := range delta.removed {
		for _, f := range files {
			bounds.bucket(key).count(bounds.Rules, f.runFile, -1)
		}
	}
	for _, changed := range []byBucket{delta.added, delta.removed} {
		for key := range changed {
			bounds.forgetApplied(key)
		}
	}
}

func (bounds *Bounds) bucket(key meta.BucketKey) *bucketBound {
	if bounds.Buckets[key] == nil {
		bounds.Buckets[key] = &bucketBound{}
	}
	return bounds.Buckets[key]
}

// firstWrite bounds the writes that a commit's files bring into a bucket from outside it.
func (bounds *Bounds) firstWrite(key meta.BucketKey, files []*file, s *meta.Snapshot) date {
	since := dateOf(s)
	switch postponed := bounds.Buckets[postponedOf(key)]; {
	case s.CommitKind == meta.KindAppend:
	case s.CommitKind == meta.KindCompact && postponed != nil:
		since = earlier(since, date{Millis: postponed.Since})
	case s.CommitKind != meta.KindCompact: // It may be a rollback.
		for _, f := range files {
			written := bounds.Rules.firstWriteIn(f, nil)
			if !written.After(table.LongAgo) {
				return unknown
			}
			since = earlier(since, date{Millis: written.UnixMilli()})
		}
	}
	return since
}

// forgetApplied moves a bucket's date on as far as its runs allow.
func (bounds *Bounds) forgetApplied(key meta.BucketKey) {
	b, r := bounds.Buckets[key], bounds.Rules
	if b == nil {
		return
	}
	bounds.mayBeInVectors[key.Partition] = earlier(bounds.mayBeInVectors[key.Partition], date{Millis: b.Since})
	var atLevel0, runsAbove int64
	for level, files := range b.Files {
		if level == 0 {
			atLevel0 = files
		} else if files > 0 {
			runsAbove++
		}
	}
	oldestAtLevel0 := b.forgetLiftedWrites()
	switch {
	case atLevel0+runsAbove == 0:
		delete(bounds.Buckets, key)
	case b.RetractingAbove > 0 || runsAbove > 1 && !r.KeepsFirst && !r.HasVectors:
	case b.RetractingAtLevel0 == 0 && (atLevel0 == 0 || atLevel0+runsAbove == 1 || r.KeepsFirst):
		b.Since = 0
	case oldestAtLevel0.exists(): // Beside a busy writer, even a full merge leaves files at level 0.
		b.Since = max(b.Since, oldestAtLevel0.Millis)
	}
}

// forgetLiftedWrites returns the oldest write at level 0, if that level has just the latest of Writes.
func (b *bucketBound) forgetLiftedWrites() (oldest date) {
	var sum fileID
	first := len(b.Writes)
	for sum != b.Level0 {
		if first--; first < 0 {
			return date{}
		}
		sum += b.Writes[first].Files
		oldest = earlier(oldest, date{Millis: b.Writes[first].Millis})
	}
	b.Writes = slices.Delete(b.Writes, 0, first)
	return oldest
}

// Finish takes the number of vectors in each partition that has any. If it reports false, a rollback may have
// brought back deletes of unknown age, and the bounds must be discarded.
func (bounds *Bounds) Finish(vectors map[string]int64) bool {
	before := bounds.Vectors
	bounds.Vectors = make(map[string]vectorBound, len(vectors))
	for partition, count := range vectors {
		since := earlier(date{Millis: before[partition].Since}, bounds.mayBeInVectors[partition])
		if since == unknown || bounds.mayHaveRestoredVector && count > before[partition].Count {
			return false
		}
		bounds.Vectors[partition] = vectorBound{earlier(since, bounds.firstIndexChange).Millis, count}
	}
	for _, b := range bounds.Buckets {
		if b.Since == unknown.Millis {
			return false
		}
	}
	bounds.mayBeInVectors, bounds.firstIndexChange, bounds.mayHaveRestoredVector = nil, date{}, false
	return true
}

// ByPartition is like that of Dates.
func (bounds *Bounds) ByPartition() map[string]time.Time {
	partitions := map[string]time.Time{}
	for partition, vectors := range bounds.Vectors {
		partitions[partition] = date{Millis: vectors.Since}.time()
	}
	for key, b := range bounds.Buckets {
		partitions[key.Partition] = table.Earlier(partitions[key.Partition], date{Millis: b.Since}.time())
	}
	return partitions
}

// raiseGuesses improves dates by the bounds of the same snapshot.
func (d *Dates) raiseGuesses(bounds *Bounds) {
	for key, b := range d.Buckets {
		var ofRuns int64
		if bound := bounds.Buckets[key]; bound != nil {
			ofRuns = bound.Since
		}
		for _, f := range b.Files {
			f.Since = f.Since.raisedTo(ofRuns)
		}
		b.OldestInFiles = b.OldestInFiles.raisedTo(ofRuns)
		for id, since := range b.Vectors {
			b.Vectors[id] = since.raisedTo(bounds.Vectors[key.Partition].Since)
		}
	}
}

func (d date) raisedTo(millis int64) date {
	if d.isGuess {
		d.Millis = max(d.Millis, millis)
	}
	return d
}
