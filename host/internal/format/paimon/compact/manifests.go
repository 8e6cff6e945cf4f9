package compact

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/table"
)

// maxMerges bounds how often the work is redone because a writer merged the
// same manifests first.
const maxMerges = 6

// manifestCompaction is the change that replaces the manifest list. What one
// attempt merged serves the next, as long as writers have only added to the list.
type manifestCompaction struct {
	committer *commit.Committer
	options   table.ManifestOptions
	// files has the merged manifests, which outlive an attempt.
	files  *commit.MetadataFiles
	merges int
	merged *commit.MergedList
	// later has the sums of the manifests that were committed after the merge.
	later map[string]table.Amount

	// The rest describes the current attempt.
	list   []manifest.Meta
	totals table.Amount
	result table.ManifestResult
}

func (c Compactor) CompactManifests(ctx context.Context, options table.ManifestOptions) (table.ManifestResult, error) {
	b, err := c.Table.OpenBranch(ctx, options.Branch)
	if err != nil {
		return table.ManifestResult{}, err
	}
	m := &manifestCompaction{options: options, files: commit.NewMetadataFiles(c.Table)}
	m.committer = commit.New(b, m, options.Origin)
	id, err := m.committer.Run(ctx)
	if err == nil && m.committer.Published {
		m.result.Committed, m.result.SnapshotID = true, id
		return m.result, nil
	}
	if err == nil && options.DryRun && m.merged != nil {
		return m.result, nil
	}
	return table.ManifestResult{Kept: len(m.list)}, errors.Join(err, m.discard(ctx))
}

// discard forgets the merge, and removes its files unless a snapshot may name them.
func (m *manifestCompaction) discard(ctx context.Context) error {
	m.merged = nil
	if m.committer.MayBeVisible {
		m.files = commit.NewMetadataFiles(m.files.Table)
		return nil
	}
	return m.files.RemoveSince(ctx, 0)
}

func (*manifestCompaction) Kind() string { return meta.KindCompact }

func (*manifestCompaction) Entries(context.Context, *commit.Base, func(*manifest.Entry) error) error {
	return nil
}

func (m *manifestCompaction) Check(ctx context.Context, base *commit.Base) error {
	m.list = base.Manifests
	if base.Snapshot == nil {
		return commit.ErrAlreadyApplied
	}
	target, err := commit.ManifestTargetSize(base)
	if err != nil {
		return fault.Unsupportedf("%w", err)
	}
	_, hasTotals := base.Snapshot.Totals()
	if !commit.NeedsMerge(base.Manifests, target) && (hasTotals || !m.options.SeedTotals) {
		return commit.ErrAlreadyApplied
	}
	reusable, err := m.catchUp(ctx, base)
	if err != nil {
		return err
	}
	if !reusable {
		if err := m.merge(ctx, base, target); err != nil {
			return err
		}
	}
	later := base.Manifests[len(m.merged.Before):]
	m.list, m.totals = slices.Concat(m.merged.Kept, m.merged.Written, later), m.merged.Totals
	for _, meta := range later {
		m.totals = m.totals.Plus(m.later[meta.Name])
	}
	m.result = table.ManifestResult{
		Removed: len(m.merged.Before) - len(m.merged.Kept), Written: len(m.merged.Written),
		Kept: len(m.merged.Kept) + len(later), SeededTotals: !hasTotals,
	}
	if !m.options.DryRun {
		return nil
	}
	if m.merged.Totals.Files > meta.NetFiles(m.merged.Kept) {
		m.result.Written = table.Unknown
	}
	return commit.ErrAlreadyApplied
}

func (m *manifestCompaction) merge(ctx context.Context, base *commit.Base, target int64) (err error) {
	m.merges++
	if m.merges > maxMerges {
		return fault.Conflictf("other commits replaced the manifests %d times while they were being merged; run the job again when the table is quieter", maxMerges)
	}
	b := m.committer.Branch
	schemas := meta.NewSchemaHistory(b, base.Schema)
	if err := errors.Join(schemas.CheckPartitioning(ctx, base.Snapshot), m.discard(ctx)); err != nil {
		return err
	}
	m.later = map[string]table.Amount{}
	merged, err := commit.MergeManifests(ctx, m.files, base, target, m.options)
	if err == nil {
		m.merged = merged
	}
	return err
}

// catchUp reads the manifests that follow those that were merged. It reports
// false if the merge does not hold for this base, and must be discarded.
func (m *manifestCompaction) catchUp(ctx context.Context, base *commit.Base) (bool, error) {
	if m.merged == nil || len(base.Manifests) < len(m.merged.Before) {
		return false, nil
	}
	earlier, later := base.Manifests[:len(m.merged.Before)], base.Manifests[len(m.merged.Before):]
	if !slices.EqualFunc(earlier, m.merged.Before, func(a, b manifest.Meta) bool { return a.Name == b.Name }) {
		return false, nil
	}
	// The merge drops DELETE entries, which would expose a later ADD of the same file.
	var exposed atomic.Bool
	err := meta.FoldUnread(ctx, m.files.Table.ReadEntries, later, m.later, func(sum *table.Amount, entry *manifest.Entry) {
		*sum = sum.Plus(meta.SignedAmount(entry))
		if m.merged.Dropped[entry.Identity()] {
			exposed.Store(true)
		}
	})
	return err == nil && !exposed.Load(), err
}

// Amend copies the parent's schema, statistics and properties, as Java does: writers look for their
// own properties in the newest snapshot.
func (m *manifestCompaction) Amend(_ context.Context, base *commit.Base, _ *commit.MetadataFiles, next *meta.Snapshot) error {
	parent := base.Snapshot
	next.SchemaID, next.Statistics, next.Properties = parent.SchemaID, parent.Statistics, maps.Clone(parent.Properties)
	maps.DeleteFunc(next.Properties, func(key, _ string) bool { return strings.HasPrefix(key, "maintd.planner") })
	next.SetTotals(m.totals)
	base.Manifests = m.list
	return nil
}
