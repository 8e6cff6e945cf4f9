package compact

import (
	"cmp"
	"context"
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
	err = cmp.Or(r.checkMergedTypes(base.Schema), r.checkLookedUpCasts(base.Schema), r.checkUpgrades(base))
	if err != nil {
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
