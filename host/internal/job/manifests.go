package job

import (
	"context"
	"strconv"

	"maintd/host/internal/fault"
	"maintd/host/internal/table"
)

// ManifestRequest says whose manifests to compact.
type ManifestRequest struct {
	Branch string
	// SeedTotals commits for unknown totals alone. Only a command line sets it, as
	// beside a Java writer each round would have to seed them again.
	SeedTotals bool
}

// ManifestResult is what a manifest compaction did.
type ManifestResult struct {
	Table        string   `json:"table"`
	SnapshotIDs  []string `json:"snapshot_ids"` // empty without a commit
	Removed      int      `json:"manifests_removed"`
	Written      int      `json:"manifests_added"`
	Kept         int      `json:"manifests_kept"`
	SeededTotals bool     `json:"totals_seeded"`
}

// CompactManifests merges a branch's manifests, in at most one commit.
func (r *Runner) CompactManifests(ctx context.Context, target Target, request ManifestRequest) (*ManifestResult, error) {
	compactor, ok := target.Table.(table.ManifestCompactor)
	if !ok {
		return nil, fault.Unsupportedf("%s has no manifests to compact", target.Name)
	}
	// Half of the share is for the manifests in flight, and for garbage.
	const mostMemory = 512 << 20
	share, err := r.Budget.Reserve(ctx, min(r.Budget.Limit()/2, mostMemory))
	if err != nil {
		return nil, err
	}
	defer share.Release()
	done, err := compactor.CompactManifests(ctx, table.ManifestOptions{
		Branch: request.Branch, SeedTotals: request.SeedTotals,
		Memory: share.Bytes() / 2, Origin: r.origin(),
	})
	if err != nil {
		return nil, err
	}
	result := &ManifestResult{
		Table: target.Name, SnapshotIDs: []string{},
		Removed: done.Removed, Written: done.Written, Kept: done.Kept, SeededTotals: done.SeededTotals,
	}
	if done.Committed {
		result.SnapshotIDs = append(result.SnapshotIDs, strconv.FormatInt(done.SnapshotID, 10))
	}
	return result, nil
}
