package compact

import (
	"context"
	"fmt"
	"slices"
	"time"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

// An erasure rewrites the files that hold rows deleted before a deadline, whatever the planner says. A
// shared delete only may match a file. So it is compacted first, and a second plan then knows which
// files really hold its rows.

// overduePrefix begins the reason of a skip that keeps an erasure from being done.
const overduePrefix = "their deletes are past the erasure deadline, but "

const secondPassWarning = "shared deletes that are past the erasure deadline are compacted first; " +
	"it takes another compaction to rewrite the files that hold their rows"

// erasure is the files of a scan that are past the deadline. The zero value has none.
type erasure struct {
	within time.Duration
	// held are rewritten, and shared have their deletes compacted.
	held, shared map[*table.File]bool
}

// dateDeletes goes by what the state remembers of the branch.
func dateDeletes(ctx context.Context, run *job.Run, scan table.Scan, branch string) (table.DeleteDates, error) {
	dater, ok := scan.(table.DeleteDater)
	if !ok {
		return nil, fault.Unsupportedf("the deletes of this table cannot be dated, so there is no erasure deadline for it")
	}
	dates, err := dater.DateDeletes(ctx, job.SavedTally(ctx, run.State, run.Target.Table, branch))
	if err != nil {
		return nil, fmt.Errorf("dating the table's deletes: %w", err)
	}
	return dates, nil
}

// findOverdue returns the zero value unless the request has a deadline.
func findOverdue(ctx context.Context, run *job.Run, scan table.Scan, request Request) (erasure, error) {
	if request.EraseWithin == nil {
		return erasure{}, nil
	}
	dates, err := dateDeletes(ctx, run, scan, request.Branch)
	if err != nil {
		return erasure{}, err
	}
	e := erasure{within: *request.EraseWithin, held: map[*table.File]bool{}, shared: map[*table.File]bool{}}
	deadline := time.Now().Add(-e.within)
	// With no time to wait, a writer's clock that is ahead must not spare a row either.
	isOverdue := func(date time.Time) bool { return !date.IsZero() && (e.within == 0 || !date.After(deadline)) }
	for file, date := range dates {
		if isOverdue(date.Held) {
			e.held[file] = true
		}
		if isOverdue(date.Shared) {
			e.shared[file] = true
		}
	}
	return e, nil
}

// keepDates lets the format pass the dates of deletes on to the files that take them in.
func (p *Plan) keepDates(ctx context.Context, run *job.Run, scan table.Scan) error {
	_, canDate := scan.(table.DeleteDater)
	isNeeded := slices.ContainsFunc(p.Groups, func(g Group) bool { return g.DeletesOnly })
	if !canDate || !isNeeded || p.request.EraseWithin != nil || p.request.MetadataOnly {
		return nil
	}
	_, err := dateDeletes(ctx, run, scan, p.request.Branch)
	return err
}

// toErase returns the Erase of a group that is rewritten. A part of a bucket is an ordinary merge,
// since the older runs keep their rows.
func (e erasure) toErase(group table.Group) []string {
	if group.Unit.Order == table.SortedRuns && len(group.Files) < len(group.Unit.Files) {
		return nil
	}
	return locationsIn(e.held, group.Files)
}

func (e erasure) isIn(unit *table.Unit) bool {
	return slices.ContainsFunc(unit.Files, func(f *table.File) bool { return e.held[f] })
}

// blameBadFiles counts a bad file as overdue if its bucket is, since it keeps the bucket from being merged whole.
func (e erasure) blameBadFiles(units []table.Unit, selected selection) {
	for i := range units {
		unit := &units[i]
		if bad := selected.firstBad(unit.Files); bad != nil && unit.Order == table.SortedRuns && e.isIn(unit) {
			e.held[bad] = true
		}
	}
}

func locationsIn(set map[*table.File]bool, files []*table.File) (locations []string) {
	for _, file := range files {
		if set[file] {
			locations = append(locations, file.Location)
		}
	}
	return locations
}
