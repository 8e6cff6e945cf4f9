package compact

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"maintd/host/internal/base/fault"
	"maintd/host/internal/engine/merge/keyed"
	"maintd/host/internal/engine/rewrite"
	"maintd/host/internal/format/paimon/manifest"
	"maintd/host/internal/format/paimon/scan"
	"maintd/host/internal/table"
)

// A merge must leave the rows that readers show as they were. The manifests mostly prove that.
// Where they do not, a trial reads the keys in question. A table that is compacted by lookup
// needs neither, since each merge has the older values.

// ReadWith implements table.RowJudge.
func (c *keyedCompaction) ReadWith(engine *rewrite.Engine) { c.engine = engine }

// ReadsOlderRuns implements table.RowJudge.
func (c *keyedCompaction) ReadsOlderRuns() bool { return c.mode.Lookup || c.rules.Engine.Folds() }

// Widen implements table.RowJudge.
func (c *keyedCompaction) Widen(ctx context.Context, group table.Group) (table.Group, error) {
	isValid := CheckRuns(group) == nil // or else Prepare says why not
	all := group.Unit.Files
	if isValid && c.mayKeepMisfitRetractions(group) {
		group.Files, group.OutputLevel = all, group.Unit.MaxLevel
	}
	for isValid && c.rules.Engine.Folds() && !c.mode.Lookup {
		merged, older := c.inDoubt(group)
		if len(merged) == 0 {
			break
		}
		roles := map[*table.File]keyed.Role{}
		for _, file := range merged {
			roles[file] = keyed.Merged
		}
		needed, err := c.try(ctx, slices.Concat(merged, older), roles, false)
		if needed == nil {
			return group, err
		}
		end := slices.IndexFunc(all, func(f *table.File) bool { return f.Level > needed.Level })
		if end < 0 {
			group.Files, group.OutputLevel = all, group.Unit.MaxLevel
		} else {
			group.Files, group.OutputLevel = all[:end], all[end].Level-1
		}
	}
	return group, nil
}

// inDoubt returns the files of a group whose merge the manifests cannot clear, and the older
// files that may have their keys.
func (c *keyedCompaction) inDoubt(group table.Group) (merged, older []*table.File) {
	isDoubted := map[*table.File]bool{}
	// An older run's version may belong between two newer ones, or the grouping may matter.
	always := len(c.rules.OrderBy) > 0 || !c.rules.Regroups(c.scan.Schemas.Current.Columns)
	for _, section := range sections(group.Files) {
		ours := extentOf(section...)
		beneath := slices.DeleteFunc(slices.Clone(group.Unit.Files[len(group.Files):]), func(f *table.File) bool { return !ours.overlaps(f) })
		isInterleaved := slices.ContainsFunc(beneath, func(f *table.File) bool { return f.MaxSequence >= ours.minSequence })
		if len(section) > 1 && len(beneath) > 0 && (always || isInterleaved || ours.Retractions != 0) {
			for _, file := range slices.Concat(section, beneath) {
				isDoubted[file] = true
			}
		}
	}
	isClear := func(f *table.File) bool { return !isDoubted[f] }
	return slices.DeleteFunc(slices.Clone(group.Files), isClear), slices.DeleteFunc(slices.Clone(group.Unit.Files[len(group.Files):]), isClear)
}

// try returns the oldest of the files that stay and have a key whose row would change, or nil.
// The files are newest first.
func (c *keyedCompaction) try(ctx context.Context, files []*table.File, roles map[*table.File]keyed.Role, dropsRetractions bool) (*table.File, error) {
	bucket, err := c.openBucket(ctx, files)
	if err != nil {
		return nil, err
	}
	trial := &keyed.Trial{Merge: *c.newMerge()}
	trial.DropRetractions = dropsRetractions
	for _, file := range files {
		trial.Files = append(trial.Files, keyed.TrialFile{File: bucket.file(file, false), Level: file.Level, Role: roles[file]})
	}
	verdict, err := trial.Run(ctx, c.engine, rewrite.Task{Dialect: parquetDialect})
	if err != nil || verdict == keyed.NoFile {
		return nil, err
	}
	return files[verdict], nil
}

// maxTrials is how often one commit reads a bucket's newcomers. A writer whose checkpoints come
// faster than trials end would otherwise win every race. What it adds from then on meets the
// merged records just as it would have a moment after the commit.
const maxTrials = 3

// checkLateRecords gives way to another writer's files at level 0 if they have records that
// belong among the merged ones, and a row would change.
func (r *runReplacement) checkLateRecords(ctx context.Context, parts []runPart, live, newcomers bucketFiles) error {
	c := r.compaction
	suspects := r.mayBeLate(parts, newcomers)
	if len(suspects) == 0 || r.trials[parts[0].bucket()] == maxTrials {
		return nil
	}
	r.trials[parts[0].bucket()]++
	overtaken := fault.Conflictf("%w: merging without %s would change a row; run the job again",
		table.ErrOvertaken, newcomers[suspects[0]].Location)
	roles, roleOf := map[*table.File]keyed.Role{}, map[manifest.Identity]keyed.Role{}
	var lateExtents []extent
	for _, identity := range suspects {
		if newcomers[identity].Keys.Min == nil || c.engine == nil {
			return overtaken
		}
		roleOf[identity], lateExtents = keyed.Newcomer, append(lateExtents, extentOf(newcomers[identity]))
	}
	for _, part := range parts {
		for _, file := range part.Files {
			if !part.Upgrade {
				roleOf[scan.LiveFileOf(file).Identity] = keyed.Merged
			}
		}
	}
	files, err := r.readable(ctx, parts[0].Unit, newcomers, live)
	if err != nil {
		return err
	}
	files = slices.DeleteFunc(files, func(f *table.File) bool {
		return !slices.ContainsFunc(lateExtents, func(e extent) bool { return e.overlaps(f) })
	})
	for _, file := range files {
		if file.SkipReason != nil || c.hasLaterTypes(file) {
			return overtaken
		}
		roles[file] = roleOf[scan.LiveFileOf(file).Identity]
	}
	switch changed, err := c.try(ctx, files, roles, c.dropsRetractions(parts[0].Group)); {
	case err != nil:
		return fmt.Errorf("reading another writer's files: %w", err)
	case changed != nil:
		return overtaken
	}
	for _, identity := range suspects {
		r.cleared[identity] = true
	}
	return nil
}

// mayBeLate returns the newcomers that are still to be tried. Records with higher sequence
// numbers are as if they came after the commit.
func (r *runReplacement) mayBeLate(parts []runPart, newcomers bucketFiles) (suspects []manifest.Identity) {
	c := r.compaction
	if c.mode.Lookup {
		return nil
	}
	var merged []extent
	for _, part := range parts {
		ours := extentOf(part.Files...)
		if !part.Upgrade && (c.rules.Engine.Folds() || c.dropsRetractions(part.Group) && ours.Retractions != 0) {
			merged = append(merged, ours)
		}
	}
	for identity, file := range newcomers {
		isLate := func(ours extent) bool { return ours.overlaps(file) && file.MinSequence <= ours.maxSequence }
		if !r.cleared[identity] && slices.ContainsFunc(merged, isLate) {
			suspects = append(suspects, identity)
		}
	}
	return suspects
}

// readable returns a bucket's live files, newest first. It leaves out newcomers above level 0,
// which have none of the merged keys.
func (r *runReplacement) readable(ctx context.Context, scanned *table.Unit, newcomers, live bucketFiles) ([]*table.File, error) {
	files := slices.DeleteFunc(slices.Clone(scanned.Files), func(f *table.File) bool { return live[scan.LiveFileOf(f).Identity] == nil })
	for _, newcomer := range newcomers {
		if entry, isAtLevel0 := newcomer.Entry.(*manifest.Entry); isAtLevel0 {
			file, err := r.scan.LaterFile(ctx, entry)
			if err != nil {
				return nil, err
			}
			files = append(files, &file.File)
		}
	}
	slices.SortStableFunc(files, func(a, b *table.File) int {
		return cmp.Or(cmp.Compare(a.Level, b.Level), cmp.Compare(b.MaxSequence, a.MaxSequence))
	})
	return files, nil
}
