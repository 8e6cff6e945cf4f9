package scan

import (
	"context"

	"maintd/host/internal/format/paimon/manifest"
)

// SideFiles implements table.SideFileLister.
func (s *Scan) SideFiles(ctx context.Context) (names []string, _ error) {
	if s.Snapshot == nil || s.Snapshot.ChangelogList == "" {
		return nil, nil
	}
	manifests, err := s.Branch.ReadManifestList(ctx, s.Snapshot.ChangelogList, s.Snapshot.ChangelogListSize)
	if err != nil {
		return nil, err
	}
	for _, listed := range manifests {
		err := s.Branch.ReadAndCacheEntries(ctx, listed, func(entry *manifest.Entry) error {
			names = append(names, entry.File.Name)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return names, nil
}
