package compact

import (
	"context"
	"errors"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/commit"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/format/iceberg/scan"
	"maintd/host/internal/table"
)

const (
	// maxManifestPlans bounds how often work is redone because writers rewrote the
	// same manifests first.
	maxManifestPlans = 8
	// minManifestSize leaves room for entries beside a manifest's header.
	minManifestSize = 16 << 10
	// newestManifestVersion is the last whose inherited values are all known here.
	newestManifestVersion = 3
)

// errAlreadyCompact ends the commit without a snapshot. It ends a dry run too.
var errAlreadyCompact = errors.New("the manifests are clustered already")

// manifestRewrite is the operation that rewrites manifests in the order of their partitions. It
// changes no entry, so it conflicts with nothing: a rewritten run stays valid while all its sources
// are listed, and later manifests stay as they are.
type manifestRewrite struct {
	options table.ManifestOptions
	plans   int
	runs    []rewrittenRun
	result  table.ManifestResult
	// skippedWrites says that a dry run has left a run without its results.
	skippedWrites bool
}

type rewrittenRun struct{ sources, results []*manifest.File }

// CompactManifests implements table.ManifestCompactor.
func (co *Compactor) CompactManifests(ctx context.Context, options table.ManifestOptions) (table.ManifestResult, error) {
	s, err := co.scanner.Start(ctx, table.ScanOptions{Branch: options.Branch})
	if err != nil || s.Snapshot == nil {
		return table.ManifestResult{}, err
	}
	if err := refuseManifestRewrite(s); err != nil {
		return table.ManifestResult{}, err
	}
	if err := co.committer.CheckWritable(ctx, s.Metadata); err != nil {
		return table.ManifestResult{}, err
	}
	m := &manifestRewrite{options: options}
	id, err := co.committer.Commit(ctx, s.Reader, s.Metadata, s.Branch, m)
	switch {
	case err == nil:
		m.result.Committed, m.result.SnapshotID = true, id
		return m.result, nil
	case errors.Is(err, errAlreadyCompact) && fault.ClassOf(err) != fault.Unknown:
		return m.result, nil
	default:
		return table.ManifestResult{}, err
	}
}

func refuseManifestRewrite(s *scan.Scan) error {
	t := s.Metadata
	switch {
	case t.FormatVersion > newestManifestVersion:
		return fault.Unsupportedf("compacting the manifests of Iceberg format version %d is not supported", t.FormatVersion)
	case t.IsEncrypted():
		return fault.Unsupportedf("compacting the manifests of Iceberg tables with encryption is not supported")
	case t.Refs[s.Branch].Type != "branch":
		return fault.Usagef("%q is a tag, and only a branch's manifests can be compacted", s.Branch)
	}
	_, err := t.Suffix()
	return err
}

func (m *manifestRewrite) Summary() commit.Summary {
	return commit.Summary{Operation: "replace", Origin: m.options.Origin}
}

func (m *manifestRewrite) Apply(ctx context.Context, a *commit.Attempt) ([]*manifest.File, error) {
	listed := map[string]*manifest.File{}
	for _, f := range a.List.Files {
		if listed[f.Location] != nil {
			return nil, fault.Unsupportedf("the table lists manifest %s twice, so readers see its rows repeated", f.Location)
		}
		listed[f.Location] = f
	}
	before := len(m.runs)
	m.runs = slices.DeleteFunc(m.runs, func(done rewrittenRun) bool {
		return slices.ContainsFunc(done.sources, func(f *manifest.File) bool {
			return listed[f.Location] == nil || !listed[f.Location].PassesOnSameRowIDs(f)
		})
	})
	if m.plans == 0 || len(m.runs) < before {
		if err := m.plan(ctx, a, m.untouched(a)); err != nil {
			return nil, err
		}
	}
	var written []*manifest.File
	for _, done := range m.runs {
		written = append(written, done.results...)
	}
	hidden, err := a.Reader.Hidden(ctx, a.List.Files) // which the commit lists again
	if err != nil {
		return nil, err
	}
	kept := m.untouched(a)
	staying := len(kept) + len(hidden)
	m.result = table.ManifestResult{Removed: len(a.List.Files) - staying, Written: len(written), Kept: staying}
	if m.skippedWrites {
		m.result.Written = table.Unknown
	}
	if m.result.Removed == 0 || m.options.DryRun {
		return nil, errAlreadyCompact
	}
	return append(written, kept...), nil
}

// untouched returns the parent's manifests that have live files and are in no rewritten run.
func (m *manifestRewrite) untouched(a *commit.Attempt) []*manifest.File {
	replaced := map[string]bool{}
	for _, done := range m.runs {
		for _, f := range done.sources {
			replaced[f.Location] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(a.List.Files), func(f *manifest.File) bool { return f.LiveFiles == 0 || replaced[f.Location] })
}

// plan rewrites those of the given manifests that need it, by spec and content.
func (m *manifestRewrite) plan(ctx context.Context, a *commit.Attempt, files []*manifest.File) error {
	m.plans++
	if m.plans > maxManifestPlans {
		return fault.Conflictf("other commits replaced manifests %d times while they were being clustered; run the job again when the table is quieter",
			maxManifestPlans)
	}
	target := max(a.ManifestSize(), minManifestSize)
	for len(files) > 0 {
		first := files[0]
		var alike, others []*manifest.File
		for _, f := range files {
			if f.SpecID == first.SpecID && f.HasDeletes == first.HasDeletes {
				alike = append(alike, f)
			} else {
				others = append(others, f)
			}
		}
		files = others
		if len(alike) == 1 && first.Length <= 2*target {
			continue
		}
		if err := m.planGroup(ctx, a, alike, target); err != nil {
			return err
		}
	}
	return nil
}

func (m *manifestRewrite) planGroup(ctx context.Context, a *commit.Attempt, files []*manifest.File, target int64) error {
	if slices.ContainsFunc(files, func(f *manifest.File) bool { return f.Encrypted }) {
		return fault.Unsupportedf("compacting encrypted manifests is not supported")
	}
	summaries, err := summarizeManifests(ctx, a, files)
	if err != nil {
		return err
	}
	// Old lists do not say which manifests are empty.
	summaries = slices.DeleteFunc(summaries, func(s *manifestSummary) bool {
		if len(s.sizes) == 0 {
			m.runs = append(m.runs, rewrittenRun{sources: []*manifest.File{s.file()}})
		}
		return len(s.sizes) == 0
	})
	var runs [][]*manifestSummary
	for len(summaries) > 0 {
		key := summaries[0].header.PoolKey()
		isAlike := func(s *manifestSummary) bool { return s.header.PoolKey() == key }
		alike := slices.DeleteFunc(slices.Clone(summaries), func(s *manifestSummary) bool { return !isAlike(s) })
		runs = append(runs, planRuns(alike, target)...)
		summaries = slices.DeleteFunc(summaries, isAlike)
	}
	for _, run := range runs {
		var done rewrittenRun
		for _, s := range run {
			done.sources = append(done.sources, s.file())
		}
		if m.options.DryRun {
			m.skippedWrites = true
		} else if done.results, err = writeRun(ctx, a, run, target, m.options.Memory); err != nil {
			return err
		}
		m.runs = append(m.runs, done)
	}
	return nil
}
