package totals

import (
	"context"
	"slices"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// DerivedSnapshots returns a branch's history, with the totals that summaries lack read from
// manifests.
func (c *Counter) DerivedSnapshots(ctx context.Context, branch string) ([]table.Snapshot, error) {
	return retryIfExpired(ctx, func() ([]table.Snapshot, error) { return c.deriveHistory(ctx, branch) })
}

// deriveHistory counts as summaries do: the files are data files, and the bytes
// those of delete files too. Snapshots share manifests, and each is read once.
func (c *Counter) deriveHistory(ctx context.Context, branch string) ([]table.Snapshot, error) {
	s, err := c.scanner.Start(ctx, table.ScanOptions{Branch: branch})
	if err != nil {
		return nil, err
	}
	var history []table.Snapshot
	sums := map[string]table.Amount{}
	isNew := func(f *manifest.File) bool {
		_, known := sums[f.Location]
		return !known && f.LiveFiles != 0
	}
	for _, snapshot := range slices.Backward(s.Metadata.Ancestry(s.Snapshot)) {
		described := snapshot.Describe()
		if described.Files != table.Unknown && described.Bytes != table.Unknown {
			history = append(history, *described)
			continue
		}
		list, err := s.Reader.List(ctx, snapshot)
		if err != nil {
			return nil, err
		}
		read := make([]table.Amount, len(list.Files))
		err = scan.EachManifest(ctx, s.Reader, s.Layout, list.Files, isNew, func(i int, m *manifest.Manifest) error {
			return m.EachLive(func(e *manifest.Entry) error {
				read[i].Bytes += e.SummaryBytes()
				if e.Content == manifest.Data {
					read[i].Files++
				}
				return nil
			})
		})
		if err != nil {
			return nil, err
		}
		var totals table.Amount
		for i, f := range list.Files {
			if isNew(f) {
				sums[f.Location] = read[i]
			}
			totals = totals.Plus(sums[f.Location])
		}
		described.Files, described.Bytes = totals.Files, totals.Bytes
		history = append(history, *described)
	}
	return history, nil
}
