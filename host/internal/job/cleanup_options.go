package job

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"maintd/host/internal/fault"
	"maintd/host/internal/table"
	"maintd/host/internal/text"
	"maintd/host/internal/trash"
)

const (
	defaultCleanupParallelism = 16
	maxCleanupParallelism     = 512
	maxRetainLast             = 1_000_000_000
	// safeOrphanAge is the least that needs no force: only its age protects a file that
	// a writer has yet to commit.
	safeOrphanAge = time.Hour
)

// ExpireOptionDefaults and OrphansOptionDefaults say what holds for options that are not set.
var (
	ExpireOptionDefaults = map[string]string{
		"retain-last": "the table's", "older-than": "the table's", optionOverrideTable: "false", "writer-grace": "3d",
		"trash": "true", "trash-grace": "3d", "trash-in": "table", "parallelism": strconv.Itoa(defaultCleanupParallelism),
	}
	OrphansOptionDefaults = map[string]string{
		"older-than": "3d", "force": "false", "max-delete-ratio": "0.5", "shared-roots": "false",
		"trash": "true", "trash-grace": "3d", "trash-in": "table", "parallelism": strconv.Itoa(defaultCleanupParallelism),
	}
)

// removalOptions are what expire and orphans share.
type removalOptions struct {
	trash       bool
	placement   trash.Placement
	grace       time.Duration
	parallelism int
}

func (o *removalOptions) set(name, value string) (err error) {
	switch name {
	case "trash":
		o.trash, err = text.ParseBool(value)
	case "trash-in":
		o.placement, err = trash.ParsePlacement(value)
	case "trash-grace":
		o.grace, err = text.ParseDuration(value)
	case "parallelism":
		o.parallelism, err = text.ParseCount(value, maxCleanupParallelism)
	}
	return err
}

// ExpireOptions come from ParseExpireOptions.
type ExpireOptions struct {
	removalOptions
	retention     table.Retention
	overrideTable bool
}

// ParseExpireOptions checks options and fills in the defaults. Their retention replaces the table's.
func ParseExpireOptions(values map[string]string) (o ExpireOptions, _ error) {
	defaults := maps.Clone(ExpireOptionDefaults)
	delete(defaults, "retain-last")
	delete(defaults, "older-than")
	err := setOptions(expireJob, ExpireOptionDefaults, defaults, values, func(name, value string) (err error) {
		switch name {
		case "retain-last":
			o.retention.RetainLast = new(int)
			if *o.retention.RetainLast, err = text.ParseCount(value, maxRetainLast); err != nil {
				err = fmt.Errorf("%w; a table must keep at least one snapshot", err)
			}
		case "older-than":
			o.retention.OlderThan = new(time.Duration)
			*o.retention.OlderThan, err = text.ParseDuration(value)
		case optionOverrideTable:
			o.overrideTable, err = text.ParseBool(value)
		case "writer-grace":
			o.retention.WriterGrace, err = text.ParseDuration(value)
		default:
			err = o.set(name, value)
		}
		return err
	})
	return o, err
}

// OrphansOptions come from ParseOrphansOptions.
type OrphansOptions struct {
	removalOptions
	olderThan   time.Duration
	maxRatio    float64
	sharedRoots bool
}

// ParseOrphansOptions checks options and fills in the defaults.
func ParseOrphansOptions(values map[string]string) (o OrphansOptions, _ error) {
	var force bool
	err := setOptions(orphansJob, OrphansOptionDefaults, OrphansOptionDefaults, values, func(name, value string) (err error) {
		switch name {
		case "older-than":
			o.olderThan, err = text.ParseDuration(value)
		case "force":
			force, err = text.ParseBool(value)
		case "shared-roots":
			o.sharedRoots, err = text.ParseBool(value)
		case "max-delete-ratio":
			if o.maxRatio, err = strconv.ParseFloat(value, 64); err != nil || !(o.maxRatio >= 0 && o.maxRatio <= 1) {
				err = fmt.Errorf("%q is not a number from 0 to 1", value)
			}
		default:
			err = o.set(name, value)
		}
		return err
	})
	if err == nil && o.olderThan < safeOrphanAge && !force {
		err = fault.Usagef("older-than is under an hour, so files that a writer is about to commit could go; if none is running, add --force (in a rule, force = true)")
	}
	return o, err
}

func setOptions(job string, known, defaults, values map[string]string, set func(name, value string) error) error {
	all := maps.Clone(defaults)
	maps.Copy(all, values)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if _, ok := known[name]; !ok {
			return fault.Usagef("%s has no option %q; the nearest is %q", job, name, text.Nearest(name, slices.Sorted(maps.Keys(known))))
		}
		if err := set(name, all[name]); err != nil {
			return fault.Usagef("option %s: %w", name, err)
		}
	}
	return nil
}
