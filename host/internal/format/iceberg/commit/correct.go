package commit

import (
	"context"
	"slices"
	"strconv"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
)

// correctFigures keeps a new snapshot from inheriting the wrong or missing figures of its parent. It
// returns the manifests to list, and sets the summary's totals. Of a sound table it reads only the
// manifests that are listed as empty.
func (a *Attempt) correctFigures(ctx context.Context, snapshot *meta.Snapshot, manifests []*manifest.File) ([]*manifest.File, error) {
	// Operations leave out the manifests that are listed as empty, and no summary proves that they are.
	hidden, err := a.Reader.Hidden(ctx, a.List.Files)
	if err != nil {
		return nil, err
	}
	if a.Parent == nil || len(hidden) == 0 && !a.Reader.IsMiscounted(a.Parent, a.List) {
		return manifests, nil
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
