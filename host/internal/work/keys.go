package work

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"maintd/host/internal/api"
	"maintd/host/internal/fault"
)

// keysOf has the keys of a request that each job heeds, beside table and job. Any
// other is refused, so a key that api.Request gains is refused until it is listed here.
var keysOf = map[string][]string{
	api.Compact: {
		"branch", "planner", "options", "partitions", "where", "case_sensitive", "snapshot", "full", "sort_by_table", "sort", "zorder",
	},
	api.CompactManifests: {"branch"},
	api.Analyze:          {"branch", "columns"},
	api.Repair:           {"options"},
	api.Expire:           {"options"},
	api.Orphans:          {"options"},
	api.ExpirePartitions: {"branch", "options"},
	api.Tags:             {"branch", "options"},
	api.Check:            {"options"},
}

// CheckKeys refuses a request with a key that its job would ignore.
func CheckKeys(asked api.Request) error {
	name := cmp.Or(asked.Job, api.Compact)
	if err := checkKeys(name, asked, keysOf[name]); err != nil || name == api.Compact {
		return err
	}
	var seen []string
	for _, option := range asked.Options {
		key, _, hasValue := strings.Cut(option, "=")
		if !hasValue {
			return fault.Usagef("the option %.100q has no value; write key=value", option)
		}
		if slices.Contains(seen, key) {
			return fault.Usagef("the option %.100q is given twice; give it once", key)
		}
		seen = append(seen, key)
	}
	return nil
}

// CheckPlanKeys is CheckKeys for a plan.
func CheckPlanKeys(asked api.Request) error {
	return checkQueryKeys("plan", asked, keysOf[api.Compact])
}

// CheckInspectKeys is CheckKeys for an inspection, whose figures are always the whole branch's.
func CheckInspectKeys(asked api.Request) error {
	return checkQueryKeys("inspect", asked, []string{"branch", "planner", "options"})
}

func checkQueryKeys(query string, asked api.Request, heeded []string) error {
	if cmp.Or(asked.Job, api.Compact) != api.Compact {
		return fault.Usagef("%s is about the job compact, not %.100q; leave the key job out", query, asked.Job)
	}
	return checkKeys(query, asked, heeded)
}

func checkKeys(name string, asked api.Request, heeded []string) error {
	if len(asked.Options) == 0 {
		asked.Options = nil
	}
	for field, value := range reflect.ValueOf(asked).Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !value.IsZero() && key != "table" && key != "job" && !slices.Contains(heeded, key) {
			return fault.Usagef("%s does not take %s; it takes only %s", name, key, strings.Join(heeded, ", "))
		}
	}
	return nil
}
