package scan

import (
	"maps"
	"math"
	"strconv"
	"time"

	"maintd/host/internal/format/paimon/tableschema"
)

// optionsForPlugins is an allow-list, since other options can hold secrets.
var optionsForPlugins = []string{
	"bucket", "bucket-append-ordered", "changelog-producer", "merge-engine", "write-only",
	"file.format", "file.compression", "target-file-size", "source.split.open-file-cost",
	"deletion-vectors.enabled", "num-levels", "num-sorted-run.compaction-trigger", "num-sorted-run.stop-trigger",
	"compaction.delete-ratio-threshold", "compaction.force-up-level-0", "compaction.incremental-size-threshold",
	"compaction.max-size-amplification-percent", "compaction.min.file-num", "compaction.offpeak-ratio",
	"compaction.offpeak.end.hour", "compaction.offpeak.start.hour", "compaction.optimization-interval",
	"compaction.size-ratio", "compaction.small-file-ratio", "compaction.total-size-threshold",
	"record-level.expire-time",
}

// longestInterval stands in for longer ones, which are ways to say "never".
const longestInterval = 100 * 365 * 24 * time.Hour

// compactionOptions are the table's own thresholds for compaction.
type compactionOptions struct {
	TargetSize              int64
	minFiles                int
	SmallRatio, deleteRatio float64
}

// ReadCompactionOptions gives the default for a malformed option, and an error.
func ReadCompactionOptions(s *tableschema.Schema) (compactionOptions, error) {
	targetSize := int64(256 << 20)
	if len(s.PrimaryKeys) > 0 {
		targetSize = 128 << 20
	}
	numbers := s.Options.Numbers()
	options := compactionOptions{
		TargetSize:  numbers.Size("target-file-size", targetSize),
		minFiles:    numbers.Int("compaction.min.file-num", 5),
		SmallRatio:  numbers.Ratio("compaction.small-file-ratio", 0.7),
		deleteRatio: numbers.Ratio("compaction.delete-ratio-threshold", 0.2),
	}
	return options, numbers.Err()
}

// plannerDefaults restates the table's thresholds under the planners' option
// names. A malformed one does not stop a scan; Compaction reports it.
func plannerDefaults(s *tableschema.Schema) (targetSize int64, defaults map[string]string) {
	options, _ := ReadCompactionOptions(s)
	defaults = map[string]string{
		"target-file-size-bytes": strconv.FormatInt(options.TargetSize, 10),
		"min-file-size-bytes":    strconv.FormatInt(int64(float64(options.TargetSize)*options.SmallRatio), 10),
		"small-file-ratio":       strconv.FormatFloat(options.SmallRatio, 'g', -1, 64),
		"min-input-files":        strconv.Itoa(max(options.minFiles, 1)),
		"delete-ratio-threshold": strconv.FormatFloat(max(options.deleteRatio, minDeleteRatio), 'g', -1, 64),
	}
	numbers := s.Options.Numbers()
	if interval := numbers.Duration("partition.expiration-check-interval", 0); interval > 0 {
		defaults["expire-partitions-interval"] = min(max(interval, time.Second), 365*24*time.Hour).String()
	}
	if len(s.PrimaryKeys) > 0 {
		forRuns, _ := RunOptions(s)
		maps.Copy(defaults, forRuns)
	}
	return options.TargetSize, defaults
}

// RunOptions are the table's settings for picking sorted runs, and for when to. It leaves out a
// malformed one, and gives an error.
func RunOptions(s *tableschema.Schema) (map[string]string, error) {
	set, numbers := map[string]string{}, s.Options.Numbers()
	for _, key := range []string{
		"num-sorted-run.compaction-trigger", "compaction.size-ratio", "compaction.max-size-amplification-percent",
		"compaction.offpeak-ratio", "compaction.offpeak.start.hour", "compaction.offpeak.end.hour",
	} {
		if value := numbers.Int(key, math.MinInt); value != math.MinInt {
			set[key] = strconv.Itoa(value)
		}
	}
	for _, key := range []string{"compaction.total-size-threshold", "compaction.incremental-size-threshold"} {
		if value := numbers.Size(key, -1); value >= 0 {
			set[key] = strconv.FormatInt(value, 10)
		}
	}
	if interval := numbers.Duration("compaction.optimization-interval", -1); interval >= 0 {
		set["compaction.optimization-interval"] = min(interval, longestInterval).String()
	}
	when := readSchedule(s, numbers)
	when.addDefaults(set)
	emptiesLevel0 := when.mode.Lookup || s.Options.Bool("compaction.force-up-level-0", false)
	set["compaction.force-up-level-0"] = strconv.FormatBool(emptiesLevel0)
	return set, numbers.Err()
}

// minDeleteRatio stands in for 0, which Paimon allows and planners do not.
const minDeleteRatio = 1e-12
