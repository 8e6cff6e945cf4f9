package compact

import (
	"context"
	"slices"

	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/format/paimon/totals"
	"maintd/host/internal/table"
)

// DateDeletes implements table.DeleteDater.
func (s compactableScan) DateDeletes(ctx context.Context, saved []byte) (table.DeleteDates, error) {
	return totals.DateDeletes(ctx, s.Scan, saved)
}

var (
	skipFixedRows = &table.Skip{
		Code: "row_ids",
		Reason: "under data evolution a row's id is its position, so a rewrite keeps deleted rows; " +
			"run Paimon's materialize_deletion_vectors",
	}
	skipDedicated = &table.Skip{
		Code:   "dedicated_files",
		Reason: "blob or vector files have the old values, and maintd does not rewrite those; compact them with Paimon",
	}
	skipPartOfBucket = &table.Skip{
		Code: "part_of_bucket", Reason: "only a merge of the whole bucket removes its deleted rows",
	}
)

// shareErase leaves each part of a group only its own files to erase, so that its task stays small.
func shareErase(group table.Group, parts []table.Group) {
	isErased := map[string]bool{}
	for _, location := range group.Erase {
		isErased[location] = true
	}
	for i := range parts {
		part := &parts[i]
		part.Erase = nil
		for _, file := range part.Files {
			if isErased[file.Location] {
				part.Erase, part.Gain = append(part.Erase, file.Location), table.GainCertain
			}
		}
	}
}

// whyNotErasable refuses a group of row ranges that is to erase rows, if its parts would do nothing at all.
func whyNotErasable(group table.Group, parts []table.Group) *table.Skip {
	gains := func(part table.Group) bool { return part.Gain == table.GainCertain || part.RewriteAll }
	hasVector := func(file *table.File) bool { return scan.LiveFileOf(file).HasVector }
	switch {
	case len(group.Erase) == 0 || len(parts) == 0 || slices.ContainsFunc(parts, gains):
		return nil
	case slices.ContainsFunc(group.Files, hasVector):
		return skipFixedRows
	default:
		return skipDedicated
	}
}

// withErasableRanges keeps in Erase only the ranges whose merge removes old values.
func withErasableRanges(group table.Group) table.Group {
	isErasable := map[string]bool{}
	for _, r := range wholeRanges(group.Files) {
		hasReplacedValues := r.HasReplacedValues()
		for _, file := range r.Files {
			isErasable[file.Location] = hasReplacedValues
		}
	}
	stays := func(location string) bool { return !isErasable[location] }
	group.Erase = slices.DeleteFunc(slices.Clone(group.Erase), stays)
	return group
}
