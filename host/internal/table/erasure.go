package table

import (
	"context"
	"time"
)

// A delete is unapplied while a live file still holds the row, or any of its values. That may be a data
// file behind a vector, a delete file or a newer run, and it may be the record of the delete itself, such as
// a retraction or an equality delete. The old version of an updated row counts as deleted. Where metadata
// can only tell that a file may hold such a row, it counts as holding one.
//
// The date of a delete is the time of the commit that first made it on the branch. A format gives dates in
// two places, Figures.OldestDelete and DeleteDater, and both keep to these rules:
//
//   - A date is never later than the truth. It stays when a writer or maintd merges a delete into another
//     vector, delete file or run, when its snapshot expires, and when a rollback brings the delete back.
//   - It is earlier than the truth only where that cannot be known. A format takes the date from the saved
//     tally, or else from the retained snapshots. Failing both, it takes the latest time that cannot be after
//     the delete, such as when the deleted row was written. If it has none, it gives LongAgo.
//   - Given the same saved tally, the two agree: the oldest of all the partitions' dates is one that an
//     Erase of the dated files, with the removal of dangling deletes, does away with.
//   - What must be remembered goes into Tally.Saved, under a version of its own. A tally that was saved
//     without dates stays valid, and costs one walk through the history.
//   - Cost follows what was committed since the saved tally. A table without deletes costs no further request.
//
// WithErasureDeadline relaxes the second and third of these.

// LongAgo dates a delete of which nothing is known but that it happened. It is before every deadline.
var LongAgo = time.UnixMilli(1).UTC()

// DeleteDater is a Scan that can tell since when its files have held deleted rows.
type DeleteDater interface {
	// DateDeletes reads only metadata. Saved is the Tally.Saved of the branch. It may be nil,
	// unreadable, or of an earlier or later snapshot than the scanned one, or of another history.
	DateDeletes(ctx context.Context, saved []byte) (DeleteDates, error)
}

// DeleteDates has the files of a scan that have unapplied deletes. The keys are those of Scan.Units.
//
// The job rewrites each file that is overdue in a Group that names it in Erase. In a SortedRuns unit, that
// group is the whole bucket with the top OutputLevel. In an Ordered unit, its files are neighbours. It may be
// a single file. A file that a format cannot rewrite is dated all the same, so that the user hears of it.
type DeleteDates map[*File]DeleteDate

// DeleteDate is when the oldest unapplied deletes of one file were made. A zero time stands for none.
type DeleteDate struct {
	// Held is for the deletes that only a rewrite of the file does away with.
	Held time.Time
	// Shared is for Iceberg's delete files that do not name the file, and may turn out to hold none of
	// its rows. A compaction of deletes replaces them by deletes that are Held, under the same date.
	Shared time.Time
}

// Oldest returns the earlier of the two dates.
func (d DeleteDate) Oldest() time.Time { return Earlier(d.Held, d.Shared) }

// Earlier returns the earlier of two dates, where a zero time stands for none.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

type hasDeadlineKey struct{}

// WithErasureDeadline tells a Tallier whether a deadline may rest on its dates. If none does, it may give
// earlier dates that cost less, which need not agree with those of a DeleteDater.
func WithErasureDeadline(ctx context.Context, hasDeadline bool) context.Context {
	return context.WithValue(ctx, hasDeadlineKey{}, hasDeadline)
}

// ErasureDeadlineOf returns what WithErasureDeadline was given.
func ErasureDeadlineOf(ctx context.Context) (hasDeadline, isKnown bool) {
	hasDeadline, isKnown = ctx.Value(hasDeadlineKey{}).(bool)
	return hasDeadline, isKnown
}
