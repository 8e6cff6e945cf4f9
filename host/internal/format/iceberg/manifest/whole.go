package manifest

import (
	"context"
	"fmt"

	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/table"
)

// A manifest that is cut at the end of an Avro block still decodes. It is then shorter than its list
// says, and has fewer files and rows than the list and the snapshot's summary count. But writers get
// each of those figures wrong at times, so no single one is proof.

// checkWhole fails with ErrDamaged if a manifest may have been cut.
func (r *Reader) checkWhole(ctx context.Context, f *File, c *contents) error {
	var evidence error
	switch {
	case c.length == f.Length:
		return nil
	case f.Length == table.Unknown:
		return r.checkUnlisted(ctx, f)
	case f.LiveFiles == table.Unknown && c.length < f.Length:
		evidence = fmt.Errorf("it has %d bytes, but the manifest list counts %d", c.length, f.Length)
	case c.liveFiles() < f.LiveFiles:
		evidence = fmt.Errorf("it has %d live entries, but the manifest list counts %d", c.liveFiles(), f.LiveFiles)
	default:
		return nil
	}
	if f.listedRows > 0 && f.listedRows == c.liveRows() {
		return nil // Lost entries would have taken rows along.
	}
	if isShortInAll := c.length < f.Length && c.liveRows() < f.listedRows; isShortInAll || f.listedBy == nil {
		return damaged(ctx, f.Location, evidence)
	}
	switch sums, err := r.totalsOf(ctx, f.listedBy); {
	case err != nil && !IsLoss(err):
		return err
	case err == nil && sums.areStatedBy(f.listedBy, f.HasDeletes):
		return nil
	default:
		return damaged(ctx, f.Location, evidence)
	}
}

// checkUnlisted is for a manifest that its snapshot names in place of a list. Only the summary
// records anything about it, and does not say which of the snapshot's manifests is short.
func (r *Reader) checkUnlisted(ctx context.Context, f *File) error {
	s := f.listedBy
	sums, err := r.totalsOf(ctx, s)
	if IsLoss(err) {
		return nil // It is another manifest's, whose own reading fails.
	} else if err != nil {
		return err
	}
	files, rows := s.Total(TotalKeys[totalDataFiles]), s.Total(TotalKeys[totalRecords])
	if files <= sums[totalDataFiles] || rows != table.Unknown && rows <= sums[totalRecords] {
		return nil
	}
	return damaged(ctx, f.Location, fmt.Errorf("it or another manifest of snapshot %d is cut short: they have %d files, but the summary counts %d",
		s.ID, sums[totalDataFiles], files))
}

// totalsOf adds up what a snapshot's manifests hold.
func (r *Reader) totalsOf(ctx context.Context, s *meta.Snapshot) (sums Totals, _ error) {
	r.adding.Lock()
	defer r.adding.Unlock()
	if known, ok := r.totals[s.ID]; ok {
		return known, nil
	}
	files, err := r.Manifests(ctx, s)
	if err != nil {
		return sums, err
	}
	all, err := r.countAll(ctx, files)
	if err != nil {
		return sums, err
	}
	for _, c := range all {
		sums.Add(c.totals)
	}
	if r.totals == nil {
		r.totals = map[int64]Totals{}
	}
	r.totals[s.ID] = sums
	return sums, nil
}

// areStatedBy reports whether a summary has just these counts of files and rows, of data or of deletes.
func (t Totals) areStatedBy(s *meta.Snapshot, ofDeletes bool) bool {
	figures := []int{totalDataFiles, totalRecords}
	if ofDeletes {
		figures = []int{totalDeleteFiles, totalPositions, totalEqualities}
	}
	for _, i := range figures {
		if stated := s.Total(TotalKeys[i]); stated == table.Unknown || stated != t[i] {
			return false
		}
	}
	return true
}
