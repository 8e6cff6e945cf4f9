package threshold

import (
	"strconv"
	"strings"

	"maintd/abi"
)

// These are Paimon's table options, which supply their defaults. The last four are sizetiered's too.
const (
	optLookupCompact   = "lookup-compact"
	optGentleCommits   = "lookup-compact.max-interval"
	optFullCommits     = "full-compaction.delta-commits"
	optFullInterval    = "changelog-producer.compaction-interval"
	optForceUpLevel0   = "compaction.force-up-level-0"
	optOptimizeEvery   = "compaction.optimization-interval"
	optTotalSize       = "compaction.total-size-threshold"
	optIncrementalSize = "compaction.incremental-size-threshold"
)

var keyedOptions = []abi.Option{
	{Name: optLookupCompact, Type: abi.StringOption, Default: "off", Help: "When level 0 is urgent: radical (at once), gentle or off."},
	{Name: optGentleCommits, Type: abi.IntOption, Default: "10", Help: "Commits that level 0 waits for in the gentle mode."},
	{Name: optFullCommits, Type: abi.IntOption, Help: "A written partition is compacted in full after this many commits."},
	{Name: optFullInterval, Type: abi.DurationOption, Help: "The same after this long, unless " + optFullCommits + " is set."},
	{Name: optForceUpLevel0, Type: abi.BoolOption, Default: "false", Help: "Any file at level 0 makes its partition due."},
	{Name: optOptimizeEvery, Type: abi.DurationOption, Help: "A bucket with several runs is compacted in full this often."},
	{Name: optTotalSize, Type: abi.SizeOption, Help: "A bucket with several runs is due while it is smaller than this."},
	{Name: optIncrementalSize, Type: abi.SizeOption, Help: "A bucket with several runs is due when more than this is below its top level."},
}

// unset stands for a threshold that is off.
const unset = -1

type keyedSettings struct {
	// lookupCommits is how many commits level 0 of a look-up table waits for.
	lookupCommits               int64
	fullCommits, fullIntervalMs int64
	// fullMakesChangelog is set if streaming readers see only what a full compaction has reached.
	fullMakesChangelog                          bool
	forceUpLevel0                               bool
	optimizeEveryMs, totalSize, incrementalSize int64
}

func (r *reader) keyedSettings() keyedSettings {
	s := keyedSettings{
		lookupCommits:      unset,
		fullCommits:        r.optional(optFullCommits),
		fullIntervalMs:     r.optional(optFullInterval),
		fullMakesChangelog: isWord(r.req.Properties["changelog-producer"], "full-compaction"),
		forceUpLevel0:      r.plannersOrOwn(optForceUpLevel0) == "true",
		optimizeEveryMs:    r.optional(optOptimizeEvery),
		totalSize:          r.optional(optTotalSize),
		incrementalSize:    r.optional(optIncrementalSize),
	}
	switch mode, _ := r.req.Option(optLookupCompact); {
	case isWord(mode, "radical"):
		s.lookupCommits = 1
	case isWord(mode, "gentle"):
		s.lookupCommits = r.whole(optGentleCommits, 1)
	case !isWord(mode, "off") && r.err == nil:
		r.err = abi.OptionErrorf("%s is %q but must be radical, gentle or off", optLookupCompact, mode)
	}
	return s
}

func isWord(text, word string) bool { return strings.EqualFold(strings.TrimSpace(text), word) }

// plannersOrOwn prefers what the rule gives the planner, which would skip whatever does not meet that.
func (r *reader) plannersOrOwn(name string) string {
	if text, isSet := r.req.PlannerOptions[name]; isSet {
		return text
	}
	text, _ := r.req.Option(name)
	return text
}

func (r *reader) optional(name string) int64 {
	text := r.plannersOrOwn(name)
	if text == "" {
		return unset
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if r.err == nil && (err != nil || n < 0) {
		r.err = abi.OptionErrorf("%s is %q but must be 0 or more", name, text)
	}
	return min(n, largestSetting)
}
