package erasure

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"maintd/host/internal/base/schema"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/store"
)

// How many snapshots are read to replace guesses. Most deletes are recent, so a short walk comes first.
var walkLengths = []int{64, 1000, 10_000}

// LongestWalk ends the reading of old snapshots, so that a slow or limited store cannot keep a table from its jobs.
// It is a variable for tests.
var LongestWalk = time.Minute

// Known is what Update starts from. Any of it may be missing.
type Known struct {
	// Dates is from Encode, and may be of any snapshot. Line has the snapshots from that one to the scan's.
	Dates []byte
	Line  []*meta.Snapshot
	// Bounds are of the scan's snapshot.
	Bounds *Bounds
	// HasNoDeadline allows earlier dates, where they save requests.
	HasNoDeadline bool
	// With neither of these, the shortest walk is made.
	IsWorthALongWalk, IsWorthNoWalk bool
}

func (k Known) walkLengths() []int {
	switch {
	case k.IsWorthNoWalk:
		return nil
	case k.IsWorthALongWalk:
		return walkLengths
	default:
		return walkLengths[:1]
	}
}

// tracker brings dates up to a scan's snapshot.
type tracker struct {
	*Dates
	head         *scan.Scan
	keyTypes     []schema.Type
	tableCreated func() time.Time
	// remembered has dates from which no line of snapshots leads here.
	remembered map[fileID]date
	changed    map[*bucket]bool
	// sawRollback says that older snapshots may have the dates of files that have come back.
	sawRollback bool
	// skipsIndexes spares the index manifests between two tallies. UnreadSince is the first that was not read.
	skipsIndexes bool
	unreadSince  date
}

func newDates(r rules) *Dates {
	return &Dates{Version: version, Rules: r, Buckets: map[meta.BucketKey]*bucket{}, Departed: map[fileID]departure{}}
}

func newTracker(ctx context.Context, head *scan.Scan, dates *Dates, known Known) *tracker {
	return &tracker{
		Dates: dates, head: head, keyTypes: keyTypes(head), remembered: map[fileID]date{}, changed: map[*bucket]bool{},
		tableCreated: sync.OnceValue(func() time.Time { return readCreation(ctx, head.Schemas) }),
		skipsIndexes: known.HasNoDeadline && !dates.Rules.IsKeyed,
	}
}

// Applies reports whether a table can have unapplied deletes at all.
func Applies(s *scan.Scan) bool {
	// A job can write vectors without the table's option.
	return s.Snapshot != nil && (rulesOf(s) != rules{} || s.Snapshot.IndexManifest != "")
}

// Update dates the deletes of a scan, of which it needs only the manifest lists. It reports whether the dates
// are others than the known ones.
func Update(ctx context.Context, head *scan.Scan, known Known) (_ *Dates, isNew bool, _ error) {
	if !Applies(head) {
		return newDates(rules{}), len(known.Dates) > 0, nil
	}
	dates, isNew, err := bringToHead(ctx, head, known)
	if err != nil || !dates.HasUncheckedVectors || known.HasNoDeadline {
		return dates, isNew, err
	}
	return dates, true, newTracker(ctx, head, dates, known).checkVectors(ctx)
}

func bringToHead(ctx context.Context, head *scan.Scan, known Known) (_ *Dates, isNew bool, _ error) {
	if dates := decode(known.Dates); dates != nil && dates.Rules == rulesOf(head) {
		if dates.Head == meta.MarkOf(head.Snapshot) {
			return dates, false, nil
		}
		if advanced, err := advance(ctx, head, dates, known); advanced {
			return dates, true, nil
		} else if err != nil && !isLostHistory(err) {
			return nil, false, err
		}
	}
	dates, err := rebuild(ctx, head, known)
	if err == nil && known.Bounds != nil {
		dates.raiseGuesses(known.Bounds)
	}
	return dates, true, err
}

// advance follows the commits since the dates' snapshot. If it reports false, the dates must be discarded.
func advance(ctx context.Context, head *scan.Scan, dates *Dates, known Known) (_ bool, err error) {
	line := known.Line
	if len(line) == 0 || meta.MarkOf(line[0]) != dates.Head {
		if line, err = head.Branch.SnapshotsSince(ctx, dates.Head, head.Snapshot); line == nil {
			return false, err
		}
	}
	t := newTracker(ctx, head, dates, known)
	if err := t.follow(ctx, line); err != nil {
		return false, err
	}
	t.finish()
	return !t.sawRollback || !dates.hasGuesses(), nil
}

// isLostHistory reports whether an error only means that an old snapshot cannot be used.
func isLostHistory(err error) bool {
	_, isDamaged := errors.AsType[*meta.DamagedError](err)
	return isDamaged || errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrDenied)
}

// rebuild dates the head by itself, and goes back through the history only as far as guesses and time are left.
func rebuild(ctx context.Context, head *scan.Scan, known Known) (*Dates, error) {
	previous := decode(known.Dates)
	best, err := walk(ctx, head, []*meta.Snapshot{head.Snapshot}, previous, known)
	if err != nil {
		return nil, err
	}
	// A deadline on the context would let a request limit fail early, with an error of its own.
	inTime, stop := context.WithCancel(ctx)
	defer stop()
	defer time.AfterFunc(LongestWalk, stop).Stop()
	walked := 1
	for _, length := range known.walkLengths() {
		if !best.hasGuesses() {
			break
		}
		history, err := readHistory(inTime, head, length)
		// The oldest snapshots of a busy table expire while they are read. Each attempt leaves out more of them.
		for skipped := 0; len(history)-skipped > walked; skipped = 1 + 4*skipped {
			var dates *Dates
			if dates, err = walk(inTime, head, history[skipped:], previous, known); err == nil {
				dates.keepWhatIsKnown(best)
				best = dates
			}
			if !isLostHistory(err) {
				break
			}
		}
		isOutOfTime := inTime.Err() != nil && ctx.Err() == nil
		if err != nil && !isOutOfTime && !isLostHistory(err) {
			return nil, err
		}
		if walked = len(history); isOutOfTime || walked < length {
			break
		}
	}
	return best, nil
}

// readHistory returns at most so many consecutive snapshots, of which the head is the last.
func readHistory(ctx context.Context, head *scan.Scan, most int) ([]*meta.Snapshot, error) {
	ids, err := head.Branch.SnapshotIDs(ctx)
	if err != nil {
		return nil, err
	}
	last := head.Snapshot.ID
	ids = slices.DeleteFunc(ids, func(id int64) bool { return id > last || id <= last-int64(most) })
	listed, err := head.Branch.ReadableSnapshots(ctx, ids)
	if err != nil {
		return nil, err
	}
	first := len(listed)
	for first > 0 && listed[first-1] != nil && listed[first-1].ID == last-int64(len(listed)-first) {
		first--
	}
	if first == len(listed) || meta.MarkOf(listed[len(listed)-1]) != meta.MarkOf(head.Snapshot) {
		return nil, nil // It has been rolled back.
	}
	return listed[first:], nil
}

// walk dates the first snapshot of a line by itself, and follows the others.
func walk(ctx context.Context, head *scan.Scan, line []*meta.Snapshot, previous *Dates, known Known) (*Dates, error) {
	t := newTracker(ctx, head, newDates(rulesOf(head)), known)
	if previous != nil {
		t.remember(previous)
	}
	if err := t.startAt(ctx, line[0], previous); err != nil {
		return nil, err
	}
	if err := t.follow(ctx, line); err != nil {
		return nil, err
	}
	t.finish()
	return t.Dates, nil
}

func (d *Dates) hasGuesses() bool {
	for _, b := range d.Buckets {
		if b.OldestInFiles.isGuess {
			return true
		}
		for _, since := range b.Vectors {
			if since.isGuess {
				return true
			}
		}
		for _, o := range b.Overlays {
			if o.Since.isGuess {
				return true
			}
		}
	}
	return false
}

// keepWhatIsKnown takes from other dates of the same snapshot what a walk from further back can miss: that a
// vector has no live file, or a better guess.
func (d *Dates) keepWhatIsKnown(other *Dates) {
	for key, known := range other.Buckets {
		b := d.bucket(key)
		for id, since := range known.Vectors {
			if !since.exists() || since.Millis > b.Vectors[id].Millis {
				b.Vectors[id] = since
			}
		}
		ofFiles := map[fileID]date{}
		for _, f := range known.Files {
			ofFiles[f.ID] = f.Since
		}
		for _, f := range b.Files {
			if f.Since.isGuess && ofFiles[f.ID].Millis > f.Since.Millis {
				f.Since = ofFiles[f.ID]
			}
		}
		b.findOldestInFiles(d.Rules)
	}
	d.HasUncheckedVectors = other.HasUncheckedVectors
}

func (d *Dates) moveTo(s *meta.Snapshot) { d.Head, d.HeadTime = meta.MarkOf(s), dateOf(s) }

// changeBucket readies a primary-key bucket for a change to its files.
func (t *tracker) changeBucket(key meta.BucketKey) *bucket {
	b := t.bucket(key)
	if !t.changed[b] {
		t.changed[b] = true
		b.decodeKeys(t.keyTypes)
	}
	return b
}

func (t *tracker) finish() {
	for key, b := range t.Buckets {
		if t.changed[b] {
			b.findOldestInFiles(t.Rules)
		}
		if len(b.Files)+len(b.Vectors)+len(b.Overlays) == 0 {
			delete(t.Buckets, key)
		}
	}
	t.forgetOldDepartures()
}
