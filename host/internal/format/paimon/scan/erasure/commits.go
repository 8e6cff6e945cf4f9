package erasure

import (
	"context"
	"errors"
	"slices"
	"time"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
)

// commit is what one snapshot changes.
type commit struct {
	parent, snapshot *meta.Snapshot
	added, removed   byBucket
	// vectors is nil if they have not changed, or need not be followed.
	vectors vectorSet
	// isWhole is false if more lies between the two snapshots than the delta.
	isWhole bool
	// inputs has the tracker's records of the removed files of a primary-key table.
	inputs map[meta.BucketKey][]*runFile
}

// inputsOf returns the files whose records a compaction may have put into a bucket.
func (c *commit) inputsOf(key meta.BucketKey) []*runFile {
	if isPostponed(key) {
		return c.inputs[key]
	}
	return slices.Concat(c.inputs[key], c.inputs[postponedOf(key)])
}

// looksLikeRollback tells one from other commits of the kind OVERWRITE, whose files are newer than those they replace.
func (c *commit) looksLikeRollback() bool {
	var newestRemoved time.Time
	for _, files := range c.removed {
		for _, f := range files {
			if f.created.After(newestRemoved) {
				newestRemoved = f.created
			}
		}
	}
	for _, files := range c.added {
		if slices.ContainsFunc(files, func(f *file) bool { return !f.created.After(newestRemoved) }) {
			return c.snapshot.CommitKind == meta.KindOverwrite
		}
	}
	return false
}

// mayChangeVectors also holds for a rollback, which can give a vector its file back.
func mayChangeVectors(parent, s *meta.Snapshot) bool {
	return s.IndexManifest != parent.IndexManifest || s.CommitKind == meta.KindOverwrite
}

func (t *tracker) readCommit(ctx context.Context, parent, s *meta.Snapshot, withVectors bool) (*commit, error) {
	b := t.head.Branch
	c := &commit{parent: parent, snapshot: s, added: byBucket{}, removed: byBucket{}}
	delta, err := b.ReadManifestList(ctx, s.DeltaManifestList, s.DeltaManifestListSize)
	if err != nil {
		return nil, err
	}
	var failure error
	totals, err := b.ReadDeltaTotals(ctx, delta, func(entry *manifest.Entry) {
		switch f, err := t.describe(ctx, entry); {
		case err != nil:
			failure = err
		case entry.Kind == manifest.Delete:
			c.removed.add(f)
		default:
			c.added.add(f)
		}
	})
	if err = errors.Join(err, failure); err != nil {
		return nil, err
	}
	c.isWhole = totals.LeadsFromFiles(parent, s)
	// Only a rollback, or a merge under data evolution, adds a vector that is older than itself.
	mayAddOldVector := len(c.added) > 0 &&
		(s.CommitKind == meta.KindOverwrite || s.CommitKind == meta.KindCompact && t.Rules.HasEvolution)
	if withVectors && (mayAddOldVector || !t.skipsIndexes && mayChangeVectors(parent, s)) {
		c.vectors, err = t.readVectors(ctx, s)
	}
	return c, err
}

// follow applies the snapshots of a line, which leads from that of the dates to the head.
func (t *tracker) follow(ctx context.Context, line []*meta.Snapshot) error {
	var atHead vectorSet
	for i := 1; i < len(line) && atHead == nil; i++ {
		if mayChangeVectors(line[i-1], line[i]) {
			var err error
			if atHead, err = t.readVectors(ctx, t.head.Snapshot); err != nil {
				return err
			}
		}
	}
	// An index manifest lists all vectors. Those on the way matter only for when a new one came.
	withVectors := !t.hasDated(atHead)
	for first := 1; first < len(line); first += meta.ParallelReads {
		commits := make([]*commit, min(meta.ParallelReads, len(line)-first))
		err := parallel.Range(ctx, meta.ParallelReads, len(commits), func(ctx context.Context, i int) (err error) {
			commits[i], err = t.readCommit(ctx, line[first+i-1], line[first+i], withVectors)
			return err
		})
		if err != nil {
			return err
		}
		for _, c := range commits {
			if c.snapshot.ID == t.head.Snapshot.ID {
				c.vectors = atHead
			}
			if err := t.apply(ctx, c); err != nil {
				return err
			}
		}
	}
	return t.checkOverlays(ctx)
}

func (t *tracker) apply(ctx context.Context, c *commit) error {
	if !c.isWhole || t.Rules.IsKeyed && !t.changeRuns(c) {
		t.remember(t.Dates)
		t.unreadSince = date{}
		return t.startAt(ctx, c.snapshot, nil)
	}
	if t.Rules.HasEvolution {
		t.changeOverlays(c)
	}
	t.changeVectors(c)
	t.sawRollback = t.sawRollback || c.looksLikeRollback()
	t.chooseWitness(c)
	t.moveTo(c.snapshot)
	return nil
}
