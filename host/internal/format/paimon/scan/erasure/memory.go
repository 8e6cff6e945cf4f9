package erasure

import (
	"cmp"
	"maps"
	"slices"

	"maintd/host/internal/format/paimon/meta"
)

// The date of a file at a level, or of its vector, never changes. So saved dates still hold where the snapshots
// no longer lead from them to the head: after a rollback, or after some have expired unseen.

// maxDeparted is how many departures are stored.
const maxDeparted = 1000

// departure is a file or a vector that a snapshot removed.
type departure struct {
	Since    date
	Snapshot int64
	// IsFileGone is set for a vector whose data file is not live.
	IsFileGone bool
}

func (d *Dates) noteDeparture(id fileID, since date, c *commit) {
	if since.exists() {
		d.Departed[id] = departure{Since: since, Snapshot: c.snapshot.ID}
	}
}

func (d *Dates) noteReturn(id fileID) {
	if departed, found := d.Departed[id]; found {
		departed.IsFileGone = false
		d.Departed[id] = departed
	}
}

func (d *Dates) forgetOldDepartures() {
	if len(d.Departed) <= maxDeparted {
		return
	}
	newestFirst := slices.SortedFunc(maps.Keys(d.Departed), func(a, b fileID) int {
		return cmp.Compare(d.Departed[b].Snapshot, d.Departed[a].Snapshot)
	})
	for _, id := range newestFirst[maxDeparted:] {
		delete(d.Departed, id)
	}
}

// remember takes in the dates of another snapshot or history.
func (t *tracker) remember(d *Dates) {
	for id, departed := range d.Departed {
		if departed.Since.exists() {
			t.remembered[id] = departed.Since
		}
	}
	for _, b := range d.Buckets {
		for _, f := range b.Files {
			if f.Since.exists() || d.Rules == t.Rules { // Under other rules, a file may delete what it did not.
				t.remembered[f.ID.at(f.Level)] = f.Since
			}
		}
		for id, since := range b.Vectors {
			if since.exists() {
				t.remembered[id] = since
			}
		}
		for id, o := range b.Overlays {
			t.remembered[id.at(0)] = o.Since
		}
	}
}

// recall replaces a guess by what is remembered, which may be that a file deletes nothing.
func (t *tracker) recall(id fileID, since date) date {
	if !since.isGuess {
		return since
	}
	if departed := t.Departed[id]; departed.Since.exists() {
		return departed.Since
	}
	if remembered, found := t.remembered[id]; found {
		return remembered
	}
	return since
}

// notBefore improves a guess by the dates of an ancestor, which may be nil. What those lack was committed
// after them, unless a compaction has moved it from a file that they have.
func notBefore(ancestor *Dates, key meta.BucketKey, mayHaveMoved bool, since date) date {
	if ancestor == nil {
		return since
	}
	bound := ancestor.HeadTime
	if mayHaveMoved {
		bound = earlier(bound, earlier(ancestor.Buckets[key].oldest(), ancestor.Buckets[postponedOf(key)].oldest()))
	}
	since.Millis = max(since.Millis, bound.Millis)
	return since
}

// chooseWitness takes the largest new file, which is the last to be compacted again.
func (d *Dates) chooseWitness(c *commit) {
	if len(c.removed) == 0 && d.Witness != 0 {
		return
	}
	d.Witness = 0
	var largest int64
	for _, files := range c.added {
		for _, f := range files {
			if f.size >= largest {
				d.Witness, largest = f.ID.at(f.Level), f.size
			}
		}
	}
}

// isBetterWitness chooses without the history: the latest output of a compaction, or else the latest file.
func isBetterWitness(f, best *file) bool {
	if best != nil && f.isMerged == best.isMerged {
		return f.created.After(best.created)
	}
	return best == nil || f.isMerged
}
