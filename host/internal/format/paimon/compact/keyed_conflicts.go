package compact

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/merge/keyed"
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
	return r.checkRuns(live)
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

func (r *runReplacement) checkRuns(live map[meta.BucketKey]bucketFiles) error {
	partsOf := map[meta.BucketKey][]int{}
	for i, part := range r.parts {
		partsOf[part.bucket()] = append(partsOf[part.bucket()], i)
	}
	conflict := &table.GroupConflict{}
	for key, parts := range partsOf {
		if err := r.checkBucket(parts, live[key]); fault.ClassOf(err) == fault.Conflict {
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

func (r *runReplacement) checkBucket(parts []int, live bucketFiles) error {
	first := r.parts[parts[0]]
	newcomers := maps.Clone(live)
	for _, file := range first.Unit.Files {
		delete(newcomers, scan.LiveFileOf(file).Identity)
	}
	var level []*table.File // the output level as it will be
	for _, i := range parts {
		part := r.parts[i]
		if err := r.checkNewFiles(part, newcomers); err != nil {
			return err
		}
		for _, file := range part.Files {
			delete(live, scan.LiveFileOf(file).Identity)
		}
		level = append(level, part.results...)
	}
	for _, file := range live {
		if file.Level == first.OutputLevel {
			level = append(level, file)
		}
	}
	for _, section := range sections(level) {
		if len(section) > 1 && first.OutputLevel > 0 {
			return fmt.Errorf("%s and %s would overlap at level %d; the key ranges that the table records for this bucket are wrong",
				section[0].Location, section[1].Location, first.OutputLevel)
		}
	}
	return nil
}

// checkNewFiles lets other commits add newer records at level 0, and files that
// have other keys at any level.
func (r *runReplacement) checkNewFiles(part runPart, newcomers bucketFiles) error {
	c, ours := r.compaction, extentOf(part.Files...)
	folds := c.reach != keyed.AnyRuns && c.rules.Engine != keyed.FirstRow
	reliesOnOrder := !part.Upgrade && (folds || c.dropsRetractions(part.Group) && ours.Retractions != 0)
	for _, file := range newcomers {
		switch {
		case !ours.overlaps(file):
		case file.Level > 0:
			return fault.Conflictf("another commit put %s at level %d while its keys were being compacted; run the job again",
				file.Location, file.Level)
		case reliesOnOrder && file.MinSequence <= ours.maxSequence:
			return fault.Conflictf("another writer added %s, whose records may be older than those that were being compacted; run the job again", file.Location)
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

// mergeOptions returns the options that MergeRules may read.
func mergeOptions(s *tableschema.Schema) tableschema.Options {
	return s.Options.Only(func(key string) bool {
		return slices.ContainsFunc([]string{"merge-engine", "sequence.field", "fields.", "ignore-delete", "remove-record-on-"},
			func(part string) bool { return strings.Contains(key, part) })
	})
}
