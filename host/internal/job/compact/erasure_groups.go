package compact

import (
	"cmp"
	"context"
	"slices"

	"maintd/abi"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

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
