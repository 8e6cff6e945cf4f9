package threshold

import (
	"strconv"

	"maintd/abi"
)

type settings struct {
	smallRatio, deleteRatio, staleRowsRatio float64

	smallFiles, bytesPerFile, sortedRuns, deleteFiles, maxManifests  int64
	coldAfterMs, idleRetryMs, minStatisticsAgeMs, maxStatisticsAgeMs int64
	// intervalsMs has each periodic job's.
	intervalsMs map[string]int64
}

// The three that share a planner's name take the table's value as their default.
var declared = append([]abi.Option{
	{Name: "small-file-ratio", Type: abi.FloatOption, Default: "0.7", Help: "Files below this share of the target size are small."},
	{Name: "min-input-files", Type: abi.IntOption, Default: "5", Help: "Small files in a partition that make it due."},
	{Name: "max-bytes-per-file-saved", Type: abi.SizeOption, Default: "16MiB", Help: "While a partition is being written, wait until a file saved costs no more than this."},
	{Name: "cold-after", Type: abi.DurationOption, Default: "1h", Help: "A partition with no new file for this long is no longer being written."},
	{Name: "num-sorted-run.compaction-trigger", Type: abi.IntOption, Default: "5", Help: "Sorted runs in a bucket that make its partition due."},
	{Name: "delete-ratio-threshold", Type: abi.FloatOption, Default: "0.3", Help: "Share of a partition's rows deleted that makes it due."},
	{Name: "min-delete-files", Type: abi.IntOption, Default: "20", Help: "Delete files in a partition that make it due."},
	{Name: "max-manifests", Type: abi.IntOption, Default: "100", Help: "More manifests than this make compact-manifests due."},
	{Name: "stale-rows-ratio", Type: abi.FloatOption, Default: "0.2", Help: "Share of rows changed that makes analyze due."},
	{Name: "min-statistics-age", Type: abi.DurationOption, Default: "1h", Help: "Younger statistics are never renewed."},
	{Name: "max-statistics-age", Type: abi.DurationOption, Default: "7d", Help: "Older statistics are renewed after any change."},
	{Name: "idle-retry", Type: abi.DurationOption, Default: "1h", Help: "For this long after a job found nothing to do, its thresholds are doubled."},
}, intervalOptions()...)

// readSettings relies on the host, which fills in the declared defaults.
func readSettings(req *abi.StatsRequest) (settings, error) {
	const largest = 1 << 42 // leaves room for doubling, and for adding to a time
	var err error
	number := func(name string, lowest, highest float64) float64 {
		text, _ := req.Option(name)
		n, parseErr := strconv.ParseFloat(text, 64)
		if err == nil && (parseErr != nil || n < lowest || n > highest) {
			err = abi.OptionErrorf("%s is %q but must be from %.0f to %.0f", name, text, lowest, highest)
		}
		return n
	}
	whole := func(name string, lowest float64) int64 { return int64(number(name, lowest, largest)) }
	s := settings{
		smallRatio:         number("small-file-ratio", 0, 1),
		smallFiles:         max(2, whole("min-input-files", 1)),
		bytesPerFile:       whole("max-bytes-per-file-saved", 0),
		coldAfterMs:        whole("cold-after", 0),
		sortedRuns:         max(2, whole("num-sorted-run.compaction-trigger", 1)),
		deleteRatio:        number("delete-ratio-threshold", 0, 1),
		deleteFiles:        whole("min-delete-files", 1),
		maxManifests:       whole("max-manifests", 1),
		staleRowsRatio:     number("stale-rows-ratio", 0, 1),
		minStatisticsAgeMs: whole("min-statistics-age", 0),
		maxStatisticsAgeMs: whole("max-statistics-age", 0),
		intervalsMs:        map[string]int64{},
		idleRetryMs:        whole("idle-retry", 0),
	}
	for _, p := range periodic {
		s.intervalsMs[p.job] = whole(intervalOption(p.job), 1)
	}
	return s, err
}
