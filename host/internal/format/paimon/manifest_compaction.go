package paimon

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/base/parallel"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/table"
)

// maxMerges bounds how often the work is redone because a writer merged the
// same manifests first.
const maxMerges = 6

// manifestCompaction is the change that replaces the manifest list. What one
// attempt merged serves the next, as long as writers have only added to the list.
type manifestCompaction struct {
	committer *committer
	options   table.ManifestOptions
	// files has the merged manifests, which outlive an attempt.
	files  *metadataFiles
	merges int
	merged *mergedList
	// later has the sums of the manifests that were committed after the merge.
	later map[string]table.Amount

	// The rest describes the current attempt.
	list   []manifest.Meta
	totals table.Amount
	result table.ManifestResult
}

func (t *paimonTable) CompactManifests(ctx context.Context, options table.ManifestOptions) (table.ManifestResult, error) {
	b, err := t.openBranch(ctx, options.Branch)
	if err != nil {
		return table.ManifestResult{}, err
	}
	m := &manifestCompaction{options: options, files: newMetadataFiles(t)}
	m.committer = b.newCommitter(m, options.Origin)
	id, err := m.committer.run(ctx)
	if err == nil && m.committer.published {
		m.result.Committed, m.result.SnapshotID = true, id
		return m.result, nil
	}
	return table.ManifestResult{Kept: len(m.list)}, errors.Join(err, m.discard(ctx))
}

// discard forgets the merge, and removes its files unless a snapshot may name them.
func (m *manifestCompaction) discard(ctx context.Context) error {
	m.merged = nil
	if m.committer.exposed {
		m.files = newMetadataFiles(m.files.table)
		return nil
	}
	return m.files.removeSince(ctx, 0)
}

func (*manifestCompaction) kind() string { return kindCompact }

func (*manifestCompaction) entries(context.Context, *base, func(*manifest.Entry) error) error {
	return nil
}

func (m *manifestCompaction) check(ctx context.Context, base *base) error {
	if m.list = base.manifests; base.snapshot == nil {
		return errAlreadyApplied
	}
	target, err := manifestTargetSize(base)
	if err != nil {
		return fault.Unsupportedf("%w", err)
	}
	_, hasTotals := base.snapshot.totals()
	if !needsMerge(base.manifests, target) && (hasTotals || !m.options.SeedTotals) {
		return errAlreadyApplied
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
	later := base.manifests[len(m.merged.before):]
	m.list, m.totals = slices.Concat(m.merged.kept, m.merged.written, later), m.merged.totals
	for _, meta := range later {
		m.totals = m.totals.Plus(m.later[meta.Name])
	}
	m.result = table.ManifestResult{
		Removed: len(m.merged.before) - len(m.merged.kept), Written: len(m.merged.written),
		Kept: len(m.merged.kept) + len(later), SeededTotals: !hasTotals,
	}
	return nil
}

func (m *manifestCompaction) merge(ctx context.Context, base *base, target int64) (err error) {
	if m.merges++; m.merges > maxMerges {
		return fault.Conflictf("other commits replaced the manifests %d times while they were being merged; run the job again when the table is quieter", maxMerges)
	}
	b := m.committer.branch
	schemas := newSchemaHistory(b, base.schema)
	if err := errors.Join(schemas.checkPartitioning(ctx, base.snapshot), m.discard(ctx)); err != nil {
		return err
	}
	m.later = map[string]table.Amount{}
	merged, err := mergeManifests(ctx, m.files, base, target, m.options.Memory)
	if err == nil {
		m.merged = merged
	}
	return err
}

// catchUp reads the manifests that follow those that were merged. It reports
// false if the merge does not hold for this base.
func (m *manifestCompaction) catchUp(ctx context.Context, base *base) (bool, error) {
	if m.merged == nil || len(base.manifests) < len(m.merged.before) {
		return false, nil
	}
	earlier, later := base.manifests[:len(m.merged.before)], base.manifests[len(m.merged.before):]
	if !slices.EqualFunc(earlier, m.merged.before, func(a, b manifest.Meta) bool { return a.Name == b.Name }) {
		return false, nil
	}
	unread := slices.DeleteFunc(slices.Clone(later), func(meta manifest.Meta) bool {
		_, read := m.later[meta.Name]
		return read
	})
	// An ADD that a dropped DELETE hides would come to life.
	sums, repeats := make([]table.Amount, len(unread)), make([]bool, len(unread))
	err := parallel.Range(ctx, parallelReads, len(unread), func(ctx context.Context, i int) error {
		return m.files.table.readEntries(ctx, unread[i], func(entry *manifest.Entry) error {
			sums[i], repeats[i] = sums[i].Plus(signedAmount(entry)), repeats[i] || m.merged.dropped[entry.Identity()]
			return nil
		})
	})
	if err != nil || slices.Contains(repeats, true) {
		return false, err
	}
	for i, meta := range unread {
		m.later[meta.Name] = sums[i]
	}
	return true, nil
}

// amend makes the snapshot its parent's double, as Java does: writers look for
// their own properties in the newest snapshot.
func (m *manifestCompaction) amend(_ context.Context, base *base, _ *metadataFiles, next *snapshot) error {
	parent := base.snapshot
	next.SchemaID, next.Statistics, next.Properties = parent.SchemaID, parent.Statistics, maps.Clone(parent.Properties)
	maps.DeleteFunc(next.Properties, func(key, _ string) bool { return strings.HasPrefix(key, "maintd.planner") })
	next.setTotals(m.totals)
	base.manifests = m.list
	return nil
}
