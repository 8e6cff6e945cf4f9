package compact

import (
	"context"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/table"
)

// vectorReplacement is a replacement in an append table, whose inputs' deletion
// vectors go with them. A delete changes only the index manifest, so each attempt
// starts from its own base's.
type vectorReplacement struct {
	*replacement
	compaction *appendCompaction
	dirs       map[meta.BucketKey]string
	// current is the vectors of the base that was checked last.
	current map[meta.VectorKey]scan.Vector
}

func (c *appendCompaction) newVectorReplacement(ctx context.Context, rewritten []table.Rewritten) (*vectorReplacement, error) {
	r := &vectorReplacement{replacement: newReplacement(c.scan), compaction: c, dirs: map[meta.BucketKey]string{}}
	for _, done := range rewritten {
		bucket := scan.LiveFileOf(done.Group.Files[0]).Bucket.BucketKey
		if _, found := r.dirs[bucket]; found || !c.vectors.InDataDir {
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
func (r *vectorReplacement) checkFiles(ctx context.Context, base *commit.Base) (err error) {
	if err := r.replacement.Check(ctx, base); err != nil {
		return err
	}
	r.current, err = scan.VectorsIn(r.indexes)
	return err
}

func (r *vectorReplacement) Check(ctx context.Context, base *commit.Base) error {
	if err := r.checkFiles(ctx, base); err != nil {
		return err
	}
	var changed []*scan.LiveFile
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
	return r.groupConflict(changed,
		fault.Conflictf("another commit changed which rows of %s are deleted while it was being compacted; run the job again",
			changed[0].Location))
}

// deletesWhatWasApplied goes by content, since a vector moves to another index
// file whenever one of its neighbours changes.
func (r *vectorReplacement) deletesWhatWasApplied(ctx context.Context, input *scan.LiveFile) (bool, error) {
	vectors, key := r.compaction.vectors, input.VectorKey()
	now, exists := r.current[key]
	if !exists {
		return vectors.appliedTo(input) == vectorContent{}, nil
	}
	if scanned, existed := vectors.of[key]; existed && scanned.SameAs(now) {
		return true, nil
	}
	positions, err := vectors.Read(ctx, now, r.dirs[key.BucketKey], input.Rows)
	if err != nil {
		return false, err
	}
	content, err := contentOf(positions)
	return content == vectors.appliedTo(input), err
}

func (r *vectorReplacement) Amend(ctx context.Context, base *commit.Base, files *commit.MetadataFiles, next *meta.Snapshot) error {
	edit, err := r.dropVectors(ctx, base, files)
	if edit != nil && err == nil {
		next.IndexManifest, err = edit.Finish(ctx)
	}
	return err
}

// dropVectors starts an index manifest without the inputs' vectors. It returns nil
// if they have none.
func (r *vectorReplacement) dropVectors(ctx context.Context, base *commit.Base, files *commit.MetadataFiles) (*commit.IndexEdit, error) {
	removed := map[meta.VectorKey]bool{}
	for _, input := range r.ordered {
		if _, exists := r.current[input.VectorKey()]; exists {
			removed[input.VectorKey()] = true
		}
	}
	if len(removed) == 0 {
		return nil, nil
	}
	edit := &commit.IndexEdit{
		VectorFiles: r.compaction.vectors.VectorFiles, Base: base, Files: files, Paths: r.compaction.writer.paths,
		Dirs: r.dirs, Open: map[meta.BucketKey]*commit.VectorFile{},
	}
	return edit, edit.CarryOver(ctx, removed)
}
