package compact

import (
	"cmp"
	"slices"

	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

var beyondLimit = table.Skip{Code: "job_limit", Reason: "beyond the bytes that one job may rewrite; a later job takes them"}

func (p *Plan) hasRoom(planned int64, files []*table.File) bool {
	return p.request.MaxBytes == 0 || planned+job.TotalSize(files) <= p.request.MaxBytes
}

// withinLimit returns those of a group's files that the job has room for, after
// the bytes that are planned already, and skips the rest. Only the first group is
// cut, and it passes the limit if no part of it within the limit would gain.
func (p *Plan) withinLimit(group table.Group, prepared table.Prepared, planned int64) []*table.File {
	limit, fitting := p.request.MaxBytes, group.Files
	switch {
	case p.hasRoom(planned, group.Files):
	case planned > 0:
		fitting = nil
	case prepared.Indivisible:
	case group.Sort != nil:
		// A sort that was asked for always counts as a gain, so sorting pieces would never end.
	case slices.ContainsFunc(prepared.Parts, func(part table.Group) bool { return part.KeepsOrder }):
		fitting = cutOldest(group, limit)
	default:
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

// inCommitOrder is for dividing the files of a sorted table. Keys often grow with time, and
// the outputs of files that were committed together then do not overlap the other files.
func inCommitOrder(files []*table.File) []*table.File {
	return slices.SortedStableFunc(slices.Values(files), func(a, b *table.File) int {
		// An output shares its sequence number with the last commit before it.
		return cmp.Or(cmp.Compare(a.MinSequence, b.MinSequence), a.Created.Compare(b.Created))
	})
}

// cutOldest takes the oldest stretch of files that fits and gains something, if there is one.
func cutOldest(group table.Group, limit int64) []*table.File {
	files, part := inCommitOrder(group.Files), group
	var end int
	var bytes int64
	for first, oldest := range files {
		for ; end == first || end < len(files) && bytes+files[end].Size <= limit; end++ {
			bytes += files[end].Size
		}
		part.Files = files[first:end]
		if bytes <= limit && promisesGain(part, expectedOutputs(bytes, part.Sizes)) {
			return part.Files
		}
		bytes -= oldest.Size
	}
	return cut(group, limit)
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

// spillFactor allows for rows that are several times larger on the spill disk than in
// Parquet, and for a merge in several passes.
const spillFactor = 8

// withinSpill divides the parts that are too large to sort in the spill space. Nobody asked
// for their order, so it must not make a job fail that would otherwise succeed.
func (p *Plan) withinSpill(parts []table.Group) []table.Group {
	var divided []table.Group
	for _, part := range parts {
		most := max(cmp.Or(p.request.spillSize, rewrite.DefaultSpillSize)/spillFactor, 2*part.Sizes.Max, 1)
		if part.KeepsOrder && job.TotalSize(part.Files) > most {
			divided = append(divided, divide(part, most)...)
		} else {
			divided = append(divided, part)
		}
	}
	return divided
}

// divide makes parts of about equal size, which pass most by less than one file.
func divide(whole table.Group, most int64) []table.Group {
	total := job.TotalSize(whole.Files)
	share := total/((total-1)/most+1) + 1
	var parts []table.Group
	var taken int64
	for _, file := range inCommitOrder(whole.Files) {
		if taken >= int64(len(parts))*share {
			part := whole
			part.Files = nil
			parts = append(parts, part)
		}
		last := &parts[len(parts)-1]
		last.Files = append(last.Files, file)
		taken += file.Size
	}
	return parts
}
