package compact

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"maintd/abi"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/text"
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

// addErasures puts groups for the overdue files in front of the planner's, so that they get the job's bytes first.
func (p *Plan) addErasures(ctx context.Context, scan table.Scan, selected selection, answer *abi.Plan, offered *offer) error {
	if p.request.EraseWithin == nil {
		return nil
	}
	if err := p.rewriteStuckFiles(ctx, scan, selected); err != nil {
		return err
	}
	p.offerOtherPartitions(scan.Units(), selected, offered)
	p.request.overdue.blameBadFiles(scan.Units(), selected)
	planned := len(answer.Groups)
	isWholeBucket := p.request.overdue.buckets(*offered)
	answer.Groups = slices.DeleteFunc(answer.Groups, func(group abi.Group) bool {
		return isWholeBucket[group.Unit] || p.request.overdue.cutsRows(*offered, group)
	})
	size := min(scan.Info().TargetFileSize, cmp.Or(answer.WriteMaxFileSize, scan.Info().TargetFileSize))
	groups := p.request.overdue.groups(*offered, isWholeBucket, answer.Groups, size)
	takeFromSkips(answer, groups)
	answer.Groups = append(groups, answer.Groups...)
	answer.TotalGroupCount = max(answer.TotalGroupCount, planned) - planned + len(answer.Groups)
	renumber(answer.Groups, *offered)
	return nil
}

// rewriteStuckFiles is for files whose shared deletes cannot be compacted, since a withheld file needs
// them too, or another engine rewrites the table.
func (p *Plan) rewriteStuckFiles(ctx context.Context, scan table.Scan, selected selection) error {
	overdue := p.request.overdue
	compactor, ok := p.compaction.(table.DeleteCompactor)
	if !ok || len(overdue.shared) == 0 {
		return nil
	}
	choice := p.divideForDeletes(scan.Units(), selected)
	unreadable := len(choice.Withheld)
	p.heedRivalRewrite(scan, &choice, nil)
	for _, file := range choice.Withheld[unreadable:] {
		if overdue.shared[file] {
			overdue.held[file] = true
		}
	}
	if len(choice.Withheld) == 0 {
		return nil
	}
	choice.Chosen = slices.DeleteFunc(slices.Clone(choice.Available), func(f *table.File) bool { return !overdue.shared[f] })
	selection, err := compactor.SelectForDeletes(ctx, choice)
	for file := range selection.Stuck {
		overdue.held[file] = true
	}
	return err
}

// offerOtherPartitions adds the stuck files beyond a policy's partitions, as a policy sees a global delete
// only in the partition that lists it. Those that cannot be rewritten get their own reason.
func (p *Plan) offerOtherPartitions(units []table.Unit, selected selection, offered *offer) {
	overdue := p.request.overdue
	if !p.request.arePartitionsAdvised || len(overdue.shared) == 0 {
		return
	}
	anywhere := selected
	anywhere.partitions = nil
	var reached []*table.File
	var withheld job.Skips
	for i := range units {
		unit, first := &units[i], len(offered.files)
		for _, file := range unit.Files {
			if !overdue.shared[file] || selected.withholds(file) != &outsidePartitions {
				continue
			}
			if why := anywhere.withholds(file); why != nil {
				withheld.Add(*why, file)
				reached = append(reached, file)
			} else if overdue.held[file] {
				offered.files = append(offered.files, file)
				reached = append(reached, file)
			}
		}
		if count := len(offered.files) - first; count > 0 {
			offered.stretches = append(offered.stretches, stretch{unit, first, count, unit.MaxLevel})
		}
	}
	p.Skipped.Remove(reached...)
	p.Skipped = append(p.Skipped, withheld...)
}

// buckets returns the primary-key buckets that are offered whole and have an overdue file, by their index in the offer.
func (e erasure) buckets(offered offer) map[int]bool {
	chosen := map[int]bool{}
	for i, s := range offered.stretches {
		if s.unit.Order == table.SortedRuns && s.count == len(s.unit.Files) && e.isIn(s.unit) {
			chosen[i] = true
		}
	}
	return chosen
}

// cutsRows reports whether a planner's group has only some of the files that share overdue rows.
func (e erasure) cutsRows(offered offer, group abi.Group) bool {
	isTaken := map[int]bool{}
	for _, i := range group.Files {
		isTaken[i] = true
	}
	return slices.ContainsFunc(group.Files, func(i int) bool {
		lacksPrevious := offered.files[i].SharesRows && !isTaken[i-1]
		lacksNext := i+1 < len(offered.files) && offered.files[i+1].SharesRows && !isTaken[i+1]
		return e.held[offered.files[i]] && (lacksPrevious || lacksNext)
	})
}

// groups packs the overdue files that the planner has left, up to a size.
func (e erasure) groups(offered offer, isWholeBucket map[int]bool, planned []abi.Group, size int64) (groups []abi.Group) {
	isPlanned := map[int]bool{}
	for _, group := range planned {
		for _, i := range group.Files {
			isPlanned[i] = !group.DeletesOnly
		}
	}
	reason := "they hold rows that were deleted over " + text.Duration(e.within) + " ago"
	for unit, s := range offered.stretches {
		isBucket := s.unit.Order == table.SortedRuns
		var open *abi.Group
		var bytes int64
		for i := s.first; i < s.first+s.count; i++ {
			file := offered.files[i]
			if isBucket && !isWholeBucket[unit] || !isBucket && (!e.held[file] || isPlanned[i]) {
				if s.unit.Order == table.Ordered {
					open = nil
				}
				continue
			}
			if open == nil || !isBucket && !file.SharesRows && bytes+file.Size > size {
				groups = append(groups, abi.Group{Unit: unit, Reason: reason})
				open, bytes = &groups[len(groups)-1], 0
			}
			if isBucket {
				open.OutputLevel = s.maxLevel
			}
			open.Files, bytes = append(open.Files, i), bytes+file.Size
		}
	}
	return groups
}

// takeFromSkips takes the files of some groups out of an answer's skips and deletes-only groups.
func takeFromSkips(answer *abi.Plan, groups []abi.Group) {
	taken := map[int]bool{}
	for _, group := range groups {
		for _, i := range group.Files {
			taken[i] = true
		}
	}
	others := func(files []int) []int {
		return slices.DeleteFunc(slices.Clone(files), func(i int) bool { return taken[i] })
	}
	for i := range answer.Skipped {
		answer.Skipped[i].Files = others(answer.Skipped[i].Files)
	}
	for i := range answer.Groups {
		answer.Groups[i].Files = others(answer.Groups[i].Files)
	}
	answer.Skipped = slices.DeleteFunc(answer.Skipped, func(skip abi.Skip) bool { return len(skip.Files) == 0 })
	answer.Groups = slices.DeleteFunc(answer.Groups, func(group abi.Group) bool { return len(group.Files) == 0 })
}

func renumber(groups []abi.Group, offered offer) {
	inPartition := map[*table.Partition]int{}
	for i := range groups {
		partition := offered.stretches[groups[i].Unit].unit.Partition
		inPartition[partition]++
		groups[i].Index, groups[i].PartitionIndex = i+1, inPartition[partition]
	}
}

// addWishes asks for the overdue shared deletes to be compacted.
func (e erasure) addWishes(wishes deleteWishes) {
	for file := range e.shared {
		wishes[file] = "they may hold rows that were deleted over " + text.Duration(e.within) + " ago"
	}
}

// reportOverdue says what the plan leaves of the erasure, and why.
func (p *Plan) reportOverdue() {
	overdue := p.request.overdue
	isLeft := map[string]bool{}
	for _, files := range []map[*table.File]bool{overdue.held, overdue.shared} {
		for file := range files {
			isLeft[file.Location] = true
		}
	}
	for _, group := range p.Groups {
		for _, part := range group.tasks {
			for _, file := range part.Files {
				p.NeedsSecondPass = p.NeedsSecondPass || part.DeletesOnly && overdue.shared[file]
				isLeft[file.Location] = isLeft[file.Location] && part.DeletesOnly && overdue.held[file]
			}
		}
	}
	var obstacles job.Skips
	for i := range p.Skipped {
		skip := &p.Skipped[i]
		left := slices.DeleteFunc(slices.Clone(skip.Files), func(location string) bool { return !isLeft[location] })
		if len(left) == 0 || !p.isObstacle(skip.Code) {
			continue
		}
		skip.Files = slices.DeleteFunc(skip.Files, func(location string) bool { return isLeft[location] })
		obstacles = append(obstacles, job.Skip{Code: skip.Code, Reason: overduePrefix + skip.Reason, Files: left})
	}
	p.Skipped = append(slices.DeleteFunc(p.Skipped, func(skip job.Skip) bool { return len(skip.Files) == 0 }), obstacles...)
	if len(obstacles) > 0 {
		p.Warnings = append(p.Warnings, mainReason(obstacles))
	}
	if p.NeedsSecondPass {
		p.Backlog = true
		p.Warnings = append(p.Warnings, secondPassWarning)
	}
}

// isObstacle is false for files that a later job takes, or that a user has left out of this one.
func (p *Plan) isObstacle(code string) bool {
	isOfRule := code == outsideFilter.Code && p.request.Advice != nil
	return isOfRule || code != beyondLimit.Code && !slices.Contains(unaskedCodes, code)
}

func keepsFromErasing(skip job.Skip) bool { return strings.HasPrefix(skip.Reason, overduePrefix) }

// Unerased implements job.Eraser.
func (result *Result) Unerased() string {
	if !slices.ContainsFunc(result.Skipped, keepsFromErasing) {
		return ""
	}
	return mainReason(result.Skipped)
}

// finishErasure is the second pass of a job that a user has asked for. The daemon plans that as a job of its own.
func finishErasure(ctx context.Context, run *job.Run, first *Plan, done *Result) (*Result, error) {
	request := first.request
	request.erasesOnly, request.SnapshotID, request.Shadow = true, nil, nil
	request.BadFiles = slices.Concat(request.BadFiles, done.badFiles)
	before := run.Outcome
	plan, err := MakePlan(ctx, run, request)
	if err == nil {
		var more *Result
		if more, err = Execute(ctx, run, plan, run.StartReading("erasing", plan.Bytes())); more != nil {
			done.add(more)
			run.Outcome.FilesRemoved += before.FilesRemoved
			run.Outcome.FilesAdded += before.FilesAdded
			run.Outcome.BytesWritten += before.BytesWritten
		}
		run.Outcome.Bytes += plan.Bytes()
	}
	if err != nil && len(done.SnapshotIDs) > 0 && fault.ClassOf(err) != fault.Unknown {
		err = fault.Errorf(fault.Partial, "partly done: the deletes are compacted, but the files that hold their rows are not all rewritten: %w", err)
	}
	return done, err
}

// add takes in the result of a second pass, which has the last word on what is left.
func (result *Result) add(more *Result) {
	result.Tasks += more.Tasks
	result.FilesRemoved += more.FilesRemoved
	result.FilesAdded += more.FilesAdded
	result.DanglingDeletesRemoved += more.DanglingDeletesRemoved
	result.DeleteTasks += more.DeleteTasks
	result.DeleteBytesAdded += more.DeleteBytesAdded
	result.DeleteFilesRemoved += more.DeleteFilesRemoved
	result.DeleteFilesAdded += more.DeleteFilesAdded
	result.BytesRemoved += more.BytesRemoved
	result.BytesAdded += more.BytesAdded
	result.RowsWritten += more.RowsWritten
	result.FailedGroups += more.FailedGroups
	result.DurationMs += more.DurationMs
	result.SnapshotIDs = append(result.SnapshotIDs, more.SnapshotIDs...)
	result.Skipped = more.Skipped
	result.Warnings = slices.DeleteFunc(slices.Clone(result.Warnings), func(warning string) bool {
		return warning == secondPassWarning || slices.Contains(more.Warnings, warning)
	})
	result.Warnings = append(result.Warnings, more.Warnings...)
}
