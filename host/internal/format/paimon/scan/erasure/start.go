package erasure

import (
	"context"
	"errors"
	"slices"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
)

// inventory is the live files of a snapshot that can have deletes.
type inventory struct {
	snapshot *meta.Snapshot
	files    byBucket
	vectors  vectorSet
	// isNew has the files that the snapshot itself appended.
	isNew   map[fileID]bool
	witness fileID
	// ancestor is the earlier dates, if no rollback since can have brought deletes back.
	ancestor *Dates
}

// startAt dates a snapshot without those before it. Previous may be nil, or of any history.
func (t *tracker) startAt(ctx context.Context, s *meta.Snapshot, previous *Dates) error {
	found, err := t.takeInventory(ctx, s, previous)
	if err != nil {
		return err
	}
	*t.Dates = *newDates(t.Rules)
	t.moveTo(s)
	t.Witness = found.witness
	for id, key := range found.vectors {
		t.bucket(key).Vectors[id] = date{} // until its file is found
	}
	for key, files := range found.files {
		if err := t.startBucket(ctx, key, files, found); err != nil {
			return err
		}
	}
	return nil
}

func (t *tracker) takeInventory(ctx context.Context, s *meta.Snapshot, previous *Dates) (*inventory, error) {
	base, delta, err := t.head.Branch.ReadManifestLists(ctx, s)
	if err != nil {
		return nil, err
	}
	found := &inventory{snapshot: s, files: byBucket{}, isNew: map[fileID]bool{}}
	if found.vectors, err = t.readVectors(ctx, s); err != nil {
		return nil, err
	}
	mayBeAncestor := previous != nil && previous.Rules == t.Rules &&
		previous.Head.ID < s.ID && previous.HeadTime.Millis <= s.TimeMillis
	var witness *file
	err = t.eachLive(ctx, slices.Concat(base, delta), func(manifestIndex int, f *file) {
		if _, hasVector := found.vectors[f.ID]; hasVector || t.Rules.IsKeyed || t.Rules.HasEvolution {
			found.files.add(f)
		}
		if manifestIndex >= len(base) && s.CommitKind == meta.KindAppend {
			found.isNew[f.ID] = true
		}
		if isBetterWitness(f, witness) {
			witness, found.witness = f, f.ID.at(f.Level)
		}
		if mayBeAncestor && f.ID.at(f.Level) == previous.Witness {
			found.ancestor = previous
		}
	})
	return found, err
}

// eachLive visits each live file with the index of its manifest.
func (t *tracker) eachLive(ctx context.Context, manifests []manifest.Meta, visit func(int, *file)) error {
	var failure error
	_, err := meta.FoldLive(ctx, t.head.Branch.ReadEntries, manifests, func(i int, entry *manifest.Entry, live bool) {
		if !live || failure != nil {
			return
		}
		var f *file
		if f, failure = t.describe(ctx, entry); failure == nil {
			visit(i, f)
		}
	})
	return errors.Join(err, failure)
}

func (t *tracker) startBucket(ctx context.Context, key meta.BucketKey, files []*file, found *inventory) error {
	b, s := t.bucket(key), found.snapshot
	dateFile := func(f *file) date {
		if found.isNew[f.ID] {
			return dateOf(s)
		}
		mayHaveMoved := f.isMerged || f.Level > 0 || t.Rules.Postpones
		guess := t.guess(t.Rules.firstWriteIn(f, files), f, s)
		return t.recall(f.ID.at(f.Level), notBefore(found.ancestor, key, mayHaveMoved, guess))
	}
	for _, f := range files {
		if _, hasVector := found.vectors[f.ID]; hasVector {
			mayHaveMoved := t.Rules.IsKeyed || t.Rules.HasEvolution && f.isMerged
			guess := t.guess(t.Rules.firstDeleteIn(f), f, s)
			b.Vectors[f.ID] = t.recall(f.ID, notBefore(found.ancestor, key, mayHaveMoved, guess))
		}
	}
	if t.Rules.IsKeyed {
		t.addFiles(key, files, dateFile)
	}
	if !t.Rules.HasEvolution {
		return nil
	}
	overlays, err := t.findOverlays(ctx, files)
	for id, f := range overlays {
		b.Overlays[id] = overlay{Rows: f.rows, Since: dateFile(f)}
	}
	return err
}
