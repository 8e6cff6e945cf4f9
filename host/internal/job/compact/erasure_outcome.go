package compact

import (
	"context"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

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
