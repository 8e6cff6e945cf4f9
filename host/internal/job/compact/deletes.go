package compact

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"maintd/abi"
	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

// A deletes-only group gives each of its data files one delete file, and rewrites no data. It is planned
// last, since a delete file goes only if every data file that needs it is in such a group or is rewritten.

var (
	tidyDeletes   = table.Skip{Code: "tidy_deletes", Reason: "they have no deletes to convert or merge"}
	sharedDeletes = table.Skip{
		Code: "shared_deletes", Reason: "their delete files would stay, because files that are left out or cannot be read need them too",
	}
)

// deleteWishes holds the reason for each file whose deletes should be compacted.
type deleteWishes map[*table.File]string

// planDeletes adds the deletes-only groups, given those that the planner has asked for.
func (p *Plan) planDeletes(ctx context.Context, scan table.Scan, selected selection, wishes deleteWishes) (err error) {
	compactor, ok := p.compaction.(table.DeleteCompactor)
	if !ok {
		return nil
	}
	if p.DanglingDeletes, err = compactor.DanglingDeletes(ctx); err != nil {
		return err
	}
	if isWanted := p.request.Options.RemoveDanglingDeletes; isWanted != nil && !*isWanted {
		p.keepsDeletes, p.DanglingDeletes = p.DanglingDeletes > 0, 0
	}
	units := scan.Units()
	choice := p.divideForDeletes(units, selected)
	if err := p.addPiledUp(compactor, choice.Available, selected, wishes); err != nil || len(wishes) == 0 {
		return err
	}
	p.heedRivalRewrite(scan, &choice, wishes)
	choice.Chosen = slices.DeleteFunc(slices.Clone(choice.Available), func(f *table.File) bool { return wishes[f] == "" })
	selection, err := compactor.SelectForDeletes(ctx, choice)
	if err != nil {
		return err
	}
	var taken, stuck []*table.File
	for _, file := range choice.Available {
		if selection.Taken[file] {
			taken = append(taken, file)
		} else if selection.Stuck[file] {
			stuck = append(stuck, file)
		}
	}
	p.Skipped.Remove(slices.Concat(taken, stuck)...)
	if len(stuck) > 0 {
		p.Skipped.Add(sharedDeletes, stuck...)
	}
	if selection.IsGlobal && len(taken) > 0 { // A task for each partition would read those deletes again and again.
		units = []table.Unit{*unitOf(taken)}
	}
	return p.addDeleteGroups(units, selection.Taken, wishes)
}

// unitOf stands in for the units of a deletes-only group, whose files may be of any partitions.
func unitOf(files []*table.File) *table.Unit {
	return &table.Unit{Partition: files[0].Partition, Bucket: table.Unknown, Files: files}
}

// divideForDeletes takes the files that have deletes and are not rewritten. A policy's choice of
// partitions does not hold any back, as one delete file can apply to all partitions.
func (p *Plan) divideForDeletes(units []table.Unit, selected selection) (choice table.DeleteChoice) {
	if p.request.arePartitionsAdvised {
		selected.partitions = nil
	}
	isRewritten := map[*table.File]bool{}
	for _, group := range p.Groups {
		for _, part := range group.tasks {
			for _, file := range part.Files {
				isRewritten[file] = true
			}
		}
	}
	for _, unit := range units {
		for _, file := range unit.Files {
			switch {
			case !hasDeletes(file) || isRewritten[file]:
			case selected.withholds(file) == nil:
				choice.Available = append(choice.Available, file)
			default:
				choice.Withheld = append(choice.Withheld, file)
			}
		}
	}
	return choice
}

// addPiledUp wishes for the files of each selected partition whose deletes have reached its threshold.
func (p *Plan) addPiledUp(compactor table.DeleteCompactor, files []*table.File, selected selection, wishes deleteWishes) error {
	byPartition := map[*table.Partition][]*table.File{}
	for _, file := range files {
		if selected.withholds(file) == nil {
			byPartition[file.Partition] = append(byPartition[file.Partition], file)
		}
	}
	if p.request.arePartitionsAdvised {
		// A policy sees global deletes in the partition that lists them, which may have no data.
		for partition, reached := range compactor.UnderGlobalDeletes(files) {
			if selected.partitions.Match(partition) {
				byPartition[partition] = reached
			}
		}
	}
	for partition, files := range byPartition {
		threshold, err := p.request.deletesThreshold(partition)
		if err != nil {
			return err
		}
		reason := "only deletes were asked for"
		if !p.request.DeletesOnly {
			if threshold == 0 || !compactor.HasSurplusDeletes(files, threshold) {
				p.keepsDeletes = p.keepsDeletes || p.request.isDeletesThresholdChosen && compactor.HasSurplusDeletes(files, 1)
				continue
			}
			reason = "at least " + text.Count(threshold, "delete file") + " can go without a rewrite"
		}
		for _, file := range files {
			if wishes[file] == "" {
				wishes[file] = reason
			}
		}
	}
	return nil
}

// deletesThreshold is the job's option, or what a policy advises for a partition if no user has chosen.
func (request Request) deletesThreshold(partition *table.Partition) (int, error) {
	advised, isAdvised := request.Advice.OptionIn(partition, job.CompactDeletesOption)
	if !isAdvised || request.isDeletesThresholdChosen {
		return request.Options.DeletesThreshold, nil
	}
	threshold, err := strconv.Atoi(advised)
	if err != nil || threshold < 0 {
		return 0, fmt.Errorf("the policy gives %s as %q; it must be a whole number from 0", job.CompactDeletesOption, advised)
	}
	return threshold, nil
}

// addDeleteGroups makes a group of each part, so that workers can share a large partition.
func (p *Plan) addDeleteGroups(units []table.Unit, isTaken map[*table.File]bool, wishes deleteWishes) error {
	var index int
	inPartition := map[*table.Partition]int{}
	for _, group := range p.Groups {
		partition := group.tasks[0].Unit.Partition
		index, inPartition[partition] = max(index, group.Index), max(inPartition[partition], group.PartitionIndex)
	}
	for i := range units {
		unit := &units[i]
		files := slices.DeleteFunc(slices.Clone(unit.Files), func(f *table.File) bool { return !isTaken[f] })
		if len(files) == 0 {
			continue
		}
		prepared, err := p.compaction.Prepare(table.Group{Unit: unit, Files: files, DeletesOnly: true})
		if err != nil {
			return err
		}
		for _, part := range prepared.Parts {
			part.Unit = unitOf(part.Files)
			partition := part.Unit.Partition
			index++
			inPartition[partition]++
			group := Group{
				Index: index, PartitionIndex: inPartition[partition], Partition: partition.Map(), Place: Place(part.Unit),
				Reason: wishes.reasonFor(part.Files), DeletesOnly: true,
			}
			if slices.ContainsFunc(part.Files, func(f *table.File) bool { return f.Partition != partition }) {
				group.Partition, group.Place = map[string]*string{}, "(several partitions)"
			}
			part.Erase = locationsIn(p.request.overdue.shared, part.Files)
			group.add(part, 0)
			p.Groups = append(p.Groups, group)
			p.TotalGroupCount++
		}
	}
	return nil
}

func (wishes deleteWishes) reasonFor(files []*table.File) string {
	for _, file := range files {
		if reason := wishes[file]; reason != "" {
			return reason
		}
	}
	return "they share delete files with another group"
}

// takeDeleteWishes takes the deletes-only groups out of a planner's answer. Their files count
// as tidy until the format has said which of them gain.
func (p *Plan) takeDeleteWishes(answer *abi.Plan, offered offer) deleteWishes {
	wishes := deleteWishes{}
	answer.Groups = slices.DeleteFunc(answer.Groups, func(group abi.Group) bool {
		if !group.DeletesOnly {
			return false
		}
		files := offered.at(group.Files)
		for _, file := range files {
			wishes[file] = group.Reason
		}
		p.Skipped.Add(tidyDeletes, files...)
		answer.TotalGroupCount--
		return true
	})
	return wishes
}

// rewriteNothing stands in for the planner under DeletesOnly.
func (p *Plan) rewriteNothing(scan table.Scan, selected selection) (*abi.Plan, offer, error) {
	if _, ok := p.compaction.(table.DeleteCompactor); !ok {
		return nil, offer{}, fault.Unsupportedf("--deletes-only is for Iceberg tables: Paimon keeps one deletion vector " +
			"for each file, and has no delete files to merge. To apply its deletes, use --full")
	}
	offered := makeOffer(scan.Units(), selected, &p.Skipped)
	if len(offered.files) > 0 {
		p.Skipped.Add(tidyDeletes, offered.files...)
	}
	return &abi.Plan{}, offered, nil
}

// removeDanglingDeletes makes a commit of its own. By default it is needed only if the job has made no other.
func removeDanglingDeletes(ctx context.Context, run *job.Run, plan *Plan, origin table.Origin, result *Result) error {
	compactor, ok := plan.compaction.(table.DeleteCompactor)
	isNeeded := plan.DanglingDeletes > 0 && len(result.SnapshotIDs) == 0
	if isWanted := plan.request.Options.RemoveDanglingDeletes; isWanted != nil {
		isNeeded = *isWanted
	}
	if !ok || !isNeeded {
		return nil
	}
	if len(result.SnapshotIDs) == 0 {
		if err := run.AwaitTurn(ctx); err != nil {
			return err
		}
	}
	id, removed, err := compactor.RemoveDanglingDeletes(ctx, origin)
	if err != nil {
		return fmt.Errorf("removing dangling deletes: %w", err)
	}
	result.DanglingDeletesRemoved = removed
	result.DeleteFilesRemoved += removed
	if removed > 0 {
		result.SnapshotIDs = append(result.SnapshotIDs, strconv.FormatInt(id, 10))
	}
	return nil
}
