package iceberg

import (
	"context"
	"errors"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/iceberg/manifest"
	"maintd/host/internal/table"
)

const (
	// maxClusterPlans bounds how often work is redone because writers rewrote the
	// same manifests first.
	maxClusterPlans = 8
	// minClusterSize leaves room for entries beside a manifest's header.
	minClusterSize = 16 << 10
	// newestClusterVersion is the last whose inherited values are all known here.
	newestClusterVersion = 3
)

var errClustered = errors.New("the manifests are clustered already")

// clustering is the operation that rewrites manifests in the order of their
// partitions. It changes no entry, so it conflicts with nothing: a cluster holds
// for as long as all its sources are listed, and later manifests stay as they are.
type clustering struct {
	options  table.ManifestOptions
	plans    int
	clusters []cluster
	result   table.ManifestResult
}

type cluster struct{ sources, results []*manifest.File }

func (h *handle) CompactManifests(ctx context.Context, options table.ManifestOptions) (table.ManifestResult, error) {
	s, err := h.startScan(ctx, table.ScanOptions{Branch: options.Branch})
	if err != nil || s.snapshot == nil {
		return table.ManifestResult{}, err
	}
	if err := s.refuseClustering(); err != nil {
		return table.ManifestResult{}, err
	}
	if err := h.authorizeCommit(ctx, s.metadata); err != nil {
		return table.ManifestResult{}, err
	}
	c := &clustering{options: options}
	id, err := h.commit(ctx, s.reader, s.metadata, s.branch, c)
	switch {
	case err == nil:
		c.result.Committed, c.result.SnapshotID = true, id
		return c.result, nil
	case errors.Is(err, errClustered) && fault.ClassOf(err) != fault.Unknown:
		return c.result, nil
	default:
		return table.ManifestResult{}, err
	}
}

func (s *scan) refuseClustering() error {
	t := s.metadata
	switch {
	case t.FormatVersion > newestClusterVersion:
		return fault.Unsupportedf("compacting the manifests of Iceberg format version %d is not supported", t.FormatVersion)
	case t.IsEncrypted():
		return fault.Unsupportedf("compacting the manifests of Iceberg tables with encryption is not supported")
	case t.Refs[s.branch].Type != "branch":
		return fault.Usagef("%q is a tag, and only a branch's manifests can be compacted", s.branch)
	}
	_, err := t.Suffix()
	return err
}

func (c *clustering) summary() summary {
	return summary{operation: "replace", origin: c.options.Origin}
}

func (c *clustering) apply(ctx context.Context, a *attempt) ([]*manifest.File, error) {
	listed := map[string]*manifest.File{}
	for _, f := range a.list.Files {
		if listed[f.Location] != nil {
			return nil, fault.Unsupportedf("the table lists manifest %s twice, so readers see its rows repeated", f.Location)
		}
		listed[f.Location] = f
	}
	before := len(c.clusters)
	c.clusters = slices.DeleteFunc(c.clusters, func(done cluster) bool {
		return slices.ContainsFunc(done.sources, func(f *manifest.File) bool {
			return listed[f.Location] == nil || !listed[f.Location].PassesOnSameRowIDs(f)
		})
	})
	if c.plans == 0 || len(c.clusters) < before {
		if err := c.plan(ctx, a, c.untouched(a)); err != nil {
			return nil, err
		}
	}
	var written []*manifest.File
	for _, done := range c.clusters {
		written = append(written, done.results...)
	}
	kept := c.untouched(a)
	c.result = table.ManifestResult{Removed: len(a.list.Files) - len(kept), Written: len(written), Kept: len(kept)}
	if c.result.Removed == 0 {
		return nil, errClustered
	}
	return append(written, kept...), nil
}

// untouched returns the parent's manifests that have live files and are in no cluster.
func (c *clustering) untouched(a *attempt) []*manifest.File {
	replaced := map[string]bool{}
	for _, done := range c.clusters {
		for _, f := range done.sources {
			replaced[f.Location] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(a.list.Files), func(f *manifest.File) bool { return f.LiveFiles == 0 || replaced[f.Location] })
}

// plan adds the clusters that the given manifests call for.
func (c *clustering) plan(ctx context.Context, a *attempt, files []*manifest.File) error {
	if c.plans++; c.plans > maxClusterPlans {
		return fault.Conflictf("other commits replaced manifests %d times while they were being clustered; run the job again when the table is quieter", maxClusterPlans)
	}
	target := max(a.manifestSize(), minClusterSize)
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
		if files = others; len(alike) == 1 && first.Length <= 2*target {
			continue
		}
		if err := c.planAlike(ctx, a, alike, target); err != nil {
			return err
		}
	}
	return nil
}

func (c *clustering) planAlike(ctx context.Context, a *attempt, files []*manifest.File, target int64) error {
	if slices.ContainsFunc(files, func(f *manifest.File) bool { return f.Encrypted }) {
		return fault.Unsupportedf("compacting encrypted manifests is not supported")
	}
	if spec := a.layout.Specs[files[0].SpecID]; spec != nil {
		if err := refuseSpec(spec); err != nil {
			return err
		}
	}
	surveys, err := surveyManifests(ctx, a, files)
	if err != nil {
		return err
	}
	// Old lists do not say which manifests are empty.
	surveys = slices.DeleteFunc(surveys, func(s *survey) bool {
		if len(s.loads) == 0 {
			c.clusters = append(c.clusters, cluster{sources: []*manifest.File{s.file()}})
		}
		return len(s.loads) == 0
	})
	for _, run := range planClusters(surveys, target) {
		var done cluster
		for _, s := range run {
			done.sources = append(done.sources, s.file())
		}
		if done.results, err = writeCluster(ctx, a, run, target, c.options.Memory); err != nil {
			return err
		}
		c.clusters = append(c.clusters, done)
	}
	return nil
}
