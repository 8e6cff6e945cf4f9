package cleanup

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"maintd/host/internal/format/iceberg/meta"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

// lostDeletes is the code of an overlap, both as damage and as a reason to keep snapshots.
const lostDeletes = "lost_deletes"

// eachOverlap visits those that await a repair, on every branch.
func (cl *Cleaner) eachOverlap(ctx context.Context, t *meta.Table, visit func(branch string, overlap *scan.Overlap)) error {
	for _, name := range slices.Sorted(maps.Keys(t.Refs)) {
		if t.Refs[name].Type != "branch" {
			continue
		}
		check, err := cl.scanner.CheckRewrites(ctx, t, t.Head(name))
		if err != nil {
			return err
		}
		for _, overlap := range check.Overlaps {
			visit(name, overlap)
		}
	}
	return nil
}

func withRemedy(branch string, overlap *scan.Overlap) string {
	if branch == meta.MainBranch {
		return fmt.Sprintf("%s; `maintd compact` repairs that", overlap)
	}
	return fmt.Sprintf("%s; `maintd compact --branch %s` repairs that", overlap, branch)
}

func (cl *Cleaner) reportOverlaps(ctx context.Context, t *meta.Table, report func(table.Damage)) error {
	return cl.eachOverlap(ctx, t, func(branch string, overlap *scan.Overlap) {
		report(table.Damage{Code: lostDeletes, Location: overlap.Rewrite.ManifestList, Detail: withRemedy(branch, overlap)})
	})
}

// planKeepingOverlaps is planRetention, but also keeps the history that a repair needs: all since the rewrite's start.
// Before the rewrite commits there is no need, as Java refuses it if any of that history is gone.
func (cl *Cleaner) planKeepingOverlaps(ctx context.Context, t *meta.Table, retention table.Retention,
	mayExpire func(name string) bool,
) (*retentionPlan, error) {
	p, err := planRetention(t, retention, mayExpire)
	if err != nil {
		return nil, err
	}
	return p, cl.eachOverlap(ctx, t, func(branch string, overlap *scan.Overlap) {
		if slices.Contains(p.expiredRefs, branch) {
			return
		}
		var saved int
		for _, s := range t.Ancestry(t.Head(branch)) {
			if s.SequenceNumber > overlap.Start && !p.kept[s.ID] {
				p.kept[s.ID] = true
				saved++
			}
		}
		if saved > 0 {
			reason := fmt.Sprintf("%s, and needs the history since the rewrite began, which keeps %d more", withRemedy(branch, overlap), saved)
			p.spared = append(p.spared, table.Skip{Code: lostDeletes, Reason: reason})
		}
	})
}
