package compact

import (
	"maintd/host/internal/job"
	"maintd/host/internal/table"
	"maintd/host/internal/table/filter"
)

var (
	outsidePartitions = table.Skip{Code: "other_partition", Reason: "not in the partitions that were asked for"}
	outsideFilter     = table.Skip{Code: "filtered_out", Reason: "no row can match the filter"}
)

// selection is the part of a table that a user asked for.
type selection struct {
	partitions filter.PartitionSet // nil for all
	condition  *filter.Condition   // nil for all
	bad        map[string]*job.BadFile
}

// withholds says why a file is not offered to the planner, or returns nil.
func (s selection) withholds(file *table.File) *table.Skip {
	switch {
	case s.partitions != nil && !s.partitions.Match(file.Partition):
		return &outsidePartitions
	case s.condition != nil && !s.condition.MightMatch(file):
		return &outsideFilter
	}
	if bad := s.bad[file.Location]; bad != nil {
		return new(bad.Skip())
	}
	return file.SkipReason
}

// withholdsBucket judges a primary-key bucket as a whole, since the versions of
// a key are spread over its files. One file that is asked for selects it.
func (s selection) withholdsBucket(files []*table.File) *table.Skip {
	var why *table.Skip
	for _, file := range files {
		why = s.withholds(file)
		if why != &outsidePartitions && why != &outsideFilter {
			for _, file := range files {
				if file.SkipReason != nil {
					return file.SkipReason
				}
			}
			return nil
		}
	}
	return why
}

// inBucket returns withholds for the files of a primary-key bucket. Runs can only be merged newest
// first, so a bad file lowers the top level to the one above its own.
func (s selection) inBucket(unit *table.Unit) (withholds func(*table.File) *table.Skip, maxLevel int) {
	why := s.withholdsBucket(unit.Files)
	newestBad := s.firstBad(unit.Files)
	if why != nil || newestBad == nil {
		return func(*table.File) *table.Skip { return why }, unit.MaxLevel
	}
	maxLevel, waits := newestBad.Level-1, waitsFor(newestBad.Location)
	return func(file *table.File) *table.Skip {
		if bad := s.bad[file.Location]; bad != nil {
			return new(bad.Skip())
		} else if maxLevel < 1 || file.Level > maxLevel { // No merge writes to level 0.
			return &waits
		}
		return nil
	}, maxLevel
}

func (s selection) firstBad(files []*table.File) *table.File {
	for _, file := range files {
		if s.bad[file.Location] != nil {
			return file
		}
	}
	return nil
}

// offer is the files that a planner may choose from. It knows a file by its
// index in files.
type offer struct {
	files     []*table.File
	stretches []stretch
}

// stretch is a range of offered files, all of one unit.
type stretch struct {
	unit         *table.Unit
	first, count int
	// maxLevel is the unit's, or the level above a bad file.
	maxLevel int
}

// makeOffer offers every selected file that can be rewritten, and records the
// others in skipped. An ordered unit is cut at each file that is withheld, so
// that no plan can merge across one.
func makeOffer(units []table.Unit, selected selection, skipped *job.Skips) offer {
	var o offer
	for i := range units {
		unit, first, maxLevel := &units[i], len(o.files), units[i].MaxLevel
		cut := func() {
			if len(o.files) > first {
				o.stretches = append(o.stretches, stretch{unit, first, len(o.files) - first, maxLevel})
			}
			first = len(o.files)
		}
		withholds := selected.withholds
		if unit.Order == table.SortedRuns {
			withholds, maxLevel = selected.inBucket(unit)
		}
		for _, file := range unit.Files {
			why := withholds(file)
			if why == nil {
				o.files = append(o.files, file)
				continue
			}
			skipped.Add(*why, file)
			if unit.Order == table.Ordered {
				cut()
			}
		}
		cut()
	}
	return o
}

func (o offer) at(indexes []int) []*table.File {
	files := make([]*table.File, len(indexes))
	for i, index := range indexes {
		files[i] = o.files[index]
	}
	return files
}
