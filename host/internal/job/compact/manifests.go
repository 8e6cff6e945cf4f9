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
	Name: "compact-manifests", ByDefault: true, Commits: true, Summary: "Merge a table's manifests, and recover its unknown totals",
}, MergeManifests)

// ManifestOptions say whose manifests to compact.
type ManifestOptions struct {
	job.OnBranch
	job.WithMemoryLimit
	job.WithDryRun
}

// ManifestResult is what a manifest compaction did.
type ManifestResult struct {
	Table        string     `json:"table"`
	DryRun       bool       `json:"dry_run"`
	SnapshotIDs  []string   `json:"snapshot_ids"` // empty without a commit
	Removed      int        `json:"manifests_removed"`
	Written      job.Figure `json:"manifests_added"` // a dry run may not know
	Kept         int        `json:"manifests_kept"`
	SeededTotals bool       `json:"totals_seeded"`
}

// MergeManifests merges a branch's manifests, in at most one commit.
func MergeManifests(ctx context.Context, run *job.Run, options ManifestOptions) (*ManifestResult, error) {
	target := run.Target
	t, ok := target.Table.(table.Table)
	if !ok {
		return nil, fault.Unsupportedf("%s has no manifests to compact", target.Name)
	}
	if err := run.AwaitTurn(ctx); err != nil {
		return nil, err
	}
	// Half of the share is for the manifests in flight, and for garbage.
	const mostMemory = 512 << 20
	share, err := run.Budget.Reserve(ctx, min(run.Budget.Limit()/2, mostMemory))
	if err != nil {
		return nil, err
	}
	defer share.Release()
	// A Java writer's next commit drops the totals again, so only a user gets a commit for them alone.
	done, err := t.CompactManifests(ctx, table.ManifestOptions{
		Branch: options.Branch, DryRun: options.DryRun, SeedTotals: !run.IsScheduled(), Memory: share.Bytes() / 2, Origin: run.Origin(),
	})
	if err != nil {
		return nil, err
	}
	result := &ManifestResult{
		Table: target.Name, DryRun: options.DryRun, SnapshotIDs: []string{},
		Removed: done.Removed, Written: job.Figure(done.Written), Kept: done.Kept, SeededTotals: done.SeededTotals,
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
	switch {
	case result.DryRun && result.Removed > 0:
		p.Line("%s: would replace %s, and keep %d", result.Table, text.Count(result.Removed, "manifest"), result.Kept)
		return
	case result.DryRun && result.SeededTotals:
		p.Line("%s: would commit a snapshot that records the table's file count and size", result.Table)
		return
	case !result.Changed():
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
