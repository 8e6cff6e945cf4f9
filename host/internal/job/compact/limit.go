package compact

import (
	"cmp"
	"slices"

	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

var beyondLimit = table.Skip{Code: "job_limit", Reason: "beyond the bytes that one job may rewrite; a later job takes them"}

// withinLimit returns those of a group's files that the job has room for, after
// the bytes that are planned already, and skips the rest. Only the first group is
// cut, and it passes the limit if no part of it within the limit would gain.
func (p *Plan) withinLimit(group table.Group, indivisible bool, planned int64) []*table.File {
	limit, fitting := p.request.MaxBytes, group.Files
	switch {
	case limit == 0 || planned+job.TotalSize(group.Files) <= limit:
	case planned > 0:
		fitting = nil
	case !indivisible && group.Sort == nil:
		fitting = cut(group, limit)
	}
	if len(fitting) < len(group.Files) {
		taken := make(map[*table.File]bool, len(fitting))
		for _, file := range fitting {
			taken[file] = true
		}
		p.Backlog = true
		p.Skipped.Add(beyondLimit, slices.DeleteFunc(slices.Clone(group.Files), func(f *table.File) bool { return taken[f] })...)
	}
	return fitting
}

// cut takes the longest stretch of files that fits, the smallest if their order
// is free. So a backlog is worked off before any output is merged again.
func cut(group table.Group, limit int64) []*table.File {
	files := group.Files
	if group.Unit.Order == table.Unordered {
		files = slices.SortedStableFunc(slices.Values(files), func(a, b *table.File) int { return cmp.Compare(a.Size, b.Size) })
	}
	var first, end int
	var bytes int64
	for from, to := 0, 1; to <= len(files); to++ {
		for bytes += files[to-1].Size; bytes > limit; from++ {
			bytes -= files[from].Size
		}
		if to-from > end-first {
			first, end = from, to
		}
	}
	for part := group; end <= len(files); end++ {
		part.Files = files[first:end]
		if promisesGain(part, expectedOutputs(job.TotalSize(part.Files), part.Sizes)) {
			return part.Files
		}
	}
	return group.Files
}
