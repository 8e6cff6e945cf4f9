package compact

import (
	"context"
	"slices"

	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// manifestCache remembers what manifests hold, by location. They never change, so a
// job reads each once, however many attempts and commits it makes.
type manifestCache struct {
	scan    *scan.Scan
	data    map[string][]*table.File
	deletes map[string][]*scan.DeleteFile
	scanned map[scan.DeleteID][]*scan.DeleteFile
}

func newManifestCache(s *scan.Scan) *manifestCache {
	cache := &manifestCache{
		scan: s, data: map[string][]*table.File{},
		deletes: map[string][]*scan.DeleteFile{}, scanned: map[scan.DeleteID][]*scan.DeleteFile{},
	}
	for _, unit := range s.Units() {
		for _, f := range unit.Files {
			home := scan.EntryOf(f).Manifest.Location
			cache.data[home] = append(cache.data[home], f)
		}
	}
	for _, d := range s.Deletes.All {
		cache.deletes[d.Manifest.Location] = append(cache.deletes[d.Manifest.Location], d)
		cache.scanned[d.DeleteID] = append(cache.scanned[d.DeleteID], d)
	}
	return cache
}

func unread[T any](manifests []*manifest.File, known map[string]T) []*manifest.File {
	return slices.DeleteFunc(slices.Clone(manifests), func(m *manifest.File) bool {
		_, ok := known[m.Location]
		return ok
	})
}

func (cache *manifestCache) readData(ctx context.Context, a *commit.Attempt, manifests []*manifest.File) error {
	manifests = unread(manifests, cache.data)
	found, err := cache.scan.ReadFiles(ctx, a.Reader, a.Layout, manifests, nil)
	if err != nil {
		return err
	}
	for i, m := range manifests {
		cache.data[m.Location] = found[i]
	}
	return nil
}

// liveDeletes returns the deletes of an attempt's parent.
func (cache *manifestCache) liveDeletes(ctx context.Context, a *commit.Attempt) (live []*scan.DeleteFile, err error) {
	manifests := slices.DeleteFunc(slices.Clone(a.List.Files), func(m *manifest.File) bool { return !scan.HasLiveDeletes(m) })
	fresh := unread(manifests, cache.deletes)
	found, err := scan.ReadDeletes(ctx, a.Reader, a.Layout, cache.scan.Layout, fresh)
	if err != nil {
		return nil, err
	}
	for i, m := range fresh {
		cache.deletes[m.Location] = found[i]
	}
	listed := make(map[string][]*scan.DeleteFile, len(manifests))
	for _, m := range manifests {
		listed[m.Location] = cache.deletes[m.Location]
		live = append(live, cache.deletes[m.Location]...)
	}
	cache.deletes = listed
	return live, nil
}
