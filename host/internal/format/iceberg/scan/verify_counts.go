package scan

import (
	"context"
	"sync"

	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// byContent has a figure for data files, and one for delete files.
type byContent [2]int64

var contentNames = [...]string{"data", "delete"}

func contentIndex(m *manifest.File) int {
	if m.HasDeletes {
		return 1
	}
	return 0
}

// fileCounts is what a snapshot's manifests hold.
type fileCounts struct {
	live byContent
	// shortfall is how many more files the summary counts, if it counts more rows and bytes too.
	shortfall byContent
	// missing is by how much the summary exceeds both contents together. A figure that it
	// leaves out is table.Unknown.
	missing table.ManifestTotals
	// removed is how many files the snapshot records as removed.
	removed byContent
}

func (c fileCounts) isShort() bool { return c.shortfall != byContent{} }

// countFiles uses the list's counts if they agree with the summary, and otherwise reads the manifests.
func (v *Verifier) countFiles(ctx context.Context, s *meta.Snapshot) (fileCounts, error) {
	v.mutex.Lock()
	known, ok := v.bySnapshot[s.ID]
	v.mutex.Unlock()
	if ok {
		return known, nil
	}
	manifests, err := v.manifests(ctx, s)
	if err != nil {
		return fileCounts{}, err
	}
	if listed, ok := v.TrustList(s, manifests); ok {
		return listed, nil
	}
	return v.countAll(ctx, s, manifests)
}

// TrustList records a list's counts as the snapshot's, unless some are unknown or differ from the
// summary.
func (v *Verifier) TrustList(s *meta.Snapshot, manifests []*manifest.File) (_ fileCounts, trusted bool) {
	listed := fileCounts{removed: recordedRemovals(s, manifests)}
	for _, m := range manifests {
		if m.LiveFiles == table.Unknown {
			return fileCounts{}, false
		}
		listed.live[contentIndex(m)] += m.LiveFiles
	}
	for content, name := range contentNames {
		if stated := s.Total("total-" + name + "-files"); stated != table.Unknown && stated != listed.live[content] {
			return fileCounts{}, false
		}
	}
	return v.remember(s, listed), true
}

// recount always reads the manifests.
func (v *Verifier) recount(ctx context.Context, s *meta.Snapshot) (fileCounts, error) {
	manifests, err := v.manifests(ctx, s)
	if err != nil {
		return fileCounts{}, err
	}
	return v.countAll(ctx, s, manifests)
}

func (v *Verifier) remember(s *meta.Snapshot, c fileCounts) fileCounts {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.bySnapshot[s.ID] = c
	return c
}

func (v *Verifier) manifests(ctx context.Context, s *meta.Snapshot) ([]*manifest.File, error) {
	if list, ok := v.lists[s.ID]; ok {
		return list, nil
	}
	return v.reader.Manifests(ctx, s)
}

func recordedRemovals(s *meta.Snapshot, manifests []*manifest.File) (removed byContent) {
	for _, m := range manifests {
		if m.SnapshotID == s.ID {
			removed[contentIndex(m)] += m.DeletedFiles
		}
	}
	return byContent{max(removed[0], s.Total("deleted-data-files")), max(removed[1], s.Total("removed-delete-files"))}
}

func (v *Verifier) countAll(ctx context.Context, s *meta.Snapshot, manifests []*manifest.File) (fileCounts, error) {
	found := fileCounts{removed: recordedRemovals(s, manifests)}
	var rows byContent
	var bytes int64
	var mutex sync.Mutex
	err := parallel.Each(ctx, ParallelReads, manifests, func(ctx context.Context, m *manifest.File) error {
		count, err := v.countManifest(ctx, m)
		mutex.Lock()
		defer mutex.Unlock()
		found.live[contentIndex(m)] += count.Files
		rows[contentIndex(m)] += count.Rows
		bytes += count.Bytes
		return err
	})
	if err != nil {
		return fileCounts{}, err
	}
	statedRows := byContent{s.Total("total-records"), table.Unknown}
	if positions, keys := s.Total("total-position-deletes"), s.Total("total-equality-deletes"); min(positions, keys) != table.Unknown {
		statedRows[1] = positions + keys
	}
	statedBytes := s.Total("total-files-size")
	found.missing.Bytes = excess(statedBytes, bytes)
	for content, name := range contentNames {
		// A lost manifest takes rows and bytes along. Where those add up, only the count of files is wrong.
		lackingRows := excess(statedRows[content], rows[content])
		if lackingRows == 0 || found.missing.Bytes == 0 {
			continue
		}
		found.shortfall[content] = max(s.Total("total-"+name+"-files")-found.live[content], 0)
		if found.shortfall[content] == 0 {
			continue
		}
		found.missing.Files += found.shortfall[content]
		if min(lackingRows, found.missing.Rows) == table.Unknown {
			found.missing.Rows = table.Unknown
		} else {
			found.missing.Rows += lackingRows
		}
	}
	return v.remember(s, found), nil
}

// excess is by how much a stated total exceeds what was counted, or table.Unknown.
func excess(stated, counted int64) int64 {
	if stated == table.Unknown {
		return table.Unknown
	}
	return max(stated-counted, 0)
}

func (v *Verifier) countManifest(ctx context.Context, m *manifest.File) (table.ManifestTotals, error) {
	v.mutex.Lock()
	count, ok := v.byManifest[m.Location]
	v.mutex.Unlock()
	if ok {
		return count, nil
	}
	_, err := v.reader.EachReference(ctx, m, func(n manifest.Reference) error {
		count.Files++
		count.Rows += max(n.Rows, 0)
		count.Bytes += max(n.SummaryBytes, 0)
		return nil
	})
	if err != nil {
		return table.ManifestTotals{}, err
	}
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.byManifest[m.Location] = count
	return count, nil
}
