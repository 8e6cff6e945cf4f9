package sizetiered

import (
	"math"
	"strconv"
	"time"

	"maintd/abi"
)

const (
	optTargetSize       = "target-file-size-bytes"
	optPaimonTargetSize = "target-file-size"
	optRewriteAll       = "rewrite-all"

	optTrigger         = "num-sorted-run.compaction-trigger"
	optSizeRatio       = "compaction.size-ratio"
	optAmplification   = "compaction.max-size-amplification-percent"
	optForceUpLevel0   = "compaction.force-up-level-0"
	optTotalSize       = "compaction.total-size-threshold"
	optIncrementalSize = "compaction.incremental-size-threshold"
	optInterval        = "compaction.optimization-interval"
	optOffPeakRatio    = "compaction.offpeak-ratio"
	optOffPeakStart    = "compaction.offpeak.start.hour"
	optOffPeakEnd      = "compaction.offpeak.end.hour"
	optWholeBuckets    = "whole-buckets"
	optMergeAtTrigger  = "merge-at-trigger"

	optSmallFileRatio = "compaction.small-file-ratio"
	optMinInputFiles  = "min-input-files"
	optDeleteRatio    = "delete-ratio-threshold"
	optMergeBelow     = "merge-all-below-bytes"
)

var declared = []abi.Option{
	{Name: optTargetSize, Type: abi.SizeOption, Default: "134217728", Help: "Size to aim for; the table's own setting beats this default."},
	{Name: optPaimonTargetSize, Type: abi.SizeOption, Help: "Paimon's name for " + optTargetSize + "."},
	{Name: optRewriteAll, Type: abi.BoolOption, Default: "false", Help: "Rewrite every file."},

	{Name: optTrigger, Type: abi.IntOption, Default: "5", Help: "Sorted runs in a bucket from which on it is compacted."},
	{Name: optSizeRatio, Type: abi.IntOption, Default: "1", Help: "Percent by which a run may exceed the newer ones together and still join them."},
	{Name: optAmplification, Type: abi.IntOption, Default: "200", Help: "Merge the whole bucket when the newer runs exceed this percentage of the oldest."},
	{Name: optForceUpLevel0, Type: abi.BoolOption, Default: "false", Help: "Always empty level 0."},
	{Name: optTotalSize, Type: abi.SizeOption, Help: "Merge the whole bucket while it is smaller than this."},
	{Name: optIncrementalSize, Type: abi.SizeOption, Help: "Merge the whole bucket when more than this is below the top level."},
	{Name: optInterval, Type: abi.DurationOption, Help: "Merge the whole bucket when its top level is older than this."},
	{Name: optOffPeakRatio, Type: abi.IntOption, Default: "0", Help: "Added to " + optSizeRatio + " in the off-peak hours."},
	{Name: optOffPeakStart, Type: abi.IntOption, Default: "-1", Help: "First off-peak hour, in UTC; -1 for none."},
	{Name: optOffPeakEnd, Type: abi.IntOption, Default: "-1", Help: "The hour after the last off-peak one; -1 for none."},
	{Name: optWholeBuckets, Type: abi.StringOption, Default: "never", Help: "When a pick takes its whole bucket: never, retractions (if it has any) or always."},
	{Name: optMergeAtTrigger, Type: abi.BoolOption, Default: "false", Help: "Always leave fewer runs than " + optTrigger + ". Paimon may leave that many."},

	{Name: optSmallFileRatio, Type: abi.FloatOption, Default: "0.7", Help: "Appended files below this share of the target are merged."},
	{Name: optMinInputFiles, Type: abi.IntOption, Default: "5", Help: "Appended files of similar size that are worth a merge."},
	{Name: optMergeBelow, Type: abi.SizeOption, Default: "0", Help: "Appended files below this size merge even if their sizes differ widely."},
	{Name: optDeleteRatio, Type: abi.FloatOption, Default: "0.3", Help: "An appended file with this share of its rows deleted is rewritten."},
}

// unset stands for a threshold that is off.
const unset = -1

type settings struct {
	targetSize       int64
	full, rewriteAll bool
	nowMs            int64
	// expiresRecords is set if a rewrite drops the records that are too old.
	expiresRecords bool

	trigger, sizeRatio, amplification      int64
	totalSize, incrementalSize, intervalMs int64
	forceUpLevel0, mergeAtTrigger          bool
	wholeBuckets                           string

	smallSize, minInputFiles, mergeBelow int64
	deleteRatio                          float64
}

func readSettings(req *abi.PlanRequest) (settings, error) {
	r := reader{req: req}
	target := optTargetSize
	if _, given := req.Options[optPaimonTargetSize]; given {
		target = optPaimonTargetSize
	}
	s := settings{
		targetSize: r.integer(target, 1, math.MaxInt64/4),
		full:       req.Full, rewriteAll: r.text(optRewriteAll) == "true", nowMs: req.NowMs,
		expiresRecords: req.Properties["record-level.expire-time"] != "",

		trigger:         r.integer(optTrigger, 1, math.MaxInt32),
		sizeRatio:       r.integer(optSizeRatio, 0, math.MaxInt32) + r.offPeakRatio(),
		amplification:   r.integer(optAmplification, 0, math.MaxInt32),
		totalSize:       r.integer(optTotalSize, 0, math.MaxInt64),
		incrementalSize: r.integer(optIncrementalSize, 0, math.MaxInt64),
		intervalMs:      r.integer(optInterval, 0, math.MaxInt64),
		forceUpLevel0:   r.text(optForceUpLevel0) == "true",
		mergeAtTrigger:  r.text(optMergeAtTrigger) == "true",
		wholeBuckets:    r.text(optWholeBuckets),

		minInputFiles: max(2, r.integer(optMinInputFiles, 1, math.MaxInt32)),
		mergeBelow:    r.integer(optMergeBelow, 0, math.MaxInt64),
		deleteRatio:   r.share(optDeleteRatio),
	}
	s.smallSize = int64(float64(s.targetSize) * r.share(optSmallFileRatio))
	if s.wholeBuckets != "never" && s.wholeBuckets != "retractions" && s.wholeBuckets != "always" {
		r.reject(optWholeBuckets, "never, retractions or always")
	}
	return s, r.err
}

// reader keeps the first fault that it meets.
type reader struct {
	req *abi.PlanRequest
	err error
}

func (r *reader) reject(name, allowed string) {
	if r.err == nil {
		r.err = abi.OptionErrorf("%s is %q but must be %s", name, r.text(name), allowed)
	}
}

func (r *reader) text(name string) string {
	if value, ok := r.req.Option(name); ok {
		return value
	}
	for _, option := range declared {
		if option.Name == name {
			return option.Default
		}
	}
	return ""
}

func (r *reader) integer(name string, lowest, highest int64) int64 {
	text := r.text(name)
	if text == "" {
		return unset
	}
	value, err := strconv.ParseInt(text, 10, 64)
	if err != nil || value < lowest || value > highest {
		r.reject(name, "a whole number from "+strconv.FormatInt(lowest, 10)+" to "+strconv.FormatInt(highest, 10))
	}
	return value
}

func (r *reader) share(name string) float64 {
	value, err := strconv.ParseFloat(r.text(name), 64)
	if err != nil || value < 0 || value > 1 {
		r.reject(name, "from 0 to 1")
	}
	return value
}

func (r *reader) offPeakRatio() int64 {
	ratio := r.integer(optOffPeakRatio, 0, math.MaxInt32)
	start, end := r.integer(optOffPeakStart, -1, 23), r.integer(optOffPeakEnd, -1, 24)
	hour := int64(time.UnixMilli(r.req.NowMs).UTC().Hour())
	within := start <= hour && hour < end
	if start > end {
		within = start <= hour || hour < end
	}
	if start < 0 || end < 0 || !within {
		return 0
	}
	return ratio
}
