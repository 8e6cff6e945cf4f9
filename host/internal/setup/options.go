package setup

import (
	"maps"
	"slices"
	"strings"

	"maintd/host/internal/api"
	"maintd/host/internal/config"
	"maintd/host/internal/fault"
	"maintd/host/internal/job"
	"maintd/host/internal/strategy"
	"maintd/host/internal/text"
)

// flagOptions are the values of -o, sorted by who takes them.
type flagOptions struct{ planner, job map[string]string }

// sortOptions gives each [name:]key=value to whichever of the planner and the
// job declares the key.
func sortOptions(flags []string, planner *strategy.Plugin) (flagOptions, error) {
	sorted := flagOptions{map[string]string{}, map[string]string{}}
	for _, flag := range flags {
		key, value, ok := strings.Cut(flag, "=")
		if !ok {
			return sorted, fault.Usagef("-o %s: write key=value", flag)
		}
		owner, key := cutOwner(strings.TrimSpace(key))
		switch owner {
		case api.Compact:
			sorted.job[key] = value
		case planner.Name(), planner.Describe().Name:
			sorted.planner[key] = value
		case "":
			forJob := slices.Contains(job.CompactOptionNames(), key)
			if forJob {
				sorted.job[key] = value
			}
			if planner.Declares(key) {
				sorted.planner[key] = value
			} else if !forJob {
				return sorted, unknownOption(key, planner)
			}
		default:
			return sorted, fault.Usagef("-o %s: this run has only the planner %s and the job %s", flag, planner.Name(), api.Compact)
		}
	}
	return sorted, nil
}

func cutOwner(qualified string) (owner, key string) {
	if owner, key, ok := strings.Cut(qualified, ":"); ok {
		return owner, key
	}
	return "", qualified
}

func unknownOption(key string, planner *strategy.Plugin) error {
	names := job.CompactOptionNames()
	for _, option := range planner.Describe().Options {
		names = append(names, option.Name)
	}
	slices.Sort(names)
	return fault.Usagef("neither %s nor %s has an option %q; the nearest is %q\nvalid options: %s",
		planner.Name(), api.Compact, key, text.Nearest(key, names), strings.Join(names, ", "))
}

// chooseOptions lays the flags over a rule's options, and checks the result.
func chooseOptions(request *job.CompactRequest, planner *strategy.Plugin, rule config.Rule, flags flagOptions) (err error) {
	request.Planner = planner
	request.PlannerOptions = overlay(rule.Options[OptionsName(planner)], flags.planner)
	request.Force = request.Sort != nil || strings.EqualFold(flags.planner["rewrite-all"], "true")
	if request.Options, err = job.ParseCompactOptions(overlay(rule.Options[api.Compact], flags.job)); err != nil {
		return err
	}
	return planner.CheckOptions(request.PlannerOptions)
}

func overlay(under, over map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, under)
	maps.Copy(merged, over)
	return merged
}
