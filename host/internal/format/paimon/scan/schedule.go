package scan

import (
	"strconv"
	"time"

	"maintd/host/internal/format/paimon/meta"
	"maintd/host/internal/format/paimon/tableschema"
	"maintd/host/internal/table"
)

// earlyTriggers are the options that have a bucket compacted before it has many sorted runs.
var earlyTriggers = []string{
	"compaction.optimization-interval", "compaction.total-size-threshold", "compaction.incremental-size-threshold",
}

// schedule is what a primary-key table's options say about when it is compacted.
type schedule struct {
	mode meta.KeyedMode
	// gentleCommits is how many commits level 0 of a look-up table may wait for. It is zero unless the mode is gentle.
	gentleCommits int
	// A full compaction follows after fullCommits commits, or else after fullInterval. Zero stands for never.
	fullCommits  int
	fullInterval time.Duration
}

func readSchedule(s *tableschema.Schema, numbers *tableschema.Numbers) schedule {
	read := schedule{mode: meta.KeyedModeOf(s)}
	if read.mode.Lookup && s.Options.Word("lookup-compact", "radical") == "gentle" {
		trigger := max(1, numbers.Int("num-sorted-run.compaction-trigger", 5))
		read.gentleCommits = max(trigger, numbers.Int("lookup-compact.max-interval", 2*trigger))
	}
	commits := numbers.Int("full-compaction.delta-commits", -1)
	interval := numbers.Duration("changelog-producer.compaction-interval", -1)
	switch {
	case commits < 0 && interval > 0:
		read.fullInterval = min(interval, longestInterval)
	case commits >= 0, interval == 0, read.mode.Producer == meta.FullCompactionProducer:
		read.fullCommits = max(commits, 1)
	}
	return read
}

// addDefaults restates the schedule under the names of the policy's options.
func (s schedule) addDefaults(defaults map[string]string) {
	switch {
	case s.gentleCommits > 0:
		defaults["lookup-compact"] = "gentle"
		defaults["lookup-compact.max-interval"] = strconv.Itoa(s.gentleCommits)
	case s.mode.Lookup:
		defaults["lookup-compact"] = "radical"
	}
	if s.fullCommits > 0 {
		defaults["full-compaction.delta-commits"] = strconv.Itoa(s.fullCommits)
	}
	if s.fullInterval > 0 {
		defaults["changelog-producer.compaction-interval"] = s.fullInterval.String()
	}
}

// ScheduleOf is nil for a table that is compacted only when it has many files or sorted runs.
func ScheduleOf(s *tableschema.Schema) *table.CompactionSchedule {
	read := readSchedule(s, s.Options.Numbers())
	isEarly := read.mode.Lookup || read.fullCommits > 0 || read.fullInterval > 0 ||
		s.Options.Bool("compaction.force-up-level-0", false)
	for _, key := range earlyTriggers {
		isEarly = isEarly || s.Options[key] != ""
	}
	if len(s.PrimaryKeys) == 0 || !isEarly {
		return nil
	}
	return &table.CompactionSchedule{
		HidesLevel0:   read.mode.HidesLevel0 || read.mode.Producer == meta.LookupProducer,
		HidesBelowTop: read.mode.Producer == meta.FullCompactionProducer,
		WriteOnly:     s.Options.Bool("write-only", s.Options.Bool("write.compaction-skip", false)),
		WaitCommits:   int64(max(read.gentleCommits, read.fullCommits)),
		WaitTime:      read.fullInterval,
	}
}

// TopLevel is the highest level that a primary-key table's options provide for.
func TopLevel(s *tableschema.Schema) int {
	numbers := s.Options.Numbers()
	return numbers.Int("num-levels", numbers.Int("num-sorted-run.compaction-trigger", 5)+1) - 1
}
