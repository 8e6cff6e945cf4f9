package totals

import (
	"context"

	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/format/paimon/scan/erasure"
	"maintd/host/internal/store/cache"
	"maintd/host/internal/table"
)

// sharedManifestBytes bounds the manifests that are held so that counting and dating fetch each only once.
const sharedManifestBytes = 64 << 20

func sharingManifests(ctx context.Context) context.Context {
	if cache.RecentOf(ctx) != nil {
		return ctx
	}
	return cache.WithRecent(ctx, cache.NewRecent(sharedManifestBytes))
}

// DateDeletes implements table.DeleteDater for a scan.
func DateDeletes(ctx context.Context, s *scan.Scan, saved []byte) (table.DeleteDates, error) {
	var savedDates []byte
	if tally := decodeTally(saved); tally != nil {
		savedDates = tally.DeleteDates
	}
	dates, _, err := erasure.Update(sharingManifests(ctx), s, savedDates, nil)
	if err != nil {
		return nil, err
	}
	return dates.ByFile(s), nil
}
