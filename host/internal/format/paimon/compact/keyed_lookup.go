package compact

import (
	"path"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"maintd/host/internal/engine/merge/keyed"
	"maintd/host/internal/format/paimon/commit"
	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/table"
)

// In a table that is compacted by lookup, a record above level 0 is the whole value of its key.
// So a record that leaves level 0 is merged with the key's value in the runs that stay.

func level0(part table.Group) []*table.File {
	if end := slices.IndexFunc(part.Files, func(f *table.File) bool { return f.Level > 0 }); end >= 0 {
		return part.Files[:end]
	}
	return part.Files
}

// olderFiles returns the files that stay, and that may have keys of a part's level 0.
func olderFiles(part table.Group) (older []*table.File) {
	var extents []extent
	for _, section := range sections(level0(part)) {
		extents = append(extents, extentOf(section...))
	}
	for _, file := range part.Unit.Files {
		if file.Level > part.OutputLevel && slices.ContainsFunc(extents, func(e extent) bool { return e.overlaps(file) }) {
			older = append(older, file)
		}
	}
	return older
}

// looksUp reports whether anything depends on what the older files have for a part's keys.
func (c *keyedCompaction) looksUp(part table.Group) bool {
	if !c.mode.Lookup || len(olderFiles(part)) == 0 {
		return false
	}
	return c.mode.Vectors || c.mode.Producer == meta.LookupProducer || !c.overrides(part)
}

// overrides reports whether a part's records at level 0 win, whatever the older files have.
func (c *keyedCompaction) overrides(part table.Group) bool {
	fresh := extentOf(level0(part)...)
	switch {
	case c.rules.Engine != keyed.Deduplicate || len(c.rules.OrderBy) > 0:
		return false
	case c.rules.IgnoreRetractions && fresh.Retractions != 0:
		return false
	case c.mode.Vectors && c.mode.Producer != meta.LookupProducer: // Java then asks for no sequence number
		return true
	default:
		return !slices.ContainsFunc(olderFiles(part), func(f *table.File) bool { return f.MaxSequence >= fresh.minSequence })
	}
}

// hasWholeValues reports whether a file can leave level 0 as it is.
func (c *keyedCompaction) hasWholeValues(group table.Group, file *table.File) bool {
	group.Files = []*table.File{file}
	switch {
	case c.overrides(group):
		return true
	case file.Keys.Retractions != 0 || len(olderFiles(group)) > 0:
		return false
	default: // Below the top level, Java folds even a key's only record.
		return !c.rules.Engine.Folds() || group.OutputLevel == group.Unit.MaxLevel
	}
}

func (c *keyedCompaction) lookup(part table.Group, bucket *openBucket) *keyed.Lookup {
	lookup := &keyed.Lookup{}
	if !part.LooksUp {
		return lookup
	}
	older := olderFiles(part)
	for i, file := range older {
		if i == 0 || file.Level != older[i-1].Level {
			lookup.Runs = append(lookup.Runs, nil)
		}
		run := &lookup.Runs[len(lookup.Runs)-1]
		*run = append(*run, bucket.file(file, true))
	}
	lookup.Overrides = !part.LogsChanges && c.overrides(part)
	if c.mode.Vectors {
		lookup.Found = func(positions map[string]*roaring64.Bitmap) {
			masks := commit.Masks{}
			for location, found := range positions {
				masks[path.Base(location)] = found
			}
			c.masks.set(part, masks)
		}
	}
	return lookup
}

// reliesOnLevels reports whether a compaction depends on files above level 0 that are not its inputs.
func (c *keyedCompaction) reliesOnLevels() bool { return c.mode.Lookup || logsChanges(c.mode) }
