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
const shortWalk, longWalk = 64, 10_000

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
}

func newDates(r rules) *Dates {
	return &Dates{Version: version, Rules: r, Buckets: map[meta.BucketKey]*bucket{}, Departed: map[fileID]departure{}}
}

func newTracker(ctx context.Context, head *scan.Scan, dates *Dates) *tracker {
	return &tracker{
		Dates: dates, head: head, keyTypes: keyTypes(head), remembered: map[fileID]date{}, changed: map[*bucket]bool{},
		tableCreated: sync.OnceValue(func() time.Time { return readCreation(ctx, head.Schemas) }),
	}
}

// Applies reports whether a table can have unapplied deletes at all.
func Applies(s *scan.Scan) bool {
	// A job can write vectors without the table's option.
	return s.Snapshot != nil && (rulesOf(s) != rules{} || s.Snapshot.IndexManifest != "")
}

// Update dates the deletes of a scan, of which it needs only the manifest lists. Saved may be nil, or of any
// snapshot. Line, unless nil, has the snapshots from that one to the scan's. It reports whether the dates are
// others than the saved ones.
func Update(ctx context.Context, head *scan.Scan, saved []byte, line []*meta.Snapshot) (_ *Dates, isNew bool, _ error) {
	if !Applies(head) {
		return newDates(rules{}), len(saved) > 0, nil
	}
	if dates := decode(saved); dates != nil && dates.Rules == rulesOf(head) {
		if dates.Head == meta.MarkOf(head.Snapshot) {
			return dates, false, nil
		}
		if advanced, err := advance(ctx, head, dates, line); advanced {
			return dates, true, nil
		} else if err != nil && !isLostHistory(err) {
			return nil, false, err
		}
	}
	dates, err := rebuild(ctx, head, decode(saved))
	return dates, true, err
}

// advance follows the commits since the dates' snapshot. If it reports false, the dates must be discarded.
func advance(ctx context.Context, head *scan.Scan, dates *Dates, line []*meta.Snapshot) (_ bool, err error) {
	if len(line) == 0 || meta.MarkOf(line[0]) != dates.Head {
		if line, err = head.Branch.SnapshotsSince(ctx, dates.Head, head.Snapshot); line == nil {
			return false, err
		}
	}
	t := newTracker(ctx, head, dates)
	if err := t.follow(ctx, line); err != nil {
		return false, err
	}
	t.finish()
	return !t.sawRollback || !dates.hasGuesses(), nil
}

// isLostHistory reports whether an error only means that an old snapshot cannot be used.
func isLostHistory(err error) bool {
	_, isDamaged := errors.AsType[*meta.DamagedError](err)
	return isDamaged || errors.Is(err, store.ErrNotFound)
}

// rebuild dates the head by itself, and goes back through the history only as far as guesses are left.
func rebuild(ctx context.Context, head *scan.Scan, previous *Dates) (*Dates, error) {
	best, err := walk(ctx, head, []*meta.Snapshot{head.Snapshot}, previous)
	if err != nil || !best.hasGuesses() {
		return best, err
	}
	atHead := best
	var history []*meta.Snapshot
	for _, length := range []int{shortWalk, longWalk} {
		walked := len(history)
		if history, err = readHistory(ctx, head, length); err != nil {
			return nil, err
		}
		// The oldest snapshots of a busy table expire while they are read. Each attempt leaves out more of them.
		for skipped := 0; len(history)-skipped > max(walked, 1); skipped = 1 + 4*skipped {
			dates, err := walk(ctx, head, history[skipped:], previous)
			if err == nil {
				best = dates
				break
			}
			if !isLostHistory(err) {
				return nil, err
			}
		}
		if len(history) < length || !best.hasGuesses() {
			break
		}
	}
	best.keepWhatIsKnown(atHead)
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
func walk(ctx context.Context, head *scan.Scan, line []*meta.Snapshot, previous *Dates) (*Dates, error) {
	t := newTracker(ctx, head, newDates(rulesOf(head)))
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
