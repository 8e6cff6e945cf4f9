package compact

import (
	"context"
	"errors"
	"slices"

	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/table"
)

// runReplacement is a replacement that also moves files between levels, and follows the rules for
// sorted runs.
type runReplacement struct {
	*replacement
	compaction *keyedCompaction
	watch      *bucketWatch
	parts      []runPart
	// newLevels has the upgraded files, by their identity at the old level.
	newLevels map[manifest.Identity]int32
	// upgraded has their new identities, and is not nil once entries has run.
	upgraded   []manifest.Identity
	hasOutputs bool
	changelog  []manifest.Entry
	// cleared has the newcomers that were found to change no row.
	cleared map[manifest.Identity]bool
	trials  map[meta.BucketKey]int
	// vectorFiles are those of the base that was checked last.
	scannedVectorFiles, vectorFiles map[meta.BucketKey][]string

	// Stage writes these.
	changelogList *commit.Delta
	vectors       commit.BucketVectors
}

// runPart is a task or an upgrade, with the files that it puts at its level.
type runPart struct {
	table.Group
	results []*table.File
}

func (p runPart) bucket() meta.BucketKey { return scan.LiveFileOf(p.Files[0]).Bucket.BucketKey }

func newRunReplacement(c *keyedCompaction) *runReplacement {
	return &runReplacement{
		replacement: newReplacement(c.scan), compaction: c, watch: newBucketWatch(c.scan), newLevels: map[manifest.Identity]int32{},
		cleared: map[manifest.Identity]bool{}, trials: map[meta.BucketKey]int{},
		scannedVectorFiles: vectorFilesOf(c.scan.Indexes),
	}
}

func (r *runReplacement) addPart(group table.Group, outputs []manifest.Entry) error {
	part := runPart{Group: group}
	if group.Upgrade {
		part.results = group.Files
		for _, file := range group.Files {
			r.newLevels[scan.LiveFileOf(file).Identity] = int32(group.OutputLevel)
		}
	}
	for i := range outputs {
		part.results, r.hasOutputs = append(part.results, r.watch.describe(&outputs[i].File)), true
	}
	r.parts = append(r.parts, part)
	r.watch.add(group.Unit)
	return r.replace(group.Files, outputs)
}

// Entries repeats an upgraded file's whole record at its new level, after every DELETE.
func (r *runReplacement) Entries(ctx context.Context, base *commit.Base, emit func(*manifest.Entry) error) error {
	var upgrades []manifest.Entry
	emitDelete := base.Deleter(emit)
	err := r.eachInput(ctx, base, func(entry *manifest.Entry) error {
		if level, moves := r.newLevels[entry.Identity()]; moves {
			upgrade := *entry
			upgrade.File.Level = level
			upgrades = append(upgrades, upgrade)
		}
		return emitDelete(entry)
	})
	if err != nil {
		return err
	}
	if len(upgrades) != len(r.newLevels) {
		return errors.New("the manifests no longer have every file that was to be upgraded")
	}
	r.upgraded = make([]manifest.Identity, len(upgrades))
	for i := range upgrades {
		r.upgraded[i] = upgrades[i].Identity()
	}
	return commit.EmitAll(slices.Concat(r.added, upgrades), emit)
}

// Stage implements commit.Stager.
func (r *runReplacement) Stage(ctx context.Context, base *commit.Base, files *commit.MetadataFiles) (err error) {
	if len(r.changelog) > 0 {
		if r.changelogList, err = files.WriteChangelog(ctx, base, r.changelog); err != nil {
			return err
		}
	}
	return r.stageVectors(ctx, base, files)
}

// Amend adds the changelog and the vectors, which must land with the files.
func (r *runReplacement) Amend(ctx context.Context, base *commit.Base, files *commit.MetadataFiles, next *meta.Snapshot) error {
	isMinor := slices.ContainsFunc(r.parts, func(part runPart) bool { return !part.WholeBucket })
	if isMinor && base.Schema.Options.Numbers().Int("full-compaction.delta-commits", 1) > 1 {
		next.CommitIdentifier = minorIdentifier
	}
	if r.changelogList != nil {
		r.changelogList.SetAsChangelog(next)
	}
	return r.amendVectors(ctx, base, files, next)
}

// minorIdentifier keeps scan.mode=compacted-full from a minor compaction. It takes one for full
// if its identifier is that of a batch, or a multiple of full-compaction.delta-commits.
const minorIdentifier = 1
