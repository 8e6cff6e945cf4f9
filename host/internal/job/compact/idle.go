package compact

import (
	"cmp"
	"fmt"
	"slices"

	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
)

// unaskedCodes are the skips of files that the request itself has left out.
var unaskedCodes = []string{outsidePartitions.Code, outsideFilter.Code}

// routineCodes are the bundled planners' skips of files that need no work.
var routineCodes = []string{"well_sized", "too_few_files", "few_runs", "older_runs", inPlace.Code, tidyDeletes.Code, notDue.Code}

// Idle implements job.Idler.
func (result *Result) Idle() string { return mainReason(result.Skipped) }

// Idle implements job.Idler.
func (p *Plan) Idle() string { return mainReason(p.Skipped) }

// Idle implements job.Idler.
func (*ManifestResult) Idle() string { return "merging would leave no fewer manifests" }

// mainReason says why nothing is compacted. An obstacle counts for more than any number of files that are fine.
func mainReason(skipped job.Skips) string {
	if len(skipped) == 0 {
		return "the table has no data files"
	}
	rank := func(skip job.Skip) int {
		switch {
		case keepsFromErasing(skip):
			return 4
		case slices.Contains(unaskedCodes, skip.Code):
			return 0
		case skip.Code == routineCodes[0]:
			return 1
		case slices.Contains(routineCodes, skip.Code):
			return 2
		}
		return 3
	}
	main := slices.MaxFunc(skipped, func(a, b job.Skip) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(len(a.Files), len(b.Files)))
	})
	return fmt.Sprintf("%s left alone (%s): %s", text.Count(len(main.Files), "file"), main.Code, main.Reason)
}

// isBlocked reports whether a compaction that rewrote nothing was kept from work that is due.
// It was not if a condition, or an option about deletes, ruled out what made the work seem due.
func isBlocked(skipped job.Skips, keepsDeletes bool) bool {
	has := func(wanted func(code string) bool) bool {
		return slices.ContainsFunc(skipped, func(skip job.Skip) bool { return wanted(skip.Code) })
	}
	hasObstacle := has(func(code string) bool {
		return !slices.Contains(unaskedCodes, code) && !slices.Contains(routineCodes, code)
	})
	return hasObstacle || slices.ContainsFunc(skipped, keepsFromErasing) ||
		!keepsDeletes && !has(func(code string) bool { return code == outsideFilter.Code })
}

// IsBlocked implements job.Blockable.
func (result *Result) IsBlocked() bool { return isBlocked(result.Skipped, result.keepsDeletes) }

// IsBlocked implements job.Blockable.
func (p *Plan) IsBlocked() bool { return !p.HasWork() && isBlocked(p.Skipped, p.keepsDeletes) }

// IsBlocked implements job.Blockable.
func (*ManifestResult) IsBlocked() bool { return true }
