package scan

import (
	"context"
	"slices"

	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// DisputedDeletes are those that only some readers apply: their manifest is listed as empty, or lacks
// a partition field. Whether a rewrite applied them or not, it would change some reader's rows.
type DisputedDeletes struct {
	named  map[string]bool  // data files
	newest map[string]int64 // by scope, the highest sequence number of the data that they reach
}

// ReadDisputedDeletes finds them in a snapshot, given its manifests and what ReadDeletes made of those.
func ReadDisputedDeletes(
	ctx context.Context, reader *manifest.Reader, layout *meta.Layout, manifests []*manifest.File, live []*DeleteFile,
) (DisputedDeletes, error) {
	disputed := DisputedDeletes{named: map[string]bool{}, newest: map[string]int64{}}
	hidden, err := reader.Hidden(ctx, slices.DeleteFunc(slices.Clone(manifests), func(m *manifest.File) bool { return !m.HasDeletes }))
	if err != nil {
		return disputed, err
	}
	found, err := readDeletes(ctx, reader, layout, layout, hidden, nil)
	if err != nil {
		return disputed, err
	}
	for _, d := range slices.Concat(found...) {
		disputed.add(d)
	}
	for _, d := range live {
		if d.HasUnknownPartition {
			disputed.add(d)
		}
	}
	return disputed, nil
}

func (disputed DisputedDeletes) add(d *DeleteFile) {
	if d.Referenced != "" {
		disputed.named[d.Referenced] = true
		return
	}
	scope, reach := d.Scope, d.Sequence
	if d.HasUnknownPartition {
		scope = GlobalScope
	}
	if d.IsEquality {
		reach--
	}
	disputed.newest[scope] = max(disputed.newest[scope], reach)
}

// MayCover reports whether any reader could apply one of them to a file.
func (disputed DisputedDeletes) MayCover(f *table.File) bool {
	reaches := func(scope string) bool {
		newest, ok := disputed.newest[scope]
		return ok && newest >= f.MinSequence
	}
	return disputed.named[f.Location] ||
		len(disputed.newest) > 0 && (reaches(GlobalScope) || reaches(manifest.PartitionKey(f.Partition)))
}

// HasDisputedEntries reports whether readers may disagree on which deletes apply to which data files.
// No delete is then known to apply to nothing.
func HasDisputedEntries(
	ctx context.Context, reader *manifest.Reader, manifests []*manifest.File, files []*table.File, deletes []*DeleteFile,
) (bool, error) {
	hidden, err := reader.Hidden(ctx, manifests)
	return len(hidden) > 0 ||
		slices.ContainsFunc(files, func(f *table.File) bool { return EntryOf(f).hasUnknownPartition }) ||
		slices.ContainsFunc(deletes, func(d *DeleteFile) bool { return d.HasUnknownPartition }), err
}
