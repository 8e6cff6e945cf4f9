package erasure

import (
	"context"
	"slices"

	"maintd/host/internal/format/paimon/meta"
)

// A vector only grows, so it keeps the date of the commit that first gave its data file one. That its index
// file is written anew for each change to a neighbour does not matter.

// vectorSet has the buckets of the data files that have deleted rows.
type vectorSet map[fileID]meta.BucketKey

func (t *tracker) readVectors(ctx context.Context, s *meta.Snapshot) (vectorSet, error) {
	indexes, err := t.head.Branch.ReadIndexEntries(ctx, s)
	vectors := vectorSet{}
	for key, vector := range meta.Vectors(indexes) {
		if meta.OrUnknown(vector.Cardinality) != 0 {
			vectors[idOf(key.BucketKey, key.Name)] = key.BucketKey
		}
	}
	return vectors, err
}

// hasDated reports whether all the vectors have dates already.
func (d *Dates) hasDated(vectors vectorSet) bool {
	for id, key := range vectors {
		if b := d.Buckets[key]; b == nil || !b.Vectors[id].exists() {
			return false
		}
	}
	return true
}

// changeVectors applies a commit, after changeRuns.
func (t *tracker) changeVectors(c *commit) {
	added := map[fileID]*file{}
	for key, files := range c.added {
		for _, f := range files {
			added[f.ID] = f
			t.noteReturn(f.ID)
			if b := t.Buckets[key]; b != nil && !b.Vectors[f.ID].exists() {
				delete(b.Vectors, f.ID)
			}
		}
	}
	for key, files := range c.removed {
		for _, f := range files {
			if added[f.ID] == nil { // or else it has only changed its level, or its row ids
				t.removeVectorOf(f, t.Buckets[key], c)
			}
		}
	}
	if c.vectors == nil {
		if mayChangeVectors(c.parent, c.snapshot) {
			t.unreadSince = earlier(t.unreadSince, dateOf(c.snapshot))
		}
		return
	}
	for _, b := range t.Buckets {
		for id, since := range b.Vectors {
			if _, stays := c.vectors[id]; !stays {
				t.noteDeparture(id, since, c)
				delete(b.Vectors, id)
			}
		}
	}
	for id, key := range c.vectors {
		b := t.bucket(key)
		if _, isKnown := b.Vectors[id]; !isKnown {
			b.Vectors[id] = t.dateVector(id, key, added[id], c)
			t.HasUncheckedVectors = t.HasUncheckedVectors || added[id] == nil && t.acceptsStaleVectors()
		}
	}
	t.unreadSince = date{}
}

// acceptsStaleVectors holds for an append table with buckets. Departed may not go back to when a slow writer began.
func (t *tracker) acceptsStaleVectors() bool {
	return !t.Rules.IsKeyed && t.head.Schemas.Current.Options.Word("bucket", "-1") != "-1"
}

// checkVectors takes the dates from the vectors whose files are not live, since no job would remove those.
func (t *tracker) checkVectors(ctx context.Context) error {
	isLive := map[fileID]bool{}
	err := t.eachLive(ctx, t.head.Manifests, func(_ int, f *file) {
		if b := t.Buckets[f.bucket]; b != nil && b.Vectors[f.ID].exists() {
			isLive[f.ID] = true
		}
	})
	if err != nil {
		return err
	}
	for _, b := range t.Buckets {
		for id := range b.Vectors {
			if !isLive[id] {
				b.Vectors[id] = date{}
			}
		}
	}
	t.HasUncheckedVectors = false
	return nil
}

func (t *tracker) removeVectorOf(f *file, b *bucket, c *commit) {
	var since date
	if b != nil {
		since = b.Vectors[f.ID]
		delete(b.Vectors, f.ID)
	}
	// In a table with buckets, Paimon lets a slow writer commit a vector for a file that has gone.
	if since.exists() || t.Rules.HasVectors && f.isBucketed && !t.Rules.IsKeyed {
		t.Departed[f.ID] = departure{Since: since, Snapshot: c.snapshot.ID, IsFileGone: true}
	}
}

// dateVector dates a vector that a commit adds. Added is its data file, if the commit adds that too.
func (t *tracker) dateVector(id fileID, key meta.BucketKey, added *file, c *commit) date {
	departed, kind := t.Departed[id], c.snapshot.CommitKind
	isLive := !departed.IsFileGone
	if t.Rules.IsKeyed {
		isLive = slices.ContainsFunc(t.Buckets[key].Files, func(f *runFile) bool { return f.ID == id })
	}
	switch {
	case !isLive:
		return date{}
	case departed.Since.exists(): // A rollback brought it back, in this commit or one whose vectors were not read.
		return departed.Since
	case kind == meta.KindCompact:
		return earlier(t.unreadSince, t.recall(id, t.inheritedByVector(key, added, c)))
	case kind != meta.KindAppend && added != nil:
		return t.recall(id, t.guess(t.Rules.firstDeleteIn(added), added, c.snapshot))
	default:
		return earlier(t.unreadSince, dateOf(c.snapshot))
	}
}

// inheritedByVector dates a vector that a compaction writes for deletes which were committed before.
func (t *tracker) inheritedByVector(key meta.BucketKey, output *file, c *commit) date {
	since := dateOf(c.snapshot)
	for _, input := range c.inputsOf(key) {
		if input.Level == 0 { // A look-up masks the rows that these records replace.
			since = earlier(since, input.Since)
		}
	}
	if output == nil || !t.Rules.HasEvolution {
		return since
	}
	for _, input := range c.removed[key] { // Under data evolution, the deleted rows move along.
		if input.rows.overlaps(output.rows) {
			since = earlier(since, t.Departed[input.ID].Since)
		}
	}
	return since
}
