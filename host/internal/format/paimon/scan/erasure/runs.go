package erasure

import (
	"cmp"
	"slices"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/engine/merge/keyed"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/table"
)

// In a primary-key bucket, a file deletes rows by its retractions, and by every key that an older file has too.
// Manifests have only the range of a file's keys, so ranges that overlap count as sharing a key.

// runFile is a file of a primary-key bucket.
type runFile struct {
	ID    fileID
	Level int32
	// Order is higher for a file with later writes.
	Order          int64
	MinKey, MaxKey []byte
	MayRetract     bool
	// Since is the oldest write in this file that deleted a row which some file still holds. It is zero if there
	// was none when the file was committed.
	Since date
	// OldestRecord is the least record-level.time-field, in seconds.
	OldestRecord    int64
	HasOldestRecord bool

	keys *table.Keys // without bounds if they are not known
}

func (f *runFile) decodeKeys(types []schema.Type) {
	if f.keys == nil {
		f.keys, _ = scan.KeysOf(&manifest.DataFile{MinKey: f.MinKey, MaxKey: f.MaxKey}, types)
	}
}

func (b *bucket) decodeKeys(types []schema.Type) {
	for _, f := range b.Files {
		f.decodeKeys(types)
	}
}

func (f *runFile) overlaps(other *runFile) bool {
	a, b := f.keys, other.keys
	return a.Min == nil || b.Min == nil || keyed.CompareKeys(a.Min, b.Max) <= 0 && keyed.CompareKeys(b.Min, a.Max) <= 0
}

// expiredSince is when the file's oldest record outlived record-level.expire-time, if it has.
func (f *runFile) expiredSince(s *scan.Scan) date {
	if s.Expiry == nil || !f.HasOldestRecord || f.OldestRecord >= s.Expiry.Cutoff {
		return date{}
	}
	expired := time.Unix(f.OldestRecord, 0).Add(s.RecordLifetime())
	return date{Millis: max(expired.UnixMilli(), table.LongAgo.UnixMilli())}
}

// holdsOwnDeletes reports whether a file may have records that are no rows, whatever the other files have.
func (r rules) holdsOwnDeletes(f *runFile) bool {
	mayRepeatKeys := len(f.MinKey) == 0 && !r.KeepsFirst // as a postponed file may
	return f.MayRetract && !r.IgnoresRetractions || mayRepeatKeys
}

// replaces reports whether a file may have newer versions of another's keys.
func (r rules) replaces(f, older *runFile) bool {
	if r.KeepsFirst || r.HasVectors && f.Level > 0 { // Above level 0, the vectors say exactly what was replaced.
		return false
	}
	// A second writer's file can stay at level 0 while later writes leave it.
	isOlder := older.Level > f.Level || older.Level == 0 && older.Order < f.Order
	return isOlder && f.overlaps(older)
}

// deletes reports whether a file may delete rows that it, or one of some others, holds.
func (r rules) deletes(f *runFile, others []*runFile) bool {
	return r.holdsOwnDeletes(f) || slices.ContainsFunc(others, func(older *runFile) bool { return r.replaces(f, older) })
}

func (b *bucket) findOldestInFiles(r rules) {
	b.OldestInFiles = date{}
	for _, f := range b.Files {
		if oldest := earlier(b.OldestInFiles, f.Since); oldest != b.OldestInFiles && r.deletes(f, b.Files) {
			b.OldestInFiles = oldest
		}
	}
}

// holders dates the files that may hold deleted rows.
func (b *bucket) holders(r rules, s *scan.Scan) map[fileID]date {
	dates := map[fileID]date{}
	note := func(f *runFile, since date) { dates[f.ID] = earlier(dates[f.ID], since) }
	for _, f := range b.Files {
		note(f, f.expiredSince(s))
		if !f.Since.exists() {
			continue
		}
		if r.holdsOwnDeletes(f) {
			note(f, f.Since)
		}
		for _, older := range b.Files {
			if r.replaces(f, older) {
				note(older, f.Since)
				note(f, f.Since) // Under sequence.field, the older record may be the one that stays.
			}
		}
	}
	return dates
}

// addFiles adds files, oldest first, and has those dated that may delete rows.
func (t *tracker) addFiles(key meta.BucketKey, files []*file, dateFile func(*file) date) {
	b := t.changeBucket(key)
	var order int64
	for _, f := range b.Files {
		order = max(order, f.Order)
	}
	slices.SortStableFunc(files, func(a, b *file) int {
		return cmp.Or(cmp.Compare(b.Level, a.Level), cmp.Compare(a.maxSequence, b.maxSequence))
	})
	for _, f := range files {
		order++
		f.Order = order
		if t.Rules.deletes(f.runFile, b.Files) {
			f.Since = dateFile(f)
		}
		b.Files = append(b.Files, f.runFile)
	}
}

// removeFiles returns the records of the files. It reports false if one of them was not live.
func (t *tracker) removeFiles(key meta.BucketKey, files []*file, c *commit) (removed []*runFile, wereLive bool) {
	isRemoved := map[fileID]bool{}
	for _, f := range files {
		isRemoved[f.ID.at(f.Level)] = true
	}
	b := t.changeBucket(key)
	b.Files = slices.DeleteFunc(b.Files, func(f *runFile) bool {
		if !isRemoved[f.ID.at(f.Level)] {
			return false
		}
		removed = append(removed, f)
		t.noteDeparture(f.ID.at(f.Level), f.Since, c)
		return true
	})
	return removed, len(removed) == len(files)
}

// addOutputs adds the outputs of a compaction. They inherit the dates of those inputs whose deletes it did not apply.
func (t *tracker) addOutputs(key meta.BucketKey, outputs []*file, inputs []*runFile, c *commit) {
	b := t.changeBucket(key)
	stayed := b.Files
	for _, output := range outputs {
		sources := only(inputs, output.overlaps)
		for _, source := range sources {
			output.Order = max(output.Order, source.Order)
		}
		beneath := only(stayed, func(f *runFile) bool { return t.Rules.replaces(output.runFile, f) })
		for _, source := range sources {
			keepsRetractions := t.Rules.holdsOwnDeletes(source) && t.Rules.holdsOwnDeletes(output.runFile)
			if keepsRetractions || slices.ContainsFunc(beneath, source.overlaps) {
				output.Since = earlier(output.Since, source.Since)
			}
		}
		// Java may have merged an input that no snapshot has shown, or have left the retractions uncounted.
		isUnexplained := len(sources) == 0 && len(beneath) > 0 || t.Rules.holdsOwnDeletes(output.runFile)
		if !output.Since.exists() && isUnexplained {
			output.Since = dateOf(c.snapshot)
		}
		output.Since = t.recall(output.ID.at(output.Level), output.Since)
		b.Files = append(b.Files, output.runFile)
	}
}

func only(files []*runFile, isWanted func(*runFile) bool) []*runFile {
	return slices.DeleteFunc(slices.Clone(files), func(f *runFile) bool { return !isWanted(f) })
}

// changeRuns applies a commit to the buckets of a primary-key table. It reports false if the two do not fit.
func (t *tracker) changeRuns(c *commit) bool {
	c.inputs = map[meta.BucketKey][]*runFile{}
	for key, files := range c.removed {
		removed, wereLive := t.removeFiles(key, files, c)
		if !wereLive {
			return false
		}
		c.inputs[key] = removed
	}
	for key, files := range c.added {
		switch kind := c.snapshot.CommitKind; {
		case kind == meta.KindCompact && len(c.inputs[postponedOf(key)]) > 0: // Their records are written as new ones.
			since := dateOf(c.snapshot)
			for _, input := range c.inputsOf(key) {
				since = earlier(since, input.Since)
			}
			t.addFiles(key, files, func(f *file) date { return t.recall(f.ID.at(f.Level), since) })
		case kind == meta.KindCompact:
			t.addOutputs(key, files, c.inputs[key], c)
		case kind == meta.KindAppend:
			t.addFiles(key, files, func(*file) date { return dateOf(c.snapshot) })
		default: // It may be a rollback.
			t.addFiles(key, files, func(f *file) date {
				return t.recall(f.ID.at(f.Level), t.guess(t.Rules.firstWriteIn(f, files), f, c.snapshot))
			})
		}
	}
	return true
}
