package compact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/format/paimon/tableschema"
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
	// vectorFiles are those of the base that was checked last.
	scannedVectorFiles, vectorFiles map[meta.BucketKey][]string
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
		cleared: map[manifest.Identity]bool{}, scannedVectorFiles: vectorFilesOf(c.scan.Indexes),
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

func (r *runReplacement) Check(ctx context.Context, base *commit.Base) error {
	replaced := r.replacement.Check(ctx, base)
	mayBeOurs := fault.ClassOf(replaced) == fault.Conflict && r.upgraded != nil && !r.hasOutputs
	if replaced != nil && !mayBeOurs {
		return replaced
	}
	live, err := r.watch.filesAt(ctx, base)
	switch {
	case err != nil:
		return err
	case mayBeOurs && r.isApplied(live):
		return commit.ErrAlreadyApplied
	case mayBeOurs:
		return replaced
	case !maps.Equal(mergeOptions(base.Schema), mergeOptions(r.scan.Schemas.Current)):
		return fault.Conflictf("the table's merge options changed while it was being compacted; run the job again")
	}
	if err := r.checkUpgrades(base); err != nil {
		return err
	}
	r.vectorFiles = vectorFilesOf(r.indexes)
	return r.checkRuns(ctx, live)
}

// checkUpgrades looks for a DELETE since the scan that would hide an upgraded
// file. Prepare has dealt with those in the scan.
func (r *runReplacement) checkUpgrades(base *commit.Base) error {
	deletedAt := r.watch.deletedPlacementsAt(base)
	for _, part := range r.parts {
		for _, file := range part.Files {
			if part.Upgrade && deletedAt[scan.PlacementAt(file, part.OutputLevel)] {
				return r.groupConflict([]*scan.LiveFile{scan.LiveFileOf(file)},
					fault.Conflictf("a rollback removed %s from level %d, to which it was to move; run the job again",
						file.Location, part.OutputLevel))
			}
		}
	}
	return nil
}

// isApplied recognises an earlier attempt at a change that has no new file to
// know it by.
func (r *runReplacement) isApplied(live map[meta.BucketKey]bucketFiles) bool {
	all := bucketFiles{}
	for _, files := range live {
		maps.Copy(all, files)
	}
	for _, part := range r.parts {
		if slices.ContainsFunc(part.Files, func(f *table.File) bool { return all[scan.LiveFileOf(f).Identity] != nil }) {
			return false
		}
	}
	return !slices.ContainsFunc(r.upgraded, func(identity manifest.Identity) bool { return all[identity] == nil })
}

func (r *runReplacement) checkRuns(ctx context.Context, live map[meta.BucketKey]bucketFiles) error {
	partsOf := map[meta.BucketKey][]int{}
	for i, part := range r.parts {
		partsOf[part.bucket()] = append(partsOf[part.bucket()], i)
	}
	conflict := &table.GroupConflict{}
	for key, parts := range partsOf {
		if err := r.checkBucket(ctx, parts, live[key]); fault.ClassOf(err) == fault.Conflict {
			conflict.Groups, conflict.Err = append(conflict.Groups, parts...), err
		} else if err != nil {
			return err
		}
	}
	if conflict.Err != nil {
		return conflict
	}
	return nil
}

func (r *runReplacement) checkBucket(ctx context.Context, indexes []int, live bucketFiles) error {
	parts := make([]runPart, len(indexes))
	for i, index := range indexes {
		parts[i] = r.parts[index]
	}
	newcomers := maps.Clone(live)
	for _, file := range parts[0].Unit.Files {
		identity := scan.LiveFileOf(file).Identity
		if live[identity] == nil && file.Level > 0 && r.compaction.reliesOnLevels() {
			return fault.Conflictf("another commit removed %s while its bucket was being compacted; run the job again", file.Location)
		}
		delete(newcomers, identity)
	}
	if err := cmp.Or(r.checkNewLevels(parts, newcomers), r.checkVectors(parts[0].bucket())); err != nil {
		return err
	}
	if err := checkOutputLevel(parts, live); err != nil {
		return err
	}
	return r.checkLateRecords(ctx, parts, live, newcomers)
}

// checkNewLevels lets other commits add files above level 0 only if they have other keys, and
// only if no key was looked up. Java assumes one compactor, and checks none of this.
func (r *runReplacement) checkNewLevels(parts []runPart, newcomers bucketFiles) error {
	for _, file := range newcomers {
		overlaps := func(part runPart) bool { return extentOf(part.Files...).overlaps(file) }
		if file.Level > 0 && (r.compaction.reliesOnLevels() || slices.ContainsFunc(parts, overlaps)) {
			return fault.Conflictf("another commit put %s at level %d while its keys were being compacted; run the job again",
				file.Location, file.Level)
		}
	}
	return nil
}

// checkOutputLevel looks at the output level as it will be.
func checkOutputLevel(parts []runPart, live bucketFiles) error {
	staying, outputLevel := maps.Clone(live), parts[0].OutputLevel
	var level []*table.File
	for _, part := range parts {
		for _, file := range part.Files {
			delete(staying, scan.LiveFileOf(file).Identity)
		}
		level = append(level, part.results...)
	}
	for _, file := range staying {
		if file.Level == outputLevel {
			level = append(level, file)
		}
	}
	for _, section := range sections(level) {
		if len(section) > 1 && outputLevel > 0 {
			return fmt.Errorf("%s and %s would overlap at level %d; the key ranges that the table records for this bucket are wrong",
				section[0].Location, section[1].Location, outputLevel)
		}
	}
	return nil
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

// Amend adds the changelog and the vectors, which must land with the files.
func (r *runReplacement) Amend(ctx context.Context, base *commit.Base, files *commit.MetadataFiles, next *meta.Snapshot) error {
	isMinor := slices.ContainsFunc(r.parts, func(part runPart) bool { return !part.WholeBucket })
	if isMinor && base.Schema.Options.Numbers().Int("full-compaction.delta-commits", 1) > 1 {
		next.CommitIdentifier = minorIdentifier
	}
	if len(r.changelog) > 0 {
		if err := files.SetChangelog(ctx, base, next, r.changelog); err != nil {
			return err
		}
	}
	return r.amendVectors(ctx, base, files, next)
}

// minorIdentifier keeps scan.mode=compacted-full from a minor compaction. It takes one for full
// if its identifier is that of a batch, or a multiple of full-compaction.delta-commits.
const minorIdentifier = 1

// mergeOptions returns the options that decide what a merge gives.
func mergeOptions(s *tableschema.Schema) tableschema.Options {
	parts := []string{
		"merge-engine", "sequence.field", "fields.", "ignore-delete", "remove-record-on-",
		"changelog-producer", "force-lookup", "record-level.", "num-levels",
	}
	return s.Options.Only(func(key string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(key, part) })
	})
}
