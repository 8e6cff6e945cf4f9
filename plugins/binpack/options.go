package binpack

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"maintd/abi"
)

const (
	optTargetSize           = "target-file-size-bytes"
	optMinSize              = "min-file-size-bytes"
	optMaxSize              = "max-file-size-bytes"
	optMinInputFiles        = "min-input-files"
	optRewriteAll           = "rewrite-all"
	optMaxGroupSize         = "max-file-group-size-bytes"
	optMaxGroupFiles        = "max-file-group-input-files"
	optDeleteFileThreshold  = "delete-file-threshold"
	optDeleteRatioThreshold = "delete-ratio-threshold"
	optMaxFiles             = "max-files-to-rewrite"
	optJobOrder             = "rewrite-job-order"
	optOutputSpecID         = "output-spec-id"

	minSizeRatio = 0.75
	maxSizeRatio = 1.8
)

func declaredOptions() []abi.Option {
	option := func(name string, typ abi.OptionType, fallback, help string) abi.Option {
		return abi.Option{Name: name, Type: typ, Default: fallback, Help: help}
	}
	return []abi.Option{
		option(optTargetSize, abi.SizeOption, "536870912", "Size to aim for; the table's own setting beats this default."),
		option(optMinSize, abi.SizeOption, "", "Smaller files are candidates. By default 75% of the target."),
		option(optMaxSize, abi.SizeOption, "", "Larger files are candidates. By default 180% of the target."),
		option(optMinInputFiles, abi.IntOption, "5", "A group of this many files is rewritten whatever its size."),
		// Not a BoolOption: Java reads any text but "true" as false.
		option(optRewriteAll, abi.StringOption, "false", `"true" rewrites every file; any other value does not.`),
		option(optMaxGroupSize, abi.SizeOption, "107374182400", "Most input bytes in a group."),
		option(optMaxGroupFiles, abi.IntOption, "9223372036854775807", "Most input files in a group."),
		option(optDeleteFileThreshold, abi.IntOption, "2147483647", "A file with this many delete files is rewritten."),
		option(optDeleteRatioThreshold, abi.FloatOption, "0.3", "A file with this share of its rows deleted is rewritten."),
		option(optMaxFiles, abi.IntOption, "", "Most input files in the whole plan. By default no limit."),
		option(optJobOrder, abi.StringOption, "none", "Order of the groups: none, bytes-asc, bytes-desc, files-asc or files-desc."),
		option(optOutputSpecID, abi.IntOption, "", "Partition spec to write. By default the current one."),
	}
}

type settings struct {
	targetSize, minSize, maxSize int64
	minInputFiles                int64
	maxGroupSize, maxGroupFiles  int64
	maxFiles                     int64
	deleteFileThreshold          int64
	deleteRatioThreshold         float64
	rewriteAll, full             bool
	jobOrder                     string
	outputSpecID                 int
}

func readSettings(req *abi.PlanRequest) (settings, error) {
	r := optionReader{req: req}
	s := settings{full: req.Full}

	s.targetSize = r.integer(optTargetSize, 0, 1, math.MaxInt64)
	s.minSize = r.minSize(s.targetSize)
	s.maxSize = r.integer(optMaxSize, truncate(float64(s.targetSize)*maxSizeRatio), 0, math.MaxInt64)
	r.require(s.minSize < s.targetSize, "%s (%d) must be above %s (%d), or every new file would be too small",
		optTargetSize, s.targetSize, optMinSize, s.minSize)
	r.require(s.targetSize < s.maxSize, "%s (%d) must be below %s (%d), or every new file would be too large",
		optTargetSize, s.targetSize, optMaxSize, s.maxSize)

	s.minInputFiles = r.integer(optMinInputFiles, 0, 1, math.MaxInt32)
	s.maxGroupSize = r.integer(optMaxGroupSize, 0, 1, math.MaxInt64)
	s.maxGroupFiles = r.integer(optMaxGroupFiles, 0, 1, math.MaxInt64)
	s.maxFiles = r.integer(optMaxFiles, math.MaxInt64, 1, math.MaxInt32)
	s.deleteFileThreshold = r.integer(optDeleteFileThreshold, 0, 0, math.MaxInt32)

	text, _ := r.text(optDeleteRatioThreshold)
	ratio, err := strconv.ParseFloat(text, 64)
	r.require(err == nil && ratio > 0 && ratio <= 1, "%s is %q but must be above 0 and at most 1", optDeleteRatioThreshold, text)
	s.deleteRatioThreshold = ratio

	text, _ = r.text(optRewriteAll)
	s.rewriteAll = strings.EqualFold(text, "true")

	text, _ = r.text(optJobOrder)
	s.jobOrder = strings.ReplaceAll(strings.ToLower(text), "_", "-")
	_, known := jobOrders[s.jobOrder]
	r.require(known, "%s is %q but must be none, bytes-asc, bytes-desc, files-asc or files-desc", optJobOrder, text)

	s.outputSpecID = int(r.integer(optOutputSpecID, int64(req.SpecID), 0, math.MaxInt32))
	r.require(s.outputSpecID == req.SpecID || slices.Contains(req.SpecIDs, s.outputSpecID),
		"%s is %d but the table has no such partition spec; its current one is %d", optOutputSpecID, s.outputSpecID, req.SpecID)
	return s, r.err
}

// optionReader keeps the first fault that it meets.
type optionReader struct {
	req *abi.PlanRequest
	err error
}

func (r *optionReader) require(ok bool, format string, args ...any) {
	if !ok && r.err == nil {
		r.err = abi.OptionErrorf(format, args...)
	}
}

func (r *optionReader) text(name string) (string, bool) {
	if value, ok := r.req.Option(name); ok {
		return value, true
	}
	options := declaredOptions()
	declared := options[slices.IndexFunc(options, func(o abi.Option) bool { return o.Name == name })].Default
	return declared, declared != ""
}

// integer returns derived if the option has neither a value nor a declared default.
func (r *optionReader) integer(name string, derived, lowest, highest int64) int64 {
	text, ok := r.text(name)
	if !ok {
		return derived
	}
	value, err := strconv.ParseInt(text, 10, 64)
	r.require(err == nil, "%s is %q but must be a whole number", name, text)
	r.require(value >= lowest, "%s is %d but must be at least %d", name, value, lowest)
	r.require(value <= highest, "%s is %d but must be at most %d", name, value, highest)
	return value
}

// minSize scales a table's minimum along with a target that the user changed,
// since Paimon states the minimum as a share of the target.
func (r *optionReader) minSize(target int64) int64 {
	size := r.integer(optMinSize, truncate(float64(target)*minSizeRatio), 0, math.MaxInt64)
	_, fromUser := r.req.Options[optMinSize]
	_, fromTable := r.req.Defaults[optMinSize]
	if fromUser || !fromTable {
		return size
	}
	if tableTarget, err := strconv.ParseInt(r.req.Defaults[optTargetSize], 10, 64); err == nil && tableTarget > 0 && tableTarget != target {
		size = truncate(float64(size) / float64(tableTarget) * float64(target))
	}
	// Paimon allows a share of 1, which Iceberg's rule would refuse.
	return min(size, target-1)
}
