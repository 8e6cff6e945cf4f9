package threshold

import (
	"slices"
	"strconv"

	"maintd/abi"
)

// These options have the same name and meaning in the bundled planners.
const (
	optMinInputFiles = "min-input-files"
	optDeleteRatio   = "delete-ratio-threshold"
	optSortedRuns    = "num-sorted-run.compaction-trigger"
)

// These are the planners' alone. The policy reads them from the rule, or passes them on.
const (
	plannerMinFileSize    = "min-file-size-bytes"
	plannerSmallFileRatio = "compaction.small-file-ratio"
	plannerDeleteFiles    = "delete-file-threshold"
	plannerMergeAtTrigger = "merge-at-trigger"
	plannerMergeBelow     = "merge-all-below-bytes"
	removeDanglingDeletes = "remove-dangling-deletes"
	usePlanner            = "use-planner"
)

const (
	optSmallFileRatio = "small-file-ratio"
	optDeleteFiles    = "min-delete-files"
)

type settings struct {
	// smallSize is the size below which a file is small.
	smallSize int64
	// hotFiles is how many small files are merged while a partition is written, and coldFiles afterwards.
	hotFiles, coldFiles int64
	// deletesAtAnyCost is set if a user has chosen deleteFiles.
	deletesAtAnyCost bool

	deleteRatio, staleRowsRatio                         float64
	bytesPerFile, sortedRuns, deleteFiles, maxManifests int64
	coldAfterMs, fullAfterMs, quietForMs, branchWaitMs  int64
	idleRetryMs, minStatisticsAgeMs, maxStatisticsAgeMs int64
	// intervalsMs has each periodic job's.
	intervalsMs map[string]int64
	// eraseWithinMs is nil if there is no erasure deadline.
	eraseWithinMs *int64

	keyed  keyedSettings
	tiered tieredSettings
}

var declared = slices.Concat([]abi.Option{
	{Name: optSmallFileRatio, Type: abi.FloatOption, Default: "0.7", Help: "Files below this share of the target size are small."},
	{Name: optMinInputFiles, Type: abi.IntOption, Default: "5", Help: "Small files of similar size that make a partition due."},
	{Name: "max-bytes-per-file-saved", Type: abi.SizeOption, Default: "16MiB", Help: "A merge that costs more for each file saved waits until it is worth more."},
	{Name: "cold-after", Type: abi.DurationOption, Default: "1h", Help: "A partition with no new file for this long gets its last merge."},
	{Name: "full-after", Type: abi.DurationOption, Default: "0s", Help: "A partition with no new file for this long gets a full compaction; 0 means never."},
	{Name: "quiet-for", Type: abi.DurationOption, Default: "15m", Help: "serve waits until batch jobs have not written to the table for this long."},
	{Name: "branch-wait", Type: abi.DurationOption, Default: "6h", Help: "serve and run wait this long for a new branch to be fast-forwarded."},
	{Name: optSortedRuns, Type: abi.IntOption, Default: "5", Help: "Sorted runs in a bucket that make its partition due."},
	{Name: optDeleteRatio, Type: abi.FloatOption, Default: "0.3", Help: "Share of a file's rows deleted that has it rewritten; in Paimon, of a partition's."},
	{Name: optDeleteFiles, Type: abi.IntOption, Help: "Delete files that make a partition due. By default 10 removable ones in Iceberg, and 20 in Paimon."},
	{Name: "max-manifests", Type: abi.IntOption, Default: "100", Help: "More manifests than this make compact-manifests due."},
	{Name: "stale-rows-ratio", Type: abi.FloatOption, Default: "0.2", Help: "Share of rows changed that makes analyze due."},
	{Name: "min-statistics-age", Type: abi.DurationOption, Default: "1h", Help: "Younger statistics are never renewed."},
	{Name: "max-statistics-age", Type: abi.DurationOption, Default: "7d", Help: "Older statistics are renewed after any change."},
	{Name: "idle-retry", Type: abi.DurationOption, Default: "1h", Help: "After analyze had nothing to publish, it is not due for this long."},
}, erasureOptions, keyedOptions, intervalOptions())

// largestSetting leaves room for multiplying, and for adding to a time.
const largestSetting = 1 << 42

// longestWaitMs is the host's limit.
const longestWaitMs = 365 * 24 * 3600_000

// readSettings relies on the host, which fills in the declared defaults.
func readSettings(req *abi.StatsRequest) (settings, error) {
	r := reader{req: req}
	s := settings{
		smallSize:          r.smallSize(),
		hotFiles:           max(2, int64(r.shared(optMinInputFiles, optMinInputFiles, 1, largestSetting))),
		coldFiles:          2,
		sortedRuns:         max(2, int64(r.shared(optSortedRuns, optSortedRuns, 1, largestSetting))),
		deleteRatio:        r.shared(optDeleteRatio, optDeleteRatio, 0, 1),
		deleteFiles:        r.deleteFiles(),
		deletesAtAnyCost:   r.isChosen(optDeleteFiles, plannerDeleteFiles),
		bytesPerFile:       r.whole("max-bytes-per-file-saved", 0),
		coldAfterMs:        r.whole("cold-after", 0),
		fullAfterMs:        r.whole("full-after", 0),
		quietForMs:         int64(r.number("quiet-for", 0, longestWaitMs)),
		branchWaitMs:       int64(r.number("branch-wait", 0, longestWaitMs)),
		maxManifests:       r.whole("max-manifests", 1),
		staleRowsRatio:     r.number("stale-rows-ratio", 0, 1),
		minStatisticsAgeMs: r.whole("min-statistics-age", 0),
		maxStatisticsAgeMs: r.whole("max-statistics-age", 0),
		idleRetryMs:        r.whole("idle-retry", 0),
		intervalsMs:        map[string]int64{},
		eraseWithinMs:      r.eraseWithin(),
		keyed:              r.keyedSettings(),
		tiered:             r.tieredSettings(),
	}
	if r.isChosen(optMinInputFiles, optMinInputFiles) {
		s.coldFiles = s.hotFiles
	}
	for _, p := range periodic {
		s.intervalsMs[p.job] = r.whole(intervalOption(p.job), 1)
	}
	return s, r.err
}

// reader keeps the first fault that it meets.
type reader struct {
	req *abi.StatsRequest
	err error
}

func (r *reader) number(name string, lowest, highest float64) float64 {
	text, _ := r.req.Option(name)
	n, err := strconv.ParseFloat(text, 64)
	if r.err == nil && (err != nil || n < lowest || n > highest) {
		r.err = abi.OptionErrorf("%s is %q but must be from %.0f to %.0f", name, text, lowest, highest)
	}
	return n
}

func (r *reader) whole(name string, lowest float64) int64 {
	return int64(r.number(name, lowest, largestSetting))
}

// ofPlanner reads a number that the rule gives the planner, which checks its range.
func (r *reader) ofPlanner(name string) (float64, bool) {
	n, err := strconv.ParseFloat(r.req.PlannerOptions[name], 64)
	return min(n, largestSetting), err == nil
}

func (r *reader) isChosen(name, plannerName string) bool {
	_, forPolicy := r.req.Options[name]
	_, forPlanner := r.ofPlanner(plannerName)
	return forPolicy || forPlanner
}

// shared reads a threshold that a rule may give the policy or the planner. If it gives
// both one, the higher counts, as the planner would skip whatever is below its own.
func (r *reader) shared(name, plannerName string, lowest, highest float64) float64 {
	own := r.number(name, lowest, highest)
	planners, forPlanner := r.ofPlanner(plannerName)
	_, forPolicy := r.req.Options[name]
	switch {
	case forPlanner && forPolicy:
		return max(own, planners)
	case forPlanner:
		return planners
	}
	return own
}

func (r *reader) smallSize() int64 {
	target := float64(r.req.TargetFileSize)
	size := r.number(optSmallFileRatio, 0, 1) * target
	if ratio, isSet := r.ofPlanner(plannerSmallFileRatio); isSet {
		size = ratio * target
	}
	if planners, isSet := r.ofPlanner(plannerMinFileSize); isSet {
		size = planners
	}
	return int64(max(0, min(size, target-1)))
}
