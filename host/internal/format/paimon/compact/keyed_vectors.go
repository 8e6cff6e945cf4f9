package compact

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/table"
)

// foundMasks has, for each part that has run, the rows of older files that its records replace.
type foundMasks struct {
	mu      sync.Mutex
	byInput map[*table.File]commit.Masks // by the part's first
}

func (m *foundMasks) set(part table.Group, masks commit.Masks) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byInput == nil {
		m.byInput = map[*table.File]commit.Masks{}
	}
	m.byInput[part.Files[0]] = masks
}

// of returns nil if the part has looked nothing up.
func (m *foundMasks) of(part table.Group) commit.Masks {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.byInput[part.Files[0]]
}

// vectorFilesOf names the index files that hold the vectors of each bucket.
func vectorFilesOf(indexes []manifest.IndexEntry) map[meta.BucketKey][]string {
	names := map[meta.BucketKey][]string{}
	for i := range indexes {
		if index := &indexes[i]; len(index.Vectors) > 0 {
			bucket := meta.BucketOfIndex(index)
			names[bucket] = append(names[bucket], index.Name)
		}
	}
	return names
}

// checkVectors refuses any change, since the vectors decided what was read and what was found.
func (r *runReplacement) checkVectors(bucket meta.BucketKey) error {
	if !slices.Equal(r.scannedVectorFiles[bucket], r.vectorFiles[bucket]) {
		return fault.Conflictf("another commit changed a bucket's deletion vectors while it was being compacted; run the job again")
	}
	return nil
}

// stageVectors writes the buckets' new vectors, which checkVectors keeps valid for every base.
func (r *runReplacement) stageVectors(ctx context.Context, base *commit.Base, files *commit.MetadataFiles) (err error) {
	plain := r.compaction.plain
	edit := &commit.IndexEdit{
		VectorFiles: plain.vectors.VectorFiles, Base: base, Files: files, Paths: plain.writer.paths, Dirs: map[meta.BucketKey]string{},
	}
	buckets := map[meta.BucketKey]commit.BucketEdit{}
	for _, part := range r.parts {
		changed, err := r.vectorEdit(part, buckets)
		if err == nil && changed && plain.vectors.InDataDir {
			edit.Dirs[part.bucket()], err = plain.findBucketDir(ctx, part.Files)
		}
		if err != nil {
			return err
		}
	}
	r.vectors, err = edit.WriteBuckets(ctx, r.indexes, buckets)
	return err
}

func (r *runReplacement) amendVectors(ctx context.Context, base *commit.Base, files *commit.MetadataFiles, next *meta.Snapshot) error {
	if len(r.vectors) == 0 {
		return nil
	}
	edit := &commit.IndexEdit{VectorFiles: r.compaction.plain.vectors.VectorFiles, Base: base, Files: files}
	err := edit.ReplaceBuckets(ctx, r.vectors)
	if err == nil {
		next.IndexManifest, err = edit.Finish(ctx)
	}
	return err
}

// vectorEdit adds to a bucket's edit what one of its parts does, and reports whether that is anything.
func (r *runReplacement) vectorEdit(part runPart, buckets map[meta.BucketKey]commit.BucketEdit) (bool, error) {
	c := r.compaction
	masks := c.masks.of(part.Group)
	if masks == nil && part.LooksUp && c.mode.Vectors {
		return false, fmt.Errorf("the keys of %s have not been looked up", part.Files[0].Location)
	}
	edit, isEdited := buckets[part.bucket()]
	if !isEdited {
		edit = commit.BucketEdit{Removed: map[string]bool{}, Masked: commit.Masks{}}
	}
	for name, positions := range masks {
		if earlier := edit.Masked[name]; earlier != nil {
			positions = roaring64.Or(earlier, positions)
		}
		edit.Masked[name] = positions
	}
	for _, file := range part.Files {
		if !part.Upgrade && file.DeleteFiles > 0 { // An upgraded file keeps its name, and so its vector.
			edit.Removed[scan.LiveFileOf(file).Name()] = true
		}
	}
	if len(edit.Masked)+len(edit.Removed) == 0 {
		return false, nil
	}
	buckets[part.bucket()] = edit
	return !isEdited, nil
}
