package compact

import (
	"cmp"

	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// A new delete file has the date of its oldest delete in its name, since its own commit is later.

// dateOf takes a delete that nobody has dated for one of unknown age.
func dateOf(d *scan.DeleteFile) scan.Date { return cmp.Or(d.Date, scan.UnknownDate) }

// ownDate is that of the deletes that name a file, or zero.
func (t *deletesTask) ownDate(f *table.File) (oldest scan.Date) {
	own, _ := t.Deletes.ScopedTo(f)
	for _, d := range own {
		oldest = scan.Earlier(oldest, dateOf(d))
	}
	return oldest
}

// equalityDate is that of a file's equality deletes from a sequence number on.
func (t *deletesTask) equalityDate(f *table.File, firstSequence int64) (oldest scan.Date) {
	for _, d := range t.Deletes.ApplyingTo([]*table.File{f}).List {
		if d.IsEquality && d.Sequence >= firstSequence {
			oldest = scan.Earlier(oldest, dateOf(d))
		}
	}
	return cmp.Or(oldest, scan.UnknownDate)
}

// arrivalDate is that of the first commit since the scan that may have deleted a row.
func (r *replace) arrivalDate(a *commit.Attempt) scan.Date {
	date := scan.Date{Ms: a.Parent.TimestampMs}
	for _, snapshot := range a.Base.Ancestry(a.Parent) {
		if snapshot.ID == r.Snapshot.ID {
			break
		}
		if operation := snapshot.Summary["operation"]; operation != "append" && operation != "replace" {
			date.Ms = min(date.Ms, snapshot.TimestampMs)
		}
	}
	return date
}
