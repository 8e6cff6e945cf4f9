package compact

import (
	"context"
	"slices"

	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// A part of a deletes-only group has at most so many rows and files, unless it is one file. Its task
// holds a few bits for each row, and reads every shared delete file again.
const (
	deletesPartRows  = 1 << 26
	deletesPartFiles = 1000
)

var _ table.DeleteCompactor = (*compaction)(nil)

func isShared(d *scan.DeleteFile) bool { return d.Referenced == "" }

func (c *compaction) HasSurplusDeletes(files []*table.File, least int) bool {
	// This spares each of many partitions a list of all the global deletes.
	if slices.ContainsFunc(files, func(f *table.File) bool { return f.DeleteFiles > least }) {
		return true
	}
	surplus := len(c.Deletes.ApplyingTo(files).List)
	for _, f := range files {
		if own, _ := c.Deletes.ScopedTo(f); len(own) > 0 {
			surplus--
		}
	}
	return surplus >= least
}

func (c *compaction) UnderGlobalDeletes(files []*table.File) map[*table.Partition][]*table.File {
	bySpec := map[int][]*scan.DeleteFile{} // An unpartitioned spec has one partition.
	for _, d := range c.Deletes.All {
		if d.Scope == scan.GlobalScope {
			bySpec[d.Partition.Spec.ID] = append(bySpec[d.Partition.Spec.ID], d)
		}
	}
	reached := map[*table.Partition][]*table.File{}
	for id, deletes := range bySpec {
		index := scan.NewDeleteIndex(deletes)
		reached[deletes[0].Partition] = slices.DeleteFunc(slices.Clone(files), func(f *table.File) bool {
			return f.Partition.Spec.ID != id && !c.applies(index, f)
		})
	}
	return reached
}

// hasUntidyDeletes reports whether the deletes that name a file should be replaced, even if no more rows are deleted.
func (c *compaction) hasUntidyDeletes(f *table.File) bool {
	own, hasVector := c.Deletes.ScopedTo(f)
	return len(own) > 1 || len(own) == 1 && !hasVector && c.Metadata.FormatVersion > 2
}

func (c *compaction) SelectForDeletes(ctx context.Context, choice table.DeleteChoice) (table.DeleteSelection, error) {
	selection := table.DeleteSelection{Taken: map[*table.File]bool{}, Stuck: map[*table.File]bool{}}
	isDisputed, err := c.hasDisputedEntries(ctx)
	if err != nil {
		return selection, err
	}
	choice = c.withholdFirstVectors(choice, selection)
	opaque := slices.DeleteFunc(slices.Clone(choice.Available), c.canListDeletes)
	needed := c.Deletes.ApplyingTo(slices.Concat(choice.Withheld, opaque)).Has
	var droppable, staying []*scan.DeleteFile
	for _, d := range c.Deletes.ApplyingTo(choice.Chosen).List {
		switch {
		case !isShared(d):
		case needed[d] || isDisputed:
			staying = append(staying, d)
		default:
			droppable = append(droppable, d)
		}
		selection.IsGlobal = selection.IsGlobal || d.Scope == scan.GlobalScope
	}
	going, stuck := scan.NewDeleteIndex(droppable), scan.NewDeleteIndex(staying)
	for _, f := range choice.Available {
		if c.applies(going, f) {
			selection.Taken[f] = true
		}
	}
	for _, f := range choice.Chosen {
		if c.hasUntidyDeletes(f) && c.canListDeletes(f) {
			selection.Taken[f] = true
		} else if !selection.Taken[f] && c.applies(stuck, f) {
			selection.Stuck[f] = true
		}
	}
	c.takeFirstVectorsTogether(choice.Available, selection)
	return selection, nil
}

// canListDeletes is false for a file of an old spec whose partitions maintd cannot write.
func (c *compaction) canListDeletes(f *table.File) bool {
	return c.Layout.Specs[f.Partition.Spec.ID].CheckSupported() == nil
}

// applies reports whether any of some shared deletes applies to a file. They lack the
// file's vector, which would tell the index to ignore position deletes.
func (c *compaction) applies(shared *scan.DeleteIndex, f *table.File) bool {
	if f.DeleteFiles == 0 {
		return false
	}
	_, hasVector := c.Deletes.ScopedTo(f)
	return shared.FindShared(f, hasVector, nil).Files > 0
}

func (c *compaction) DanglingDeletes(ctx context.Context) (int, error) {
	if len(c.Deletes.All) == 0 {
		return 0, nil
	}
	dangling := len(c.Deletes.All) - len(c.Deletes.ApplyingTo(c.dataFiles()).List)
	if dangling == 0 {
		return 0, nil
	}
	if isDisputed, err := c.hasDisputedEntries(ctx); isDisputed || err != nil {
		return 0, err
	}
	return dangling, nil
}

func (c *compaction) hasDisputedEntries(ctx context.Context) (bool, error) {
	return scan.HasDisputedEntries(ctx, c.Reader, c.List.Files, c.dataFiles(), c.Deletes.All)
}

func (c *compaction) dataFiles() (files []*table.File) {
	for _, unit := range c.Units() {
		files = append(files, unit.Files...)
	}
	return files
}

// prepareDeletes divides a deletes-only group. Files of any partition may share a part, as each keeps its own.
func prepareDeletes(group table.Group) table.Prepared {
	group.Gain, group.Sort = table.GainCertain, nil
	var prepared table.Prepared
	for files := group.Files; len(files) > 0; {
		taken, rows := 1, files[0].Rows
		for ; taken < min(len(files), deletesPartFiles) && rows+files[taken].Rows <= deletesPartRows; taken++ {
			rows += files[taken].Rows
		}
		group.Files, files = slices.Clip(files[:taken]), files[taken:]
		prepared.Parts = append(prepared.Parts, group)
	}
	return prepared
}
