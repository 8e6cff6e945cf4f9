package job

import (
	"maps"
	"slices"
	"time"

	"maintd/host/internal/fault"
	"maintd/host/internal/text"
)

const (
	maxConcurrentGroups = 4096
	maxCommits          = 1_000_000
)

// CompactOptions are the compact job's own options, as against its planner's.
type CompactOptions struct {
	given map[string]string

	concurrency int // zero means one task for each thread
	rivalWindow time.Duration

	partialProgress  bool
	maxCommits       int
	maxFailedCommits int // negative means maxCommits

	useStartingSequence   bool
	removeDanglingDeletes bool
	reencode              bool
}

var compactOptions = map[string]func(o *CompactOptions, value string) error{
	"max-concurrent-file-group-rewrites": func(o *CompactOptions, value string) (err error) {
		o.concurrency, err = text.ParseCount(value, maxConcurrentGroups)
		return err
	},
	"partial-progress.enabled": func(o *CompactOptions, value string) (err error) {
		o.partialProgress, err = text.ParseBool(value)
		return err
	},
	"partial-progress.max-commits": func(o *CompactOptions, value string) (err error) {
		o.maxCommits, err = text.ParseCount(value, maxCommits)
		return err
	},
	"partial-progress.max-failed-commits": func(o *CompactOptions, value string) (err error) {
		if o.maxFailedCommits = 0; value != "0" {
			o.maxFailedCommits, err = text.ParseCount(value, maxCommits)
		}
		return err
	},
	"use-starting-sequence-number": func(o *CompactOptions, value string) (err error) {
		o.useStartingSequence, err = text.ParseBool(value)
		return err
	},
	"remove-dangling-deletes": func(o *CompactOptions, value string) (err error) {
		o.removeDanglingDeletes, err = text.ParseBool(value)
		return err
	},
	"reencode": func(o *CompactOptions, value string) (err error) {
		o.reencode, err = text.ParseBool(value)
		return err
	},
	"rival-compactor-window": func(o *CompactOptions, value string) (err error) {
		o.rivalWindow, err = text.ParseDuration(value)
		return err
	},
}

// CompactOptionDefaults says what holds for the options that are not set.
var CompactOptionDefaults = map[string]string{
	"max-concurrent-file-group-rewrites":  "limits.threads",
	"partial-progress.enabled":            "false",
	"partial-progress.max-commits":        "10",
	"partial-progress.max-failed-commits": "partial-progress.max-commits",
	"reencode":                            "false",
	"remove-dangling-deletes":             "false",
	"rival-compactor-window":              "1h",
	"use-starting-sequence-number":        "true",
}

// CompactOptionNames lists the options that ParseCompactOptions takes.
func CompactOptionNames() []string { return slices.Sorted(maps.Keys(compactOptions)) }

// ParseCompactOptions checks options and fills in the defaults.
func ParseCompactOptions(values map[string]string) (CompactOptions, error) {
	options := CompactOptions{given: values, rivalWindow: time.Hour, maxCommits: 10, maxFailedCommits: -1, useStartingSequence: true}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		set, ok := compactOptions[name]
		if !ok {
			return options, fault.Usagef("compact has no option %q; the nearest is %q", name, text.Nearest(name, CompactOptionNames()))
		}
		if err := set(&options, values[name]); err != nil {
			return options, fault.Usagef("option %s: %w", name, err)
		}
	}
	return options, nil
}
