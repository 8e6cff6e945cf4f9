package commit

import (
	"context"
	"fmt"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/table"
)

const (
	defaultManifestSize = 8 << 20
	maxManifestSize     = 128 << 20
)

// MergedList is a manifest list after a full merge, which drops every DELETE
// with its ADD and keeps the large manifests that lose nothing.
type MergedList struct {
	Before        []manifest.Meta
	Kept, Written []manifest.Meta
	Dropped       map[manifest.Identity]bool
	Totals        table.Amount
}

func ManifestTargetSize(base *Base) (int64, error) {
	numbers := base.Schema.Options.Numbers()
	return min(numbers.Size("manifest.target-file-size", defaultManifestSize), maxManifestSize), numbers.Err()
}

// NeedsMerge is false for what a merge leaves: no DELETE, and one small manifest at most.
func NeedsMerge(manifests []manifest.Meta, target int64) bool {
	small := 0
	for _, meta := range manifests {
		if meta.Size < target {
			small++
		}
		if meta.Deleted > 0 || small > 1 {
			return true
		}
	}
	return false
}

// MergeManifests counts a base's live files and, if it needs it, merges its manifests.
// A dry run stops once it knows which are kept.
func MergeManifests(ctx context.Context, files *MetadataFiles, base *Base, target int64, options table.ManifestOptions) (*MergedList, error) {
	var (
		merged  = &MergedList{Before: base.Manifests}
		source  = meta.NewManifestCache(files.Table, options.Memory)
		writer  = manifest.NewRollingWriter(base.Schema.PartitionTypes(), manifestCodec(base), target)
		loses   = make([]bool, len(base.Manifests))
		merging = NeedsMerge(base.Manifests, target)
		err     error
	)
	merged.Dropped, err = meta.FoldLive(ctx, source.Read, base.Manifests, func(i int, entry *manifest.Entry, live bool) {
		loses[i] = loses[i] || !live
		if live {
			merged.Totals = merged.Totals.Plus(meta.SignedAmount(entry))
			writer.Expect(entry)
		}
	})
	if err != nil {
		return nil, err
	}
	var inputs []manifest.Meta
	for i, meta := range base.Manifests {
		if !merging || !loses[i] && meta.Deleted == 0 && meta.Size >= target {
			merged.Kept = append(merged.Kept, meta)
		} else if meta.Added > 0 {
			inputs = append(inputs, meta)
		}
	}
	if options.DryRun {
		return merged, nil
	}
	writer.Save = func(data []byte, meta manifest.Meta) error {
		meta.Name = files.NewName("manifest-")
		merged.Written = append(merged.Written, meta)
		return files.write(ctx, meta.Name, data)
	}
	err = source.ReadInOrder(ctx, inputs, func(entry *manifest.Entry) error {
		if entry.Kind == manifest.Delete || merged.Dropped[entry.Identity()] {
			return nil
		}
		return writer.Append(entry)
	})
	if err == nil {
		err = writer.Flush()
	}
	if err != nil {
		return nil, err
	}
	return merged, merged.verify(ctx, files.Table)
}

// verify reads the new manifests back, and holds the new list to the old one's totals.
func (m *MergedList) verify(ctx context.Context, t *meta.Table) error {
	err := parallel.Each(ctx, meta.ParallelReads, m.Written, func(ctx context.Context, written manifest.Meta) error {
		return t.ReadEntries(ctx, written, func(*manifest.Entry) error { return nil })
	})
	if files := meta.NetFiles(m.Kept) + meta.NetFiles(m.Written); err == nil && files != m.Totals.Files {
		return fmt.Errorf("the merged manifests list %d files in place of %d", files, m.Totals.Files)
	}
	return err
}
