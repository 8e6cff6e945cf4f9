package iceberg

import (
	"context"
	"sync"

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

// census is what a snapshot's manifests hold.
type census struct {
	live byContent
	// shortfall is how many more files the summary counts, if it counts more rows and bytes too.
	shortfall byContent
	// lack is by how much the summary exceeds both contents together. A figure that it
	// leaves out is table.Unknown.
	lack table.ManifestTotals
	// removed is how many files the snapshot records as removed.
	removed byContent
}

func (c census) isShort() bool { return c.shortfall != byContent{} }

// census goes by the list's counts if they are the summary's, and else reads the manifests.
func (v *verifier) census(ctx context.Context, s *meta.Snapshot) (census, error) {
	v.mutex.Lock()
	known, ok := v.censuses[s.ID]
	v.mutex.Unlock()
	if ok {
		return known, nil
	}
	manifests, err := v.manifests(ctx, s)
	if err != nil {
		return census{}, err
	}
	if listed, ok := v.trustList(s, manifests); ok {
		return listed, nil
	}
	return v.countAll(ctx, s, manifests)
}

// trustList takes a list's counts as the census, unless they lack or differ from the summary's.
func (v *verifier) trustList(s *meta.Snapshot, manifests []*manifest.File) (_ census, trusted bool) {
	listed := census{removed: recordedRemovals(s, manifests)}
	for _, m := range manifests {
		if m.LiveFiles == table.Unknown {
			return census{}, false
		}
		listed.live[contentIndex(m)] += m.LiveFiles
	}
	for content, name := range contentNames {
		if stated := total(s, "total-"+name+"-files"); stated != table.Unknown && stated != listed.live[content] {
			return census{}, false
		}
	}
	return v.remember(s, listed), true
}

// recount always reads the manifests.
func (v *verifier) recount(ctx context.Context, s *meta.Snapshot) (census, error) {
	manifests, err := v.manifests(ctx, s)
	if err != nil {
		return census{}, err
	}
	return v.countAll(ctx, s, manifests)
}

func (v *verifier) remember(s *meta.Snapshot, c census) census {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.censuses[s.ID] = c
	return c
}

func (v *verifier) manifests(ctx context.Context, s *meta.Snapshot) ([]*manifest.File, error) {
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
	return byContent{max(removed[0], total(s, "deleted-data-files")), max(removed[1], total(s, "removed-delete-files"))}
}

func (v *verifier) countAll(ctx context.Context, s *meta.Snapshot, manifests []*manifest.File) (census, error) {
	found := census{removed: recordedRemovals(s, manifests)}
	var rows byContent
	var bytes int64
	var mutex sync.Mutex
	err := inParallel(ctx, manifests, func(ctx context.Context, m *manifest.File) error {
		count, err := v.count(ctx, m)
		mutex.Lock()
		defer mutex.Unlock()
		found.live[contentIndex(m)] += count.Files
		rows[contentIndex(m)] += count.Rows
		bytes += count.Bytes
		return err
	})
	if err != nil {
		return census{}, err
	}
	statedRows := byContent{total(s, "total-records"), table.Unknown}
	if positions, keys := total(s, "total-position-deletes"), total(s, "total-equality-deletes"); min(positions, keys) != table.Unknown {
		statedRows[1] = positions + keys
	}
	statedBytes := total(s, "total-files-size")
	found.lack.Bytes = excess(statedBytes, bytes)
	for content, name := range contentNames {
		// A lost manifest takes rows and bytes along. Where those add up, only the count of files is wrong.
		lackingRows := excess(statedRows[content], rows[content])
		if lackingRows == 0 || found.lack.Bytes == 0 {
			continue
		}
		found.shortfall[content] = max(total(s, "total-"+name+"-files")-found.live[content], 0)
		if found.shortfall[content] == 0 {
			continue
		}
		found.lack.Files += found.shortfall[content]
		if min(lackingRows, found.lack.Rows) == table.Unknown {
			found.lack.Rows = table.Unknown
		} else {
			found.lack.Rows += lackingRows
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

func (v *verifier) count(ctx context.Context, m *manifest.File) (table.ManifestTotals, error) {
	v.mutex.Lock()
	count, ok := v.counts[m.Location]
	v.mutex.Unlock()
	if ok {
		return count, nil
	}
	err := v.reader.EachNamed(ctx, m, func(n manifest.Named) error {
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
	v.counts[m.Location] = count
	return count, nil
}
