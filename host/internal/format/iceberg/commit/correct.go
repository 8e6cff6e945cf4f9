package commit

import (
	"context"
	"slices"
	"strconv"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
)

// correctFigures keeps a new snapshot from inheriting the wrong or missing figures of its parent. It
// returns the manifests to list, and sets the summary's totals. A sound table costs it no request.
func (a *Attempt) correctFigures(ctx context.Context, snapshot *meta.Snapshot, manifests []*manifest.File) ([]*manifest.File, error) {
	if a.Parent == nil || !a.Reader.IsMiscounted(a.Parent, a.List) {
		return manifests, nil
	}
	hidden, err := a.Reader.Hidden(ctx, a.List)
	if err != nil {
		return nil, err
	}
	manifests, totals, err := a.Reader.Recount(ctx, slices.Concat(manifests, hidden))
	if err != nil {
		return nil, err
	}
	if a.correctsTotals == nil {
		isWhole, err := a.committer.scanner.HasLostNothing(ctx, a.Base, a.Parent)
		if err != nil {
			return nil, err
		}
		a.correctsTotals = &isWhole
	}
	if !*a.correctsTotals {
		return manifests, nil
	}
	for i, key := range manifest.TotalKeys {
		delete(snapshot.Summary, key)
		if totals[i] >= 0 {
			snapshot.Summary[key] = strconv.FormatInt(totals[i], 10)
		}
	}
	return manifests, nil
}
