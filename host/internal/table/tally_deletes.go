package table

// DeleteFigures tell apart the delete files of an Iceberg table. Each is in at most one count.
// Those in none are the steady state: one position delete file or vector for each data file.
type DeleteFigures struct {
	// Equality counts the equality delete files.
	Equality int64
	// Surplus counts the position delete files that several data files share, and a data file's
	// own beyond its first.
	Surplus int64
	// Dangling counts those that are sure to apply to nothing. It goes by paths and sequence
	// numbers alone, so a compaction may find more.
	Dangling int64
	// MostDeleted has, for each bin of FineHistogram, the highest share of one data file's rows
	// that its own deletes remove.
	MostDeleted [len(TinyLimits) + len(SizeLimits) + 1]float64
}

// Add takes in the figures of other files, if there are any.
func (d *DeleteFigures) Add(other *DeleteFigures) {
	if other == nil {
		return
	}
	d.Equality += other.Equality
	d.Surplus += other.Surplus
	d.Dangling += other.Dangling
	for bin, share := range other.MostDeleted {
		d.MostDeleted[bin] = max(d.MostDeleted[bin], share)
	}
}

// CountShare notes a data file of which some rows are deleted.
func (d *DeleteFigures) CountShare(size, rows, deleted int64) {
	if rows <= 0 {
		return
	}
	bin, isTiny := TinyBin(size)
	if !isTiny {
		bin = len(TinyLimits) + SizeBin(size)
	}
	d.MostDeleted[bin] = max(d.MostDeleted[bin], float64(min(deleted, rows))/float64(rows))
}
