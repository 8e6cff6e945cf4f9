package erasure

import (
	"context"
	"time"

	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/table"
)

// A guess is the latest time that cannot be after a delete whose commit was not seen.

const (
	// A file's creation time is in its writer's time zone, which nothing records.
	mostAhead, mostBehind = 14 * time.Hour, 12 * time.Hour
	// longestMerge is the most that is taken to lie between a compaction's plan and its outputs.
	longestMerge = 24 * time.Hour
)

// earliestCreation is long before any other time if the file records none.
func earliestCreation(f *file) time.Time { return f.created.Add(-mostAhead) }

// firstWriteIn bounds the writes in a file of a primary-key bucket. A merged file's own time says nothing of them.
// But a merge takes all the runs beneath its level, so they came after the plan for any file at a higher one.
func (r rules) firstWriteIn(f *file, bucket []*file) (bound time.Time) {
	if r.Postpones && !isPostponed(f.bucket) {
		return time.Time{}
	}
	if !f.isMerged {
		return earliestCreation(f)
	}
	for _, other := range bucket {
		if planned := earliestCreation(other).Add(-longestMerge); other.Level > f.Level && planned.After(bound) {
			bound = planned
		}
	}
	return bound
}

// firstDeleteIn bounds the deletes in a file's vector.
func (r rules) firstDeleteIn(f *file) time.Time {
	switch {
	case r.Postpones || r.HasEvolution && f.isMerged: // The delete may be far older than the file.
		return time.Time{}
	case r.IsKeyed && f.isMerged: // The delete may have waited at level 0 while the file was written.
		return earliestCreation(f).Add(-longestMerge)
	default:
		return earliestCreation(f)
	}
}

// guess turns a bound into a date, for a delete of a file that a snapshot has.
func (t *tracker) guess(bound time.Time, f *file, s *meta.Snapshot) date {
	created := t.tableCreated()
	// A copy of a table has files, and so deletes, from before its first schema.
	isCopy := created.After(f.created.Add(mostBehind)) || created.After(s.Time())
	if created.After(bound) && !isCopy {
		bound = created
	}
	return date{Millis: min(max(bound.UnixMilli(), table.LongAgo.UnixMilli()), dateOf(s).Millis), isGuess: true}
}

// readCreation returns when the table was created. It is zero if that cannot be read, which only makes guesses earlier.
func readCreation(ctx context.Context, schemas *meta.SchemaHistory) time.Time {
	first, err := schemas.Get(ctx, 0)
	if err != nil {
		return time.Time{}
	}
	return first.Created
}
