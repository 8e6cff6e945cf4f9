package erasure

import (
	"cmp"
	"context"
	"slices"

	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
)

// Under data evolution, an update lays a file of some columns over the files that have the old values.

// rowSpan is the row ids from First up to, and without, End.
type rowSpan struct{ First, End int64 }

func (a rowSpan) overlaps(b rowSpan) bool { return a.First < b.End && b.First < a.End }

// overlay is a file that replaces values of an older one.
type overlay struct {
	Rows  rowSpan
	Since date
	// isUnchecked is set while the file may still turn out to fill a new column, and replace nothing.
	isUnchecked bool
}

func (b *bucket) overlaidSince(rows rowSpan) (oldest date) {
	for _, o := range b.Overlays {
		if o.Rows.overlaps(rows) {
			oldest = earlier(oldest, o.Since)
		}
	}
	return oldest
}

// changeOverlays applies a commit. It leaves the new overlays to checkOverlays.
func (t *tracker) changeOverlays(c *commit) {
	for key, files := range c.removed {
		b := t.bucket(key)
		for _, f := range files {
			t.noteDeparture(f.ID.at(f.Level), b.Overlays[f.ID].Since, c)
			delete(b.Overlays, f.ID)
		}
	}
	for key, files := range c.added {
		for _, f := range files {
			if since := t.dateOverlay(f, c); since.exists() {
				t.bucket(key).Overlays[f.ID] = overlay{Rows: f.rows, Since: since, isUnchecked: true}
			}
		}
	}
}

// dateOverlay gives no date to a new file that cannot be an overlay.
func (t *tracker) dateOverlay(f *file, c *commit) date {
	kind, nextRowID := c.snapshot.CommitKind, c.parent.NextRowID
	switch {
	case f.rows == rowSpan{} || kind == meta.KindCompact:
		return date{}
	case nextRowID != nil && f.rows.First >= *nextRowID: // new rows, or old ones under new ids
		return t.Departed[f.ID.at(f.Level)].Since
	case kind == meta.KindAppend:
		return dateOf(c.snapshot)
	default: // It may be a rollback.
		return t.recall(f.ID.at(f.Level), t.guess(earliestCreation(f), f, c.snapshot))
	}
}

// checkOverlays drops the new overlays that replace nothing. It reads only the manifests that can have their rows.
func (t *tracker) checkOverlays(ctx context.Context) error {
	var unchecked []rowSpan
	for _, b := range t.Buckets {
		for _, o := range b.Overlays {
			if o.isUnchecked {
				unchecked = append(unchecked, o.Rows)
			}
		}
	}
	if len(unchecked) == 0 {
		return nil
	}
	manifests := slices.DeleteFunc(slices.Clone(t.head.Manifests), func(m manifest.Meta) bool {
		return m.MinRowID != nil && m.MaxRowID != nil &&
			!slices.ContainsFunc(unchecked, rowSpan{*m.MinRowID, *m.MaxRowID + 1}.overlaps)
	})
	live := byBucket{}
	if err := t.eachLive(ctx, manifests, func(_ int, f *file) { live.add(f) }); err != nil {
		return err
	}
	for key, b := range t.Buckets {
		replacing, err := t.findOverlays(ctx, live[key])
		if err != nil {
			return err
		}
		for id, o := range b.Overlays {
			if o.isUnchecked && replacing[id] == nil {
				delete(b.Overlays, id)
			}
		}
	}
	return nil
}

// findOverlays returns those of a bucket's files that have a column of some rows which an older one has too.
func (t *tracker) findOverlays(ctx context.Context, files []*file) (map[fileID]*file, error) {
	slices.SortFunc(files, func(a, b *file) int { return cmp.Compare(a.rows.First, b.rows.First) })
	overlays := map[fileID]*file{}
	for i, a := range files {
		for _, b := range files[i+1:] {
			if b.rows.First >= a.rows.End {
				break
			}
			newer := b
			if a.maxSequence > b.maxSequence {
				newer = a
			}
			if a.maxSequence == b.maxSequence || overlays[newer.ID] != nil {
				continue
			}
			if shares, err := t.shareAColumn(ctx, a, b); err != nil {
				return nil, err
			} else if shares {
				overlays[newer.ID] = newer
			}
		}
	}
	return overlays, nil
}

func (t *tracker) shareAColumn(ctx context.Context, a, b *file) (bool, error) {
	ofA, err := t.columnsOf(ctx, a)
	if err != nil {
		return false, err
	}
	ofB, err := t.columnsOf(ctx, b)
	return slices.ContainsFunc(ofB, func(id int) bool { return slices.Contains(ofA, id) }), err
}

func (t *tracker) columnsOf(ctx context.Context, f *file) (fieldIDs []int, _ error) {
	written, err := t.head.Schemas.Get(ctx, f.schemaID)
	if err != nil {
		return nil, err
	}
	names := cmp.Or(f.writeColumns, written.ImpliedWriteColumns)
	for _, column := range written.Columns {
		if names == nil || slices.Contains(*names, column.Name) {
			fieldIDs = append(fieldIDs, column.ID)
		}
	}
	return fieldIDs, nil
}
