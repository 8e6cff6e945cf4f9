package iceberg

import (
	"cmp"
	"context"
	"slices"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

func (h *handle) DerivedSnapshots(ctx context.Context, branch string) ([]table.Snapshot, error) {
	return againIfExpired(func() ([]table.Snapshot, error) { return h.deriveHistory(ctx, cmp.Or(branch, meta.MainBranch)) })
}

// deriveHistory counts as summaries do: the files are data files, and the bytes
// those of delete files too. Snapshots share manifests, and each is read once.
func (h *handle) deriveHistory(ctx context.Context, branch string) ([]table.Snapshot, error) {
	s, err := h.startScan(ctx, table.ScanOptions{Branch: branch})
	if err != nil {
		return nil, err
	}
	var history []table.Snapshot
	sums := map[string]table.Amount{}
	isNew := func(f *manifest.File) bool {
		_, known := sums[f.Location]
		return !known && f.LiveFiles != 0
	}
	for _, snapshot := range slices.Backward(s.metadata.Ancestry(s.snapshot)) {
		described := describe(snapshot)
		if described.Files != table.Unknown && described.Bytes != table.Unknown {
			history = append(history, *described)
			continue
		}
		list, err := s.reader.List(ctx, snapshot)
		if err != nil {
			return nil, err
		}
		read := make([]table.Amount, len(list.Files))
		err = eachManifest(ctx, s.reader, s.layout, list.Files, isNew, func(i int, m *manifest.Manifest) error {
			return m.EachLive(func(e *manifest.Entry) error {
				if read[i].Bytes += e.SummaryBytes(); e.Content == manifest.Data {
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
