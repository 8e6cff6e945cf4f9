package totals

import (
	"maps"
	"slices"
	"strings"
	"time"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/table"
)

const (
	// maxPendingWrites is how many commits a bucket tells apart. Further ones join the newest.
	maxPendingWrites = 64
	// pacedWrites is how many of the latest commits give the writers' pace.
	pacedWrites = 6
)

// savedLevels follows the writes to a primary-key table up through the levels of each bucket.
type savedLevels struct {
	// IsKept is false for a table without a primary key, and in a tally that was stored without these figures.
	IsKept bool
	// Writes numbers the writers' commits, and Recent has the times of the latest, oldest first.
	Writes  int64
	Recent  []time.Time
	Buckets map[bucketKey]*bucketLevels
}

type bucketKey struct {
	Partition string
	Bucket    int
}

type bucketLevels struct {
	Levels map[int]table.Amount
	// Level0 has the writes that are at that level, oldest first.
	Level0 []write
	// Lifted is the oldest write that is between level 0 and the top.
	Lifted write
	// TopWritten is when the top level last got a file.
	TopWritten time.Time
}

// write is the files that one commit has added to a bucket.
type write struct {
	Time          time.Time
	Number, Files int64
}

// levelChanges is the files that a snapshot adds and removes, or all that it has.
type levelChanges map[bucketKey]map[int]levelChange

type levelChange struct {
	added, removed table.Amount
	// oldest and newest are creation times of the added files, in their writers' time zone.
	oldest, newest time.Time
}

func (changes levelChanges) note(entry *manifest.Entry) {
	key, level := bucketKey{string(entry.Partition), int(entry.Bucket)}, int(entry.File.Level)
	if changes[key] == nil {
		changes[key] = map[int]levelChange{}
	}
	change, file := changes[key][level], table.Amount{Files: 1, Bytes: entry.File.Size}
	if entry.Kind == manifest.Delete {
		change.removed = change.removed.Plus(file)
	} else {
		change.added = change.added.Plus(file)
	}
	if created := entry.File.Created; created != nil {
		if change.oldest.IsZero() || created.Before(change.oldest) {
			change.oldest = created.UTC()
		}
		if created.After(change.newest) {
			change.newest = created.UTC()
		}
	}
	changes[key][level] = change
}

func isWrite(s *meta.Snapshot) bool {
	return s.CommitKind != meta.KindCompact && s.CommitKind != meta.KindAnalyze &&
		!strings.HasPrefix(s.CommitUser, meta.CommitUserPrefix)
}

// estimateLevels does without the history. It dates a write by its files, whose clock is behind
// the snapshots' by zone, and takes each sorted run for one commit.
func estimateLevels(live levelChanges, head *meta.Snapshot, zone time.Duration, topLevel int) savedLevels {
	saved := savedLevels{IsKept: true, Buckets: map[bucketKey]*bucketLevels{}}
	if head == nil {
		return saved
	}
	committed := func(created time.Time) time.Time {
		if created.IsZero() || created.Add(zone).After(head.Time()) {
			return head.Time()
		}
		return created.Add(zone)
	}
	saved.Recent = []time.Time{head.Time()}
	for key, levels := range live {
		b := &bucketLevels{Levels: map[int]table.Amount{}}
		for level, files := range levels {
			b.Levels[level] = files.added
		}
		top, number := b.top(topLevel), int64(1)
		for _, level := range slices.Sorted(maps.Keys(levels)) {
			switch files := levels[level]; level {
			case 0:
				number -= files.added.Files
				b.Level0 = []write{{committed(files.oldest), number, files.added.Files}}
			case top:
				b.TopWritten = committed(files.newest)
			default:
				number--
				b.Lifted = write{Time: committed(files.oldest), Number: number}
			}
		}
		saved.Buckets[key] = b
	}
	return saved
}

// apply takes the next snapshot.
func (saved *savedLevels) apply(s *meta.Snapshot, changes levelChanges, topLevel int) {
	if isWrite(s) {
		saved.Writes++
		saved.Recent = append(saved.Recent[max(0, len(saved.Recent)+1-pacedWrites):], s.Time())
	}
	if saved.Buckets == nil {
		saved.Buckets = map[bucketKey]*bucketLevels{}
	}
	for key, levels := range changes {
		b := saved.Buckets[key]
		if b == nil {
			b = &bucketLevels{Levels: map[int]table.Amount{}}
			saved.Buckets[key] = b
		}
		b.apply(levels, write{Time: s.Time(), Number: saved.Writes}, topLevel)
		if len(b.Levels) == 0 {
			delete(saved.Buckets, key)
		}
	}
}

func (b *bucketLevels) apply(changes map[int]levelChange, now write, topLevel int) {
	for level, change := range changes {
		removed := table.Amount{Files: -change.removed.Files, Bytes: -change.removed.Bytes}
		b.Levels[level] = b.Levels[level].Plus(change.added).Plus(removed)
		if b.Levels[level].Files == 0 {
			delete(b.Levels, level)
		}
	}
	b.liftOldest(changes[0].removed.Files)
	now.Files = changes[0].added.Files
	switch {
	case now.Files == 0:
	case len(b.Level0) < maxPendingWrites:
		b.Level0 = append(b.Level0, now)
	default:
		b.Level0[len(b.Level0)-1].Files += now.Files
	}
	top := b.top(topLevel)
	if changes[top].added.Files > 0 {
		b.TopWritten = now.Time
	}
	if !b.hasMiddleLevels(top) {
		b.Lifted = write{}
	}
}

// liftOldest takes files out of level 0. A compaction leaves only those that came after its plan.
func (b *bucketLevels) liftOldest(files int64) {
	for files > 0 && len(b.Level0) > 0 {
		oldest := &b.Level0[0]
		if b.Lifted.Time.IsZero() {
			b.Lifted = *oldest
		}
		taken := min(files, oldest.Files)
		files -= taken
		oldest.Files -= taken
		if oldest.Files == 0 {
			b.Level0 = b.Level0[1:]
		}
	}
}

// top is higher than the options say if the table once had more levels.
func (b *bucketLevels) top(topLevel int) int {
	for level := range b.Levels {
		topLevel = max(topLevel, level)
	}
	return topLevel
}

func (b *bucketLevels) hasMiddleLevels(top int) bool {
	for level := range b.Levels {
		if level > 0 && level < top {
			return true
		}
	}
	return false
}

// figures returns those of each partition, by its binary row.
func (saved *savedLevels) figures(topLevel int) map[string]*table.RunFigures {
	partitions := map[string]*table.RunFigures{}
	for key, b := range saved.Buckets {
		figures := partitions[key.Partition]
		if figures == nil {
			figures = &table.RunFigures{}
			partitions[key.Partition] = figures
		}
		top := b.top(topLevel)
		if len(b.Level0) > 0 {
			saved.addPending(&figures.Level0, b.Level0[0])
			saved.addPending(&figures.BelowTop, b.Level0[0])
		}
		if b.hasMiddleLevels(top) {
			lifted := b.Lifted
			if lifted.Time.IsZero() { // The table has been given more levels.
				lifted = write{Time: saved.pace().Last, Number: saved.Writes}
			}
			saved.addPending(&figures.BelowTop, lifted)
		}
		if len(b.Levels) > 1 || b.Levels[0].Files > 1 {
			figures.Unmerged = b.addTo(figures.Unmerged, top)
		}
	}
	return partitions
}

func (saved *savedLevels) addPending(pending *table.PendingWrites, w write) {
	if !pending.Exist() || w.Time.Before(pending.Since) {
		pending.Since = w.Time
	}
	pending.Commits = max(pending.Commits, saved.Writes-w.Number+1)
}

func (b *bucketLevels) addTo(others *table.UnmergedBuckets, top int) *table.UnmergedBuckets {
	var own table.UnmergedBuckets
	for level, amount := range b.Levels {
		own.LeastBytes += amount.Bytes
		if level == top {
			own.LastFull = b.TopWritten
		} else {
			own.MostBytesBelowTop += amount.Bytes
		}
	}
	if others != nil {
		own.LeastBytes = min(own.LeastBytes, others.LeastBytes)
		own.MostBytesBelowTop = max(own.MostBytesBelowTop, others.MostBytesBelowTop)
		if others.LastFull.Before(own.LastFull) {
			own.LastFull = others.LastFull
		}
	}
	return &own
}

// pace takes the median gap, so that one outage of a writer does not count.
func (saved *savedLevels) pace() (pace table.WriterPace) {
	var gaps []time.Duration
	for i, at := range saved.Recent {
		pace.Last = at
		if i > 0 {
			gaps = append(gaps, max(0, at.Sub(saved.Recent[i-1])))
		}
	}
	if len(gaps) > 0 {
		slices.Sort(gaps)
		pace.Gap = gaps[(len(gaps)-1)/2]
	}
	return pace
}
