package simulate

import (
	"context"
	"math"

	"maintd/host/internal/table"
)

// withDeletes is the Compaction of a model whose deletes can be compacted apart from its data.
// A model keeps only counts of delete files, on the files that they apply to. So none is ever
// dangling, and a global one counts in each partition.
type withDeletes struct{ *model }

var _ table.DeleteCompactor = withDeletes{}

// deleteFigures takes the deletes that name no file for equality deletes.
func deleteFigures(files []*table.File) table.DeleteFigures {
	var figures table.DeleteFigures
	for _, f := range files {
		shared := fileOf(f).sharedDeletes
		figures.Equality = max(figures.Equality, int64(shared))
		figures.Surplus += int64(max(0, f.DeleteFiles-shared-1))
		figures.CountShare(f.Size, f.Rows, f.DeletedRows)
	}
	return figures
}

func (withDeletes) HasSurplusDeletes(files []*table.File, least int) bool {
	figures := deleteFigures(files)
	return figures.Equality+figures.Surplus >= int64(least)
}

func (withDeletes) SelectForDeletes(_ context.Context, choice table.DeleteChoice) (table.DeleteSelection, error) {
	selection := table.DeleteSelection{Taken: map[*table.File]bool{}}
	for _, f := range choice.Chosen {
		if f.DeleteFiles > 1 || fileOf(f).sharedDeletes > 0 {
			selection.Taken[f] = true
		}
	}
	return selection, nil
}

func (withDeletes) UnderGlobalDeletes([]*table.File) map[*table.Partition][]*table.File { return nil }

func (withDeletes) DanglingDeletes(context.Context) (int, error) { return 0, nil }

func (withDeletes) RemoveDanglingDeletes(context.Context, table.Origin) (int64, int, error) {
	return 0, 0, nil
}

// DeleteChanges is not part of a simulation's report.
func (withDeletes) DeleteChanges() table.DeleteChanges { return table.DeleteChanges{} }

// compactDeletes leaves a file with one delete file of its own, for all its dead rows.
func (f *file) compactDeletes() {
	f.named, f.sharedDeletes = f.dead, 0
	f.DeletedRows = int64(math.Round(f.dead))
	f.DeleteFiles = int(min(1, f.DeletedRows))
	f.place.partition.stale = true
}
