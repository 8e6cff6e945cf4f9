package compact

import (
	"context"
	"strconv"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/page"
	"maintd/host/internal/base/text"
	"maintd/host/internal/job"
	"maintd/host/internal/table"
)

// ManifestsJob defines compact-manifests.
var ManifestsJob = job.Define(job.Definition{
	Name: "compact-manifests", ByDefault: true, Summary: "Merge a table's manifests, and recover its unknown totals",
}, MergeManifests)

// ManifestOptions say whose manifests to compact.
type ManifestOptions struct {
	job.OnBranch
	job.WithMemoryLimit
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

// MergeManifests merges a branch's manifests, in at most one commit.
func MergeManifests(ctx context.Context, run *job.Run, options ManifestOptions) (*ManifestResult, error) {
	target := run.Target
	t, ok := target.Table.(table.Table)
	if !ok {
		return nil, fault.Unsupportedf("%s has no manifests to compact", target.Name)
	}
	// Half of the share is for the manifests in flight, and for garbage.
	const mostMemory = 512 << 20
	share, err := run.Budget.Reserve(ctx, min(run.Budget.Limit()/2, mostMemory))
	if err != nil {
		return nil, err
	}
	defer share.Release()
	done, err := t.CompactManifests(ctx, table.ManifestOptions{
		// A Java writer's next commit drops the totals again, so only a user gets a commit for them alone.
		SeedTotals: !run.IsScheduled(),
		Branch:     options.Branch, Memory: share.Bytes() / 2, Origin: run.Origin(),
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

// Changed implements job.Result.
func (result *ManifestResult) Changed() bool { return len(result.SnapshotIDs) > 0 }

// Describe implements job.Result.
func (result *ManifestResult) Describe(p *page.Page) {
	if len(result.SnapshotIDs) == 0 {
		p.Line("%s: no manifests to merge", result.Table)
		return
	}
	p.Line("%s: committed snapshot %s", result.Table, result.SnapshotIDs[0])
	if result.Written == 0 && result.Removed > 0 {
		p.Line("dropped %s with no live file, and kept %d", text.Count(result.Removed, "manifest"), result.Kept)
	} else if result.Removed > 0 {
		p.Line("merged %s into %d, and kept %d", text.Count(result.Removed, "manifest"), result.Written, result.Kept)
	}
	if result.SeededTotals {
		p.Line("the snapshot records the table's file count and size")
	}
}
