package paimon

import (
	"context"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/table"
)

// vectorReplacement is a replacement in an append table, whose inputs' deletion
// vectors go with them. A delete changes only the index manifest, so each attempt
// starts from its own base's.
type vectorReplacement struct {
	*replacement
	compaction *appendCompaction
	dirs       map[bucketKey]string
	// current is the vectors of the base that was checked last.
	current map[vectorKey]vector
}

func (c *appendCompaction) newVectorReplacement(ctx context.Context, rewritten []table.Rewritten) (*vectorReplacement, error) {
	r := &vectorReplacement{replacement: newReplacement(c.scan), compaction: c, dirs: map[bucketKey]string{}}
	for _, done := range rewritten {
		bucket := liveFileOf(done.Group.Files[0]).bucket.bucketKey
		if _, found := r.dirs[bucket]; found || !c.vectors.inDataDir {
			continue
		}
		dir, err := c.findBucketDir(ctx, done.Group.Files)
		if err != nil {
			return nil, err
		}
		r.dirs[bucket] = dir
	}
	return r, nil
}

// checkFiles checks all but the vectors, and loads the base's.
func (r *vectorReplacement) checkFiles(ctx context.Context, base *base) (err error) {
	if err := r.replacement.check(ctx, base); err != nil {
		return err
	}
	r.current, err = vectorsIn(r.indexes)
	return err
}

func (r *vectorReplacement) check(ctx context.Context, base *base) error {
	if err := r.checkFiles(ctx, base); err != nil {
		return err
	}
	var changed []*liveFile
	for _, input := range r.ordered {
		if same, err := r.deletesWhatWasApplied(ctx, input); err != nil {
			return err
		} else if !same {
			changed = append(changed, input)
		}
	}
	if len(changed) == 0 {
		return nil
	}
	return r.blame(changed, fault.Conflictf("another commit changed which rows of %s are deleted while it was being compacted; run the job again", changed[0].Location))
}

// deletesWhatWasApplied goes by content, since a vector moves to another index
// file whenever one of its neighbours changes.
func (r *vectorReplacement) deletesWhatWasApplied(ctx context.Context, input *liveFile) (bool, error) {
	vectors, key := r.compaction.vectors, input.vectorKey()
	now, exists := r.current[key]
	if !exists {
		return vectors.appliedTo(input) == vectorContent{}, nil
	}
	if scanned, existed := vectors.of[key]; existed && scanned.sameAs(now) {
		return true, nil
	}
	positions, err := vectors.read(ctx, now, r.dirs[key.bucketKey], input.Rows)
	if err != nil {
		return false, err
	}
	content, err := contentOf(positions)
	return content == vectors.appliedTo(input), err
}

func (r *vectorReplacement) amend(ctx context.Context, base *base, files *metadataFiles, next *snapshot) error {
	edit, err := r.dropVectors(ctx, base, files)
	if edit != nil && err == nil {
		next.IndexManifest, err = edit.finish(ctx)
	}
	return err
}

// dropVectors starts an index manifest without the inputs' vectors. It returns nil
// if they have none.
func (r *vectorReplacement) dropVectors(ctx context.Context, base *base, files *metadataFiles) (*indexEdit, error) {
	removed := map[vectorKey]bool{}
	for _, input := range r.ordered {
		if _, exists := r.current[input.vectorKey()]; exists {
			removed[input.vectorKey()] = true
		}
	}
	if len(removed) == 0 {
		return nil, nil
	}
	edit := &indexEdit{
		vectorFiles: r.compaction.vectors.vectorFiles, base: base, files: files, paths: r.compaction.writer.paths,
		dirs: r.dirs, open: map[bucketKey]*vectorFile{},
	}
	return edit, edit.carryOver(ctx, removed)
}
