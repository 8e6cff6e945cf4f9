package compact

import (
	"context"
	"errors"
	"fmt"

	"maintd/host/internal/engine/merge/keyed"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/table"
)

// keyedCompaction merges the sorted runs of a primary-key table's buckets.
type keyedCompaction struct {
	scan  *scan.Scan
	rules *keyed.Rules
	mode  meta.KeyedMode
	// plain finds and names files and their vectors, which is done as in an append table.
	plain   *appendCompaction
	writers keyedWriters
	// smallSize is the size below which a file joins its neighbours.
	smallSize int64

	masks  foundMasks
	engine *rewrite.Engine // for trials; nil until ReadWith
}

func newKeyedCompaction(s *scan.Scan) (table.Compaction, error) {
	current := s.Schemas.Current
	if _, err := scan.RunOptions(current); err != nil {
		return nil, err
	}
	rules, err := scan.MergeRules(current)
	if err != nil {
		return nil, err
	}
	writers, err := newKeyedWriters(s.Branch.Location(), current)
	if err != nil {
		return nil, err
	}
	vectors, err := newScannedVectors(s)
	if err != nil {
		return nil, err
	}
	options, err := scan.ReadCompactionOptions(current)
	return &keyedCompaction{
		scan: s, rules: rules, mode: meta.KeyedModeOf(current), writers: writers,
		plain:     &appendCompaction{scan: s, writer: writers.other.data, vectors: vectors},
		smallSize: int64(float64(options.TargetSize) * options.SmallRatio),
	}, err
}

func (c *keyedCompaction) CheckWritable(ctx context.Context) error { return c.plain.CheckWritable(ctx) }

func (c *keyedCompaction) Commit(ctx context.Context, rewritten []table.Rewritten, origin table.Origin) (int64, error) {
	if len(rewritten) == 0 {
		return 0, errors.New("a compaction without groups has nothing to commit")
	}
	change := newRunReplacement(c)
	for _, r := range rewritten {
		data, changelog, err := c.entriesFor(r)
		if err != nil {
			return 0, err
		}
		if err := change.addPart(r.Group, data); err != nil {
			return 0, err
		}
		change.changelog = append(change.changelog, changelog...)
	}
	return commit.Run(ctx, c.scan.Branch, change, origin)
}

func (c *keyedCompaction) entriesFor(r table.Rewritten) (data, changelog []manifest.Entry, _ error) {
	first := scan.LiveFileOf(r.Group.Files[0])
	for _, output := range r.Outputs {
		file, err := c.writers.at(r.Group.OutputLevel).file(output, r.Group.OutputLevel)
		if err != nil {
			return nil, nil, fmt.Errorf("recording %s: %w", output.Location, err)
		}
		if output.Aside {
			changelog = append(changelog, entryBeside(first, file))
		} else {
			data = append(data, entryBeside(first, file))
		}
	}
	return data, changelog, nil
}
