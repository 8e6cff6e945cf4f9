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

// whyNotErasable returns nil if merging a group's row ranges removes old values, or if none is to be removed.
func whyNotErasable(group table.Group) *table.Skip {
	if len(group.Erase) == 0 {
		return nil
	}
	why := skipDedicated
	for _, r := range wholeRanges(group.Files) {
		if r.HasReplacedValues() {
			return nil
		}
		if r.Files[0].HasVector {
			why = skipFixedRows
		}
	}
	return why
}

// erasableRanges leaves out, of a group that is to erase, the ranges whose merge would remove nothing.
func erasableRanges(group table.Group) []*scan.RowRange {
	return slices.DeleteFunc(wholeRanges(group.Files), func(r *scan.RowRange) bool {
		return len(group.Erase) > 0 && !r.HasReplacedValues()
	})
}
